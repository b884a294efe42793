#include "engine/structure/ScopeTree.h"

#include <algorithm>
#include <cctype>
#include <unordered_map>
#include <utility>

#include <fmt/core.h>

#include "core/ir/AuthorPaths.h"
#include "core/ir/Queries.h"
#include "core/support/Text.h"
#include "engine/structure/ScopeDraft.h"

namespace passlens::engine {
namespace {

/// The end of a path, from `start`. A bare number gets what it counts: `layer.3`.
std::string_view titleFrom(std::string_view path, std::size_t start) {
  while (start >= 2 && start < path.size() && path[start] >= '0' && path[start] <= '9')
    start = path.find_last_of("./_", start - 2) + 1;
  return path.substr(std::min(start, path.size()));
}

/// Numbers the scopes of a draft. One that holds nothing but a named scope becomes one with it.
class ScopeNumberer {
public:
  explicit ScopeNumberer(const ScopeDraft& draft)
      : draft_(draft), items_(draft.items()), numbers_(draft.scopes.size()) {
    scopes_.reserve(draft.scopes.size());
    addScope(0, -1, 0, {});
    openMainScopes();
  }

  int numberOf(int drafted) const { return numbers_[drafted]; }
  std::vector<ScopeNode> take() && { return std::move(scopes_); }

private:
  /// `namedLength` is that of the nearest path around it that the author wrote.
  void addScope(int drafted, int parent, std::size_t namedLength, const std::string& madeUpTitle) {
    const auto holdsOneNamed = [&] {
      const std::vector<ScopeDraft::Item>& items = items_[drafted];
      return items.size() == 1 && items[0].scope >= 0 && !draft_.scopes[items[0].scope].path.empty();
    };
    std::string_view path = draft_.scopes[drafted].path;
    int describing = drafted;
    while (holdsOneNamed()) {
      const int outer = std::exchange(drafted, items_[drafted][0].scope);
      // A layer that holds only a list, as T5's `block.0.layer`, is still known as the layer.
      const bool isLayersList = parent >= 0 && draft_.scopes[drafted].role == ScopeDraft::Role::List && !path.empty() &&
                                std::isdigit(static_cast<unsigned char>(path.back()));
      describing = isLayersList ? outer : drafted;
      if (isLayersList) continue;
      // The innermost scopes from TensorFlow are its own, such as `Tensordot`.
      const std::string_view inner = draft_.scopes[drafted].path;
      const bool isLeaf =
          std::ranges::all_of(items_[drafted], [](const ScopeDraft::Item& item) { return item.scope < 0; });
      if (!isLeaf || path.empty() || inner[path.size()] != '/') path = inner;
    }
    const ScopeDraft::Entry& entry = draft_.scopes[drafted];
    const int number = numbers_[drafted] = static_cast<int>(scopes_.size());
    ScopeNode scope{.parent = parent,
                    .depth = parent < 0 ? 0 : scopes_[parent].depth + 1,
                    .kind = kindOf(describing),
                    .isIdiom = entry.role == ScopeDraft::Role::Idiom};
    if (parent < 0) {
      namedLength = path.size();
      outermost_ = std::string(path) + '/';
    } else if (!path.empty()) {
      scope.path = printable(path.substr(path.starts_with(outermost_) ? outermost_.size() : 0));
      scope.title = printable(titleFrom(path, namedLength ? namedLength + 1 : 0));
      namedLength = path.size();
    } else {
      scope.title = printable(madeUpTitle);
      scope.path = scopes_[parent].path.empty() ? scope.title : scopes_[parent].path + " › " + scope.title;
    }
    if (parent >= 0) scopes_[parent].children.push_back(number);
    scopes_.push_back(std::move(scope));
    drafted_.push_back(drafted);

    std::unordered_map<std::string_view, int> titles;
    for (const ScopeDraft::Item& item : items_[drafted]) {
      if (item.scope < 0) continue;
      const std::string& title = draft_.scopes[item.scope].title;
      const int count = title.empty() ? 0 : ++titles[title];
      addScope(item.scope, number, namedLength, count > 1 ? fmt::format("{} {}", title, count) : title);
    }
    scopes_[number].end = static_cast<int>(scopes_.size());
  }

