#include "engine/reduce/Reduce.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "engine/reduce/Minimise.h"
#include "engine/timeline/Timeline.h"
#include "passes/pipelines/Registry.h"

namespace passlens::engine {
namespace {

namespace fs = std::filesystem;

struct OutOfTrials {};

Subset allOf(std::size_t count) {
  Subset all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

template <class Item>
std::vector<Item> pick(const std::vector<Item>& items, const Subset& subset) {
  std::vector<Item> picked;
  picked.reserve(subset.size());
  for (const std::size_t position : subset) picked.push_back(items[position]);
  return picked;
}

/// How many tensors lie between each instruction of the program and the nearest of some, in either direction.
std::vector<std::size_t> distancesInGraph(const Module& module, const std::vector<InstrId>& program,
                                          const Subset& from) {
  std::vector<std::vector<BagId>> bagsOf(program.size());
  std::vector<Subset> touching(module.idLimit<Bag>());
  for (std::size_t at = 0; at < program.size(); ++at) {
    bagsOf[at] = bagsRead(module, program[at]);
    std::erase_if(bagsOf[at], [&](BagId bag) { return module[bag].isConstant(); });
    std::ranges::copy(bagsWritten(module, program[at]), std::back_inserter(bagsOf[at]));
    for (const BagId bag : bagsOf[at]) touching[bag.value].push_back(at);
  }
  std::vector<std::size_t> distances(program.size(), SIZE_MAX);
  for (const std::size_t at : from) distances[at] = 0;
  Subset queue = from;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const BagId bag : bagsOf[queue[next]]) {
      for (const std::size_t neighbour : std::exchange(touching[bag.value], {})) {
        if (distances[neighbour] != SIZE_MAX) continue;
        distances[neighbour] = distances[queue[next]] + 1;
        queue.push_back(neighbour);
      }
    }
  }
  return distances;
}

class Reducer {
public:
  Reducer(const Model& model, std::span<const Tensor> inputs, const FailureTest& test, const Destination& destination,
          const ReduceOptions& options, const std::stop_token& stop)
      : model_(model), test_(test), destination_(destination), options_(options), stop_(stop) {
    if (const auto* backends = std::get_if<BackendTest>(&test.kind)) trusted_.backend = backends->against;
    trusted_.entry = test.run.entry;
    trusted_.threads = test.run.threads;
    // In their own format, operators keep their indices. A user's test gets the format that it will be run on.
    fs::path name = destination.model.filename();
    if (!isUsers()) name.replace_extension(nameOf(model.info().format));
    trial_ = {.model = scratch_.path() / name, .data = scratch_.path() / "data", .replaces = true};
    values_ = captureValues(model, {}, inputs, trusted_, stop);
    findOriginalFailure();
    values_ = captureValues(model, temporaries(), inputs, trusted_, stop);
  }

  Reduction run() && {
    Reduction result;
    try {
      shrink();
      if (shrinkPipeline()) shrink();
      foldConstants();
    } catch (const OutOfTrials&) {
      result.isMinimal = false;
      result.notices.push_back(fmt::format("stopped after {} trials; a smaller model may fail too", trials_));
    }
    save(result);
    return result;
  }

private:
  /// A failure whose suspects are instructions of the source.
  struct Located {
    Failure failure;
    std::vector<Location> suspects;
  };

  bool isUsers() const { return std::holds_alternative<CommandTest>(test_.kind); }

  std::vector<Location> temporaries() const {
    std::vector<Location> bags;
    for (const Module& module : model_.modules()) {
      for (const BagId bag : module.all<Bag>()) {
        if (module[bag].role == BagRole::Temporary) bags.push_back({module.id(), bag});
      }
    }
    return bags;
  }

  /// Nothing if the selection cannot stand alone.
  std::optional<Part> partOf(const Selection& selection, DerivedConstants constants = DerivedConstants::Compute) try {
    return finders_.try_emplace(selection.module, model_, selection.module).first->second.partOf(selection, constants);
  } catch (const Unsupported&) {
    return std::nullopt;
  }

  Located locate(Failure failure, const Excerpt& excerpt) const {
    Located located{std::move(failure)};
    const std::size_t copy = located.failure.module.value;
    if (copy >= excerpt.sources.size()) return located;
    const std::vector<InstrId> instrs = copy == 0 ? excerpt.part.instrs : model_[excerpt.sources[copy]].program();
    for (const std::size_t index : located.failure.suspects) {
      if (index < instrs.size()) located.suspects.push_back({excerpt.sources[copy], instrs[index]});
    }
    return located;
  }

  bool isOriginal(const Located& found) const {
    if (found.failure.signature != original_.failure.signature) return false;
    return !original_.failure.isPinned ||
           std::ranges::find_first_of(found.suspects, original_.suspects) != found.suspects.end();
  }

