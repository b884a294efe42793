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

using Wires = std::vector<Wire>;

/// An Unpack may have thousands of results, and a concatenation's bag thousands of views, so it searches the fewer.
ObjectId objectWritten(const CardGraph& graph, EntityRef writer, BagId bag) {
  const Module& module = graph.module();
  const InstrId instr = writer.as<Instr>();
  if (!instr) return {};
  const Eval* eval = safe_cast<Eval>(&module[instr]);
  const bool hasManyResults = eval && eval->results.size() > module.entity().edgesTo(bag).size();
  for (const ObjectId object : hasManyResults ? dependent_objects(module, bag) : objectsWritten(module, instr)) {
    if (graph.access(object).bag == bag && producer(module, object) == instr) return object;
  }
  return {};
}

/// Straight from the instructions and Inputs that give the value.
void addSources(Wires& wires, const CardGraph& graph, const CardGraph::Access& value, InstrId reader) {
  const InstrId maker = value.object ? producer(graph.module(), value.object) : InstrId{};
  for (const EntityRef source : graph.sources(value, reader)) {
    const bool isDirect = source == EntityRef(maker) || source.kind == EntityKind::Input;
    wires.push_back({source, reader, value.entity(), !isDirect});
  }
}

// The op view.

void wireInstrs(Wires& wires, const CardGraph& graph, EntityRef node) {
  const Module& module = graph.module();
  if (const InstrId instr = node.as<Instr>()) {
    for (const CardGraph::Access& value : graph.reads(instr)) addSources(wires, graph, value, instr);
  } else if (const OutputId output = node.as<Output>()) {
    const BagId bag = module[output].bag;
    for (const EntityRef source : graph.sources({{}, bag})) {
      const ObjectId object = objectWritten(graph, source, bag);
      wires.push_back({source, output, object ? EntityRef(object) : bag, object && !coversBag(module, module[object])});
    }
  }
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
void addWrittenViews(Wires& wires, const CardGraph& graph, BagId bag, EntityRef to) {
  for (const EntityRef source : graph.sources({{}, bag}, to.as<Instr>())) {
    const ObjectId object = objectWritten(graph, source, bag);
    const bool fillsOutput =
        to.kind == EntityKind::Output && object && coversBag(graph.module(), graph.module()[object]);
    wires.push_back({object ? object : source, to, bag, source.kind != EntityKind::Input && !fillsOutput});
  }
}

void wireObjects(Wires& wires, const CardGraph& graph, EntityRef node) {
  const Module& module = graph.module();
  if (const InstrId instr = node.as<Instr>()) {
    for (const CardGraph::Access& value : graph.reads(instr)) {
      if (graph.isInline(value.bag)) {
        addSources(wires, graph, value, instr);
      } else if (value.object) {
        wires.push_back({value.object, instr, value.object});
      } else {
        addWrittenViews(wires, graph, value.bag, instr);
      }
    }
    for (const CardGraph::Access& value : graph.writes(instr)) wires.push_back({instr, value.object, value.object});
  } else if (const ObjectId object = node.as<Object>()) {
    if (!producer(module, object)) addWrittenViews(wires, graph, module[object].bag, object);
  } else if (const OutputId output = node.as<Output>()) {
    addWrittenViews(wires, graph, module[output].bag, output);
  }
}

// The bag view.

void wireBags(Wires& wires, const CardGraph& graph, EntityRef node) {
  const Module& module = graph.module();
  if (const InstrId instr = node.as<Instr>()) {
    for (const CardGraph::Access& value : graph.reads(instr)) {
      if (graph.isInline(value.bag)) {
        addSources(wires, graph, value, instr);
      } else {
        wires.push_back({value.bag, instr, value.entity()});
      }
    }
    for (const CardGraph::Access& value : graph.writes(instr)) wires.push_back({instr, value.bag, value.entity()});
  } else if (const InputId input = node.as<Input>()) {
    wires.push_back({input, module[input].bag, module[input].bag});
  } else if (const OutputId output = node.as<Output>()) {
    wires.push_back({module[output].bag, output, module[output].bag});
  }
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

void addLowering(const CardGraph& graph, InstrId id, Card& card) {
  const Module& module = graph.module();
  const Instr& instr = module[id];
  card.colour = instr.backend ? colourOf(*instr.backend) : colourOf(OpCategory::Other);
  if (const Position* position = module.position(id)) card.phase = position->block;
  card.rows.push_back({"back end", instr.backend ? std::string(nameOf(*instr.backend)) : "none"});
  if (!instr.fallbackReason.empty()) card.rows.push_back({"because", nameText(instr.fallbackReason)});
  if (instr.plainKernel) {
    card.rows.push_back({"kernel", "plain, not tuned"});
    card.keywords += "plain kernel\n";
  }
  for (const CardGraph::Access& written : graph.writes(id)) {
    if (const Bag* bag = module.find(written.bag); bag && bag->slot) {
      card.rows.push_back(
          {"arena", fmt::format("{} at {}", storageText(bag->bytes()), bag->slot->offset), written.bag});
    } else if (bag && instr.group && instr.group != id) {
      card.rows.push_back({"arena", "none, stays in the group", written.bag});
    }
  }
}

/// In the order of GraphView.
constexpr std::array kRules{
    ViewRules{.name = "op", .addWires = wireInstrs, .wireLabel = specLabel},
    ViewRules{
        .name = "object",
        .addWires = wireObjects,
        .valueCards = EntityKind::Object,
        .explanation = "Solid cards are objects: tensors, each with its shape and layout. Operators lie between them."},
    ViewRules{.name = "bag",
              .addWires = wireBags,
              .valueCards = EntityKind::Bag,
              .explanation = "Solid cards are bags: blocks of memory, each listing the tensors that share it. "
                             "Operators lie between them."},
    ViewRules{.name = "lowering",
              .addWires = wireInstrs,
              .wireLabel = loweredLabel,
              .extendCard = addLowering,
              .needsLowering = true},
};

/// Without an earlier wiring, all nodes count as affected.
Wiring wireNodes(const CardGraph& graph, const ViewRules& rules, const Wiring* earlier, const EntitySet& affected) {
  const Module& module = graph.module();
  const auto isKept = [&](EntityRef entity) { return earlier && !affected.contains(entity); };
  Wiring wiring;
  if (earlier) {
    constexpr std::size_t kRoomToGrow = 64;
    wiring.nodes.reserve(earlier->nodes.size() + kRoomToGrow);
    wiring.firstWires.reserve(earlier->nodes.size() + kRoomToGrow);
    wiring.wires.reserve(earlier->wires.size() + kRoomToGrow);
  }
  wiring.firstWires.push_back(0);
  const auto addNode = [&](EntityRef node) {
    if (const int place = isKept(node) ? earlier->placeOf[node] : -1; place >= 0) {
      for (int wire = earlier->firstWires[place]; wire < earlier->firstWires[place + 1]; ++wire)
        wiring.wires.push_back(earlier->wires[wire]);
    } else {
      rules.addWires(wiring.wires, graph, node);
    }
    wiring.placeOf.set(node, static_cast<int>(wiring.nodes.size()));
    wiring.nodes.push_back(node);
    wiring.firstWires.push_back(static_cast<int>(wiring.wires.size()));
  };
  const auto addValues = [&]<class Value>(Id<Value> id, const auto& bagOf) {
    for (; id.value < module.idLimit<Value>(); ++id.value) {
      if (isKept(id) ? earlier->placeOf.contains(id) : module.find(id) && !graph.isInSomeCard(bagOf(id))) addNode(id);
    }
  };

  for (const InputId input : module.inputs()) addNode(input);
  for (const InstrId instr : graph.shownInstrs()) addNode(instr);
  if (rules.valueCards == EntityKind::Object) addValues(ObjectId{0}, [&](ObjectId id) { return module[id].bag; });
  if (rules.valueCards == EntityKind::Bag) addValues(BagId{0}, [](BagId id) { return id; });
  for (const OutputId output : module.outputs()) addNode(output);
  return wiring;
}

}  // namespace

Wiring wiringOf(const CardGraph& graph, GraphView view) { return wireNodes(graph, rulesOf(view), nullptr, {}); }

Wiring wiringOf(const CardGraph& graph, GraphView view, const Wiring& earlier, const EntitySet& affected) {
  return wireNodes(graph, rulesOf(view), &earlier, affected);
}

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
