// What the fuzzers share. An Error is a refusal, which is right for bad input; any other exception is a finding.
#pragma once

#include "core/ir/Model.h"
#include "core/support/Error.h"
#include "passes/pipelines/Registry.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

namespace passlens::fuzz {

template <class Step>
void attempt(Step step) try {
  step();
} catch (const Error&) {  // NOLINT(bugprone-empty-catch)
}

/// A copy without slack, so that AddressSanitizer sees the first byte that is read past its end.
Bytes exactCopy(std::span<const std::uint8_t> input);

/// A folder for this process alone.
const std::string& scratchFolder();

/// Ends the process, so that libFuzzer keeps the input.
[[noreturn]] void reportFinding(std::string_view what, std::string_view detail);

/// For a fuzzer's own model, which would make it test nothing if it had errors. Throws InvalidInput.
Model soundModel(std::string_view text);

/// What `info` and `dump` do, also with a model that has errors. Returns whether it is sound.
bool inspect(const Model& model);

/// Reads a model, inspects it, and takes it through passes, saving and execution.
void exerciseModel(const Bytes& file);

/// Takes a small and sound model through the steps, with one sample, and then saves and runs what they leave.
void exercisePipeline(const Model& model, std::span<const passes::PipelineStep> steps);

}  // namespace passlens::fuzz
