// Works out the shapes that objects really have. Those that a file stores for computed tensors are only hints.
#pragma once

#include <unordered_map>

#include "core/ir/Operation.h"

namespace passlens {

/// Corrections to the shapes of one module's views, kept beside the module.
class ShapeTable {
public:
  explicit ShapeTable(const Module& module) : module_(&module) {}

  /// The view's spec with its real shape.
  TensorSpec specOf(const View& view) const;
  /// Also holds for the other views that cover the same bag with the same stored shape.
  void setShape(const View& view, const TensorSpec& actual);
  /// Lets shape rules read the values of a computed object.
  void setValue(ObjectId object, Tensor value) { values_[object] = std::move(value); }

  /// The call at the top of a tree, with real shapes. Its outputs are the given specs.
  /// Throws InvalidInput if the shapes inside the tree do not fit.
  OpCall callOf(OpId top, std::span<const TensorSpec> results) const;
  OpCall callOf(const Eval& eval) const;

  /// The value of an op inside a tree. It has the type of its first operand, unless it is a Requantize.
  TensorSpec specOf(OpId inner) const;

private:
  struct Correction {
    Shape stored;
    Shape actual;
    bool ranked;
  };

  const Module* module_;
  std::unordered_map<BagId, Correction> corrections_;
  std::unordered_map<ObjectId, Tensor> values_;
};

/// The spec if it is dynamic already; otherwise one with every extent dynamic.
TensorSpec withUnknownShape(TensorSpec spec);

}  // namespace passlens
