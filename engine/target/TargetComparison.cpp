#include "engine/target/TargetComparison.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "engine/target/Rejections.h"
#include "engine/target/ShippedForm.h"
#include "engine/verdict/JudgedRuns.h"

namespace passlens::engine {
namespace {

using compare::CauseKind;
using compare::TensorComparison;

/// Each costs the target one more compilation.
constexpr std::size_t kMostTriedAlone = 8;
/// In dB. In float16 every operator departs a little, which does not confirm a large error.
constexpr double kConfirmationSlack = 20;

class TargetComparer {
public:
  TargetComparer(const compare::Side& a, const Target& target, const CallPlan& plan,
                 const compare::Criterion& criterion, const std::stop_token& stop)
      : side_{shippedForm(a.model, target, stop), a.run},
        target_(target),
        plan_(plan),
        criterion_(criterion),
        stop_(stop) {}

  compare::Comparison run() && {
    OutputJudge judge(side_.model, plan_.scope, criterion_.tolerance);
    const RunnerReply whole = judgeOutputs(judge);
    const Cutter cutter(side_.model, target_, side_.run.entry, inputs_, stop_);
    if (whole.end != RunnerReply::End::Done) {
      result_.entries = {side_.run.entry, side_.run.entry};
      for (const Rejection& rejection : findRejections(side_.model, target_, whole, cutter, result_.notices)) {
        if (rejection.instr.module == side_.run.entry) blame(rejection.instr.entity.as<Instr>(), rejection.reason);
      }
      std::ranges::reverse(result_.ranking);
      result_.verdict = {Verdict::Kind::Different, std::string(kTargetFails) + whole.failure, judge.verdict().coverage};
      return std::move(result_);
    }

    const bool isRanked = rank(cutter, std::array{everythingAsOutput()}, false);
    if (!isRanked || !confirmWorst(cutter)) {
      if (rank(cutter, cutter.sideBySide(), true)) confirmWorst(cutter);
    }
    const bool isExplained =
        std::ranges::any_of(result_.tensors, [](const TensorComparison& each) { return each.isConfirmed == true; });
    if (judge.differingEntry({criterion_.leastSqnr}) && !isExplained) blameFirstFailing(cutter);
    // What shows only while every tensor is an output is no fault of the model as it ships.
    std::vector<bool> differed;
    differed.reserve(result_.tensors.size());
    for (TensorComparison& tensor : result_.tensors)
      differed.push_back(std::exchange(tensor.differs, tensor.isConfirmed == true));
    compare::conclude(result_, judge, criterion_);
    for (std::size_t row = 0; row < differed.size(); ++row) result_.tensors[row].differs = differed[row];
    result_.runs = plan_.calls.size();
    if (!whole.refusals.empty())
      result_.notices.push_back(target_.title() + " leaves some operators to the CPU; `target` names them");
    return std::move(result_);
  }

private:
  const Module& module() const { return side_.entry(); }

  /// Makes all calls on both sides. It then turns to the first call whose outputs differ, if there is one.
  RunnerReply judgeOutputs(OutputJudge& judge) {
    RunnerJob job{side_.model};
    std::vector<std::string> names;
    for (const Call& call : plan_.calls) {
      InputSet set = plan_.load(call);
      names.push_back(set.name);
      const bool resets = !job.calls.empty() && call.resetsState && keepsState(side_.model, call.entry);
      job.calls.push_back({call.entry, std::move(set.tensors), resets});
    }
    RunnerReply reply = std::move(askRunner(target_, {&job, 1}, stop_).replies[0]);
    inputs_ = job.calls[0].inputs;
    if (reply.end != RunnerReply::End::Done) return reply;

    MatchedRunner own(side_, side_, plan_.calls.size());
    bool hasDiffered = false;
    for (std::size_t i = 0; i < job.calls.size(); ++i) {
      const CallResult expected = own.attempt(plan_.calls[i], job.calls[i].inputs, stop_);
      CallResult found{reply.outputs[i], "the target does not give it"};
      found.outputs.resize(side_.model[job.calls[i].entry].outputs().size());
      judge.add(plan_.calls[i], names[i], expected, found);
      if (hasDiffered || !judge.differingEntry({criterion_.leastSqnr})) continue;
      hasDiffered = true;
      side_.run.entry = job.calls[i].entry;
      inputs_ = job.calls[i].inputs;
    }
    return reply;
  }

  Selection everythingAsOutput() const {
    Selection everything{module().id(), module().program()};
    for (const InstrId instr : everything.instrs) {
      for (const ObjectId id : objectsWritten(module(), instr)) {
        if (isNumeric(module()[id].type) && !isExpandedWeight(module(), id))
          everything.outputs.push_back(module()[id].bag);
      }
    }
    return everything;
  }

  /// By the outputs of the cut models. False if that gives no ranking.
  bool rank(const Cutter& cutter, std::span<const Selection> selections, bool haveRightOperands) try {
    result_.entries = {side_.run.entry, side_.run.entry};
    compare::RecordedValues recorded{{}, target_.float16, haveRightOperands};
    const auto cuts = cutter.cut(selections);
    const std::vector<std::optional<RunnerReply>> replies = cutter.ask(cuts, true);
    for (std::size_t cut = 0; cut < cuts.size(); ++cut) {
      for (std::size_t i = 0; replies[cut] && i < replies[cut]->outputs[0].size(); ++i) {
        if (const std::optional<Tensor>& value = replies[cut]->outputs[0][i])
          recorded.values[wholeObjectOf(module(), cuts[cut]->part.outputs[i])] = *value;
      }
    }
    if (recorded.values.empty()) {
      if (haveRightOperands && result_.tensors.empty())
        result_.notices = {"there is no ranking, since the target gives no values for parts of the model"};
      return false;
    }
    result_ = compare::rankRecorded(side_, inputs_, recorded, criterion_.tolerance, stop_);
    if (haveRightOperands)
      result_.notices.emplace_back(
          "with every tensor as an output, the target fails or gives misleading values, so each operator was given the "
          "right operands, and inherits no error");
    return true;
  } catch (const Unsupported& error) {
    result_.notices = {fmt::format("there is no ranking, since PassLens cannot run the model: {}", error.what())};
    return false;
  }

