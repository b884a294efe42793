#include "app/batch/Common.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/lowering/KernelComparison.h"

namespace passlens::app {

void kernelsCommand(const Arguments& arguments, Report& report) {
  const passes::Timeline timeline = runTimeline(arguments, openModel(arguments), "default");
  reportDiagnostics(timeline.stages.front().diagnostics, report);
  const Location where = passes::findEntity(timeline.result(), arguments.entity, EntityKind::Instr);
  const Module& module = timeline.result()[where.module];
  report.text = describe(module, where.entity) + "\n";
  for (const auto& [backend, refusal, kernel] :
       passes::compareKernels(module, where.entity.as<Instr>(), arguments.device)) {
    if (!refusal.empty()) {
      report.text += fmt::format("  {:10} declines: {}\n", nameOf(backend), refusal);
      report.json["backends"].push_back({{"backend", nameOf(backend)}, {"declined", refusal}});
      continue;
    }
    report.text +=
        fmt::format("  {:10} {}; {}{}scratch {}, packed {}\n", nameOf(backend), kernel.kernel, kernel.geometry,
                    kernel.geometry.empty() ? "" : "; ", sizeText(kernel.scratchBytes), sizeText(kernel.packedBytes));
    if (arguments.source) report.text += kernel.source;
    report.json["backends"].push_back({{"backend", nameOf(backend)},
                                       {"declined", nullptr},
                                       {"kernel", kernel.kernel},
                                       {"geometry", kernel.geometry},
                                       {"scratch_bytes", kernel.scratchBytes},
                                       {"packed_bytes", kernel.packedBytes},
                                       {"source", kernel.source}});
  }
}

}  // namespace passlens::app
