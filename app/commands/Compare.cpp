#include "app/commands/Compare.h"

#include <unistd.h>

#include "app/commands/CommandLine.h"
#include "app/commands/CompareOutput.h"
#include "app/commands/Inputs.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/target/TargetComparison.h"

namespace passlens::app {
namespace {

namespace fs = std::filesystem;

/// A model as it was opened, with the options that apply to it.
struct Subject {
  std::string path;
  StageOptions stage;
  Model model;

  compare::Side side() const { return {model, runOptionsOf(pipelineOptionsOf(stage, model))}; }

  /// Takes the side through the pipeline, and gives its title.
  std::string advance(compare::Side& side, std::span<const Tensor> inputs, std::string_view fallback) const {
    const engine::Timeline timeline = runTimeline(stage, model, fallback, engine::pipelineOptionsFor(side.run, inputs));
    side.model = finalStage(timeline);
    const std::string last = stage.after.empty() ? stage.pipeline.value_or(std::string(fallback)) : stage.after;
    return printable(fmt::format("{}{} {}", fs::path(path).filename().string(),
                                 timeline.stages.size() > 1 ? " after " + last : "", views::placeText(side.run)));
  }
};

void requireSound(const Subject& subject) try { throwIfErrors(verify(subject.model)); } catch (const Error&) {
  rethrowWithContext(printable(subject.path));
}

std::array<Subject, 2> subjectsOf(const CompareOptions& options, const Model& model) {
  Subject a{options.source.path, options.stage, model};
  Subject b = a;
  requireSound(a);
  if (!options.other.path.empty()) {
    b.path = options.other.path;
    b.stage.shapes.clear();  // They go by the names of A, and reach B with the inputs.
    b.model = openModel(options.other);
    requireSound(b);
  }
  if (!options.against.empty()) {
    b.stage.placement = {.backends = {options.against}};
    a.stage.isHeldAgainstDevice = !usesHostMemory(backendNamed(options.against).value_or(kBuiltinBackend));
    b.stage.isHeldAgainstDevice = true;  // If A is not on a device either, that is refused for A.
  }
  if (!options.namesOtherSide()) {
    a.stage.after = options.base;
    if (options.base.empty()) {
      a.stage.pipeline = "none";
      a.stage.disabled.clear();
    }
  }
  return {a, b};
}

compare::InputChoice inputChoiceOf(const CompareOptions& options, const compare::Side& a) {
  InputOptions given = options.inputs;
  compare::InputChoice choice{.coversEverySignature = options.stage.signature.empty(),
                              .stateSteps = options.check.stateSteps,
                              .sequence = given.sequence};
  choice.sets = takeInputSets(given, a.entry());
  choice.sources = inputSourcesOf(given, a.model, pipelineOptionsOf(options.stage, a.model));
  return choice;
}

compare::Progress progressOn(std::size_t total) {
  if (total < 2 || caller().isProgram || !isatty(STDERR_FILENO)) return {};
  return [total](std::size_t done) { fmt::print(stderr, "\rrun {} of {}{}", done, total, done == total ? "\n" : ""); };
}

compare::CompareReport compareAgainst(const engine::Target& target, const CompareOptions& options, const Model& model) {
  require(options.other.path.empty(), "a target runs the same model, so name only one");
  const Subject a{options.source.path, options.stage, model};
  requireSound(a);
  compare::CompareRequest request{.a = a.side(), .criterion = {options.check.tolerance, options.leastSqnr}};
  engine::holdAgainst(target, request);
  request.inputs = inputChoiceOf(options, request.a);
  const engine::CallPlan plan = request.plan();
  request.titles[0] = a.advance(request.a, plan.load(plan.calls.front()).tensors, "none");
  return compare::runComparison(std::move(request), caller().stop);
}

struct CompareCommand {
  CompareOptions options;
  std::size_t top = 10;

  void declare(CLI::App& command) {
    addCompareOptions(command, options);
    command.add_option("--top", top, "How many operators to print; 0 for all")->capture_default_str();
    command.add_option("--min-sqnr", options.leastSqnr,
                       "Judge only the outputs, by this many dB, not by --rtol and --atol");
  }

  void run(Report& report) const {
    reportVerdict({}, report);
    const compare::CompareReport compared = compareAsAsked(options, openModel(options.source));
    const compare::Comparison& result = compared.result;
    for (const std::string& text : result.notices) notice(text);

    reportVerdict(result.verdict, report);
    report.text = comparisonText(compared, top == 0 ? SIZE_MAX : top);
    if (!report.wantsJson) return;
    report.json.update({{"differs", report.checkFailed}, {"outputs_differ", result.outputsDiffer}});
    writeComparisonJson(compared, report.json);
  }
};

}  // namespace

void addCompareOptions(CLI::App& command, CompareOptions& options) {
  addModelOptions(command, options.source);
  CLI::Option* other =
      command.add_option("B", options.other.path, "Another version of the model, such as a quantised one");
  command.add_option("--member-b", options.other.member, "The model to take from B, if that is a container")
      ->needs(other);
  CLI::Option* against = addAgainstOptions(command, options.against, options.target,
                                           "The back end of the other side, or a target such as litert-gpu");
  CLI::Option* runner = command.get_option("--runner");
  CLI::Option* dump =
      command.add_option("--dump-dir", options.dump, "A folder or .npz file of tensors from another runtime")
          ->excludes(other, against, runner);
  command.add_option("--base", options.base, "Of two stages: the earlier, named as for --after (default: as opened)")
      ->excludes(other, against, runner, dump);
  addStageOptions(command, options.stage);
  addInputOptions(command, options.inputs);
  addSequenceOptions(command, options.inputs.sequence);
  addValueCheckOptions(command, options.check);
  command.get_option("--input-dir")
      ->description("Holds input_0.npy, input_1.npy, ...; or else many inputs, as pictures, .npy or .npz files");
}

compare::CompareReport compareAsAsked(CompareOptions options, const Model& model) {
  options.stage = startingSequence(options.stage, options.inputs, model);
  if (const std::optional<engine::Target> target = takeTarget(options.against, options.target, options.stage))
    return compareAgainst(*target, options, model);
  const auto [a, b] = subjectsOf(options, model);
  compare::CompareRequest request{
      .a = a.side(), .dump = options.dump, .criterion = {options.check.tolerance, options.leastSqnr}};
  if (options.dump.empty()) request.b = compare::alignedSide(request.a, b.side());
  request.inputs = inputChoiceOf(options, request.a);

  // Passes are told the shapes of the first inputs.
  const engine::CallPlan plan = request.plan();
  const std::vector<Tensor> first = plan.load(plan.calls.front()).tensors;
  // Back ends get the stage that `run` gives them, with its fused kernels.
  const std::string_view fallback = options.other.path.empty() && options.dump.empty() ? "default" : "none";
  request.titles[1] = request.b ? b.advance(*request.b, compare::inputsFor(*request.b, request.a, first), fallback)
                                : "the tensors in " + printable(options.dump);
  request.titles[0] = a.advance(request.a, compare::inputsFor(request.a, request.a, first), fallback);
  return compare::runComparison(std::move(request), caller().stop,
                                progressOn(plan.scope.inputSets > 1 || plan.scope.sequence ? plan.calls.size() : 0));
}

void addCompareCommand(CommandLine& line) {
  line.add<CompareCommand>("compare", "Find the operator at which two models, stages or back ends part");
}

}  // namespace passlens::app
