// Rounded weights shift the mean of a layer's outputs, wherever its inputs have a mean. The bias takes that back.
#include "core/ir/Data.h"
#include "core/support/Error.h"
#include "passes/graph/Affine.h"
#include "passes/quantize/Smoothing.h"

namespace passlens::passes::quantize {
namespace {

/// The mean of the layer's outputs, if `errors` were its weights and it had no bias.
Row meanOutputWith(const Tensor& errors, const Tensor& meanInput, const Layer& layer, OpCall call,
                   Calculator& calculator) {
  if (layer.kind == Layer::Kind::Product)
    return (rowsOf(errors, layer.depth).matrix() * elementsOf(meanInput).matrix().transpose()).transpose();
  call.activation = Activation::None;
  call.inputs.resize(layer.biasSlot());
  call.inputs[kWeightSlot] = TensorRef::constantOf(errors);
  call.inputs[layer.inputSlot()] = TensorRef::constantOf(meanInput);
  return rowsOf(calculator.run(call).front(), layer.outputs).colwise().mean();
}

class CorrectBiases final : public OperationPass {
public:
  CorrectBiases()
      : OperationPass(
            {"correct-biases", "Takes the mean error of a layer's rounded weights out of its bias.", Exactness::Lossy},
            {kLinearOperators.begin(), kLinearOperators.end()}) {}

  void callback(const Site<Instr>& site, const Operation& operation) const override {
    const Module& module = site.module;
    const std::optional<Layer> layer = layerOf(module, operation);
    const ObjectId stored = storedFormOf(module, operation.input(kWeightSlot));
    if (!layer || !stored || isFloat(weightType(assignedPrecision(operation)))) return;
    const Calibration* calibration = calibrationOf(site.context);
    const LayerStatistics* statistics = calibration ? calibration->ofLayer({module.id(), site.id}) : nullptr;
    const std::byte* address = module[module[stored].bag].data.data();
    if (!statistics || !statistics->meanInput) return site.decline(kNotCalibrated);
    const std::optional<Tensor>& source = calibration->sourcesOfRounded.get(address, [] { return std::nullopt; });
    if (!source) return site.decline("its weights were not rounded in this pipeline");
    if (layer->kind == Layer::Kind::Transposed && !isConstant(module, operation.input(0)))
      return site.decline("the shape of its result is known only at run time");

    const Row& shifts = calibration->biasCorrections.get({{module.id(), site.id}, address}, [&] {
      Calculator calculator(site.context.stop);
      const Operation expand = producerOf(module, operation.input(kWeightSlot)).value().operation;
      const Tensor rounded = calculator.run(callOf(module, expand)).front();
      Tensor mean = *statistics->meanInput;
      if (const std::optional<Row> factors = smoothingSinceCalibration(*calibration, module, site.id))
        mean = tensorOf(mean.shape, elementsOf(mean) / *factors);
      return meanOutputWith(tensorOf(source->shape, elementsOf(*source) - elementsOf(rounded)), mean, *layer,
                            callOf(module, operation), calculator);
    });
    if (!shifts.allFinite() || (shifts == 0).all()) return site.decline("its outputs have not shifted");

    Change change =
        site.begin(fmt::format("rounding has shifted its outputs by up to {:.3g}", shifts.abs().maxCoeff()));
    const ObjectId bias = operation.input(layer->biasSlot());
    const Object& old = module[bias ? bias : stored];
    const Row values = bias ? Row(elementsOf(*floatConstant(module, bias)) + shifts) : shifts;
    Operation corrected = operation;
    corrected.inputs.resize(layer->biasSlot() + 1);
    corrected.inputs.back() =
        change.addConstant(tensorOf({layer->outputs}, values), bias ? old.name : old.name + "/bias", ObjectKind::Tensor,
                           bias ? old.origins : Origins());
    rewire(change, site.id, corrected);
    change.commit();
  }
};

}  // namespace
}  // namespace passlens::passes::quantize

namespace passlens::passes {

const Pass& correctBiases() { return instanceOf<quantize::CorrectBiases>(); }

}  // namespace passlens::passes
