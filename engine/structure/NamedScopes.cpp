#include <algorithm>
#include <unordered_map>

#include "core/ir/AuthorPaths.h"
#include "core/ir/Queries.h"
#include "engine/structure/ScopeDraft.h"

namespace passlens::engine {
namespace {

class NamePlacer {
public:
  explicit NamePlacer(ScopeDraft& draft) : draft_(draft), flow_(draft.flow), module_(flow_.module()) {
    byPath_.reserve(flow_.size());
  }

  void placeAll() {
    for (int node = 0; node < flow_.size(); ++node) {
      if (flow_[node].isOperator()) draft_.scopeOf[node] = scopeNamedBy(ownPart(module_, flow_[node].instr));
    }
    const std::vector<int> before = nearestNamed(true);
    const std::vector<int> after = nearestNamed(false);
    for (int node = 0; node < flow_.size(); ++node) {
      if (!flow_[node].isOperator()) continue;
      int& scope = draft_.scopeOf[node];
      if (scope < 0) {
        scope = scopeBetween(node, before[node], after[node]);
      } else if (before[node] >= 0 && after[node] >= 0) {
        scope = nameAmongNeighbours(node, draft_.common(before[node], after[node]));
      }
    }
  }

private:
  /// -1 if it names none.
  int scopeNamedBy(const NamePart& part) {
    const std::string_view scopes = part.scopes();
    if (scopes.empty()) return -1;
    if (scopes == lastName_) return lastScope_;
    const AuthorPath path = part.path();
    int scope = 0;
    for (const AuthorPath::Step& step : path.steps) {
      const auto [entry, isNew] = byPath_.try_emplace(path.text.substr(0, step.end), scope);
      const auto role = part.isTorch && step.className.empty() ? ScopeDraft::Role::List : ScopeDraft::Role::Named;
      if (isNew) entry->second = draft_.add({scope, role, entry->first, {}, step.className});
      scope = entry->second;
    }
    lastName_ = scopes;
    return lastScope_ = scope;
  }

  /// By node: the scope of the named operator that last feeds it, or of the one that first reads it; -1 if none does.
  std::vector<int> nearestNamed(bool looksBack) const {
    std::vector<int> nearest(flow_.size(), -1);
    for (int step = 0; step < flow_.size(); ++step) {
      const int node = looksBack ? step : flow_.size() - 1 - step;
      int distance = flow_.size();
      for (const int other : looksBack ? flow_.operands(node) : flow_.readers(node)) {
        const int scope = draft_.scopeOf[other] >= 0 ? draft_.scopeOf[other] : nearest[other];
        if (scope < 0 || std::abs(other - node) >= distance) continue;
        distance = std::abs(other - node);
        nearest[node] = scope;
      }
    }
    return nearest;
  }

  int scopeBetween(int node, int before, int after) const {
    // At an end of the graph it follows a module, and is no part of that.
    if (before < 0 || after < 0) {
      const int outer = std::max(draft_.scopes[std::max({before, after, 0})].parent, 0);
      return draft_.scopes[outer].role == ScopeDraft::Role::List ? draft_.scopes[outer].parent : outer;
    }
    const int around = draft_.common(before, after);
    const bool onlyPrepares = flow_.operands(node).size() == 1 && flow_.readers(node).size() == 1 && around != before &&
                              !weightsOf(module_, flow_[node].instr);
    if (!onlyPrepares) return around;
    const int reader = draft_.childToward(around, after);
    return draft_.scopes[reader].role == ScopeDraft::Role::List ? draft_.childToward(reader, after) : reader;
  }

  /// Of the names that were merged into one, the first that lies where its neighbours do.
  int nameAmongNeighbours(int node, int around) {
    const int own = draft_.scopeOf[node];
    if (draft_.isWithin(own, around) || weightsOf(module_, flow_[node].instr)) return own;
    for (const NamePart& part : partsOfName(module_[objectsWritten(module_, flow_[node].instr)[0]].name)) {
      if (const int other = scopeNamedBy(part); other >= 0 && draft_.isWithin(other, around)) return other;
    }
    return own;
  }

  ScopeDraft& draft_;
  const DataFlow& flow_;
  const Module& module_;
  std::unordered_map<std::string, int> byPath_;
  std::string_view lastName_;  ///< Most operators are in the scope of the one before.
  int lastScope_ = -1;
};

}  // namespace

void placeByNames(ScopeDraft& draft) { NamePlacer(draft).placeAll(); }

}  // namespace passlens::engine
