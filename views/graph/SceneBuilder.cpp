#include <algorithm>
#include <future>
#include <set>
#include <thread>

#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "views/Theme.h"
#include "views/graph/Scene.h"

namespace passlens::views {
namespace {

/// Which entities get a card in a view, and what joins them.
class Wiring {
public:
  struct Wire {
    EntityRef from;
    EntityRef to;
    EntityRef carried;
    bool indirect = false;
  };

  Wiring(const Flow& flow, GraphView view) : flow_(flow), module_(flow.module()), view_(view) {
    nodes.assign(module_.inputs().begin(), module_.inputs().end());
    for (const InstrId instr : flow.instrs()) {
      if (!flow.isFolded(instr)) addInstr(instr);
    }
    if (view == GraphView::Object) addObjects();
    if (view == GraphView::Bag) addBags();
    for (const OutputId output : module_.outputs()) addOutput(output);
  }

  std::vector<EntityRef> nodes;
  std::vector<Wire> wires;

private:
  void addSources(const Flow::Access& value, EntityRef to) {
    const InstrId maker = value.object ? producer(module_, value.object) : InstrId{};
    for (const EntityRef source : flow_.sources(value, to.as<Instr>())) {
      const bool isDirect = source == EntityRef(maker) || source.kind == EntityKind::Input;
      wires.push_back({source, to, value.entity(), !isDirect});
    }
  }

  /// From the objects through which a bag is written, where it has any.
  void addWrittenViews(BagId bag, EntityRef to) {
    for (const EntityRef source : flow_.sources({{}, bag}, to.as<Instr>())) {
      const ObjectId object = objectWritten(source, bag);
      const bool isDirect = source.kind == EntityKind::Input || (to.kind == EntityKind::Output && covers(object));
      wires.push_back({object ? object : source, to, bag, !isDirect});
    }
  }

  ObjectId objectWritten(EntityRef writer, BagId bag) const {
    if (const InstrId instr = writer.as<Instr>()) {
      for (const Flow::Access& written : flow_.writes(instr)) {
        if (written.bag == bag) return written.object;
      }
    }
    return {};
  }

  bool covers(ObjectId object) const { return object && coversBag(module_, module_[object]); }

  void addInstr(InstrId instr) {
    nodes.emplace_back(instr);
    for (const Flow::Access& value : flow_.reads(instr)) {
      if (view_ == GraphView::Op || view_ == GraphView::Lowering || flow_.isInline(value.bag)) {
        addSources(value, instr);
      } else if (view_ == GraphView::Bag) {
        wires.push_back({value.bag, instr, value.entity()});
      } else if (value.object) {
        wires.push_back({value.object, instr, value.object});
      } else {
        addWrittenViews(value.bag, instr);
      }
    }
    for (const Flow::Access& value : flow_.writes(instr)) {
      if (view_ == GraphView::Object) wires.push_back({instr, value.object, value.object});
      if (view_ == GraphView::Bag) wires.push_back({instr, value.bag, value.entity()});
    }
  }

  bool isInSomeCard(BagId bag) const {
    return flow_.isInline(bag) && (hasReaders(module_, bag) || isOutput(module_, bag));
  }

  void addObjects() {
    for (const ObjectId object : module_.all<Object>()) {
      const BagId bag = module_[object].bag;
      if (isInSomeCard(bag)) continue;
      nodes.emplace_back(object);
      if (!producer(module_, object)) addWrittenViews(bag, object);
    }
  }

  void addBags() {
    for (const BagId bag : module_.all<Bag>()) {
      if (!isInSomeCard(bag)) nodes.emplace_back(bag);
    }
    for (const InputId input : module_.inputs()) wires.push_back({input, module_[input].bag, module_[input].bag});
  }

  void addOutput(OutputId output) {
    nodes.emplace_back(output);
    const BagId bag = module_[output].bag;
    if (view_ == GraphView::Bag) {
      wires.push_back({bag, output, bag});
    } else if (view_ == GraphView::Object) {
      addWrittenViews(bag, output);
    } else {
      for (const EntityRef source : flow_.sources({{}, bag})) {
        const ObjectId object = objectWritten(source, bag);
        wires.push_back({source, output, object ? EntityRef(object) : bag, object && !covers(object)});
      }
    }
  }

