// Gives each operator its assigned precision, and then takes the notes of the earlier passes off the model.
#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/graph/Builder.h"
#include "passes/quantize/Conversions.h"
#include "passes/quantize/IntegerOperator.h"
#include "passes/quantize/Layer.h"
#include "passes/quantize/Precision.h"

namespace passlens::passes::quantize {
namespace {

/// Lets a float layer read its rounded weights itself. A pointwise convolution becomes a FullyConnected for that,
/// which takes 4-bit weights, and rounds each pixel by its own range.
void readStoredWeights(Editor& editor, InstrId instr, Operation operation, const Layer& layer) {
  const Module& module = editor.module();
  const ObjectId expanded = operation.input(kWeightSlot);
  ObjectId stored = storedFormOf(module, expanded);
  if (layer.kind == Layer::Kind::Product && operation.kind == OpKind::Conv2D) {
    const Object& old = module[stored];
    Tensor matrix = constantValue(module, old).value();
    matrix.shape = {layer.outputs, layer.depth};
    stored = editor.addConstant(matrix, old.name, old.kind, old.origins);
    operation.kind = OpKind::FullyConnected;
    operation.attributes = operationOf(operation.kind, {}, {{"keep_num_dims", true}}).attributes;
  }
  if (operation.kind == OpKind::FullyConnected)
    operation.attributes = operation.attributes.with("asymmetric_quantize_inputs", true);
  operation.inputs[kWeightSlot] = stored;
  rewire(editor, instr, operation);
  dropTwinIfUnread(editor, expanded);
}

/// Those of a module's own inputs and outputs stay, for `quantize-interface`.
void dropNotedRanges(PassContext& context, const Module& module) {
  Change change = context.rewriter.begin({module.id()}, "float tensors need their ranges no more");
  for (const ObjectId id : module.all<Object>()) {
    const Object& tensor = module[id];
    if (tensor.type == ElementType::Float32 && notedRange(tensor) && !isInput(module, tensor.bag) &&
        !isOutput(module, tensor.bag)) {
      retype(change, id, tensor.type, nullptr);
    }
  }
  change.commit();
}

class QuantizeOperators final : public OperationPass {
public:
  QuantizeOperators()
      : OperationPass({"quantize-operators", "Gives operators their assigned precision, with conversions between them.",
                       Exactness::Lossy}) {}

  void run(PassContext& context) const override {
    OperationPass::run(context);
    for (const Module& module : context.model().modules()) dropNotedRanges(context, module);
  }

  void callback(const Site<Instr>& site, const Operation& assigned) const override {
    const Precision precision = assignedPrecision(assigned);
    if (precision == Precision::Float32) return;
    const Operation operation = withPrecision(assigned, Precision::Float32);
    std::string reason = fmt::format("it is to be {}", nameOf(precision));
    if (isStatic(precision)) {
      Change change = site.begin(reason);
      const std::optional<std::string> obstacle =
          makeIntegerOperator(change, site.id, operation, activationType(precision));
      if (!obstacle) return change.commit();
      reason = fmt::format("it cannot be {}, and stays float32: {}", nameOf(precision), *obstacle);
    }
    Change change = site.begin(reason);
    const std::optional<Layer> layer = layerOf(site.module, operation);
    const ObjectId stored = layer ? storedFormOf(site.module, operation.input(kWeightSlot)) : ObjectId();
    const bool isDynamic = precision == Precision::Int8Dynamic || precision == Precision::Int4;
    if (stored && isInteger(site.module[stored].type) && (isDynamic || layer->kind == Layer::Kind::Table)) {
      readStoredWeights(change, site.id, operation, *layer);
    } else {
      change.setOperation(site.id, operation);
    }
    change.commit();
  }
};

}  // namespace
}  // namespace passlens::passes::quantize

namespace passlens::passes {

const Pass& quantizeOperators() { return instanceOf<quantize::QuantizeOperators>(); }

}  // namespace passlens::passes
