// An outside step may reorder a model's inputs and outputs, or quantise them. These let values cross it.
#pragma once

#include "core/ir/Module.h"

namespace passlens::engine {

/// The inputs of the entry module `first`, in the order and the types that a later stage of it takes.
/// Throws InvalidInput if that has an input of its own.
std::vector<Tensor> inputsForStage(const Module& first, const Module& stage, std::span<const Tensor> inputs);

/// Where the stage has the output that `first` has at this position.
std::optional<std::size_t> outputPosition(const Module& first, const Module& stage, std::size_t position);

}  // namespace passlens::engine
