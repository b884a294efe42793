// What the passes share that store float32 weights in fewer bits.
#pragma once

#include "passes/graph/Dataflow.h"

namespace passlens::passes {

inline constexpr auto kNarrowingParameters = std::to_array<PassParameter>({
    {"min_elements", PassParameter::Type::Integer, "0", "Constants with fewer elements stay as they are."},
    {"except", PassParameter::Type::Text, "", "So do those that have this text in their name."},
});

/// Visits each float32 constant, and may put a narrower one in its place.
class NarrowingPass : public OperandPass {
public:
  using OperandPass::OperandPass;

protected:
  /// The type and quantisation to store the weights in. Nothing leaves them alone.
  virtual std::optional<TensorSpec> narrowSpec(const Site<Bag>& site, ObjectId object, const Tensor& weights) const = 0;
  /// Lets the readers of `weights` have their values from the new constant `narrow`.
  virtual void substitute(Editor& editor, ObjectId weights, ObjectId narrow) const = 0;

private:
  bool wants(const Bag& bag) const final { return bag.isConstant() && bag.type == ElementType::Float32; }
  void callback(const Site<Bag>& site) const final;
};

}  // namespace passlens::passes
