#include "app/window/Launch.h"

#include <QApplication>
#include <QDeadlineTimer>
#include <QFileInfo>
#include <QLoggingCategory>
#include <clocale>
#include <cstdio>

#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "app/ViewOption.h"
#include "app/commands/OptionKinds.h"
#include "app/window/MainWindow.h"
#include "app/window/panels/PanelRegistry.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/outside/OutsideStep.h"
#include "engine/session/PartitionFile.h"
#include "passes/pipelines/AddedPasses.h"
#include "views/Png.h"
#include "views/graph/CardSearch.h"
#include "views/graph/GraphPane.h"

namespace passlens::app {
namespace {

constexpr int kBadUsage = 2;

struct Options {
  std::string screenshot, pipeline, after, select, search, panel, size, target;
  std::string backend{nameOf(runtime::defaultBackend())}, base;
  std::vector<std::string> models, inputs, plugins, overrides;
  std::vector<std::string> steps;  ///< The ids of the passes that --then and --step have added.
  views::GraphView view = views::GraphView::Op;
  std::optional<views::ScopeFolds::By> folding;
  std::size_t rewrite = 0;
  bool run = false;
  bool dark = false;
  bool sideBySide = false;
};

std::string panelList() { return panelIds().join(", ").toStdString(); }

void declare(CLI::App& parser, Options& options) {
  parser.footer("passlens --batch --help lists the commands that need no window.");
  parser.set_version_flag("--version", "PassLens " PASSLENS_VERSION);
  CLI::Option* model = parser.add_option("model", options.models,
                                         "A .tflite, .circle or .coco file, or a container. Each gets a window.");
  parser.add_option("--screenshot", options.screenshot, "Save the first complete drawing as this PNG file, and quit");
  parser.add_option("--size", options.size, "Of the window, such as 1480x940");
  parser.add_flag("--dark", options.dark, "Use the dark theme");
  parser.add_option("--pipeline", options.pipeline, "Pipelines and passes, joined by commas");
  addRepeatable(parser, "--load-pass", options.plugins, "Load the passes of a shared library");
  const auto addStepOption = [&](const char* name, std::string (*addStep)(const std::string&), const char* help) {
    const auto add = [&options, addStep](const std::string& text) { options.steps.push_back(addStep(text)); };
    parser.add_option_function<std::string>(name, add, help)->trigger_on_parse()->needs(model);
  };
  addStepOption(
      "--then", [](const std::string& file) { return engine::addFileStep(file); }, "A file that is the next stage");
  addStepOption(
      "--step", [](const std::string& command) { return engine::addCommandStep(command); },
      "[NAME=]COMMAND, with {in} and {out}: a program that makes the next stage");
  parser.add_option("--backend", options.backend, "The preferred back end")->check(isBackend());
  parser.add_option("--target", options.target, "Show what this runtime makes of the model")->needs(model);
  addRepeatable(parser, "--assign", options.overrides, assignHelp())->needs(model);
  CLI::Option* after = parser.add_option("--after", options.after, "Start just after this pass")->needs(model);
  parser.add_option("--rewrite", options.rewrite, "Start after this many rewrites of that pass")->needs(after);
  parser.add_option("--base", options.base, "Compare with the stage after this pass, or with 'opened'")->needs(model);
  parser.add_flag("--side-by-side", options.sideBySide, "Show changes on two graphs");
  addViewOption(parser, options.view);
  using enum views::ScopeFolds::By;
  addChoice(parser, "--fold", options.folding, {{"none", Nothing}, {"repeats", Repeats}, {"scopes", Scope}},
            "What to fold into one card");
  parser.add_option("--select", options.select, "Select the first node that this search finds, such as '#12'")
      ->needs(model);
  parser.add_option("--search", options.search, "Highlight what this search finds")->needs(model);
  parser.add_option("--panel", options.panel, "The panel to show: " + panelList());
  addRepeatable(parser, "--input", options.inputs, "A picture, array file or number for the next input")->needs(model);
  parser.add_flag("--run", options.run, "Run the stage")->needs(model);
}

void complain(const QString& message) { std::fprintf(stderr, "passlens: %s\n", qUtf8Printable(message)); }

QString argument(const std::string& text) { return QString::fromLocal8Bit(text.c_str()); }

/// Handles events until the window has nothing left to work out. Unless the passes are needed, they get only a moment
/// more than everything else takes, since on a huge model the picture is complete long before they are.
/// False if no model is open by then.
bool settle(MainWindow& window, bool needsPasses) {
  constexpr int kGraceMilliseconds = 250;
  QTimer heartbeat;
  heartbeat.start(kGraceMilliseconds / 10);
  QDeadlineTimer grace(kGraceMilliseconds);
  for (QCoreApplication::processEvents(); window.isVisible();) {
    const QStringList activities = window.activities();
    if (needsPasses || activities != QStringList(Document::kRunningPasses)) grace.setRemainingTime(kGraceMilliseconds);
    if (activities.isEmpty() || grace.hasExpired()) break;
    QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
  }
  return window.document().timeline();
}

/// The first run of the pass that rewrote anything, or else its first run.
engine::Moment stepAfter(const engine::Timeline& timeline, const std::string& pass, std::size_t rewrite = 0) {
  require(pass.find('@') == std::string::npos, "for the window, write PASS@N as --after PASS --rewrite N");
  std::optional<std::size_t> found;
  for (std::size_t stage = 1; stage < timeline.stages.size(); ++stage) {
    if (timeline.stages[stage].pass != pass) continue;
    if (!found || (engine::isIdle(timeline.stages[*found]) && !engine::isIdle(timeline.stages[stage]))) found = stage;
  }
  require(found.has_value(), "the pipeline ran no pass named {}", quote(pass));
  const std::size_t count = timeline.stages[*found].journal.rewrites.size();
  require(rewrite <= count, "{} makes {}, so there is no rewrite {}", pass, counted(count, "rewrite"), rewrite);
  return {*found, rewrite};
}

void selectFirstMatch(MainWindow& window, const std::string& query) {
  const std::shared_ptr<const views::Scene> scene = window.graph().canvas().scene();
  if (!scene) return;
  const std::vector<EntityRef> found = views::findMatches(*scene, argument(query)).entities;
  require(!found.empty(), "nothing in the graph matches {}", quote(query));
  window.document().select({scene->module, found.front()});
}

void prepare(MainWindow& window, const Options& options) {
  if (options.dark) window.bench().setDark(true);
  if (!options.size.empty()) {
    const QStringList sides = argument(options.size).split('x');
    const QSize size(sides.value(0).toInt(), sides.value(1).toInt());
    require(sides.size() == 2 && !size.isEmpty() && size.boundedTo({16384, 16384}) == size,
            "--size takes a size such as 1480x940");
    window.resize(size);
  }
  require(options.panel.empty() || panelIds().contains(argument(options.panel)),
          "there is no panel named {}; there are: {}", quote(options.panel), panelList());
  window.graph().setView(options.view);
  if (options.folding) window.graph().setFolding(*options.folding);
  window.graph().setSideBySide(options.sideBySide);
  window.document().change([&](Settings& settings) { settings.options.backend = *backendNamed(options.backend); });
  // Opening a model drops outside steps from the pipeline, so they have to wait.
  const std::string pipeline = options.steps.empty() ? options.pipeline : "none";
  if (!pipeline.empty()) window.document().setPipeline(argument(pipeline));
  require(window.problem().isEmpty(), "{}", window.problem().toStdString());
}

/// Does what a user would, waiting for each step to be drawn.
void setScene(MainWindow& window, const Options& options) {
  Document& document = window.document();
  const bool showsLowering = views::rulesOf(window.graph().view()).needsLowering;
  const bool needsPasses =
      showsLowering || !(options.after + options.base).empty() || options.run || !options.steps.empty();
  if (!settle(window, needsPasses)) return;
  if (!options.steps.empty()) {
    document.showEndOf(argument(engine::withSteps(options.pipeline, options.steps)));
    if (!settle(window, true)) return;
  }
  if (!options.overrides.empty() || !options.base.empty()) {
    Settings wanted = document.settings();
    for (const std::string& assignment : options.overrides) engine::applyOverride(assignment, wanted.options.lowering);
    if (!options.base.empty())
      wanted.base = options.base == "opened" ? engine::Moment() : stepAfter(*document.timeline(), options.base);
    document.change([&](Settings& settings) { settings = wanted; });
    if (!settle(window, needsPasses)) return;
  }
  if (!options.after.empty()) {
    document.goTo(stepAfter(*document.timeline(), options.after, options.rewrite));
  } else if (showsLowering && options.target.empty()) {
    document.goTo({SIZE_MAX});
  }
  if (needsPasses && !settle(window, true)) return;
  if (!options.target.empty()) {
    window.bench().target().choose(engine::targetNamed(options.target));
    window.showPanel("target");
    if (!settle(window, needsPasses)) return;
  }
  if (!options.select.empty()) selectFirstMatch(window, options.select);
  if (!options.search.empty()) window.graph().search(argument(options.search));
  for (const std::string& input : options.inputs) document.offerInput(argument(input));
  if (options.run) document.run();
  if (!options.panel.empty()) window.showPanel(argument(options.panel));
  if (options.run || !(options.select + options.search + options.panel).empty()) settle(window, needsPasses);
}

[[noreturn]] void takeScreenshot(const Options& options) {
  require(options.models.size() <= 1, "--screenshot takes one model");
  // `--screenshot MODEL` is an easy slip, and would put a picture in the model's place.
  require(argument(options.screenshot).endsWith(".png", Qt::CaseInsensitive) ||
              !QFileInfo(argument(options.screenshot)).isFile(),
          "{} exists and is no .png file, so the screenshot does not replace it", printable(options.screenshot));
  MainWindow window(MainWindow::Memory::None, options.models.empty() ? QString() : argument(options.models[0]));
  window.resize(MainWindow::kUsualSize);
  QObject::connect(&window.document(), &Document::runFailed, complain);
  prepare(window, options);
  window.setUpdatesEnabled(false);  // Nobody sees the drawings before the complete one.
  QCoreApplication::processEvents();
  window.show();
  setScene(window, options);
  QCoreApplication::processEvents();
  window.setUpdatesEnabled(true);
  const QByteArray picture = views::encodePng(window.grab().toImage());
  writeFile(options.screenshot, std::string_view(picture.constData(), picture.size()));
  if (!window.problem().isEmpty()) complain(window.problem());
  // Nothing is left to save, and stopping the passes and freeing a huge model can take as long as drawing it.
  std::_Exit(options.models.empty() || window.document().timeline() ? 0 : kBadUsage);
}

int showWindows(const Options& options) {
  require(options.models.size() <= ModelFiles::kMostAtOnce, "at most {} models can be opened at once",
          ModelFiles::kMostAtOnce);
  std::vector<std::unique_ptr<MainWindow>> windows;
  for (const std::string& model : options.models.empty() ? std::vector<std::string>(1) : options.models) {
    auto window = std::make_unique<MainWindow>(MainWindow::Memory::Keep, argument(model));
    if (!windows.empty()) placeAfter(*window, *windows.back());
    prepare(*window, options);
    QCoreApplication::processEvents();  // A small model has been read by now, and is laid out while the window appears.
    window->show();
    windows.push_back(std::move(window));
  }
  for (const std::unique_ptr<MainWindow>& window : windows) setScene(*window, options);
  return openWindows().isEmpty() ? 0 : QApplication::exec();
}

/// `passlens run MODEL` would otherwise open two windows.
void refuseBatchCommand(std::span<char* const> words) {
  const bool startsWithVerb =
      words.size() > 1 &&
      std::ranges::all_of(std::string_view(words[0]), [](char letter) { return letter >= 'a' && letter <= 'z'; }) &&
      !QFile::exists(words[0]);
  require(!startsWithVerb && std::ranges::count(words, std::string_view("--batch")) == 0,
          "for a command without a window, write: passlens --batch COMMAND MODEL [options]");
}

void choosePlatform(const Options& options) {
#ifdef Q_OS_LINUX
  for (const char* variable : {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"}) {
    if (!qEnvironmentVariableIsEmpty(variable)) return;
  }
  require(!options.screenshot.empty(), "there is no display for the window; --screenshot and --batch need none");
  qputenv("QT_QPA_PLATFORM", "offscreen");
  QLoggingCategory::setFilterRules("default.warning=false");  // That platform lists what it cannot do.
#endif
}

}  // namespace

int runWindow(int argc, char** argv) {
  CLI::App parser("An IR inspector and pass debugger for .tflite and .circle models.", "passlens");
  Options options;
  declare(parser, options);
  try {
    refuseBatchCommand({argv + 1, argv + argc});
    parser.parse(argc, argv);
    choosePlatform(options);
    int qtArgumentCount = 1;
    const QApplication application(qtArgumentCount, argv);
    QApplication::setOrganizationName("PassLens");
    QApplication::setApplicationName("PassLens");
    // Qt has just adopted the user's locale, but numbers here have a decimal point in any language.
    std::setlocale(LC_NUMERIC, "C");
    QLocale::setDefault(QLocale::English);
    for (const std::string& library : options.plugins) passes::loadPlugin(library);
    if (!options.screenshot.empty()) takeScreenshot(options);
    return showWindows(options);
  } catch (const CLI::ParseError& error) {
    return parser.exit(error) == 0 ? 0 : kBadUsage;
  } catch (const std::exception& error) {
    complain(error.what());
    return kBadUsage;
  }
}

}  // namespace passlens::app
