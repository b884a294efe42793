#include "views/quantize/QuantizePanel.h"

#include <QBoxLayout>
#include <QPushButton>
#include <QSplitter>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "views/Theme.h"
#include "views/panels/TablePanel.h"
#include "views/quantize/FrontierChart.h"
#include "views/text/QuantizeText.h"
#include "views/text/Wording.h"

namespace passlens::views {
namespace {

Table exceptionTable(const engine::quantize::Choices& choices, const QuantizedModels::Version& version) {
  const std::string_view usual = nameOf(choices.usualPrecision(version.candidate.assignment));
  Table table{.columns = {{fmt::format("Exceptions to {}", usual), 375},
                          {"Precision", 105},
                          {"Gain", 85, true},
                          {"Size", 80, true},
                          {"Time", 60, true}},
              .whenEmpty = fmt::format("All operators are {}, as far as they can be.", usual)};
  for (const engine::quantize::Exception& exception : version.exceptions) {
    Table::Row& row = table.rows.emplace_back(exception.instrs.front());
    row.cells = {{operatorsText(choices.stage, exception.instrs)},
                 {std::string(nameOf(exception.precision))},
                 {fmt::format("{}{:+.1f} dB", exception.isMeasured ? "" : "≈ ", exception.decibelsGained),
                  exception.decibelsGained},
                 {signedSizeText(exception.bytesAdded), exception.bytesAdded},
                 {fmt::format("{:+.2f}", exception.timeAdded), exception.timeAdded}};
    for (const Location& instr : exception.instrs) row.related.push_back(instr.entity);
  }
  return table;
}

std::string detailsOf(const QuantizedModels& models) {
  const engine::quantize::Workshop& workshop = *models.workshop;
  const QuantizedModels::Version& version = models.current();
  std::string text;
  if (!version.shortfalls.empty()) text = "The goal is missed: " + join(version.shortfalls, "; ") + ". ";
  if (models.visited.size() > 1) {
    const engine::quantize::Candidate& before = models.versions[models.visited.end()[-2]]->candidate;
    text +=
        fmt::format("Beside the last one: {:+.1f} dB and {}. ", version.candidate.sqnr - before.sqnr,
                    signedSizeText(static_cast<double>(version.candidate.bytes) - static_cast<double>(before.bytes)));
  }
  text += fmt::format("Operators: {}. ", precisionsText(workshop, version.candidate));
  if (version.trial && !version.trial->outputs.empty())
    text += fmt::format("On {}: {}. ", version.trial->report.runtime, heldBackText(workshop, version.trial->outputs));
  for (const std::string& note : models.notes) text += capitalised(note) + ". ";
  return text;
}

}  // namespace

QuantizePanel::QuantizePanel()
    : summary_(new ElidedLabel),
      details_(plainLabel()),
      chart_(new FrontierChart),
      exceptions_(new TablePanel("exceptions")) {
  setObjectName("quantize");
  summary_->setObjectName("summary");
  details_->setObjectName("details");
  details_->setWordWrap(true);
  details_->setMargin(6);
  const auto button = [this](const char* name, const QString& text, void (QuantizePanel::*signal)()) {
    auto* made = new QPushButton(text);
    made->setObjectName(name);
    connect(made, &QPushButton::clicked, this, signal);
    return made;
  };
  back_ = button("back", "Back", &QuantizePanel::backRequested);
  back_->setToolTip("To the model that was on view before");
  saving_ = {button("save-recipe", "Save the recipe…", &QuantizePanel::recipeRequested),
             button("save", "Save…", &QuantizePanel::saveRequested)};
  saving_.back()->setProperty("role", "primary");
  connect(chart_, &FrontierChart::opened, this, &QuantizePanel::versionChosen);

  auto* sides = new QSplitter;
  sides->addWidget(chart_);
  sides->addWidget(exceptions_);
  sides->setSizes({2000, 3500});
  QWidget* bar =
      row({summary_, back_, button("goal", "Goal…", &QuantizePanel::goalRequested), saving_[0], saving_[1]}, "bar");
  stack(this, {bar, details_, sides})->setStretchFactor(sides, 1);
  setModels(nullptr);
}

void QuantizePanel::setActivity(const QString& text) {
  summary_->setText(text);
  summary_->setToolTip(plainTip(text));
  for (QPushButton* each : saving_) each->setEnabled(false);
  back_->setEnabled(false);
}

void QuantizePanel::setModels(const QuantizedModels* models) {
  details_->setVisible(models);
  if (!models) {
    setActivity("Nothing has been quantised yet.");
    chart_->setPoints({}, 0, {}, {});
    return exceptions_->setSource([] { return Table(); });
  }
  const engine::quantize::Workshop& workshop = *models->workshop;
  const auto lineOf = [&](const engine::quantize::Candidate& candidate) {
    return qt(fmt::format("{}; {} (on {}); about {:.2f} of float's time on {}", candidateSizeText(workshop, candidate),
                          heldBackText(workshop, candidate.outputs), nameOf(runtime::defaultBackend()),
                          candidate.estimate.time, nameOf(candidate.recipe.target)));
  };
  const auto shareOf = [&](std::uint64_t bytes) {
    return static_cast<double>(bytes) / static_cast<double>(workshop.sourceBytes());
  };
  setActivity(lineOf(models->current().candidate));
  details_->setText(qt(detailsOf(*models)));
  for (QPushButton* each : saving_) each->setEnabled(true);
  back_->setEnabled(models->visited.size() > 1);

  std::vector<FrontierChart::Point> points;
  points.reserve(models->versions.size());
  for (const auto& version : models->versions) {
    const engine::quantize::Candidate& candidate = version->candidate;
    points.push_back(
        {shareOf(candidate.bytes), candidate.sqnr, lineOf(candidate) + '\n' + qt(precisionsText(workshop, candidate))});
  }
  const engine::quantize::Goal& goal = models->goal;
  chart_->setPoints(std::move(points), models->visited.back(),
                    goal.mostBytes ? std::optional(shareOf(*goal.mostBytes)) : std::nullopt, goal.leastSqnr);
  exceptions_->setSource([workshop = models->workshop, version = models->versions[models->visited.back()]] {
    return exceptionTable(workshop->choices(), *version);
  });
}

OutsideColours sensitivityColours(const engine::quantize::Choices& choices) {
  // A few operators that hardly matter would otherwise leave the rest one shade of hot.
  constexpr double kWidestSpan = 30;
  OutsideColours colours{"Sensitivity", engine::quantize::sensitivitiesOf(choices), "dB", true};
  double lowest = INFINITY;
  for (const auto& [instr, sqnr] : colours.amounts) lowest = std::min(lowest, std::max(sqnr, 0.0));
  for (auto& [instr, sqnr] : colours.amounts) sqnr = std::clamp(sqnr, lowest, lowest + kWidestSpan);
  return colours;
}

}  // namespace passlens::views
