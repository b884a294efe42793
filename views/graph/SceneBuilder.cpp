#include <algorithm>
#include <unordered_map>

#include <fmt/core.h>

#include "views/Theme.h"
#include "views/graph/Scene.h"

namespace passlens::views {
namespace {

std::optional<Arrow> arrowFor(const Scene& scene, const Wire& wire) {
  const Arrow arrow{scene.cardOf[wire.from], scene.cardOf[wire.to], wire.carried, wire.indirect};
  return arrow.from < 0 || arrow.to < 0 ? std::nullopt : std::optional(arrow);
}

void addArrows(Scene& scene) {
  const auto labelOf = rulesOf(scene.view).wireLabel;
  scene.arrows.reserve(scene.deck->wiring.wires.size());
  for (const Wire& wire : scene.deck->wiring.wires) {
    if (std::optional<Arrow> arrow = arrowFor(scene, wire)) {
      if (labelOf) arrow->label = labelOf(scene.model[scene.module], wire);
      scene.arrows.push_back(std::move(*arrow));
    }
  }
}

/// Adds the removed cards with the arrows that they had, so that they stay where they were.
void addGhosts(Scene& scene, const Model& before, SharedDeck earlier) {
  const Module& module = scene.model[scene.module];
  const auto isGone = [&](const auto& mark) {
    return mark.second == DiffKind::Removed && !module.contains(mark.first);
  };
  if (std::ranges::none_of(scene.deck->marks, isGone)) return;
  if (!earlier || !earlier->isWiredAs(before[scene.module], scene.view))
    earlier = std::make_shared<Deck>(before, scene.module, scene.view);

  const int firstGhost = static_cast<int>(scene.cards.size());
  for (const EntityRef node : earlier->wiring.nodes) {
    if (scene.cardOf.contains(node) || module.contains(node)) continue;
    Card ghost = makeCard(before, earlier->flow, scene.view, {}, node);
    ghost.mark = DiffKind::Removed;
    scene.cardOf.set(node, static_cast<int>(scene.cards.size()));
    scene.cards.shared.push_back(std::make_shared<Card>(std::move(ghost)));
  }
  std::vector<bool> rejoins(scene.cards.size());
  for (const Wire& wire : earlier->wiring.wires) {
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
/// `row` holds arrows whose labels share no height with any others.
void thinLabelRow(Scene& scene, const std::vector<QRectF>& rects, std::vector<int>& row) {
  const auto slantOf = [&](int arrow) {
    const QRectF& source = scene.geometry.boxes[scene.arrows[arrow].from];
    return std::pair(std::abs(rects[arrow].center().x() - source.center().x()), arrow);
  };
  std::ranges::sort(row, {}, slantOf);
  for (auto next = row.begin(); next != row.end(); ++next) {
    Arrow& arrow = scene.arrows[*next];
    const QRectF& rect = rects[*next];
    const auto displaces = [&](int index) {
      const Arrow& other = scene.arrows[index];
      const bool saysTheSame = other.from == arrow.from && other.entity == arrow.entity;
      return !other.label.empty() && (saysTheSame || rects[index].intersects(rect));
    };
    const auto isCovered = [&](int card) { return scene.geometry.boxes[card].intersects(rect); };
    if (std::any_of(row.begin(), next, displaces) ||
        std::ranges::any_of(scene.cardIndex.near(rect.top(), rect.bottom()), isCovered)) {
      arrow.label.clear();
    }
  }
}

void thinLabels(Scene& scene) {
  std::vector<QRectF> rects;
  rects.reserve(scene.arrows.size());
  for (int arrow = 0; arrow < scene.arrows.size(); ++arrow) rects.push_back(scene.labelRect(arrow));
  const HeightIndex labels(rects);
  std::vector<int> row;
  for (const int arrow : labels.all()) {
    if (!row.empty() && rects[arrow].top() >= rects[row.back()].bottom()) {
      thinLabelRow(scene, rects, row);
      row.clear();
    }
    row.push_back(arrow);
  }
  thinLabelRow(scene, rects, row);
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
  stubBounds.reserve(scene.geometry.stubs.size());
  for (const layout::Stub& stub : scene.geometry.stubs)
    stubBounds.push_back(stub.box | scene.geometry.boxes[stub.node]);
  scene.cardIndex = HeightIndex(scene.geometry.boxes);
  scene.arrowIndex = HeightIndex(scene.arrowBounds);
  scene.stubIndex = HeightIndex(stubBounds);
}

}  // namespace

Scene buildScene(const Model& model, ModuleId module, GraphView view, const engine::StepDiff& diff,
                 const Folding& folding, const std::stop_token& stop, const SharedDeck& earlier) {
  Scene scene{model, module, view};
  if (module.value >= model.modules().size()) return scene;
  scene.deck = makeDeck(model, module, view, diff.entities, earlier, stop);
  scene.cards = scene.deck->cards;
  scene.cardOf = scene.deck->cardOf;
  addArrows(scene);
  foldCards(scene, folding);
  addGhosts(scene, diff.before, earlier);
  if (folding.isolation) isolateCards(scene, *folding.isolation);
  place(scene, stop);
  thinLabels(scene);
  addPhaseBands(scene);
  for (const PhaseBand& band : scene.bands) scene.geometry.bounds |= band.box;

  for (const int index : scene.cardIndex.all()) {
    if (scene.cards[index].mark) scene.changed.push_back(index);
    for (const CardRow& row : scene.cards[index].rows) {
      if (row.entity && !scene.cardOf.contains(row.entity)) scene.cardOf.set(row.entity, index);
    }
  }
  return scene;
}

}  // namespace passlens::views
