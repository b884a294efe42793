#include "engine/quantize/OtherQuantization.h"

#include <map>

#include "core/diff/ModuleMatch.h"
#include "core/support/Error.h"

namespace passlens::engine::quantize {
namespace {

template <class Claim>
InterfaceType interfaceTypeOf(const Module& module, const std::vector<Id<Claim>>& claims) {
  for (const Id<Claim> claim : claims) {
    if (!module[claim].isQuantized()) continue;
    if (module[claim].type == ElementType::UInt8) return InterfaceType::UInt8;
    return module[claim].type == ElementType::Int16 ? InterfaceType::Int16 : InterfaceType::Int8;
  }
  return InterfaceType::Float32;
}

/// By the operator's index in the source.
std::map<passes::quantize::FileIndex, Precision> counterpartPrecisions(const Model& quantized, const Model& source) {
  std::map<passes::quantize::FileIndex, Precision> precisions;
  for (const Module& module : source.modules().first(std::min(source.modules().size(), quantized.modules().size()))) {
    const ModuleMatch match(source, module.id(), quantized, module.id());
    for (const auto& [ours, theirs] : match.operators.pairs()) {
      const auto precision =
          passes::quantize::precisionOf(quantized[module.id()], match.after.nodes()[theirs].operation);
      const auto index = passes::quantize::fileIndexOf(source, {module.id(), match.before.nodes()[ours].instr});
      if (precision && index) precisions[*index] = *precision;
    }
  }
  return precisions;
}

}  // namespace

void takeInterfaceOf(const Model& quantized, const Model& source, Recipe& recipe) {
  if (quantized.modules().empty() || source.modules().empty()) return;
  const Module& theirs = quantized.modules().front();
  const Module& ours = source.modules().front();
  if (interfaceTypeOf(ours, ours.inputs()) == InterfaceType::Float32)
    recipe.inputs = interfaceTypeOf(theirs, theirs.inputs());
  if (interfaceTypeOf(ours, ours.outputs()) == InterfaceType::Float32)
    recipe.outputs = interfaceTypeOf(theirs, theirs.outputs());
}

bool hasOnlyIntegers(const Model& quantized) {
  bool hasIntegers = false;
  for (const Module& module : quantized.modules()) {
    for (const InstrId instr : module.program()) {
      const auto precision = passes::quantize::precisionOf(module, matchOperation(module, instr).value_or(Operation()));
      if (precision && !isStatic(*precision)) return false;
      hasIntegers |= precision.has_value();
    }
  }
  return hasIntegers;
}

Assignment assignmentOf(const Model& quantized, const Model& source, const Choices& choices) {
  const auto precisions = counterpartPrecisions(quantized, source);
  std::map<Precision, Assignment> nearest;
  for (const Precision precision : passes::quantize::kPrecisions) nearest[precision] = choices.uniform(precision);
  Assignment assignment = nearest[Precision::Float32];
  std::vector<std::size_t> unmatched;
  std::size_t operators = 0;
  for (std::size_t node = 0; node < assignment.size(); ++node) {
    const Location& instr = choices.nodes[node].instr;
    if (!instr.entity) continue;
    ++operators;
    const Origins& origins = choices.stage[instr.module][instr.entity.as<Instr>()].origins;
    const auto matched =
        std::ranges::find_if(origins, [&](std::int32_t origin) { return precisions.contains({instr.module, origin}); });
    if (matched == origins.end()) {
      unmatched.push_back(node);
    } else {
      assignment[node] = nearest[precisions.at({instr.module, *matched})][node];
    }
  }
  require(2 * unmatched.size() <= operators,
          "it is no version of this model: only {} of {} operators have a counterpart", operators - unmatched.size(),
          operators);
  require(assignment != nearest[Precision::Float32], "it is not quantised");
  const Precision usual = choices.usualPrecision(assignment);
  for (const std::size_t node : unmatched) assignment[node] = nearest[usual][node];
  return assignment;
}

}  // namespace passlens::engine::quantize
