#include "engine/target/Fitting.h"

#include <algorithm>
#include <cmath>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/session/Session.h"
#include "engine/session/StageInterfaces.h"
#include "engine/timeline/Stepping.h"
#include "engine/verdict/OutputJudge.h"
#include "passes/pipelines/Registry.h"

namespace passlens::engine {
namespace {

/// Switching one rewrite off may let another make the same operator.
constexpr int kMostFittingRounds = 6;
/// They pay only if the runtime's own planner does worse, which only the runtime can tell.
constexpr auto kArenaPasses = std::to_array<std::string_view>({"offline-memory-plan", "order-for-memory"});

/// Steps with a price. They are added, in front of the target's own, only if it then rejects fewer operators.
struct LastResort {
  TargetFamily family;
  std::string_view steps;
  std::string_view price;
};
constexpr auto kLastResorts = std::to_array<LastResort>({
    {TargetFamily::Micro, "densify-weights,dequantize-weights", "which makes the file larger"},
    {TargetFamily::Micro, "requantize-to-int8", "which rounds the weights anew, so check the accuracy"},
});

/// What PassLens gives for the model as it was. Nothing if it cannot run it.
std::optional<OutputValues> ownOutputsOf(const Model& original, ModuleId entry, std::span<const Tensor> inputs,
                                         const std::stop_token& stop) try {
  return runStage(original, inputs, {.entry = entry}, stop).outputs;
} catch (const Error&) {
  throwIfStopped(stop);
  return std::nullopt;
}

/// Sets both of the fitting's SQNRs, from one run of the original.
void measureFidelity(Fitting& fitting, const Model& original, std::span<const Tensor> inputs,
                     const std::stop_token& stop) {
  const ModuleId entry = fitting.options.entry;
  const auto hasOutputs = [&](const TargetReport& answer) {
    return answer.outputs.size() == original[entry].outputs().size();
  };
  const std::optional<OutputValues> expected = hasOutputs(fitting.before) || hasOutputs(fitting.after)
                                                   ? ownOutputsOf(original, entry, inputs, stop)
                                                   : std::nullopt;
  const auto leastSqnrOf = [&](const TargetReport& answer) -> std::optional<double> {
    if (!expected || !hasOutputs(answer)) return std::nullopt;
    OutputJudge judge(original, {.entry = entry, .coversEverySignature = false}, {});
    judge.add({entry}, "", {*expected}, {answer.outputs});
    const std::vector<OutputError> errors = judge.outputs();
    if (errors.empty()) return std::nullopt;
    return std::ranges::min(errors, {}, &OutputError::lowestSqnr).lowestSqnr();
  };
  fitting.leastSqnr = leastSqnrOf(fitting.after);
  fitting.leastSqnrBefore = leastSqnrOf(fitting.before);
}

std::string pipelineOf(std::span<const std::string> steps) { return steps.empty() ? "none" : join(steps, ","); }

class Fitter {
public:
  Fitter(const Model& model, const Target& target, std::span<const Tensor> inputs, const std::stop_token& stop)
      : model_(model), target_(target), inputs_(inputs), stop_(stop) {}

  Fitting fit(std::string_view pipeline, passes::PipelineOptions options) && {
    result_ = {.options = std::move(options)};
    result_.before = askTarget(model_, target_, result_.options.entry, inputs_, stop_);
    for (const Rejection& rejection : result_.before.rejected) {
      for (const std::int32_t origin : instrOf(result_.before, rejection).origins)
        rejectedBefore_.emplace(rejection.instr.module, origin);
    }

    const std::string whole = fmt::format("{},{}", pipeline, target_.fitPipeline());
    std::vector<std::string> steps = passes::expandPipeline(whole);
    const std::size_t ownStart = passes::expandPipeline(pipeline).size();
    for (int round = 1;; ++round) {
      const Timeline timeline = run(steps);
      result_.after = ask(timeline);
      if (round == kMostFittingRounds || !switchOffNewlyRejected(timeline)) break;
    }
    leaveOutIfItBreaksTheRun(ownStart, steps);
    leaveOutIfItBreaksTheRun(0, steps);
    for (const LastResort& resort : kLastResorts)
      addIfFewerAreRejected(resort, std::min(ownStart, steps.size()), steps);
    for (const std::string_view pass : kArenaPasses) dropUnlessArenaShrinks(pass, steps);
    measureFidelity(result_, model_, inputs_, stop_);
    result_.pipeline = steps == passes::expandPipeline(whole) ? whole : pipelineOf(steps);
    for (const auto& [pass, operators] : switchedOff_)
      result_.notes.push_back(fmt::format("{} of {} switched off, since {} lacks the {} that would result",
                                          counted(operators.size(), "rewrite"), pass, target_.title(),
                                          operators.front()));
    return std::move(result_);
  }

private:
  static const Instr& instrOf(const TargetReport& report, const Rejection& rejection) {
    return report.model[rejection.instr.module][rejection.instr.entity.as<Instr>()];
  }

  Timeline run(std::span<const std::string> steps) const {
    return runPipeline(model_, pipelineOf(steps), result_.options, Verification::FirstAndLast, stop_);
  }

