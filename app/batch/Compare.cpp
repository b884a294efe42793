#include "app/batch/Compare.h"

#include <unistd.h>

#include "app/batch/CommandLine.h"
#include "app/batch/Common.h"
#include "app/batch/CompareOutput.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::app {
namespace {

namespace compare = passes::compare;
namespace fs = std::filesystem;

/// A model as it was opened, with the arguments that apply to it.
struct Subject {
  Arguments arguments;
  Model model;

  compare::Side side() const {
    const passes::PipelineOptions options = pipelineOptionsOf(arguments, model);
    return {model,
            {.backend = options.backend,
             .entry = options.entry,
             .threads = arguments.device.threads,
             .lowering = options.lowering}};
  }

  /// Takes the side through the pipeline, and gives its title.
  std::string advance(compare::Side& side, std::span<const Tensor> inputs, std::string_view fallback) const {
    const passes::Timeline timeline = runTimeline(
        arguments, model, fallback, passes::pipelineOptionsFor(side.run, inputs), passes::Verification::FirstAndLast);
    side.model = finalStage(timeline);
    const std::string last =
        arguments.after.empty() ? arguments.pipeline.value_or(std::string(fallback)) : arguments.after;
    return printable(fmt::format("{}{} {}", fs::path(arguments.model).filename().string(),
                                 timeline.stages.size() > 1 ? " after " + last : "", views::placeText(side.run)));
  }
};

void requireSound(const Subject& subject) try { throwIfErrors(verify(subject.model)); } catch (const Error&) {
  rethrowWithContext(printable(subject.arguments.model));
}

std::array<Subject, 2> subjectsOf(const Arguments& arguments, const CompareOptions& options, const Model& model) {
  Subject a{arguments, model};
  Subject b = a;
  requireSound(a);
  if (!options.other.empty()) {
    b.arguments.model = options.other;
    b.arguments.member = options.otherMember;
    b.arguments.shapes.clear();  // They go by the names of A, and reach B with the inputs.
    b.model = openModel(b.arguments);
    requireSound(b);
  }
  if (!options.against.empty()) {
    b.arguments.backends = {options.against};
    b.arguments.overrides.clear();
    b.arguments.partition.clear();
    b.arguments.noFallback = false;
    b.arguments.scheduler = passes::SchedulerKind::Manual;
  }
  if (!options.namesOtherSide()) {
    a.arguments.after = options.base;
    if (options.base.empty()) {
      a.arguments.pipeline = "none";
      a.arguments.disabled.clear();
    }
  }
  return {a, b};
}

views::InputChoice inputChoiceOf(Arguments arguments, const compare::Side& a) {
  views::InputChoice choice;
  const std::size_t inputCount = a.entry().inputs().size();
  if (fs::is_directory(arguments.inputDir) && !views::holdsOneSet(arguments.inputDir, inputCount))
    choice.folder = std::exchange(arguments.inputDir, {});
  choice.sources = inputSourcesOf(arguments, a.model, pipelineOptionsOf(arguments, a.model));
  return choice;
}

compare::Progress progressOn(std::size_t total) {
  if (total < 2 || !isatty(STDERR_FILENO)) return {};
  return
      [total](std::size_t done) { fmt::print(stderr, "\rinput {} of {}{}", done, total, done == total ? "\n" : ""); };
}

struct CompareCommand {
  CompareOptions options;
  std::size_t top = 10;
  std::optional<double> leastSqnr;

  void operator()(const Arguments& arguments, Report& report) const {
    const views::CompareReport compared = compareAsAsked(arguments, options, openModel(arguments));
    const compare::Comparison& result = compared.result;
    for (const std::string& text : result.notices) notice(text);

    const runtime::Tolerance tolerance{arguments.relativeTolerance, arguments.absoluteTolerance};
    const auto isTooNoisy = [&](const compare::OutputComparison& output) { return output.error.sqnr() < *leastSqnr; };
    require(!leastSqnr || !result.outputs.empty(), "--min-sqnr judges outputs, and none is paired");
    const bool outputsDiffer =
        leastSqnr ? std::ranges::any_of(result.outputs, isTooNoisy) : result.outputsDiffer(tolerance);
    report.checkFailed = leastSqnr ? outputsDiffer : result.differs(tolerance);
    if (arguments.json) {
      report.json.update({{"differs", report.checkFailed}, {"outputs_differ", outputsDiffer}});
      writeComparisonJson(compared, report.json);
    } else {
      report.text = comparisonText(compared, tolerance, top == 0 ? SIZE_MAX : top);
    }
  }
};

}  // namespace

void addCompareOptions(CLI::App& command, Arguments& arguments, CompareOptions& options) {
  CLI::Option* other = command.add_option("B", options.other, "Another version of the model, such as a quantised one");
  command.add_option("--member-b", options.otherMember, "The model to take from B, if that is a container")
      ->needs(other);
  CLI::Option* against = command.add_option("--against", options.against, "The back end of the other side")
                             ->check(CLI::IsMember({"cpu", "reference", "vulkan"}));
  CLI::Option* dump =
      command.add_option("--dump-dir", options.dump, "A folder or .npz file of tensors from another runtime")
          ->excludes(other, against);
  command.add_option("--base", options.base, "Of two stages: the earlier, named as for --after (default: as opened)")
      ->excludes(other, against, dump);
  addValueCheckOptions(command, arguments);
  command.get_option("--input-dir")
      ->description("Holds input_0.npy, input_1.npy, ...; or else many inputs, as pictures, .npy or .npz files");
}

views::CompareReport compareAsAsked(const Arguments& arguments, const CompareOptions& options, const Model& model) {
  const auto [a, b] = subjectsOf(arguments, options, model);
  views::CompareRequest request{.a = a.side(), .dump = options.dump};
  if (options.dump.empty()) request.b = b.side();
  request.inputs = inputChoiceOf(arguments, request.a);

  // Passes are told the shapes of the first inputs.
  const compare::InputSets sets = request.inputSets();
  const std::vector<Tensor> first = sets.load(0).tensors;
  const std::string_view fallback = options.namesOtherSide() ? "none" : "default";
  request.titles[1] = request.b ? b.advance(*request.b, compare::inputsFor(*request.b, request.a, first), fallback)
                                : "the tensors in " + printable(options.dump);
  request.titles[0] = a.advance(request.a, compare::inputsFor(request.a, request.a, first), fallback);
  return views::runComparison(std::move(request), {}, progressOn(sets.count));
}

void addCompareCommand(CommandLine& line) {
  const auto own = std::make_shared<CompareCommand>();
  CLI::App& command = line.add("compare", "Find the operator at which two models, stages or back ends part",
                               [own](const Arguments& arguments, Report& report) { (*own)(arguments, report); });
  addCompareOptions(command, line.arguments, own->options);
  command.add_option("--top", own->top, "How many operators to print; 0 for all")->capture_default_str();
  command.add_option("--min-sqnr", own->leastSqnr, "Judge only the outputs, by this many dB, not by --rtol and --atol");
}

}  // namespace passlens::app
