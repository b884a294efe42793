#include "views/text/Table.h"

#include <fmt/core.h>

#include "core/ir/GlobalData.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/ir/Statistics.h"
#include "core/support/Text.h"
#include "views/text/Wording.h"

namespace passlens::views {
namespace {

using Cell = Table::Cell;

Cell countCell(std::int64_t count) { return {count > 0 ? countText(count) : "", static_cast<double>(count)}; }
Cell sizeCell(std::uint64_t bytes) { return {bytes ? sizeText(bytes) : "", static_cast<double>(bytes)}; }
Cell idCell(EntityRef entity) { return {label(entity), static_cast<double>(entity.value)}; }
Cell originCell(const Origins& origins) {
  return {originsText(origins, 1), origins.empty() ? INT32_MAX : 1.0 * origins[0]};
}
Cell textCell(std::string_view text) { return {std::string(text)}; }

const Module* moduleIn(const Model& model, ModuleId id) {
  return id.value < model.modules().size() ? &model[id] : nullptr;
}

Table::Row operatorRow(const Module& module, InstrId id) {
  std::int64_t parameters = 0;
  std::uint64_t weightBytes = 0;
  for (const BagId read : bagsRead(module, id)) {
    const Bag* bag = module.find(read);
    if (!bag || !bag->isConstant()) continue;
    parameters += std::max<std::int64_t>(bag->size, 0);
    weightBytes += bag->data.size();
  }
  const std::vector<ObjectId> results = objectsWritten(module, id);
  const Object* result = results.empty() ? nullptr : module.find(results[0]);
  const Instr& instr = module[id];
  return {{module.id(), id},
          {originCell(instr.origins), textCell(operatorTitle(module, id)), textCell(result ? compactSpec(*result) : ""),
           countCell(macsOf(module, id)), countCell(parameters), sizeCell(weightBytes),
           textCell(instr.backend ? nameOf(*instr.backend) : ""),
           textCell(result && !result->name.empty() ? shortName(module, id) : "")},
          Table::Tone::Plain,
          {results.begin(), results.end()}};
}

}  // namespace

Table operatorTable(const Model& model, ModuleId id) {
  Table table{.columns = {{"Index", 80, true},
                          {"Operator", 160},
                          {"Result", 165},
                          {"MACs", 80, true},
                          {"Parameters", 95, true},
                          {"Weights", 85, true},
                          {"Back end", 85},
                          {"Name"}},
              .whenEmpty = "This graph has no operators."};
  if (const Module* module = moduleIn(model, id)) {
    for (const InstrId instr : module->program()) table.rows.push_back(operatorRow(*module, instr));
  }
  return table;
}

Table tensorTable(const Model& model, ModuleId id) {
  Table table{.columns = {{"Index", 80, true},
                          {"Object", 80, true},
                          {"Type and shape", 170},
                          {"Role", 90},
                          {"Elements", 85, true},
                          {"Bytes", 85, true},
                          {"Quantisation", 200},
                          {"Name"}},
              .whenEmpty = "This graph has no tensors."};
  const Module* module = moduleIn(model, id);
  for (const ObjectId each : module ? module->all<Object>() : std::vector<ObjectId>()) {
    const Object& object = (*module)[each];
    table.rows.push_back(
        {{id, each},
         {originCell(object.origins), idCell(each), textCell(compactSpec(object)), textCell(roleOf(*module, object)),
          countCell(object.count()), sizeCell(byteSize(object.type, object.count()).value_or(0)),
          textCell(quantizationText(object)), textCell(object.name.empty() ? "" : shortName(*module, each))},
         Table::Tone::Plain,
         {producer(*module, each)}});
  }
  return table;
}

Table bagTable(const Model& model, ModuleId id) {
  Table table{.columns = {{"Bag", 80, true},
                          {"Type", 60},
                          {"Role", 90},
                          {"Elements", 85, true},
                          {"Bytes", 85, true},
                          {"Arena", 85},
                          {"Offset", 90, true},
                          {"Views", 60, true},
                          {"First view"}},
              .whenEmpty = "This graph has no bags."};
  const Module* module = moduleIn(model, id);
  for (const BagId each : module ? module->all<Bag>() : std::vector<BagId>()) {
    const Bag& bag = (*module)[each];
    const std::vector<ObjectId> views = dependent_objects(*module, each);
    const Cell offset = bag.slot ? Cell{std::to_string(bag.slot->offset), 1.0 * bag.slot->offset} : Cell{"", -1};
    table.rows.push_back(
        {{id, each},
         {idCell(each), textCell(nameOf(bag.type)), textCell(nameOf(bag.role)), countCell(bag.size),
          sizeCell(bag.bytes().value_or(0)), textCell(bag.slot ? nameOf(bag.slot->backend) : ""), offset,
          countCell(std::ssize(views)), textCell(views.empty() ? "" : shortName(*module, views[0]))}});
  }
  return table;
}

Table globalDataTable(const Model& model) {
  constexpr std::array kFields{"data_offset", "packed", "name_offset", "dims_offset"};
  Table table{.columns = {{"Offset", 85, true}, {"Bytes", 85, true}, {"Field", 100}, {"GlobalData of"}},
              .whenEmpty = "This stage has no GlobalData."};
  for (const GlobalData globalData(model); const GlobalDataItem& item : globalData.items()) {
    const Module& module = model[item.owner.module];
    const BagId bag = item.owner.entity.as<Bag>();
    const std::vector<ObjectId> views = bag ? dependent_objects(module, bag) : std::vector<ObjectId>();
    const std::string owner = describe(module, views.empty() ? item.owner.entity : views[0]);
    table.rows.push_back({.where = item.owner,
                          .cells = {{std::to_string(item.offset), static_cast<double>(item.offset)},
                                    sizeCell(item.data.size()),
                                    textCell(kFields[static_cast<int>(item.kind)]),
                                    textCell(item.name.empty() ? owner : owner + ": " + printable(item.name))},
                          .related = {views.begin(), views.end()}});
  }
  return table;
}

Table changeTable(const engine::Snapshot& snapshot) {
  Table table{.columns = {{"Change"}},
              .whenEmpty = snapshot.base         ? "This step does not differ from the base."
                           : snapshot.step.stage ? "This step changed nothing in the graph."
                                                 : "What each pass or rewrite changes appears here. Press N to step.",
              .isCode = true};
  if (!snapshot.hasDiff()) return table;
  for (const DiffLine& line : diffLines(snapshot.diff.before, snapshot.model, snapshot.diff.entities)) {
    const auto tone = line.mark == '+'   ? Table::Tone::Added
                      : line.mark == '-' ? Table::Tone::Removed
                                         : Table::Tone::Faint;
    table.rows.push_back({line.where, {{fmt::format("{} {}", line.mark, line.text)}}, tone});
  }
  return table;
}

Table diagnosticTable(const std::vector<Diagnostic>& diagnostics) {
  Table table{.columns = {{"Severity", 90}, {"Message"}}, .whenEmpty = "No faults have been found."};
  for (const Diagnostic& diagnostic : diagnostics) {
    const bool isError = diagnostic.severity == Severity::Error;
    table.rows.push_back({diagnostic.where,
                          {{isError ? "error" : "warning"}, {diagnostic.message}},
                          isError ? Table::Tone::Error : Table::Tone::Warning});
  }
  return table;
}

Table profileTable(const engine::RunResult& run) {
  Table table{.columns = {{"Index", 80, true},
                          {"Operator", 160},
                          {"Time", 95, true},
                          {"Share", 70, true},
                          {"GMAC/s", 80, true},
                          {"Back end", 90},
                          {"Kernel", 260},
                          {"Name"}},
              .whenEmpty = "Run the model to see how long each instruction takes."};
  double total = 1e-12;
  for (const engine::InstrProfile& entry : run.profile) total += entry.milliseconds;
  for (const engine::InstrProfile& entry : run.profile) {
    const Location& where = entry.instr;
    const double milliseconds = entry.milliseconds;
    const Module& module = run.lowered[where.module];
    const InstrId id = where.entity.as<Instr>();
    const Instr& instr = module[id];
    const double rate = milliseconds > 0 ? macsOf(module, id) / milliseconds / 1e6 : 0;
    table.rows.push_back({where,
                          {originCell(instr.origins),
                           textCell(operatorTitle(module, id)),
                           {fmt::format("{:.3f} ms", milliseconds), milliseconds},
                           {fmt::format("{:.1f}%", 100 * milliseconds / total), 100 * milliseconds / total},
                           {rate > 0 ? fmt::format("{:.1f}", rate) : "", rate},
                           textCell(instr.backend ? nameOf(*instr.backend) : ""),
                           textCell(entry.kernel),
                           textCell(shortName(module, id))}});
  }
  return table;
}

}  // namespace passlens::views
