#include "runtime/phases/HostPhase.h"

#include <algorithm>
#include <numeric>

#include "core/ir/Casting.h"
#include "core/ir/FusedGroups.h"
#include "core/ops/OperatorTable.h"
#include "runtime/phases/Float16Fallback.h"

namespace passlens::runtime {

HostPhase::HostPhase(Phase phase, HostBackend& backend) : phase_(std::move(phase)), backend_(backend) {
  for (const InstrId instr : phase_.instrs) phase_.naming(instr, [&] { steps_.push_back(stepFor(instr)); });

  const std::vector<FusedGroup> groups = fusedGroups(module_, phase_.instrs);
  auto group = groups.begin();
  for (std::size_t first = 0; first < steps_.size(); first += regions_.back().steps.size()) {
    const std::size_t count = group != groups.end() && group->first == first ? group++->count : 1;
    // A group whose last member is skipped has nothing to run as one for.
    const InstrId last = steps_[first + count - 1].instr;
    regions_.push_back({std::span(steps_).subspan(first, module_[last].group == last ? count : 1)});
    if (!phase_.runsOnce) prepare(regions_.back());
  }
}

HostPhase::Step HostPhase::stepFor(InstrId instr) {
  Step step{instr};
  if (!isa<Eval>(module_[instr])) return step;
  std::tie(step.operation, step.call) = phase_.acceptedCall(instr, backend_);
  step.rounds = host_.float16 && fellBackFromDevice(module_[instr]);
  for (TensorRef& input : step.call.inputs) {
    if (step.rounds && input.constant) input = roundedCopyOf(input);
  }
  const auto isFixed = [&](ObjectId object) { return !object || memory_.isFixed(module_[object].bag); };
  step.settled = std::ranges::all_of(step.operation->inputs, isFixed) &&
                 std::ranges::all_of(step.operation->outputs, isFixed) &&
                 (inferShapes(step.call) || !infoOf(step.call.kind).shapeRule);
  return step;
}

void HostPhase::prepare(Region& region) {
  if (region.steps.size() > 1) {
    const InstrId last = region.steps.back().instr;
    phase_.naming(last, [&] { region.fused = prepareFused(region.steps); });
    if (region.fused) return memory_.reserveScratch(region.fused->scratchBytes());
    // The plan was written by hand, or made for a processor with other kernels.
    host_.depart(
        {module_.id(), last},
        fmt::format("its fused group runs one by one, since {} cannot run it as one here", nameOf(phase_.backend)));
  }
  for (Step& step : region.steps) {
    if (step.settled) phase_.naming(step.instr, [&] { bind(step); });
  }
}

std::unique_ptr<FusedKernel> HostPhase::prepareFused(std::span<const Step> steps) {
  std::vector<InstrId> members(steps.size());
  std::ranges::transform(steps, members.begin(), &Step::instr);
  std::optional<std::vector<FusedCall>> calls = fusedCallsOf(module_, members);
  if (!calls || std::ranges::any_of(steps, &Step::rounds)) return nullptr;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    auto& [call, sources] = (*calls)[i];
    for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
      if (call.inputs[slot] && !call.inputs[slot].constant && !sources[slot])
        memory_.bind(module_[steps[i].operation->inputs[slot]], call.inputs[slot]);
    }
  }
  memory_.bind(module_[steps.back().operation->outputs[0]], calls->back().call.outputs[0]);
  return backend_.prepareFused(*calls);
}

std::unique_ptr<Kernel> HostPhase::prepareKernel(const Step& step) {
  if (!module_[step.instr].plainKernel) {
    std::unique_ptr<Kernel> own =
        phase_.runsOnce ? backend_.prepareOwnForOneRun(step.call) : backend_.prepareOwn(step.call);
    if (own) return own;
    host_.depart({module_.id(), step.instr},
                 fmt::format("it runs a plain kernel, since {} has none of its own for the shapes of this run",
                             nameOf(phase_.backend)));
  }
  return preparePlainKernel(step.call);
}

