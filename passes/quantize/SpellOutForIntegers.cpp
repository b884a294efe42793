// No runtime has Square in integers, nor HardSwish, PReLU or SquaredDifference in int16. Simpler operators can stand
// for them.
// An int16 Rsqrt is a table that is far off for small arguments, so it gets a second round where there are any.
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/graph/Builder.h"
#include "passes/quantize/Precision.h"
#include "passes/quantize/Ranges.h"

namespace passlens::passes::quantize {
namespace {

class SpellOutForIntegers final : public OperationPass {
public:
  SpellOutForIntegers()
      : OperationPass(
            {"spell-out-for-integers", "Writes operators that lack their integer kernel with ones that have it.",
             Exactness::WithinRounding},
            {OpKind::HardSwish, OpKind::PReLU, OpKind::Rsqrt, OpKind::Square, OpKind::SquaredDifference}) {}

  void callback(const Site<Instr>& site, const Operation& operation) const override {
    const Precision precision = assignedPrecision(operation);
    if (!isStatic(precision) || (precision == Precision::Int8 && operation.kind != OpKind::Square)) return;
    const Object result = site.module[operation.outputs[0]];
    const std::optional<Range> range = notedRange(result);
    const std::optional<Range> inputRange = notedRange(site.module[operation.input(0)]);
    if (!range || (operation.kind == OpKind::PReLU && !inputRange))
      return site.decline("its result has no range: `calibrate` must come first, and must reach it");

    // The table has so many segments for positive arguments, and is good from the fourth on.
    constexpr float kSegments = 256;
    const bool isRoot = operation.kind == OpKind::Rsqrt;
    const float spread =
        isRoot && range->low > 0 ? kInt16Headroom * std::pow(range->high / range->low, 2.0F) / kSegments : 0;
    if (isRoot && 4 * spread < 1) return;

    Change change = site.begin(isRoot ? "its least arguments lie at the steep start of the int16 kernel's table"
                                      : fmt::format("there is no {} {}", nameOf(precision), nameOf(operation.kind)));
    Builder builder(change, site.id);
    const auto emit = [&](const Operation& part, const Range& ofPart) {
      const ObjectId value = builder.emit(withPrecision(part, precision), result.shape);
      change.update(value, [&](Object& object) { object.standIn = result.standIn; });
      noteRange(change, value, ofPart);
      return value;
    };
    if (operation.kind == OpKind::PReLU) {
      const ObjectId above = emit(operationOf(OpKind::ReLU, {operation.input(0)}), {0, inputRange->high});
      const ObjectId below = emit(operationOf(OpKind::Sub, {operation.input(0), above}), {inputRange->low, 0});
      const ObjectId sloped = emit(operationOf(OpKind::Mul, {below, operation.input(1)}), *range);
      builder.finish(withPrecision(operationOf(OpKind::Add, {above, sloped}), precision));
      return change.commit();
    }
    std::vector<ObjectId> factors(2, operation.input(0));
    if (operation.kind == OpKind::SquaredDifference) {
      const float peak = std::sqrt(range->peak());
      factors.assign(2, emit(operationOf(OpKind::Sub, operation.inputs), {-peak, peak}));
    } else if (isRoot) {
      // For any estimate r, the root is exactly r * Rsqrt(x * r * r), and that argument is near 1.
      const float mostExcess = std::min(1 + spread, 32.0F);
      const ObjectId estimate = emit(operationOf(OpKind::Rsqrt, operation.inputs), *range);
      const ObjectId root = emit(operationOf(OpKind::Mul, {factors[0], estimate}), {0, 1 / range->low});
      const ObjectId excess = emit(operationOf(OpKind::Mul, {root, estimate}), {0, mostExcess});
      factors = {estimate, emit(operationOf(OpKind::Rsqrt, {excess}), {0, 2})};
    } else if (operation.kind == OpKind::HardSwish) {
      Operation gate = operationOf(OpKind::Add, {factors[0], builder.number(3)});
      gate.activation = Activation::ReLU6;
      factors[1] = emit(gate, {0, 6});
      factors = {emit(operationOf(OpKind::Mul, factors), {6 * range->low, 6 * range->high}), builder.number(1.0F / 6)};
    }
    builder.finish(withPrecision(operationOf(OpKind::Mul, factors), precision));
    change.commit();
  }
};

}  // namespace
}  // namespace passlens::passes::quantize

namespace passlens::passes {

const Pass& spellOutForIntegers() { return instanceOf<quantize::SpellOutForIntegers>(); }

}  // namespace passlens::passes
