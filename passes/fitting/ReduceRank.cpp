// An operator on tensors of rank 5 or more becomes operators of rank 4 or less, between Reshapes.
//
// Axes of extent 1 are dropped, and neighbouring axes that the operator treats alike are merged: a Softmax of
// [2,3,4,5,6] is one of [1,24,5,6]. Each operator is rewritten alone. Where two such meet, so do their Reshapes, and
// cancel-reshapes then removes the tensor of high rank between them.
#include <algorithm>
#include <numeric>

#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/fitting/LowRankMoves.h"
#include "passes/fitting/OperatorSets.h"

namespace passlens::passes {
namespace {

/// Emits the operators for one operation, and returns the elements of each of its results.
class RankReducer {
public:
  using Rule = std::vector<ObjectId> (RankReducer::*)();

  /// Null if there is none.
  static Rule ruleFor(OpKind kind) {
    using enum OpKind;
    if (selectsWithStrides(kind)) return &RankReducer::views;
    if (broadcastsOperands(kind) ||
        isAmong(kind, std::array{Abs,   Neg,        Exp,       Log,       Sqrt,     Rsqrt,      Square,   Sin,
                                 Cos,   Floor,      Ceil,      Round,     Sign,     Tanh,       Logistic, ReLU,
                                 ReLU6, ReLUN1To1,  ReLU0To1,  LeakyReLU, ELU,      GELU,       PReLU,    HardSwish,
                                 Cast,  LogicalNot, ZerosLike, AddN,      Quantize, Dequantize, Select})) {
      return &RankReducer::elementwise;
    }
    if (isAmong(kind, std::array{Sum, Mean, ReduceMax, ReduceMin, ReduceProd, ReduceAny, ReduceAll}))
      return &RankReducer::reduction;
    if (isAmong(kind, std::array{Softmax, LogSoftmax, L2Normalization})) return &RankReducer::alongLastAxis;
    if (isAmong(kind, std::array{Cumsum, ArgMax, ArgMin})) return &RankReducer::alongGivenAxis;
    if (isAmong(kind, std::array{Pad, PadV2, MirrorPad})) return &RankReducer::padding;
    if (kind == Concatenation || kind == Pack) return &RankReducer::joining;
    if (kind == Gather) return &RankReducer::gathering;
    if (kind == FullyConnected) return &RankReducer::fullyConnected;
    return kind == BatchMatMul ? &RankReducer::batchMatMul : nullptr;
  }

  RankReducer(Builder& builder, const Operation& operation)
      : builder_(builder),
        module_(builder.module()),
        operation_(operation),
        result_(module_[operation.outputs[0]].shape) {}

private:
  Shape inputShape(std::size_t slot = 0) const { return module_[operation_.inputs[slot]].shape; }
  void reshapeInput(std::size_t slot, const Shape& shape) {
    operation_.inputs[slot] = builder_.reshape(operation_.inputs[slot], shape);
  }
  ObjectId emitAgain(const Shape& shape) { return builder_.emitLike(operation_.outputs[0], operation_, shape); }

  static std::int64_t fromStart(std::int64_t axis, const Shape& shape) {
    return axis < 0 ? axis + std::ssize(shape) : axis;
  }

  /// Axes whose role has one of these bits get extent 1.
  static Shape extentsOf(std::span<const RoleAxis> axes, std::uint32_t unitRoles = 0) {
    Shape shape;
    for (const RoleAxis& axis : axes) shape.push_back(axis.role & unitRoles ? 1 : axis.extent);
    return shape;
  }

  std::vector<ObjectId> views() {
    std::vector<ObjectId> values;
    for (const shapes::View& view : shapes::viewsOf(callOf(module_, operation_)))
      values.push_back(emitView(builder_, operation_.input(shapes::viewedSlot(operation_.kind)), view));
    return values;
  }

