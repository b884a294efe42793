// Expressions to look for, and the base of the passes that replace one with a single operator.
#pragma once

#include "passes/graph/Builder.h"
#include "passes/graph/Sensitivity.h"

namespace passlens::passes {

/// An expression over operators. A name stands for one and the same value wherever it appears. The operands of
/// commutative operators match in either order, and a clamp also matches where it is fused.
class Pattern {
public:
  struct Node;

  /// A constant of one element with this value, give or take rounding if float32 cannot hold it.
  Pattern(double number);
  explicit Pattern(Node node);

  [[nodiscard]] Pattern named(std::string_view name) const;
  const Node& node() const { return *node_; }

private:
  std::shared_ptr<const Node> node_;
};

Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);

namespace pattern {

Pattern value(std::string_view name);
Pattern constant(std::string_view name = {});
/// A constant of one element.
Pattern scalar(std::string_view name);
Pattern op(OpKind kind, std::initializer_list<Pattern> operands);
Pattern customOp(std::string_view code, const Pattern& operand);
/// The first that fits.
Pattern either(std::initializer_list<Pattern> choices);

// The spellings that converters have for the same arithmetic.
Pattern squared(const Pattern& x);
Pattern dividedBy(const Pattern& x, double divisor);
Pattern productOver(const Pattern& a, const Pattern& b, double divisor);
Pattern inverseRoot(const Pattern& x);
/// x / sqrt(square), times the constant "gamma" if there is one.
Pattern normalised(const Pattern& x, const Pattern& square);

}  // namespace pattern

struct Match {
  const Module& module;
  std::vector<std::pair<std::string_view, ObjectId>> values;
  std::vector<Producer> steps;  ///< The operators that were matched, the one that gives the result first.

  /// None if the name is in a choice that was not taken.
  ObjectId operator[](std::string_view name) const;
  const Object& object(std::string_view name) const { return module[(*this)[name]]; }
  const Object& result() const { return module[steps[0].operation.outputs[0]]; }
  /// The elements of a float32 constant.
  std::vector<float> reals(std::string_view name) const;
};

/// Replaces each float32 match whose intermediate results nothing else needs. It goes backwards through the program,
/// so that it meets the longest spelling first.
class PatternPass : public Pass {
public:
  PatternPass(const PassInfo& info, std::string_view reason, Pattern pattern)
      : Pass(info), reason_(reason), pattern_(std::move(pattern)) {}

  void run(PassContext& context) const override { fuseAll(context, true); }
  /// Without `toSave`, it also makes operators that only PassLens can run.
  void fuseAll(PassContext& context, bool toSave) const;

protected:
  /// By default, that the result has another shape than the value "x".
  virtual std::optional<std::string> obstacle(const Match& match) const;
  /// Why the runtimes that read the model's format could not run the replacement.
  virtual std::optional<std::string> obstacleToSaving(const Match& /*match*/, const PassContext& /*context*/) const {
    return std::nullopt;
  }
  /// How the replacement's results may differ from those of the operators that it replaces.
  virtual Perturbation perturbation() const { return Perturbation::LastDigit; }
  virtual Operation replacement(const Match& match, Builder& builder) const = 0;

private:
  void fuse(const Site<Instr>& site, bool toSave, Sensitivity& sensitivity) const;

  std::string_view reason_;
  Pattern pattern_;
};

/// For the replacements that only .circle can hold.
std::optional<std::string> needsCircle(OpKind kind, const PassContext& context);

/// For those that onert's CPU back end cannot load. Such a pass takes these parameters.
std::optional<std::string> lackedByOnert(OpKind kind, const PassContext& context);
inline constexpr PassParameter kLackedByOnertParameters[] = {
    {"always", PassParameter::Type::Flag, "false", "Also in a .circle model, though onert's CPU back end lacks it."}};

/// Why the Means of a norm are not all over just these axes of the value "x", or its gamma or beta not per channel.
std::optional<std::string> obstacleToNorm(const Match& match, const Shape& axes);

/// One value for each channel of "x": those of the named constant, or else `fallback`.
ObjectId channelValues(const Match& match, Builder& builder, std::string_view name, float fallback);

}  // namespace passlens::passes
