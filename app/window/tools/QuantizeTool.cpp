// Quantises the open model. The version on view is always the end of the document's pipeline, so each of its passes can
// be stepped through.
#include <QFileInfo>
#include <QMessageBox>

#include "app/window/tools/QuantizeDialog.h"
#include "app/window/tools/Tools.h"
#include "app/window/workbench/FileDialogs.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "passes/saving/SaveStage.h"
#include "views/Theme.h"
#include "views/graph/GraphPane.h"
#include "views/panels/TablePanel.h"
#include "views/quantize/QuantizePanel.h"

namespace passlens::app {
namespace {

using engine::quantize::Precision;
using QuantizedVersion = views::QuantizedModels::Version;

constexpr auto kKeptPrecisions = std::to_array<std::pair<Precision, const char*>>({
    {Precision::Float32, "&float32"},
    {Precision::Int16, "int1&6"},
    {Precision::Int8, "int&8"},
    {Precision::Int4, "int&4"},
    {Precision::Int8Dynamic, "int8-&dynamic"},
    {Precision::Int8Weights, "int8-&weights"},
    {Precision::Float16, "float&16"},
});

/// Its exceptions are estimated, which takes no time.
std::shared_ptr<const QuantizedVersion> versionOf(const views::QuantizedModels& models,
                                                  engine::quantize::Candidate candidate) {
  auto exceptions = findExceptions(*models.workshop, candidate, 0, {}, {});
  auto shortfalls = shortfallsOf(*models.workshop, candidate, models.goal);
  return std::make_shared<QuantizedVersion>(std::move(candidate), std::move(exceptions), std::move(shortfalls));
}

views::QuantizedModels modelsOf(engine::quantize::QuantizeReport report, const engine::quantize::Goal& goal) {
  views::QuantizedModels models{report.workshop, goal, report.notes, {}, {0}};
  models.versions.push_back(
      std::make_shared<QuantizedVersion>(report.chosen, report.exceptions, report.shortfalls, report.trial));
  for (engine::quantize::Candidate& point : report.frontier) {
    if (point.recipe != report.chosen.recipe) models.versions.push_back(versionOf(models, std::move(point)));
  }
  return models;
}

class QuantizeTool : public QObject {
public:
  QuantizeTool(QMenu* menu, Workbench& bench) : QObject(&bench.window()), bench_(bench) {
    bench.jobs().add(job_);
    addToolAction(menu, bench, "quantize", "&Quantise…", {}, [this] { ask(); });
    QAction* keepMarked = addToolAction(menu, bench, "keep-in", "Keep &in", {}, [] {});
    keepMarked->setMenu(precisionMenu([this] { return bench_.graph().markedInstrs(); }));
    bench.graph().addContextActions({keepMarked});
    bench.actions().addForModel("keep-selected-in", "Keep &in", {}, [] {})->setMenu(precisionMenu([this] {
      return std::vector{bench_.document().selectedInstr().second};
    }));
    connect(&job_, &views::Job::busyChanged, this, [this] {
      if (!job_.isBusy() && panel_) panel_->setModels(models_ ? &*models_ : nullptr);
    });
    Document& document = bench.document();
    connect(&document, &Document::fileChanged, this, &QuantizeTool::forget);
    connect(&document, &Document::editsChanged, this, &QuantizeTool::forget);
  }

private:
  QMenu* precisionMenu(const std::function<std::vector<InstrId>()>& meant) {
    auto* menu = new QMenu(&bench_.window());
    for (const auto& [precision, text] : kKeptPrecisions) {
      menu->addAction(text, this,
                      [this, meant, precision = precision] { bench_.attempt([&] { keep(meant(), precision); }); });
    }
    return menu;
  }

  views::QuantizePanel& panel() {
    if (panel_) return *panel_;
    panel_ = new views::QuantizePanel;
    Document& document = bench_.document();
    views::TablePanel& table = panel_->exceptions();
    table.addRowAction(bench_.actions().named("keep-selected-in"));
    connect(&table, &views::TablePanel::selected, &document, &Document::select);
    connect(&table, &views::TablePanel::problemFound, &document, &Document::failed);
    document.follow(&table, [&] { table.setSelection(document.selection()); }, &Document::selectionChanged);
    connect(panel_, &views::QuantizePanel::goalRequested, this, [this] { ask(); });
    connect(panel_, &views::QuantizePanel::saveRequested, this, [this] { save(); });
    connect(panel_, &views::QuantizePanel::recipeRequested, this, [this] { saveRecipe(); });
    connect(panel_, &views::QuantizePanel::versionChosen, this, [this](std::size_t version) {
      job_.cancel();
      if (version != models_->visited.back()) models_->visited.push_back(version);
      showCurrent();
    });
    connect(panel_, &views::QuantizePanel::backRequested, this, [this] {
      models_->visited.pop_back();
      showCurrent();
    });
    return *panel_;
  }

  void showActivity(const QString& text) {
    bench_.docks().showToolPanel(&panel(), "Quantise");
    panel_->setActivity(text);
  }

  void ask() {
    if (!dialog_) {
      dialog_ = new QuantizeDialog(&bench_.window());
      connect(dialog_, &QDialog::accepted, this, [this] { bench_.attempt([this] { search(); }); });
      connect(dialog_, &QDialog::rejected, this, [this] { waitingRule_.reset(); });
    }
    dialog_->setTarget(bench_.target().chosen());
    dialog_->open();
  }

