#include "engine/facts/RuntimeNeeds.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/ir/Casting.h"
#include "core/ir/Data.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Text.h"
#include "engine/compare/RunTimeRounding.h"

namespace passlens::engine {
namespace {

OpKind mainKindOf(const Module& module, InstrId instr) {
  const auto* eval = safe_cast<Eval>(&module[instr]);
  return eval ? module[mainOp(module, *eval)].kind : OpKind::Load;
}

/// Grows each island from a Quantize, backwards along the floats that it reads.
class IslandFinder {
public:
  explicit IslandFinder(const Module& module) : module_(module) {}

  void growFrom(InstrId quantize) {
    const std::size_t own = groups_.size();
    groups_.push_back({own});
    for (std::vector<InstrId> waiting{quantize}; !waiting.empty();) {
      const InstrId reader = waiting.back();
      waiting.pop_back();
      for (const BagId bag : bagsRead(module_, reader)) {
        if (!isFloat(module_[bag].type)) continue;
        for (const InstrId writer : updaters(module_, bag)) {
          if (mainKindOf(module_, writer) == OpKind::Dequantize) {
            groups_[own].leavesIntegers |= expandsComputedValue(writer);
          } else if (const auto [known, isNew] = groupOf_.emplace(writer, own); isNew) {
            waiting.push_back(writer);
          } else if (const std::size_t other = rootOf(known->second); other != own) {
            groups_[other].parent = own;
            groups_[own].leavesIntegers |= groups_[other].leavesIntegers;
          }
        }
      }
    }
  }

  void collect(std::span<const InstrId> program, std::vector<std::vector<Location>>& islands) {
    std::map<std::size_t, std::size_t> places;
    for (const InstrId instr : groupOf_.empty() ? std::span<const InstrId>() : program) {
      const auto found = groupOf_.find(instr);
      if (found == groupOf_.end() || !groups_[rootOf(found->second)].leavesIntegers) continue;
      const auto [place, isNew] = places.emplace(rootOf(found->second), islands.size());
      if (isNew) islands.emplace_back();
      islands[place->second].push_back({module_.id(), instr});
    }
  }

private:
  struct Group {
    std::size_t parent;
    bool leavesIntegers = false;
  };

  std::size_t rootOf(std::size_t group) {
    while (groups_[group].parent != group) group = groups_[group].parent = groups_[groups_[group].parent].parent;
    return group;
  }

  bool expandsComputedValue(InstrId dequantize) const {
    const std::vector<ObjectId> operands = objectsRead(module_, dequantize);
    return !operands.empty() && isInteger(module_[operands[0]].type) && !isConstant(module_, operands[0]);
  }

  const Module& module_;
  std::vector<Group> groups_;
  std::map<InstrId, std::size_t> groupOf_;
};

std::vector<FlexNeed> flexNeedsOf(const std::set<std::string>& operators) {
  std::vector<FlexNeed> needs{
      {.cure =
           "They come from a loop, such as an LSTM's or a GRU's, whose shapes are not all fixed. Convert again with "
           "a fixed batch size, as in keras.Input(batch_size=1), and without _experimental_lower_tensor_list_ops "
           "= False."},
      {.cure = "They need the Flex delegate. To do without it, spell these steps in built-in operators, and convert "
               "again without SELECT_TF_OPS."}};
  for (const std::string& name : operators) needs[name.starts_with("FlexTensorList") ? 0 : 1].operators.push_back(name);
  std::erase_if(needs, [](const FlexNeed& need) { return need.operators.empty(); });
  return needs;
}

}  // namespace

std::optional<Release> RuntimeNeeds::leastRuntime() const {
  return versions.empty() || versions[0].release == Release() ? std::nullopt : std::optional(versions[0].release);
}

std::string RuntimeNeeds::leastRuntimeText() const {
  const std::optional<Release> least = leastRuntime();
  if (!least) return {};
  const std::string text = fmt::format("{}, for {} v{}", least->text(), nameOf(versions[0].kind), versions[0].version);
  return statedRuntime && statedRuntime != least ? text + "; the file says " + statedRuntime->text() : text;
}

RuntimeNeeds runtimeNeedsOf(const Model& model) {
  RuntimeNeeds needs;
  std::map<std::pair<OpKind, int>, std::size_t> versionCounts;
  std::set<std::string> flexOperators;
  for (const Module& module : model.modules()) {
    const std::vector<InstrId> program = module.program();
    IslandFinder islands(module);
    for (const InstrId instr : program) {
      const auto* eval = safe_cast<Eval>(&module[instr]);
      if (!eval) continue;
      const Op& op = module[mainOp(module, *eval)];
      const OperatorInfo& info = infoOf(op.kind);
      if (info.code != kCustomCode && info.code != kNoCode) ++versionCounts[{op.kind, eval->version}];
      if (op.kind == OpKind::Quantize) islands.growFrom(instr);
      if (op.kind == OpKind::Custom && op.attributes.text("custom_code").starts_with("Flex"))
        flexOperators.insert(printable(op.attributes.text("custom_code")));
      const std::optional<Operation> product = info.costRule ? matchOperation(module, instr) : std::nullopt;
      if (product && compare::isHybrid(module, *product)) needs.hybrids.push_back({module.id(), instr});
    }
    islands.collect(program, needs.floatIslands);
  }
  for (const auto& [key, count] : versionCounts)
    needs.versions.push_back({key.first, key.second, count, firstReleaseWith(key.first, key.second)});
  std::ranges::stable_sort(needs.versions, std::greater(), &OperatorVersion::release);
  needs.flex = flexNeedsOf(flexOperators);
  const std::vector<Metadata>& entries = model.info().metadata;
  if (const auto stated = std::ranges::find(entries, kRuntimeVersionMetadata, &Metadata::name);
      stated != entries.end()) {
    if (const Release release = Release::parse(stated->data.text()); release != Release())
      needs.statedRuntime = release;
  }
  return needs;
}

}  // namespace passlens::engine
