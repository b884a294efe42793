#include "tests/support/ErrorBounds.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>

#include "core/ir/Data.h"
#include "core/ir/Operation.h"
#include "core/ops/OperatorTable.h"
#include "core/tensor/TensorValues.h"
#include "passes/graph/ConstantEvaluation.h"

namespace passlens::test {
namespace {

using Reals = std::vector<double>;

/// What underflows in all the terms of a sum can add up to. Tuned kernels take subnormal numbers for zero.
constexpr double kUnderflow = 1024 * double{FLT_MIN};
/// Beyond this, a term of a sum may have overflowed.
constexpr double kNearOverflow = 1e36;

/// A value as the reference kernels compute it, and how far each element may be from that.
struct Interval {
  Tensor centre;
  Reals radius;
  bool isOfProduct = false;  ///< Whether a product went into it, which may take in later constants.

  /// A float32 tensor of make(centre, radius) for each element.
  template <class Make>
  Tensor map(Make make) const {
    Reals values = realValues(centre);
    std::ranges::transform(values, radius, values.begin(), make);
    return fromRealValues(centre, values);
  }
};

Interval exactly(const Tensor& value) { return {value, Reals(value.count())}; }

/// One operator, whose operands are null where it has none.
class Step {
public:
  Step(OpCall call, std::vector<const Interval*> operands) : call_(std::move(call)), operands_(std::move(operands)) {}

  Interval result() const {
    Interval result{run([](const Interval& x, std::size_t) { return x.centre; })};
    const OpCategory category = infoOf(call_.kind).category;
    const Reals values = realValues(result.centre);
    result.radius = category == OpCategory::Movement || category == OpCategory::Shape ? movedRadii()
                    : infoOf(call_.kind).costRule || call_.kind == OpKind::Mean       ? radiiOfSums()
                                                                                      : radiiOfCorners(values);
    result.isOfProduct = infoOf(call_.kind).costRule || followsProduct();
    for (std::size_t i = 0; i < values.size(); ++i) {
      double& radius = result.radius[i];
      if (std::isnan(radius) || std::fmax(std::abs(values[i]), radius / kRoundingShare) > kNearOverflow)
        radius = INFINITY;
    }
    return result;
  }

private:
  bool followsProduct() const {
    return std::ranges::any_of(operands_, [](const Interval* x) { return x && x->isOfProduct; });
  }

  /// Runs the operator with make(operand, slot) in place of each float operand.
  template <class Make>
  Tensor run(Make make) const {
    OpCall call = call_;
    for (std::size_t slot = 0; slot < operands_.size(); ++slot) {
      if (const Interval* x = operands_[slot])
        call.inputs[slot] = TensorRef::constantOf(isFloat(x->centre.type) ? make(*x, slot) : x->centre);
    }
    return passes::computeNow(call, {}).at(0);
  }

  template <class Make>
  Reals runOnEach(Make make) const {
    return realValues(run([&](const Interval& x, std::size_t slot) {
      return x.map([&](double centre, double radius) { return make(centre, radius, slot); });
    }));
  }

  Reals movedRadii() const {
    return runOnEach([](double /*centre*/, double radius, std::size_t /*slot*/) { return radius; });
  }

  /// |W| (r + share (|x| + r)) + share |b|, with room for underflow unless every term is zero.
  Reals radiiOfSums() const {
    Reals radii = runOnEach([](double centre, double radius, std::size_t slot) {
      const double rounding = radius + kRoundingShare * (std::abs(centre) + radius);
      return slot == 1 ? std::abs(centre) : rounding == 0 ? 0 : rounding + FLT_MIN;
    });
    const Reals terms = runOnEach([](double centre, double radius, std::size_t) { return centre != 0 || radius > 0; });
    for (std::size_t i = 0; i < radii.size(); ++i) radii[i] += terms[i] > 0 ? kUnderflow : 0;
    return radii;
  }