  /// Nothing if its operators do not take the shapes of inputs that could not be captured.
  std::optional<Excerpt> soundExcerpt(const Part& part) const try {
    Excerpt excerpt = makeExcerpt(model_, part, values_, Numbering::Own);
    throwIfErrors(verify(excerpt.model));
    return excerpt;
  } catch (const InvalidInput&) {
    return std::nullopt;
  }

  Trial tryOut(Excerpt& excerpt) {
    const auto* own = std::get_if<CommandTest>(&test_.kind);
    if (own && mentions(own->words, kDataPlaceholder)) computeOutputs(excerpt, trusted_, stop_);
    saveExcerpt(excerpt, trial_);
    return judge(excerpt, trial_);
  }

  Trial judge(const Excerpt& excerpt, const Destination& files) {
    ++trials_;
    return runTest(test_, commandFor(test_, model_, excerpt), files.model, files.data, stop_);
  }

  void adopt(const Selection& selection, const Excerpt& excerpt) {
    best_ = selection;
    bestPart_ = excerpt.part;
    bestSize_ = statisticsOf(excerpt.model).instrs;
  }

  void findOriginalFailure() {
    const Selection all{test_.run.entry, model_[test_.run.entry].program()};
    Excerpt excerpt = makeExcerpt(model_, PartFinder(model_, all.module).partOf(all), values_, Numbering::Own);
    const Trial trial = tryOut(excerpt);
    if (!trial.failure) throwNoFailure(test_, trial);
    original_ = locate(*trial.failure, excerpt);
    adopt(all, excerpt);
    if (options_.onTrial) options_.onTrial(trials_, bestSize_);
  }

  /// Whatever fails is taken as the best so far, since each search tries only subsets of that.
  bool fails(const Selection& selection, DerivedConstants constants = DerivedConstants::Compute) {
    const std::optional<Part> part = partOf(selection, constants);
    if (!part || part->outputs.empty() || !canShowTheFailure(*part) || cleared_.contains(*part)) return false;
    if (*part == bestPart_) {
      best_ = selection;
      return true;
    }
    return failsAs(selection, *part);
  }

  bool failsAs(const Selection& selection, const Part& part) {
    throwIfStopped(stop_);
    if (trials_ >= options_.mostTrials) throw OutOfTrials();
    std::optional<Excerpt> excerpt = soundExcerpt(part);
    if (!excerpt) return false;
    const Trial trial = tryOut(*excerpt);
    const bool isSame = trial.failure && isOriginal(locate(*trial.failure, *excerpt));
    if (isSame) {
      adopt(selection, *excerpt);
    } else {
      cleared_.insert(part);
      const bool couldCount =
          trial.failure && (isUsers() || (original_.failure.isPinned && trial.failure->pass == original_.failure.pass));
      if (couldCount) otherFailure_ = trial.failure->message;
    }
    if (options_.onTrial) options_.onTrial(trials_, bestSize_);
    return isSame;
  }

  /// A failure that is pinned to operators needs one of them, or an operator that calls their module.
  bool canShowTheFailure(const Part& part) const {
    return !original_.failure.isPinned || std::ranges::any_of(original_.suspects, [&](const Location& suspect) {
      return suspect.module != part.module || std::ranges::count(part.instrs, suspect.entity.as<Instr>()) > 0;
    });
  }

  void shrinkWithinModule() {
    const Module& module = model_[best_.module];
    const std::vector<InstrId> program = module.program();
    const std::set<InstrId> kept(best_.instrs.begin(), best_.instrs.end());
    Subset all;
    Subset suspects;
    for (std::size_t at = 0; at < program.size(); ++at) {
      if (!kept.contains(program[at])) continue;
      all.push_back(at);
      if (std::ranges::count(original_.suspects, Location{module.id(), program[at]})) suspects.push_back(at);
    }
    const auto failsWith = [&](const Subset& subset) { return fails({module.id(), pick(program, subset)}); };
    // A shared constant has any number of readers, and clearing suspects takes a trial each.
    constexpr std::size_t kMostSuspects = 8;
    if (suspects.size() > kMostSuspects) {
      if (failsWith(suspects)) all = suspects;
      suspects.clear();
    }
    minimise(all, suspects,
             {failsWith, [&](const Subset& subset) { return distancesInGraph(module, program, subset); }});
  }

  /// Goes on in a loop's body or a branch, if that fails by itself on the values of its last call.
  bool descend() {
    const Module& module = model_[best_.module];
    std::vector<ModuleId> callees;
    for (const InstrId instr : bestPart_.instrs)
      std::ranges::copy(calleesOf(module, instr), std::back_inserter(callees));
    return std::ranges::any_of(callees, [&](ModuleId callee) { return fails({callee, model_[callee].program()}); });
  }

  void shrink() {
    shrinkWithinModule();
    while (descend()) shrinkWithinModule();
  }