  /// Reshapes operands that broadcast against each other in all but their last `kept` axes. Returns the result's shape.
  Shape mergeBroadcastAxes(std::size_t kept) {
    // An axis's role has a bit for each operand that is broadcast along it.
    const auto bitOf = [](std::size_t slot) { return slot < 32 ? 1U << slot : 0; };
    const auto withKeptAxes = [&](Shape leading, const Shape& whole) {
      leading.insert(leading.end(), whole.end() - kept, whole.end());
      return leading;
    };
    std::vector<RoleAxis> axes;
    for (std::size_t axis = 0; axis + kept < result_.size(); ++axis) {
      axes.push_back({result_[axis]});
      for (std::size_t slot = 0; slot < operation_.inputs.size(); ++slot) {
        if (paddedToRank(inputShape(slot), result_.size())[axis] != result_[axis]) axes.back().role |= bitOf(slot);
      }
    }
    const int rank = kMostFittedRank - static_cast<int>(kept);
    // Where broadcast and full axes alternate too often to be merged, the operands are broadcast beforehand.
    const bool expands = std::ssize(mergedAxes(axes, rank)) > rank;
    const Shape full = extentsOf(axes);
    for (RoleAxis& axis : axes) axis.role = expands ? 0 : axis.role;
    axes = mergedAxes(axes, rank);
    for (std::size_t slot = 0; slot < operation_.inputs.size(); ++slot) {
      const Shape own = paddedToRank(inputShape(slot), result_.size());
      if (inputShape(slot).empty() && !expands) continue;
      if (expands)
        operation_.inputs[slot] = emitBroadcast(builder_, operation_.inputs[slot], own, withKeptAxes(full, own));
      reshapeInput(slot, withKeptAxes(extentsOf(axes, bitOf(slot)), own));
    }
    return withKeptAxes(extentsOf(axes), result_);
  }

  std::vector<ObjectId> elementwise() {
    if (operation_.kind == OpKind::Select && inputShape() != result_) {
      // Its condition picks along the first axis, and SelectV2's along the last.
      Shape condition = inputShape();
      condition.resize(result_.size(), 1);
      operation_ = {OpKind::SelectV2, {}, operation_.inputs, operation_.outputs};
      reshapeInput(0, condition);
    }
    return {emitAgain(mergeBroadcastAxes(0))};
  }

  std::vector<ObjectId> batchMatMul() { return {emitAgain(mergeBroadcastAxes(2))}; }

  std::vector<ObjectId> reduction() {
    const Shape shape = inputShape();
    std::vector<RoleAxis> axes;
    for (const std::int64_t extent : shape) axes.push_back({extent});
    const Shape given = reducedAxes(module_, operation_).value();
    for (const std::int64_t axis : given) axes[axis].role = shape[axis] > 1 ? 1 : 0;
    axes = mergedAxes(axes);
    if (std::ssize(axes) > kMostFittedRank) {
      // Reduced and kept axes alternate, so the reduced ones are first brought together at the end.
      Permutation permutation(axes.size());
      std::iota(permutation.begin(), permutation.end(), 0);
      std::ranges::stable_partition(permutation, [&](std::int64_t axis) { return axes[axis].role == 0; });
      operation_.inputs[0] = emitTranspose(builder_, operation_.input(0), extentsOf(axes), permutation);
      axes = mergedAxes({{elementCount(result_), 0}, {elementCount(shape) / elementCount(result_), 1}});
    }
    Shape reduced;
    for (std::int64_t axis = 0; axis < kMostFittedRank; ++axis) {
      if (axes[axis].role != 0) reduced.push_back(axis);
    }
    if (reduced.empty()) return {operation_.input(0)};
    reshapeInput(0, extentsOf(axes));
    operation_.inputs[1] = builder_.integers(reduced);
    operation_.attributes = operation_.attributes.with("keep_dims", true);
    return {emitAgain(extentsOf(axes, 1))};
  }

  std::vector<ObjectId> alongLastAxis() {
    const Shape shape = AxisFrame::around(result_, std::ssize(result_) - 1).shape;
    reshapeInput(0, shape);
    return {emitAgain(shape)};
  }

  std::vector<ObjectId> alongGivenAxis() {
    const std::int64_t axis = constantIntegers(module_, operation_.input(1)).value().at(0);
    AxisFrame frame = AxisFrame::around(inputShape(), fromStart(axis, inputShape()));
    reshapeInput(0, frame.shape);
    operation_.inputs[1] =
        builder_.constant(makeTensor(ElementType::Int32, {}, std::vector{static_cast<std::int32_t>(frame.axis)}));
    if (operation_.kind != OpKind::Cumsum) frame.shape.erase(frame.shape.begin() + frame.axis);
    return {emitAgain(frame.shape)};
  }

