#include "views/panels/EntityPages.h"

#include <set>

#include <fmt/core.h>

#include "core/formats/Archive.h"
#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/ir/Statistics.h"
#include "core/ir/Verifier.h"
#include "core/ops/BuiltinOptions.h"
#include "core/ops/FlexMap.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "core/text/Printer.h"
#include "engine/facts/ArgMeanings.h"
#include "engine/facts/ShownAttributes.h"
#include "engine/inputs/Calls.h"
#include "engine/structure/ClaimGroups.h"
#include "engine/timeline/Stepping.h"
#include "passes/Claims.h"
#include "views/panels/NeedsPage.h"

namespace passlens::views {
namespace {

constexpr std::size_t kMostListed = 40;
constexpr std::int64_t kPreviewValues = 24;

/// Calls write(item) for the first items, and says how many more there are.
template <class Items, class Write>
void listSome(Page& page, const Items& items, Write write) {
  std::size_t count = 0;
  for (const auto& item : items) {
    if (count++ < kMostListed) write(item);
  }
  if (count > kMostListed) page.paragraph(page.faint(fmt::format("and {} more", count - kMostListed)));
}

template <class Value>
std::string firstValues(const std::vector<Value>& values) {
  constexpr std::size_t kMost = 6;
  const std::string text = join(std::span(values).first(std::min(kMost, values.size())), ", ",
                                [](Value value) { return fmt::format("{}", value); });
  return values.size() > kMost ? fmt::format("{}, … ({} in all)", text, values.size()) : text;
}

QString viewLink(const Page& page, const Module& module, EntityRef entity, const View& view) {
  return page.link({module.id(), entity}, shortened(shortName(module, entity))) + "<br>" +
         page.faint(compactSpec(view)) + (view.isQuantized() ? "<br>" + page.faint(quantizationText(view)) : "");
}

class EntityWriter {
public:
  EntityWriter(Page& page, const Model& model, const Module& module) : page_(page), model_(model), module_(module) {}

  void write(EntityRef entity) {
    if (entity.kind == EntityKind::Instr) writeInstr(entity.as<Instr>());
    if (entity.kind == EntityKind::Op) writeOp(module_[entity.as<Op>()]);
    if (entity.kind == EntityKind::Object) writeObject(entity.as<Object>());
    if (entity.kind == EntityKind::Bag) writeBag(module_[entity.as<Bag>()]);
    if (entity.kind == EntityKind::Block) writeBlock(entity.as<Block>());
    if (entity.kind == EntityKind::Input) writeView(module_[entity.as<Input>()], entity);
    if (entity.kind == EntityKind::Output) writeView(module_[entity.as<Output>()], entity);
    std::vector<Edge> owned = edgesFrom(module_, entity);
    std::erase_if(owned, [](const Edge& edge) { return edge.kind == EdgeKind::Def; });  // Listed as outputs.
    writeEdges("Edges from it", owned);
    writeEdges("Edges to it", module_.entity().edgesTo(entity));
  }

private:
  QString linkTo(EntityRef entity) const {
    if (!module_.contains(entity)) return page_.faint(entity ? label(entity) + " (missing)" : "none");
    const Location where{module_.id(), entity};
    if (const Object* object = module_.find(entity.as<Object>())) return viewLink(page_, module_, entity, *object);
    if (const Op* op = module_.find(entity.as<Op>())) {
      const InstrId owner = parent(module_, entity);
      const QString self = page_.link(where, opName(*op));
      return owner ? self + page_.faint(" in ") + linkTo(owner) : self;
    }
    if (const InstrId instr = entity.as<Instr>()) {
      return page_.link(where, operatorTitle(module_, instr) + ' ' + instrTag(module_, instr));
    }
    return page_.link(where, entity.kind == EntityKind::Bag ? label(entity) : shortened(shortName(module_, entity)));
  }

  void linkField(std::string_view key, EntityRef entity) { page_.markupField(page_.faint(key), linkTo(entity)); }

  void writeEdges(std::string_view heading, std::span<const Edge> edges) {
    page_.section(heading, Page::kShortKeys);
    listSome(page_, edges, [&](const Edge& edge) { linkField(nameOf(edge.kind), edge.other); });
  }

