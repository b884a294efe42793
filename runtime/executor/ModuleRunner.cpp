#include "runtime/executor/ModuleRunner.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "runtime/cpu/InstructionSets.h"
#include "runtime/cpu/Strides.h"

namespace passlens::runtime {
namespace {

/// Moves with the cpu back end's vector code. False for a layout that is a list of runs.
bool copyStrided(const Layout& from, const std::byte* source, const Layout& into, std::byte* target,
                 const Shape& extents, std::size_t width) {
  const Layout::Strided dense{0, denseStrides(extents)};
  const auto* read = from.isDense() ? &dense : std::get_if<Layout::Strided>(&from.form);
  const auto* written = into.isDense() ? &dense : std::get_if<Layout::Strided>(&into.form);
  if (!read || !written || elementCount(extents) == 0) return false;
  thread_local cpu::ThreadPool alone(1);
  thread_local const cpu::Machine machine{cpu::defaultInstructionSet(), alone};
  cpu::StridedCopy(extents, read->strides, written->strides, width)(machine, source + read->offset * width,
                                                                    target + written->offset * width);
  return true;
}

}  // namespace

ModuleRunner::ModuleRunner(RunHost& host, ModuleId module, bool skipUnsupported)
    : host_(host), module_(host.model[module]), memory_(module_), skippedBags_(module_.idLimit<Bag>()) {
  for (const InstrId instr : module_.program()) {
    if (skipUnsupported && mustSkip(instr)) {
      for (const BagId bag : bagsWritten(module_, instr)) skippedBags_[bag.value] = true;
      continue;
    }
    try {
      steps_.push_back(plan(instr));
    } catch (const Error&) {
      rethrowWithContext(describe(module_, instr));
    }
  }
  planStretches();
}

void ModuleRunner::planStretches() {
  DeviceStretch* open = nullptr;
  for (Step& step : steps_) {
    const std::optional<BackendKind> kind = DeviceStretch::deviceOf(module_, step.instr);
    if (!kind) open = nullptr;
    if (!kind || (open && open->append(step.instr))) continue;
    if (!device_) device_ = dynamic_cast<Accelerator&>(host_.backend(*kind)).load(module_);
    step.stretch = std::make_unique<DeviceStretch>(module_, memory_, *device_);
    open = step.stretch.get();
    open->append(step.instr);
  }
  for (const Step& step : steps_) {
    if (step.stretch) step.stretch->prepare();
  }
}

bool ModuleRunner::mustSkip(InstrId instr) const {
  const std::optional<Operation> operation = matchOperation(module_, instr);
  return !module_[instr].backend ||
         std::ranges::any_of(bagsRead(module_, instr), [&](BagId bag) { return skippedBags_[bag.value]; }) ||
         (operation && !std::ranges::all_of(calledModules(operation->attributes),
                                            [&](ModuleId callee) { return host_.canRun(callee); }));
}

ModuleRunner::Step ModuleRunner::plan(InstrId instr) {
  const Instr& planned = module_[instr];
  if (!planned.backend)
    throw Unsupported(planned.fallbackReason.empty() ? "it has no back end" : planned.fallbackReason);
  Step step{instr, matchOperation(module_, instr)};
  if (!isa<Eval>(planned)) return step;
  if (!step.operation) unsupported("it is not lowered: its tree is more than one operator");

  step.call = callOf(module_, *step.operation);
  if (const std::optional<std::string> reason = host_.backend(*planned.backend).decline(step.call))
    throw Unsupported(*reason);
  if (!usesHostMemory(*planned.backend)) {
    step.kernel = host_.backend(*planned.backend).prepare(step.call);
    return step;
  }
  const auto isFixed = [&](ObjectId object) { return !object || memory_.isFixed(module_[object].bag); };
  step.settled = std::ranges::all_of(step.operation->inputs, isFixed) &&
                 std::ranges::all_of(step.operation->outputs, isFixed) &&
                 (inferShapes(step.call) || !infoOf(step.call.kind).shapeRule);
  if (step.settled) bind(step);
  return step;
}

void ModuleRunner::bind(Step& step) {
  OpCall& call = step.call;
  bool changed = !step.kernel;
  const auto bindOne = [&](ObjectId object, TensorRef& ref) {
    const Shape before = ref.shape;
    memory_.bind(module_[object], ref);
    changed |= ref.shape != before;
  };
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    if (call.inputs[slot] && !call.inputs[slot].constant) bindOne(step.operation->inputs[slot], call.inputs[slot]);
  }
  if (const InferredShapes shapes = inferShapes(call)) {
    for (std::size_t slot = 0; slot < call.outputs.size(); ++slot) {
      if (!call.outputs[slot]) continue;
      memory_.resize(module_[step.operation->outputs[slot]], (*shapes)[slot]);
      bindOne(step.operation->outputs[slot], call.outputs[slot]);
    }
  }
  if (!changed) return;
  step.kernel = host_.backend(*module_[step.instr].backend).prepare(call);
  if (step.kernel->scratchBytes() > scratch_.size()) scratch_ = Buffer(step.kernel->scratchBytes());
}

