#include "app/window/menus/Menus.h"
#include "views/Theme.h"

namespace passlens::app {

void fillPassesMenu(QMenu* menu, Workbench& bench) {
  Document& document = bench.document();
  Actions& actions = bench.actions();
  const auto addStep = [&](const char* name, const QString& text, const QKeySequence& keys,
                           engine::Moment (*move)(const engine::Timeline&, engine::Moment)) {
    const auto canMove = [&document, move] {
      const engine::Timeline* timeline = document.timeline();
      const engine::Moment now = document.step();
      return timeline && now.stage < timeline->stages.size() && move(*timeline, now) != now;
    };
    QAction* action = actions.add(
        name, text, {keys}, [&document, move] { document.goTo(move(*document.timeline(), document.step())); }, canMove);
    action->setIcon(views::icon(name));
    menu->addAction(action);
  };
  addStep("previous-pass", "Previous pass", Qt::Key_B, engine::previousPass);
  addStep("previous-rewrite", "Previous rewrite", Qt::SHIFT | Qt::Key_B, engine::previousRewrite);
  addStep("next-rewrite", "Next rewrite", Qt::SHIFT | Qt::Key_N, engine::nextRewrite);
  addStep("next-pass", "Next pass", Qt::Key_N, engine::nextPass);
  addStep("first-stage", "&First stage", Qt::CTRL | Qt::Key_Home,
          [](const engine::Timeline&, engine::Moment) { return engine::Moment{}; });
  QAction* last =
      actions.addForModel("last-stage", "&Last stage", {Qt::CTRL | Qt::Key_End}, [&document] { document.showEnd(); });
  last->setIcon(views::icon("last-stage"));
  menu->addAction(last);
  menu->addSeparator();
  QAction* hideIdle = actions.add("hide-idle", "&Hide idle passes", {}, {});
  hideIdle->setCheckable(true);
  hideIdle->setChecked(true);
  menu->addAction(hideIdle);
}

}  // namespace passlens::app
