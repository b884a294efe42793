#include "passes/quantize/OperatorChoice.h"

#include <algorithm>

#include "core/ir/Operation.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"

namespace passlens::passes::quantize {
namespace {

struct IndexRun {
  FileIndex first, last;
};

IndexRun parseRun(std::string_view word) {
  const std::size_t colon = word.find(':');
  const std::string_view run = word.substr(colon + 1);
  const std::size_t dash = run.find('-');
  const auto subgraph = colon == std::string_view::npos ? 0 : wholeNumber<std::uint32_t>(word.substr(0, colon));
  const auto first = wholeNumber<std::int32_t>(run.substr(0, dash));
  const auto last = wholeNumber<std::int32_t>(run.substr(dash + 1));
  require(subgraph && first && last && *first <= *last,
          "{} is not an operator's index or a run of them, such as 3 or 7-9", quote(word));
  return {{{*subgraph}, *first}, {{*subgraph}, *last}};
}

}  // namespace

std::optional<FileIndex> fileIndexOf(const Model& stage, const Location& instr) {
  const Origins& origins = stage[instr.module][instr.entity.as<Instr>()].origins;
  return origins.empty() ? std::nullopt : std::optional(FileIndex{instr.module, origins.front()});
}

std::vector<Location> OperatorChoice::operatorsIn(const Model& stage) const {
  std::vector<IndexRun> runs;
  for (const std::string_view word : split(indices, " ,")) runs.push_back(parseRun(word));
  require(kind.empty() || opKindNamed(kind), "there is no kind of operator {}", quote(kind));
  std::vector<Location> chosen;
  for (const Module& module : stage.modules()) {
    std::set<std::int32_t> firstOrigins;
    for (const InstrId instr : module.program()) {
      if (const auto index = fileIndexOf(stage, {module.id(), instr})) firstOrigins.insert(index->second);
    }
    for (const InstrId instr : module.program()) {
      const Origins& origins = module[instr].origins;
      const auto isListed = [&](std::int32_t origin) {
        const FileIndex index{module.id(), origin};
        return (origin == origins.front() || !firstOrigins.contains(origin)) &&
               std::ranges::any_of(runs, [&](const IndexRun& run) { return run.first <= index && index <= run.last; });
      };
      if (!runs.empty() && std::ranges::none_of(origins, isListed)) continue;
      const std::optional<Operation> operation = matchOperation(module, instr);
      if (!operation || (!kind.empty() && nameOf(operation->kind) != kind)) continue;
      const Object* result = operation->outputs.empty() ? nullptr : module.find(operation->outputs[0]);
      if (name.empty() || (result && result->name.find(name) != std::string::npos))
        chosen.push_back({module.id(), instr});
    }
  }
  if (chosen.empty() && *this != OperatorChoice()) {
    invalid("the model has no operator{}{}{}", kind.empty() ? "" : " of the kind " + kind,
            indices.empty() ? "" : " with the index " + printable(indices),
            name.empty() ? "" : " with " + quote(name) + " in its name");
  }
  return chosen;
}

std::string indicesText(const std::set<FileIndex>& indices) {
  std::vector<IndexRun> runs;
  for (const FileIndex& index : indices) {
    if (runs.empty() || runs.back().last != FileIndex{index.first, index.second - 1}) runs.push_back({index});
    runs.back().last = index;
  }
  return join(runs, " ", [](const IndexRun& run) {
    const std::string subgraph = run.first.first.value ? fmt::format("{}:", run.first.first.value) : "";
    return run.first == run.last ? fmt::format("{}{}", subgraph, run.first.second)
                                 : fmt::format("{}{}-{}", subgraph, run.first.second, run.last.second);
  });
}

}  // namespace passlens::passes::quantize
