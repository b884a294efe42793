// Takes the outputs of two sides call by call, and gives the verdict on them.
#pragma once

#include <map>

#include "engine/inputs/Calls.h"
#include "engine/measures/Measures.h"
#include "engine/session/Session.h"
#include "engine/verdict/Verdict.h"

namespace passlens::engine {

/// What one side made of one call.
struct CallResult {
  OutputValues outputs;    ///< In the order of the model that the calls were planned for. Empty if it failed.
  std::string whyMissing;  ///< Of the outputs that it lacks.
  bool hasFailed = false;
};

/// One output over all calls.
struct OutputError {
  ModuleId entry;
  std::size_t position = 0;
  std::string name;  ///< Printable.
  std::size_t runs = 0;
  bool hasValues = false;  ///< False if no element was ever finite.
  compare::ErrorMeasure error;
  compare::GroupedError groups;
  std::optional<double> step;  ///< Between two levels, if a side is quantised.
  /// For a row of class scores: in how many runs both sides put the same class first.
  std::optional<std::size_t> sameTopClass;
  std::string worstInput;  ///< The set with the lowest SQNR.

  /// The figure that an SQNR gate judges.
  double lowestSqnr() const { return std::min(error.sqnr(), groups.lowestSqnr()); }
};

/// A limit on the outputs' error, which takes the place of the tolerance.
struct ErrorBudget {
  std::optional<double> leastSqnr;
  std::optional<double> mostError;

  explicit operator bool() const { return leastSqnr || mostError; }
};

class OutputJudge {
public:
  /// The calls are those of `model`. With `holdsSpecs`, an output must also keep its shape, and its type unless it
  /// is quantised.
  OutputJudge(Model model, Scope scope, const runtime::Tolerance& tolerance, bool holdsSpecs = false);

  void add(const Call& call, const std::string& inputName, const CallResult& expected, const CallResult& found);
  /// For what the outputs do not show. The first of each kind counts.
  void noteDifference(std::string reason, ModuleId entry);
  void noteGap(std::string reason);

  Verdict verdict(const ErrorBudget& budget = {}) const;
  /// The module in which that verdict finds a difference.
  std::optional<ModuleId> differingEntry(const ErrorBudget& budget = {}) const;
  /// Those that were compared, in the order of the calls.
  std::vector<OutputError> outputs() const;

private:
  struct Tally {
    OutputError output;
    double lowestSqnr = 0;
    std::optional<std::string> mismatch;
    std::string gap;
  };
  struct Difference {
    std::string reason;
    ModuleId entry;
  };

  std::span<Tally> talliesOf(ModuleId entry);
  void measure(Tally& tally, const std::string& inputName, const Tensor& expected, const Tensor& found) const;
  std::string titleOf(const OutputError& output) const;
  std::string placeOf(const Call& call, const std::string& inputName) const;
  std::optional<Difference> difference(const ErrorBudget& budget) const;
  Coverage coverage() const;

  Model model_;
  Scope scope_;
  runtime::Tolerance tolerance_;
  bool holdsSpecs_;
  std::vector<Tally> tallies_;
  std::vector<Call> calls_;
  std::map<ModuleId, std::size_t> firstTally_;
  std::optional<Difference> difference_;
  std::string gap_;
};

}  // namespace passlens::engine