  std::vector<ObjectId> padding() {
    const Shape amounts = constantIntegers(module_, operation_.input(1)).value();
    Shape shape = inputShape();
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] == result_[axis]) continue;
      const AxisFrame frame = AxisFrame::around(shape, axis);
      std::vector<std::int32_t> framed(std::size_t{2} * kMostFittedRank);
      std::copy_n(amounts.begin() + 2 * axis, 2, framed.begin() + 2 * frame.axis);
      reshapeInput(0, frame.shape);
      operation_.inputs[1] = builder_.constant(makeTensor(ElementType::Int32, {kMostFittedRank, 2}, framed));
      shape[axis] = result_[axis];
      operation_.inputs[0] = emitAgain(frame.withExtent(shape[axis]));
    }
    return {operation_.input(0)};
  }

  std::vector<ObjectId> joining() {
    const std::int64_t axis = fromStart(operation_.attributes.integer("axis"), result_);
    const AxisFrame frame = AxisFrame::around(result_, axis);
    const bool packs = operation_.kind == OpKind::Pack;
    for (std::size_t slot = 0; slot < operation_.inputs.size(); ++slot)
      reshapeInput(slot, frame.withExtent(packs ? 1 : inputShape(slot)[axis]));
    if (packs)
      operation_ = {OpKind::Concatenation, operationOf(OpKind::Concatenation, {}).attributes, operation_.inputs,
                    operation_.outputs};
    operation_.attributes = operation_.attributes.with("axis", frame.axis);
    return {emitAgain(frame.shape)};
  }

  std::vector<ObjectId> gathering() {
    const AxisFrame frame =
        AxisFrame::around(inputShape(), fromStart(operation_.attributes.integer("axis"), inputShape()));
    const std::int64_t count = elementCount(inputShape(1));
    reshapeInput(0, frame.shape);
    reshapeInput(1, {count});
    operation_.attributes = operation_.attributes.with("axis", frame.axis);
    return {emitAgain(frame.withExtent(count))};
  }

  std::vector<ObjectId> fullyConnected() {
    const std::int64_t rows = elementCount(result_) / result_.back();
    reshapeInput(0, {rows, elementCount(inputShape()) / rows});
    return {emitAgain({rows, result_.back()})};
  }

  Builder& builder_;
  const Module& module_;
  Operation operation_;
  Shape result_;
};

std::optional<std::string> obstacleToReducingRank(const Module& module, const Operation& operation) {
  const OperatorInfo& info = infoOf(operation.kind);
  if (!RankReducer::ruleFor(operation.kind) || (operation.outputs.size() > 1 && !selectsWithStrides(operation.kind)))
    return fmt::format("there is no rule for a {} of lower rank; change the model's source", info.name);
  if (auto obstacle = obstacleToReshaping(module, operation)) return obstacle;
  if (!inferShapes(callOf(module, operation)) ||
      (operation.kind == OpKind::Cumsum && !constantIntegers(module, operation.input(1)))) {
    return "its axes or bounds are computed at run time; fold-constants(may_grow=true) may settle them";
  }
  if (operation.attributes.integer("batch_dims") != 0) return "each batch has indices of its own";
  const Object& source = module[operation.input(shapes::viewedSlot(operation.kind))];
  if (info.category == OpCategory::Reduction && source.isQuantized())
    return "a quantised reduction may round differently at another rank";
  const bool onlyMoves = info.category == OpCategory::Movement && operation.kind != OpKind::Concatenation;
  const auto isQuantisedAlike = [&](ObjectId result) { return sameQuantization(source, module[result]); };
  if (onlyMoves && !std::ranges::all_of(operation.outputs, isQuantisedAlike))
    return "its result is quantised differently from its input";
  return std::nullopt;
}

class ReduceRank final : public OperationPass {
public:
  ReduceRank()
      : OperationPass({"reduce-rank", "Rewrites operators on tensors of rank 5 or more as operators of rank 4 or less.",
                       Exactness::Exact}) {}

  void callback(const Site<Instr>& site, const Operation& operation) const override {
    const Module& module = site.module;
    std::vector<ObjectId> tooHigh = operation.inputs;
    std::ranges::copy(operation.outputs, std::back_inserter(tooHigh));
    std::erase_if(tooHigh, [&](ObjectId id) { return !id || module[id].rank() <= kMostFittedRank; });
    if (tooHigh.empty()) return;
    if (isAmong(operation.kind, kReshapes)) {
      const auto isInterface = [&](ObjectId id) {
        return isInput(module, module[id].bag) || isOutput(module, module[id].bag);
      };
      if (std::ranges::any_of(tooHigh, isInterface))
        site.decline("an input or output of the model has rank 5 or more; export the model with a lower rank there");
      return;
    }
    if (const auto obstacle = obstacleToReducingRank(module, operation)) return site.decline(*obstacle);

    Change change = site.begin(fmt::format("{} needs fewer axes than those of {}", nameOf(operation.kind),
                                           shapeText(module[tooHigh[0]].shape)));
    Builder builder(change, site.id);
    RankReducer reducer(builder, operation);
    builder.finishWith((reducer.*RankReducer::ruleFor(operation.kind))());
    change.commit();
  }
};

}  // namespace

const Pass& reduceRank() { return instanceOf<ReduceRank>(); }

}  // namespace passlens::passes
