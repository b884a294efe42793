// The runs that a value check makes: which signatures, how many steps, and on which inputs.
#pragma once

#include <functional>

#include "engine/inputs/RandomInputs.h"
#include "engine/inputs/Sequence.h"

namespace passlens::engine {

constexpr std::size_t kUsualStateSteps = 8;
constexpr std::size_t kMostStateSteps = 1000;

/// The values for one call, in the order of its module's inputs.
struct InputSet {
  std::string name;
  std::vector<Tensor> tensors;
};

/// What a check is asked to cover.
struct Scope {
  ModuleId entry{0};  ///< The user's inputs are for this module. Other signatures get random ones.
  bool coversEverySignature = true;
  std::size_t stateSteps = kUsualStateSteps;  ///< Runs in a row, of a signature that keeps state.
  std::size_t inputSets = 1;
  std::vector<bool> isGiven;    ///< For each input of the entry. One that is not, or lies past the end, is random.
  std::size_t mostDraws = 256;  ///< Indices and flags get further random values, as far as that is quick.
  std::uint64_t seed = 0;
  Sequence sequence;                                 ///< If it asks for any, its steps are all that is covered.
  std::function<InputSet(std::size_t set)> loadSet;  ///< For planFor(), if there are several.

  bool isRandom(ModuleId module, std::size_t position) const {
    return sequence.prompt.empty() && (module != entry || position >= isGiven.size() || !isGiven[position]);
  }
};

/// One run of one signature.
struct Call {
  ModuleId entry{0};
  std::size_t set = 0;  ///< Of the user's inputs.
  Draw draw;            ///< Of the random ones.
  bool resetsState = true;
  /// How often this signature has run on the state so far; 0 if it keeps none. In a Sequence, the steps so far.
  std::size_t step = 0;
};

struct CallPlan {
  Scope scope;
  std::vector<Call> calls;  ///< The first is of the scope's entry.
  std::function<InputSet(const Call&)> load;

  /// The modules that are called, in that order.
  std::vector<ModuleId> entries() const;
  /// Those of its calls that are of one module.
  CallPlan only(ModuleId entry) const;
};

/// The first module, and those of the signatures.
std::vector<ModuleId> entriesOf(const Model& model);

/// The key of a module's signature. Empty if it has none.
std::string signatureOf(const Model& model, ModuleId entry);

/// Whether a run of the module, or of those that it calls, can leave something behind or see what another has left.
bool keepsState(const Model& model, ModuleId entry);

std::vector<Call> planCalls(const Model& model, const Scope& scope);

/// The plan for these inputs of the scope's entry, or for its sets. Those that are not given are drawn anew at the same
/// shapes.
CallPlan planFor(const Model& model, const Scope& scope, std::vector<Tensor> inputs);

}  // namespace passlens::engine
