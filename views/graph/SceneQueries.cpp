#include "views/graph/SceneQueries.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/ir/Queries.h"
#include "core/ir/Statistics.h"
#include "core/support/Text.h"
#include "passes/quantize/Precision.h"

namespace passlens::views {
namespace {

double bytesOf(const Module& module, EntityRef entity) {
  std::vector<BagId> bags{entity.as<Bag>()};
  if (const Object* object = module.find(entity.as<Object>())) bags = {object->bag};
  if (const InstrId instr = entity.as<Instr>()) {
    bags = bagsWritten(module, instr);
    for (const BagId bag : bagsRead(module, instr)) bags.push_back(bag);
  }
  double sum = 0;
  for (const BagId bag : bags) sum += module.find(bag) ? module[bag].bytes().value_or(0) : 0;
  return sum;
}

/// Calls visit(entity, card) for each card's own entity, and for all within a fold.
template <class Visit>
void forEachMember(const Scene& scene, Visit visit) {
  scene.cardOf.forEach([&](EntityRef entity, int card) {
    if (entity == scene.cards[card].entity || !scene.cards[card].fold.empty()) visit(entity, card);
  });
}

/// A fold has the precision in which it does most of its work.
Heat precisionHeat(const Scene& scene) {
  using passes::quantize::Precision;
  const Module& module = scene.model[scene.module];
  std::vector<std::map<Precision, double>> work(scene.cards.size());
  std::map<Precision, float> levels;
  forEachMember(scene, [&](EntityRef entity, int card) {
    const InstrId instr = module.find(entity.as<Object>()) ? producer(module, entity.as<Object>()) : entity.as<Instr>();
    const std::optional<Operation> operation = matchOperation(module, instr);
    if (const auto precision = operation ? passes::quantize::precisionOf(module, *operation) : std::nullopt) {
      const bool isTable = operation->kind == OpKind::EmbeddingLookup;
      work[card][*precision] += 1 + (isTable ? bytesOf(module, instr) : macsOf(module, instr));
    }
  });
  const auto usualIn = [](const std::map<Precision, double>& ofCard) {
    return ofCard.empty() ? Precision::Float32
                          : std::ranges::max_element(ofCard, {}, [](const auto& each) { return each.second; })->first;
  };
  for (const auto& ofCard : work) levels[usualIn(ofCard)];
  Heat heat;
  for (auto& [precision, level] : levels) {
    // In the order of the enum. A precision keeps its colour, and those that often meet lie far apart.
    constexpr std::array kLevels{0.0F, 0.15F, 0.3F, 0.62F, 0.88F, 0.46F, 1.0F};
    level = kLevels[static_cast<std::size_t>(precision)];
    heat.levels.emplace_back(precision == Precision::Float32 ? "float32 or none" : nameOf(precision), level);
  }
  for (const auto& ofCard : work) heat.byCard.push_back(levels[usualIn(ofCard)]);
  return heat;
}

}  // namespace

std::vector<bool> relatives(const Scene& scene, int card, Direction direction) {
  std::vector<std::vector<int>> next(scene.cards.size());
  for (const Arrow& arrow : scene.arrows) {
    direction == Direction::Down ? next[arrow.from].push_back(arrow.to) : next[arrow.to].push_back(arrow.from);
  }
  std::vector<bool> reached(scene.cards.size());
  for (std::vector<int> stack{card}; !stack.empty();) {
    const int current = stack.back();
    stack.pop_back();
    if (!reached[current]) stack.insert(stack.end(), next[current].begin(), next[current].end());
    reached[current] = true;
  }
  return reached;
}

int neighbourOf(const Scene& scene, int card, Direction direction) {
  const QRectF& box = scene.geometry.boxes[card];
  const auto offset = [&](int other) { return scene.geometry.boxes[other].center() - box.center(); };
  std::vector<int> candidates;
  for (const Arrow& arrow : scene.arrows) {
    if (direction == Direction::Up && arrow.to == card) candidates.push_back(arrow.from);
    if (direction == Direction::Down && arrow.from == card) candidates.push_back(arrow.to);
  }
  for (const int other : scene.cardIndex.near(box.top(), box.bottom())) {
    const double x = offset(other).x();
    if ((direction == Direction::Left && x < -1) || (direction == Direction::Right && x > 1))
      candidates.push_back(other);
  }
  if (candidates.empty()) return -1;
  return *std::ranges::min_element(candidates, {}, [&](int other) { return offset(other).manhattanLength(); });
}

std::vector<InstrId> instrsOf(const Scene& scene, const std::vector<int>& cards) {
  std::vector<bool> wanted(scene.cards.size());
  for (const int card : cards) wanted[card] = scene.cards[card].mark != DiffKind::Removed;
  std::vector<InstrId> instrs;
  forEachMember(scene, [&](EntityRef entity, int card) {
    if (wanted[card] && entity.as<Instr>()) instrs.push_back(entity.as<Instr>());
  });
  return instrs;
}

Heat measureCards(const Scene& scene, Measure measure, const Amounts& measured) {
  if (measure == Measure::Category || scene.cards.empty()) return {};
  if (measure == Measure::Precision) return precisionHeat(scene);
  const Module& module = scene.model[scene.module];
  const auto amountOf = [&](EntityRef entity) -> double {
    if (!module.contains(entity)) return 0;
    if (measure == Measure::Bytes) return bytesOf(module, entity);
    if (measure == Measure::Macs) return entity.as<Instr>() ? macsOf(module, entity.as<Instr>()) : 0;
    const auto found = measured.find({scene.module, entity});
    return found == measured.end() ? 0 : found->second;
  };
  const bool addsUp = measure != Measure::Range && measure != Measure::Error;
  std::vector<double> amounts(scene.cards.size());
  forEachMember(scene, [&](EntityRef entity, int card) {
    amounts[card] = addsUp ? amounts[card] + amountOf(entity) : std::max(amounts[card], amountOf(entity));
  });
  double highest = 0;
  for (const double amount : amounts) highest = std::isfinite(amount) ? std::max(highest, amount) : highest;
  Heat heat;
  heat.byCard.reserve(amounts.size());
  for (const double amount : amounts)
    heat.byCard.push_back(amount > 0 ? static_cast<float>(std::min(amount / highest, 1.0)) : 0);
  heat.highest = measure == Measure::Bytes   ? sizeText(static_cast<std::uint64_t>(highest))
                 : measure == Measure::Macs  ? countText(static_cast<std::uint64_t>(highest)) + " MACs"
                 : measured.empty()          ? "not run yet"
                 : measure == Measure::Time  ? fmt::format("{:.3g} ms", highest)
                 : measure == Measure::Range ? fmt::format("range {:.3g}", highest)
                                             : fmt::format("error {:.2g}", highest);
  return heat;
}

Heat measureCards(const Scene& scene, const OutsideColours& colours) {
  std::optional<std::pair<double, double>> span;
  for (const auto& [where, amount] : colours.amounts) {
    if (where.module != scene.module || !std::isfinite(amount)) continue;
    span = span ? std::pair(std::min(span->first, amount), std::max(span->second, amount)) : std::pair(amount, amount);
  }
  const auto [least, most] = span.value_or(std::pair(0.0, 0.0));
  const double cool = colours.lowIsHot ? most : std::min(least, 0.0);
  const double hot = colours.lowIsHot ? least : most;
  const auto heatOf = [&](double amount) {
    if (std::isinf(amount)) return (amount < 0) == colours.lowIsHot ? 1.0 : 0.0;
    if (hot == cool && !std::isnan(amount)) return colours.lowIsHot ? 1.0 : 0.0;
    return std::isnan(amount) ? 1.0 : (amount - cool) / (hot - cool);
  };
  const auto text = [&](double amount) {
    return fmt::format("{:.3g}{}{}", amount, colours.unit.empty() ? "" : " ", colours.unit);
  };
  Heat heat{std::vector<float>(scene.cards.size()), text(hot), text(cool)};
  forEachMember(scene, [&](EntityRef entity, int card) {
    const auto found = colours.amounts.find({scene.module, entity});
    if (found != colours.amounts.end())
      heat.byCard[card] = std::max(heat.byCard[card], static_cast<float>(heatOf(found->second)));
  });
  return heat;
}

}  // namespace passlens::views
