#include "passes/edit/Resizing.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/ir/ShapeTable.h"
#include "core/ops/OperatorTable.h"
#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Reshape.h"
#include "core/support/Error.h"
#include "passes/edit/ShapeHistory.h"
#include "passes/edit/SizeConstants.h"
#include "passes/edit/Wiring.h"
#include "passes/graph/ConstantEvaluation.h"

namespace passlens::passes {
namespace {

/// What one operator tells those after it.
struct SizeTrail {
  ShapeHistory history;
  std::map<ModuleId, SizeConstants> constants;
  Shape dilatedGrowth;  ///< By how much each spatial axis of the last SpaceToBatchND's input has grown.
};

/// Rewrites the constants and attributes of one operator that have old extents in them. Those that the model computes
/// follow by themselves.
class ResizedOperator {
public:
  ResizedOperator(Editor& editor, InstrId instr, const Module& before, SizeTrail& trail)
      : builder_(editor, instr), before_(before), trail_(trail), operation_(operationAt(before, instr)) {
    const ObjectId data = operation_.input(isTransposedConvolution() ? 2 : 0);
    if (!data) return;
    oldIn_ = before[data].shape;
    newIn_ = editor.module()[data].shape;
    oldOut_ = before[operation_.outputs[0]].shape;
  }

  Operation rewrite() && {
    using enum OpKind;
    const OpKind kind = operation_.kind;
    trail_.constants[before_.id()].update(operation_, before_, builder_);
    if (elementCount(oldIn_) <= 0 || elementCount(newIn_) <= 0 || elementCount(oldOut_) <= 0) return operation_;
    // A Resize may bring what has not changed, such as a global mean, to the size of what has.
    if (kind == ResizeBilinear || kind == ResizeNearestNeighbor) resize();
    if (oldIn_ == newIn_ || oldIn_.size() != newIn_.size()) return operation_;
    if (kind == Reshape) reshape();
    if (kind == AvgPool2D || kind == MaxPool2D || kind == L2Pool2D) pool();
    if (isTransposedConvolution()) transposedConvolution();
    if (kind == Slice) slice();
    if (kind == StridedSlice) stridedSlice();
    if (kind == BroadcastTo) broadcastTo();
    if (kind == SpaceToBatchND) spaceToBatch();
    if (kind == BatchToSpaceND) batchToSpace();
    if (kind == FullyConnected) checkRows();
    return operation_;
  }

private:
  bool isTransposedConvolution() const { return operation_.kind == OpKind::TransposeConv; }
  std::optional<Shape> constantAt(std::size_t slot) const { return constantIntegers(before_, operation_.input(slot)); }
  std::int64_t growth(std::size_t axis) const { return newIn_[axis] - oldIn_[axis]; }

  void set(std::size_t slot, const Shape& values) {
    if (constantIntegers(builder_.module(), operation_.input(slot)) != values)
      setIntegers(builder_, operation_, slot, values);
  }

  void reshape() {
    if (operation_.input(1) && !isConstant(before_, operation_.input(1))) return;
    const std::optional<Shape> target = trail_.history.newReshapeTarget(oldIn_, oldOut_, newIn_);
    const auto allows = [](std::int64_t asked, std::int64_t extent) { return asked == extent || asked == -1; };
    if (!target || std::ranges::equal(shapes::requestedShape(callOf(before_, operation_)), *target, allows)) return;
    const std::vector<ObjectId> results = operation_.outputs;
    operation_ = operationOf(OpKind::Reshape, {operation_.inputs[0], builder_.integers(*target)});
    operation_.outputs = results;
  }

  void resize() {
    std::optional<Shape> size = constantAt(1);
    if (!size || oldIn_.size() != 4) return;
    if (const std::optional<Shape> known = trail_.history.newImageSize(*size)) return set(1, *known);
    // With aligned corners, it is the gaps between the pixels that are multiplied.
    const auto isWholeMultiple = [&](std::int64_t less) {
      return std::ranges::all_of(std::array{1, 2}, [&](int axis) {
        const auto [small, large] = std::minmax({oldIn_[axis] - less, oldOut_[axis] - less});
        return small > 0 && large % small == 0;
      });
    };
    const std::int64_t less = operation_.attributes.flag("align_corners") && isWholeMultiple(1) ? 1 : 0;
    if (!isWholeMultiple(less)) return;
    for (const int axis : {1, 2})
      (*size)[axis - 1] = (newIn_[axis] - less) * (oldOut_[axis] - less) / (oldIn_[axis] - less) + less;
    set(1, *size);
  }