  void search() {
    const Document& document = bench_.document();
    if (!document.timeline()) return;
    const engine::RunRequest run = document.runRequest();
    engine::quantize::QuantizeRequest request{
        .model = document.timeline()->source(), .target = bench_.target().chosen(), .tracesFrontier = true};
    request.inputs = {.entry = run.options.entry, .sources = run.sources};
    if (request.model.info().format == FileFormat::Circle) request.format = FileFormat::Circle;
    // The folder takes the place of the Run panel's files.
    for (engine::InputSource& source : request.inputs.sources) source.file.clear();
    job_.start([this, request, complete = dialog_->completion()](const std::stop_token& stop) mutable {
      complete(request);
      const auto progress = [this, stop](const std::string& activity) {
        job_.tell(stop, [this, text = views::qt(activity)] { panel_->setActivity(text); });
      };
      const views::QuantizedModels models = modelsOf(quantizeModel(request, progress, stop), request.goal);
      return [this, models, colours = views::sensitivityColours(models.workshop->choices())] {
        models_ = models;
        bench_.graph().setOutsideColours(colours);
        bench_.graph().colourByPrecision();
        showCurrent();
        if (waitingRule_) apply(*std::exchange(waitingRule_, std::nullopt));
      };
    });
    showActivity("Quantising…");
    bench_.docks().makeRoomForTable();
  }

  /// Before the first search, the choice waits for it.
  void keep(const std::vector<InstrId>& instrs, Precision precision) {
    const Module& module = bench_.document().snapshot()->model[bench_.graph().module()];
    std::set<passes::quantize::FileIndex> indices;
    for (const InstrId instr : instrs) {
      for (const std::int32_t origin : module.find(instr) ? module[instr].origins : Origins())
        indices.emplace(module.id(), origin);
    }
    require(!indices.empty(), "Select an operator or a fold first.");
    const engine::quantize::Rule rule{precision, {passes::quantize::indicesText(indices)}};
    if (models_) return apply(rule);
    waitingRule_ = rule;
    ask();
  }

  void apply(const engine::quantize::Rule& rule) {
    job_.start([this, models = *models_, rule](const std::stop_token& stop) {
      const auto version = versionOf(models, withRule(*models.workshop, models.current().candidate, rule, stop));
      return [this, version] {
        models_->visited.push_back(models_->versions.size());
        models_->versions.push_back(version);
        showCurrent();
      };
    });
    showActivity("Quantising again…");
  }

  void showCurrent() {
    panel().setModels(&*models_);
    Document& document = bench_.document();
    const auto& samples = models_->workshop->options().samples;
    shownPipeline_ = views::qt(models_->current().candidate.recipe.pipeline());
    document.change([&](Settings& settings) { settings.options.samples = samples; });
    document.showEndOf(shownPipeline_);
  }

  void save() {
    const std::shared_ptr<const QuantizedVersion> version = models_->versions[models_->visited.back()];
    if (!version->shortfalls.empty()) {
      QMessageBox question(QMessageBox::Warning, "Save this model?",
                           views::qt("It misses the goal: " + join(version->shortfalls, "; ") + "."),
                           QMessageBox::Save | QMessageBox::Cancel, &bench_.window());
      question.setTextFormat(Qt::PlainText);
      question.setDefaultButton(QMessageBox::Cancel);
      if (question.exec() != QMessageBox::Save) return;
    }
    const QString file =
        askWhereToSaveModel(&bench_.window(), "Save the quantised model",
                            stemOf(bench_.document().file()) + "-quantised", version->candidate.model.info().format);
    if (file.isEmpty()) return;
    bench_.jobs().exportTo(file, [version](const std::filesystem::path& path, const std::stop_token& stop) {
      passes::saveStage(version->candidate.model, path, stop);
    });
  }

  void saveRecipe() {
    const std::string text = recipeText(models_->current().candidate.recipe);
    const QString file = askWhereToWrite(&bench_.window(), "Save the recipe",
                                         stemOf(bench_.document().file()) + "-recipe", {"Recipes (*.json)"});
    if (file.isEmpty()) return;
    bench_.jobs().exportTo(
        file, [text](const std::filesystem::path& path, const std::stop_token&) { writeFile(path, text); });
  }

  /// The calibration was of another model.
  void forget() {
    job_.cancel();
    waitingRule_.reset();
    if (!std::exchange(models_, std::nullopt)) return;
    panel_->setModels(nullptr);
    Document& document = bench_.document();
    if (document.pipeline() == shownPipeline_) document.setPipeline("default");
    document.change([](Settings& settings) { settings.options.samples.reset(); });
  }

  Workbench& bench_;
  QuantizeDialog* dialog_ = nullptr;
  views::QuantizePanel* panel_ = nullptr;
  std::optional<views::QuantizedModels> models_;
  std::optional<engine::quantize::Rule> waitingRule_;
  QString shownPipeline_;
  views::Job job_{this, "Quantising"};
};

}  // namespace

void addQuantizeTool(QMenu* menu, Workbench& bench) { new QuantizeTool(menu, bench); }

}  // namespace passlens::app