  TargetReport ask(const Timeline& timeline) const {
    const ModuleId entry = result_.options.entry;
    return askTarget(timeline.result(), target_, entry,
                     inputsForStage(model_[entry], timeline.result()[entry], inputs_), stop_);
  }

  /// An operator is newly rejected if the target took all those that it was made from. False if there is none.
  bool switchOffNewlyRejected(const Timeline& timeline) {
    std::map<Location, const Rewrite*> lastRewrites;
    for (const Stage& stage : timeline.stages) {
      for (const Rewrite& rewrite : stage.journal.rewrites) {
        for (const std::vector<EntityRef>* entities : {&rewrite.added, &rewrite.changed}) {
          for (const EntityRef entity : *entities) {
            if (entity.kind == EntityKind::Instr) lastRewrites[{rewrite.anchor.module, entity}] = &rewrite;
          }
        }
      }
    }
    bool hasSwitchedOff = false;
    for (const Rejection& rejection : result_.after.rejected) {
      const auto wasRejected = [&](std::int32_t origin) {
        return rejectedBefore_.contains({rejection.instr.module, origin});
      };
      const auto maker = lastRewrites.find(rejection.instr);
      if (maker == lastRewrites.end() || std::ranges::any_of(instrOf(result_.after, rejection).origins, wasRejected))
        continue;
      if (!result_.options.disabledRewrites.insert(keyOf(*maker->second)).second) continue;
      switchedOff_[maker->second->pass].push_back(
          instrName(result_.after.model[rejection.instr.module], rejection.instr.entity.as<Instr>()));
      hasSwitchedOff = true;
    }
    return hasSwitchedOff;
  }

  /// An operator that used to be left to the CPU may reach an accelerator that fails on it.
  void leaveOutIfItBreaksTheRun(std::size_t kept, std::vector<std::string>& steps) {
    const TargetReport& after = result_.after;
    if (!result_.before.runs || after.runs || kept >= steps.size()) return;
    const std::string culprit = after.rejected.empty() ? ""
                                                       : " at " + describe(after.model[after.rejected[0].instr.module],
                                                                           after.rejected[0].instr.entity);
    result_.notes.push_back(fmt::format("{} are left out, since {} would then fail{}: {}",
                                        kept ? "the target's own passes" : "all passes", target_.title(), culprit,
                                        after.failure));
    steps.resize(kept);
    result_.after = ask(run(steps));
  }

  void addIfFewerAreRejected(const LastResort& resort, std::size_t place, std::vector<std::string>& steps) {
    if (resort.family != target_.family || result_.after.rejected.empty()) return;
    const std::vector<std::string> added = passes::expandPipeline(resort.steps);
    std::vector<std::string> with = steps;
    with.insert(with.begin() + place, added.begin(), added.end());
    const Timeline timeline = run(with);
    if (std::ranges::all_of(std::span(timeline.stages).subspan(place + 1, added.size()), isIdle)) return;
    TargetReport other = ask(timeline);
    if (other.rejected.size() >= result_.after.rejected.size()) return;
    steps = std::move(with);
    result_.after = std::move(other);
    result_.notes.push_back(fmt::format("it takes {}, {}", join(added, " and "), resort.price));
  }

  void dropUnlessArenaShrinks(std::string_view pass, std::vector<std::string>& steps) {
    std::vector<std::string> without = steps;
    if (std::erase_if(without, [&](const std::string& step) { return passes::passIdOf(step) == pass; }) == 0) return;
    TargetReport other = ask(run(without));
    const auto arenaOf = [](const TargetReport& report) {
      return report.runs && report.figures.contains("arena_bytes") ? report.figures.at("arena_bytes") : INFINITY;
    };
    if (arenaOf(result_.after) < arenaOf(other)) return;
    steps = std::move(without);
    result_.after = std::move(other);
  }

  const Model& model_;
  const Target& target_;
  std::span<const Tensor> inputs_;
  const std::stop_token& stop_;
  Fitting result_;
  std::set<std::pair<ModuleId, std::int32_t>> rejectedBefore_;   ///< By index in the file.
  std::map<std::string, std::vector<std::string>> switchedOff_;  ///< By pass: the operator that each rewrite made.
};

}  // namespace

bool Fitting::ruinsOutputs() const {
  constexpr double kSoundSqnr = 20;
  constexpr double kRuinedSqnr = 10;
  return leastSqnrBefore && leastSqnr && *leastSqnrBefore >= kSoundSqnr && *leastSqnr < kRuinedSqnr;
}

Fitting fitToTarget(const Model& model, const Target& target, std::string_view pipeline,
                    passes::PipelineOptions options, std::span<const Tensor> inputs, const std::stop_token& stop) {
  return Fitter(model, target, inputs, stop).fit(pipeline, std::move(options));
}

void reassess(Fitting& fitting, const Model& original, const Model& stage, std::span<const Tensor> inputs,
              const std::stop_token& stop) {
  const ModuleId entry = fitting.options.entry;
  fitting.after =
      askTarget(stage, fitting.after.target, entry, inputsForStage(original[entry], stage[entry], inputs), stop);
  measureFidelity(fitting, original, inputs, stop);
}

}  // namespace passlens::engine
