#include "passes/graph/Pattern.h"

#include <algorithm>
#include <cmath>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "passes/graph/Geometry.h"

namespace passlens::passes {

struct Pattern::Node {
  enum class Form : std::uint8_t { Value, Constant, Scalar, Number, Operator, Either };

  Form form;
  std::string_view name;
  std::vector<Pattern> parts;
  OpKind kind = OpKind::Unknown;
  std::string_view customCode;
  double number = 0;
};

namespace {

using Node = Pattern::Node;
using Form = Node::Form;

/// Converters round 1/6 or sqrt(2) in their own ways, to six digits or more. But 0.999999 is no 1: it keeps a logarithm
/// finite.
bool standsFor(const Tensor& scalar, double number) {
  const bool canBeExact = scalar.type == ElementType::Float32 && static_cast<float>(number) == number;
  return std::abs(realValues(scalar)[0] - number) <= (canBeExact ? 0 : 1e-6 * std::abs(number));
}

bool commutes(OpKind kind) {
  using enum OpKind;
  return kind == Add || kind == Mul || kind == Maximum || kind == Minimum || kind == SquaredDifference;
}

/// What is left to match, as a list on the stack. Recursion is bounded by the size of the pattern.
struct Goal {
  const Node& node;
  ObjectId object;
  const Goal* next;
  bool beforeActivation = false;  ///< It is about what the object's producer computes before it clamps.
};

class Matcher {
public:
  explicit Matcher(Match& match) : module_(match.module), match_(match) {}

  bool solve(const Goal* goal) {
    if (!goal) return true;
    const std::string_view name = goal->node.name;
    if (name.empty()) return fits(*goal);
    if (goal->beforeActivation) return false;
    if (const ObjectId bound = match_[name]) return bound == goal->object && solve(goal->next);
    match_.values.emplace_back(name, goal->object);
    if (fits(*goal)) return true;
    match_.values.pop_back();
    return false;
  }

private:
  bool fits(const Goal& goal) {
    if (!goal.object) return false;
    if (goal.node.form == Form::Operator) return fitsOperator(goal);
    if (goal.node.form != Form::Either) return fitsLeaf(goal.node, module_[goal.object]) && solve(goal.next);
    return std::ranges::any_of(goal.node.parts, [&](const Pattern& choice) {
      const Goal chosen{choice.node(), goal.object, goal.next, goal.beforeActivation};
      return solve(&chosen);
    });
  }

  bool fitsLeaf(const Node& node, const Object& object) const {
    if (node.form == Form::Value) return true;
    if (!isConstant(module_, object) || module_[object.bag].sparsity || !isNumeric(object.type)) return false;
    if (node.form == Form::Constant) return true;
    if (object.count() != 1) return false;
    return node.form == Form::Scalar || standsFor(constantValue(module_, object).value(), node.number);
  }

  bool fitsOperator(const Goal& goal) {
    const Node& node = goal.node;
    const auto* eval = safe_cast<Eval>(module_.find(producer(module_, goal.object)));
    if (!eval) return false;
    const OpId main = mainOp(module_, *eval);
    const bool clamps = !goal.beforeActivation && activationOf(module_[eval->root].kind) && eval->root != main;
    if (clamps) {
      if (module_[eval->root].kind != node.kind) return false;
      const Goal below{node.parts[0].node(), goal.object, goal.next, true};
      return solve(&below);
    }
    const Op& op = module_[main];
    if (op.kind != node.kind || op.attributes.text("custom_code") != node.customCode) return false;
    std::optional<Producer> found = producerOf(module_, goal.object);
    if (!found || found->operation.inputs.size() != node.parts.size() || hasOtherActivation(found->operation))
      return false;

    std::vector<ObjectId> operands = found->operation.inputs;
    match_.steps.push_back(*std::move(found));
    if (fitOperands(node, operands, goal.next)) return true;
    std::ranges::reverse(operands);
    if (commutes(node.kind) && fitOperands(node, operands, goal.next)) return true;
    match_.steps.pop_back();
    return false;
  }

  /// Against the first of the node's parts.
  bool fitOperands(const Node& node, std::span<const ObjectId> operands, const Goal* next) {
    if (operands.empty()) return solve(next);
    const Goal last{node.parts[operands.size() - 1].node(), operands.back(), next};
    return fitOperands(node, operands.first(operands.size() - 1), &last);
  }

