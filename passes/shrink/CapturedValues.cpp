#include "passes/shrink/CapturedValues.h"

#include "core/support/Error.h"
#include "passes/debugger/Probes.h"
#include "passes/lowering/LeastLowering.h"
#include "passes/shrink/Part.h"
#include "runtime/Executor.h"

namespace passlens::passes {
namespace {

/// Unlike runStage(), it keeps what it has seen when an operator fails, since that operator's inputs are wanted most.
void watchRun(const Model& stage, std::span<const Location> objects, std::span<const Tensor> inputs,
              const RunOptions& options, const std::stop_token& stop, CapturedValues& captured) {
  const auto keep = [&](const Location& object, Tensor value) {
    captured.ofBags[{object.module, stage[object.module][object.entity.as<Object>()].bag}] = std::move(value);
  };
  const Model lowered = lowerToRun(stage, pipelineOptionsFor(options, inputs), stop);
  if (const std::vector<Diagnostic> skipped = findUnsupported(lowered, options.entry); !skipped.empty())
    captured.obstacle = skipped.front().message;
  const Probes probes = addProbes(stage, lowered, objects);
  for (const auto& [object, value] : probes.constants) keep(object, value);

  runtime::ExecutorOptions executorOptions = probes.executorOptions(options, true);
  executorOptions.skipUnsupported = true;
  runtime::Executor executor(probes.model, options.entry, executorOptions);
  executor.setInputs(inputs);
  executor.run(stop, [&](const runtime::StepEvent& event) {
    for (std::size_t i = 0; i < event.objects.size(); ++i)
      keep(probes.watchedAs(event, i), event.results[i].toTensor());
  });
}

}  // namespace

const Tensor* CapturedValues::find(ModuleId module, BagId bag) const {
  const auto found = ofBags.find({module, bag});
  return found == ofBags.end() ? nullptr : &found->second;
}

CapturedValues captureValues(const Model& stage, std::span<const Location> bags, std::span<const Tensor> inputs,
                             const RunOptions& options, const std::stop_token& stop) {
  CapturedValues captured;
  const Module& entry = stage[options.entry];
  require(inputs.size() == entry.inputs().size(), "the model has {} inputs, but is given {}", entry.inputs().size(),
          inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    captured.ofBags[{entry.id(), entry[entry.inputs()[i]].bag}] = inputs[i];

  std::vector<Location> objects;
  for (const Location& bag : bags) {
    const ObjectId object = wholeObjectOf(stage[bag.module], bag.entity.as<Bag>());
    if (object && !captured.ofBags.contains(bag)) objects.push_back({bag.module, object});
  }
  try {
    if (!objects.empty()) watchRun(stage, objects, inputs, options, stop, captured);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    captured.obstacle = error.what();
  }
  return captured;
}

}  // namespace passlens::passes
