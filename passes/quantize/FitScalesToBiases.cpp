// A channel whose weights are nearly 0 gets a tiny scale, and then its bias is more steps than its type can hold. Such
// a channel gets a coarser scale, which costs nothing that matters beside that bias.
#include "core/ir/Data.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "passes/graph/Affine.h"
#include "passes/quantize/IntegerBias.h"
#include "passes/quantize/Layer.h"
#include "passes/quantize/Precision.h"
#include "passes/quantize/Ranges.h"

namespace passlens::passes::quantize {
namespace {

/// The input may get a finer scale than its own, from an operator that only moves it.
constexpr double kInputScaleMargin = 8;

class FitScalesToBiases final : public OperationPass {
public:
  FitScalesToBiases()
      : OperationPass({"fit-scales-to-biases", "Coarsens the scale of a channel whose integer bias would overflow.",
                       Exactness::Lossy},
                      {kLinearOperators.begin(), kLinearOperators.end()}) {}

  void callback(const Site<Instr>& site, const Operation& operation) const override {
    const Module& module = site.module;
    const ElementType type = activationType(assignedPrecision(operation));
    const std::optional<Layer> layer = layerOf(module, operation);
    const ObjectId stored = storedFormOf(module, operation.input(kWeightSlot));
    if (!layer || !stored || !module[stored].isQuantized() || isFloat(type) || !operation.input(layer->biasSlot()))
      return;
    const std::optional<Grid> input = notedGrid(module[operation.input(layer->inputSlot())], type);
    if (!input) return site.decline("its input has no range: `calibrate` must come first, and must reach it");

    const Tensor weights = constantValue(module, module[stored]).value();
    const Tensor bias = floatConstant(module, operation.input(layer->biasSlot())).value();
    Quantization coarser = *weights.quantization;
    std::size_t overflowing = 0;
    for (std::int64_t channel = 0; channel < bias.count(); ++channel) {
      const double least =
          std::abs(bias.as<float>()[channel]) * kInputScaleMargin / (input->step * mostBiasSteps(type));
      float& scale = coarser.scales[channel % coarser.scales.size()];
      if (!(least > scale)) continue;
      scale = static_cast<float>(least);
      ++overflowing;
    }
    if (overflowing == 0) return;

    Change change = site.begin(fmt::format("the bias of {} would overflow", counted(overflowing, "channel")));
    Producer expansion = producerOf(module, operation.input(kWeightSlot)).value();
    const Object& old = module[stored];
    const TensorSpec spec{weights.type, weights.shape, std::make_shared<Quantization>(std::move(coarser))};
    expansion.operation.inputs = {
        change.addConstant(fromRealValues(spec, realValues(weights)), old.name, old.kind, old.origins)};
    rewire(change, expansion.instr, expansion.operation);
    change.commit();
  }
};

}  // namespace
}  // namespace passlens::passes::quantize

namespace passlens::passes {

const Pass& fitScalesToBiases() { return instanceOf<quantize::FitScalesToBiases>(); }

}  // namespace passlens::passes