  const Module& module_;
  Match& match_;
};

bool isStep(const Match& match, InstrId instr) { return std::ranges::count(match.steps, instr, &Producer::instr) > 0; }

std::optional<std::string> obstacleToAnyFusion(const Match& match) {
  const Module& module = match.module;
  for (const auto& [instr, operation] : match.steps) {
    const ObjectId result = operation.outputs[0];
    if (module[result].type != ElementType::Float32) return "it is not float32, and fusing it would round differently";
    if (!module[result].ranked) return "its rank is dynamic";
    if (!std::ranges::all_of(operation.inputs, [&](ObjectId input) { return isSteady(module, input); }))
      return "it reads a variable, which may change in between";
    if (instr == match.steps[0].instr) continue;
    const auto isInside = [&](EntityRef reader) { return isStep(match, parent(module, reader)); };
    const bool isReadOutside = !std::ranges::all_of(module.entity().edgesTo(result), isInside, &Edge::other);
    if (isReadOutside || isOutput(module, module[result].bag))
      return fmt::format("the result of {} {}", nameOf(operation.kind), otherNeed(module, result).value_or(""));
  }
  return std::nullopt;
}

/// The steps, and whatever only they read, go and leave their origins to the replacement.
void eraseUnneeded(Editor& editor, const Match& match) {
  std::vector<InstrId> pending(match.steps.size());
  std::ranges::transform(match.steps, pending.begin(), &Producer::instr);
  const Module& module = editor.module();
  for (const auto& [name, object] : match.values) {
    if (const InstrId instr = producer(module, object); instr && isPure(module, instr)) pending.push_back(instr);
  }
  for (bool erased = true; erased;) {
    erased = false;
    for (const InstrId instr : pending) {
      if (module.find(instr) && instr != match.steps[0].instr) erased |= eraseIfUnread(editor, instr, pending[0]);
    }
  }
}

}  // namespace

Pattern::Pattern(double number) : Pattern(Node{.form = Form::Number, .number = number}) {}
Pattern::Pattern(Node node) : node_(std::make_shared<Node>(std::move(node))) {}

Pattern Pattern::named(std::string_view name) const { return Pattern(Node{Form::Either, name, {*this}}); }

Pattern operator+(const Pattern& a, const Pattern& b) { return pattern::op(OpKind::Add, {a, b}); }
Pattern operator-(const Pattern& a, const Pattern& b) { return pattern::op(OpKind::Sub, {a, b}); }
Pattern operator*(const Pattern& a, const Pattern& b) { return pattern::op(OpKind::Mul, {a, b}); }
Pattern operator/(const Pattern& a, const Pattern& b) { return pattern::op(OpKind::Div, {a, b}); }

namespace pattern {

Pattern value(std::string_view name) { return Pattern(Node{Form::Value, name}); }
Pattern constant(std::string_view name) { return Pattern(Node{Form::Constant, name}); }
Pattern scalar(std::string_view name) { return Pattern(Node{Form::Scalar, name}); }
Pattern op(OpKind kind, std::initializer_list<Pattern> operands) {
  return Pattern(Node{Form::Operator, {}, operands, kind});
}
Pattern customOp(std::string_view code, const Pattern& operand) {
  return Pattern(Node{Form::Operator, {}, {operand}, OpKind::Custom, code});
}
Pattern either(std::initializer_list<Pattern> choices) { return Pattern(Node{Form::Either, {}, choices}); }

Pattern squared(const Pattern& x) { return either({x * x, op(OpKind::Square, {x}), op(OpKind::Pow, {x, 2})}); }
Pattern dividedBy(const Pattern& x, double divisor) { return either({x * (1 / divisor), x / divisor}); }
Pattern productOver(const Pattern& a, const Pattern& b, double divisor) {
  return either({dividedBy(a * b, divisor), dividedBy(a, divisor) * b, a * dividedBy(b, divisor)});
}

Pattern inverseRoot(const Pattern& x) {
  return either({op(OpKind::Rsqrt, {x}), 1 / op(OpKind::Sqrt, {x}), op(OpKind::Pow, {x, -0.5})});
}

Pattern normalised(const Pattern& x, const Pattern& square) {
  const Pattern gamma = constant("gamma");
  const Pattern inverse = inverseRoot(square);
  const Pattern root = either({op(OpKind::Sqrt, {square}), op(OpKind::Pow, {square, 0.5})});
  const Pattern unit = either({x * inverse, x / root});
  return either({unit * gamma, x * (inverse * gamma), x * gamma * inverse, x * gamma / root, unit});
}

}  // namespace pattern

ObjectId Match::operator[](std::string_view name) const {
  const auto found = std::ranges::find(values, name, &decltype(values)::value_type::first);
  return found == values.end() ? ObjectId{} : found->second;
}

std::vector<float> Match::reals(std::string_view name) const {
  const std::vector<double> wide = realValues(constantValue(module, object(name)).value());
  return {wide.begin(), wide.end()};
}

void PatternPass::fuseAll(PassContext& context, bool toSave) const {
  for (const Module& module : context.model().modules()) {
    Sensitivity sensitivity(context.model(), module);
    const std::vector<InstrId> program = module.program();
    for (auto instr = program.rbegin(); instr != program.rend(); ++instr) {
      throwIfStopped(context.stop);
      repeatWhileItFires(context, [&] { fuse({context, module, *instr}, toSave, sensitivity); });
    }
  }
}

void PatternPass::fuse(const Site<Instr>& site, bool toSave, Sensitivity& sensitivity) const {
  const auto* eval = safe_cast<Eval>(site.module.find(site.id));
  if (!eval || eval->results.size() != 1) return;
  Match match{site.module};
  const Goal whole{pattern_.node(), eval->results[0], nullptr, true};
  if (!Matcher(match).solve(&whole)) return;

  std::optional<std::string> found = obstacleToAnyFusion(match);
  if (!found) found = obstacle(match);
  if (!found && toSave) found = obstacleToSaving(match, site.context);
  if (!found) found = sensitivity.obstacle(eval->results[0], perturbation());
  if (found) return site.decline(*found);

  Change change = site.begin(std::string(reason_));
  Builder builder(change, site.id);
  builder.finish(replacement(match, builder), match.steps[0].operation.activation);
  eraseUnneeded(change, match);
  change.commit();
}

std::optional<std::string> PatternPass::obstacle(const Match& match) const {
  if (match.object("x").ranked && match.object("x").shape == match.result().shape) return std::nullopt;
  return "an operand changes the shape";
}

std::optional<std::string> needsCircle(OpKind kind, const PassContext& context) {
  if (context.model().info().format != FileFormat::Tflite) return std::nullopt;
  return fmt::format("only .circle has {}, and the model is a .tflite", nameOf(kind));
}

std::optional<std::string> lackedByOnert(OpKind kind, const PassContext& context) {
  if (context.model().info().format != FileFormat::Circle || context.arguments.flag("always")) return std::nullopt;
  return fmt::format("onert's CPU back end cannot load {}; the argument always=true makes it all the same",
                     nameOf(kind));
}

std::optional<std::string> obstacleToNorm(const Match& match, const Shape& axes) {
  for (const auto& [instr, operation] : match.steps) {
    if (operation.kind != OpKind::Mean) continue;
    if (reducedAxes(match.module, operation) != axes) return "a Mean is not over the axes " + shapeText(axes);
    if (!operation.attributes.flag("keep_dims")) return "a Mean drops its axes";
  }
  const std::int64_t channels = match.object("x").shape.back();
  if (channels == kDynamic) return "the number of channels is dynamic";
  for (const char* name : {"gamma", "beta"}) {
    if (match[name] && !isPerChannel(match.object(name), channels))
      return fmt::format("{} is not one value per channel", name);
  }
  return std::nullopt;
}

ObjectId channelValues(const Match& match, Builder& builder, std::string_view name, float fallback) {
  const Shape shape{match.object("x").shape.back()};
  if (match[name] && match.object(name).shape == shape) return match[name];
  std::vector<float> values = match[name] ? match.reals(name) : std::vector{fallback};
  values.resize(shape[0], values.empty() ? fallback : values[0]);
  return builder.reals(values, shape);
}

}  // namespace passlens::passes
