#include "passes/edit/BatchedOperator.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "core/ops/OperatorTable.h"
#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/ShapeRules.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "passes/edit/Wiring.h"

namespace passlens::passes {
namespace {

Shape withRank(Shape shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - std::min(rank, shape.size()), 1);
  return shape;
}

class BatchedOperator {
public:
  BatchedOperator(Editor& editor, InstrId instr, const BatchedTensors& tensors)
      : editor_(editor),
        builder_(editor, instr),
        tensors_(tensors),
        old_(operationAt(tensors.ofOneItem, instr)),
        new_(old_),
        result_(tensors.ofOneItem[old_.outputs.at(0)].shape) {}

  Operation rewrite() && {
    if (!rewriteByKind()) rewriteByShapeRule();
    return std::move(new_);
  }

private:
  using enum BatchForm;

  bool rewriteByKind() {
    using enum OpKind;
    switch (old_.kind) {
      case Reshape:
      case Squeeze:
      case ExpandDims:
        onlyBatched({0});
        new_ = operationOf(Reshape, {old_.inputs[0], builder_.integers(batched(result_, Stacked))});
        new_.outputs = old_.outputs;
        break;
      case SpaceToDepth:
      case DepthToSpace:
      case Conv3D:
      case SpaceToBatchND:
      case BatchToSpaceND:
      case Convolution2DTransposeBias:
      case EmbeddingLookup:
        stack({0});
        break;
      case TransposeConv:
      case Conv3DTranspose:
        stack({2});
        new_.inputs[0] = builder_.integers(batched(result_, Stacked));
        break;
      case FullyConnected:
      case TopKV2:
      case RMSNorm:
        alongLastAxis();
        break;
      case BatchMatMul:
        broadcast(2);
        break;
      case SelectV2:
        broadcast(0);
        break;
      case Select:
      case AddN:
        for (std::size_t slot = 0; slot < old_.inputs.size(); ++slot) take(slot, Stacked);
        break;
      case Concatenation:
      case Unpack:
        alongAxisAttribute(shapeAt(0).size());
        break;
      case Pack:
        alongAxisAttribute(result_.size());
        break;
      case OneHot:
        onlyBatched({0});
        alongAxisAttribute(result_.size(), 1);
        break;
      case ArgMax:
      case ArgMin:
      case Cumsum:
      case ReverseV2:
        alongAxesOperand(0, 1);
        break;
      case Split:
        alongAxesOperand(1, 0);
        break;
      case SplitV:
        alongAxesOperand(0, 2);
        break;
      case Transpose:
        transpose();
        break;
      case Pad:
      case PadV2:
      case MirrorPad:
        perAxis({0, 0});
        break;
      case Tile:
        perAxis({1});
        break;
      case Slice:
        slice();
        break;
      case StridedSlice:
        stridedSlice();
        break;
      case BroadcastTo:
        broadcastTo();
        break;
      case Gather:
        gather();
        break;
      case GatherND:
        gatherNd();
        break;
      default:
        return false;
    }
    return true;
  }

  void rewriteByShapeRule() {
    const ShapeRule rule = infoOf(old_.kind).shapeRule;
    const auto isOneOf = [&](std::initializer_list<ShapeRule> rules) { return std::ranges::count(rules, rule) > 0; };
    if (rule == shapes::same) return onlyBatched({0});
    if (rule == shapes::broadcast) return broadcast(0);
    if (rule == shapes::lastAxis) return alongLastAxis();
    if (rule == shapes::reduce) return reduce();
    if (rule == shapes::mediaPipePool) return old_.inputs.size() == 2 ? stack({0, 1}) : stack({0});
    if (isOneOf({shapes::convolution, shapes::depthwise, shapes::pool, shapes::resize, shapes::sameImage,
                 shapes::instanceNorm})) {
      return stack({0});
    }
    require(infoOf(old_.kind).category == OpCategory::Recurrent && old_.kind != OpKind::GRU &&
                !old_.attributes.flag("time_major"),
            "it takes one item at a time, or PassLens knows no form of it that takes several");
    recurrence();
  }

  const Shape& shapeAt(std::size_t slot) const { return tensors_.ofOneItem[old_.inputs.at(slot)].shape; }
  bool isBatched(std::size_t slot) const { return tensors_.batched.contains(old_.input(slot)); }
  Shape batched(const Shape& shape, BatchForm form) const { return batchedShape(shape, tensors_.items, form); }
  Shape integers(std::size_t slot) const { return integersAt(tensors_.ofOneItem, old_, slot); }

  void onlyBatched(std::initializer_list<std::size_t> slots) const {
    for (std::size_t slot = 0; slot < old_.inputs.size(); ++slot) {
      if (isBatched(slot) && std::ranges::count(slots, slot) == 0)
        invalid("its operand `{}` would differ from item to item", infoOf(old_.kind).inputRole(slot)->name);
    }
  }

