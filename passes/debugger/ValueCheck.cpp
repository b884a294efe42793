#include "passes/debugger/ValueCheck.h"

#include "core/ir/Naming.h"
#include "core/support/Error.h"

namespace passlens::passes {

std::optional<ValueMismatch> checkValues(const Timeline& timeline, std::span<const Tensor> inputs, RunOptions options,
                                         const runtime::Tolerance& tolerance, const std::stop_token& stop) {
  options.skipUnsupported = true;
  std::vector<std::optional<Tensor>> expected = runStage(timeline.stages[0].model, inputs, options, stop).outputs;
  for (std::size_t index = 1; index < timeline.stages.size(); ++index) {
    const Stage& stage = timeline.stages[index];
    if (stage.journal.rewrites.empty()) continue;
    std::vector<std::optional<Tensor>> found = runStage(stage.model, inputs, options, stop).outputs;
    const Module& entry = stage.model[options.entry];
    if (found.size() != expected.size())
      return ValueMismatch{index, fmt::format("{} changed the number of outputs", stage.pass)};
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (!expected[i]) continue;
      const auto mismatch =
          found[i] ? runtime::findMismatch(*found[i], *expected[i], tolerance) : "it can no longer be computed";
      if (mismatch)
        return ValueMismatch{
            index, fmt::format("{} changed {}: {}", stage.pass, describe(entry, entry.outputs()[i]), *mismatch)};
    }
    expected = std::move(found);
  }
  return std::nullopt;
}

}  // namespace passlens::passes
