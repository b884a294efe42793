#include "engine/inspect/StageValues.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/support/Error.h"
#include "engine/inspect/Activations.h"

namespace passlens::engine {
namespace {

/// The object whose values stand for an entity's.
ObjectId objectFor(const Module& module, EntityRef entity) {
  BagId bag = entity.as<Bag>();
  if (const Input* input = module.find(entity.as<Input>())) bag = input->bag;
  if (const Output* output = module.find(entity.as<Output>())) bag = output->bag;
  std::vector<ObjectId> objects{entity.as<Object>()};
  if (const InstrId instr = parent(module, entity)) {
    objects = objectsWritten(module, instr);
    if (const Shuffle* shuffle = safe_cast<Shuffle>(&module[instr])) bag = shuffle->into;
  }
  if (module.find(bag)) objects = dependent_objects(module, bag);
  const auto whole = std::ranges::find_if(objects, [&](ObjectId id) { return bag && coversBag(module, module[id]); });
  return whole != objects.end() ? *whole : objects.empty() ? ObjectId{} : objects[0];
}

/// What an object is unpacked from by Dequantize and Densify, as float16 and sparse weights are; else the object
/// itself.
ObjectId storedFormOf(const Module& module, ObjectId object) {
  constexpr int kMostSteps = 2;
  for (int step = 0; object && step < kMostSteps; ++step) {
    const InstrId maker = producer(module, object);
    const std::optional<Operation> operation = maker ? matchOperation(module, maker) : std::nullopt;
    const bool unpacks = operation && (operation->kind == OpKind::Dequantize || operation->kind == OpKind::Densify);
    if (unpacks && !operation->inputs.empty() && module.find(operation->inputs[0])) object = operation->inputs[0];
  }
  return object;
}

bool hasNominalShapes(const Module& entry, const std::vector<Tensor>& inputs) {
  return std::ranges::equal(entry.inputs(), inputs, [&](InputId input, const Tensor& given) {
    return entry[input].nominalShape() == given.shape;
  });
}

}  // namespace

StageValues::Found StageValues::find(const Location& where, const std::stop_token& stop) {
  const Module& module = *snapshot_->moduleWith(where);
  const ObjectId object = objectFor(module, where.entity);
  return {shortName(module, object ? object : where.entity), valuesOf(module, where.entity, stop)};
}

Tensor StageValues::valuesOf(const Module& module, EntityRef entity, const std::stop_token& stop) {
  const ObjectId object = run_ ? objectFor(module, entity) : storedFormOf(module, objectFor(module, entity));
  if (object && module.find(module[object].bag) && module[module[object].bag].isConstant()) {
    const std::optional<Tensor> constant = constantValue(module, module[object]);
    require(constant.has_value(), "The data of this constant is malformed, or in an encoding that is not decoded.");
    return *constant;
  }
  require(run_ != nullptr, "Run the model (Ctrl+R) to see the values that it computes.");
  require(snapshot_->model.contains({module.id(), entity}), "This step removed it.");
  const bool isEntry = module.id() == run_->request.options.entry;
  const auto placeIn = [&](const auto& list) { return std::find(list.begin(), list.end(), entity) - list.begin(); };
  if (isEntry && entity.kind == EntityKind::Input) return run_->inputs.at(placeIn(module.inputs()));

  const RunResult& result = runWatching(module, object, stop);
  if (isEntry && entity.kind == EntityKind::Output && result.outputs.at(placeIn(module.outputs()))) {
    return *result.outputs[placeIn(module.outputs())];
  }
  const auto found = result.watched.find({module.id(), object});
  require(found != result.watched.end(), "The run computes no value for this.");
  return found->second;
}

const RunResult& StageValues::runWatching(const Module& module, ObjectId object, const std::stop_token& stop) {
  const Location wanted{module.id(), object};
  if (result_ && (!object || std::ranges::count(watched_, wanted) > 0)) return *result_;
  RunOptions options = run_->optionsToWatch();
  require(options.entry.value < snapshot_->model.modules().size(), "This stage lacks the subgraph that was run.");
  if (object) options.watch = {wanted};
  // Batches are sized at the nominal shapes, which may be far smaller than those of this run.
  if (hasNominalShapes(snapshot_->model[options.entry], run_->inputs)) {
    for (std::vector<Location>& batch : activationBatches(module)) {
      if (std::ranges::count(batch, wanted) > 0) options.watch = std::move(batch);
    }
  }
  result_ = run_->sessions->run(snapshot_->model, run_->inputs, options, stop);
  watched_ = std::move(options.watch);
  return *result_;
}

}  // namespace passlens::engine