  /// Rounding is monotonic, so an elementwise operator has its extremes at the ends of its operands' intervals.
  Reals radiiOfCorners(const Reals& values) const {
    Reals radii(values.size());
    for (unsigned corner = 0; corner < 1U << operands_.size(); ++corner) {
      const Reals ends = runOnEach([&](double centre, double radius, std::size_t slot) -> double {
        const float direction = (corner >> slot & 1) != 0 ? INFINITY : -INFINITY;
        return radius == 0 ? centre
                           : std::nextafter(static_cast<float>(centre + std::copysign(radius, direction)), direction);
      });
      for (std::size_t i = 0; i < radii.size(); ++i) {
        const double distance = std::isnan(ends[i]) && std::isnan(values[i]) ? 0 : std::abs(ends[i] - values[i]);
        radii[i] = std::isnan(distance) ? INFINITY : std::max(radii[i], distance);
      }
    }
    addRounding(values, radii);
    return radii;
  }

  /// Arithmetic on inexact values may have been folded into the product that gave them, or fused with its neighbours.
  void addRounding(const Reals& values, Reals& radii) const {
    const auto operand = [&](std::size_t slot, std::size_t i) {
      const Interval& x = *operands_[std::min(slot, operands_.size() - 1)];
      return std::pair(storedValue(x.centre.type, x.centre.data.data(), i % x.radius.size()),
                       x.radius[i % x.radius.size()]);
    };
    const bool shifts = call_.kind == OpKind::Add || call_.kind == OpKind::Sub;
    const bool scales = call_.kind == OpKind::Mul || call_.kind == OpKind::Div;
    const bool isApproximate = call_.kind == OpKind::Sqrt ||
                               (call_.kind == OpKind::Mul && !call_.input(0).constant && !call_.input(1).constant);
    for (std::size_t i = 0; i < radii.size(); ++i) {
      const auto [a, aRadius] = operand(0, i);
      const auto [b, bRadius] = operand(1, i);
      if (std::isnan(a + b) || std::isinf(aRadius + bRadius)) radii[i] = INFINITY;
      // Adding 1.5 * 2^k is how a model rounds on purpose, so there the rounding is the meaning.
      if (std::isnan(values[i]) || (shifts && (b == 0x1.8p23 || b == 0x1.8p15))) continue;
      const bool mayUnderflow =
          (shifts || scales) && std::abs(values[i]) < FLT_MIN && (values[i] != 0 || (scales && a * b != 0));
      const bool mayBeFolded = aRadius + bRadius > 0 || (followsProduct() && values[i] != 0);
      if (((shifts || scales) && mayBeFolded) || (isApproximate && values[i] != 0) || mayUnderflow)
        radii[i] += kRoundingShare * (shifts ? std::abs(a) + std::abs(b) : std::abs(values[i])) + kUnderflow;
    }
  }

  OpCall call_;
  std::vector<const Interval*> operands_;
};

}  // namespace

std::vector<std::vector<double>> errorBounds(const Model& model, std::span<const Tensor> inputs) {
  const Module& module = model[{0}];
  std::map<BagId, Interval> known;
  for (std::size_t i = 0; i < inputs.size(); ++i) known[module[module.inputs()[i]].bag] = exactly(inputs[i]);
  for (const InstrId instr : module.program()) {
    const Operation operation = matchOperation(module, instr).value();
    std::vector<const Interval*> operands;
    for (const ObjectId input : operation.inputs) {
      if (isConstant(module, input)) known[module[input].bag] = exactly(constantValue(module, module[input]).value());
      operands.push_back(input ? &known.at(module[input].bag) : nullptr);
    }
    known[module[operation.outputs[0]].bag] = Step(callOf(module, operation), operands).result();
  }
  std::vector<Reals> bounds;
  for (const OutputId output : module.outputs()) bounds.push_back(known.at(module[output].bag).radius);
  return bounds;
}

}  // namespace passlens::test