  /// Says whether a pass could go, after which more operators may.
  bool shrinkPipeline() {
    auto* passTest = std::get_if<PassTest>(&test_.kind);
    if (!passTest || passTest->passes.size() < 2) return false;
    const std::vector<std::string> passes = passTest->passes;
    const auto failsWith = [&](const Subset& subset) {
      if (trials_ >= options_.mostTrials) throw OutOfTrials();
      std::vector<std::string> before = std::exchange(passTest->passes, pick(passes, subset));
      if (failsAs(Selection(best_), Part(bestPart_))) return true;
      passTest->passes = std::move(before);
      return false;
    };
    Subset suspects = allOf(passes.size());
    std::erase_if(suspects, [&](std::size_t at) { return passes::passIdOf(passes[at]) != original_.failure.pass; });
    // A crash need not be the work of any pass.
    if (!suspects.empty() || !failsWith({})) {
      const auto distancesFrom = [&](const Subset& subset) {
        // What ran before a pass is nearer to it than anything after it.
        std::vector<std::size_t> distances = allOf(passes.size());
        std::reverse(distances.begin(), distances.begin() + subset.back());
        return distances;
      };
      minimise(allOf(passes.size()), suspects, {failsWith, distancesFrom});
    }
    cleared_.clear();
    return passTest->passes != passes;
  }

  void foldConstants() {
    const std::optional<Part> folded = partOf(best_, DerivedConstants::Fold);
    if (folded && std::ranges::all_of(folded->folded, [&](BagId bag) { return values_.find(best_.module, bag); }))
      fails(Selection(best_), DerivedConstants::Fold);
  }

  void save(Reduction& result) {
    Excerpt& excerpt = result.excerpt = makeExcerpt(model_, bestPart_, values_, Numbering::Own);
    computeOutputs(excerpt, trusted_, stop_);
    std::ranges::copy(excerpt.notices, std::back_inserter(result.notices));
    std::ranges::move(saveExcerpt(excerpt, destination_), std::back_inserter(result.notices));
    const std::vector<std::string> command = commandFor(test_, model_, excerpt);
    writeScript(command, destination_, isUsers());

    const Trial trial = judge(excerpt, destination_);
    result.reproduces = trial.failure && trial.failure->signature == original_.failure.signature;
    result.failure = result.reproduces ? trial.failure->message : original_.failure.message;
    result.command = withFiles(command, destination_.model, destination_.data);
    result.trials = trials_;
    result.operatorsBefore = statisticsOf(model_).instrs;
    result.operatorsAfter = bestSize_;
    for (const InstrId instr : bestPart_.instrs) result.operators.push_back(describe(model_[bestPart_.module], instr));
    if (!result.reproduces) {
      result.notices.emplace_back(
          "the saved model does not fail in the same way: the failure comes and goes, or the format cannot hold it");
    }
    if (!otherFailure_.empty() && bestSize_ > 1) {
      result.notices.push_back(
          fmt::format("smaller models failed in other ways, which {} would let count; the last: {}",
                      isUsers() ? "--match or --status" : "--any-rewrite", otherFailure_));
    }
  }

  const Model& model_;
  FailureTest test_;
  const Destination& destination_;
  const ReduceOptions& options_;
  const std::stop_token& stop_;
  RunOptions trusted_;
  ScratchFolder scratch_;
  Destination trial_;
  CapturedValues values_;
  std::map<ModuleId, PartFinder> finders_;

  Located original_;
  Selection best_;
  Part bestPart_;
  std::size_t bestSize_ = 0;
  std::set<Part> cleared_;
  std::string otherFailure_;
  int trials_ = 0;
};

}  // namespace

Reduction reduce(const Model& model, std::span<const Tensor> inputs, const FailureTest& test,
                 const Destination& destination, const ReduceOptions& options, const std::stop_token& stop) {
  checkDestination(destination);
  Scope scope = options.scope;
  scope.entry = test.run.entry;
  scope.stateSteps = 1;  // Each trial takes its own steps.
  CallPlan plan = planFor(model, scope, {inputs.begin(), inputs.end()});
  if (std::holds_alternative<CommandTest>(test.kind)) plan.calls.resize(1);

  std::exception_ptr notJudged;
  for (const Call& call : plan.calls) {
    FailureTest ofCall = test;
    ofCall.run.entry = call.entry;
    const std::vector<Tensor> values = plan.load(call).tensors;
    // This verifies the model, and gives it the shapes of the inputs if those are not its own.
    const Model shaped =
        passes::withoutLowering(runPipeline(model, "none", pipelineOptionsFor(ofCall.run, values)).result());
    std::optional<Reducer> reducer;
    try {
      reducer.emplace(shaped, values, ofCall, destination, options, stop);
    } catch (const Unsupported&) {
      if (!notJudged) notJudged = std::current_exception();
    } catch (const NoFailure&) {
      if (&call == &plan.calls.back() && !notJudged) throw;
    }
    if (reducer) return std::move(*reducer).run();
  }
  std::rethrow_exception(notJudged);
}

}  // namespace passlens::engine
