#include "passes/shrink/Reduce.h"

#include "app/batch/Common.h"
#include "app/batch/ExtractOutput.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/Registry.h"

namespace passlens::app {
namespace {

struct ReduceOptions {
  std::string against;
  std::optional<std::string> command;
  std::string match;
  std::optional<int> status;
  bool anyRewrite = false;
  double timeoutSeconds = passes::FailureTest().timeoutSeconds;
  int mostTrials = passes::ReduceOptions().mostTrials;
  OutputOptions output;
};

passes::FailureTest testOf(const ReduceOptions& options, const Arguments& arguments, const passes::RunOptions& run) {
  passes::FailureTest test{.program = std::filesystem::read_symlink("/proc/self/exe"),
                           .run = run,
                           .tolerance = {arguments.relativeTolerance, arguments.absoluteTolerance},
                           .timeoutSeconds = options.timeoutSeconds};
  for (const std::string& plugin : arguments.plugins) test.plugins.push_back(std::filesystem::absolute(plugin));
  for (const auto& step : arguments.outsideSteps) test.steps.push_back(step.text);
  if (options.command) {
    test.kind = passes::CommandTest{passes::splitCommand(*options.command), options.match, options.status};
  } else if (!options.against.empty()) {
    test.kind = passes::BackendTest{*backendNamed(options.against), arguments.pipeline.value_or("")};
  } else {
    test.kind = passes::PassTest{passes::expandPipeline(arguments.pipeline.value_or("default")), options.anyRewrite};
  }
  return test;
}

void reduceCommand(const ReduceOptions& options, const Arguments& arguments, Report& report) {
  const Model model = openModel(arguments);
  const passes::Destination destination = destinationOf(options.output, arguments);
  const PreparedRun prepared = prepareRun(arguments, model);
  const auto tellOfProgress = [smallest = SIZE_MAX](int trials, std::size_t operators) mutable {
    if (std::exchange(smallest, operators) != operators)
      notice(fmt::format("trial {}: it fails with {} operator{}", trials, operators, operators == 1 ? "" : "s"));
  };
  const passes::Reduction reduction = passes::reduce(model, prepared.inputs, testOf(options, arguments, prepared.run),
                                                     destination, {options.mostTrials, tellOfProgress});

  report.text = fmt::format("failure: {}\nreduced from {} operators to {} in {} trials:\n  {}\n", reduction.failure,
                            reduction.operatorsBefore, reduction.operatorsAfter, reduction.trials,
                            join(reduction.operators, "\n  "));
  reportExcerpt(reduction.excerpt, model, destination, reduction.notices, report);
  report.text += fmt::format("to reproduce, run {} or:\n  {}\n",
                             printable((destination.data / passes::kReproductionScript).string()),
                             passes::commandText(reduction.command));
  report.json.update({{"operators_before", reduction.operatorsBefore},
                      {"failure", reduction.failure},
                      {"command", reduction.command},
                      {"trials", reduction.trials},
                      {"minimal", reduction.isMinimal},
                      {"reproduces", reduction.reproduces}});
  report.checkFailed = !reduction.reproduces;
}

}  // namespace

void addReduceCommand(CommandLine& line) {
  const auto options = std::make_shared<ReduceOptions>();
  CLI::App& command =
      line.add("reduce", "Shrink a model on which a pass, a back end or a command of yours fails",
               [options](const Arguments& arguments, Report& report) { reduceCommand(*options, arguments, report); });
  addOutputOptions(command, options->output);
  CLI::Option* against =
      command.add_option("--against", options->against, "The failure is that --backend differs from this back end")
          ->check(CLI::IsMember({"cpu", "reference", "vulkan"}));
  CLI::Option* test =
      command.add_option("--test", options->command, "The failure is this command's; write {model} and {data} in it")
          ->excludes(against);
  command.add_option("--match", options->match, "Text in its output that marks the failure")->needs(test);
  command.add_option("--status", options->status, "The exit status that marks the failure")
      ->check(CLI::Range(0, 255))
      ->needs(test);
  command.add_flag("--any-rewrite", options->anyRewrite, "Let the pass move the outputs at any operator")
      ->excludes(test)
      ->excludes(against);
  command.add_option("--timeout", options->timeoutSeconds, "Seconds for each trial")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  command.add_option("--max-trials", options->mostTrials, "Then save the smallest model so far")
      ->check(CLI::Range(1, INT_MAX))
      ->capture_default_str();
  addValueCheckOptions(command, line.arguments);
  for (const char* name : {"--pipeline", "--step"}) command.get_option(name)->excludes(test);
  // The numbers of rewrites change as the model shrinks, and a file does not shrink with it.
  for (const char* name : {"--after", "--disable", "--then"}) command.remove_option(command.get_option(name));
}

}  // namespace passlens::app
