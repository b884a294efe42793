#include "views/panels/Chart.h"

#include <numeric>

#include <fmt/core.h>

#include "core/ir/Lifetimes.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Text.h"
#include "views/Theme.h"

namespace passlens::views {
namespace {

std::uint32_t categoryColour(const Module& module, InstrId instr) {
  const std::optional<OpKind> kind = opKindNamed(instrName(module, instr));
  return colourOf(kind ? infoOf(*kind).category : OpCategory::Movement);
}

/// The instruction during which the boxes of an arena take the most room.
Chart::Peak peakOf(const Chart::Lane& lane, std::size_t instrs) {
  std::vector<double> live(instrs + 1);
  for (const Chart::Box& box : lane.boxes) {
    live[static_cast<std::size_t>(box.area.left())] += box.area.height();
    live[static_cast<std::size_t>(box.area.right())] -= box.area.height();
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  const auto most = std::ranges::max_element(live);
  return {{static_cast<double>(most - live.begin()) + 0.5, *most},
          "peak " + sizeText(static_cast<std::uint64_t>(*most)) + " live"};
}

}  // namespace

Chart memoryChart(const Model& model, ModuleId id) {
  Chart chart{.unit = "instructions", .whenEmpty = "This stage has no arena. The pass memory-planning makes one."};
  if (id.value >= model.modules().size()) return chart;
  const Module& module = model[id];
  if (std::ranges::none_of(module.all<Bag>(), [&](BagId bag) { return module[bag].slot.has_value(); })) return chart;

  const std::vector<InstrId> program = module.program();
  chart.length = static_cast<double>(program.size());
  for (const auto& [bag, first, last, bytes] : arenaLifetimes(module)) {
    const std::optional<ArenaSlot>& slot = module[bag].slot;
    if (!slot) continue;
    const InstrId writer = program[first];
    const std::vector<ObjectId> views = dependent_objects(module, bag);
    Chart::Box box{{id, bag},
                   QRectF(static_cast<double>(first), static_cast<double>(slot->offset),
                          static_cast<double>(last - first + 1), static_cast<double>(bytes)),
                   categoryColour(module, writer),
                   sizeText(bytes),
                   fmt::format("{}: {} at byte {}, written by {}", label(bag), sizeText(bytes), slot->offset,
                               describe(module, writer)),
                   {views.begin(), views.end()}};
    box.related.emplace_back(writer);
    Chart::Lane& lane = chart.lanes[slot->backend];
    lane.height = std::max(lane.height, box.area.bottom());
    lane.boxes.push_back(std::move(box));
  }
  for (auto& [backend, lane] : chart.lanes) {
    lane.note = sizeText(static_cast<std::uint64_t>(lane.height));
    lane.peak = peakOf(lane, program.size());
  }
  return chart;
}

Chart profileChart(const engine::RunResult& run) {
  Chart chart{.unit = "ms"};
  for (const engine::InstrProfile& entry : run.profile) {
    const Module& module = run.lowered[entry.instr.module];
    const InstrId instr = entry.instr.entity.as<Instr>();
    const std::vector<ObjectId> results = objectsWritten(module, instr);
    chart.lanes[module[instr].backend.value_or(kBuiltinBackend)].boxes.push_back(
        {entry.instr,
         QRectF(entry.startMilliseconds, 0, entry.milliseconds, 1),
         categoryColour(module, instr),
         instrName(module, instr),
         fmt::format("{}: {:.3f} ms, {}", describe(module, instr), entry.milliseconds, entry.kernel),
         {results.begin(), results.end()}});
    chart.length = std::max(chart.length, entry.startMilliseconds + entry.milliseconds);
  }
  return chart;
}

}  // namespace passlens::views
