// A ScopeTree while it is being made, and the steps that make it.
#pragma once

#include "engine/structure/DataFlow.h"

namespace passlens::engine {

struct ScopeDraft {
  enum class Role : std::uint8_t {
    Named,
    List,  ///< A PyTorch ModuleList, or numbered blocks: all that it holds is alike.
    Idiom,
    Part,  ///< A stretch of a crowded scope.
  };
  struct Entry {
    int parent = -1;
    Role role = Role::Named;
    std::string path;   ///< As the author wrote it. Empty for one that is made up, and for the whole module.
    std::string title;  ///< Only for one that is made up.
    std::string kind;
  };
  /// What lies directly within a scope: another scope, or else one operator.
  struct Item {
    int scope = -1;
    int first = 0, last = 0;  ///< Nodes.
    int operators = 0;
    std::uint32_t look = 0;  ///< Equal for items with the same kinds of operator.
  };

  explicit ScopeDraft(const DataFlow& dataFlow) : flow(dataFlow), scopeOf(flow.size(), -1) {}

  int add(Entry entry);
  bool isWithin(int scope, int outer) const;
  /// The innermost that holds both.
  int common(int scope, int other) const;
  /// The child of `outer` that holds `scope`; `outer` if they are the same.
  int childToward(int outer, int scope) const;
  void move(const Item& item, int into);
  /// By scope, in the order in which they end. A scope with no operators is in none.
  std::vector<std::vector<Item>> items() const;

  const DataFlow& flow;
  std::vector<Entry> scopes{{}};
  std::vector<int> scopeOf;  ///< By node; -1 unless it is an operator.
};

/// Puts each operator where its name says, or else with its neighbours.
void placeByNames(ScopeDraft& draft);
void gatherIdioms(ScopeDraft& draft);
/// A list is one card, so nothing outside may lie on the way from one of its members to another.
void closeLists(ScopeDraft& draft);
/// Groups what is numbered or repeated in a scope with many items, and cuts the main scope into parts if that is not
/// enough.
void thinOutCrowdedScopes(ScopeDraft& draft);

}  // namespace passlens::engine
