#include "engine/session/Session.h"

#include <algorithm>

#include "core/formats/FileMapping.h"
#include "core/ir/Casting.h"
#include "core/ir/Statistics.h"
#include "core/ir/Verifier.h"
#include "engine/session/LeastLowering.h"
#include "runtime/executor/Executor.h"

namespace passlens::engine {
namespace {

void checkInputs(const Module& entry, std::span<const Tensor> inputs) {
  require(inputs.size() == entry.inputs().size(), "the model has {} inputs, but is given {}", entry.inputs().size(),
          inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = entry[entry.inputs()[i]];
    if (inputs[i].type != input.type || !admits(input, inputs[i].shape)) {
      invalid("{}: expected {}, found {}", describe(entry, entry.inputs()[i]), specText(input), specText(inputs[i]));
    }
  }
}

/// An instruction that runs several times, as in a loop, adds up its times.
class Profiler {
public:
  explicit Profiler(RunResult& result) : result_(result) {}

  void add(const runtime::StepEvent& event) {
    if (!result_.lowered.contains(event.instr)) return;  // It is a probe.
    std::vector<InstrProfile>& rows = result_.profile;
    const auto [row, isNew] = rowOf_.emplace(event.instr, rows.size());
    if (isNew) rows.push_back({event.instr, 0, event.kernel ? event.kernel->description() : "copy", 1e3 * event.start});
    rows[row->second].milliseconds += 1e3 * event.seconds;
  }

private:
  RunResult& result_;
  std::map<Location, std::size_t> rowOf_;
};

}  // namespace

Session::Session(Model stage, RunOptions options, SessionSettings settings)
    : stage_(std::move(stage)), options_(std::move(options)), settings_(settings) {
  require(options_.entry.value < stage_.modules().size(), "the model has no subgraph {} to run", options_.entry.value);
  if (!settings.isVerified) throwIfErrors(verify(stage_));
}

Session::Session(Session&&) noexcept = default;
Session::~Session() = default;

bool Session::serves(const Model& stage, const RunOptions& options) const {
  const auto fixedPart = [](const RunOptions& all) {
    return std::tie(all.backend, all.entry, all.threads, all.carry, all.skipUnsupported, all.lowering);
  };
  return stage_.isCopyOf(stage) && fixedPart(options_) == fixedPart(options);
}

void Session::watch(std::vector<Location> tensors) {
  probesAreCurrent_ &= tensors == options_.watch;
  options_.watch = std::move(tensors);
}

void Session::lower(const passes::PipelineOptions& options, const std::stop_token& stop) {
  loweredFor_.reset();
  summary_.reset();
  supported_.clear();
  executor_.reset();
  probesAreCurrent_ = false;
  lowered_ = lowerToRun(stage_, options, stop);
  loweredFor_ = options;
}

void Session::placeProbes() {
  Probes probes = addProbes(stage_, lowered_, options_.watch, settings_.keepsFusedGroups);
  if (!probes.plan.isCopyOf(probes_.plan)) executor_.reset();
  probes_ = std::move(probes);
  if (executor_) executor_->watch(probes_.shownObjects());
  probesAreCurrent_ = true;
}

runtime::Executor& Session::prepare(ModuleId entry, std::span<const Tensor> inputs, const std::stop_token& stop) {
  checkInputs(stage_[entry], inputs);
  const bool isMain = entry == options_.entry;
  passes::PipelineOptions wanted = pipelineOptionsFor(options_, isMain ? inputs : std::span<const Tensor>());
  // If another signature runs first, the main one must not lose that state to a second lowering.
  const Module& main = stage_[options_.entry];
  for (std::size_t i = 0; !isMain && i < main.inputs().size(); ++i) {
    if (const Input& input = main[main.inputs()[i]]; input.isStatic()) wanted.inputShapes[i] = input.shape;
  }
  if (isMain ? loweredFor_ != wanted : !loweredFor_) lower(wanted, stop);
  if (!options_.skipUnsupported && !supported_.contains(entry)) {
    throwIfUnsupported(findUnsupported(lowered_, entry));
    supported_.insert(entry);
  }
  if (!probesAreCurrent_) placeProbes();
  if (!executor_) {
    runtime::ExecutorOptions options{options_.lowering.device, options_.skipUnsupported, settings_.runsOnce,
                                     options_.carry};
    options.backend.threads = options_.threads;
    executor_ = std::make_unique<runtime::Executor>(probes_.plan, entry, options);
    executor_->watch(probes_.shownObjects());
  }
  executor_->enter(entry);
  return *executor_;
}

void Session::show(const runtime::StepEvent& event, const Observer& observer) const {
  for (std::size_t i = 0; i < event.objects.size(); ++i) {
    const auto [first, end] = probes_.watchedBy.equal_range({event.instr.module, event.objects[i]});
    for (auto watched = first; watched != end; ++watched) observer(watched->second, event.results[i]);
  }
}

OutputValues Session::finishRun(bool givesCarried) {
  require(!mappedFileChanged(), "the model's file has changed since it was opened; open it again");
  if (!settings_.runsOnce) return executor_->outputs(givesCarried);
  const std::unique_ptr<runtime::Executor> finished = std::move(executor_);
  return std::move(*finished).takeOutputs();
}

OutputValues Session::run(ModuleId entry, std::span<const Tensor> inputs, bool resetsState, const std::stop_token& stop,
                          const Observer& observer) {
  runtime::Executor& executor = prepare(entry, inputs, stop);
  if (resetsState) executor.resetState();
  executor.setInputs(inputs);
  executor.run(stop, observer ? runtime::StepObserver([&](const auto& event) { show(event, observer); }) : nullptr);
  return finishRun(false);
}

std::map<std::string, Tensor> Session::carriedValues() const {
  return executor_ ? executor_->carried().values() : std::map<std::string, Tensor>();
}

const Session::PlanSummary& Session::summary() {
  if (summary_) return *summary_;
  PlanSummary summary{findUnsupported(lowered_, options_.entry)};
  for (const Module& module : lowered_.modules()) {
    for (const InstrId instr : module.program()) {
      if (isa<Eval>(module[instr]) && module[instr].backend) ++summary.placement[*module[instr].backend];
    }
    summary.arenaBytes += arenaBytes(module);
  }
  return summary_.emplace(std::move(summary));
}

RunResult Session::measure(std::span<const Tensor> inputs, const RunOptions& options, const std::stop_token& stop) {
  watch(options.watch);
  runtime::Executor& executor = prepare(options_.entry, inputs, stop);
  const auto& [unsupported, placement, arenaBytes] = summary();
  RunResult result{.lowered = lowered_,
                   .watched = probes_.constants,
                   .unsupported = unsupported,
                   .placement = placement,
                   .departures = probes_.departures,
                   .arenaBytes = arenaBytes};

  Profiler profiler(result);
  const Observer keep = [&](const Location& watched, const TensorRef& value) {
    result.watched[watched] = value.toTensor();
  };
  const runtime::StepObserver observer = [&](const runtime::StepEvent& event) {
    if (options.profile) profiler.add(event);
    show(event, keep);
  };
  std::vector<double> times(std::max(options.repeat, 1));
  for (double& time : times) {
    const bool isFirst = &time == &times.front();
    if (!options.keepState || isFirst) executor.resetState();
    if (isFirst || options_.carry) executor.setInputs(inputs);
    const bool isObserved = &time == &times.back() && (options.profile || !options.watch.empty());
    time = 1e3 * executor.run(stop, isObserved ? observer : nullptr);
  }
  std::ranges::sort(times);
  result.medianMilliseconds = (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
  std::ranges::move(executor.departures(), std::back_inserter(result.departures));
  result.memory = executor.memory();
  result.carried = executor.carried().placementOf(options_.entry);
  result.outputs = finishRun(true);
  return result;
}

RunResult runStage(const Model& stage, std::span<const Tensor> inputs, const RunOptions& options,
                   const std::stop_token& stop) {
  return Session(stage, options, {.runsOnce = options.repeat <= 1}).measure(inputs, options, stop);
}

}  // namespace passlens::engine