std::vector<PlannedMove> HostPhase::prepareMoves(InstrId instr) {
  const auto prepareOne = [&](BagId from, BagId into, const Shuffle::Move& move) {
    return backend_.prepareMove({move, memory_.memoryOf(from).data(), memory_.memoryOf(into).data(),
                                 bytesOf(module_[from].type), !module_[from].isConstant()});
  };
  if (const auto* shuffle = safe_cast<Shuffle>(&module_[instr])) {
    std::vector<PlannedMove> moves;
    moves.reserve(shuffle->moves.size());
    for (const Shuffle::Move& move : shuffle->moves) moves.push_back(prepareOne(shuffle->from, shuffle->into, move));
    return moves;
  }
  const Object& from = module_[cast<Copy>(module_[instr]).from];
  const Object& into = module_[cast<Copy>(module_[instr]).into];
  if (memory_.isFixed(from.bag) && memory_.isFixed(into.bag) && bytesOf(from.type) && from.shape == into.shape)
    return {prepareOne(from.bag, into.bag, {from.shape, into.layout, from.layout})};
  return {[this, &from, &into] { memory_.write(into, memory_.read(from)); }};
}

void HostPhase::bind(Step& step) {
  OpCall& call = step.call;
  const auto bindOne = [&](ObjectId object, TensorRef& ref) {
    const Shape before = ref.shape;
    memory_.bind(module_[object], ref);
    // At once, since an error below must not leave a kernel for other shapes to the next run.
    if (ref.shape != before) step.kernel.reset();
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
  if (step.kernel) return;
  step.kernel = prepareKernel(step);
  memory_.reserveScratch(step.kernel->scratchBytes());
}

void HostPhase::run() {
  for (Region& region : regions_) {
    throwIfStopped(host_.stop);
    phase_.runsOnce ? runJustInTime(region) : runRegion(region);
  }
}

void HostPhase::runRegion(Region& region) {
  if (region.fused) return runFused(region);
  for (Step& step : region.steps) {
    const double start = host_.observer ? host_.secondsIntoRun() : 0;
    phase_.naming(step.instr, [&] { execute(step); });
    if (host_.observer) phase_.report(step.instr, step.kernel.get(), {start, host_.secondsIntoRun() - start});
  }
}

void HostPhase::runJustInTime(Region& region) {
  const auto offTheClock = [&](const auto& action) {
    const RunHost::Clock::time_point before = RunHost::Clock::now();
    action();
    host_.start += RunHost::Clock::now() - before;
  };
  offTheClock([&] { prepare(region); });
  runRegion(region);
  offTheClock([&] {
    region.fused.reset();
    for (Step& step : region.steps) step.kernel.reset();
  });
}

void HostPhase::runFused(Region& region) {
  FusedKernel& fused = *region.fused;
  if (!host_.observer) return fused.run(memory_.scratch().data(), host_.stop, {});
  std::vector<double> weights(region.steps.size());
  double start = host_.secondsIntoRun();
  fused.run(memory_.scratch().data(), host_.stop, weights);
  const double scale = (host_.secondsIntoRun() - start) / std::reduce(weights.begin(), weights.end());
  for (std::size_t i = 0; i < weights.size(); start += scale * weights[i++])
    phase_.report(region.steps[i].instr, &fused.kernelOf(i), {start, scale * weights[i]});
}

void HostPhase::execute(Step& step) {
  if (step.operation) {
    if (!step.settled) bind(step);
    current_ = &step;
    return step.rounds ? executeRounded(step) : step.kernel->run(step.call, *this);
  }
  if (step.moves.empty()) step.moves = prepareMoves(step.instr);
  for (const PlannedMove& move : step.moves) move();
}

void HostPhase::executeRounded(Step& step) {
  OpCall call = step.call;
  std::vector<ObjectId> written = step.operation->outputs;
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    if (!call.inputs[slot] || call.inputs[slot].constant) continue;
    // A kernel updates a variable where it lies. Any other input may also have a reader that keeps 32 bits.
    const ObjectId input = step.operation->inputs[slot];
    if (module_[module_[input].bag].role == BagRole::Variable) {
      written.push_back(input);
    } else {
      call.inputs[slot] = roundedCopyOf(call.inputs[slot]);
    }
  }
  step.kernel->run(call, *this);
  for (const ObjectId object : written) {
    if (!object) continue;
    TensorRef result{module_[object], true};
    memory_.bind(module_[object], result);
    roundToFloat16(result);
  }
}

void HostPhase::setOutput(std::size_t slot, Tensor value) {  // NOLINT(performance-unnecessary-value-param)
  memory_.write(module_[current_->operation->outputs.at(slot)], value);
}

}  // namespace passlens::runtime
