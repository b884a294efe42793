// InstanceNorm, RMSNorm, RoPE and GRU become operators that .tflite has too.
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

constexpr std::int64_t kMostUnrolledSteps = 4096;

/// These operators go by the number of elements of such an operand, whatever its shape.
ObjectId shapedAs(Builder& builder, ObjectId object, const Shape& shape) {
  if (!object || builder.module()[object].shape == shape) return object;
  return builder.emit(OpKind::Reshape, {object, builder.integers(shape)}, shape);
}

ObjectId flat(Builder& builder, ObjectId object) {
  return object ? shapedAs(builder, object, {builder.module()[object].count()}) : object;
}

/// x / sqrt(Mean(x * x) + epsilon).
ObjectId normalised(Builder& builder, ObjectId x, const Shape& axes, const Operation& norm) {
  const Shape& shape = builder.module()[x].shape;
  const ObjectId meanSquare = builder.reduce(OpKind::Mean, builder.emit(OpKind::Mul, {x, x}, shape), axes);
  const Shape& reduced = builder.module()[meanSquare].shape;
  const ObjectId padded =
      builder.emit(OpKind::Add, {meanSquare, builder.number(norm.attributes.real("epsilon"))}, reduced);
  return builder.emit(OpKind::Mul, {x, builder.emit(OpKind::Rsqrt, {padded}, reduced)}, shape);
}

Operation instanceNorm(Builder& builder, const Operation& norm, const Shape& shape) {
  const ObjectId centred =
      builder.emit(OpKind::Sub, {norm.input(0), builder.reduce(OpKind::Mean, norm.input(0), {1, 2})}, shape);
  const ObjectId scaled =
      builder.emit(OpKind::Mul, {normalised(builder, centred, {1, 2}, norm), flat(builder, norm.input(1))}, shape);
  return operationOf(OpKind::Add, {scaled, flat(builder, norm.input(2))});
}

Operation rmsNorm(Builder& builder, const Operation& norm, const Shape& shape) {
  return operationOf(OpKind::Mul,
                     {normalised(builder, norm.input(0), {std::ssize(shape) - 1}, norm), flat(builder, norm.input(1))});
}

Operation rope(Builder& builder, const Operation& rotation, const Shape& shape) {
  const ObjectId x = rotation.input(0);
  const bool neighbours = rotation.attributes.text("mode") == "GPT_J";
  // Neighbours are the two halves of rows of two.
  const Shape rows = neighbours ? Shape{elementCount(shape) / 2, 2} : shape;
  const ObjectId source = shapedAs(builder, x, rows);
  Shape half = rows;
  half.back() /= 2;
  Shape begin(rows.size());
  const ObjectId lower = builder.slice(source, begin, half);
  begin.back() = half.back();
  const ObjectId upper = builder.emit(OpKind::Neg, {builder.slice(source, begin, half)}, half);
  const ObjectId turned = shapedAs(
      builder, builder.emit(operationOf(OpKind::Concatenation, {upper, lower}, {{"axis", std::ssize(rows) - 1}}), rows),
      shape);
  return operationOf(OpKind::Add, {builder.emit(OpKind::Mul, {x, rotation.input(2)}, shape),
                                   builder.emit(OpKind::Mul, {turned, rotation.input(1)}, shape)});
}

