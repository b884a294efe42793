// Prints the table of docs/operators.md: for each operator, the types in which each back end takes the sweep's cases.
#include "core/ops/OperatorTable.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/formats/ModelFile.h"
#include "core/ir/Operation.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/session/KernelComparison.h"
#include "engine/timeline/Timeline.h"
#include "runtime/backends/builtin/ControlFlow.h"
#include "tests/support/Backends.h"
#include "tests/support/Paths.h"
#include "tests/support/SweepCases.h"

using namespace passlens;

namespace {

using Types = std::set<std::string>;

/// The type of the data, and that of the weights or the result where it is another.
std::string typesOf(const OpCall& call) {
  const OperatorInfo& info = infoOf(call.kind);
  std::size_t data = 0;
  while (data + 1 < call.inputs.size() && (info.inputRole(data)->shapesResult || info.inputRole(data)->kernel)) ++data;
  const bool hasWeights = info.kernelSlot() || info.category == OpCategory::Recurrent;
  const bool showsInput = hasWeights || info.category != OpCategory::Movement;
  const TensorRef& main = call.input(data) && showsInput ? call.input(data)
                          : call.output()                ? call.output()
                                                         : call.input(1);
  const TensorRef& weights = call.input(info.kernelSlot().value_or(call.input(1) ? 1 : 2));
  std::string text(nameOf(main.type));
  if (hasWeights && weights && weights.type != main.type) text.append("×").append(nameOf(weights.type));
  return text;
}

}  // namespace

int main() {
  std::map<OpKind, std::array<Types, 3>> support;
  for (const auto& entry : std::filesystem::directory_iterator(test::sourcePath("tests/data/sweep"))) {
    if (entry.path().extension() != ".zip") continue;
    for (const auto& [name, sweepCase] : test::readCases(entry.path())) {
      const engine::Timeline timeline = engine::runPipeline(readModel(sweepCase.model), "shape-specialisation");
      for (const Module& module : timeline.stages.back().model.modules()) {
        for (const InstrId instr : module.program()) {
          const OpCall call = callOf(module, matchOperation(module, instr).value());
          const std::vector<engine::KernelChoice> choices = engine::compareKernels(module, instr);
          for (std::size_t i = 0; i < choices.size(); ++i) {
            const bool fallsBack =
                choices[i].backend == test::kCpu && choices[i].report.kernel == choices[0].report.kernel;
            if (choices[i].refusal.empty() && !fallsBack) support[call.kind][i].insert(typesOf(call));
          }
        }
      }
    }
  }

  std::vector<std::string> missing;
  std::map<std::string_view, std::string> rows;
  for (const OperatorInfo& info : allOperators()) {
    if (info.code == kNoCode || info.kind == OpKind::Custom) continue;
    const auto cell = [&](std::size_t backend) { return join(support[info.kind][backend], " ", std::identity()); };
    if (runtime::builtin::controlFlowKernels().has(info.kind)) {
      rows[info.fileName] = fmt::format("| {} | {} | any, on `builtin` | | |\n", info.fileName, info.name);
    } else if (runtime::reference::referenceKernels().has(info.kind)) {
      rows[info.fileName] = fmt::format("| {} | {} | {} | {} | {} |\n", info.fileName, info.name,
                                        cell(0).empty() ? "(no sweep case)" : cell(0), cell(1), cell(2));
    } else {
      missing.emplace_back(info.fileName);
    }
  }
  fmt::print("| In files | In the IR | `reference` | Tuned on `cpu` | `vulkan` |\n|---|---|---|---|---|\n");
  for (const auto& [name, row] : rows) fmt::print("{}", row);
  fmt::print("\nThese are drawn, searched and saved, but do not run: {}.\n", join(missing, ", "));
}
