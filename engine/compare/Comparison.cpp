#include "engine/compare/Comparison.h"

#include <algorithm>
#include <set>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/compare/Dump.h"
#include "engine/compare/Measurer.h"
#include "engine/compare/RunTimeRounding.h"
#include "engine/compare/TensorPairing.h"
#include "engine/sequence/SequencePlan.h"
#include "engine/verdict/JudgedRuns.h"

namespace passlens::engine::compare {
namespace {

namespace fs = std::filesystem;

/// The back end furthest from the reference kernels that may run any of the side, and whether it computes in float16.
std::pair<BackendId, bool> backendAndFloat16Of(const Side& side) {
  std::vector<BackendId> used = backendsAskedFor(side.run);
  for (const BlockId block : side.entry().blocks()) used.push_back(side.entry()[block].backend.value_or(used[0]));
  const BackendId leastPlain = std::ranges::max(used);
  return {leastPlain, !usesHostMemory(leastPlain) && side.run.lowering.device.float16};
}

/// Lower for the side that is likelier to be right.
auto imprecisionOf(const Side& side) {
  const Module& module = side.entry();
  bool narrowResults = false;
  bool narrowWeights = false;
  for (const ObjectId id : module.all<Object>()) {
    const Object& object = module[id];
    if (object.bag && (object.isQuantized() || object.type == ElementType::Float16))
      (module[object.bag].isConstant() ? narrowWeights : narrowResults) = true;
  }
  return std::tuple(narrowResults, narrowWeights, backendAndFloat16Of(side));
}

/// 0 for A, 1 for B.
std::size_t referenceOf(const Side& a, const Side& b) {
  return areStagesOfOneModel(a, b) ? backendAndFloat16Of(b) < backendAndFloat16Of(a)
                                   : imprecisionOf(b) < imprecisionOf(a);
}

/// Names the input set in an error, if there are several.
template <class Work>
void forEachCall(const CallPlan& plan, const InputSet& first, const Work& work) {
  for (const Call& call : plan.calls) {
    const InputSet set = &call == &plan.calls.front() ? first : plan.load(call);
    try {
      work(call, set);
    } catch (const InvalidInput&) {
      if (plan.scope.inputSets == 1) throw;
      rethrowWithContext(printable(set.name));
    }
  }
}

fs::path dumpFor(const fs::path& dump, const CallPlan& plan, const InputSet& set) {
  const fs::path stem = fs::path(set.name).stem();
  for (const fs::path& own : {dump / set.name, dump / stem, (dump / stem).concat(".npz")}) {
    std::error_code ignored;
    if (!stem.empty() && (fs::is_directory(own, ignored) || (own.extension() == ".npz" && fs::exists(own, ignored))))
      return own;
  }
  require(plan.scope.inputSets == 1, "{} has no folder or .npz file named {}; each input needs a dump of its own",
          printable(dump.string()), quote(stem.string()));
  return dump;
}

/// The first tensor in the ranking whose own error is beyond the tolerance.
const TensorComparison* firstDiffering(const Comparison& result) {
  const auto ranked =
      std::ranges::find_if(result.ranking, [&](std::size_t row) { return result.tensors[row].differs; });
  if (ranked != result.ranking.end()) return &result.tensors[*ranked];
  const auto any = std::ranges::find_if(result.tensors, &TensorComparison::differs);
  return any == result.tensors.end() ? nullptr : &*any;
}

class SideComparer {
public:
  SideComparer(const Side& a, const Side& b, const CallPlan& plan, const Criterion& criterion,
               const std::stop_token& stop, const Progress& progress)
      : sides_{a, b},
        reference_(referenceOf(a, b)),
        plan_(plan),
        criterion_(criterion),
        stop_(stop),
        progress_(progress) {}

