#include "passes/edit/Batching.h"

#include <algorithm>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/edit/BatchedOperator.h"
#include "passes/edit/Wiring.h"
#include "passes/graph/ConstantEvaluation.h"

namespace passlens::passes {
namespace {

/// SpaceToBatchND interleaves the items. That does no harm if all operators up to the BatchToSpaceND, which parts them
/// again, treat each index of the first axis by itself.
void followInterleaving(const Module& module, const Operation& operation, BatchedTensors& tensors) {
  const auto isInterleaved = [&](ObjectId id) { return tensors.interleaved.contains(id); };
  const ObjectId result = operation.outputs[0];
  if (std::ranges::none_of(operation.inputs, isInterleaved)) {
    require(operation.kind != OpKind::BatchToSpaceND, "it would move the items into one image");
    if (operation.kind != OpKind::SpaceToBatchND) return;
  } else {
    const OpCategory category = infoOf(operation.kind).category;
    const auto keepsRows = [&](ObjectId id) {
      return !tensors.batched.contains(id) ||
             (isInterleaved(id) && module[result].rank() > 0 && module[id].shape[0] == module[result].shape[0]);
    };
    if (operation.kind == OpKind::BatchToSpaceND) return;
    constexpr std::array kRowByRow{OpCategory::Convolution, OpCategory::Pooling,    OpCategory::Activation,
                                   OpCategory::Arithmetic,  OpCategory::Conversion, OpCategory::Shape};
    require(std::ranges::count(kRowByRow, category) > 0 && std::ranges::all_of(operation.inputs, keepsRows),
            "it would mix up the items, which a SpaceToBatchND has interleaved");
  }
  require(!isOutput(module, module[result].bag), "its result would be an output with the items interleaved");
  tensors.interleaved.insert(result);
}

class BatchCarrier {
public:
  BatchCarrier(PassContext& context, std::int64_t items) : context_(context), items_(items) {}

  /// Says which outputs are batched. Recurses as deep as modules call each other, which the verifier bounds.
  std::vector<bool> carry(const Module& module, const std::vector<bool>& isBatched) {
    BatchedTensors tensors{module, items_};
    Change change = context_.rewriter.begin({module.id()}, {});
    for (std::size_t position = 0; position < isBatched.size(); ++position) {
      if (!isBatched[position]) continue;
      const ObjectId input = objectOf(module, module.inputs()[position]);
      require(module[input].isStatic(), "the shape of {} is not fixed", describe(module, input));
      change.reshape(input, {module[input].type, batchedShape(module[input].shape, items_, BatchForm::Stacked)});
      tensors.batched.insert(input);
    }
    change.commit();

    for (const InstrId instr : module.program()) {
      throwIfStopped(context_.stop);
      const auto isBatchedObject = [&](ObjectId id) { return tensors.batched.contains(id); };
      const Operation operation = operationAt(tensors.ofOneItem, instr);
      if (std::ranges::none_of(operation.inputs, isBatchedObject)) continue;
      try {
        carryThrough({context_, module, instr}, operation, tensors);
      } catch (const InvalidInput&) {
        rethrowWithContext(fmt::format("{} prevents a batch of {}", describe(tensors.ofOneItem, instr), items_));
      }
    }

    std::vector<bool> outputs;
    for (const OutputId output : module.outputs()) {
      const ObjectId object = objectOf(module, output);
      outputs.push_back(tensors.batched.contains(object));
      if (outputs.back()) shapeOutput(module, object, tensors.ofOneItem[object].shape);
    }
    return outputs;
  }

private:
  struct Callee {
    std::vector<bool> inputs;
    std::vector<bool> outputs;
  };

