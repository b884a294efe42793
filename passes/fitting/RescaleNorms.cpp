// In a layer or RMS norm, Sqrt(Mean(d^2) + epsilon) becomes s * Sqrt(Mean((d / s)^2) + (Sqrt(epsilon) / s)^2), where s
// is the greatest magnitude in each row of d, and at least Sqrt(epsilon).
//
// In float16 the square of 256 overflows, and that of 0.005 or an epsilon of 1e-12 vanishes. After the rewrite the
// greatest square of each row is 1, whatever the data. The samples decide only which norms are worth the extra work.
#include <algorithm>
#include <cmath>
#include <map>

#include "core/support/Error.h"
#include "passes/Walks.h"
#include "passes/fitting/Float16.h"
#include "passes/fitting/OperatorSets.h"
#include "passes/graph/Builder.h"
#include "passes/graph/Geometry.h"

namespace passlens::passes {
namespace {

constexpr auto kNormParameters = std::to_array<PassParameter>(
    {{"everywhere", PassParameter::Type::Flag, "false", "Rewrite every norm, whatever the samples show."}});

/// Other inputs may go further than the samples, so a norm counts as at risk within this factor of the limits.
constexpr double kNormMargin = 4;

/// The operators from the squares to their root. What the norm then does with the root does not matter.
struct NormRoot {
  std::vector<InstrId> steps;  ///< The root first.
  bool inverted = false;
  float epsilon = 0;
  float factor = 1;  ///< Between the reduction and epsilon, as in Sum(d^2) * (1 / n).
  Operation reduction;
  Operation square;
};

std::optional<float> scalarOf(const Module& module, ObjectId object) {
  const std::optional<Tensor> value =
      object && module[object].count() == 1 ? floatConstant(module, object) : std::nullopt;
  return value ? std::optional(value->as<float>()[0]) : std::nullopt;
}

class NormMatcher {
public:
  explicit NormMatcher(const Module& module) : module_(module) {}

  std::optional<NormRoot> match(InstrId instr, const Operation& root) {
    const float exponent = root.kind == OpKind::Sqrt    ? 0.5F
                           : root.kind == OpKind::Rsqrt ? -0.5F
                                                        : scalarOf(module_, root.input(1)).value_or(0);
    if (std::abs(exponent) != 0.5F) return std::nullopt;
    norm_ = {{instr}, exponent < 0};
    stepBackFrom(root.input(0));
    if (!takeScalar(OpKind::Add, norm_.epsilon)) return std::nullopt;
    takeScalar(OpKind::Mul, norm_.factor);
    if (current_.kind != OpKind::Mean && current_.kind != OpKind::Sum) return std::nullopt;
    norm_.reduction = current_;
    stepBackFrom(current_.input(0), false);
    norm_.square = current_;
    const bool squares = current_.kind == OpKind::Square || current_.kind == OpKind::SquaredDifference ||
                         (current_.kind == OpKind::Mul && current_.input(0) == current_.input(1)) ||
                         (current_.kind == OpKind::Pow && scalarOf(module_, current_.input(1)) == 2.0F);
    return squares ? std::optional(norm_) : std::nullopt;
  }

private:
  void stepBackFrom(ObjectId object, bool throughReshapes = true) {
    do {
      const std::optional<Producer> found = producerOf(module_, object);
      current_ = {};
      if (!found || module_[object].type != ElementType::Float32) return;
      if (found->operation.activation != Activation::None || hasOtherActivation(found->operation)) return;
      norm_.steps.push_back(found->instr);
      current_ = found->operation;
      object = current_.input(0);
    } while (throughReshapes && isAmong(current_.kind, kReshapes));
  }

  /// Steps back over an operator of this kind that has a positive constant on one side.
  bool takeScalar(OpKind kind, float& scalar) {
    for (std::size_t slot = 0; slot < 2 && current_.kind == kind; ++slot) {
      const float value = scalarOf(module_, current_.input(slot)).value_or(0);
      if (!(value > 0) || std::isinf(value)) continue;
      scalar = value;
      stepBackFrom(current_.input(1 - slot));
      return true;
    }
    return false;
  }

  const Module& module_;
  NormRoot norm_;
  Operation current_;
};

/// The least and the greatest result of a norm's reduction on the samples.
struct SeenRange {
  double least = HUGE_VAL;
  double most = 0;
};

class RescaleNorms final : public Pass {
public:
  RescaleNorms()
      : Pass({"rescale-norms", "Scales the rows of a layer or RMS norm so that their squares fit float16.",
              Exactness::WithinRounding, kNormParameters}) {}