  Comparison run() {
    OutputJudge judge = newJudge();
    std::vector<Comparison> analyses = analyseSignatures(judge);
    const bool differedWhenWatched = differingEntry(judge).has_value();
    const bool watchingWasExact = judgeUnwatchedIfNeeded(analyses.size(), judge);
    const bool operatorsAgree = watchingWasExact && pairedAllOutputs_ && std::ranges::none_of(analyses, firstDiffering);

    const std::optional<ModuleId> differing = differingEntry(judge);
    Comparison result = takeAnalysisToShow(analyses, differing);
    if (differing && !differedWhenWatched && splitFusedGroups_) result = analyseWithFusedGroups(result.entries[0]);
    conclude(result, judge, criterion_);
    if (operatorsAgree && result.outputsDiffer) allowForRunTimeRounding(result, judge);
    if (result.verdict.isDifferent()) result.departure = departureIn(result);
    if (result.departure) result.verdict.reason = result.departure->text;
    return result;
  }

private:
  /// Nothing unless the plan follows a sequence. Nor if only the outputs are judged.
  std::optional<Departure> departureIn(const Comparison& analysis) const {
    const auto lateness = [](const TensorComparison& tensor) {
      return tensor.differs && tensor.sites[0].instr ? tensor.firstDifferingRun : SIZE_MAX;
    };
    const auto first = std::ranges::min_element(analysis.tensors, {}, lateness);
    if (!plan_.scope.sequence || criterion_.leastSqnr || first == analysis.tensors.end() ||
        lateness(*first) == SIZE_MAX)
      return std::nullopt;
    const std::size_t step = plan_.only(analysis.entries[0]).calls[first->firstDifferingRun].step;
    const TensorSite& site = first->sites[0];
    return Departure{
        step, static_cast<std::size_t>(first - analysis.tensors.begin()),
        fmt::format("{} is the first to depart, at operator {} ({})",
                    stepText(sides_[0].model, plan_.scope.sequence, step), *site.index, site.operatorName)};
  }

  /// The chosen signature comes first. Others are left out if they do not run by themselves.
  std::vector<Comparison> analyseSignatures(OutputJudge& judge) {
    std::vector<Comparison> analyses{analyse(sides_[0].run.entry, judge)};
    const auto isOperator = [](const TensorComparison& tensor) {
      return tensor.sites[0].instr && tensor.sites[1].instr;
    };
    require(sides_[0].entry().outputs().empty() || !judge.outputs().empty() ||
                std::ranges::any_of(analyses[0].tensors, isOperator),
            "the models have no output or tensor in common; are they versions of one network?");
    const std::vector<ModuleId> entries = plan_.entries();
    for (const ModuleId entry : std::span(entries).subspan(1)) {
      if (std::optional<Comparison> analysis = tryToAnalyse(entry, judge)) analyses.push_back(*std::move(analysis));
    }
    return analyses;
  }

  /// The watched runs differ from ordinary ones if they split fused groups, left a signature out, or ran signatures
  /// apart that share state. The judge then starts again, with ordinary runs. Gives whether the watched runs covered
  /// every call and showed the same errors as ordinary ones.
  bool judgeUnwatchedIfNeeded(std::size_t analysedCount, OutputJudge& judge) const {
    const std::vector<ModuleId> entries = plan_.entries();
    const auto hasState = [&](ModuleId entry) { return keepsState(sides_[0].model, entry); };
    const bool watchedAll = analysedCount == entries.size() && std::ranges::count_if(entries, hasState) <= 1;
    const std::vector<OutputError> watched = judge.outputs();
    if (splitFusedGroups_ || !watchedAll) {
      judge = newJudge();
      judgeRuns(sides_, reference_, plan_, judge, stop_);
    }
    const auto noiseOf = [](const OutputError& output) { return output.error.noise(); };
    return watchedAll && std::ranges::equal(watched, judge.outputs(), {}, noiseOf, noiseOf);
  }

  /// That of the signature in which a sequence departs, else of that whose outputs differ, else the first in which an
  /// operator differs, else the first.
  Comparison takeAnalysisToShow(std::vector<Comparison>& analyses, std::optional<ModuleId> differing) const {
    // A sequence never comes back to a signature that it has left.
    for (Comparison& analysis : analyses) {
      if (departureIn(analysis)) return std::move(analysis);
    }
    const auto shown = std::ranges::find_if(analyses, [&](const Comparison& analysis) {
      return differing ? analysis.entries[0] == *differing : !criterion_.leastSqnr && firstDiffering(analysis);
    });
    return std::move(shown == analyses.end() ? analyses.front() : *shown);
  }

  /// For a difference that shows only when fused groups run as such.
  Comparison analyseWithFusedGroups(ModuleId entry) {
    OutputJudge unused = newJudge();
    Comparison result = analyse(entry, unused, true);
    result.notices.emplace_back("the sides agree when fused operators run one by one, so a fused group has one row");
    return result;
  }

