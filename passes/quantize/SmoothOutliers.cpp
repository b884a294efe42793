// FullyConnected(x, w) becomes FullyConnected(x * (1 / s), w * s). Smoothing.h says why.
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/graph/Builder.h"
#include "passes/quantize/Smoothing.h"

namespace passlens::passes {
namespace {

class SmoothOutliers final : public OperationPass {
public:
  SmoothOutliers()
      : OperationPass(
            {"smooth-outliers", "Evens out the channels of a product's input and weights with a Mul before it.",
             Exactness::WithinRounding},
            {OpKind::FullyConnected, OpKind::Conv2D}) {}

  void callback(const Site<Instr>& site, const Operation& product) const override {
    const Module& module = site.module;
    const quantize::Precision precision = quantize::assignedPrecision(product);
    const std::optional<quantize::Layer> layer = quantize::layerOf(module, product);
    if (!layer || layer->kind != quantize::Layer::Kind::Product || isStatic(precision) ||
        isFloat(weightType(precision)))
      return;
    const quantize::Calibration* calibration = quantize::calibrationOf(site.context);
    if (!calibration || !calibration->ofLayer({module.id(), site.id})) return site.decline(quantize::kNotCalibrated);
    const std::optional<Tensor> weights = floatConstant(module, product.input(1));
    if (!weights || matchOperation(calibration->stage[module.id()], site.id)->inputs != product.inputs)
      return site.decline("its operands have changed since it was calibrated");
    const std::optional<quantize::Row>& factors = smoothingFactorsFor(*calibration, {module.id(), site.id}, precision);
    if (!factors) return site.decline("its weights are shared, or its channels are even enough");

    Change change = site.begin(
        fmt::format("its channels are uneven by a factor of up to {:.1f}", factors->maxCoeff() / factors->minCoeff()));
    const Object& old = module[product.input(1)];
    Operation smoothed = product;
    smoothed.inputs[0] = dividedInput(change, site.id, product.input(0), *factors);
    smoothed.inputs[1] =
        change.addConstant(quantize::smoothedWeights(*weights, *factors), old.name, old.kind, old.origins);
    rewire(change, site.id, smoothed);
    change.commit();
  }

private:
  /// An earlier reader of the input may have the Mul already.
  static ObjectId dividedInput(Editor& editor, InstrId instr, ObjectId input, const quantize::Row& factors) {
    const Module& module = editor.module();
    const Tensor inverses = quantize::tensorOf({factors.size()}, factors.inverse());
    for (const EntityRef use : consumers(module, input)) {
      const std::optional<Operation> reader = matchOperation(module, parent(module, use));
      if (!reader || reader->kind != OpKind::Mul || reader->input(0) != input) continue;
      if (const auto known = floatConstant(module, reader->input(1)); known && known->data == inverses.data)
        return reader->outputs[0];
    }
    Builder builder(editor, instr);
    const Object& source = module[input];
    const ObjectId divided = builder.emit(OpKind::Mul, {input, builder.constant(inverses)}, source.shape);
    editor.update(divided, [&](Object& object) { object.standIn = source.standIn; });
    return divided;
  }
};

}  // namespace

const Pass& smoothOutliers() { return instanceOf<SmoothOutliers>(); }

}  // namespace passlens::passes
