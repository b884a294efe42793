#include "core/diff/InterfaceDiff.h"

#include <algorithm>
#include <map>

#include "core/diff/FileDiff.h"
#include "core/diff/TensorDiff.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

template <class Claim>
constexpr bool kIsInput = std::is_same_v<Claim, Input>;

/// The inputs or the outputs of one module.
struct Claims {
  std::vector<const Arg*> args;
  std::vector<std::string> tensorNames;
  std::vector<std::string> signatureNames;  ///< Empty where no signature names one.
};

template <class Claim>
Claims claimsOf(const Model& model, ModuleId id) {
  const Module& module = model[id];
  const auto& ids = std::get<kIsInput<Claim> ? 0 : 1>(std::tie(module.inputs(), module.outputs()));
  std::map<Id<Claim>, std::string> named;
  for (const Signature& signature : model.info().signatures) {
    if (signature.module != id) continue;
    for (const auto& [name, arg] : std::get<kIsInput<Claim> ? 0 : 1>(std::tie(signature.inputs, signature.outputs)))
      named.emplace(arg, name);
  }
  Claims claims;
  for (const Id<Claim> claim : ids) {
    claims.args.push_back(&module[claim]);
    claims.tensorNames.push_back(module[claim].name);
    claims.signatureNames.push_back(named[claim]);
  }
  return claims;
}

Correspondence pairByName(const std::vector<std::string>& before, const std::vector<std::string>& after) {
  std::multimap<std::string_view, std::size_t> free;
  for (std::size_t i = 0; i < after.size(); ++i) free.emplace(after[i], i);
  Correspondence pairing(before.size(), after.size());
  for (std::size_t i = 0; i < before.size(); ++i) {
    const auto found = free.lower_bound(before[i]);
    if (before[i].empty() || found == free.end() || found->first != before[i]) continue;
    pairing.pair(i, found->second);
    free.erase(found);
  }
  return pairing;
}

/// By shape, and by whether they hold real numbers, which a quantiser keeps.
void pairByForm(const Claims& before, const Claims& after, Correspondence& pairing) {
  const auto formOf = [](const Arg* arg) {
    return std::pair(arg->nominalShape(), isFloat(arg->type) || arg->isQuantized());
  };
  // Unless some were added or removed, one that kept both its place and its form is itself.
  for (std::size_t i = 0; before.args.size() == after.args.size() && i < after.args.size(); ++i) {
    if (formOf(before.args[i]) == formOf(after.args[i])) pairing.pair(i, i);
  }
  std::multimap<std::pair<Shape, bool>, std::size_t> free;
  for (std::size_t i = 0; i < after.args.size(); ++i) {
    if (pairing.before(i) == Correspondence::kNone) free.emplace(formOf(after.args[i]), i);
  }
  for (std::size_t i = 0; i < before.args.size(); ++i) {
    const auto found = free.lower_bound(formOf(before.args[i]));
    if (found != free.end() && found->first == formOf(before.args[i]) && pairing.pair(i, found->second))
      free.erase(found);
  }
}

Correspondence pairClaims(const Claims& before, const Claims& after) {
  Correspondence pairing = pairByName(before.signatureNames, after.signatureNames);
  if (pairing.pairs().empty()) {
    // Made-up names such as "tensor_3" can agree by chance, but hardly all of them.
    const Correspondence byTensor = pairByName(before.tensorNames, after.tensorNames);
    if (byTensor.pairs().size() == std::min(before.args.size(), after.args.size())) return byTensor;
  }
  pairByForm(before, after, pairing);
  for (std::size_t was = 0, now = 0; was < before.args.size() && now < after.args.size();) {
    pairing.pair(was, now);
    was += pairing.after(was) != Correspondence::kNone;
    now += pairing.before(now) != Correspondence::kNone;
  }
  return pairing;
}

