#include "engine/quantize/Choices.h"

#include <map>

#include "core/ops/OperatorTable.h"

namespace passlens::engine::quantize {

const Option* Node::find(Precision precision) const {
  const auto found = std::ranges::find(options, precision, &Option::precision);
  return found == options.end() ? nullptr : &*found;
}

Cost Choices::costOf(const Assignment& assignment) const {
  Cost total;
  std::vector<std::uint8_t> heldIn(conversions.size());
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const Node& node = nodes[index];
    const Option& option = node.find(assignment[index]) ? *node.find(assignment[index]) : node.options.front();
    const std::size_t domain = domainOf(option.precision);
    total += option.cost;
    for (const std::size_t tensor : node.reads) {
      if ((heldIn[tensor] >> domain & 1) == 0) total += conversions[tensor][domain];
      heldIn[tensor] |= 1U << domain;
    }
    for (const std::size_t tensor : node.writes) heldIn[tensor] = 1U << domain;
  }
  return total;
}

Assignment Choices::assignedIn(const Model& marked) const {
  Assignment assignment;
  for (const Node& node : nodes) {
    const std::optional<Operation> operation = matchOperation(marked[node.instr.module], node.instr.entity.as<Instr>());
    assignment.push_back(operation ? passes::quantize::assignedPrecision(*operation) : node.options.front().precision);
  }
  return assignment;
}

Assignment Choices::uniform(Precision precision) const {
  Assignment assignment;
  for (const Node& node : nodes) {
    const Module& module = stage[node.instr.module];
    const InstrId instr = node.instr.entity.as<Instr>();
    assignment.push_back(instr
                             ? nearestPrecision(module, instr, matchOperation(module, instr).value(), precision, target)
                             : node.options.front().precision);
  }
  return assignment;
}

Precision Choices::usualPrecision(const Assignment& assignment) const {
  const bool hasLayers = std::ranges::any_of(nodes, &Node::isLayer);
  std::map<Precision, std::size_t> counts{{Precision::Float32, 0}};
  for (std::size_t index = 0; index < nodes.size(); ++index)
    counts[assignment[index]] += nodes[index].instr.entity && (nodes[index].isLayer || !hasLayers);
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

std::vector<Rule> Choices::rulesFor(const Assignment& assignment) const {
  using passes::quantize::FileIndex;
  const Precision usual = usualPrecision(assignment);
  const Assignment plain = uniform(usual);
  std::map<FileIndex, std::vector<std::size_t>> madeFrom;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const Location& instr = nodes[index].instr;
    if (const auto origin = instr.entity ? passes::quantize::fileIndexOf(stage, instr) : std::nullopt)
      madeFrom[*origin].push_back(index);
  }
  // Operators that passes made from one are told apart by their kinds.
  std::map<std::pair<std::string, Precision>, std::set<FileIndex>> exceptions;
  for (const auto& [origin, made] : madeFrom) {
    const bool agree = std::ranges::all_of(
        made, [&, first = made[0]](std::size_t index) { return assignment[index] == assignment[first]; });
    for (const std::size_t index : made) {
      const Location& instr = nodes[index].instr;
      const Operation operation = matchOperation(stage[instr.module], instr.entity.as<Instr>()).value();
      if (assignment[index] != plain[index])
        exceptions[{agree ? "" : std::string(nameOf(operation.kind)), assignment[index]}].insert(origin);
    }
  }
  std::vector<Rule> rules{{usual}};
  for (const auto& [key, origins] : exceptions)
    rules.push_back({key.second, {passes::quantize::indicesText(origins), key.first}});
  return rules;
}

}  // namespace passlens::engine::quantize
