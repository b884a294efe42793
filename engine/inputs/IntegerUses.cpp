// The values are followed forwards from the input, through moves, casts, constant offsets and calls, to the operators
// that give them a meaning. Past any other integer operator their size is unknown; if they then reach an index or a
// shape, only 0 and 1 are taken to be safe.
#include "engine/inputs/IntegerUses.h"

#include <algorithm>
#include <set>

#include "core/ir/Data.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "passes/graph/Dataflow.h"

namespace passlens::engine {
namespace {

constexpr std::int64_t kFewestTurns = 3;
constexpr std::int64_t kMostTurns = 8;
constexpr std::int64_t kLargestNumber = 99;
/// Larger constants are taken as unknown, so that no offset overflows.
constexpr std::int64_t kLargestConstant = std::int64_t{1} << 30;

/// A bag that holds the input's values, each plus something from `low` to `high`.
struct Trace {
  ModuleId module;
  BagId bag;
  bool isKnown = true;  ///< False once other arithmetic has changed them.
  bool isInLoopCondition = false;
  std::int64_t low = 0;
  std::int64_t high = 0;

  auto operator<=>(const Trace&) const = default;
};

bool isOneOf(OpKind kind, std::initializer_list<OpKind> kinds) { return std::ranges::count(kinds, kind) > 0; }

std::optional<IntegerRange> constantRange(const Module& module, ObjectId object) {
  const auto values = object ? passes::constantIntegers(module, object) : std::nullopt;
  if (!values || values->empty()) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(*values);
  return low < -kLargestConstant || high > kLargestConstant ? std::nullopt : std::optional(IntegerRange{low, high});
}

/// How many values the operand in a slot can take, if it is an index.
std::optional<std::int64_t> indexLimit(const Module& module, const Operation& operation, std::size_t slot) {
  const auto shapeOf = [&](std::size_t operand) {
    return operation.input(operand) ? module[operation.input(operand)].nominalShape() : Shape();
  };
  const auto extent = [&](std::size_t operand, std::int64_t axis) -> std::int64_t {
    const Shape shape = shapeOf(operand);
    if (axis < 0) axis += std::ssize(shape);
    return axis >= 0 && axis < std::ssize(shape) ? shape[axis] : 1;
  };
  const auto leastOfFirstAxes = [&](const Shape& shape) {
    const std::int64_t axes = std::min(extent(slot, -1), std::ssize(shape));
    return axes > 0 ? *std::min_element(shape.begin(), shape.begin() + axes) : 1;
  };
  const auto valueOf = [&](std::size_t operand) {
    return constantRange(module, operation.input(operand)).value_or(IntegerRange{2, 2}).min;
  };
  const auto is = [&](OpKind kind, std::size_t indexSlot) { return operation.kind == kind && slot == indexSlot; };
  if (is(OpKind::Gather, 1)) return extent(0, operation.attributes.integer("axis"));
  if (is(OpKind::GatherND, 1)) return leastOfFirstAxes(shapeOf(0));
  if (is(OpKind::EmbeddingLookup, 0)) return extent(1, 0);
  if (is(OpKind::EmbeddingLookupSparse, 0)) return extent(4, 0);
  if (is(OpKind::OneHot, 0)) return valueOf(1);
  if (is(OpKind::ScatterND, 0) && !operation.outputs.empty())
    return leastOfFirstAxes(module[operation.outputs[0]].nominalShape());
  if (is(OpKind::ReverseSequence, 1)) return extent(0, operation.attributes.integer("seq_dim")) + 1;
  if (is(OpKind::StablehloCase, 0)) return std::ssize(calledModules(operation.attributes));
  if (is(OpKind::StablehloGather, 1)) {
    const auto axes = operation.attributes.integers("start_index_map");
    return extent(0, axes.empty() ? 0 : axes[0]);
  }
  if (is(OpKind::DynamicUpdateSlice, 2)) {
    // The operator clamps each start to its own axis.
    std::int64_t places = 1;
    for (std::int64_t axis = 0; axis < std::ssize(shapeOf(0)); ++axis)
      places = std::max(places, extent(0, axis) - extent(1, axis) + 1);
    return places;
  }
  const bool isSegmented = isOneOf(operation.kind, {OpKind::UnsortedSegmentSum, OpKind::UnsortedSegmentProd,
                                                    OpKind::UnsortedSegmentMax, OpKind::UnsortedSegmentMin});
  return isSegmented && slot == 1 ? std::optional(valueOf(2)) : std::nullopt;
}

bool keepsValues(OpKind kind) {
  const OpCategory category = infoOf(kind).category;
  return isOneOf(kind, {OpKind::Cast, OpKind::Select, OpKind::SelectV2, OpKind::Minimum, OpKind::Maximum, OpKind::Abs,
                        OpKind::ReLU, OpKind::Round, OpKind::Floor, OpKind::ReduceMax, OpKind::ReduceMin}) ||
         category == OpCategory::Shape || category == OpCategory::Movement;
}

class UseFinder {
public:
  UseFinder(const Model& model, const Trace& input) : model_(model) {
    // A loop that adds to a value would give ever new offsets.
    constexpr std::size_t kMostTraces = 1 << 16;
    reach(input);
    for (std::size_t next = 0; next < queue_.size() && next < kMostTraces; ++next) follow(Trace(queue_[next]));
  }