  /// Where both forms would do, the one that the operand has already saves a Reshape. Kernels are best up to rank 4.
  BatchForm formFor(std::size_t slot, bool canStack) const {
    const Shape& shape = shapeAt(slot);
    if (!canStack || shape.empty()) return ExtraAxis;
    const bool hasExtraAxis = editor_.module()[old_.inputs[slot]].shape == batched(shape, ExtraAxis);
    return hasExtraAxis && shape[0] != 1 && shape.size() < 4 ? ExtraAxis : Stacked;
  }

  /// A copy of the tensor for each item.
  ObjectId repeated(ObjectId shared) {
    const Module& module = editor_.module();
    const Shape shape = withRank(module[shared].shape, 1);
    if (const std::optional<Tensor> value = constantValue(module, module[shared]); value && bytesOf(value->type) > 0) {
      std::string bytes;
      for (std::int64_t item = 0; item < tensors_.items; ++item) bytes += value->data.text();
      return builder_.constant(
          {TensorSpec{value->type, batched(shape, Stacked), value->quantization}, Bytes::copyOf(bytes)});
    }
    const std::vector<ObjectId> copies(tensors_.items, builder_.reshape(shared, shape));
    return builder_.emitLike(shared, operationOf(OpKind::Concatenation, copies), batched(shape, Stacked));
  }

  /// Brings an operand into a form, with at least `rank` axes for each item.
  void take(std::size_t slot, BatchForm form, std::size_t rank = 0) {
    const ObjectId items = isBatched(slot) ? old_.inputs[slot] : repeated(old_.inputs[slot]);
    new_.inputs[slot] = builder_.reshape(items, batched(withRank(shapeAt(slot), rank), form));
  }

  /// For an operator whose first axis is a batch already.
  void stack(std::initializer_list<std::size_t> slots) {
    onlyBatched(slots);
    for (const std::size_t slot : slots) take(slot, Stacked);
  }

  void alongLastAxis() {
    onlyBatched({0});
    take(0, formFor(0, shapeAt(0).size() > 1));
  }

  /// The last `ownAxes` axes are not broadcast.
  void broadcast(std::size_t ownAxes) {
    const std::size_t rank = result_.size();
    bool canStack = rank > ownAxes;
    std::optional<std::size_t> first;
    for (std::size_t slot = 0; slot < old_.inputs.size(); ++slot) {
      canStack = canStack && withRank(shapeAt(slot), rank)[0] == (isBatched(slot) ? result_[0] : 1);
      if (isBatched(slot) && !first) first = slot;
    }
    const BatchForm form = !canStack ? ExtraAxis : shapeAt(*first).size() == rank ? formFor(*first, true) : Stacked;
    for (std::size_t slot = 0; slot < old_.inputs.size(); ++slot) {
      if (isBatched(slot)) take(slot, form, rank);
    }
  }

  /// The attribute counts among `rank` axes. The first `operands` are the data.
  void alongAxisAttribute(std::size_t rank, std::size_t operands = SIZE_MAX) {
    const std::int64_t axis = shapes::resolveAxis(old_.attributes.integer("axis"), rank);
    const BatchForm form = formFor(0, axis != 0);
    for (std::size_t slot = 0; slot < std::min(operands, old_.inputs.size()); ++slot) take(slot, form);
    if (form == ExtraAxis) new_.attributes = old_.attributes.with("axis", axis + 1);
  }

  Shape axesAt(std::size_t slot, std::size_t dataSlot) const {
    Shape axes = integers(slot);
    for (std::int64_t& axis : axes) axis = shapes::resolveAxis(axis, shapeAt(dataSlot).size());
    return axes;
  }

  void alongAxesOperand(std::size_t dataSlot, std::size_t axesSlot) {
    onlyBatched({dataSlot});
    Shape axes = axesAt(axesSlot, dataSlot);
    const BatchForm form = formFor(dataSlot, std::ranges::count(axes, 0) == 0);
    take(dataSlot, form);
    if (form == Stacked) return;
    for (std::int64_t& axis : axes) ++axis;
    setIntegers(builder_, new_, axesSlot, axes);
  }

  void reduce() {
    Shape axes = axesAt(1, 0);
    // A layer norm of one item comes out of some converters as a mean over the batch axis too.
    if (std::erase(axes, 0) == 0 || shapeAt(0)[0] != 1 || axes.empty()) return alongAxesOperand(0, 1);
    stack({0});
    setIntegers(builder_, new_, 1, axes);
  }

  void transpose() {
    onlyBatched({0});
    Shape order = axesAt(1, 0);
    const BatchForm form = formFor(0, !order.empty() && order[0] == 0);
    take(0, form);
    if (form == Stacked) return;
    for (std::int64_t& axis : order) ++axis;
    setIntegers(builder_, new_, 1, shapes::joined({0}, order));
  }

