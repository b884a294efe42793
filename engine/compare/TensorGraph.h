// The tensors that one run of a module computes, and which is made from which.
#pragma once

#include "core/ir/Module.h"

namespace passlens::engine::compare {

/// An input of the module, or a result that depends on one or on state.
struct FlowTensor {
  ObjectId object;  ///< None for an input that nothing reads.
  InstrId instr;    ///< None for an input.
  TensorSpec spec;
  OpKind kind = OpKind::Load;  ///< Load for an input or a Copy.
  Activation activation = Activation::None;
  int slot = 0;  ///< Among the results of its instruction, which follow each other in the flow.
  std::vector<int> operands;
  /// It reads a view of a bag, as after lowering. Its operands are then whatever went into the bag, in no known order.
  bool readsViews = false;
  std::vector<ObjectId> constants;  ///< Its other operands.
  int readers = 0;                  ///< An output counts as one.

  /// It has the real values of its operand, in another type, scale or place.
  bool carried = false;
  /// Itself, unless it comes from an operator that converters fuse into a neighbour, such as an activation, a scale, a
  /// pad or a reshape: then the stem of its operands. `depth` counts the operators in between that are no carriers.
  int stem = 0;
  int depth = 0;
  /// The last quantised tensor among itself and those that it is carried from, or -1.
  int grid = -1;

  bool joins() const { return kind == OpKind::Concatenation || kind == OpKind::Pack; }
};

class Flow {
public:
  explicit Flow(const Module& module);

  /// The module's inputs come first, in its order, and then the results in program order.
  int size() const { return static_cast<int>(tensors_.size()); }
  int inputCount() const { return inputCount_; }
  const FlowTensor& operator[](int tensor) const { return tensors_[tensor]; }

  /// For each output of the module, its tensor, or -1 if it is constant or put together from several.
  const std::vector<int>& outputs() const { return outputs_; }
  /// -1 if the object is no tensor of the flow.
  int find(ObjectId object) const { return object.value < byObject_.size() ? byObject_[object.value] : -1; }
  /// The tensor that one is carried from, or else itself.
  int uncarried(int tensor) const;
  /// The quantisation whose levels a tensor's values lie on. Null if there is none.
  const TensorSpec* gridOf(int tensor) const;

private:
  void addResults(const Module& module, InstrId instr);
  void add(FlowTensor tensor, BagId bag);
  void classify(FlowTensor& tensor) const;

  std::vector<FlowTensor> tensors_;
  int inputCount_ = 0;
  std::vector<int> outputs_;
  std::vector<int> byObject_;
  std::vector<std::vector<int>> byBag_;  ///< The tensors whose values were written or shuffled into each.
};

}  // namespace passlens::engine::compare
