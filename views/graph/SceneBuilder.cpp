#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "views/graph/Bands.h"
#include "views/graph/Scene.h"
#include "views/graph/TargetCards.h"

namespace passlens::views {
namespace {

constexpr std::size_t kRoomForGhosts = 64;

std::optional<Arrow> arrowFor(const Scene& scene, const Wire& wire) {
  const Arrow arrow{scene.cardOf[wire.from], scene.cardOf[wire.to], wire.carried, wire.indirect};
  return arrow.from < 0 || arrow.to < 0 ? std::nullopt : std::optional(arrow);
}

void addArrows(Scene& scene) {
  const std::vector<Wire>& wires = scene.moduleCards->wired.wiring.wires;
  scene.arrows.reserve(wires.size() + kRoomForGhosts);
  for (const Wire& wire : wires) {
    if (const std::optional<Arrow> arrow = arrowFor(scene, wire)) scene.arrows.push_back(*arrow);
  }
}

/// Adds the removed cards with the arrows that they had, so that they stay where they were.
void addGhosts(Scene& scene, const Model& before, const SharedModuleCards& earlier) {
  const Module& module = scene.model[scene.module];
  const auto isGone = [&](const auto& mark) {
    return mark.second == DiffKind::Removed && !module.contains(mark.first);
  };
  if (std::ranges::none_of(scene.moduleCards->marks, isGone)) return;
  std::optional<WiredModule> rewired;
  std::optional<EntitySet> affected;
  if (!earlier || !earlier->wired.isWiredAs(before[scene.module], scene.view))
    rewired.emplace(before[scene.module], scene.moduleCards->wired, std::vector<EntityRef>(), affected);
  const WiredModule& was = rewired ? *rewired : earlier->wired;

  const int firstGhost = static_cast<int>(scene.cards.size());
  for (const EntityRef node : was.wiring.nodes) {
    if (scene.cardOf.contains(node) || module.contains(node)) continue;
    Card ghost = makeCard(before, was.graph, scene.view, {}, node);
    ghost.mark = DiffKind::Removed;
    scene.cardOf.set(node, static_cast<int>(scene.cards.size()));
    scene.cards.pointers.push_back(scene.ownCards.emplace_back(std::make_shared<Card>(std::move(ghost))).get());
  }
  std::vector<bool> rejoins(scene.cards.size());
  for (const Wire& wire : was.wiring.wires) {
    std::optional<Arrow> arrow = arrowFor(scene, wire);
    if (!arrow || std::max(arrow->from, arrow->to) < firstGhost) continue;
    // One arrow from a ghost back into the graph is enough: its former readers all have live arrows too.
    if (arrow->to < firstGhost && rejoins[arrow->from]) continue;
    if (arrow->to < firstGhost) rejoins[arrow->from] = true;
    arrow->ghost = true;
    scene.arrows.push_back(*arrow);
  }
}

void place(Scene& scene, std::vector<int> bandOf, const std::stop_token& stop) {
  layout::Graph graph{.groupOf = std::move(bandOf)};
  for (const Band& band : scene.bands)
    graph.groups.push_back({band.parent, static_cast<int>(band.titleBox({}).width()) + metrics::kPadding});
  graph.boxes.resize(scene.cards.size());
  graph.links.resize(scene.arrows.size());
  std::ranges::transform(scene.cards.pointers, graph.boxes.begin(), [](const Card* card) { return card->size; });
  std::ranges::transform(scene.arrows, graph.links.begin(),
                         [](const Arrow& arrow) { return layout::Link{arrow.from, arrow.to}; });
  for (int card = 0; card < std::ssize(graph.boxes); ++card) {
    if (scene.cards[card].mark) scene.changed.push_back(card);
  }
  scene.geometry = layout::arrange(graph, {}, stop);
  for (std::size_t band = 0; band < scene.bands.size(); ++band) scene.bands[band].box = scene.geometry.frames[band];

  const std::vector<QRectF>& boxes = scene.geometry.boxes;
  std::ranges::stable_sort(scene.changed, {}, [&](int card) { return boxes[card].top(); });
  scene.cardIndex = HeightIndex(scene.geometry.nodesFromTop,
                                [&](int card) { return std::pair(boxes[card].top(), boxes[card].bottom()); });
  scene.arrowIndex = HeightIndex(scene.geometry.routedLinks, [&](int arrow) {
    return std::pair(boxes[graph.links[arrow].from].top(), boxes[graph.links[arrow].to].bottom());
  });
  std::vector<int> stubs(scene.geometry.stubs.size());
  std::iota(stubs.begin(), stubs.end(), 0);
  scene.stubIndex = HeightIndex(std::move(stubs), [&](int index) {
    const layout::Stub& stub = scene.geometry.stubs[index];
    const QRectF bounds = stub.box | boxes[stub.node];
    return std::pair(bounds.top(), bounds.bottom());
  });
  scene.rowIndex = std::make_shared<RowIndex>();
}

}  // namespace

Scene buildScene(const Model& model, ModuleId module, GraphView view, const engine::StepDiff& diff,
                 const ScopeFolds& folding, const std::stop_token& stop, const SharedModuleCards& earlier,
                 const engine::TargetReport* target) {
  Scene scene{model, module, view};
  if (module.value >= model.modules().size()) return scene;
  const bool showsFew = folding.by == ScopeFolds::By::Scope && view == GraphView::Op;
  scene.moduleCards = makeModuleCards(model, module, view, diff.entities, earlier, stop, showsFew);
  scene.cards.pointers.reserve(scene.moduleCards->cards.size() + kRoomForGhosts);
  scene.cards = scene.moduleCards->cards;
  scene.cardOf = scene.moduleCards->wired.wiring.placeOf;
  std::unordered_map<BlockId, Band> phases;
  if (rulesOf(view).needsLowering) phases = target ? showTargetOnCards(scene, *target) : bandsOfPhases(model[module]);
  addArrows(scene);
  foldCards(scene, folding);
  addGhosts(scene, diff.before, earlier);
  if (folding.isolation) isolateCards(scene, *folding.isolation);
  place(scene, addBands(scene, phases), stop);
  return scene;
}

}  // namespace passlens::views