  const Flow& flow_;
  const Module& module_;
  GraphView view_;
};

std::string wireLabel(const Module& module, const Wiring::Wire& wire, GraphView view) {
  if (view == GraphView::Object || view == GraphView::Bag) return {};
  const View* value = module.find(wire.carried.as<Object>());
  if (!value) value = module.find(wire.to.as<Output>());
  if (!value) return label(wire.carried);
  std::string text = compactSpec(*value);
  const Bag* bag = module.find(value->bag);
  if (view == GraphView::Lowering && bag && bag->lowerInfo) {
    const auto& [written, read] = *bag->lowerInfo;
    if (!written.empty() && !read.empty()) {
      text += fmt::format("  {} → {}", written.text(), read.text());
    }
  }
  return text;
}

/// Cards are most of the work, so those of a large module are shared out among the processors.
std::vector<Card> makeCards(const Scene& scene, const Flow& flow, const StageDiff& diff,
                            const std::vector<EntityRef>& nodes, const std::stop_token& stop) {
  constexpr std::size_t kLeastShare = 2000;
  const std::size_t workers = std::min<std::size_t>(nodes.size() / kLeastShare, std::thread::hardware_concurrency());
  std::vector<Card> cards(nodes.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < nodes.size() && !stop.stop_requested(); index = next++)
      cards[index] = makeCard(scene.model, flow, scene.view, diff, nodes[index]);
  };
  std::vector<std::future<void>> others;
  for (std::size_t worker = 1; worker < workers; ++worker) others.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& other : others) other.get();
  throwIfStopped(stop);
  return cards;
}

void addCard(Scene& scene, Card card) {
  scene.cardOf[card.entity] = static_cast<int>(scene.cards.size());
  scene.cards.push_back(std::move(card));
}

std::optional<Arrow> arrowFor(const Scene& scene, const Wiring::Wire& wire) {
  const auto from = scene.cardOf.find(wire.from);
  const auto to = scene.cardOf.find(wire.to);
  if (from == scene.cardOf.end() || to == scene.cardOf.end()) return std::nullopt;
  return Arrow{from->second, to->second, wire.carried, wire.indirect};
}

/// Adds the removed cards with the arrows that they had, so that they stay where they were.
void addGhosts(Scene& scene, const StepDiff& diff) {
  const auto isRemoval = [&](const auto& entry) {
    return entry.first.module == scene.module && entry.second == DiffKind::Removed;
  };
  if (std::ranges::none_of(diff.entities, isRemoval)) return;
  const Flow flow(diff.before[scene.module]);
  const Wiring wiring(flow, scene.view);
  const int firstGhost = static_cast<int>(scene.cards.size());
  for (const EntityRef node : wiring.nodes) {
    if (scene.model[scene.module].contains(node)) continue;
    addCard(scene, makeCard(diff.before, flow, scene.view, {}, node));
    scene.cards.back().mark = DiffKind::Removed;
  }
  std::vector<bool> rejoins(scene.cards.size());
  for (const Wiring::Wire& wire : wiring.wires) {
    std::optional<Arrow> arrow = arrowFor(scene, wire);
    if (!arrow || std::max(arrow->from, arrow->to) < firstGhost) continue;
    // Its other readers have live arrows that say the same.
    if (arrow->to < firstGhost && rejoins[arrow->from]) continue;
    if (arrow->to < firstGhost) rejoins[arrow->from] = true;
    arrow->ghost = true;
    scene.arrows.push_back(*arrow);
  }
}

/// Leaves each value one label, on the arrow that leaves most nearly straight down, and none that would cover another.
void thinLabels(Scene& scene) {
  std::vector<QRectF> rects;
  std::vector<std::pair<double, int>> candidates;  // By their slant.
  for (int arrow = 0; arrow < scene.arrows.size(); ++arrow) {
    const QRectF& rect = rects.emplace_back(scene.labelRect(arrow));
    const QRectF& source = scene.geometry.boxes[scene.arrows[arrow].from];
    if (!rect.isNull()) candidates.emplace_back(std::abs(rect.center().x() - source.center().x()), arrow);
  }
  std::ranges::sort(candidates);
  std::multimap<double, QRectF> kept;  // By their tops.
  std::set<std::pair<int, EntityRef>> labelled;
  for (const auto& candidate : candidates) {
    Arrow& arrow = scene.arrows[candidate.second];
    const QRectF& rect = rects[candidate.second];
    const auto coversLabel = [&](const auto& other) { return other.second.intersects(rect); };
    const auto coversCard = [&](int card) { return scene.geometry.boxes[card].intersects(rect); };
    if (std::any_of(kept.lower_bound(rect.top() - rect.height()), kept.upper_bound(rect.bottom()), coversLabel) ||
        std::ranges::any_of(scene.cardIndex.near(rect.top(), rect.bottom()), coversCard) ||
        !labelled.emplace(arrow.from, arrow.entity).second) {
      arrow.label.clear();
    } else {
      kept.emplace(rect.top(), rect);
    }
  }
}

