#include "passes/UserText.h"

#include <algorithm>

#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "passes/Claims.h"

namespace passlens::passes {

std::vector<Location> entitiesNamed(const Model& model, std::string_view name, EntityKind kind, ModuleId home) {
  const std::size_t colon = name.find(':');
  const std::optional<std::uint32_t> prefix =
      colon == std::string_view::npos ? std::nullopt : wholeNumber<std::uint32_t>(name.substr(0, colon));
  const ModuleId moduleId{prefix.value_or(home.value)};
  const std::string_view word = prefix ? name.substr(colon + 1) : name;
  const std::size_t digits = std::min(word.find_first_of("0123456789"), word.size());
  const std::optional<std::uint32_t> number = wholeNumber<std::uint32_t>(word.substr(digits));
  std::vector<Location> found;
  if (number && moduleId.value < model.modules().size()) {
    const Module& module = model[moduleId];
    for (const EntityRef entity : std::initializer_list<EntityRef>{BagId{*number}, ObjectId{*number}, InstrId{*number},
                                                                   InputId{*number}, OutputId{*number}}) {
      if (label(entity) == word && module.contains(entity)) found.push_back({moduleId, entity});
    }
    for (const InstrId instr : word.substr(0, digits) == "#" ? module.program() : std::vector<InstrId>()) {
      if (found.empty() && std::ranges::count(module[instr].origins, *number)) found.push_back({moduleId, instr});
    }
  }
  for (const Module& module : found.empty() && !name.empty() ? model.modules() : std::span<const Module>()) {
    for (const ObjectId object : module.all<Object>()) {
      if (module[object].name == name) found.push_back({module.id(), object});
    }
  }
  for (const Module& module : found.empty() ? model.modules() : std::span<const Module>()) {
    for (const ObjectId object : module.all<Object>()) {
      if (shortName(module, object) == name) found.push_back({module.id(), object});
    }
  }
  // An operator stands for its result, and a tensor for its producer.
  for (Location& where : found) {
    const Module& module = model[where.module];
    if (kind == EntityKind::Instr && where.entity.kind == EntityKind::Object)
      where.entity = producer(module, where.entity.as<Object>());
    if (kind == EntityKind::Object && where.entity.kind == EntityKind::Instr) {
      const std::vector<ObjectId> results = objectsWritten(module, where.entity.as<Instr>());
      where.entity = results.empty() ? ObjectId{} : results.front();
    }
  }
  std::erase_if(found, [&](const Location& where) { return kind != EntityKind::None && where.entity.kind != kind; });
  return found;
}

Location soleEntity(const std::vector<Location>& found, std::string_view name) {
  if (found.empty())
    invalid(
        "this stage has nothing called {}; give a label such as I3 or %7, an operator's index such as #3, or a "
        "tensor's name",
        quote(name));
  if (found.size() > 1) {
    invalid("the name {} is ambiguous; give one of {}", quote(name), join(found, ", ", [](const Location& where) {
              return fmt::format("{}:{}", where.module.value, label(where.entity));
            }));
  }
  return found.front();
}

template <class Claim>
std::set<std::size_t> claimsNamed(const Model& model, ModuleId module, std::string_view name) {
  const std::vector<Id<Claim>>& claims = claimsOf<Claim>(model[module].outline());
  std::set<std::size_t> positions;
  for (const Signature& signature : model.info().signatures) {
    for (const auto& [entryName, claim] : claimsOf<Claim>(signature)) {
      if (signature.module != module || entryName != name) continue;
      if (const auto found = std::ranges::find(claims, claim); found != claims.end())
        positions.insert(found - claims.begin());
    }
  }
  if (!positions.empty()) return positions;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (model[module][claims[i]].name == name) positions.insert(i);
  }
  if (const auto position = wholeNumber<std::size_t>(name); positions.empty() && position && *position < claims.size())
    return {*position};
  return positions;
}
template std::set<std::size_t> claimsNamed<Input>(const Model&, ModuleId, std::string_view);
template std::set<std::size_t> claimsNamed<Output>(const Model&, ModuleId, std::string_view);

const Signature& signatureNamed(const Model& model, std::string_view key) {
  const std::vector<Signature>& signatures = model.info().signatures;
  const auto found = std::ranges::find(signatures, key, &Signature::key);
  if (found != signatures.end()) return *found;
  invalid("the model has no signature {}; it has {}", quote(key),
          signatures.empty() ? "none" : join(signatures, ", ", [](const Signature& each) { return quote(each.key); }));
}

Shape parseShape(std::string_view text) {
  Shape shape;
  for (const std::string_view extent : split(text, ",x[] "))
    shape.push_back(wholeNumber<std::int64_t>(extent).value_or(kDynamic));
  if (elementCount(shape) == kDynamic) invalid("{} is no shape; write it as 1,224,224,3", quote(text));
  return shape;
}

}  // namespace passlens::passes
