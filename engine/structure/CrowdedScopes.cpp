#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "core/ir/ShortNames.h"
#include "engine/structure/Repeats.h"
#include "engine/structure/ScopeDraft.h"

namespace passlens::engine {
namespace {

class CrowdThinner {
  using Item = ScopeDraft::Item;
  using Items = std::vector<Item>;
  using Role = ScopeDraft::Role;

  static constexpr std::size_t kMostItems = 14;
  static constexpr int kFewestInList = 3;
  static constexpr int kParts = 5;

public:
  explicit CrowdThinner(ScopeDraft& draft) : draft_(draft) {}

  void thinAll() {
    const auto operators = std::ranges::count_if(draft_.scopeOf, [](int scope) { return scope >= 0; });
    std::vector<Items> items = draft_.items();
    for (scope_ = 0; scope_ < std::ssize(items); ++scope_) {
      Items& own = items[scope_];
      if (draft_.scopes[scope_].role != Role::Named) continue;
      if (own.size() > kMostItems) own = withNumberedLists(own);
      if (own.size() > kMostItems) own = withRepeatedBlocks(own);
      if (own.size() > kMostItems && operatorsIn(own) * 2 > operators) cutIntoParts(own);
    }
  }

private:
  static int operatorsIn(std::span<const Item> items) {
    return std::accumulate(items.begin(), items.end(), 0,
                           [](int sum, const Item& item) { return sum + item.operators; });
  }

  Item group(std::span<const Item> members, Role role, std::string title, std::string kind = {}) {
    Item whole{draft_.add({scope_, role, {}, std::move(title), std::move(kind)}), members.front().first,
               members.back().last, operatorsIn(members)};
    for (const Item& member : members) {
      draft_.move(member, whole.scope);
      whole.look += member.look;
    }
    return whole;
  }

  /// Empty for an operator, and for a scope that is made up.
  std::string_view ownName(const Item& item) const {
    const std::string_view path = item.scope < 0 ? std::string_view() : draft_.scopes[item.scope].path;
    const std::size_t outer = draft_.scopes[scope_].path.size();
    return path.substr(std::min(path.size(), outer ? outer + 1 : 0));
  }

  /// `block_1 … block_16`, or `Conv2D #0 … Add #95`.
  std::string titleOf(std::span<const Item> items) const {
    const auto nameAt = [&](const Item& item, int node) {
      if (!ownName(item).empty()) return std::string(ownName(item));
      const Module& module = draft_.flow.module();
      const InstrId instr = draft_.flow[node].instr;
      const Origins& origins = module[instr].origins;
      return operatorTitle(module, instr) + ' ' + (origins.empty() ? label(instr) : fmt::format("#{}", origins[0]));
    };
    return nameAt(items.front(), items.front().first) + " … " + nameAt(items.back(), items.back().last);
  }

  /// Scopes in a row whose names differ only in the number at their end.
  Items withNumberedLists(std::span<const Item> items) {
    const auto stemOf = [&](const Item& item) {
      const std::string_view name = ownName(item);
      const std::size_t length = name.find_last_not_of("0123456789") + 1;
      return length < name.size() ? name.substr(0, length) : std::string_view();
    };
    Items result;
    while (!items.empty()) {
      const std::string_view stem = stemOf(items[0]);
      std::size_t count = 1;
      while (!stem.empty() && count < items.size() && stemOf(items[count]) == stem) ++count;
      // Three in a row are more often a query, a key and a value than a stack of layers.
      if (count <= kFewestInList) count = 1;
      const std::span<const Item> run = items.first(count);
      result.push_back(count == 1 ? run[0] : group(run, Role::List, titleOf(run), fmt::format("× {}", count)));
      items = items.subspan(count);
    }
    return result;
  }

  Items withRepeatedBlocks(std::span<const Item> items) {
    std::vector<int> looks(items.size());
    std::ranges::transform(items, looks.begin(), [](const Item& item) { return static_cast<int>(item.look); });
    Items result;
    for (std::size_t begin = 0; begin < items.size();) {
      const auto [period, copied] = repeatAtStart(std::span(looks).subspan(begin));
      const int copies = period ? copied / period + 1 : 1;
      if (copies < kFewestInList || copied < kFewestInList) {
        result.push_back(items[begin++]);
        continue;
      }
      const std::string title = period == 1 ? titleOf(items.subspan(begin, copies)) : "blocks";
      Items blocks;
      for (int copy = 0; copy < copies; ++copy, begin += period) {
        blocks.push_back(period == 1 ? items[begin]
                                     : group(items.subspan(begin, period), Role::Part, fmt::format("block {}", copy)));
      }
      result.push_back(group(blocks, Role::List, title, fmt::format("× {}", copies)));
    }
    return result;
  }

  /// By item: how many values pass from earlier items to it or to later ones.
  std::vector<int> valuesBefore(const Items& items) const {
    std::vector<int> itemOfScope(draft_.scopes.size(), -1);
    std::vector<int> itemOfNode(draft_.flow.size(), -1);
    for (int index = 0; const Item& item : items)
      (item.scope < 0 ? itemOfNode[item.first] : itemOfScope[item.scope]) = index++;
    std::vector<int> values(items.size() + 1);
    for (int node = draft_.flow.size(); node-- > 0;) {
      const int scope = draft_.scopeOf[node];
      if (!draft_.isWithin(scope, scope_)) continue;
      if (scope != scope_) itemOfNode[node] = itemOfScope[draft_.childToward(scope_, scope)];
      int lastReader = itemOfNode[node];
      for (const int reader : draft_.flow.readers(node)) lastReader = std::max(lastReader, itemOfNode[reader]);
      ++values[itemOfNode[node] + 1];
      --values[lastReader + 1];
    }
    std::partial_sum(values.begin(), values.end(), values.begin());
    return values;
  }

  /// Parts of about one size, which end where few values pass. An item that is large enough stands alone.
  void cutIntoParts(const Items& items) {
    const std::vector<int> values = valuesBefore(items);
    const int usual = std::max(operatorsIn(items) / kParts, kFewestInList);
    const auto isLarge = [&](std::size_t index) { return items[index].operators >= usual; };
    for (std::size_t begin = 0, end = 1; begin < items.size(); begin = end++) {
      int operators = items[begin].operators;
      for (std::size_t next = end; !isLarge(begin) && 2 * operators <= 3 * usual;
           operators += items[next++].operators) {
        const bool mustEnd = next == items.size() || isLarge(next);
        const bool isShort = 4 * (operators - items[next - 1].operators) < 3 * usual;
        if (mustEnd || isShort || values[next] < values[end]) end = next;
        if (mustEnd) break;
      }
      const std::span<const Item> part = std::span(items).subspan(begin, end - begin);
      if (part.size() >= kFewestInList) group(part, Role::Part, titleOf(part));
    }
  }

  ScopeDraft& draft_;
  int scope_ = 0;  ///< The one that is being thinned out.
};

}  // namespace

void thinOutCrowdedScopes(ScopeDraft& draft) { CrowdThinner(draft).thinAll(); }

}  // namespace passlens::engine