  void writeAttributes(const Op& op) {
    const Attributes& attributes = op.attributes;
    page_.section("Attributes", Page::kLongKeys);
    for (const Attribute& attribute : engine::shownAttributes(op.kind, attributes)) {
      if (attribute.name == "fused_activation_function" && valueText(attribute.value) == "NONE")
        continue;  // It is an op of its own.
      const Bytes* bytes = std::get_if<Bytes>(&attribute.value);
      const std::optional<Attributes> decoded = bytes ? decodeFlexMap(bytes->text()) : std::nullopt;
      for (const Attribute& shown : decoded ? decoded->all() : std::span(&attribute, 1)) {
        page_.markupField(page_.faint(printable(shown.name)),
                          Page::coloured(valueText(shown.value), page_.theme().text));
      }
    }
    for (const ModuleId callee : calledModules(attributes)) {
      page_.markupField(page_.faint("calls"), page_.link(Location{callee}, moduleName(model_, callee)));
    }
  }

  void writeOp(const Op& op) {
    page_.field("Operator", opName(op));
    page_.field("Category", nameOf(infoOf(op.kind).category));
    writeAttributes(op);
  }

  void writeOperands(std::string_view heading, const std::vector<ObjectId>& objects,
                     const std::function<const OperandRole*(std::size_t)>& roleOf) {
    constexpr std::size_t kShortRole = 7;
    bool hasShortRoles = true;
    for (std::size_t slot = 0; slot < objects.size(); ++slot)
      hasShortRoles = hasShortRoles && (!roleOf(slot) || roleOf(slot)->name.size() <= kShortRole);
    page_.section(heading, hasShortRoles ? Page::kShortKeys : Page::kUsualKeys);
    std::size_t slot = 0;
    listSome(page_, objects, [&](ObjectId object) {
      const OperandRole* role = roleOf(slot);
      linkField(role && !role->variadic ? std::string(role->name) : std::to_string(slot), object);
      ++slot;
    });
  }

  void writeFusedGroup(InstrId member) {
    page_.section("Runs as one kernel with", Page::kShortKeys);
    const auto position = module_.position(member);
    if (!position) return;
    for (const InstrId other : module_.instrs(position->block)) {
      if (other != member && module_[other].group == module_[member].group) linkField(label(other), other);
    }
  }

  void writeInstr(InstrId id) {
    const Instr& instr = module_[id];
    const Eval* eval = safe_cast<Eval>(&instr);
    const std::optional<Operation> operation = matchOperation(module_, id);
    const OperatorInfo* info = operation ? &infoOf(operation->kind) : nullptr;
    if (info) page_.paragraph(page_.faint(fmt::format("{}, version {}", info->fileName, eval->version)));
    if (instr.origins.size() > 1) page_.field("Made from", "operators " + originsText(instr.origins, kMostListed));
    if (info && operation->activation != Activation::None)
      page_.field("Activation", nameOf(opKindOf(operation->activation)));
    if (const std::int64_t macs = macsOf(module_, id)) page_.field("MACs", countText(macs));
    if (instr.backend) page_.field("Back end", nameOf(*instr.backend));
    page_.field("Fell back because", printable(instr.fallbackReason));
    if (instr.plainKernel) page_.field("Kernel", "plain: its back end has none of its own for this");
    for (const PackedOperand& packed : instr.packed) {
      page_.field("Packed " + printable(packed.name),
                  fmt::format("{} at byte {}", sizeText(packed.data.size()), packed.dataOffset));
    }
    linkField("Block", module_.position(id) ? module_.position(id)->block : BlockId{});
    if (instr.group) writeFusedGroup(id);
    if (eval) writeAttributes(module_[mainOp(module_, *eval)]);
    writeOperands("Inputs", operation ? operation->inputs : objectsRead(module_, id),
                  [&](std::size_t slot) { return info ? info->inputRole(slot) : nullptr; });
    writeOperands("Outputs", objectsWritten(module_, id),
                  [&](std::size_t slot) { return info ? info->outputRole(slot) : nullptr; });
  }