  void run(PassContext& context) const override {
    std::vector<std::pair<Site<Instr>, NormRoot>> norms;
    std::vector<Location> reductions;
    forEachInstr(context, [&](const Site<Instr>& site) {
      const auto root = matchOneOf(site, std::array{OpKind::Rsqrt, OpKind::Sqrt, OpKind::Pow});
      const std::optional<NormRoot> norm = root ? NormMatcher(site.module).match(site.id, *root) : std::nullopt;
      if (!norm) return;
      if (const auto obstacle = findObstacle(site.module, *norm, root->outputs[0])) return site.decline(*obstacle);
      norms.emplace_back(site, *norm);
      reductions.push_back({site.module.id(), norm->reduction.outputs[0]});
    });

    const bool everywhere = context.arguments.flag("everywhere");
    const std::map<Location, SeenRange> seen =
        everywhere ? std::map<Location, SeenRange>() : observe(context, reductions);
    for (std::size_t i = 0; i < norms.size(); ++i) {
      const auto& [site, norm] = norms[i];
      const auto range = seen.find(reductions[i]);
      if (everywhere) {
        rescale(site, norm, "every norm is to be safe in float16");
      } else if (range == seen.end()) {
        site.decline("no sample could be run through it; everywhere=true rewrites it anyway");
      } else if (const auto risk = riskOf(site.module, norm, range->second)) {
        rescale(site, norm, *risk);
      } else {
        site.decline("its squares fit float16 on the samples; everywhere=true rewrites it anyway");
      }
    }
  }

private:
  static Shape rowShape(const Module& module, const NormRoot& norm) {
    Shape shape = module[norm.square.outputs[0]].shape;
    const Shape axes = reducedAxes(module, norm.reduction).value();
    for (const std::int64_t axis : axes) shape[axis] = 1;
    return shape;
  }

  static std::optional<std::string> findObstacle(const Module& module, const NormRoot& norm, ObjectId result) {
    if (!reducedAxes(module, norm.reduction)) return "its axes are computed at run time";
    if (!std::ranges::all_of(norm.square.inputs, [&](ObjectId input) { return isSteady(module, input); }))
      return "it reads a variable, which may change in between";
    const bool isStatic = module[result].isStatic() && module[norm.square.outputs[0]].isStatic();
    if (!isStatic && module[result].shape != rowShape(module, norm))
      return "a shape is dynamic; give the model's inputs fixed shapes";
    return std::nullopt;
  }

  static std::map<Location, SeenRange> observe(const PassContext& context, std::span<const Location> reductions) {
    std::map<Location, SeenRange> seen;
    if (!context.samples || reductions.empty()) return seen;
    try {
      context.samples->observe(context.model(), reductions,
                               [&](std::size_t, const Location& where, const TensorRef& value) {
                                 SeenRange& range = seen[where];
                                 for (const double each : std::span(value.data<const float>(), value.count()))
                                   range = {std::min(range.least, each), std::max(range.most, each)};
                               });
    } catch (const Error&) {
      throwIfStopped(context.stop);  // Otherwise the norms that were not reached are declined for that reason.
    }
    return seen;
  }

  static std::optional<std::string> riskOf(const Module& module, const NormRoot& norm, const SeenRange& range) {
    // A GPU may add up all the squares of a row before it divides.
    double sum = range.most;
    if (norm.reduction.kind == OpKind::Mean) {
      const Shape shape = module[norm.square.outputs[0]].nominalShape();
      const Shape axes = reducedAxes(module, norm.reduction).value();
      for (const std::int64_t axis : axes) sum *= static_cast<double>(shape[axis]);
    }
    if (sum * kNormMargin > kGreatestFloat16)
      return fmt::format("the squares of a row add up to {:.3g}, and float16 ends at 65504", sum);
    const double least = range.least * norm.factor + norm.epsilon;
    if (least < kLeastNormalFloat16 * kNormMargin)
      return fmt::format("a row's variance is {:.3g} with epsilon, and float16 loses digits below 6.1e-05", least);
    return std::nullopt;
  }

  static void rescale(const Site<Instr>& site, const NormRoot& norm, const std::string& reason) {
    using enum OpKind;
    const Module& module = site.module;
    const auto whole = module[norm.square.outputs[0]].shape;
    const auto rows = rowShape(module, norm);
    const auto axes = reducedAxes(module, norm.reduction).value();
    const float rootOfEpsilon = std::sqrt(norm.epsilon);

    Change change = site.begin(reason);
    Builder builder(change, site.id);
    const ObjectId deviation =
        norm.square.kind == SquaredDifference ? builder.emit(Sub, norm.square.inputs, whole) : norm.square.input(0);
    const ObjectId greatest = builder.reduce(ReduceMax, builder.emit(Abs, {deviation}, whole), axes);
    const ObjectId scale =
        builder.emit(Maximum, {greatest, builder.number(std::max(rootOfEpsilon, kLeastNormalFloat16))}, rows);
    const ObjectId scaled = builder.emit(Div, {deviation, scale}, whole);
    ObjectId variance = builder.reduce(norm.reduction.kind, builder.emit(Mul, {scaled, scaled}, whole), axes);
    if (norm.factor != 1) variance = builder.emit(Mul, {variance, builder.number(norm.factor)}, rows);
    const ObjectId guard = builder.emit(Div, {builder.number(rootOfEpsilon), scale}, rows);
    variance = builder.emit(Add, {variance, builder.emit(Mul, {guard, guard}, rows)}, rows);
    ObjectId root = builder.emit(Mul, {builder.emit(Sqrt, {variance}, rows), scale}, rows);
    // Such an epsilon cannot keep the root of a constant row from being 0 in float16.
    if (rootOfEpsilon < kLeastNormalFloat16)
      root = builder.emit(Maximum, {root, builder.number(kLeastNormalFloat16)}, rows);
    builder.finishWith({norm.inverted ? builder.emit(Div, {builder.number(1), root}, rows) : root});
    for (const InstrId step : std::span(norm.steps).subspan(1)) eraseIfUnread(change, step, site.id);
    change.commit();
  }
};

}  // namespace

const Pass& rescaleNorms() { return instanceOf<RescaleNorms>(); }

}  // namespace passlens::passes
