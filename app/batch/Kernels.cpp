#include "app/batch/ProgramCommands.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/session/KernelComparison.h"

namespace passlens::app {
namespace {

struct KernelsCommand {
  ModelOptions source;
  StageOptions stage;
  std::string instruction;
  bool printsShader = false;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    addStageOptions(command, stage);
    command.add_option("INSTRUCTION", instruction, "#3, I3 or the name of its result")->required();
    command.add_flag("--source", printsShader, "Print the shader too");
  }

  void run(Report& report) const {
    const engine::Timeline timeline = runTimeline(stage, openModel(source), "default");
    reportDiagnostics(timeline.stages.front().diagnostics, report);
    const Location where = engine::findEntity(timeline.result(), instruction, EntityKind::Instr);
    const Module& module = timeline.result()[where.module];
    report.text = describe(module, where.entity) + "\n";
    for (const auto& [backend, refusal, kernel] :
         engine::compareKernels(module, where.entity.as<Instr>(), stage.device)) {
      if (!refusal.empty()) {
        report.text += fmt::format("  {:10} declines: {}\n", nameOf(backend), refusal);
        report.json["backends"].push_back({{"backend", nameOf(backend)}, {"declined", refusal}});
        continue;
      }
      report.text +=
          fmt::format("  {:10} {}; {}{}scratch {}, packed {}\n", nameOf(backend), kernel.kernel, kernel.geometry,
                      kernel.geometry.empty() ? "" : "; ", sizeText(kernel.scratchBytes), sizeText(kernel.packedBytes));
      if (printsShader) report.text += kernel.source;
      report.json["backends"].push_back({{"backend", nameOf(backend)},
                                         {"declined", nullptr},
                                         {"kernel", kernel.kernel},
                                         {"geometry", kernel.geometry},
                                         {"scratch_bytes", kernel.scratchBytes},
                                         {"packed_bytes", kernel.packedBytes},
                                         {"source", kernel.source}});
    }
  }
};

}  // namespace

void addKernelsCommand(CommandLine& line) {
  line.add<KernelsCommand>("kernels", "Show what each back end would make of an instruction");
}

}  // namespace passlens::app