std::string stubLabel(const Scene& scene, const layout::Stub& stub) {
  if (stub.links.size() > 1) return fmt::format("{} {} places", stub.outgoing ? "to" : "from", stub.links.size());
  const Arrow& arrow = scene.arrows[stub.links[0]];
  const Card& other = scene.cards[stub.outgoing ? arrow.to : arrow.from];
  return other.style == Card::Style::Terminal ? other.title : other.title + ' ' + other.tag;
}

void addPhaseBands(Scene& scene) {
  const Module& module = scene.model[scene.module];
  std::unordered_map<BlockId, std::size_t> numbers;
  for (const BlockId block : module.blocks()) numbers.emplace(block, numbers.size());
  BlockId current;
  for (const int index : scene.cardIndex.all()) {
    const Card& card = scene.cards[index];
    const Block* block = module.find(card.phase);
    if (!block || !block->backend || card.mark == DiffKind::Removed) continue;
    if (card.phase != std::exchange(current, card.phase)) {
      scene.bands.push_back(
          {{}, fmt::format("phase {} · {}", numbers[current], nameOf(*block->backend)), colourOf(*block->backend)});
    }
    scene.bands.back().box |= scene.geometry.boxes[index].adjusted(-130, -12, 60, 12);
  }
}

void place(Scene& scene, const std::stop_token& stop) {
  layout::Graph graph;
  for (const Card& card : scene.cards) graph.boxes.push_back(metrics::sizeOf(card));
  for (const Arrow& arrow : scene.arrows) graph.links.push_back({arrow.from, arrow.to});
  scene.geometry = layout::arrange(graph, {}, stop);

  for (const layout::Route& route : scene.geometry.routes) {
    QRectF& bounds = scene.arrowBounds.emplace_back();
    for (const QPointF& point : route) bounds |= QRectF(point, QSizeF(1, 1));
  }
  std::vector<QRectF> stubBounds;
  for (const layout::Stub& stub : scene.geometry.stubs) {
    stubBounds.push_back(stub.box | scene.geometry.boxes[stub.node]);
    scene.stubLabels.push_back(stubLabel(scene, stub));
  }
  scene.cardIndex = HeightIndex(scene.geometry.boxes);
  scene.arrowIndex = HeightIndex(scene.arrowBounds);
  scene.stubIndex = HeightIndex(stubBounds);
}

}  // namespace

Scene buildScene(const Model& model, ModuleId module, GraphView view, const StepDiff& diff, const Folding& folding,
                 const std::stop_token& stop) {
  Scene scene{model, module, view};
  if (module.value >= model.modules().size()) return scene;
  const Flow flow(model[module]);
  const Wiring wiring(flow, view);
  scene.cards = makeCards(scene, flow, diff.entities, wiring.nodes, stop);
  scene.cardOf.reserve(2 * wiring.nodes.size());
  for (int card = 0; const EntityRef node : wiring.nodes) scene.cardOf[node] = card++;
  scene.arrows.reserve(wiring.wires.size());
  for (const Wiring::Wire& wire : wiring.wires) {
    if (std::optional<Arrow> arrow = arrowFor(scene, wire)) {
      arrow->label = wireLabel(model[module], wire, view);
      scene.arrows.push_back(std::move(*arrow));
    }
  }
  foldCards(scene, folding);
  addGhosts(scene, diff);
  if (folding.isolation) isolateCards(scene, *folding.isolation);
  place(scene, stop);
  thinLabels(scene);
  addPhaseBands(scene);
  for (const PhaseBand& band : scene.bands) scene.geometry.bounds |= band.box;

  for (const int index : scene.cardIndex.all()) {
    if (scene.cards[index].mark) scene.changed.push_back(index);
    for (const CardRow& row : scene.cards[index].rows) {
      if (row.entity) scene.cardOf.try_emplace(row.entity, index);
    }
  }
  return scene;
}

}  // namespace passlens::views
