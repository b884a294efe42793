// The operands of the RNN and LSTM operators by their meaning, whichever slots they are in.
#pragma once

#include "core/ops/OpCall.h"

namespace passlens::shapes {

/// Null for what is left out. The pointers refer into the call.
struct Gate {
  const TensorRef* inputWeights = nullptr;
  const TensorRef* auxWeights = nullptr;
  const TensorRef* recurrentWeights = nullptr;  ///< Of rank 1 if it is only a diagonal.
  const TensorRef* peephole = nullptr;
  const TensorRef* bias = nullptr;
  const TensorRef* layerNorm = nullptr;
};

/// One pass over a sequence. An operator for a single step has a sequence of one.
struct Recurrence {
  const TensorRef* input = nullptr;
  const TensorRef* aux = nullptr;
  /// One for an RNN. For an LSTM: input (empty if it is coupled to the next), forget, cell and output.
  std::vector<Gate> gates;
  const TensorRef* projection = nullptr;
  const TensorRef* projectionBias = nullptr;
  const TensorRef* hidden = nullptr;
  const TensorRef* cell = nullptr;
  bool timeMajor = true;
  bool backward = false;

  // These need static shapes.
  std::int64_t steps() const { return input->rank() == 2 ? 1 : input->dim(timeMajor ? 0 : 1); }
  std::int64_t batches() const { return input->dim(input->rank() == 2 || !timeMajor ? 0 : 1); }
  std::int64_t cells() const { return gates.back().inputWeights->dim(0); }
  std::int64_t units() const { return projection ? projection->dim(0) : cells(); }
};

/// The forward pass, and for a bidirectional operator the backward one. Not for a basic LSTM.
std::vector<Recurrence> recurrencesOf(const OpCall& call);

/// A basic LSTM takes input, previous output, weights, bias and previous cell state, and gives four results.
inline bool isBasicLstm(const OpCall& call) { return call.attributes.text("kernel_type") == "BASIC"; }

}  // namespace passlens::shapes
