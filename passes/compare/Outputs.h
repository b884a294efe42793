// Two models seen from outside: which of their inputs and outputs belong together, and how far the outputs differ.
#pragma once

#include "passes/compare/Measures.h"
#include "passes/debugger/StageRun.h"

namespace passlens::passes::compare {

/// A stage of a model, and how to run it.
struct Side {
  Model model;
  RunOptions run;

  /// Throws Unsupported if the model has no subgraph to run.
  const Module& entry() const;
};

/// Whether passes made one from the other, or both from a third.
inline bool areStagesOfOneModel(const Side& a, const Side& b) { return &a.model.info() == &b.model.info(); }

/// For each input of `to`, the position of the input of `from` that stands for it: by its name in a signature, else by
/// its tensor's name, else by shape and order. Throws InvalidInput if one has no match.
std::vector<std::size_t> matchInputs(const Side& from, const Side& to);

/// Likewise for each output of `to`, but there may be none.
std::vector<std::optional<std::size_t>> matchOutputs(const Side& from, const Side& to);

/// The same real values, in the order, types and quantisation of the inputs of `to`.
std::vector<Tensor> inputsFor(const Side& to, const Side& from, std::span<const Tensor> inputs);

struct OutputError {
  std::size_t output = 0;  ///< Its position among the outputs of the model that gave the expected values.
  ErrorMeasure error;      ///< In real values, so that a float output compares with a quantised one.
};

/// Runs both models once, and measures each output of `expected` against its match in `found`. The inputs are in the
/// order of `found`, and are quantised or dequantised for each model as it needs.
/// Throws InvalidInput if an input or an output has no match, and whatever runStage() throws.
std::vector<OutputError> outputErrors(const Side& expected, const Side& found, std::span<const Tensor> inputs,
                                      const std::stop_token& stop = {});

/// Of outputErrors(), the one with the lowest SQNR.
OutputError worstOutputError(const Side& expected, const Side& found, std::span<const Tensor> inputs,
                             const std::stop_token& stop = {});

}  // namespace passlens::passes::compare
