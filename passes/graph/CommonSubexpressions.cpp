// An operator that repeats an earlier one on the same operands goes, and its readers take the earlier results.
#include <algorithm>
#include <map>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {
namespace {

/// Beyond this many operators that differ only in their attributes, the search would become quadratic.
constexpr std::size_t kMostVariants = 32;

bool repeats(const Module& module, const Operation& a, const Operation& b) {
  return a.inputs == b.inputs && a.activation == b.activation && a.attributes == b.attributes &&
         a.intermediates == b.intermediates && std::ranges::equal(a.outputs, b.outputs, [&](ObjectId x, ObjectId y) {
           return x && y && sameSpec(module[x], module[y]);
         });
}

std::optional<std::string> findObstacle(const Module& module, InstrId instr, const Operation& first,
                                        const Operation& second) {
  if (!isPure(module, instr)) return "it repeats an operator, but may have side effects";
  if (!std::ranges::all_of(second.inputs, [&](ObjectId input) { return !input || isSteady(module, input); }))
    return "it reads a variable, which may change in between";
  for (std::size_t slot = 0; slot < first.outputs.size(); ++slot) {
    if (auto obstacle = obstacleToSkipping(module, first.outputs[slot], second.outputs[slot])) return obstacle;
  }
  return std::nullopt;
}

void merge(const Site<Instr>& site, const Operation& second, std::vector<InstrId>& earlier) {
  const Module& module = site.module;
  for (const InstrId keeper : earlier) {
    const Operation first = *matchOperation(module, keeper);
    if (!repeats(module, first, second)) continue;
    if (const auto obstacle = findObstacle(module, site.id, first, second)) return site.decline(*obstacle);
    Change change = site.begin("it repeats " + describe(module, keeper));
    inheritOrigins(change, keeper, site.id);
    for (std::size_t slot = 1; slot < first.outputs.size(); ++slot)
      change.replaceUses(second.outputs[slot], first.outputs[slot]);
    skip(change, site.id, first.outputs[0], second.outputs[0]);
    return change.commit();
  }
  if (earlier.size() < kMostVariants) earlier.push_back(site.id);
}

class CommonSubexpressions final : public Pass {
public:
  CommonSubexpressions()
      : Pass({"common-subexpressions", "Computes once what several operators compute from the same operands.",
              Exactness::Exact}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      std::map<std::pair<OpKind, std::vector<ObjectId>>, std::vector<InstrId>> byOperands;
      for (const InstrId id : module.program()) {
        throwIfStopped(context.stop);
        const std::optional<Operation> operation = matchOperation(module, id);
        if (operation && !operation->outputs.empty())
          merge({context, module, id}, *operation, byOperands[{operation->kind, operation->inputs}]);
      }
    }
  }
};

}  // namespace

const Pass& commonSubexpressions() { return instanceOf<CommonSubexpressions>(); }

}  // namespace passlens::passes
