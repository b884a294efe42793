#include "engine/structure/ScopeDraft.h"

#include <algorithm>

#include "core/ops/OperatorTable.h"
#include "engine/structure/Idioms.h"

namespace passlens::engine {

int ScopeDraft::add(Entry entry) {
  scopes.push_back(std::move(entry));
  return static_cast<int>(scopes.size()) - 1;
}

bool ScopeDraft::isWithin(int scope, int outer) const {
  while (scope >= 0 && scope != outer) scope = scopes[scope].parent;
  return scope == outer;
}

int ScopeDraft::common(int scope, int other) const {
  while (!isWithin(other, scope)) scope = scopes[scope].parent;
  return scope;
}

int ScopeDraft::childToward(int outer, int scope) const {
  while (scope != outer && scopes[scope].parent != outer) scope = scopes[scope].parent;
  return scope;
}

void ScopeDraft::move(const Item& item, int into) {
  (item.scope < 0 ? scopeOf[item.first] : scopes[item.scope].parent) = into;
}

std::vector<std::vector<ScopeDraft::Item>> ScopeDraft::items() const {
  const auto lookOf = [&](int node) {
    const std::uint32_t spread = (static_cast<std::uint32_t>(flow[node].kind) + 1) * 0x9e3779b1;
    return spread ^ (spread >> 15) * spread;
  };
  std::vector<Item> whole(scopes.size());
  for (int node = 0; node < flow.size(); ++node) {
    for (int scope = scopeOf[node]; scope > 0; scope = scopes[scope].parent) {
      Item& item = whole[scope];
      item = {scope, item.operators ? item.first : node, node, item.operators + 1, item.look + lookOf(node)};
    }
  }
  std::vector<std::vector<Item>> within(scopes.size());
  for (int node = 0; node < flow.size(); ++node) {
    if (scopeOf[node] >= 0) within[scopeOf[node]].push_back({-1, node, node, 1, lookOf(node)});
    for (int scope = scopeOf[node]; scope > 0 && whole[scope].last == node; scope = scopes[scope].parent)
      within[scopes[scope].parent].push_back(whole[scope]);
  }
  return within;
}

void gatherIdioms(ScopeDraft& draft) {
  const auto isProduct = [&](int node) { return infoOf(draft.flow[node].kind).kernelSlot().has_value(); };
  std::vector<std::size_t> operators(draft.scopes.size());
  std::vector<std::ptrdiff_t> products(draft.scopes.size());
  for (int node = 0; node < draft.flow.size(); ++node) {
    const bool counts = isProduct(node);
    for (int scope = draft.scopeOf[node]; scope >= 0; scope = draft.scopes[scope].parent) {
      ++operators[scope];
      products[scope] += counts;
    }
  }
  for (const Idiom& idiom : findIdioms(draft.flow, draft.scopeOf)) {
    int home = draft.scopeOf[idiom.nodes[0]];
    for (const int node : idiom.nodes) home = draft.common(home, draft.scopeOf[node]);
    // A module that is the idiom, but for a Reshape or two, keeps its name.
    const bool isModule = home > 0 && draft.scopes[home].role == ScopeDraft::Role::Named &&
                          4 * idiom.nodes.size() >= 3 * operators[home] &&
                          std::ranges::count_if(idiom.nodes, isProduct) == products[home];
    if (!isModule) home = draft.add({.parent = home, .title = std::string(idiom.name)});
    draft.scopes[home].role = ScopeDraft::Role::Idiom;
    draft.scopes[home].kind = idiom.name;
    for (const int node : idiom.nodes) draft.scopeOf[node] = home;
  }
}

void closeLists(ScopeDraft& draft) {
  const DataFlow& flow = draft.flow;
  const std::vector<std::vector<ScopeDraft::Item>> items = draft.items();
  std::int64_t allowance = std::int64_t{64} * flow.size();  // Any number of lists may be spread over the whole module.
  for (int list = 0; list < std::ssize(items) && allowance > 0; ++list) {
    if (draft.scopes[list].role != ScopeDraft::Role::List || items[list].empty()) continue;
    const int first = std::ranges::min(items[list], {}, &ScopeDraft::Item::first).first;
    const int last = items[list].back().last;
    allowance -= last - first;
    const auto isMember = [&](int node) { return draft.isWithin(draft.scopeOf[node], list); };
    std::vector<bool> isAfter(last - first + 1);
    std::vector<bool> isBefore(isAfter.size());
    for (int node = first; node <= last; ++node) {
      const auto leadsHere = [&](int operand) { return operand >= first && isAfter[operand - first]; };
      isAfter[node - first] = isMember(node) || std::ranges::any_of(flow.operands(node), leadsHere);
    }
    std::vector<int> strangers;
    for (int node = last; node >= first; --node) {
      const auto leadsBack = [&](int reader) { return reader <= last && isBefore[reader - first]; };
      isBefore[node - first] = isMember(node) || std::ranges::any_of(flow.readers(node), leadsBack);
      if (isAfter[node - first] && isBefore[node - first] && !isMember(node)) strangers.push_back(node);
    }
    // The owner's own operators between its layers join them. Lists that take turns are better not folded at all.
    const int owner = draft.scopes[list].parent;
    if (std::ranges::all_of(strangers, [&](int node) { return draft.scopeOf[node] == owner; })) {
      for (const int node : strangers) draft.scopeOf[node] = list;
    } else {
      for (const ScopeDraft::Item& member : items[list]) draft.move(member, owner);
    }
  }
}

}  // namespace passlens::engine
