#include "views/graph/Scene.h"

#include <QLineF>
#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "core/ir/Queries.h"

namespace passlens::views {
namespace {

constexpr int kSamplesPerCurve = 12;

/// Calls visit(point) along a route until it returns true.
template <class Visit>
void walk(const layout::Route& route, Visit visit) {
  for (std::size_t first = 0; first + 3 < route.size(); first += 3) {
    for (int sample = 1; sample <= kSamplesPerCurve; ++sample) {
      const double t = static_cast<double>(sample) / kSamplesPerCurve;
      const double u = 1 - t;
      if (visit(route[first] * u * u * u + route[first + 1] * 3 * u * u * t + route[first + 2] * 3 * u * t * t +
                route[first + 3] * t * t * t)) {
        return;
      }
    }
  }
}

bool passesNear(const layout::Route& route, QPointF point, double tolerance) {
  bool isNear = false;
  QPointF previous = route.front();
  walk(route, [&](QPointF next) {
    const QPointF along = next - previous;
    const double share = QPointF::dotProduct(point - previous, along) / (QPointF::dotProduct(along, along) + 1e-9);
    isNear = QLineF(previous + along * std::clamp(share, 0.0, 1.0), point).length() <= tolerance;
    previous = next;
    return isNear;
  });
  return isNear;
}

/// One step from an entity towards one that is more likely to have a card.
EntityRef neighbour(const Module& module, EntityRef entity) {
  if (!module.contains(entity)) return {};
  if (entity.kind == EntityKind::Op) return parent(module, entity);
  if (const ObjectId object = entity.as<Object>()) {
    const InstrId maker = producer(module, object);
    return maker ? EntityRef(maker) : EntityRef(module[object].bag);
  }
  if (const BlockId block = entity.as<Block>()) {
    const std::vector<InstrId> instrs = module.instrs(block);
    return instrs.empty() ? EntityRef() : instrs[0];
  }
  BagId bag = entity.as<Bag>();
  if (bag) {
    if (const auto writers = updaters(module, bag); !writers.empty()) return writers[0];
    if (const auto inputs = inputsOn(module, bag); !inputs.empty()) return inputs[0];
  } else if (const InstrId folded = entity.as<Instr>()) {
    if (const auto written = bagsWritten(module, folded); !written.empty()) bag = written[0];
  }
  const std::vector<EntityRef> users = module.find(bag) ? readers(module, bag) : std::vector<EntityRef>();
  return users.empty() ? EntityRef() : users[0];
}

constexpr double kLabelDrop = 17;  // From the bottom of a card to the middle of its arrows' labels.
constexpr double kLabelHeight = 15;

QRectF labelBox(const layout::Route& route, double y, const std::string& text) {
  QPointF before = route.front();
  QPointF after = before;
  walk(route, [&](QPointF point) {
    before = std::exchange(after, point);
    return point.y() >= y;
  });
  const double share = std::clamp((y - before.y()) / std::max(after.y() - before.y(), 1e-9), 0.0, 1.0);
  const double width = metrics::width(text, metrics::Face::Small) + metrics::kPadding;
  return {before.x() + (after.x() - before.x()) * share - width / 2, y - kLabelHeight / 2, width, kLabelHeight};
}

/// `row` holds labels that share no height with any others. Of these it keeps one for each value, on the arrow that
/// leaves most nearly straight down, and none that would cover a card or another label.
void keepLegibleLabels(const Scene& scene, std::span<ArrowLabel> row, std::vector<ArrowLabel>& kept) {
  std::ranges::sort(row, {}, [&](const ArrowLabel& each) {
    const QRectF& source = scene.geometry.boxes[scene.arrows[each.arrow].from];
    return std::pair(std::abs(each.box.center().x() - source.center().x()), each.arrow);
  });
  const auto firstOfRow = std::ssize(kept);
  for (ArrowLabel& next : row) {
    const Arrow& arrow = scene.arrows[next.arrow];
    const auto displaces = [&](const ArrowLabel& other) {
      const Arrow& itsArrow = scene.arrows[other.arrow];
      return (itsArrow.from == arrow.from && itsArrow.entity == arrow.entity) || other.box.intersects(next.box);
    };
    const auto isCovered = [&](int card) { return scene.geometry.boxes[card].intersects(next.box); };
    if (std::none_of(kept.begin() + firstOfRow, kept.end(), displaces) &&
        std::ranges::none_of(scene.cardIndex.near(next.box.top(), next.box.bottom()), isCovered)) {
      kept.push_back(std::move(next));
    }
  }
}

}  // namespace

QRectF Band::titleBox(const QRectF& visible) const {
  constexpr double kInset = 4;
  const double top = std::min(std::max(box.top(), visible.top() + depth * (metrics::kRow + 2)),
                              box.bottom() - metrics::kRow - 2 * kInset);
  const double width = metrics::width(title, metrics::Face::Body) + 2 * metrics::kPadding;
  return {std::max(box.left(), std::min(visible.left(), box.right() - width)) + kInset, top + kInset, width,
          metrics::kRow};
}

void HeightIndex::accumulate() {
  std::partial_sum(highestFromHere_.rbegin(), highestFromHere_.rend(), highestFromHere_.rbegin(),
                   [](double a, double b) { return std::min(a, b); });
  std::partial_sum(lowestSoFar_.begin(), lowestSoFar_.end(), lowestSoFar_.begin(),
                   [](double a, double b) { return std::max(a, b); });
}

std::span<const int> HeightIndex::near(double top, double bottom) const {
  const auto first = std::ranges::lower_bound(lowestSoFar_, top) - lowestSoFar_.begin();
  const auto last = std::ranges::upper_bound(highestFromHere_, bottom) - highestFromHere_.begin();
  return all().subspan(first, std::max(last, first) - first);
}

int Scene::cardShowing(EntityRef entity) const {
  if (cardOf.contains(entity) || !rowIndex) return cardOf[entity];
  std::call_once(rowIndex->isFilled, [this] {
    for (const int card : cardIndex.all()) {
      for (const CardRow& row : cards[card].rows) {
        if (row.entity && !rowIndex->cardOf.contains(row.entity)) rowIndex->cardOf.set(row.entity, card);
      }
    }
  });
  return rowIndex->cardOf[entity];
}

EntityRef Scene::nearestShown(EntityRef entity) const {
  constexpr int kMostSteps = 32;
  for (int step = 0; entity && !cards.empty() && step < kMostSteps; ++step) {
    if (cardShowing(entity) >= 0) return entity;
    entity = neighbour(model[module], entity);
  }
  return {};
}

int Scene::scopeOf(int card) const {
  if (card < 0 || cards[card].scope >= 0) return card < 0 ? -1 : cards[card].scope;
  const InstrId instr = cards[card].entity.as<Instr>();
  return instr.value < scopes.scopeOf.size() ? scopes.scopeOf[instr.value] : -1;
}

Hit Scene::hitAt(QPointF point, double tolerance) const {
  for (const int index : cardIndex.near(point.y(), point.y())) {
    if (!geometry.boxes[index].contains(point)) continue;
    const Card& card = cards[index];
    Hit hit{card.entity, index};
    for (int row = 0; row < card.rows.size(); ++row) {
      const bool isUnder = metrics::rowRect(card, geometry.boxes[index], row).contains(point);
      if (isUnder && card.rows[row].entity) hit.entity = card.rows[row].entity;
      if (card.rows[row].callee && (isUnder || !hit.callee)) hit.callee = card.rows[row].callee;
    }
    return hit;
  }
  for (const int index : stubIndex.near(point.y(), point.y())) {
    const layout::Stub& stub = geometry.stubs[index];
    if (stub.box.contains(point)) return {.entity = arrows[stub.links[0]].entity, .stub = index};
  }
  for (const ArrowLabel& each : labelsBetween(point.y(), point.y())) {
    if (each.box.contains(point)) return {arrows[each.arrow].entity};
  }
  for (const int index : arrowIndex.near(point.y() - tolerance, point.y() + tolerance)) {
    if (passesNear(geometry.routes[index], point, tolerance)) return {arrows[index].entity};
  }
  return {};
}

std::string Scene::textOf(const Arrow& arrow) const {
  const auto wireLabel = rulesOf(view).wireLabel;
  if (!wireLabel || arrow.ghost) return {};
  return wireLabel(model[module], {.to = cards[arrow.to].entity, .carried = arrow.entity});
}

std::vector<ArrowLabel> Scene::labelsBetween(double top, double bottom) const {
  // Labels compete only with those that leave the same rank of cards, and this is more than the height of any card.
  // So what is kept does not depend on the range.
  constexpr double kRankHeight = 300;
  if (!rulesOf(view).wireLabel) return {};
  std::vector<ArrowLabel> candidates;
  for (const int index : arrowIndex.near(top - kRankHeight, bottom + kRankHeight)) {
    const double y = geometry.boxes[arrows[index].from].bottom() + kLabelDrop;
    if (y < top - kRankHeight || y > bottom + kRankHeight) continue;
    std::string text = textOf(arrows[index]);
    if (text.empty()) continue;
    const QRectF box = labelBox(geometry.routes[index], y, text);
    candidates.push_back({index, std::move(text), box});
  }
  std::ranges::sort(candidates, {}, [](const ArrowLabel& each) { return each.box.top(); });

  std::vector<ArrowLabel> kept;
  for (std::size_t first = 0, end = 1; first < candidates.size(); first = end++) {
    while (end < candidates.size() && candidates[end].box.top() < candidates[end - 1].box.bottom()) ++end;
    keepLegibleLabels(*this, std::span(candidates).subspan(first, end - first), kept);
  }
  std::erase_if(kept, [&](const ArrowLabel& each) { return each.box.bottom() < top || each.box.top() > bottom; });
  return kept;
}

int Scene::farEnd(int stub) const {
  const Arrow& arrow = arrows[geometry.stubs[stub].links[0]];
  return geometry.stubs[stub].outgoing ? arrow.to : arrow.from;
}

std::string Scene::stubLabel(int index) const {
  const layout::Stub& stub = geometry.stubs[index];
  if (stub.links.size() > 1) return fmt::format("{} {} places", stub.outgoing ? "↓ to" : "↑ from", stub.links.size());
  const Card& other = cards[farEnd(index)];
  return (stub.outgoing ? "↓ " : "↑ ") + other.title + (other.style == Card::Style::Terminal ? "" : ' ' + other.tag);
}

}  // namespace passlens::views
