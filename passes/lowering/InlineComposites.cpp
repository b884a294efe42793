// A composite is a small subgraph with a name, such as a norm. Calling it costs copies and an arena of its own, ends
// the caller's phase, and hides its operators from fusion.
#include <algorithm>
#include <map>

#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/Pass.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {
namespace {

constexpr std::size_t kMostInlined = 200;

/// The operators of a callee, if each of its tensors is an ordinary one that another module could hold as it is.
std::optional<std::vector<Operation>> plainOperationsOf(const Module& callee) {
  std::vector<Operation> operations;
  for (const InstrId instr : callee.program()) {
    std::optional<Operation> operation = matchOperation(callee, instr);
    if (!operation || !isPure(callee, instr) || !operation->intermediates.empty()) return std::nullopt;
    const auto isPlain = [&](ObjectId id) {
      if (!id) return true;
      const Object& object = callee[id];
      return object.isStatic() && coversBag(callee, object) && dependent_objects(callee, object.bag).size() == 1 &&
             !(object.quantization && object.quantization->blocks);
    };
    if (!std::ranges::all_of(operation->inputs, isPlain) || !std::ranges::all_of(operation->outputs, isPlain))
      return std::nullopt;
    operations.push_back(*std::move(operation));
  }
  return operations;
}

/// The caller's object for each input and output of the callee. Nothing unless they are alike, and each output is a
/// result of its own.
std::optional<std::map<ObjectId, ObjectId>> matchArguments(const Module& caller, const Operation& call,
                                                           const Module& callee) {
  std::map<ObjectId, ObjectId> outer;
  const auto match = [&](BagId bag, ObjectId given) {
    const ObjectId inner = wholeObjectOf(callee, bag);
    return inner && given && sameSpec(callee[inner], caller[given]) && outer.emplace(inner, given).second;
  };
  if (call.inputs.size() != callee.inputs().size() || call.outputs.size() != callee.outputs().size())
    return std::nullopt;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const BagId bag = callee[callee.inputs()[i]].bag;
    if (!updaters(callee, bag).empty() || !match(bag, call.inputs[i])) return std::nullopt;
  }
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    const BagId bag = callee[callee.outputs()[i]].bag;
    if (updaters(callee, bag).size() != 1 || !match(bag, call.outputs[i]) || !ownsItsBag(caller, call.outputs[i]))
      return std::nullopt;
  }
  return outer;
}

class InlineComposites final : public OperationPass {
public:
  InlineComposites()
      : OperationPass({"inline-composites", "Puts the operators of a composite in its place.", Exactness::Exact},
                      {OpKind::StablehloComposite}) {}

  void callback(const Site<Instr>& site, const Operation& call) const override {
    const Module& callee = site.context.model()[calledModules(call.attributes).front()];
    const std::optional<std::vector<Operation>> operations = plainOperationsOf(callee);
    if (!operations) return site.decline("its subgraph has state, calls, views or dynamic shapes");
    if (operations->size() > kMostInlined) return site.decline(fmt::format("it has over {} operators", kMostInlined));
    std::optional<std::map<ObjectId, ObjectId>> outer = matchArguments(site.module, call, callee);
    if (!outer || call.outputs.empty())
      return site.decline("its subgraph does not compute just these results from just these operands");

    const Origins origins = site.module[site.id].origins;
    const std::string prefix = site.module[call.outputs[0]].name;
    Change change = site.begin("its operators can then be fused and scheduled with their neighbours");
    std::size_t serial = 0;
    const auto moveOut = [&](ObjectId& id) {
      if (!id) return;
      ObjectId& copy = (*outer)[id];
      if (!copy) {
        Object object = callee[id];
        const Bag& inner = callee[object.bag];
        Bag bag{inner.type, inner.size, inner.role, inner.data, inner.sparsity, inner.encoding};
        bag.palette = inner.palette;
        object.bag = change.add(std::move(bag));
        object.name = fmt::format("{}/inlined_{}", prefix, serial++);
        object.origins = {};
        copy = change.add(std::move(object));
      }
      id = copy;
    };
    for (Operation operation : *operations) {
      std::ranges::for_each(operation.inputs, moveOut);
      std::ranges::for_each(operation.outputs, moveOut);
      change.insertBefore(site.id, change.addEval(operation, origins));
    }
    change.erase(site.id);
    change.commit();
  }
};

}  // namespace

const Pass& inlineComposites() { return instanceOf<InlineComposites>(); }

}  // namespace passlens::passes
