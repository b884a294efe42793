#include "app/window/workbench/MainGraph.h"

#include "app/window/workbench/LoweringOffer.h"
#include "views/graph/GraphPane.h"

namespace passlens::app {
namespace {

using views::GraphPane;

/// The lowering view has nothing to say about the model as it was opened.
void goToLoweredStage(Document& document) {
  const engine::Timeline* timeline = document.timeline();
  if (!timeline || document.step().stage > timeline->edits) return;
  if (!isLowered(timeline->source()) && isLowered(timeline->stages.back().model))
    document.goTo({timeline->stages.size() - 1});
}

}  // namespace

GraphPane* makeMainGraph(Document& document, Actions& actions, Jobs& jobs, const TargetChoice& target) {
  const auto addRevisit = [&](const char* name, const QString& text, const QList<QKeySequence>& keys, int direction) {
    QAction* action = actions.add(
        name, text, keys, [&document, direction] { document.revisit(direction); },
        [&document, direction] { return document.canRevisit(direction); });
    action->setIcon(views::icon(name));
    return action;
  };
  auto* graph = new GraphPane(addRevisit("back", "Back", {QKeySequence::Back, Qt::Key_Backspace}, -1),
                              addRevisit("forward", "Forward", {QKeySequence::Forward}, 1));
  const auto show = [graph, &document] {
    graph->show(document.snapshot(), document.selection().module);
    graph->setSelection(document.selection());
  };
  document.follow(graph, show, &Document::snapshotChanged, &Document::selectionChanged);
  document.follow(
      graph, [graph, &document] { graph->setRun(document.lastRun()); }, &Document::runChanged,
      &Document::profileSteadied);
  for (const auto change : {&Document::anotherFileOpened, &Document::pipelineRequested})
    QObject::connect(&document, change, graph, [graph] { graph->setFocus(); });

  QObject::connect(graph, &GraphPane::selected, &document, &Document::select);
  QObject::connect(graph, &GraphPane::problemFound, &document, &Document::failed);
  QObject::connect(graph, &GraphPane::viewChanged, &document, [graph, &document, &target] {
    if (views::rulesOf(graph->view()).needsLowering && !target.chosen()) goToLoweredStage(document);
  });
  jobs.addCancellable([graph] { return graph->canCancel(); }, [graph] { graph->cancel(); });
  return graph;
}

}  // namespace passlens::app
