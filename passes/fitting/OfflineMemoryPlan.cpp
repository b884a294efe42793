// Writes the metadata that tells TFLite Micro where each tensor lies in its arena, if that beats Micro's own planner.
// Saving checks the plan, and makes it anew if later passes have outdated it.
#include <algorithm>

#include "core/formats/Numbering.h"
#include "core/formats/OfflinePlan.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/Pass.h"

namespace passlens::passes {
namespace {

class OfflineMemoryPlan final : public Pass {
public:
  OfflineMemoryPlan()
      : Pass({"offline-memory-plan", "Tells TFLite Micro where to put each tensor, if that makes its arena smaller.",
              Exactness::Exact}) {}
  bool keepsLowering() const override { return true; }
  bool keepsPlan() const override { return true; }

  void run(PassContext& context) const override {
    const Model& model = context.model();
    const std::vector<InstrId> program = model.modules().empty() ? std::vector<InstrId>() : model[{0}].program();
    if (program.empty()) return;
    const Location where{ModuleId{0}, program.front()};
    const auto decline = [&](std::string reason) { context.rewriter.decline(where, std::move(reason)); };
    std::vector<Metadata> metadata = model.info().metadata;
    if (std::ranges::count(metadata, kOfflinePlanMetadata, &Metadata::name) > 0)
      return decline("the model has a plan already");
    if (hasCustomOperator(model)) return decline("a custom operator may have its own demands on where tensors lie");

    const NewPlan made = newPlan(model);
    if (made.bytes > INT32_MAX) return decline("its offsets would not fit 32 bits");
    if (made.bytes >= made.bytesWithout)
      return decline(
          fmt::format("no packing was found below the {} of Micro's own planner", sizeText(made.bytesWithout)));
    Change change = context.rewriter.begin(where, fmt::format("the tensors fit {}, where Micro's own planner needs {}",
                                                              sizeText(made.bytes), sizeText(made.bytesWithout)));
    metadata.push_back({std::string(kOfflinePlanMetadata), made.plan});
    change.setMetadata(std::move(metadata));
    change.commit();
  }
};

}  // namespace

const Pass& offlineMemoryPlan() { return instanceOf<OfflineMemoryPlan>(); }

}  // namespace passlens::passes
