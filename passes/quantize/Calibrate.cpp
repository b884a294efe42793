// Runs the samples forwards and backwards, notes each float tensor's range, and keeps the statistics for later passes.
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/graph/Dataflow.h"
#include "passes/quantize/Calibration.h"

namespace passlens::passes {
namespace {

constexpr auto kCalibrateParameters = std::to_array<PassParameter>(
    {{"random", PassParameter::Type::Flag, "false", "Use a random input if there are no samples."}});

class Calibrate final : public Pass {
public:
  Calibrate()
      : Pass({"calibrate", "Measures the range of each float tensor on the samples, and its effect on the outputs.",
              Exactness::Lossy, kCalibrateParameters}) {}

  void run(PassContext& context) const override {
    require(
        context.samples && (context.samples->areGiven() || context.arguments.flag("random")),
        "it needs sample inputs, since the ranges of random ones would be wrong; random=true uses one all the same");
    const std::shared_ptr<const quantize::Calibration> calibration = quantize::calibrateStage(context);
    context.samples->measurements() = calibration;
    for (const Module& module : context.model().modules()) {
      Change change = context.rewriter.begin({module.id()},
                                             "these are the ranges on " + counted(context.samples->count(), "sample"));
      for (const ObjectId tensor : module.all<Object>()) {
        const quantize::TensorStatistics* seen = calibration->ofTensor(module.id(), tensor);
        if (seen && ownsItsBag(module, tensor)) quantize::noteRange(change, tensor, seen->range);
      }
      change.commit();
    }
  }
};

}  // namespace

const Pass& calibrate() { return instanceOf<Calibrate>(); }

}  // namespace passlens::passes
