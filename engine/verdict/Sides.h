// Two models seen from outside: which of their signatures, inputs and outputs belong together.
#pragma once

#include <array>

#include "engine/session/Session.h"

namespace passlens::engine::compare {

/// A stage of a model, and how to run it.
struct Side {
  Model model;
  RunOptions run;

  /// Throws Unsupported if the model has no subgraph to run.
  const Module& entry() const;
};

/// Whether passes made one from the other, or both from a third.
inline bool areStagesOfOneModel(const Side& a, const Side& b) { return a.model.sharesOriginWith(b.model); }

/// `other`, entered at the signature that has the key of the entry of `side`. It stays as it is if there is none.
Side alignedSide(const Side& side, Side other);

/// Both sides, entered at this module of the first and at its match in the second. Nothing if it has no match.
std::optional<std::array<Side, 2>> sidesAt(const Side& first, const Side& second, ModuleId entry);

/// For each input of `to`, the position of the input of `from` that stands for it: by its name in a signature, else by
/// its tensor's name, else by shape and order. Throws InvalidInput if one has no match.
std::vector<std::size_t> matchInputs(const Side& from, const Side& to);

/// Likewise for each output of `to`, but there may be none.
std::vector<std::optional<std::size_t>> matchOutputs(const Side& from, const Side& to);

/// The same real values, in the order, types and quantisation of the inputs of `to`.
std::vector<Tensor> inputsFor(const Side& to, const Side& from, std::span<const Tensor> inputs);

/// The outputs of `from`, in the order of those of `to`. Nothing for one that has no match.
std::vector<std::optional<Tensor>> inOrderOf(const Side& to, const Side& from,
                                             std::span<const std::optional<Tensor>> outputs);

}  // namespace passlens::engine::compare
