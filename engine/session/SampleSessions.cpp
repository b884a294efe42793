#include "engine/session/SampleSessions.h"

#include "engine/inputs/RandomInputs.h"
#include "engine/session/Session.h"
#include "engine/session/StageInterfaces.h"
#include "passes/Pass.h"

namespace passlens::engine {

ModuleId SampleSessions::entryOf(std::size_t sample) const {
  return areGiven() && !options_.samples->entries.empty() ? options_.samples->entries[sample] : options_.entry;
}

std::vector<Tensor> SampleSessions::inputsOf(const Model& stage, std::size_t sample) const {
  if (!areGiven()) return randomInputsFor(stage, options_);
  return inputsForStage(first_[entryOf(sample)], stage[entryOf(sample)], options_.samples->load(sample));
}

void SampleSessions::observe(const Model& stage, std::span<const Location> watch, const Observer& observer) const {
  // A pass that has begun to edit leaves any earlier plan out of date.
  Session session(
      passes::withoutLowering(stage),
      {.entry = options_.entry, .threads = options_.lowering.device.threads, .watch = {watch.begin(), watch.end()}},
      {.runsOnce = count() == 1});
  for (std::size_t sample = 0; sample < count(); ++sample) {
    const bool resetsState = !areGiven() || !options_.samples->carryState;
    session.run(entryOf(sample), inputsOf(stage, sample), resetsState, stop_,
                [&](const Location& watched, const TensorRef& value) { observer(sample, watched, value); });
    for (const auto& [watched, value] : session.watchedConstants())
      observer(sample, watched, TensorRef::constantOf(value));
  }
}

std::map<Location, double> SampleSessions::timeInstrs(const Model& stage, BackendId backend) const {
  // Only the last repeat is profiled, so the first warms caches and compiles shaders.
  const RunOptions run{.backend = backend,
                       .entry = entryOf(0),
                       .threads = options_.lowering.device.threads,
                       .repeat = 2,
                       .skipUnsupported = true,
                       .profile = true,
                       .lowering = {.device = options_.lowering.device}};
  const RunResult result = runStage(stage, inputsOf(stage, 0), run, stop_);
  std::map<Location, double> seconds;
  for (const InstrProfile& row : result.profile) {
    if (result.lowered[row.instr.module][row.instr.entity.as<Instr>()].backend == backend)
      seconds[row.instr] = row.milliseconds / 1e3;
  }
  return seconds;
}

std::shared_ptr<const passes::SampleInputs> oneSample(std::vector<Tensor> inputs) {
  return std::make_shared<passes::SampleInputs>(
      passes::SampleInputs{1, [inputs = std::move(inputs)](std::size_t) { return inputs; }});
}

}  // namespace passlens::engine
