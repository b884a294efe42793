#include "app/batch/CommandLine.h"
#include "app/batch/Common.h"
#include "app/batch/Compare.h"
#include "app/batch/Drawing.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "views/report/HtmlReport.h"

namespace passlens::app {
namespace {

struct ReportCommand {
  CompareOptions options;
  bool noCompare = false;

  void operator()(const Arguments& arguments, Report& report) const {
    const std::filesystem::path file = arguments.output;
    require(file.extension() == ".html" || file.extension() == ".htm",
            "cannot write the report to {}: the name must end in .html", quote(arguments.output));
    const Model model = openModel(arguments);
    const auto timeline = std::make_shared<const passes::Timeline>(runTimeline(arguments, model, "default"));
    reportDiagnostics(timeline->stages.front().diagnostics, report);
    views::ReportContents contents{std::filesystem::path(arguments.model).filename().string(),
                                   arguments.pipeline.value_or("default"), timeline};
    compare(arguments, model, contents);

    const Fonts fonts;
    const std::string html = views::htmlReport(contents);
    writeFile(file, html);
    report.json.update(
        {{"file", arguments.output}, {"bytes", html.size()}, {"compared", contents.comparison != nullptr}});
    report.text = fmt::format("wrote {} ({})\n", printable(arguments.output), sizeText(html.size()));
    finalStage(*timeline);
  }

  /// A model that cannot run still gets its report, unless the comparison was asked for.
  void compare(const Arguments& arguments, const Model& model, views::ReportContents& contents) const {
    contents.whyNoComparison = "Nothing was compared.";
    if (noCompare || contents.timeline->error || (contents.timeline->stages.size() == 1 && !options.namesOtherSide()))
      return;
    try {
      contents.comparison = std::make_shared<const views::CompareReport>(compareAsAsked(arguments, options, model));
    } catch (const Error& error) {
      if (options.namesOtherSide() || !options.base.empty() || !arguments.inputs.empty() || !arguments.inputDir.empty())
        throw;
      contents.whyNoComparison = std::string("The stages could not be compared: ") + error.what();
      notice(std::string("the stages are not compared: ") + error.what());
    }
  }
};

}  // namespace

void addReportCommand(CommandLine& line) {
  const auto own = std::make_shared<ReportCommand>();
  CLI::App& command =
      line.add("report", "Write one HTML file with the summary, graph, passes, lowering and a comparison",
               [own](const Arguments& arguments, Report& report) { (*own)(arguments, report); });
  addCompareOptions(command, line.arguments, own->options);
  command.add_flag("--no-compare", own->noCompare, "Do not run the model")
      ->excludes("B", "--against", "--dump-dir", "--base");
  command.add_option("-o,--output", line.arguments.output, "A .html file")->required();
}

}  // namespace passlens::app