  /// Every operator of one model gives the same on both sides, so what its outputs show is the model's own noise. A
  /// limit that the user has chosen for them holds all the same.
  void allowForRunTimeRounding(Comparison& result, const OutputJudge& judge) const {
    if (criterion_.leastSqnr || criterion_.tolerance != runtime::Tolerance() ||
        !areStagesOfOneModel(sides_[0], sides_[1]) || !quantisesAtRunTime(sides_[reference_].model)) {
      return;
    }
    // The error must still be smaller than the values.
    const Verdict verdict = judge.verdict({.leastSqnr = 0});
    if (!verdict.isSame()) return;
    result.verdict = verdict;
    result.verdict.coverage.notes.push_back(fmt::format(
        "every operator agrees on equal operands, but the model quantises as it runs, which magnifies rounding to an "
        "SQNR of {:.1f} dB in the outputs",
        std::ranges::min(result.outputs, {}, &OutputError::lowestSqnr).lowestSqnr()));
  }

  OutputJudge newJudge() const {
    OutputJudge judge(sides_[0].model, plan_.scope, criterion_.tolerance);
    noteUnmatched(sides_[0], sides_[1], plan_, {"A", "B"}, judge);
    return judge;
  }

  std::optional<ModuleId> differingEntry(const OutputJudge& judge) const {
    return judge.differingEntry({criterion_.leastSqnr});
  }

  /// Runs one signature with all its tensors watched, and gives its outputs to the judge.
  Comparison analyse(ModuleId entry, OutputJudge& judge, bool keepsFusedGroups = false) {
    const std::optional<std::array<Side, 2>> sides = sidesAt(sides_[0], sides_[1], entry);
    require(sides.has_value(), "B has no such signature");
    const CallPlan plan = plan_.only(entry);
    WatchedSide reference((*sides)[reference_], plan.calls.size(), keepsFusedGroups);
    WatchedSide tested((*sides)[1 - reference_], plan.calls.size(), keepsFusedGroups);
    const Side& a = sides->front();
    const auto inputsOf = [&](const WatchedSide& watched, const InputSet& set) {
      return inputsFor(watched.side(), a, set.tensors);
    };

    const InputSet first = plan.load(plan.calls.front());
    std::optional<Measurer> measurer;
    {
      const SummarisedSide one{reference, reference.summarise(inputsOf(reference, first), stop_)};
      const SummarisedSide other{tested, tested.summarise(inputsOf(tested, first), stop_)};
      const std::vector<int> counterparts = pairTensors(one, other);
      const std::set<int> testedOutputs(tested.graph().outputs().begin(), tested.graph().outputs().end());
      pairedAllOutputs_ &= std::ranges::all_of(reference.graph().outputs(), [&](int output) {
        return output >= 0 && counterparts[output] >= 0 && testedOutputs.contains(counterparts[output]);
      });
      measurer.emplace(reference, &tested, reference_, counterparts, criterion_.tolerance);
      measurer->expectRanges(one.summaries, other.summaries);
    }
    splitFusedGroups_ |= reference.splitsFusedGroups() || tested.splitsFusedGroups();
    forEachCall(plan, first, [&](const Call& call, const InputSet& set) {
      RunStream stream(tested, inputsOf(tested, set), call.resetsState, measurer->wantedOfTested(), stop_);
      const auto take = [&](int tensor, const Shape& /*shape*/) { return stream.take(tensor); };
      const OutputValues expected = measurer->measure(inputsOf(reference, set), call.resetsState, take, stop_);
      judge.add(call, set.name, {inOrderOf(a, reference.side(), expected)},
                {inOrderOf(a, tested.side(), stream.finish())});
      if (progress_ && !keepsFusedGroups) progress_(++done_);
    });
    return std::move(*measurer).finish();
  }

  /// Nothing if the signature does not run by itself. The calls in their order will tell why.
  std::optional<Comparison> tryToAnalyse(ModuleId entry, OutputJudge& judge) try {
    return analyse(entry, judge);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }

