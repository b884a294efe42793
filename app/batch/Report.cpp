#include "app/batch/Drawing.h"
#include "app/batch/ProgramCommands.h"
#include "app/commands/Compare.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "views/report/HtmlReport.h"

namespace passlens::app {
namespace {

struct ReportCommand {
  CompareOptions options;
  bool noCompare = false;
  std::string output;

  void declare(CLI::App& command) {
    addCompareOptions(command, options);
    command.add_flag("--no-compare", noCompare, "Do not run the model")
        ->excludes("B", "--against", "--runner", "--dump-dir", "--base");
    command.add_option("-o,--output", output, "A .html file")->required();
  }

  void run(Report& report) const {
    const std::filesystem::path file = output;
    require(file.extension() == ".html" || file.extension() == ".htm",
            "cannot write the report to {}: the name must end in .html", quote(output));
    const Model model = openModel(options.source);
    const auto timeline = std::make_shared<const engine::Timeline>(runTimeline(options.stage, model, "default"));
    reportDiagnostics(timeline->stages.front().diagnostics, report);
    views::ReportContents contents{std::filesystem::path(options.source.path).filename().string(),
                                   options.stage.pipeline.value_or("default"), timeline};
    compare(model, contents);

    const Fonts fonts;
    const std::string html = views::htmlReport(contents);
    writeFile(file, html);
    report.json.update({{"file", output}, {"bytes", html.size()}, {"compared", contents.comparison != nullptr}});
    report.text = fmt::format("wrote {} ({})\n", printable(output), sizeText(html.size()));
    finalStage(*timeline);
  }

  /// A model that cannot run still gets its report, unless the comparison was asked for.
  void compare(const Model& model, views::ReportContents& contents) const {
    contents.whyNoComparison = "Nothing was compared.";
    if (noCompare || contents.timeline->error || (contents.timeline->stages.size() == 1 && !options.namesOtherSide()))
      return;
    try {
      contents.comparison = std::make_shared<const engine::compare::CompareReport>(compareAsAsked(options, model));
    } catch (const Error& error) {
      if (options.namesOtherSide() || !options.base.empty() || options.inputs.givesAny()) throw;
      contents.whyNoComparison = std::string("The stages could not be compared: ") + error.what();
      notice(std::string("the stages are not compared: ") + error.what());
    }
  }
};

}  // namespace

void addReportCommand(CommandLine& line) {
  line.add<ReportCommand>("report", "Write one HTML file with the summary, graph, passes, lowering and a comparison");
}

}  // namespace passlens::app
