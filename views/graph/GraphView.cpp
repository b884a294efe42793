#include "views/graph/GraphView.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "views/Theme.h"
#include "views/graph/Card.h"

namespace passlens::views {
namespace {

/// Inputs, instructions, the view's values and Outputs, with no wires yet.
Wiring withNodes(const Flow& flow, const std::vector<EntityRef>& values = {}) {
  const Module& module = flow.module();
  std::vector<EntityRef> nodes(module.inputs().begin(), module.inputs().end());
  nodes.insert(nodes.end(), flow.shownInstrs().begin(), flow.shownInstrs().end());
  nodes.insert(nodes.end(), values.begin(), values.end());
  nodes.insert(nodes.end(), module.outputs().begin(), module.outputs().end());
  return {std::move(nodes)};
}

bool isInSomeCard(const Flow& flow, BagId bag) {
  return flow.isInline(bag) && (hasReaders(flow.module(), bag) || isOutput(flow.module(), bag));
}

/// An Unpack may have thousands of results, and a concatenation's bag thousands of views, so it searches the fewer.
ObjectId objectWritten(const Flow& flow, EntityRef writer, BagId bag) {
  const Module& module = flow.module();
  const InstrId instr = writer.as<Instr>();
  if (!instr) return {};
  const Eval* eval = safe_cast<Eval>(&module[instr]);
  const bool hasManyResults = eval && eval->results.size() > module.entity().edgesTo(bag).size();
  for (const ObjectId object : hasManyResults ? dependent_objects(module, bag) : objectsWritten(module, instr)) {
    if (flow.access(object).bag == bag && producer(module, object) == instr) return object;
  }
  return {};
}

/// Straight from the instructions and Inputs that give the value.
void addSources(Wiring& wiring, const Flow& flow, const Flow::Access& value, InstrId reader) {
  const InstrId maker = value.object ? producer(flow.module(), value.object) : InstrId{};
  for (const EntityRef source : flow.sources(value, reader)) {
    const bool isDirect = source == EntityRef(maker) || source.kind == EntityKind::Input;
    wiring.wires.push_back({source, reader, value.entity(), !isDirect});
  }
}

// The op view.

Wiring wireInstrs(const Flow& flow) {
  const Module& module = flow.module();
  Wiring wiring = withNodes(flow);
  for (const InstrId instr : flow.shownInstrs()) {
    for (const Flow::Access& value : flow.reads(instr)) addSources(wiring, flow, value, instr);
  }
  for (const OutputId output : module.outputs()) {
    const BagId bag = module[output].bag;
    for (const EntityRef source : flow.sources({{}, bag})) {
      const ObjectId object = objectWritten(flow, source, bag);
      wiring.wires.push_back(
          {source, output, object ? EntityRef(object) : bag, object && !coversBag(module, module[object])});
    }
  }
  return wiring;
}

const View* carriedView(const Module& module, const Wire& wire) {
  if (const Object* object = module.find(wire.carried.as<Object>())) return object;
  return module.find(wire.to.as<Output>());
}

std::string specLabel(const Module& module, const Wire& wire) {
  const View* value = carriedView(module, wire);
  return value ? compactSpec(*value) : label(wire.carried);
}

// The object view.

/// From the objects through which a bag is written, where it has any.
void addWrittenViews(Wiring& wiring, const Flow& flow, BagId bag, EntityRef to) {
  for (const EntityRef source : flow.sources({{}, bag}, to.as<Instr>())) {
    const ObjectId object = objectWritten(flow, source, bag);
    const bool fillsOutput = to.kind == EntityKind::Output && object && coversBag(flow.module(), flow.module()[object]);
    wiring.wires.push_back({object ? object : source, to, bag, source.kind != EntityKind::Input && !fillsOutput});
  }
}

Wiring wireObjects(const Flow& flow) {
  const Module& module = flow.module();
  std::vector<ObjectId> objects = module.all<Object>();
  std::erase_if(objects, [&](ObjectId object) { return isInSomeCard(flow, module[object].bag); });
  Wiring wiring = withNodes(flow, {objects.begin(), objects.end()});
  for (const InstrId instr : flow.shownInstrs()) {
    for (const Flow::Access& value : flow.reads(instr)) {
      if (flow.isInline(value.bag)) {
        addSources(wiring, flow, value, instr);
      } else if (value.object) {
        wiring.wires.push_back({value.object, instr, value.object});
      } else {
        addWrittenViews(wiring, flow, value.bag, instr);
      }
    }
    for (const Flow::Access& value : flow.writes(instr)) wiring.wires.push_back({instr, value.object, value.object});
  }
  for (const ObjectId object : objects) {
    if (!producer(module, object)) addWrittenViews(wiring, flow, module[object].bag, object);
  }
  for (const OutputId output : module.outputs()) addWrittenViews(wiring, flow, module[output].bag, output);
  return wiring;
}

// The bag view.

Wiring wireBags(const Flow& flow) {
  const Module& module = flow.module();
  std::vector<BagId> bags = module.all<Bag>();
  std::erase_if(bags, [&](BagId bag) { return isInSomeCard(flow, bag); });
  Wiring wiring = withNodes(flow, {bags.begin(), bags.end()});
  for (const InstrId instr : flow.shownInstrs()) {
    for (const Flow::Access& value : flow.reads(instr)) {
      if (flow.isInline(value.bag)) {
        addSources(wiring, flow, value, instr);
      } else {
        wiring.wires.push_back({value.bag, instr, value.entity()});
      }
    }
    for (const Flow::Access& value : flow.writes(instr)) wiring.wires.push_back({instr, value.bag, value.entity()});
  }
  for (const InputId input : module.inputs()) wiring.wires.push_back({input, module[input].bag, module[input].bag});
  for (const OutputId output : module.outputs())
    wiring.wires.push_back({module[output].bag, output, module[output].bag});
  return wiring;
}

// The lowering view.

std::string loweredLabel(const Module& module, const Wire& wire) {
  std::string text = specLabel(module, wire);
  const View* value = carriedView(module, wire);
  if (const Bag* bag = value ? module.find(value->bag) : nullptr; bag && bag->lowerInfo) {
    const OperandLowerInfo& info = *bag->lowerInfo;
    const BackendSet& written = info.def_backends();
    const BackendSet& read = info.use_backends();
    if (!written.empty() && !read.empty()) text += fmt::format("  {} → {}", written.text(), read.text());
  }
  return text;
}

void addLowering(const Flow& flow, InstrId id, Card& card) {
  const Module& module = flow.module();
  const Instr& instr = module[id];
  card.colour = instr.backend ? colourOf(*instr.backend) : colourOf(OpCategory::Other);
  if (const Position* position = module.position(id)) card.phase = position->block;
  card.rows.push_back({"back end", instr.backend ? std::string(nameOf(*instr.backend)) : "none"});
  if (!instr.fallbackReason.empty()) card.rows.push_back({"because", nameText(instr.fallbackReason)});
  for (const Flow::Access& written : flow.writes(id)) {
    if (const Bag* bag = module.find(written.bag); bag && bag->slot) {
      card.rows.push_back(
          {"arena", fmt::format("{} at {}", storageText(bag->bytes()), bag->slot->offset), written.bag});
    }
  }
}

/// In the order of GraphView.
constexpr std::array kRules{
    ViewRules{.name = "op", .wiring = wireInstrs, .wireLabel = specLabel},
    ViewRules{.name = "object", .wiring = wireObjects, .valueCards = EntityKind::Object},
    ViewRules{.name = "bag", .wiring = wireBags, .valueCards = EntityKind::Bag},
    ViewRules{.name = "lowering",
              .wiring = wireInstrs,
              .wireLabel = loweredLabel,
              .extendCard = addLowering,
              .needsLowering = true},
};

}  // namespace

const ViewRules& rulesOf(GraphView view) { return kRules.at(static_cast<std::size_t>(view)); }

std::vector<std::string> graphViewNames() {
  std::vector<std::string> names;
  names.reserve(kRules.size());
  for (const ViewRules& rules : kRules) names.emplace_back(rules.name);
  return names;
}

GraphView graphViewNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kRules, name, &ViewRules::name);
  if (found == kRules.end()) invalid("there is no view {}; choose from {}", quote(name), join(graphViewNames(), ", "));
  return static_cast<GraphView>(found - kRules.begin());
}

}  // namespace passlens::views