  std::array<Side, 2> sides_;
  std::size_t reference_;
  const CallPlan& plan_;
  const Criterion& criterion_;
  const std::stop_token& stop_;
  const Progress& progress_;
  std::size_t done_ = 0;
  bool splitFusedGroups_ = false;
  bool pairedAllOutputs_ = true;
};

}  // namespace

void conclude(Comparison& result, const OutputJudge& judge, const Criterion& criterion) {
  result.verdict = judge.verdict({criterion.leastSqnr});
  result.outputsDiffer = result.verdict.isDifferent();
  result.outputs = judge.outputs();
  const TensorComparison* inner = firstDiffering(result);
  if (result.outputsDiffer || criterion.leastSqnr || !inner) return;
  const TensorSite& site = inner->sites[0];
  result.verdict.kind = Verdict::Kind::Different;
  result.verdict.reason =
      fmt::format("{} is off by {:.3g} by itself, though no output shows it",
                  site.index ? fmt::format("operator {} ({})", *site.index, site.operatorName) : "input " + site.name,
                  inner->own.maxError());
}

const TensorComparison* Comparison::worst() const {
  const auto found =
      std::ranges::find_if(ranking, [&](std::size_t row) { return tensors[row].sites[0].index.has_value(); });
  return found == ranking.end() ? nullptr : &tensors[*found];
}

Comparison compareSides(const Side& a, const Side& b, const CallPlan& plan, const Criterion& criterion,
                        const std::stop_token& stop, const Progress& progress) {
  return SideComparer(a, b, plan, criterion, stop, progress).run();
}

Comparison compareWithDump(const Side& a, const fs::path& dump, const CallPlan& plan, const Criterion& criterion,
                           const std::stop_token& stop, const Progress& progress) {
  WatchedSide watched(a, plan.calls.size());
  const TensorGraph& graph = watched.graph();
  const InputSet first = plan.load(plan.calls.front());
  const Dump firstDump(dumpFor(dump, plan, first), a, graph);
  std::vector<int> counterparts(graph.size(), -1);
  for (int tensor = 0; tensor < graph.size(); ++tensor) {
    if (firstDump.has(tensor)) counterparts[tensor] = tensor;
  }
  Measurer measurer(watched, nullptr, 0, counterparts, criterion.tolerance);
  measurer.expectRanges(watched.summarise(inputsFor(a, a, first.tensors), stop), {});

  OutputJudge judge(a.model, plan.scope, criterion.tolerance);
  forEachCall(plan, first, [&](const Call& call, const InputSet& set) {
    const Dump dumped = plan.calls.size() == 1 ? firstDump : Dump(dumpFor(dump, plan, set), a, graph);
    const auto read = [&](int tensor, const Shape& shape) {
      return tensor >= 0 && dumped.has(tensor) ? std::optional(dumped.read(tensor, shape)) : std::nullopt;
    };
    const CallResult expected{measurer.measure(inputsFor(a, a, set.tensors), true, read, stop)};
    CallResult found{.whyMissing = "the dump lacks it"};
    for (std::size_t i = 0; i < expected.outputs.size(); ++i)
      found.outputs.push_back(read(graph.outputs()[i], expected.outputs[i].value().shape));
    judge.add(call, set.name, expected, found);
    if (progress) progress(call.set + 1);
  });

  Comparison result = std::move(measurer).finish();
  result.activations[1] = result.tensors.size();
  for (int tensor = 0, row = 0; tensor < graph.size(); ++tensor) {
    if (firstDump.has(tensor)) result.tensors[row++].sites[1].name = printable(firstDump.entryOf(tensor));
  }
  if (const std::vector<std::string>& unknownEntries = firstDump.unknownEntries(); !unknownEntries.empty()) {
    result.notices.push_back(fmt::format("{} of the dump's entries name no one tensor of the model, such as {}",
                                         unknownEntries.size(), quote(unknownEntries.front())));
  }
  conclude(result, judge, criterion);
  return result;
}

Comparison rankRecorded(const Side& a, const std::vector<Tensor>& inputs, const RecordedValues& recorded,
                        const runtime::Tolerance& tolerance, const std::stop_token& stop) {
  WatchedSide watched(a, 1);
  const TensorGraph& graph = watched.graph();
  std::vector<int> counterparts(graph.size(), -1);
  for (const auto& [object, value] : recorded.values) {
    if (const int tensor = graph.find(object); tensor >= 0) counterparts[tensor] = tensor;
  }
  Measurer measurer(watched, nullptr, 0, counterparts, tolerance);
  measurer.expectRanges(watched.summarise(inputs, stop), {});
  if (recorded.hadRightOperands) measurer.assumeRightOperands();
  const auto read = [&](int tensor, const Shape& /*shape*/) {
    return std::optional(recorded.values.at(graph[tensor].object));
  };
  measurer.measure(inputs, true, read, stop);
  Comparison result = std::move(measurer).finish(recorded.areInFloat16);
  result.activations[1] = result.tensors.size();
  for (TensorComparison& tensor : result.tensors) tensor.sites[1].name = tensor.sites[0].name;
  return result;
}

}  // namespace passlens::engine::compare
