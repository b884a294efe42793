#include "engine/session/CapturedValues.h"

#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "engine/session/LeastLowering.h"

namespace passlens::engine {

const Tensor* CapturedValues::find(ModuleId module, BagId bag) const {
  const auto found = ofBags.find({module, bag});
  return found == ofBags.end() ? nullptr : &found->second;
}

CapturedValues captureValues(const Model& stage, std::span<const Location> bags, std::span<const Tensor> inputs,
                             RunOptions options, const std::stop_token& stop) {
  CapturedValues captured;
  const Module& entry = stage[options.entry];
  require(inputs.size() == entry.inputs().size(), "the model has {} inputs, but is given {}", entry.inputs().size(),
          inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    captured.ofBags[{entry.id(), entry[entry.inputs()[i]].bag}] = inputs[i];

  options.skipUnsupported = true;
  options.watch.clear();
  for (const Location& bag : bags) {
    if (wholeObjectOf(stage[bag.module], bag.entity.as<Bag>()) && !captured.ofBags.contains(bag))
      options.watch.push_back(bag);
  }
  if (options.watch.empty()) return captured;

  // What was seen before an operator fails is kept, since that operator's inputs are wanted most.
  Session session(stage, options, {.runsOnce = true, .isVerified = true});
  try {
    session.run(options.entry, inputs, true, stop,
                [&](const Location& bag, const TensorRef& value) { captured.ofBags[bag] = value.toTensor(); });
    const std::vector<Diagnostic> skipped = findUnsupported(session.lowered(), options.entry);
    if (!skipped.empty()) captured.obstacle = skipped.front().message;
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    captured.obstacle = error.what();
  }
  captured.ofBags.insert(session.watchedConstants().begin(), session.watchedConstants().end());
  return captured;
}

}  // namespace passlens::engine
