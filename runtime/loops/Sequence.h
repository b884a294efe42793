// The order in which a recurrent operator takes its steps.
#pragma once

#include "runtime/loops/Basics.h"

namespace passlens::loops {

enum GateIndex : std::uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate };

struct Sequence {
  Index steps, batches;
  bool isTimeMajor, isBackward;

  /// Calls visit(the row of the input and of the output, its batch entry).
  template <class Visit>
  void forEachStep(const Visit& visit) const {
    for (Index done = 0; done < steps; ++done) {
      const Index time = isBackward ? steps - 1 - done : done;
      for (Index batch = 0; batch < batches; ++batch)
        visit(isTimeMajor ? time * batches + batch : batch * steps + time, batch);
    }
  }
};

/// The hidden state after each step is its output. `gates` has room for four values for each cell.
template <class Lstm, class T, class Cell>
void runLstm(const Sequence& sequence, const Lstm& lstm, const T* input, T* hidden, Cell* cell, Cell* gates,
             T* output) {
  sequence.forEachStep([&](Index row, Index batch) {
    lstm.step(input + row * lstm.inputs, hidden + batch * lstm.units, cell + batch * lstm.cells, gates);
    std::copy_n(hidden + batch * lstm.units, lstm.units, output + row * lstm.units);
  });
}

/// Drops the oldest value from each filter's memory in an SVDF's state, leaving its last place free for the newest.
template <class T>
void ageMemory(T* state, Index count) {
  if (count > 0) std::copy(state + 1, state + count, state);
}

}  // namespace passlens::loops