  void carryThrough(const Site<Instr>& site, const Operation& operation, BatchedTensors& tensors) {
    const Module& module = site.module;
    // The rest of the model goes on seeing one item, whatever form the batch has.
    if (operation.kind == OpKind::Shape || operation.kind == OpKind::Rank) {
      foldOperation(site, operation, callOf(tensors.ofOneItem, operation), {});
      return require(!module.find(site.id), "it gives the caller the shape of one item");
    }
    require(!operation.outputs.empty(), "it keeps state for one item");
    for (const std::vector<ObjectId>* objects : {&operation.inputs, &operation.outputs}) {
      require(std::ranges::all_of(*objects, [&](ObjectId id) { return !id || module[id].isStatic(); }),
              "its shapes depend on the data");
    }
    require(!module[operation.outputs[0]].isPerChannel(), "its result has a scale for each channel");
    followInterleaving(tensors.ofOneItem, operation, tensors);
    if (operation.kind == OpKind::StablehloComposite) return carryThroughCall(site, operation, tensors);

    Change change = site.begin({});
    const Operation batched = batchedOperation(change, site.id, tensors);
    const InferredShapes shapes = inferShapes(callOf(module, batched));
    for (std::size_t slot = 0; slot < batched.outputs.size(); ++slot) {
      const ObjectId result = batched.outputs[slot];
      if (!result) continue;
      const Shape stacked = batchedShape(module[result].shape, items_, BatchForm::Stacked);
      require(!shapes || elementCount((*shapes)[slot]) == elementCount(stacked), "it would mix up the items");
      change.reshape(result, {module[result].type, shapes ? (*shapes)[slot] : stacked});
      tensors.batched.insert(result);
    }
    if (batched.inputs != operation.inputs || batched.attributes != operation.attributes)
      change.setOperation(site.id, batched);
    change.commit();
  }

  void carryThroughCall(const Site<Instr>& site, Operation call, BatchedTensors& tensors) {
    std::vector<bool> isBatched;
    isBatched.reserve(call.inputs.size());
    for (const ObjectId input : call.inputs) isBatched.push_back(tensors.batched.contains(input));
    const ModuleId id = privateCallee(context_.model(), context_.options.entry, call);
    if (!callees_.contains(id)) callees_[id] = {isBatched, carry(context_.model()[id], isBatched)};
    require(callees_[id].inputs == isBatched, "another operator calls its subgraph with other operands batched");

    const auto stacked = [&](ObjectId object) {
      return batchedShape(tensors.ofOneItem[object].shape, items_, BatchForm::Stacked);
    };
    Change change = site.begin({});
    Builder builder(change, site.id);
    for (ObjectId& input : call.inputs) {
      if (tensors.batched.contains(input)) input = builder.reshape(input, stacked(input));
    }
    change.setOperation(site.id, call);
    for (std::size_t slot = 0; const ObjectId result : call.outputs) {
      if (!callees_[id].outputs.at(slot++)) continue;
      change.reshape(result, {site.module[result].type, stacked(result)});
      tensors.batched.insert(result);
    }
    change.commit();
  }

  /// The caller of the model finds the items along the first axis.
  void shapeOutput(const Module& module, ObjectId output, const Shape& ofOneItem) {
    const bool gainsAxis = module.id() == context_.options.entry && !ofOneItem.empty() && ofOneItem[0] != 1;
    const Shape wanted = batchedShape(ofOneItem, items_, gainsAxis ? BatchForm::ExtraAxis : BatchForm::Stacked);
    if (module[output].shape == wanted) return;
    Change change = context_.rewriter.begin({module.id()}, {});
    const ObjectId shape = addIntegerConstant(change, wanted, module[output].name + "/shape");
    insertBeforeOutput(change, output, operationOf(OpKind::Reshape, {shape}));
    change.reshape(output, {module[output].type, wanted});
    change.commit();
  }

  PassContext& context_;
  std::int64_t items_;
  std::map<ModuleId, Callee> callees_;
};

}  // namespace

void carryBatch(PassContext& context, const std::vector<bool>& isBatched, std::int64_t items) {
  BatchCarrier(context, items).carry(context.model()[context.options.entry], isBatched);
}

}  // namespace passlens::passes
