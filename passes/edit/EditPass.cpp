#include "passes/edit/EditPass.h"

#include <algorithm>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "passes/UserText.h"
#include "passes/WholeModels.h"
#include "passes/edit/TensorNotes.h"
#include "passes/edit/Wiring.h"
#include "passes/graph/GraphPasses.h"
#include "passes/graph/ShapeAnalysis.h"

namespace passlens::passes {
namespace {

void requireSound(const Model& model) try { throwIfErrors(verify(model)); } catch (const InvalidInput&) {
  rethrowWithContext("the model would be broken");
}

/// Drops the entries of claims that are gone, adds those of new ones, and puts them in the module's order.
template <class Claim>
void followClaims(const Module& before, const Module& after, Signature& signature) {
  const std::vector<Id<Claim>>& old = claimsOf<Claim>(before.outline());
  const std::vector<Id<Claim>>& claims = claimsOf<Claim>(after.outline());
  if (old == claims) return;
  std::vector<Signature::Entry<Claim>>& entries = claimsOf<Claim>(signature);
  std::erase_if(entries, [&](const auto& entry) { return !after.find(entry.arg); });
  for (const Id<Claim> claim : claims) {
    if (before.find(claim)) continue;
    require(std::ranges::count(entries, after[claim].name, &Signature::Entry<Claim>::name) == 0,
            "the signature {} has an {} called {} already", quote(signature.key), kClaimWord<Claim>,
            quote(after[claim].name));
    entries.push_back({after[claim].name, claim});
  }
  // A signature may have an order of its own, which a new entry at the end leaves alone.
  if (claims.size() > old.size() && std::equal(old.begin(), old.end(), claims.begin())) return;
  std::ranges::stable_sort(entries, {}, [&](const auto& entry) { return std::ranges::find(claims, entry.arg); });
}

void followInterface(const Model& before, Draft& draft) {
  const Module& module = draft.module();
  std::vector<Signature> signatures = draft.model().info().signatures;
  for (Signature& signature : signatures) {
    if (signature.module != module.id()) continue;
    followClaims<Input>(before[module.id()], module, signature);
    followClaims<Output>(before[module.id()], module, signature);
  }
  Change change = draft.begin();
  change.setSignatures(std::move(signatures));
  change.setMetadata(withNotesFollowing(draft.model().info().metadata, before[module.id()], module));
  change.commit();
}

}  // namespace

Draft::Draft(const PassContext& outer)
    : rewriter_(withoutLowering(outer.model()), {}),
      options_{.entry = outer.options.entry},
      context_{rewriter_, options_, outer.stop, nullptr, outer.arguments} {
  require(options_.entry.value < model().modules().size(), "the model has no subgraph to edit");
  moduleIsChosen_ = !argument("signature").empty();
  if (moduleIsChosen_) options_.entry = signatureNamed(model(), argument("signature")).module;
}

std::string_view Draft::required(std::string_view name) const {
  require(!argument(name).empty(), "it needs the argument {}", name);
  return argument(name);
}

std::vector<Location> Draft::find(std::string_view name, EntityKind kind) const {
  std::set<Location> known;
  const auto addIfNamed = [&](auto claim) {
    if (callersName(model(), options_.entry, claim) != name && label(claim) != name) return;
    const ObjectId object = objectOf(module(), claim);
    const EntityRef entity = kind == EntityKind::Instr ? EntityRef(producer(module(), object)) : EntityRef(object);
    if (entity) known.insert({options_.entry, entity});
  };
  std::ranges::for_each(module().inputs(), addIfNamed);
  std::ranges::for_each(module().outputs(), addIfNamed);
  if (!known.empty()) return {known.begin(), known.end()};

  std::vector<Location> found = entitiesNamed(model(), name, kind, options_.entry);
  const auto isElsewhere = [&](const Location& where) { return where.module != options_.entry; };
  if (moduleIsChosen_ || !std::ranges::all_of(found, isElsewhere)) std::erase_if(found, isElsewhere);
  return found;
}

EntityRef Draft::findOne(std::string_view name, EntityKind kind) {
  const Location where = soleEntity(find(name, kind), name);
  options_.entry = where.module;
  moduleIsChosen_ = true;
  return where.entity;
}

ObjectId Draft::tensor(std::string_view name) {
  const ObjectId object = findOne(name, EntityKind::Object).as<Object>();
  require(coversBag(module(), module()[object]) && dependent_objects(module(), module()[object].bag).size() == 1,
          "{} shares its bag with other views; edit the model before it is lowered", describe(module(), object));
  return object;
}

InstrId Draft::instr(std::string_view name) {
  // A shell takes a # for the start of a comment, so a bare index will do.
  const bool isIndex = wholeNumber<std::uint32_t>(name).has_value();
  return findOne(isIndex ? "#" + std::string(name) : std::string(name), EntityKind::Instr).as<Instr>();
}

template <class Claim>
Id<Claim> Draft::claim(std::string_view name) const {
  const std::vector<Id<Claim>>& claims = claimsOf<Claim>(module().outline());
  const std::set<std::size_t> positions = claimsNamed<Claim>(model(), options_.entry, name);
  require(positions.size() < 2, "{} {}s are named {}; give the position instead, from 0", positions.size(),
          kClaimWord<Claim>, quote(name));
  if (!positions.empty()) return claims[*positions.begin()];
  for (const Id<Claim> id : claims) {
    if (label(id) == name || (name.empty() && claims.size() == 1)) return id;
  }
  invalid("{}; give a position or one of: {}",
          name.empty() ? fmt::format("say which {} is meant", kClaimWord<Claim>)
                       : fmt::format("there is no {} {}", kClaimWord<Claim>, quote(name)),
          join(claims, ", ", [&](Id<Claim> id) { return quote(callersName(model(), options_.entry, id)); }));
}
template InputId Draft::claim<Input>(std::string_view) const;
template OutputId Draft::claim<Output>(std::string_view) const;

std::vector<ObjectId> Draft::tensors(std::string_view names) {
  if (!names.empty() && !find(names, EntityKind::Object).empty()) return {tensor(names)};
  std::vector<ObjectId> objects;
  for (const std::string_view name : split(names, ",")) {
    const ObjectId object = tensor(trimmed(name));
    if (std::ranges::count(objects, object) == 0) objects.push_back(object);
  }
  return objects;
}

void Draft::requireOwnInterface() const {
  for (const Module& caller : model().modules()) {
    for (const OpId op : caller.all<Op>()) {
      if (std::ranges::count(calledModules(caller[op].attributes), options_.entry) > 0)
        invalid("{} calls subgraph {}, and relies on its inputs and outputs", describe(caller, op),
                options_.entry.value);
    }
  }
}

void Draft::removeDead() { passes::removeDead().run(context_); }

void Draft::followShapes() {
  requireSound(model());
  settleShapes(context_, false);
}

void Draft::fixShapes(std::map<std::size_t, Shape> inputShapes) {
  options_.inputShapes = std::move(inputShapes);
  settleShapes(context_, true);
}

void declineEdit(PassContext& context, const Module& module, std::string reason) {
  if (!module.blocks().empty()) context.rewriter.decline({module.id(), module.blocks().front()}, std::move(reason));
}

void EditPass::run(PassContext& context) const {
  if (context.arguments.spelling().empty()) return;
  Draft draft(context);
  std::string reason = apply(draft);
  if (!draft.isChanged()) return declineEdit(context, draft.module(), std::move(reason));
  followInterface(context.model(), draft);
  requireSound(draft.model());
  replaceModel(context.rewriter, draft.model(), draft.module().id(), std::move(reason));
}

}  // namespace passlens::passes
