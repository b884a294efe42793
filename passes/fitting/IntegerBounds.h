// Bounds on the values of a module's integer and bool tensors that hold for every input.
#pragma once

#include <map>

#include "passes/graph/Dataflow.h"

namespace passlens::passes {

/// In doubles, so that bounds on sums and products cannot overflow.
struct Bounds {
  double least = 0;
  double most = 0;

  bool fit(ElementType type) const;
  double magnitude() const { return std::max(-least, most); }
};

/// Whether an operand says where or how much, as an index, an axis or a shape does, and is not itself the data.
bool isIndexOperand(OpKind kind, std::size_t slot);

class IntegerBounds {
public:
  explicit IntegerBounds(const Module& module);

  /// The range of its type, if nothing better is known.
  Bounds operator[](ObjectId object) const;

private:
  std::optional<Bounds> resultOf(const Operation& operation) const;

  const Module* module_;
  std::map<ObjectId, Bounds> known_;
};

}  // namespace passlens::passes