  /// A window over a whole axis stays so.
  void pool() {
    for (const auto& [axis, window, stride] :
         {std::tuple(1, "filter_height", "stride_h"), std::tuple(2, "filter_width", "stride_w")}) {
      Attributes& attributes = operation_.attributes;
      if (oldOut_[axis] != 1 || growth(axis) == 0 || attributes.integer(window) < oldIn_[axis]) continue;
      attributes = attributes.with(window, newIn_[axis]);
      if (attributes.integer(stride) >= oldIn_[axis]) attributes = attributes.with(stride, newIn_[axis]);
    }
  }

  void transposedConvolution() {
    if (!constantAt(0)) return;
    set(0, {newIn_[0], oldOut_[1] + growth(1) * operation_.attributes.integer("stride_h"),
            oldOut_[2] + growth(2) * operation_.attributes.integer("stride_w"), oldOut_[3]});
  }

  /// A slice of most of an axis keeps its margins, one of its last element stays at the end, and any other stays put.
  void slice() {
    std::optional<Shape> begin = constantAt(1);
    std::optional<Shape> size = constantAt(2);
    if (!begin || !size) return;
    for (std::size_t axis = 0; axis < oldIn_.size(); ++axis) {
      if (2 * oldOut_[axis] > oldIn_[axis]) {
        if ((*size)[axis] != -1) (*size)[axis] += growth(axis);
      } else if ((*begin)[axis] == oldIn_[axis] - 1) {
        (*begin)[axis] += growth(axis);
      }
    }
    set(1, *begin);
    set(2, *size);
  }

  /// Likewise. An index that counts from the end needs no change.
  void stridedSlice() {
    std::optional<Shape> begin = constantAt(1);
    std::optional<Shape> end = constantAt(2);
    const Attributes& attributes = operation_.attributes;
    if (!begin || !end || attributes.flag("ellipsis_mask") || attributes.flag("new_axis_mask") ||
        attributes.flag("offset"))
      return;
    for (std::size_t axis = 0; axis < std::min(end->size(), oldIn_.size()); ++axis) {
      if ((*begin)[axis] < 0 || (*end)[axis] > oldIn_[axis]) continue;
      const bool isLast = (*begin)[axis] == oldIn_[axis] - 1 && oldIn_[axis] > 1;
      if ((*end)[axis] > 0 && (isLast || 2 * ((*end)[axis] - (*begin)[axis]) > oldIn_[axis]))
        (*end)[axis] += growth(axis);
      if (isLast) (*begin)[axis] += growth(axis);
    }
    set(1, *begin);
    set(2, *end);
  }

  void broadcastTo() {
    std::optional<Shape> target = constantAt(1);
    if (!target) return;
    for (std::size_t axis = 0; axis < oldIn_.size(); ++axis) {
      std::int64_t& extent = (*target)[target->size() - oldIn_.size() + axis];
      if (extent == oldIn_[axis]) extent = newIn_[axis];
    }
    set(1, *target);
  }

  /// It pads each axis alike on both sides for a dilated convolution, and then at the end up to whole blocks.
  void spaceToBatch() {
    const std::optional<Shape> block = constantAt(1);
    std::optional<Shape> paddings = constantAt(2);
    trail_.dilatedGrowth.clear();
    if (!block || !paddings) return;
    for (std::size_t i = 0; i < block->size(); ++i) {
      trail_.dilatedGrowth.push_back(growth(i + 1));
      if (growth(i + 1) == 0) continue;
      std::int64_t& behind = (*paddings)[2 * i + 1];
      behind = std::min(behind, (*paddings)[2 * i]);
      behind += ((*block)[i] - (newIn_[i + 1] + (*paddings)[2 * i] + behind) % (*block)[i]) % (*block)[i];
    }
    set(2, *paddings);
  }

  void batchToSpace() {
    const std::optional<Shape> block = constantAt(1);
    std::optional<Shape> crops = constantAt(2);
    if (!block || !crops || block->size() != trail_.dilatedGrowth.size()) return;
    for (std::size_t i = 0; i < block->size(); ++i)
      (*crops)[2 * i + 1] += growth(i + 1) * (*block)[i] - trail_.dilatedGrowth[i];
    set(2, *crops);
  }

  /// A FullyConnected would cut a longer row up into several without complaint.
  void checkRows() const {
    const std::int64_t width = before_[operation_.inputs[1]].shape.back();
    std::int64_t oldWidth = 1;
    std::int64_t newWidth = 1;
    for (std::size_t axis = oldIn_.size(); axis-- > 0 && oldWidth < width;) {
      oldWidth *= oldIn_[axis];
      newWidth *= newIn_[axis];
    }
    require(oldWidth == newWidth, "its weights are for rows of {} values, and it would get rows of {}", width,
            newWidth * width / oldWidth);
  }

  Builder builder_;
  const Module& before_;
  SizeTrail& trail_;
  Operation operation_;
  Shape oldIn_, newIn_, oldOut_;
};

class SizeCarrier {
public:
  explicit SizeCarrier(PassContext& context) : context_(context) {}

