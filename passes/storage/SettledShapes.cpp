#include "passes/storage/SettledShapes.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "passes/graph/ShapeAnalysis.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

/// As large as the values that shape inference follows.
constexpr std::int64_t kMostEarlyElements = 64;

/// A view that the pass itself added has no counterpart, and is as settled as what it came from.
bool agrees(const View& stored, const View* inferred) {
  return stored.isStatic() && (!inferred || (inferred->ranked && inferred->shape == stored.shape));
}

}  // namespace

const Module& SettledShapes::inferred(const Module& module) {
  if (!inferred_) {
    Rewriter trial(context_.model(), "");
    PassContext context{trial, context_.options, context_.stop};
    settleShapes(context, false);
    inferred_ = trial.model();
    for (const Module& each : inferred_->modules()) findEarlyValues(each);
  }
  return (*inferred_)[module.id()];
}

/// Shapes may be computed from small values that need no run. Inference follows those only through Evals.
void SettledShapes::findEarlyValues(const Module& module) {
  const auto isEarly = [&](ObjectId id) { return isConstant(module, id) || earlyValues_.contains({module.id(), id}); };
  const auto isSmall = [&](ObjectId id) { return id && module[id].count() <= kMostEarlyElements; };
  for (const InstrId instr : module.program()) {
    const auto* eval = safe_cast<Eval>(&module[instr]);
    if (!eval || !std::ranges::all_of(eval->results, isSmall)) continue;
    const OpKind kind = module[eval->root].kind;
    if (kind != OpKind::Shape && kind != OpKind::Rank && !std::ranges::all_of(objectsRead(module, instr), isEarly))
      continue;
    for (const ObjectId result : eval->results) earlyValues_.insert({module.id(), result});
  }
}

bool SettledShapes::contains(const Module& module, ObjectId object) {
  return agrees(module[object], inferred(module).find(object));
}

bool SettledShapes::contains(const Module& module, OutputId output) {
  return agrees(module[output], inferred(module).find(output));
}

std::optional<std::string> SettledShapes::obstacle(const Module& module, std::span<const ObjectId> sources,
                                                   std::span<const ObjectId> results) {
  for (const std::span<const ObjectId> objects : {results, sources}) {
    for (const ObjectId id : objects) {
      if (!id) return "an operand or a result is left out";
      const Object& object = module[id];
      if (!isAddressable(module[object.bag]) || (object.quantization && object.quantization->blocks)) {
        return "the elements of " + describe(module, id) + " cannot be addressed one by one";
      }
      if (object.type != module[results[0]].type) return "its operands and results differ in type";
      if (!contains(module, id)) return "the shape of " + describe(module, id) + " is not settled";
    }
  }
  for (const ObjectId id : results) {
    if (module[id].count() == 0) return "a result has no elements";
    if (module[module[id].bag].role == BagRole::Variable) return "a result is a variable";
    if (earlyValues_.contains({module.id(), id})) return "its result needs no run, and shapes may be computed from it";
  }
  return std::nullopt;
}

}  // namespace passlens::passes