  void writeQuantization(const View& view) {
    const Quantization& quantization = *view.quantization;
    page_.section("Quantisation");
    if (view.isPerChannel()) page_.field("Axis", std::to_string(quantization.axis));
    page_.field("Scale", firstValues(quantization.scales));
    page_.field("Zero point", firstValues(quantization.zeroPoints));
    if (view.isQuantized() && !view.isPerChannel()) {
      const auto real = [&](std::int64_t stored) {
        return view.scale() * (static_cast<double>(stored) - view.zeroPoint());
      };
      page_.field("Real range",
                  fmt::format("{:.5g} to {:.5g}", real(rangeOf(view.type).min), real(rangeOf(view.type).max)));
    }
    page_.field("Recorded min", firstValues(quantization.min));
    page_.field("Recorded max", firstValues(quantization.max));
    if (quantization.blocks) {
      page_.field("Block size", std::to_string(quantization.blocks->blockSize));
      linkField("Block scales", quantization.blocks->scales);
    }
  }

  /// The name in the file comes last, if it is another, since it can fill the page.
  void writeView(const View& view, EntityRef entity) {
    const std::string name = view.name.empty() ? "" : shortName(module_, entity);
    page_.field("Name", name);
    page_.field("Type", specText(view));
    if (!view.isStatic() && view.ranked) page_.field("Nominal shape", shapeText(view.nominalShape()));
    if (const auto bytes = byteSize(view.type, view.count())) {
      page_.field("Size", fmt::format("{} × {} = {}", countText(view.count()), nameOf(view.type), sizeText(*bytes)));
    }
    if (view.quantization) writeQuantization(view);
    if (const auto* strided = std::get_if<Layout::Strided>(&view.layout.form)) {
      page_.section("Layout");
      page_.field("Offset", std::to_string(strided->offset));
      page_.field("Strides", firstValues(strided->strides));
    }
    if (const std::optional<Tensor> value = module_.find(view.bag) ? constantValue(module_, view) : std::nullopt) {
      page_.section("Stored values");
      page_.code(previewText(*value, kPreviewValues), page_.theme().faintText);
    }
    if (name == printable(view.name)) return;
    page_.section("Name in the file");
    page_.code(printable(view.name), page_.theme().faintText);
  }

  void writeObject(ObjectId id) {
    const Object& object = module_[id];
    page_.field("Kind", fmt::format("{}, {}", nameOf(object.kind), layoutName(object)));
    if (object.origins.size() > 1) page_.field("Made from", "tensors " + originsText(object.origins, kMostListed));
    writeView(object, id);
  }

  void writeBag(const Bag& bag) {
    page_.field("Role", nameOf(bag.role));
    page_.field("Elements",
                fmt::format("{} × {}", bag.size == kDynamic ? "?" : std::to_string(bag.size), nameOf(bag.type)));
    page_.field("Size", bag.bytes() ? sizeText(*bag.bytes()) : "known only at run time");
    if (bag.sparsity) page_.field("Sparse", "dense, it takes " + sizeText(byteSize(bag.type, bag.size).value_or(0)));
    page_.field("Encoding", printable(bag.encoding));
    page_.field("From tensors", originsText(bag.origins, kMostListed));
    page_.section("Lowering");
    if (bag.dataOffset) page_.field("GlobalData", fmt::format("at byte {}", *bag.dataOffset));
    if (bag.lowerInfo) {
      page_.field("Written on", bag.lowerInfo->def_backends().text());
      page_.field("Read on", bag.lowerInfo->use_backends().text());
    }
    if (bag.slot) page_.field("Arena", fmt::format("{}, at byte {}", nameOf(bag.slot->backend), bag.slot->offset));
  }

  void writeBlock(BlockId id) {
    if (module_[id].backend) page_.field("Back end", nameOf(*module_[id].backend));
    page_.section("Instructions");
    listSome(page_, module_.instrs(id), [&](InstrId instr) { linkField(label(instr), instr); });
  }