  /// If the target gives a cut model other outputs than PassLens does, by the comparison's own criterion: their SQNR.
  std::optional<double> departureOf(const Excerpt& cut, const RunnerReply& reply, bool judgesBySqnr) const {
    if (reply.end != RunnerReply::End::Done || reply.outputs[0].empty()) return std::nullopt;
    const RunOptions options{.backend = side_.run.backend, .threads = side_.run.threads, .skipUnsupported = true};
    OutputJudge judge(cut.model, {.coversEverySignature = false}, criterion_.tolerance);
    judge.add({}, "", {runStage(cut.model, cut.inputs, options, stop_).outputs}, {reply.outputs[0]});
    if (!judge.verdict({judgesBySqnr ? criterion_.leastSqnr : std::nullopt}).isDifferent()) return std::nullopt;
    double lowest = INFINITY;
    for (const OutputError& output : judge.outputs()) lowest = std::min(lowest, output.lowestSqnr());
    return lowest;
  }

  /// False if one of them is not confirmed.
  bool confirmWorst(const Cutter& cutter) {
    std::vector<std::size_t> rows;
    std::vector<Selection> selections;
    for (const std::size_t row : result_.ranking) {
      const TensorComparison& tensor = result_.tensors[row];
      if (!tensor.differs || !tensor.sites[0].instr || rows.size() == kMostTriedAlone) continue;
      rows.push_back(row);
      selections.push_back(cutter.alone({module().id(), tensor.sites[0].instr}));
    }
    const auto cuts = cutter.cut(selections);
    const std::vector<std::optional<RunnerReply>> replies = cutter.ask(cuts, true);
    bool areAllConfirmed = true;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (!replies[i] || replies[i]->end != RunnerReply::End::Done) continue;
      TensorComparison& tensor = result_.tensors[rows[i]];
      const std::optional<double> sqnr = departureOf(*cuts[i], *replies[i], false);
      tensor.isConfirmed = sqnr && *sqnr <= std::max(tensor.own.sqnr(), 0.0) + kConfirmationSlack;
      areAllConfirmed &= *tensor.isConfirmed;
      tensor.causes.push_back(
          {CauseKind::Target, *tensor.isConfirmed
                                  ? "confirmed: it also departs in a model by itself"
                                  : "not confirmed: in a model by itself, on the right operands, it departs far less"});
    }
    std::ranges::stable_partition(result_.ranking,
                                  [&](std::size_t row) { return result_.tensors[row].isConfirmed == true; });
    return areAllConfirmed;
  }

  void blameFirstFailing(const Cutter& cutter) {
    const Location first = cutter.firstFailing(
        [&](const Excerpt& cut, const RunnerReply& reply) { return departureOf(cut, reply, true).has_value(); });
    if (first.entity)
      blame(first.entity.as<Instr>(),
            "the model first departs when it is cut after this operator, which agrees by itself; the target may fuse "
            "it with those before it, or errors add up");
  }

  /// Puts the operator at the head of the ranking.
  void blame(InstrId instr, std::string why) {
    auto tensor =
        std::ranges::find(result_.tensors, instr, [](const TensorComparison& each) { return each.sites[0].instr; });
    if (tensor == result_.tensors.end()) {
      const std::vector<ObjectId> results = objectsWritten(module(), instr);
      const Origins& origins = module()[instr].origins;
      compare::TensorSite site{.instrs = {instr},
                               .instr = instr,
                               .index = origins.empty() ? static_cast<std::int32_t>(instr.value) : origins.front(),
                               .operatorName = instrName(module(), instr)};
      if (!results.empty())
        std::tie(site.object, site.name, site.spec) =
            std::tuple(results[0], displayName(module(), results[0]), TensorSpec(module()[results[0]]));
      tensor = result_.tensors.insert(tensor, TensorComparison{.sites = {site, {}}});
    }
    tensor->differs = true;
    tensor->isConfirmed = true;
    std::erase_if(tensor->causes, [](const compare::Cause& cause) { return cause.kind == CauseKind::Target; });
    tensor->causes.push_back({CauseKind::Target, std::move(why)});
    const std::size_t row = tensor - result_.tensors.begin();
    std::erase(result_.ranking, row);
    result_.ranking.insert(result_.ranking.begin(), row);
  }

  compare::Side side_;
  const Target& target_;
  const CallPlan& plan_;
  const compare::Criterion& criterion_;
  const std::stop_token& stop_;
  std::vector<Tensor> inputs_;  ///< Of the call that the ranking is about.
  compare::Comparison result_;
};

}  // namespace

compare::Comparison compareWithTarget(const compare::Side& a, const Target& target, const CallPlan& plan,
                                      const compare::Criterion& criterion, const std::stop_token& stop) {
  if (!target.computesValues())
    unsupported("Vela only compiles, so {} has no values to compare; compare with micro", target.name);
  return TargetComparer(a, target, plan, criterion, stop).run();
}

void holdAgainst(const Target& target, compare::CompareRequest& request) {
  request.b.reset();
  request.titles[1] = "the same on " + target.title();
  request.elsewhere = [target](const compare::Side& a, const CallPlan& plan, const compare::Criterion& criterion,
                               const std::stop_token& stop) {
    return compareWithTarget(a, target, plan, criterion, stop);
  };
}

}  // namespace passlens::engine
