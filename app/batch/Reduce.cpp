#include "engine/reduce/Reduce.h"

#include "app/batch/ProgramCommands.h"
#include "app/commands/ExtractOutput.h"
#include "app/commands/Inputs.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "app/commands/Targets.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/pipelines/Registry.h"

namespace passlens::app {
namespace {

struct ReduceCommand {
  ModelOptions source;
  StageOptions stage;
  InputOptions inputs;
  ValueCheckOptions check;
  std::string against;
  TargetOptions targetOptions;
  std::optional<std::string> testCommand;
  std::string match;
  std::optional<int> status;
  bool anyRewrite = false;
  double timeoutSeconds = engine::FailureTest().timeoutSeconds;
  int mostTrials = engine::ReduceOptions().mostTrials;
  OutputOptions output;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    addOutputOptions(command, output);
    CLI::Option* otherBackend = addAgainstOptions(command, against, targetOptions,
                                                  "The failure is that --backend differs from this back end or target");
    CLI::Option* test =
        command.add_option("--test", testCommand, "The failure is this command's; write {model} and {data} in it")
            ->excludes(otherBackend)
            ->excludes("--runner");
    command.add_option("--match", match, "Text in its output that marks the failure")->needs(test);
    command.add_option("--status", status, "The exit status that marks the failure")
        ->check(CLI::Range(0, 255))
        ->needs(test);
    command.add_flag("--any-rewrite", anyRewrite, "Let the pass move the outputs at any operator")
        ->excludes(test)
        ->excludes(otherBackend);
    command.add_option("--timeout", timeoutSeconds, "Seconds for each trial")
        ->check(CLI::Range(0.001, 1e9))
        ->capture_default_str();
    command.add_option("--max-trials", mostTrials, "Then save the smallest model so far")
        ->check(CLI::Range(1, INT_MAX))
        ->capture_default_str();
    addStageOptions(command, stage);
    addInputOptions(command, inputs);
    addValueCheckOptions(command, check);
    for (const char* name : {"--pipeline", "--step"}) command.get_option(name)->excludes(test);
    // The numbers of rewrites change as the model shrinks, and a file does not shrink with it.
    for (const char* name : {"--after", "--disable", "--then"}) command.remove_option(command.get_option(name));
  }

  engine::FailureTest failureTest(const engine::RunOptions& runOptions,
                                  const std::optional<engine::Target>& target) const {
    engine::FailureTest test{.program = std::filesystem::read_symlink("/proc/self/exe"),
                             .run = runOptions,
                             .tolerance = check.tolerance,
                             .stateSteps = check.stateSteps,
                             .timeoutSeconds = timeoutSeconds};
    for (const std::string& plugin : stage.plugins) test.plugins.push_back(std::filesystem::absolute(plugin));
    for (const auto& step : stage.outsideSteps) test.steps.push_back(step.text);
    if (testCommand) {
      test.kind = engine::CommandTest{engine::splitCommand(*testCommand), match, status};
    } else if (target) {
      require(!stage.pipeline, "a target is given the model as it is; save the result of the pipeline first");
      test.kind = engine::TargetTest{*target};
    } else if (!against.empty()) {
      test.kind = engine::BackendTest{*backendNamed(against), stage.pipeline.value_or("")};
    } else {
      test.kind = engine::PassTest{passes::expandPipeline(stage.pipeline.value_or("default")), anyRewrite};
    }
    return test;
  }

  void run(Report& report) const {
    const Model model = openModel(source);
    const engine::Destination destination = destinationOf(output, source);
    StageOptions tested = stage;
    const std::optional<engine::Target> target = takeTarget(against, targetOptions, tested);
    tested.isHeldAgainstDevice = !usesHostMemory(backendNamed(against).value_or(kBuiltinBackend));
    const PreparedRun prepared = prepareRun(tested, inputs, model, check);
    const auto tellOfProgress = [smallest = SIZE_MAX](int trials, std::size_t operators) mutable {
      if (std::exchange(smallest, operators) != operators)
        notice(fmt::format("trial {}: it fails with {}", trials, counted(operators, "operator")));
    };
    const engine::Reduction reduction = engine::reduce(model, prepared.inputs, failureTest(prepared.run, target),
                                                       destination, {mostTrials, tellOfProgress, prepared.scope});

    report.text = fmt::format("failure: {}\nreduced from {} operators to {} in {} trials:\n  {}\n", reduction.failure,
                              reduction.operatorsBefore, reduction.operatorsAfter, reduction.trials,
                              join(reduction.operators, "\n  "));
    reportExcerpt(reduction.excerpt, model, destination, reduction.notices, report);
    report.text += fmt::format("to reproduce, run {} or:\n  {}\n",
                               printable((destination.data / engine::kReproductionScript).string()),
                               engine::commandText(reduction.command));
    report.json.update({{"operators_before", reduction.operatorsBefore},
                        {"failure", reduction.failure},
                        {"command", reduction.command},
                        {"trials", reduction.trials},
                        {"minimal", reduction.isMinimal},
                        {"reproduces", reduction.reproduces}});
    report.checkFailed = !reduction.reproduces;
  }
};

}  // namespace

void addReduceCommand(CommandLine& line) {
  line.add<ReduceCommand>("reduce", "Shrink a model on which a pass, a back end, a target or a command of yours fails");
}

}  // namespace passlens::app