/// Unrolled. The thirds of the weights are for the update gate, the reset gate and the candidate.
Operation gru(Builder& builder, const Operation& layer, const Shape& shape) {
  const std::int64_t batches = shape[1];
  const std::int64_t units = builder.module()[layer.input(1)].shape[1];
  const Shape state{batches, units};
  const ObjectId present =
      builder.emit(OpKind::FullyConnected, {layer.input(0), layer.input(3), flat(builder, layer.input(4))},
                   {shape[0] * batches, 3 * units});
  const ObjectId recurrentBias = flat(builder, layer.input(2));
  ObjectId hidden = shapedAs(builder, layer.input(5), state);
  std::vector<ObjectId> history;
  const auto apply = [&](OpKind kind, std::vector<ObjectId> inputs) {
    return builder.emit(kind, std::move(inputs), state);
  };
  for (std::int64_t step = 0; step < shape[0]; ++step) {
    const ObjectId past =
        builder.emit(OpKind::FullyConnected, {hidden, layer.input(1), recurrentBias}, {batches, 3 * units});
    const auto ofPast = [&](int third) { return builder.slice(past, {0, third * units}, state); };
    const auto ofPresent = [&](int third) { return builder.slice(present, {step * batches, third * units}, state); };
    const ObjectId keep = apply(OpKind::Logistic, {apply(OpKind::Add, {ofPast(0), ofPresent(0)})});
    const ObjectId reset = apply(OpKind::Logistic, {apply(OpKind::Add, {ofPast(1), ofPresent(1)})});
    const ObjectId candidate =
        apply(OpKind::Tanh, {apply(OpKind::Add, {ofPresent(2), apply(OpKind::Mul, {reset, ofPast(2)})})});
    hidden = apply(OpKind::Add, {candidate, apply(OpKind::Mul, {keep, apply(OpKind::Sub, {hidden, candidate})})});
    history.push_back(hidden);
  }
  if (!layer.attributes.flag("return_sequences")) history = {hidden};
  return operationOf(OpKind::Pack, history, {{"values_count", std::ssize(history)}});
}

std::optional<std::string> findObstacle(const Module& module, const Operation& operation) {
  if (auto obstacle = obstacleToDecomposing(module, operation)) return obstacle;
  const Object& x = module[operation.input(0)];
  const int rank = operation.kind == OpKind::GRU ? 3 : operation.kind == OpKind::RMSNorm ? x.rank() : 4;
  if (x.rank() != rank) return fmt::format("it takes {} axes", rank);
  if (operation.kind == OpKind::InstanceNorm && hasOtherActivation(operation)) return "its activation is not a clamp";
  if (operation.kind == OpKind::RoPE &&
      (operation.attributes.text("mode") == "GPT_J" ? !x.isStatic() : x.shape[3] == kDynamic))
    return "the shape is dynamic";
  if (operation.kind != OpKind::GRU) return std::nullopt;
  for (const ObjectId input : operation.inputs) {
    if (input && !module[input].isStatic()) return "the shape is dynamic";
  }
  if (x.shape[0] == 0 || x.shape[0] > kMostUnrolledSteps)
    return fmt::format("only 1 to {} steps are unrolled", kMostUnrolledSteps);
  return std::nullopt;
}

class DecomposeCircleOperators final : public OperationPass {
public:
  DecomposeCircleOperators()
      : OperationPass({"decompose-circle-operators",
                       "Spells out float32 InstanceNorm, RMSNorm, RoPE and GRU in operators that .tflite has.",
                       Exactness::WithinRounding},
                      {OpKind::InstanceNorm, OpKind::RMSNorm, OpKind::RoPE, OpKind::GRU}) {}

  void callback(const Site<Instr>& site, const Operation& operation) const override {
    if (const auto obstacle = findObstacle(site.module, operation)) return site.decline(*obstacle);
    const auto spellOut = operation.kind == OpKind::InstanceNorm ? instanceNorm
                          : operation.kind == OpKind::RMSNorm    ? rmsNorm
                          : operation.kind == OpKind::RoPE       ? rope
                                                                 : gru;
    Change change = site.begin(fmt::format("only .circle has {}", nameOf(operation.kind)));
    Builder builder(change, site.id);
    builder.finish(spellOut(builder, operation, site.module[operation.input(0)].shape), operation.activation);
    change.commit();
  }
};

}  // namespace

const Pass& decomposeCircleOperators() { return instanceOf<DecomposeCircleOperators>(); }

}  // namespace passlens::passes