  Page& page_;
  const Model& model_;
  const Module& module_;
};

void writeHeading(Page& page, const Module& module, EntityRef entity) {
  constexpr std::array kKinds{"", "Bag", "Object", "Op", "Instruction", "Block", "Input", "Output"};
  std::string subtitle = fmt::format("{} {}", kKinds[static_cast<int>(entity.kind)], label(entity));
  std::string title = displayName(module, entity);
  if (const Instr* instr = module.find(entity.as<Instr>())) {
    title = operatorTitle(module, entity.as<Instr>());
    if (!instr->origins.empty()) subtitle += " · operator " + originsText(instr->origins);
  } else if (const Object* object = module.find(entity.as<Object>())) {
    title = compactSpec(*object);
    if (!object->origins.empty()) subtitle += " · tensor " + originsText(object->origins);
  } else if (const Op* op = module.find(entity.as<Op>())) {
    title = opName(*op);
  }
  page.title(shortened(title), subtitle, page.theme().text);
}

/// The entity's own, or else that of an instruction's result, which its card is marked for too.
StageDiff::const_iterator changeShownFor(const engine::Snapshot& snapshot, const Location& where) {
  const StageDiff& diff = snapshot.diff.entities;
  if (diff.contains(where) || where.entity.kind != EntityKind::Instr) return diff.find(where);
  for (const ObjectId result : objectsWritten(*snapshot.moduleWith(where), where.entity.as<Instr>())) {
    if (const auto change = diff.find({where.module, result}); change != diff.end()) return change;
  }
  return diff.end();
}

void writeChange(Page& page, const engine::Snapshot& snapshot, const Location& where) {
  const auto change = changeShownFor(snapshot, where);
  if (change == snapshot.diff.entities.end()) return;
  const Theme& theme = page.theme();
  page.paragraph(Page::coloured(
      fmt::format("{} {} {}", symbolOf(change->second).toStdString(), wordFor(change->second),
                  snapshot.base ? "against the base, " + snapshot.baseTitle() : "by " + snapshot.title()),
      theme.ink(theme.colourOf(change->second))));
  if (change->second != DiffKind::Changed) return;
  page.code("- " + printEntity(snapshot.diff.before[where.module], change->first.entity), theme.removed);
  page.code("+ " + printEntity(snapshot.model[where.module], change->first.entity), theme.added);
}

/// Where it came from, what became of it, and which passes left it alone.
void writeHistory(Page& page, const engine::Timeline& timeline, const Location& where) {
  page.section("History");
  listSome(page, engine::historyOf(timeline, where), [&](const engine::HistoryEvent& event) {
    page.paragraph(page.link(widenedAtFailure(timeline, event.moment), engine::momentText(timeline, event.moment)) +
                   ' ' + page.faint(event.what) + "<br>" + Page::coloured(printable(event.reason), page.theme().text));
  });
}

void writeFileBytes(Page& page, const ModelInfo& info, std::uint64_t weightBytes) {
  std::uint64_t metadataBytes = 0;
  for (const Metadata& entry : info.metadata) metadataBytes += entry.data.size();
  const std::uint64_t known = weightBytes + metadataBytes + info.archive.size();
  if (info.format == FileFormat::Coco || known >= info.fileBytes) return;
  const auto part = [&](std::string_view name, std::uint64_t bytes) {
    if (bytes)
      page.bar(Page::coloured(name, page.theme().text), 1.0 * bytes / info.fileBytes, sizeText(bytes),
               page.theme().accent);
  };
  page.section("Bytes of the file");
  part("Weights", weightBytes);
  part("Graph and names", info.fileBytes - known);
  part("Metadata", metadataBytes);
  part("Embedded files", info.archive.size());
}

void writeFileContents(Page& page, const ModelInfo& info) {
  page.section("Metadata", Page::kLongKeys);
  listSome(page, info.metadata, [&](const Metadata& entry) {
    constexpr std::size_t kShort = 64;
    const std::string_view text = entry.data.text().substr(0, entry.data.text().find_last_not_of('\0') + 1);
    const bool isText = text.size() <= kShort && !text.empty() && printable(text) == text;
    page.field(entry.name.empty() ? "unnamed" : printable(entry.name),
               isText ? std::string(text) : sizeText(entry.data.size()));
  });
  page.section("Embedded files", Page::kLongKeys);
  listSome(page, listArchive(info.archive),
           [&](const ArchiveEntry& entry) { page.field(printable(entry.name), sizeText(entry.size)); });
}

/// Whether the model may be asked questions that a malformed one need not survive.
bool hasSoundModel(const engine::Snapshot& snapshot) {
  const std::vector<engine::Stage>& stages = snapshot.timeline->stages;
  // A model is shown at once, before the timeline that verifies it is there.
  if (stages.size() == 1) return !hasErrors(stages[0].diagnostics) && !hasErrors(verify(snapshot.model));
  // Within a pass, the errors that it repairs may still be there.
  return !hasErrors(snapshot.stage().diagnostics) &&
         !(snapshot.rewrite() && hasErrors(stages[snapshot.step.stage - 1].diagnostics));
}

template <class Claim>
void writeClaims(Page& page, const Model& model, const Module& module, std::span<const ArgNotes> notes,
                 std::span<const engine::OutputRole> roles) {
  const std::vector<Id<Claim>>& ids = passes::claimsOf<Claim>(module.outline());
  const engine::ClaimGroups<Claim> groups(model, module.id());
  page.section(passes::kIsInput<Claim> ? "Inputs" : "Outputs");
  listSome(page, groups.listed(), [&](std::size_t position) {
    const Id<Claim> id = ids[position];
    if (const engine::ClaimGroup* group = groups.groupAt(position)) {
      std::map<std::string, std::size_t> specs;
      for (const std::size_t member : group->positions) ++specs[compactSpec(module[ids[member]])];
      QString markup = page.link({module.id(), id}, shortened(group->title)) + ' ' +
                       page.faint(counted(group->positions.size(), passes::kClaimWord<Claim>));
      for (std::size_t shown = 0; const auto& [spec, count] : specs) {
        if (shown++ < kMostListed) markup += "<br>" + page.faint(fmt::format("{} of {}", count, spec));
      }
      return page.paragraph(markup);
    }
    QString markup = viewLink(page, module, id, module[id]);
    const std::string called = passes::callersName(model, module.id(), id);
    if (called != module[id].name && called != label(id))
      markup += "<br>" + page.faint(shortened(printable(called)) + " in the signature");
    if (!roles.empty() && !roles[position].name.empty())
      markup += "<br>" + Page::coloured(capitalised(roles[position].text()), page.theme().text);
    for (const std::string& line : engine::notesText(notes[position])) markup += "<br>" + page.faint(line);
    page.paragraph(markup);
  });
}

void writeInterface(Page& page, const Model& model, const Module& module, bool isSound) {
  const DecodedMetadata metadata = decodeMetadata(model, module.id());
  const bool hasRoles = isSound && std::ranges::count(engine::entriesOf(model), module.id()) > 0;
  writeClaims<Input>(page, model, module, metadata.inputs, {});
  writeClaims<Output>(page, model, module, metadata.outputs,
                      hasRoles ? engine::outputRolesOf(model, module.id()) : std::vector<engine::OutputRole>());
}

/// A group stands for all its members.
template <class Claim>
std::string entryNames(const Model& model, ModuleId module, const std::vector<Signature::Entry<Claim>>& entries) {
  std::map<Id<Claim>, std::string> titles;
  if (module.value < model.modules().size()) {
    const engine::ClaimGroups<Claim> groups(model, module);
    for (const engine::ClaimGroup& group : groups.all()) {
      for (const std::size_t position : group.positions)
        titles[passes::claimsOf<Claim>(model[module].outline())[position]] = group.title;
    }
  }
  std::vector<std::string> names;
  std::set<std::string> listedGroups;
  for (const auto& [name, arg] : entries) {
    const auto title = titles.find(arg);
    if (title == titles.end()) {
      names.push_back(printable(name));
    } else if (listedGroups.insert(title->second).second) {
      names.push_back(title->second);
    }
  }
  return join(names, ", ");
}

void writeOperatorCounts(Page& page, const std::map<std::string, std::size_t>& byName) {
  std::vector<std::pair<std::string, std::size_t>> counts(byName.begin(), byName.end());
  std::ranges::stable_sort(counts, std::greater(), [](const auto& entry) { return entry.second; });
  page.section("Operators");
  listSome(page, counts, [&](const auto& entry) {
    const std::optional<OpKind> kind = opKindNamed(entry.first);
    page.bar(Page::coloured(entry.first, page.theme().text), 1.0 * entry.second / counts[0].second,
             std::to_string(entry.second), colourOf(kind ? infoOf(*kind).category : OpCategory::Other));
  });
}

void writeEntryPoints(Page& page, const Model& model) {
  page.section("Signatures");
  listSome(page, model.info().signatures, [&](const Signature& signature) {
    const auto names = [&](const auto& entries) { return entryNames(model, signature.module, entries); };
    page.paragraph(page.link(Location{signature.module}, printable(signature.key)) + "<br>" +
                   page.faint(fmt::format("({}) → ({})", names(signature.inputs), names(signature.outputs))));
  });
  if (model.modules().size() < 2) return;
  page.section("Subgraphs");
  listSome(page, model.modules(), [&](const Module& module) {
    page.markupField(page.faint(std::to_string(module.id().value)),
                     page.link(Location{module.id()}, moduleName(model, module.id())));
  });
}

/// A malformed model may refuse a question; what was written before it still stands.
QString writePage(const Theme& theme, const std::function<void(Page&)>& write) {
  Page page(theme);
  try {
    write(page);
  } catch (const std::exception& error) {
    page.paragraph(Page::coloured(error.what(), theme.error));
  }
  return std::move(page).html();
}

}  // namespace

QString entityPage(const engine::Snapshot& snapshot, const Location& where, const Theme& theme) {
  return writePage(theme, [&](Page& page) {
    if (const Module* module = snapshot.moduleWith(where)) {
      writeHeading(page, *module, where.entity);
      for (const Diagnostic& diagnostic : snapshot.diagnostics()) {
        const QColor colour = diagnostic.severity == Severity::Error ? theme.error : theme.ink(theme.changed);
        if (diagnostic.where == where) page.paragraph(Page::coloured(diagnostic.message, colour));
      }
      writeChange(page, snapshot, where);
      EntityWriter(page, snapshot.model, *module).write(where.entity);
      page.section("Text form");
      page.code(printEntity(*module, where.entity), theme.faintText);
    } else {
      page.title(label(where.entity), "Not in this stage", theme.faintText);
    }
    writeHistory(page, *snapshot.timeline, where);
  });
}

QString modelPage(const engine::Snapshot& snapshot, ModuleId module, const Theme& theme) {
  return writePage(theme, [&](Page& page) {
    const Model& model = snapshot.model;
    const ModelInfo& info = model.info();
    const bool hasModule = module.value < model.modules().size();
    page.title(model.modules().size() > 1 ? moduleName(model, module) : "Model",
               fmt::format("{} · {}", nameOf(info.format), sizeText(info.fileBytes)), theme.text);
    page.field("Description", printable(info.description));
    const ModelStatistics statistics = snapshot.tracker->statisticsOf(model);
    page.field("Instructions", std::to_string(statistics.instrs));
    page.field("MACs", countText(statistics.macs));
    page.field("Weights", sizeText(statistics.weightBytes));
    if (statistics.arenaBytes) page.field("PassLens's own arena", sizeText(statistics.arenaBytes));
    const bool isSound = hasSoundModel(snapshot);
    const engine::RuntimeNeeds needs = isSound ? engine::runtimeNeedsOf(model) : engine::RuntimeNeeds();
    // Only saving gives the operators of a later stage their versions.
    const bool isAsOpened = snapshot.step.stage == 0;
    if (isAsOpened) page.field("Least runtime", needs.leastRuntimeText());
    writeObstacles(page, model, needs);
    if (hasModule) {
      writeInterface(page, model, model[module], isSound);
      writeOperatorCounts(page, withCompositesNamed(snapshot.tracker->operatorCounts(model, module), model[module]));
    }
    writeEntryPoints(page, model);
    if (isAsOpened) {
      writeVersions(page, needs);
      writeFileBytes(page, info, statistics.weightBytes);
    }
    writeModelNotes(page, decodeMetadata(model, ModuleId{0}));
    writeFileContents(page, info);
  });
}

}  // namespace passlens::views