  IntegerUse use() const {
    using enum IntegerUse::Kind;
    const std::int64_t high = std::max(low_, std::min(high_, needsBits_ ? 1 : INT64_MAX));
    const std::int64_t turns = std::clamp(mostTurns_, low_, high);
    if (isCount_ && high > 1) return {Count, std::clamp(kFewestTurns, low_, turns), turns};
    if (isIndex_) return {Index, low_, high};
    if (threshold_ > 1 && high > 1) return {Index, low_, std::min(high, 2 * threshold_)};
    if (isFlag_ || needsBits_) return {Mask, low_, std::max<std::int64_t>(low_, 1)};
    return {Number, low_, kLargestNumber};
  }

private:
  void reach(const Trace& trace) {
    if (seen_.insert(trace).second) queue_.push_back(trace);
  }

  void follow(const Trace& trace) {
    const Module& module = model_[trace.module];
    for (const EntityRef reader : readers(module, trace.bag)) {
      const InstrId instr = parent(module, reader);
      if (!module.position(instr)) continue;
      // A join only passes its operands on. It may have thousands, which would be slow to list for each of them.
      const auto* eval = std::get_if<Eval>(&module[instr].body);
      const bool joins = eval && isOneOf(module[mainOp(module, *eval)].kind, {OpKind::Concatenation, OpKind::Pack});
      const std::optional<Operation> operation = joins ? std::nullopt : matchOperation(module, instr);
      if (!operation) passOn(trace, instr);
      for (std::size_t slot = 0; operation && slot < operation->inputs.size(); ++slot) {
        if (operation->inputs[slot] && module[operation->inputs[slot]].bag == trace.bag)
          read(trace, instr, *operation, slot);
      }
    }
  }

  void passOn(Trace trace, InstrId instr) {
    const Module& module = model_[trace.module];
    for (const BagId bag : bagsWritten(module, instr)) {
      trace.bag = bag;
      isFlag_ |= trace.isKnown && !isInteger(module[bag].type);
      if (isInteger(module[bag].type) || (trace.isKnown && isFloat(module[bag].type))) reach(trace);
    }
  }

  void read(Trace trace, InstrId instr, const Operation& operation, std::size_t slot) {
    const Module& module = model_[trace.module];
    const OpKind kind = operation.kind;
    const OperandRole* role = infoOf(kind).inputRole(slot);
    if (const std::optional<std::int64_t> limit = indexLimit(module, operation, slot)) return index(trace, *limit);
    if (role && role->shapesResult) {
      (kind == OpKind::Range && slot == 1 && trace.isKnown ? isCount_ : needsBits_) = true;
      return;
    }
    if (isOneOf(kind, {OpKind::Shape, OpKind::Rank, OpKind::ZerosLike})) return;
    if (keepsValues(kind)) return passOn(trace, instr);
    if (infoOf(kind).category == OpCategory::Control) enterCallees(trace, operation, slot);
    if (!isInteger(module[trace.bag].type)) return;

    const std::optional<IntegerRange> other =
        constantRange(module, operation.input(1 - std::min<std::size_t>(slot, 1)));
    if (isOneOf(kind, {OpKind::Less, OpKind::LessEqual, OpKind::Greater, OpKind::GreaterEqual, OpKind::Equal,
                       OpKind::NotEqual})) {
      return compare(trace, kind, slot, other);
    }
    if (isOneOf(kind, {OpKind::Div, OpKind::FloorDiv, OpKind::FloorMod}) && slot == 1 && trace.isKnown)
      low_ = std::max(low_, 1 - trace.low);
    if (kind == OpKind::FloorMod && slot == 0 && other) return compare(trace, kind, slot, other);

    if (trace.isKnown && other && (kind == OpKind::Add || (kind == OpKind::Sub && slot == 0))) {
      trace.low += kind == OpKind::Add ? other->min : -other->max;
      trace.high += kind == OpKind::Add ? other->max : -other->min;
    } else {
      // (1 - mask) and (mask * -10000) are how masks are turned into biases.
      isFlag_ |= trace.isKnown && other && ((kind == OpKind::Sub && other->max == 1) || other->max < -kLargestNumber);
      needsBits_ |= isOneOf(kind, {OpKind::Pow, OpKind::RightShift, OpKind::StablehloShiftLeft}) && slot == 1;
      needsBits_ |= infoOf(kind).category == OpCategory::Custom || infoOf(kind).category == OpCategory::State;
      trace = {trace.module, trace.bag, false, trace.isInLoopCondition};
    }
    passOn(trace, instr);
  }

