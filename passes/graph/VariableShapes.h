#pragma once

#include <map>

#include "core/ops/Attributes.h"
#include "core/tensor/Tensor.h"

namespace passlens::passes {

/// The shapes that resource variables can have: those of all the values that any subgraph assigns to them.
///
/// A variable is often read before the walk through the model reaches its next assignment. So a read takes the shapes
/// seen so far, and the walk is repeated if a later assignment adds one.
class VariableShapes {
public:
  using Handle = int;
  /// For a handle that cannot be traced to one VarHandle.
  static constexpr Handle kAnyVariable = -1;

  /// By the attributes of a VarHandle.
  Handle handleOf(const Attributes& attributes);

  void assign(Handle variable, const TensorSpec& value);
  /// `stored` is what the file says of the result. It counts if no assignment has been seen.
  TensorSpec read(Handle variable, const TensorSpec& stored);

  /// Ends a walk. Says whether one of its reads took too narrow a shape.
  bool needsAnotherRound();

private:
  /// The entry of `assigned_` that admits the values of all variables.
  static constexpr Handle kEveryAssignment = -2;

  std::optional<TensorSpec> shapeOf(Handle variable) const;

  std::map<std::pair<std::string, std::string>, Handle> handles_;
  std::map<Handle, TensorSpec> assigned_;
  std::vector<std::pair<Handle, TensorSpec>> reads_;  ///< Of this walk.
  int rounds_ = 0;
};

}  // namespace passlens::passes
