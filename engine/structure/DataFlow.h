#pragma once

#include <span>

#include "core/ir/Module.h"

namespace passlens::engine {

/// Which instruction feeds which, without the constants. The module may be malformed.
class DataFlow {
public:
  /// Nodes are numbered in program order, so an operand has a lower number than its reader.
  struct Node {
    InstrId instr;  ///< None for a value that comes from outside.
    OpKind kind = OpKind::Unknown;
    int constantFor = -1;  ///< If it computes only from constants: the first node that reads the result.
    bool isConstant = false;

    bool isOperator() const { return instr && !isConstant; }
  };

  explicit DataFlow(const Module& module);

  const Module& module() const { return module_; }
  int size() const { return static_cast<int>(nodes_.size()); }
  const Node& operator[](int node) const { return nodes_[node]; }
  /// In the operator's order, with repeats.
  std::span<const int> operands(int node) const {
    return std::span(operands_).subspan(firstOperands_[node], firstOperands_[node + 1] - firstOperands_[node]);
  }
  /// In program order, with repeats.
  std::span<const int> readers(int node) const {
    return std::span(readers_).subspan(firstReaders_[node], firstReaders_[node + 1] - firstReaders_[node]);
  }

private:
  int add(const Node& node, std::span<const int> operands);
  void listReaders();

  const Module& module_;
  std::vector<Node> nodes_;
  std::vector<int> operands_, firstOperands_{0};
  std::vector<int> readers_, firstReaders_;
};

}  // namespace passlens::engine
