// Python runs the very commands of batch mode, on models and inputs that it holds in memory.
#include "app/commands/CommandLine.h"
#include "app/commands/Diff.h"
#include "app/python/Bindings.h"
#include "app/python/Conversions.h"
#include "app/python/Interruptible.h"

namespace passlens::app::python {
namespace {

engine::quantize::Metric metricOf(const nb::tuple& functionAndLeast) {
  // A handle owns nothing, so it may be copied without the GIL. The call's arguments keep the function alive.
  const auto measure = [function = nb::handle(functionAndLeast[0])](const Model& model) {
    const nb::gil_scoped_acquire held;
    return nb::cast<double>(function(Model(model)));
  };
  return {measure, nb::cast<double>(functionAndLeast[1])};
}

/// Gives why a check failed, if the command could not go on after that.
std::optional<std::string> runSharedCommand(const std::vector<std::string>& words, Report& report) try {
  CommandLine line;
  for (const auto add :
       {addInfoCommand, addScopesCommand, addDumpCommand, addPassesCommand, addBisectCommand, addCompareCommand,
        addEditCommand, addExtractCommand, addTargetCommand, addQuantizeCommand, addEmitCommand, addDevicesCommand}) {
    add(line);
  }
  line.add<DiffCommand>("diff", DiffCommand::kSummary);
  line.run(words, report);
  return std::nullopt;
} catch (const CheckFailed& error) {
  report.checkFailed = true;
  return error.what();
}

nb::tuple runCommand(const nb::list& words, const nb::dict& models, const nb::handle inputs, const nb::dict& inputSets,
                     const nb::tuple& metric) {
  Caller python = pythonCaller();
  for (const auto [name, model] : models) python.models[fromStr(name)] = nb::cast<Model>(model);
  python.inputs = toInputs(inputs);
  for (const auto [signature, sets] : inputSets) {
    for (const nb::handle set : sets) python.inputSets[fromStr(signature)].push_back(toInputs(set));
  }
  if (metric.size() > 0) python.metric = metricOf(metric);
  const std::vector<std::string> line = toWords(words);

  Report report;
  const std::optional<std::string> failure = interruptibly([&](const std::stop_token& stop) {
    python.stop = stop;
    const CallerScope scope(python);
    return runSharedCommand(line, report);
  });
  return nb::make_tuple(toStr(jsonText(report.json)), toStr(report.text), !report.checkFailed && !report.isNotJudged,
                        report.model ? nb::cast(*std::move(report.model)) : nb::none(),
                        failure ? nb::object(toStr(*failure)) : nb::none());
}

}  // namespace

void bindCommands(nb::module_& module) { module.def("run_command", runCommand); }

}  // namespace passlens::app::python