void ModuleRunner::copy(const Layout& from, BagId fromBag, const Layout& into, BagId intoBag, const Shape& extents) {
  const std::size_t width = bytesOf(module_[fromBag].type);
  const std::byte* source = memory_.memoryOf(fromBag).data();
  std::byte* target = memory_.memoryOf(intoBag).data();
  // The tuned copy reads past the end of its source, for which constants have no slack.
  if (width <= 8 && !module_[fromBag].isConstant() && copyStrided(from, source, into, target, extents, width)) return;
  if (const std::int64_t first = into.contiguousOffset(extents); first >= 0) {
    return gather(from, extents, width, source, target + first * width);
  }
  if (const std::int64_t first = from.contiguousOffset(extents); first >= 0) {
    return scatter(into, extents, width, source + first * width, target);
  }
  if (const std::size_t size = elementCount(extents) * width; size > scratch_.size()) scratch_ = Buffer(size);
  gather(from, extents, width, source, scratch_.data());
  scatter(into, extents, width, scratch_.data(), target);
}

void ModuleRunner::execute(Step& step) {
  if (step.operation) {
    if (!step.settled) bind(step);
    current_ = &step;
    step.kernel->run(step.call, *this);
  } else if (const auto* shuffle = safe_cast<Shuffle>(&module_[step.instr])) {
    for (const Shuffle::Move& move : shuffle->moves)
      copy(move.from, shuffle->from, move.into, shuffle->into, move.extents);
  } else {
    const Object& from = module_[cast<Copy>(module_[step.instr]).from];
    const Object& into = module_[cast<Copy>(module_[step.instr]).into];
    if (memory_.isFixed(from.bag) && memory_.isFixed(into.bag) && bytesOf(from.type) && from.shape == into.shape) {
      copy(from.layout, from.bag, into.layout, into.bag, from.shape);
    } else {
      memory_.write(into, memory_.read(from));
    }
  }
}

void ModuleRunner::setOutput(std::size_t slot, Tensor value) {  // NOLINT(performance-unnecessary-value-param)
  memory_.write(module_[current_->operation->outputs.at(slot)], value);
}

bool ModuleRunner::isWatched(ObjectId object) const {
  return !host_.watch || std::binary_search(host_.watch->begin(), host_.watch->end(), Location{module_.id(), object});
}

double ModuleRunner::secondsIntoRun() const {
  return std::chrono::duration<double>(RunHost::Clock::now() - host_.start).count();
}

void ModuleRunner::report(const Step& step, DeviceStep outcome) {
  for (const ObjectId id : objectsWritten(module_, step.instr)) {
    const Object& object = module_[id];
    if (!isWatched(id) || isOnDevice(module_[object.bag])) continue;
    outcome.objects.push_back(id);
    if (object.layout.isDense()) {
      memory_.bind(object, outcome.results.emplace_back(TensorRef{object, true}));
    } else {
      outcome.results.push_back(TensorRef::constantOf(memory_.read(object)));
    }
  }
  host_.observer({{module_.id(), step.instr},
                  outcome.seconds,
                  step.kernel.get(),
                  outcome.objects,
                  outcome.results,
                  outcome.start});
}

void ModuleRunner::runOnHost(Step& step) {
  const double start = host_.observer ? secondsIntoRun() : 0;
  try {
    execute(step);
  } catch (const Error&) {
    rethrowWithContext(describe(module_, step.instr));
  }
  if (host_.observer) report(step, {.start = start, .seconds = secondsIntoRun() - start});
}

void ModuleRunner::runOnDevice(std::span<Step> steps) {
  DeviceStretch& stretch = *steps.front().stretch;
  if (!host_.observer) return stretch.run();
  const double start = secondsIntoRun();
  stretch.runObserved([&](ObjectId object) { return isWatched(object); },
                      [&](std::size_t position, DeviceStep outcome) {
                        outcome.start += start;
                        report(steps[position], std::move(outcome));
                      });
}

void ModuleRunner::run() {
  for (std::size_t next = 0; next < steps_.size();) {
    throwIfStopped(host_.stop);
    if (const DeviceStretch* stretch = steps_[next].stretch.get()) {
      runOnDevice(std::span(steps_).subspan(next, stretch->size()));
      next += stretch->size();
    } else {
      runOnHost(steps_[next++]);
    }
  }
}

void ModuleRunner::setInputs(std::span<const Tensor> inputs) {
  require(inputs.size() == module_.inputs().size(), "subgraph {} has {} inputs, but is given {}", module_.id().value,
          module_.inputs().size(), inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    try {
      memory_.write(module_[module_.inputs()[i]], inputs[i]);
    } catch (const Error&) {
      rethrowWithContext(describe(module_, module_.inputs()[i]));
    }
  }
}

std::vector<std::optional<Tensor>> ModuleRunner::outputs() {
  std::vector<std::optional<Tensor>> values;
  for (const OutputId id : module_.outputs()) {
    const Output& output = module_[id];
    values.push_back(skippedBags_[output.bag.value] ? std::nullopt : std::optional(memory_.read(output)));
  }
  return values;
}

}  // namespace passlens::runtime
