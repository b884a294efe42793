// Shorthands for tests that start from text IR.
#pragma once

#include <string>

#include "core/ir/Model.h"
#include "engine/inputs/RandomInputs.h"
#include "engine/session/Session.h"
#include "tests/support/Backends.h"

namespace passlens::test {

/// Parses statements of one module, or a whole text form.
Model parse(std::string_view text);

/// As parse(), and throws InvalidInput if the model has errors.
Model parseSound(std::string_view text);

/// The messages of all diagnostics, one per line.
std::string faultsOf(const Model& model);

/// "Conv2D+ReLU6 Copy Tanh": the instructions of the first module, with their activations.
std::string operatorsOf(const Model& model);

/// The first module's object of this name.
ObjectId objectNamed(const Module& module, std::string_view name);

/// Why the outputs of `after` differ from those of `before` on the reference back end, on random inputs of the shapes
/// that `after` takes. Empty if they agree within `tolerance`, relative to each output's range.
std::string outputDifference(const Model& before, const Model& after, double tolerance = 1e-4,
                             const engine::RunOptions& afterOptions = {.backend = test::kReference});

/// The text of the Error that a call throws; empty if it throws none.
template <class Call>
std::string errorOf(Call call) try {
  call();
  return {};
} catch (const std::runtime_error& error) {
  return error.what();
}

/// Lowered text that has no blocks, with the phases that an executor needs.
Model parsePhased(std::string_view text);

}  // namespace passlens::test

/// Fails with the whole text if it lacks the part.
#define VERIFY_CONTAINS(text, part)                                         \
  do {                                                                      \
    const auto& wholeText = std::string(text);                              \
    QVERIFY2(wholeText.find(part) != std::string::npos, wholeText.c_str()); \
  } while (false)

/// Fails with the text unless it is empty.
#define VERIFY_EMPTY(text)                          \
  do {                                              \
    const auto& wholeText = std::string(text);      \
    QVERIFY2(wholeText.empty(), wholeText.c_str()); \
  } while (false)
