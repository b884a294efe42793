#include "views/graph/Scene.h"

#include <QLineF>
#include <algorithm>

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

}  // namespace

HeightIndex::HeightIndex(const std::vector<QRectF>& boxes) {
  for (int item = 0; item < boxes.size(); ++item) {
    if (!boxes[item].isNull()) items_.push_back(item);
  }
  std::ranges::stable_sort(items_, {}, [&](int item) { return boxes[item].top(); });
  for (const int item : items_) {
    tops_.push_back(boxes[item].top());
    lowestSoFar_.push_back(std::max(boxes[item].bottom(), lowestSoFar_.empty() ? tops_[0] : lowestSoFar_.back()));
  }
}

std::span<const int> HeightIndex::near(double top, double bottom) const {
  const auto first = std::ranges::lower_bound(lowestSoFar_, top) - lowestSoFar_.begin();
  const auto last = std::ranges::upper_bound(tops_, bottom) - tops_.begin();
  return all().subspan(first, std::max(last, first) - first);
}

int Scene::cardFor(EntityRef entity) const {
  constexpr int kMostSteps = 32;
  for (int step = 0; entity && !cards.empty() && step < kMostSteps; ++step) {
    if (cardOf.contains(entity)) return cardOf[entity];
    entity = neighbour(model[module], entity);
  }
  return -1;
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
  for (const int index : arrowIndex.near(point.y() - tolerance, point.y() + tolerance)) {
    if (labelRect(index).contains(point) || passesNear(geometry.routes[index], point, tolerance)) {
      return {arrows[index].entity};
    }
  }
  return {};
}

QRectF Scene::labelRect(int arrow) const {
  constexpr double kDrop = 17;
  constexpr double kHeight = 15;
  const layout::Route& route = geometry.routes[arrow];
  if (arrows[arrow].label.empty() || route.empty()) return {};
  const double y = geometry.boxes[arrows[arrow].from].bottom() + kDrop;
  QPointF before = route.front();
  QPointF after = before;
  walk(route, [&](QPointF point) {
    before = std::exchange(after, point);
    return point.y() >= y;
  });
  const double share = std::clamp((y - before.y()) / std::max(after.y() - before.y(), 1e-9), 0.0, 1.0);
  const double width = metrics::width(arrows[arrow].label, metrics::Face::Small) + metrics::kPadding;
  return {before.x() + (after.x() - before.x()) * share - width / 2, y - kHeight / 2, width, kHeight};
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
