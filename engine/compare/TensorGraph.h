// The tensors that one run of a module computes, and which is made from which.
#pragma once

#include "core/ir/Module.h"

namespace passlens::engine::compare {

/// An input of the module, or a result that depends on one or on state.
struct TensorNode {
  ObjectId object;  ///< None for an input that nothing reads.
  InstrId instr;    ///< None for an input.
  TensorSpec spec;
  OpKind kind = OpKind::Load;  ///< Load for an input or a Copy.
  Activation activation = Activation::None;
  int slot = 0;  ///< Among the results of its instruction, which follow each other in the graph.
  std::vector<int> operands;
  /// It reads a view of a bag, as after lowering. Its operands are then whatever went into the bag, in no known order.
  bool readsViews = false;
  std::vector<ObjectId> constants;  ///< Its other operands.
  int readers = 0;                  ///< An output counts as one.

  /// It has the real values of its one operand, in another type, scale or place: Quantize, Dequantize or a Copy.
  bool isConversion = false;
  /// Converters fuse cheap operators (an activation, a scale, a pad, a reshape) into a neighbour, so one side may have
  /// three operators where the other has one. The anchor is the tensor at which such a chain starts: in Conv2D, Mul,
  /// ReLU, all three results have the Conv2D's result as their anchor. A tensor outside any chain is its own anchor.
  int anchor = 0;
  /// How many operators lie between the anchor and this tensor, conversions aside: 2 for the ReLU's result above.
  int epilogueLength = 0;
  /// The tensor whose quantisation grid its values lie on: itself, or the operand of the Dequantize that made it. -1 if
  /// there is none.
  int grid = -1;

  bool joins() const { return kind == OpKind::Concatenation || kind == OpKind::Pack; }
};

class TensorGraph {
public:
  explicit TensorGraph(const Module& module);

  /// The module's inputs come first, in its order, and then the results in program order.
  int size() const { return static_cast<int>(tensors_.size()); }
  int inputCount() const { return inputCount_; }
  const TensorNode& operator[](int tensor) const { return tensors_[tensor]; }

  /// For each output of the module, its tensor, or -1 if it is constant or put together from several.
  const std::vector<int>& outputs() const { return outputs_; }
  /// -1 if the object is no tensor of the graph.
  int find(ObjectId object) const { return object.value < byObject_.size() ? byObject_[object.value] : -1; }
  /// Follows conversions back to the tensor that they started from.
  int beforeConversions(int tensor) const;
  /// The quantisation whose levels a tensor's values lie on. Null if there is none.
  const TensorSpec* gridOf(int tensor) const;

private:
  void addResults(const Module& module, InstrId instr);
  void add(TensorNode tensor, BagId bag);
  void classify(TensorNode& tensor) const;

  std::vector<TensorNode> tensors_;
  int inputCount_ = 0;
  std::vector<int> outputs_;
  std::vector<int> byObject_;
  std::vector<std::vector<int>> byBag_;  ///< The tensors whose values were written or shuffled into each.
};

}  // namespace passlens::engine::compare
