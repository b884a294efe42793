#include "engine/extract/Selection.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/timeline/Stepping.h"

namespace passlens::engine {
namespace {

using InstrsByIndex = std::multimap<std::int32_t, InstrId>;

/// A text file need not give indices, and then places in the program serve.
InstrsByIndex instrsByIndex(const Module& module) {
  const std::vector<InstrId> program = module.program();
  InstrsByIndex instrs;
  for (const InstrId instr : program) {
    for (const std::int32_t index : module[instr].origins) instrs.emplace(index, instr);
  }
  if (!instrs.empty()) return instrs;
  for (const InstrId instr : program) instrs.emplace(instrs.size(), instr);
  return instrs;
}

void addRange(const InstrsByIndex& instrs, std::string_view range, std::set<InstrId>& chosen) {
  const auto indexIn = [](std::string_view text) {
    return wholeNumber<std::int32_t>(text.substr(text.starts_with('#')));
  };
  const std::int32_t highest = instrs.rbegin()->first;
  const std::size_t dash = range.find('-');
  const auto first = indexIn(trimmed(range.substr(0, dash)));
  const auto last = dash == std::string_view::npos ? first
                    : range.ends_with('-')         ? std::max(first.value_or(0), highest)
                                                   : indexIn(trimmed(range.substr(dash + 1)));
  if (!first || !last || *first > *last) invalid("{} names no operators; write 12, 3-9, 20- or I40", quote(range));
  const auto begin = instrs.lower_bound(*first);
  const auto end = instrs.upper_bound(*last);
  if (*last > highest) invalid("there is no operator {}; the last is {}", *last, highest);
  if (begin == end) invalid("no operator of {} is left in this stage", quote(range));
  for (auto each = begin; each != end; ++each) chosen.insert(each->second);
}

std::vector<BagId> bagsNamed(const Model& model, std::span<const std::string> names, ModuleId& module) {
  std::vector<BagId> bags;
  for (const std::string& name : names) {
    const Location where = findEntity(model, name, EntityKind::Object);
    if (module && where.module != module)
      invalid("{} is in subgraph {}, but the other tensors are in {}", quote(name), where.module.value, module.value);
    module = where.module;
    const BagId bag = model[module][where.entity.as<Object>()].bag;
    if (!bag) invalid("{} has no storage in this stage", quote(name));
    if (std::ranges::count(bags, bag) == 0) bags.push_back(bag);
  }
  return bags;
}

bool anyIsIn(const std::vector<BagId>& bags, const std::set<BagId>& set) {
  return std::ranges::any_of(bags, [&](BagId bag) { return set.contains(bag); });
}

/// Those of the instructions that depend on the bags.
std::vector<InstrId> downstreamOf(const Module& module, std::span<const InstrId> instrs, std::span<const BagId> bags) {
  std::set<BagId> reached(bags.begin(), bags.end());
  std::vector<InstrId> found;
  for (const InstrId instr : instrs) {
    if (!anyIsIn(bagsRead(module, instr), reached)) continue;
    found.push_back(instr);
    for (const BagId bag : bagsWritten(module, instr)) reached.insert(bag);
  }
  return found;
}

/// Those of the instructions that the outputs depend on, other than through the inputs.
std::vector<InstrId> upstreamOf(const Module& module, const Selection& selection) {
  std::set<BagId> needed(selection.outputs.begin(), selection.outputs.end());
  std::vector<InstrId> found;
  for (auto instr = selection.instrs.rbegin(); instr != selection.instrs.rend(); ++instr) {
    if (!anyIsIn(bagsWritten(module, *instr), needed)) continue;
    found.push_back(*instr);
    for (const BagId bag : bagsRead(module, *instr)) {
      if (std::ranges::count(selection.inputs, bag) == 0) needed.insert(bag);
    }
  }
  std::ranges::reverse(found);
  return found;
}

void checkEnds(const Module& module, const Selection& selection) {
  std::set<BagId> read;
  std::set<BagId> written;
  for (const InstrId instr : selection.instrs) {
    for (const BagId bag : bagsRead(module, instr)) read.insert(bag);
    for (const BagId bag : bagsWritten(module, instr)) written.insert(bag);
  }
  for (const BagId bag : selection.outputs) {
    if (written.contains(bag)) continue;
    invalid("{} is not computed{}", describe(module, bag),
            selection.inputs.empty() ? " by any operator" : " from the tensors to start at");
  }
  for (const BagId bag : selection.inputs) {
    const bool isState = module[bag].role == BagRole::Variable || module[bag].type == ElementType::Resource;
    if (written.contains(bag) && !isState)
      invalid("{} cannot be an input, as the part computes it", describe(module, bag));
    if (read.contains(bag)) continue;
    invalid("{} leads to {}", describe(module, bag),
            selection.outputs.empty() ? "no operator" : "none of the tensors to end at");
  }
}

}  // namespace

Selection selectOperators(const Model& model, ModuleId moduleId, std::string_view list) {
  require(moduleId.value < model.modules().size(), "the model has no subgraph {}", moduleId.value);
  const Module& module = model[moduleId];
  const InstrsByIndex instrs = instrsByIndex(module);
  require(!instrs.empty(), "subgraph {} has no operators", moduleId.value);
  std::set<InstrId> chosen;
  for (const std::string_view untrimmed : split(list, ",")) {
    const std::string_view item = trimmed(untrimmed);
    if (item.starts_with('I')) {
      const InstrId instr{wholeNumber<std::uint32_t>(item.substr(1)).value_or(InstrId::kNone)};
      if (!module.position(instr)) invalid("this stage has no instruction {}", quote(item));
      chosen.insert(instr);
    } else if (!item.empty()) {
      addRange(instrs, item, chosen);
    }
  }
  require(!chosen.empty(), "name some operators, such as 3-9,12");
  return {moduleId, {chosen.begin(), chosen.end()}};
}

Selection selectBetween(const Model& model, std::span<const std::string> from, std::span<const std::string> to) {
  require(!from.empty() || !to.empty(), "name a tensor to start or to end at");
  Selection selection{ModuleId()};
  selection.inputs = bagsNamed(model, from, selection.module);
  selection.outputs = bagsNamed(model, to, selection.module);
  const Module& module = model[selection.module];
  selection.instrs = module.program();
  if (!from.empty()) selection.instrs = downstreamOf(module, selection.instrs, selection.inputs);
  if (!to.empty()) selection.instrs = upstreamOf(module, selection);
  checkEnds(module, selection);
  return selection;
}

std::string operatorList(const Module& module, std::span<const InstrId> instrs) {
  const InstrsByIndex byIndex = instrsByIndex(module);
  std::set<InstrId> unnamed(instrs.begin(), instrs.end());
  std::vector<std::pair<std::int32_t, std::int32_t>> ranges;
  for (const auto& [index, instr] : byIndex) {
    if (byIndex.count(index) > 1 || !unnamed.erase(instr)) continue;
    if (ranges.empty() || ranges.back().second != index - 1) ranges.emplace_back(index, index);
    ranges.back().second = index;
  }
  std::vector<std::string> items;
  items.reserve(ranges.size() + unnamed.size());
  for (const auto& [first, last] : ranges)
    items.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  for (const InstrId instr : unnamed) items.push_back(label(instr));
  return join(items, ",");
}

}  // namespace passlens::engine
