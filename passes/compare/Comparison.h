// Where two runs of one network part, and which operator is to blame.
//
// One side is the reference: the one with fewer quantised tensors, else the one on the plainer back end, else A. Each
// of its operators also runs on the tested side's operands. What then still differs is the tested operator's own error;
// how far that result has moved from the reference's is the error that it inherited.
#pragma once

#include <filesystem>

#include "passes/compare/Outputs.h"

namespace passlens::passes::compare {

/// The values for one run, in the order of the inputs of A. Each is quantised or dequantised for a side as it needs.
struct InputSet {
  std::string name;
  std::vector<Tensor> tensors;
};

/// Loaded one at a time.
struct InputSets {
  std::size_t count = 1;
  std::function<InputSet(std::size_t index)> load;
};

enum class CauseKind : std::uint8_t {
  FirstNaN,
  Float16Overflow,
  Rounding,
  Clipping,
  FewLevels,
  SharedScale,
  ScaleMismatch,
  Weights,
  Attributes,
  Gain,
  Offset,
  Size,
};
/// "first-nan", "clipping".
std::string_view nameOf(CauseKind kind);

struct Cause {
  CauseKind kind;
  std::string text;
};

/// A paired tensor on one side.
struct TensorSite {
  ObjectId object;
  std::string name;  ///< Printable.
  TensorSpec spec;
  /// The instructions that make it from paired tensors, in program order. None for an input, and in a dump.
  std::vector<InstrId> instrs;
  InstrId instr;                      ///< The one that does most of their work.
  std::optional<std::int32_t> index;  ///< Of that operator in the file.
  std::string operatorName;
};

struct TensorComparison {
  std::array<TensorSite, 2> sites;  ///< In A and in B.
  ErrorMeasure total;
  ErrorMeasure own;
  ErrorMeasure inherited;
  std::optional<double> step;  ///< Between two levels, if a side is quantised.
  PairedHistogram histogram;   ///< Of A and of B.
  std::vector<Cause> causes;

  std::optional<double> inSteps(const ErrorMeasure& error) const {
    return step ? std::optional(error.maxError() / *step) : std::nullopt;
  }
};

struct OutputComparison {
  std::size_t position = 0;  ///< In A.
  std::string name;          ///< Printable.
  ErrorMeasure error;
  std::optional<double> step;
  /// For a list of scores: on how many input sets both sides put the same class first.
  std::optional<std::size_t> sameTopClass;
  std::string worstInput;  ///< The set with the lowest SQNR.
};

struct Comparison {
  std::size_t reference = 0;  ///< 0 for A, 1 for B.
  std::size_t inputSets = 0;
  std::array<std::size_t, 2> activations{};  ///< How many each side has, paired or not.
  std::vector<TensorComparison> tensors;     ///< In the reference's program order.
  /// The tensors that have an error of their own, worst first, and one for each operator.
  std::vector<std::size_t> ranking;
  std::vector<OutputComparison> outputs;
  std::vector<std::string> unpaired;  ///< The printable names of the other activations of A.
  std::vector<std::string> notices;

  /// The first in the ranking that has an operator in A. Null if there is none.
  const TensorComparison* worst() const;
  bool outputsDiffer(const runtime::Tolerance& tolerance) const;
  /// Also if an operator's own error exceeds the tolerance, but does not reach an output.
  bool differs(const runtime::Tolerance& tolerance) const;
};

/// Called after each input set.
using Progress = std::function<void(std::size_t done)>;

/// Memory does not grow with the number of input sets. Throws as runStage() does.
Comparison compareSides(const Side& a, const Side& b, const InputSets& inputs, const std::stop_token& stop = {},
                        const Progress& progress = {});

/// B is a Dump. With several input sets, `dump` is a folder that holds one for each, under the set's name.
Comparison compareWithDump(const Side& a, const std::filesystem::path& dump, const InputSets& inputs,
                           const std::stop_token& stop = {}, const Progress& progress = {});

}  // namespace passlens::passes::compare
