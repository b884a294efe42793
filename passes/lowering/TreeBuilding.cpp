// t = Mul(a, b); y = Add(t, c) becomes y = Add(Mul(a, b), c), so that a spelled-out formula reads as one expression.
// An op inside a tree has no object to hold its quantisation, so a quantised one gets a Requantize above it that does.
// tree-splitting undoes this before a run.
#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/ShapeTable.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/Walks.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {
namespace {

/// Loads included. A larger tree is no easier to read than its parts.
constexpr std::size_t kMostTreeOps = 32;

/// The instruction, if it computes one result by arithmetic and activations alone.
const Eval* asFormula(const Module& module, InstrId instr) {
  const auto* eval = module.position(instr) ? safe_cast<Eval>(&module[instr]) : nullptr;
  if (!eval || eval->results.size() != 1 || !eval->results[0] || isa<Load>(module[eval->root])) return nullptr;
  const bool isFormula = std::ranges::all_of(subtree(module, eval->root), [&](OpId id) {
    const OpKind kind = module[id].kind;
    const OpCategory category = infoOf(kind).category;
    return kind == OpKind::Load || kind == OpKind::Requantize || category == OpCategory::Arithmetic ||
           category == OpCategory::Activation;
  });
  return isFormula && isPure(module, instr) ? eval : nullptr;
}

std::optional<std::string> obstacleToInlining(const Module& module, ObjectId id, InstrId reader) {
  const Object& value = module[id];
  const InstrId writer = producer(module, id);
  const OpId tree = cast<Eval>(module[writer]).root;
  if (!ownsItsBag(module, id)) return "shares its bag with other views";
  if (std::optional<std::string> need = otherNeed(module, id)) return need;
  if (value.isPerChannel() || (value.isQuantized() && !isInteger(value.type)))
    return "has a quantisation that a Requantize cannot state";
  for (const ObjectId operand : objectsRead(module, writer)) {
    if (!isSteady(module, operand)) return "is made from a variable, which may change before it is read";
    if (module[operand].type != value.type || module[operand].isQuantized() != value.isQuantized())
      return "has another type than its operands, which an op inside a tree cannot have";
  }
  if (!value.isStatic() || ShapeTable(module).specOf(tree).shape != value.shape) return "has no settled shape";
  if (subtree(module, tree).size() + subtree(module, cast<Eval>(module[reader]).root).size() > kMostTreeOps)
    return "would make the tree too large to read";
  return std::nullopt;
}

Op requantizing(OpId below, const TensorSpec& spec) {
  const Attributes attributes = Attributes()
                                    .with("type", Symbol{std::string(nameOf(spec.type))})
                                    .with("scale", spec.scale())
                                    .with("zero_point", std::int64_t{spec.zeroPoint()});
  return {OpKind::Requantize, attributes, {{below}}};
}

/// Puts the tree that computes the loaded object in the Load's place.
void inlineProducer(const Site<Instr>& site, OpId load, ObjectId value) {
  const Module& module = site.module;
  const InstrId writer = producer(module, value);
  Change change = site.begin(fmt::format("nothing else reads {}", describe(module, value)));
  OpId tree = cast<Eval>(module[writer]).root;
  inheritOrigins(change, site.id, writer);
  change.detach(writer);
  change.destroy(writer);
  if (module[value].isQuantized()) tree = change.add(requantizing(tree, module[value]));
  change.update(up(module, load), [&](Op& op) { std::ranges::replace(op.operands, Operand{load}, Operand{tree}); });
  change.destroy(load);
  dropUnused(change, {&value, 1});
  change.commit();
}

void growTree(const Site<Instr>& site) {
  const Module& module = site.module;
  const Eval* formula = asFormula(module, site.id);
  for (const OpId op : formula ? subtree(module, formula->root) : std::vector<OpId>()) {
    const auto load = safe_cast<Load>(&module[op]);
    if (!load || !asFormula(module, producer(module, load->object()))) continue;
    if (const std::optional<std::string> obstacle = obstacleToInlining(module, load->object(), site.id)) {
      site.decline(fmt::format("{} {}", describe(module, load->object()), *obstacle));
    } else {
      inlineProducer(site, op, load->object());
    }
  }
}

class TreeBuilding final : public Pass {
public:
  TreeBuilding()
      : Pass({"tree-building",
              "Joins arithmetic and activations into trees, so that a formula reads as one expression.",
              Exactness::Exact}) {}

  void run(PassContext& context) const override { forEachInstr(context, growTree); }
};

}  // namespace

const Pass& treeBuilding() { return instanceOf<TreeBuilding>(); }

}  // namespace passlens::passes
