#include "runtime/backends/vulkan/plans/Groups.h"

#include <algorithm>
#include <bit>

#include "core/ir/Operation.h"
#include "core/ops/shapes/Axes.h"
#include "core/support/Error.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/vulkan/plans/Planner.h"
#include "runtime/phases/HostBackend.h"

namespace passlens::runtime::vulkan {
namespace {

bool foldsInChain(OpKind kind) { return kind == OpKind::Mean || kind == OpKind::Sum; }

/// Those of arithmetic.glsl.
bool mapsInChain(OpKind kind) {
  constexpr std::array kFunctions{kAdd, kSub, kMul, kDiv, kSquaredDifference, kSquare, kSqrt, kRsqrt, kClamp};
  return kind != OpKind::BiasAdd && std::ranges::count(kFunctions, floatFunctionOf(kind)) > 0;
}

Integer lastExtent(const TensorSpec& tensor) { return reference::numeric::rowLength(tensor); }

bool isStepOfChain(const OpCall& call) {
  if (!holdsFloats(call.output()) || !holdsFloats(call.input(0))) return false;
  if (!foldsInChain(call.kind)) return mapsInChain(call.kind) && std::ranges::all_of(call.inputs, holdsFloats);
  if (!call.input(1).constant) return false;
  const std::vector<bool> axes = shapes::listedAxes(call);
  return !axes.empty() && axes.back() && call.output().count() * lastExtent(call.input(0)) == call.input(0).count();
}

/// Of an operand of an elementwise call. Nothing if it broadcasts in another way.
std::optional<int> spanWithin(const TensorSpec& operand, const TensorSpec& result) {
  if (operand.count() == result.count()) return kPerElement;
  if (lastExtent(operand) == 1 && operand.count() * lastExtent(result) == result.count()) return kPerRow;
  if (operand.count() == 1) return kForAll;
  if (operand.count() == lastExtent(operand)) return kPerColumn;
  return std::nullopt;
}

class GroupRules final : public FusionRules {
public:
  bool isElementwise(OpKind kind) const override { return mapsInChain(kind); }
  bool runsInStrips(const OpCall& call) const override { return isStepOfChain(call); }
  bool gainsOnSmallTensors() const override { return true; }

  bool readsInOrder(const OpCall& call, std::size_t slot) const override {
    const std::optional<int> span = spanWithin(call.input(slot), call.output());
    return foldsInChain(call.kind) || span == kPerElement || span == kPerRow;
  }

  std::optional<std::string> obstacleToAdding(const OpCall& product, const OpCall& sum) const override {
    if (sum.kind != OpKind::Add || (product.kind != OpKind::Conv2D && product.kind != OpKind::FullyConnected))
      return "only a Conv2D or a FullyConnected can add as it stores";
    if (!holdsFloats(product.output()) || !holdsFloats(sum.output()))
      return "only float32 products can add as they store";
    if (sum.input(0).count() != sum.output().count() || sum.input(1).count() != sum.output().count())
      return "the sum broadcasts an operand";
    return std::nullopt;
  }
};

Plan planResidual(const OpCall& product, const FusedCall& sum, const Traits& traits) {
  if (std::ranges::count(sum.sources, std::optional<std::size_t>()) != 1)
    unsupported("the sum has no operand from outside the group");
  Plan plan = planCall(product, traits);
  if (plan.dispatches.empty()) unsupported("it has nothing to compute");
  Dispatch& dispatch = plan.dispatches.back();
  dispatch.sources[E] = {Source::Kind::Input, sum.sources[0] ? 1U : 0U, 1};
  dispatch.sources[Out].member = 1;
  dispatch.set({{"addsResidual", true}});
  if (traits.float16) dispatch.roundToFloat16(E);
  dispatch.arguments.alpha = floatBoundsOf(sum.call).min;
  dispatch.arguments.beta = floatBoundsOf(sum.call).max;
  plan.description += " with a residual";
  return plan;
}

/// Spells out a group in the constants of chain.comp.
class ChainPlanner {
public:
  ChainPlanner(const Module& module, std::span<const InstrId> members, std::span<const FusedCall> calls,
               const Traits& traits)
      : module_(module), members_(members), calls_(calls), planner_(calls.back().call, traits) {}