  std::string kindOf(int drafted) const {
    const ScopeDraft::Entry& entry = draft_.scopes[drafted];
    if (entry.role != ScopeDraft::Role::List || entry.path.empty()) return printable(entry.kind);
    const auto isMember = [](const ScopeDraft::Item& item) { return item.scope >= 0; };
    return fmt::format("× {}", std::ranges::count_if(items_[drafted], isMember));
  }

  void openMainScopes() {
    constexpr std::size_t kMostCards = 10;
    const auto operators = std::ranges::count_if(draft_.scopeOf, [](int scope) { return scope >= 0; });
    const auto holdsMost = [&](const ScopeDraft::Item& item) {
      return item.scope >= 0 && item.operators * 2 > operators;
    };
    std::size_t cards = items_[drafted_[0]].size();
    for (int scope = 0; cards <= kMostCards || scope == 0;) {
      scopes_[scope].isAlwaysOpen = true;
      const std::vector<ScopeDraft::Item>& items = items_[drafted_[scope]];
      const auto main = std::ranges::find_if(items, holdsMost);
      if (main == items.end() || draft_.scopes[main->scope].role == ScopeDraft::Role::Idiom) return;
      const auto isChild = [](const ScopeDraft::Item& item) { return item.scope >= 0; };
      scope = scopes_[scope].children[std::count_if(items.begin(), main, isChild)];
      cards += items_[drafted_[scope]].size() - 1;
    }
  }

  const ScopeDraft& draft_;
  std::vector<std::vector<ScopeDraft::Item>> items_;
  std::vector<int> numbers_;  ///< By scope of the draft.
  std::vector<int> drafted_;  ///< The reverse.
  std::vector<ScopeNode> scopes_;
  std::string outermost_;  ///< What every path from TensorFlow begins with, such as `functional/`.
};

}  // namespace

ScopeTree::ScopeTree(const Module& module) : byInstr_(module.idLimit<Instr>(), -1), byOrigin_(byInstr_.size(), -1) {
  const DataFlow flow(module);
  ScopeDraft draft(flow);
  placeByNames(draft);
  closeLists(draft);
  gatherIdioms(draft);
  thinOutCrowdedScopes(draft);
  ScopeNumberer numberer(draft);
  for (int node = flow.size(); node-- > 0;) {
    const InstrId instr = flow[node].instr;
    if (!instr) continue;
    const int reader = flow[node].constantFor;
    int& scope = byInstr_[instr.value];
    scope = flow[node].isOperator() ? numberer.numberOf(draft.scopeOf[node])
            : reader < 0            ? 0
                                    : byInstr_[flow[reader].instr.value];
    for (const std::int32_t origin : module[instr].origins) {
      if (origin >= 0 && origin < std::ssize(byOrigin_)) byOrigin_[origin] = scope;
    }
  }
  scopes_ = std::move(numberer).take();
}

std::vector<int> ScopeTree::scopesIn(const Module& stage) const {
  std::vector<int> scopeOf = byInstr_;
  scopeOf.resize(stage.idLimit<Instr>(), -1);
  const auto scopeOfNew = [&](InstrId instr) {
    for (const std::int32_t origin : stage[instr].origins) {
      if (origin >= 0 && origin < std::ssize(byOrigin_) && byOrigin_[origin] >= 0) return byOrigin_[origin];
    }
    for (const BagId bag : bagsRead(stage, instr)) {
      for (const InstrId writer : updaters(stage, bag)) {
        if (stage.find(writer) && scopeOf[writer.value] >= 0) return scopeOf[writer.value];
      }
    }
    return 0;
  };
  // A pass makes an instruction after those that it reads, as a rule, so their ids are an order that serves.
  for (InstrId instr{0}; instr.value < scopeOf.size(); ++instr.value) {
    if (scopeOf[instr.value] < 0) scopeOf[instr.value] = stage.find(instr) ? scopeOfNew(instr) : 0;
  }
  return scopeOf;
}

bool isBetterFolded(const Module& module) {
  constexpr std::uint32_t kMostUnfolded = 500;
  constexpr std::uint32_t kMostUnfoldedFromTorch = 50;
  if (module.idLimit<Instr>() > kMostUnfolded) return true;
  return module.idLimit<Instr>() > kMostUnfoldedFromTorch &&
         std::ranges::any_of(module.program(), [&](InstrId instr) { return ownPart(module, instr).isTorch; });
}

}  // namespace passlens::engine
