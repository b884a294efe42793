#include "engine/structure/ClaimGroups.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/ir/ShortNames.h"
#include "core/support/Text.h"
#include "passes/Claims.h"

namespace passlens::engine {
namespace {

constexpr std::size_t kFewestInGroup = 6;

/// A name without its numbers, and without the words that tell a key from a value. Empty if it has no number.
std::string familyOf(std::string_view name) {
  std::string family;
  bool isNumbered = false;
  while (!name.empty()) {
    const std::string_view word = name.substr(0, name.find_first_of("0123456789_./:"));
    if (word != "k" && word != "v" && word != "key" && word != "value") family.append(word);
    isNumbered |= word.size() < name.size() && name[word.size()] >= '0' && name[word.size()] <= '9';
    name.remove_prefix(std::min(name.size(), word.size() + 1));
  }
  return isNumbered ? family + '*' : "";
}

}  // namespace

template <class Claim>
ClaimGroups<Claim>::ClaimGroups(const Model& model, ModuleId moduleId) {
  const Module& module = model[moduleId];
  const std::vector<Id<Claim>>& claims = passes::claimsOf<Claim>(module.outline());
  groupOf_.assign(claims.size(), -1);
  // The name in a signature comes first, since the tensors of outputs are often only numbered.
  std::map<Id<Claim>, std::string> names;
  for (const Signature& signature : model.info().signatures) {
    if (signature.module != moduleId) continue;
    for (const auto& [name, arg] : passes::claimsOf<Claim>(signature)) names.try_emplace(arg, printable(name));
  }
  std::map<std::tuple<std::string, ElementType, std::size_t>, std::vector<std::size_t>> families;
  for (std::size_t position = 0; position < claims.size(); ++position) {
    const Claim* claim = module.find(claims[position]);
    if (!claim) continue;
    const std::string family = familyOf(names.try_emplace(claims[position], shortName(claim->name)).first->second);
    if (!family.empty()) families[{family, claim->type, claim->rank()}].push_back(position);
  }
  for (const auto& [family, positions] : families) {
    if (positions.size() < kFewestInGroup) continue;
    std::string_view start = names[claims[positions[0]]];
    for (const std::size_t position : positions) {
      start = start.substr(0, std::ranges::mismatch(start, names[claims[position]]).in1 - start.begin());
      groupOf_[position] = static_cast<int>(groups_.size());
    }
    groups_.push_back({printable(start) + '*', positions});
  }
}

template <class Claim>
std::vector<std::size_t> ClaimGroups<Claim>::listed() const {
  std::vector<std::size_t> positions;
  for (std::size_t position = 0; position < groupOf_.size(); ++position) {
    const ClaimGroup* group = groupAt(position);
    if (!group || group->positions[0] == position) positions.push_back(position);
  }
  return positions;
}

template class ClaimGroups<Input>;
template class ClaimGroups<Output>;

}  // namespace passlens::engine
