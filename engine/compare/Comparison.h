// Where two runs of one network part, and which operator is to blame.
//
// One side is the reference: the one with fewer quantised tensors, else the one on the plainer back end, else A. Each
// of its operators also runs on the tested side's operands. What then still differs is the tested operator's own error;
// how far that result has moved from the reference's is the error that it inherited.
#pragma once

#include <filesystem>

#include "engine/verdict/OutputJudge.h"
#include "engine/verdict/Sides.h"

namespace passlens::engine::compare {

struct Criterion {
  runtime::Tolerance tolerance;
  std::optional<double> leastSqnr;  ///< If given, only the outputs are judged, and by this.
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
  BiasOverflow,
  Inherited,
  Target,  ///< What a target did with a model that was cut out around the operator.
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
  bool hasOwnError = false;           ///< Beyond the default tolerance.
  bool differs = false;               ///< Whether the own error is beyond the tolerance that was asked for.
  std::size_t firstDifferingRun = 0;  ///< If it differs: among the calls of its signature.
  std::optional<double> step;         ///< Between two levels, if a side is quantised.
  PairedHistogram histogram;          ///< Of A and of B.
  std::vector<Cause> causes;
  /// Against a target, for the worst operators: whether the error also shows in a model that is cut out around it.
  std::optional<bool> isConfirmed;

  std::optional<double> inSteps(const ErrorMeasure& error) const {
    return step ? std::optional(error.maxError() / *step) : std::nullopt;
  }
};

/// The first operator with an error of its own, in the first step of a Sequence that has one.
struct Departure {
  std::size_t step = 0;    ///< From 0.
  std::size_t tensor = 0;  ///< In Comparison::tensors.
  std::string text;        ///< Names both.
};

/// The verdict and the outputs are of all signatures. The tensors are of one: the first that differs, if any does.
struct Comparison {
  /// An operator's own error makes it Different too, even if that does not reach an output.
  Verdict verdict;
  bool outputsDiffer = false;
  std::vector<OutputError> outputs;

  std::array<ModuleId, 2> entries;  ///< Of A and of B.
  std::size_t reference = 0;        ///< 0 for A, 1 for B.
  std::size_t runs = 0;
  std::array<std::size_t, 2> activations{};  ///< How many each side has, paired or not.
  std::vector<TensorComparison> tensors;     ///< In the reference's program order.
  /// The tensors that have an error of their own, worst first, and one for each operator.
  std::vector<std::size_t> ranking;
  std::vector<std::string> unpaired;  ///< The printable names of the other activations of A.
  std::vector<std::string> notices;
  std::optional<Departure> departure;

  /// The first in the ranking that has an operator in A. Null if there is none.
  const TensorComparison* worst() const;
};

/// Called after each call of the plan.
using Progress = std::function<void(std::size_t done)>;

/// The plan is for A; its inputs are quantised or dequantised for each side as that needs. Memory does not grow with
/// their number. Throws as runStage() does.
Comparison compareSides(const Side& a, const Side& b, const CallPlan& plan, const Criterion& criterion = {},
                        const std::stop_token& stop = {}, const Progress& progress = {});

/// B is a Dump, which holds one step of one signature. With several input sets, `dump` is a folder that holds one for
/// each, under the set's name.
Comparison compareWithDump(const Side& a, const std::filesystem::path& dump, const CallPlan& plan,
                           const Criterion& criterion = {}, const std::stop_token& stop = {},
                           const Progress& progress = {});

/// The values that another runtime gave some objects of a model, from a fresh state.
struct RecordedValues {
  std::map<ObjectId, Tensor> values;
  bool areInFloat16 = false;
  bool hadRightOperands = false;  ///< Each operator was given the operands that it has in PassLens's own run.
};

/// B is the recorded values. The result has only the tensors and their ranking, and no verdict.
Comparison rankRecorded(const Side& a, const std::vector<Tensor>& inputs, const RecordedValues& recorded,
                        const runtime::Tolerance& tolerance, const std::stop_token& stop = {});

/// Gives the result the judge's verdict and outputs. An operator's own error can make it Different too.
void conclude(Comparison& result, const OutputJudge& judge, const Criterion& criterion);

}  // namespace passlens::engine::compare
