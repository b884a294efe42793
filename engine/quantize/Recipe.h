// All the choices that make a quantised model from a float one. docs/quantize.md describes its file.
#pragma once

#include <filesystem>
#include <set>

#include "passes/quantize/IntegerKernels.h"
#include "passes/quantize/InterfaceType.h"
#include "passes/quantize/OperatorChoice.h"

namespace passlens::engine::quantize {

using passes::quantize::InterfaceType;
using passes::quantize::KernelSet;
using passes::quantize::OperatorChoice;
using passes::quantize::Precision;

/// The passes that a recipe may leave out, in the order in which they run.
inline constexpr auto kRemedies = std::to_array<std::string_view>(
    {"shrink-masks", "split-concatenations", "equalize-channels", "smooth-outliers", "choose-ranges", "quantize-tables",
     "compensate-rounding", "correct-biases", "fit-scales-to-biases"});
/// Throws InvalidInput, with a list of them, if the name is not one.
void requireRemedy(std::string_view name);

struct Rule {
  Precision precision = Precision::Float32;
  OperatorChoice operators;  ///< All, if it is empty.

  bool operator==(const Rule&) const = default;
};

struct Recipe {
  KernelSet target = KernelSet::Litert;
  InterfaceType inputs = InterfaceType::Float32;
  InterfaceType outputs = InterfaceType::Float32;
  std::set<std::string, std::less<>> remedies;
  std::vector<Rule> rules;  ///< A later one overrides an earlier one.

  bool operator==(const Recipe&) const = default;

  /// The start of its pipeline, which leaves a float model and does not depend on the rules.
  std::string preparation() const;
  std::string pipeline() const;
  /// Whether it cannot do without calibrated ranges.
  bool needsRanges() const;
};

/// The last pass before any precision is carried out.
inline constexpr std::string_view kAssigningPass = "assign-precision";

std::string recipeText(const Recipe& recipe);
/// Throws InvalidInput, naming the key at fault.
Recipe parseRecipe(std::string_view text);
Recipe loadRecipe(const std::filesystem::path& path);

}  // namespace passlens::engine::quantize