  void index(const Trace& trace, std::int64_t limit) {
    needsBits_ |= !trace.isKnown;
    // Converters add the table's length to an index, and select that sum only if the index is negative.
    if (!trace.isKnown || trace.low >= limit) return;
    isIndex_ = true;
    low_ = std::max(low_, -trace.low);
    high_ = std::min(high_, limit - 1 - trace.high);
  }

  void compare(const Trace& trace, OpKind kind, std::size_t slot, const std::optional<IntegerRange>& other) {
    if (trace.isInLoopCondition) {
      // The other side of a loop's test is its counter, which must start low.
      const bool isLesser = isOneOf(kind, {OpKind::Less, OpKind::LessEqual}) == (slot == 0);
      (kind == OpKind::NotEqual || !isLesser ? isCount_ : needsBits_) = true;
    } else if (other && trace.isKnown) {
      threshold_ = std::max(threshold_, other->max - trace.low);
      isFlag_ = true;
    }
  }

  void enterCallees(const Trace& trace, const Operation& operation, std::size_t slot) {
    const bool hasSelector = isOneOf(operation.kind, {OpKind::If, OpKind::StablehloCase});
    const bool isLoop = isOneOf(operation.kind, {OpKind::While, OpKind::StablehloWhile});
    const std::vector<ModuleId> callees = calledModules(operation.attributes);
    for (std::size_t i = 0; i < callees.size() && callees[i].value < model_.modules().size(); ++i) {
      const Module& callee = model_[callees[i]];
      if (const std::size_t position = slot - hasSelector; position < callee.inputs().size()) {
        reach({callee.id(), callee[callee.inputs()[position]].bag, trace.isKnown,
               (isLoop && i == 0) || trace.isInLoopCondition, trace.low, trace.high});
      }
      if (isLoop && i == 1) limitTurns(callee);
    }
  }

  /// A body may take one row of a tensor at each turn.
  void limitTurns(const Module& body) {
    for (const InstrId instr : body.program()) {
      const Operation operation = matchOperation(body, instr).value_or(Operation());
      const bool slices = isOneOf(operation.kind, {OpKind::Slice, OpKind::StridedSlice});
      if (slices && operation.input(0) && !isConstant(body, operation.input(1))) {
        for (const std::int64_t extent : body[operation.input(0)].nominalShape())
          mostTurns_ = extent > 1 ? std::min(mostTurns_, extent) : mostTurns_;
      }
      for (std::size_t slot = 0; slot < operation.inputs.size(); ++slot) {
        if (!isConstant(body, operation.inputs[slot]))
          mostTurns_ = std::min(mostTurns_, indexLimit(body, operation, slot).value_or(kMostTurns));
      }
    }
  }

  const Model& model_;
  std::set<Trace> seen_;
  std::vector<Trace> queue_;
  std::int64_t low_ = 0;
  std::int64_t high_ = INT64_MAX;
  std::int64_t threshold_ = 0;  ///< The largest constant that the values are held against.
  std::int64_t mostTurns_ = kMostTurns;
  bool isIndex_ = false;
  bool isCount_ = false;
  bool isFlag_ = false;
  bool needsBits_ = false;
};

}  // namespace

std::optional<IntegerUse> integerUseOf(const Model& model, ModuleId entry, InputId id) {
  const Input& input = model[entry][id];
  if (input.type == ElementType::Bool) return IntegerUse();
  if (input.isQuantized() || !(isInteger(input.type) || isFloat(input.type))) return std::nullopt;
  IntegerUse use = UseFinder(model, {entry, input.bag}).use();
  if (isInteger(input.type)) {
    use.high = std::min(use.high, rangeOf(input.type).max);
    use.low = std::min(use.low, use.high);
  }
  const bool isWideInteger = isInteger(input.type) && bitsOf(input.type) > 16;
  const bool hasMeaning = use.kind == IntegerUse::Kind::Index || use.kind == IntegerUse::Kind::Count;
  return isWideInteger || hasMeaning ? std::optional(use) : std::nullopt;
}

}  // namespace passlens::engine
