// What the operators of a scope, or of one kind, cost and how wrong they are.
#pragma once

#include <functional>
#include <map>

#include "engine/session/RunResult.h"
#include "engine/structure/ScopeTree.h"

namespace passlens::engine {

struct Figures {
  std::size_t operators = 0;
  std::int64_t parameters = 0;  ///< Elements of the constants that they read, each once, but not shapes or axes.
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

/// For groups that lie side by side. groupOf(instr) is -1 for one that is in none.
std::vector<Figures> figuresByGroup(const Module& stage, std::size_t groups, const std::function<int(InstrId)>& groupOf,
                                    const Measurements& measured = {});

/// By operatorTitle(), the slowest first, or else those with the most MACs. What only the run had, such as a Permute,
/// has a time but no operators.
std::vector<std::pair<std::string, Figures>> figuresByKind(const Module& stage, const Measurements& measured = {});

}  // namespace passlens::engine