  Plan plan() {
    if (std::ssize(calls_) > kChainSteps) unsupported("a chain has at most {} steps", kChainSteps);
    std::vector<Integer> folds;
    for (std::size_t step = 0; step < calls_.size(); ++step) {
      if (!isStepOfChain(calls_[step].call)) unsupported("a member is neither float arithmetic nor a sum along rows");
      if (foldsInChain(calls_[step].call.kind)) folds.push_back(static_cast<Integer>(step));
    }
    if (std::ssize(folds) > kChainFolds) unsupported("a chain has at most {} sums", kChainFolds);
    const TensorRef& whole = folds.empty() ? planner_.call.output() : calls_[folds[0]].call.input(0);
    if (whole.count() == 0) unsupported("it has nothing to compute");
    length_ = lastExtent(whole);
    rows_ = whole.count() / length_;
    planner_.needRoom(4 * whole.count());

    Dispatch& dispatch = planner_.add("chain", folds.empty() ? whole.count() : rows_);
    dispatch.work = whole.count() * kElementWork * (std::ssize(folds) + 2);
    dispatch.bind(Out, {Source::Kind::Output, 0, calls_.size() - 1}, ElementType::Float32);
    dispatch.set({{"steps", std::ssize(calls_)},
                  {"folds", std::ssize(folds)},
                  {"extent", length_},
                  {"spanOut", spanOf(planner_.call.output())}});
    if (!folds.empty()) setFolds(dispatch, folds);
    for (const char input : std::string_view("ABCDE")) dispatch.set({{fmt::format("span{}", input), kForAll}});
    for (std::size_t step = 0; step < calls_.size(); ++step) addStep(dispatch, step);
    if (planner_.traits.float16) {
      for (const Binding binding : {A, B, C, D, E, Out}) dispatch.roundToFloat16(binding);
    }
    planner_.plan.description = fmt::format("chain of {} operators", calls_.size());
    return planner_.finish();
  }

private:
  void setFolds(Dispatch& dispatch, const std::vector<Integer>& folds) const {
    const auto [slices, parts] = splitLines(rows_, length_, true, planner_.traits);
    if (parts > 1) unsupported("its rows of {} are too long for a chain", length_);
    dispatch.groups = divideUp(rows_ * slices, planner_.traits.groupSize);
    dispatch.set({{"slices", slices}, {"firstFold", folds.front()}, {"secondFold", folds.back()}});
  }

  /// Of a step's result.
  int spanOf(const TensorSpec& result) const {
    if (result.count() == rows_ * length_) return kPerElement;
    if (result.count() != rows_) unsupported("its members differ in their rows");
    return kPerRow;
  }

  int spanOfOperand(const OpCall& call, std::size_t slot) const {
    const TensorRef& operand = call.input(slot);
    if (foldsInChain(call.kind)) {
      if (lastExtent(operand) != length_ || call.output().count() != rows_)
        unsupported("its members differ in their rows");
      return kPerElement;
    }
    if (operand.count() == call.output().count()) return spanOf(operand);
    const std::optional<int> span = spanWithin(operand, call.output());
    if (span && spanOf(call.output()) == kPerElement && lastExtent(call.output()) == length_) return *span;
    if (operand.count() != 1) unsupported("an operand is broadcast along some axes and not along others");
    return kForAll;
  }

  /// The binding of a tensor from outside the group. Views of the same elements share one.
  Integer bindOperand(Dispatch& dispatch, std::size_t step, std::size_t slot, int span) {
    const Object& object = module_[matchOperation(module_, members_[step])->inputs[slot]];
    const Input input{object.bag, object.layout.contiguousOffset(object.shape), span};
    const auto known = input.offset < 0 ? inputs_.end() : std::ranges::find(inputs_, input);
    const Integer binding = known - inputs_.begin();
    if (known != inputs_.end()) return binding;
    if (binding == kChainInputs) unsupported("a chain reads at most {} tensors", kChainInputs);
    inputs_.push_back(input);
    dispatch.sources[binding] = {Source::Kind::Input, slot, step};
    dispatch.set({{fmt::format("span{}", static_cast<char>('A' + binding)), span}});
    return binding;
  }

  void addStep(Dispatch& dispatch, std::size_t step) {
    const auto& [call, sources] = calls_[step];
    const auto name = [&](std::string_view prefix) { return fmt::format("{}{}", prefix, step); };
    const bool folds = foldsInChain(call.kind);
    dispatch.set({{name("function"), !folds                      ? *floatFunctionOf(call.kind)
                                     : call.kind == OpKind::Mean ? kRowMean
                                                                 : kRowSum}});
    dispatch.constants[name("least")] = std::bit_cast<int>(floatBoundsOf(call).min);
    dispatch.constants[name("most")] = std::bit_cast<int>(floatBoundsOf(call).max);
    for (std::size_t slot = 0; slot < (folds ? 1 : call.inputs.size()); ++slot) {
      const TensorRef& operand = call.input(slot);
      const int span = spanOfOperand(call, slot);
      Integer place = kOwnScalar;
      if (sources[slot]) {
        if (span != spanOf(operand)) unsupported("a member's result is broadcast over rows");
        place = kFirstResult + static_cast<Integer>(*sources[slot]);
      } else if (operand.constant && operand.count() == 1 && !dispatch.constants.contains(name("scalar"))) {
        dispatch.constants[name("scalar")] = std::bit_cast<int>(*operand.data<float>());
      } else {
        place = bindOperand(dispatch, step, slot, span);
      }
      dispatch.set({{name(slot == 0 ? "left" : "right"), place}});
    }
  }

  struct Input {
    BagId bag;
    Integer offset;
    int span;

    bool operator==(const Input&) const = default;
  };

  const Module& module_;
  std::span<const InstrId> members_;
  std::span<const FusedCall> calls_;
  Planner planner_;
  Integer rows_ = 1, length_ = 1;
  std::vector<Input> inputs_;
};

}  // namespace

const FusionRules& groupRules() {
  static const GroupRules kRules;
  return kRules;
}

Plan planGroup(const Module& module, std::span<const InstrId> members, const Traits& traits) {
  const std::optional<std::vector<FusedCall>> calls = fusedCallsOf(module, members);
  if (!calls) unsupported("a shape is known only at run time");
  if (calls->size() == 2 && !groupRules().obstacleToAdding(calls->front().call, calls->back().call))
    return planResidual(calls->front().call, calls->back(), traits);
  return ChainPlanner(module, members, *calls, traits).plan();
}

}  // namespace passlens::runtime::vulkan
