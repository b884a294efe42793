// Parameters, bytes, MACs, time and error, by scope or by kind of operator.
#include <QComboBox>
#include <QPushButton>

#include "app/window/panels/LinkedViews.h"
#include "app/window/panels/PanelRegistry.h"
#include "views/graph/GraphPane.h"
#include "views/text/ScopeTables.h"

namespace passlens::app {
namespace {

views::Table tableOfStage(const Model& model, ModuleId id, const views::ScopeSource& source, bool byKind) {
  if (id.value >= model.modules().size() || !source.tree.valid()) return {};
  const Module& stage = model[id];
  if (byKind) return views::kindTable(stage, engine::figuresByKind(stage, source.measurements()));
  const engine::ScopeTree& tree = source.tree.get();
  return views::scopeTable(stage, tree,
                           source.costs->figuresByScope(stage, tree, tree.scopesIn(stage), source.measurements()));
}

}  // namespace

QWidget* makeScopesPanel(Workbench& bench) {
  Document& document = bench.document();
  views::GraphPane& graph = bench.graph();
  views::TablePanel* table = linkedTable(document, "scopes");
  auto* grouping = new QComboBox;
  grouping->setObjectName("scopes-by");
  grouping->addItems({"By scope", "By operator"});
  auto* measure = new QPushButton("Measure errors");
  measure->setObjectName("measure-errors");
  measure->setToolTip(
      "Runs the stage again, and holds each tensor against the model as opened on the reference back end");
  QLabel* hint = new views::ElidedLabel("faint");
  auto* panel = new QWidget;
  views::stack(panel, {views::row({grouping, measure, hint}, "step"), table});

  const auto show = [=, &document, &graph] {
    const Model model = document.snapshot() ? document.snapshot()->model : Model();
    const views::ScopeSource source = graph.scopeSource();
    const bool byKind = grouping->currentIndex() == 1;
    table->setSource([=, module = graph.module()] { return tableOfStage(model, module, source, byKind); });
    measure->setEnabled(source.run && !source.errors);
    hint->setText(source.run ? "Times are those of the last run." : "Run the model for times and errors.");
  };
  QObject::connect(&graph, &views::GraphPane::scopeSourceChanged, panel, show);
  QObject::connect(grouping, &QComboBox::currentIndexChanged, panel, show);
  QObject::connect(measure, &QPushButton::clicked, &graph, &views::GraphPane::measureErrors);
  show();
  return panel;
}

}  // namespace passlens::app
