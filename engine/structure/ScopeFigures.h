// What the operators of a scope, or of one kind, cost and how wrong they are.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "engine/session/RunResult.h"
#include "engine/structure/ScopeTree.h"

namespace passlens::engine {

struct Figures {
  std::size_t operators = 0;
  std::int64_t parameters = 0;  ///< Elements of the constants that they read, each once, but not settings.
  std::uint64_t bytes = 0;      ///< Of those constants.
  std::int64_t macs = 0;
  std::optional<double> milliseconds;
  std::optional<double> worstError;
  InstrId main;  ///< The first of those with the most parameters.
};

/// Either may be null.
struct Measurements {
  const RunResult* run = nullptr;                      ///< With a profile, of any stage of the same model.
  const std::map<Location, double>* errors = nullptr;  ///< As measureActivations() gives them.
};

/// By scope, each with all that lies within it. `scopeOf` is from ScopeTree::scopesIn().
std::vector<Figures> figuresByScope(const Module& stage, const ScopeTree& tree, std::span<const int> scopeOf,
                                    const Measurements& measured = {});

/// What one instruction adds to the figures.
struct InstrCost {
  struct Constant {
    BagId bag;
    std::int64_t elements = 0;
    std::uint64_t bytes = 0;
  };

  std::int64_t macs = 0;
  std::vector<Constant> constants;
};

/// Gives what figuresByScope() gives, but remembers the last stage, and looks only at the instructions in which the
/// next one differs. Any thread may use it.
class CostTracker {
public:
  std::vector<Figures> figuresByScope(const Module& stage, const ScopeTree& tree, std::span<const int> scopeOf,
                                      const Measurements& measured = {});

private:
  void moveTo(const Module& stage);

  std::mutex mutex_;
  std::optional<Module> stage_;
  std::vector<InstrCost> costs_;  ///< By instruction.
};

/// For groups that lie side by side. groupOf(instr) is -1 for one that is in none.
std::vector<Figures> figuresByGroup(const Module& stage, std::size_t groups, const std::function<int(InstrId)>& groupOf,
                                    const Measurements& measured = {});

/// By operatorTitle(), the slowest first, or else those with the most MACs. What only the run had, such as a Permute,
/// has a time but no operators.
std::vector<std::pair<std::string, Figures>> figuresByKind(const Module& stage, const Measurements& measured = {});

}  // namespace passlens::engine
