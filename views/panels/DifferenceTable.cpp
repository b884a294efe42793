#include "views/panels/DifferenceTable.h"

#include <cmath>

#include "core/diff/ModelDiff.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::views {
namespace {

Table::Cell indexCell(const Model& model, const Location& where) {
  if (!where.entity) return {"", -1};
  const Origins& origins = model[where.module][where.entity.as<Instr>()].origins;
  if (origins.empty()) return {label(where.entity), -1};
  const std::string subgraph = where.module.value ? fmt::format("{}:", where.module.value) : "";
  return {fmt::format("{}#{}", subgraph, origins[0]), static_cast<double>(origins[0])};
}

Table::Cell weightCell(const std::vector<Difference>& differences) {
  double largest = -1;
  for (const Difference& each : differences)
    largest = std::max(largest, each.weights && std::isfinite(each.weights->relative) ? each.weights->relative : -1);
  return {largest < 0 ? "" : fmt::format("{:.3g}%", 100 * largest), largest};
}

}  // namespace

Table differenceTable(const engine::Snapshot& snapshot) {
  Table table{
      .columns =
          {{"Change", 80}, {"Was", 60, true}, {"Now", 60, true}, {"Operator", 150}, {"Weights", 76, true}, {"How"}},
      .whenEmpty =
          snapshot.hasDiff() ? "No operator differs." : "Step to a stage, or choose Tools › Diff with another file."};
  if (!snapshot.hasDiff()) return table;
  const Model& before = snapshot.diff.before;
  const Model& after = snapshot.model;
  const auto addOperator = [&](const char* change, const ChangedOperator& each, Table::Tone tone) {
    const Location& where = each.after.entity ? each.after : each.before;
    const Module& module = (each.after.entity ? after : before)[where.module];
    const std::vector<ObjectId> results = objectsWritten(module, where.entity.as<Instr>());
    const std::string how = !each.differences.empty() ? join(each.differences, "; ", std::mem_fn(&Difference::text))
                            : results.empty()         ? ""
                                                      : "gives " + shortName(module, results[0]);
    table.rows.push_back(
        {where,
         {{change},
          indexCell(before, each.before),
          indexCell(after, each.after),
          {where.entity.as<Instr>() ? displayName(module, where.entity) : shortName(module, where.entity)},
          weightCell(each.differences),
          {how}},
         tone});
  };
  const auto addLine = [&](const char* change, std::string text, Table::Tone tone, const Location& where = {}) {
    table.rows.push_back({where, {{change}, {"", -1}, {"", -1}, {}, {"", -1}, {std::move(text)}}, tone});
  };

  const ModelDiff diff = diffAlignedModels(before, after);
  for (const std::string& change : diff.interface) addLine("interface", change, Table::Tone::Warning);
  for (const std::string& change : diff.outsideGraph) addLine("file", change, Table::Tone::Warning);
  for (const Location& where : diff.removed) addOperator("removed", {.before = where}, Table::Tone::Removed);
  for (const Location& where : diff.added) addOperator("added", {.after = where}, Table::Tone::Added);
  for (const ChangedOperator& each : diff.changed) addOperator("changed", each, Table::Tone::Plain);
  if (diff.empty()) addLine("none", "no differences; " + diff.summary(), Table::Tone::Plain);
  for (const std::string& note : diff.notes) addLine("note", note, Table::Tone::Faint);
  for (const auto& [was, now] : diff.renamed) {
    addLine("renamed",
            displayName(before[was.module], was.entity) + " -> " + displayName(after[now.module], now.entity),
            Table::Tone::Faint, now);
  }
  return table;
}

}  // namespace passlens::views