  /// Recurses as deep as modules call each other, which the verifier bounds.
  void carry(const Module& module, const std::vector<Shape>& inputShapes) {
    const Module before = module;  // NOLINT(performance-unnecessary-copy-initialization): the rewriter edits it.
    Change change = context_.rewriter.begin({module.id()}, {});
    for (std::size_t position = 0; position < inputShapes.size(); ++position)
      reshape(change, objectOf(module, module.inputs().at(position)), inputShapes[position]);
    change.commit();
    if (module.entity().isCopyOf(before.entity())) return;

    ShapeTable values(module);
    for (const InstrId instr : module.program()) {
      throwIfStopped(context_.stop);
      try {
        carryThrough({context_, module, instr}, before, values);
      } catch (const InvalidInput&) {
        rethrowWithContext(describe(before, instr) + " prevents that size");
      }
    }
  }

private:
  /// Shapes may be computed from values up to this size.
  static constexpr std::int64_t kMostShapeValues = 64;

  void reshape(Editor& editor, ObjectId object, const Shape& shape) {
    const Object& old = editor.module()[object];
    if (old.ranked && old.shape == shape) return;
    trail_.history.add(old.shape, shape);
    trail_.constants[editor.module().id()].noteResized(old.shape, shape);
    editor.reshape(object, {old.type, shape});
  }

  void carryThrough(const Site<Instr>& site, const Module& before, ShapeTable& values) {
    const Module& module = site.module;
    const Operation old = operationAt(module, site.id);
    const bool isResized =
        std::ranges::any_of(old.inputs, [&](ObjectId id) { return id && module[id].shape != before[id].shape; });
    if (old.kind == OpKind::StablehloComposite && isResized) return carryThroughCall(site, old);
    if (!infoOf(old.kind).shapeRule || old.outputs.empty())
      return require(!isResized, "PassLens cannot tell what it does with other shapes than those it was saved with");

    Change change = site.begin({});
    const Operation operation = ResizedOperator(change, site.id, before, trail_).rewrite();
    if (operation.inputs != old.inputs || operation.attributes != old.attributes) {
      change.setOperation(site.id, operation);
      rewritesWindows_ |= infoOf(old.kind).category == OpCategory::Pooling;
    }
    const auto callNow = [&] { return values.callOf(std::get<Eval>(module[site.id].body)); };
    const InferredShapes shapes = inferShapes(callNow());
    for (std::size_t slot = 0; slot < old.outputs.size(); ++slot) {
      const ObjectId result = old.outputs[slot];
      if (result && shapes) reshape(change, result, (*shapes)[slot]);
      if (result && !shapes && isResized) change.reshape(result, withUnknownShape(module[result]));
    }
    change.commit();

    const auto isSmall = [](const Shape& shape) { return elementCount(shape) <= kMostShapeValues; };
    if (shapes && std::ranges::all_of(*shapes, isSmall) && isPure(module, site.id))
      follow(callNow(), old.outputs, values);
  }

  void follow(const OpCall& call, const std::vector<ObjectId>& results, ShapeTable& values) const try {
    if (!hasConstantInputs(call)) return;
    for (std::size_t slot = 0; Tensor & value : computeNow(call, context_.stop))
      values.setValue(results[slot++], std::move(value));
  } catch (const Error&) {
    throwIfStopped(context_.stop);  // The run reports anything else.
  }

  void carryThroughCall(const Site<Instr>& site, const Operation& call) {
    std::vector<Shape> shapes;
    shapes.reserve(call.inputs.size());
    for (const ObjectId input : call.inputs) shapes.push_back(site.module[input].shape);
    const Module& callee = context_.model()[privateCallee(context_.model(), context_.options.entry, call)];
    const auto [known, isNew] = calleeShapes_.emplace(callee.id(), shapes);
    require(known->second == shapes, "another operator calls its subgraph with other shapes");
    rewritesWindows_ = false;
    if (isNew) carry(callee, shapes);
    require(!rewritesWindows_ || call.attributes.text("composite_attributes").empty(),
            "its attributes may hold the old size, and a delegate goes by those");

    Change change = site.begin({});
    for (std::size_t slot = 0; slot < call.outputs.size(); ++slot)
      reshape(change, call.outputs[slot], callee[callee.outputs().at(slot)].shape);
    change.commit();
  }

  PassContext& context_;
  SizeTrail trail_;
  std::map<ModuleId, std::vector<Shape>> calleeShapes_;
  bool rewritesWindows_ = false;  ///< Of a pool or a Resize, since the last composite began.
};

}  // namespace

void carryNewSizes(PassContext& context, const std::vector<Shape>& inputShapes) {
  SizeCarrier(context).carry(context.model()[context.options.entry], inputShapes);
}

}  // namespace passlens::passes