  /// Operand 1 has numbers for each axis, and `neutral` are those that leave an axis as it is.
  void perAxis(const Shape& neutral) {
    onlyBatched({0});
    const BatchForm form = formFor(0, !result_.empty() && result_[0] == shapeAt(0)[0]);
    take(0, form);
    if (form == ExtraAxis) setIntegers(builder_, new_, 1, shapes::joined(neutral, integers(1)));
  }

  void slice() {
    perAxis({0});
    const bool isStacked = editor_.module()[new_.inputs[0]].shape.size() == result_.size();
    setIntegers(builder_, new_, 2, batched(result_, isStacked ? Stacked : ExtraAxis));
  }

  void stridedSlice() {
    onlyBatched({0});
    const auto hasBit = [&](std::string_view mask) { return (old_.attributes.integer(mask) & 1) != 0; };
    const Shape strides = integers(3);
    const bool keepsFirstAxis = !hasBit("ellipsis_mask") && !hasBit("new_axis_mask") && !hasBit("shrink_axis_mask") &&
                                !strides.empty() && strides[0] == 1 && result_[0] == shapeAt(0)[0];
    const BatchForm form = formFor(0, keepsFirstAxis);
    take(0, form);
    for (const std::string_view mask :
         {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
      const std::int64_t takesAll = mask == "begin_mask" || mask == "end_mask";
      new_.attributes = new_.attributes.with(mask, old_.attributes.integer(mask) << (form == ExtraAxis) | takesAll);
    }
    for (std::size_t slot = 1; form == ExtraAxis && slot <= 3; ++slot)
      setIntegers(builder_, new_, slot, shapes::joined({slot == 3}, integers(slot)));
  }

  void broadcastTo() {
    onlyBatched({0});
    const bool canStack = !result_.empty() && withRank(shapeAt(0), result_.size())[0] == result_[0];
    take(0, canStack ? Stacked : ExtraAxis, result_.size());
    setIntegers(builder_, new_, 1, batched(result_, canStack ? Stacked : ExtraAxis));
  }

  void gather() {
    const std::int64_t axis = shapes::resolveAxis(old_.attributes.integer("axis"), shapeAt(0).size());
    std::int64_t sharedAxes = old_.attributes.integer("batch_dims");
    if (sharedAxes < 0) sharedAxes += std::ssize(shapeAt(1));
    if (sharedAxes == 0 && !isBatched(1)) return alongAxisAttribute(shapeAt(0).size(), 1);
    if (!isBatched(0) && elementCount(shapes::axesOf(shapeAt(0), 0, axis)) == 1 && sharedAxes == 0) return;
    take(0, ExtraAxis);
    take(1, ExtraAxis);
    new_.attributes = old_.attributes.with("axis", axis + 1).with("batch_dims", sharedAxes + 1);
  }

  void gatherNd() {
    const BatchForm form = formFor(1, shapeAt(1).size() > 1);
    take(1, form);
    if (!isBatched(0)) return;
    take(0, Stacked);

    // The first coordinate of each index moves on to its item's part of the data.
    const Module& module = editor_.module();
    const TensorSpec indices = module[new_.inputs[1]];
    const std::optional<Tensor> known = constantValue(module, module[new_.inputs[1]]);
    std::vector<double> moved = known ? realValues(*known) : std::vector<double>(indices.count());
    const std::int64_t perItem = indices.count() / tensors_.items;
    for (std::int64_t i = 0; i < indices.count(); i += indices.shape.back()) {
      const std::int64_t item = i / perItem;
      moved[i] += item * shapeAt(0)[0];
    }
    const ObjectId constant = builder_.constant(fromRealValues({indices.type, indices.shape}, moved));
    new_.inputs[1] = known ? constant : builder_.emitAs(operationOf(OpKind::Add, {new_.inputs[1], constant}), indices);
  }

  /// Each item gets a row of the state.
  void recurrence() {
    stack({0});
    const Module& module = editor_.module();
    for (const ObjectId operand : old_.inputs) {
      if (operand && module[module[operand].bag].role == BagRole::Variable)
        editor_.reshape(operand, {module[operand].type, batched(tensors_.ofOneItem[operand].shape, Stacked)});
    }
  }

  Editor& editor_;
  Builder builder_;
  const BatchedTensors& tensors_;
  const Operation old_;
  Operation new_;
  const Shape result_;  ///< The first, for one item.
};

}  // namespace

Shape batchedShape(Shape ofOneItem, std::int64_t items, BatchForm form) {
  if (form == BatchForm::ExtraAxis || ofOneItem.empty()) ofOneItem.insert(ofOneItem.begin(), 1);
  ofOneItem[0] *= items;
  require(elementCount(ofOneItem) != kDynamic, "{} has too many elements", shapeText(ofOneItem));
  return ofOneItem;
}

Operation batchedOperation(Editor& editor, InstrId instr, const BatchedTensors& tensors) {
  return BatchedOperator(editor, instr, tensors).rewrite();
}

}  // namespace passlens::passes