template <class Claim>
void diffClaims(const Model& before, ModuleId was, const Model& after, ModuleId now,
                std::vector<InterfaceChange>& changes) {
  const Claims old = claimsOf<Claim>(before, was);
  const Claims fresh = claimsOf<Claim>(after, now);
  const Correspondence pairing = pairClaims(old, fresh);
  const auto title = [&](const Claims& claims, std::size_t position, ModuleId module) {
    const std::string& inSignature = claims.signatureNames[position];
    return fmt::format("{} {} {}{}", kIsInput<Claim> ? "input" : "output", position,
                       quote(inSignature.empty() ? claims.tensorNames[position] : inSignature),
                       module.value ? fmt::format(" of subgraph {}", module.value) : "");
  };
  for (std::size_t i = 0; i < old.args.size(); ++i) {
    const auto add = [&](std::string_view text, bool isRename = false) {
      changes.push_back({fmt::format("{}: {}", title(old, i, was), text), isRename});
    };
    const int other = pairing.after(i);
    if (other == Correspondence::kNone) {
      add("removed");
      continue;
    }
    if (other != i) add(fmt::format("moved to position {}", other));
    for (const Difference& each : diffSpecs(*old.args[i], *fresh.args[other])) {
      if (each.aspect != Aspect::Range) add(each.text());
    }
    const std::string& nameNow = fresh.signatureNames[other];
    if (!old.signatureNames[i].empty() && !nameNow.empty() && old.signatureNames[i] != nameNow)
      add("the signature calls it " + quote(nameNow));
    if (old.tensorNames[i] != fresh.tensorNames[other])
      add("its tensor is now named " + quote(fresh.tensorNames[other]), true);
  }
  for (std::size_t i = 0; i < fresh.args.size(); ++i) {
    if (pairing.before(i) == Correspondence::kNone)
      changes.push_back({fmt::format("{}: added, {}", title(fresh, i, now), specText(*fresh.args[i]))});
  }
}

const Signature* signatureNamed(const Model& model, std::string_view key) {
  const auto found = std::ranges::find(model.info().signatures, key, &Signature::key);
  return found == model.info().signatures.end() ? nullptr : &*found;
}

}  // namespace

InterfaceMatch matchInterfaces(const Model& before, ModuleId was, const Model& after, ModuleId now) {
  return {pairClaims(claimsOf<Input>(before, was), claimsOf<Input>(after, now)),
          pairClaims(claimsOf<Output>(before, was), claimsOf<Output>(after, now))};
}

Correspondence matchEntries(const Model& before, const Model& after) {
  Correspondence entries(before.modules().size(), after.modules().size());
  for (const Signature& signature : before.info().signatures) {
    if (const Signature* other = signatureNamed(after, signature.key))
      entries.pair(signature.module.value, other->module.value);
  }
  entries.pair(0, 0);
  return entries;
}

std::vector<InterfaceChange> diffInterfaces(const Model& before, const Model& after) {
  std::vector<InterfaceChange> changes;
  for (const auto& [here, there, word] :
       {std::tuple(&before, &after, "removed"), std::tuple(&after, &before, "added")}) {
    for (const Signature& signature : here->info().signatures) {
      if (!signatureNamed(*there, signature.key))
        changes.push_back({fmt::format("signature {}: {}", quote(signature.key), word)});
    }
  }
  const Correspondence entries = matchEntries(before, after);
  if (!entries.pairs().empty() && entries.after(0) != 0)
    changes.push_back({"another subgraph is first, and so runs when no signature is named"});
  for (const auto& [was, now] : entries.pairs()) {
    const ModuleId from{static_cast<std::uint32_t>(was)};
    const ModuleId to{static_cast<std::uint32_t>(now)};
    diffClaims<Input>(before, from, after, to, changes);
    diffClaims<Output>(before, from, after, to, changes);
  }
  if (before.modules().empty() || after.modules().empty()) return changes;
  for (std::string& text : diffMeanings(before, after, matchInterfaces(before, {0}, after, {0})))
    changes.push_back({std::move(text)});
  return changes;
}

}  // namespace passlens
