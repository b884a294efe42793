#include <QFileInfo>
#include <QMessageBox>

#include "app/window/menus/Menus.h"
#include "app/window/tools/EditTool.h"
#include "app/window/workbench/FileDialogs.h"
#include "views/QtPaths.h"

namespace passlens::app {
namespace {

void saveEditedModel(Workbench& bench, const std::function<void()>& then) {
  Document& document = bench.document();
  if (!document.timeline()) return;
  const QString file =
      askWhereToSaveModel(&bench.window(), "Save the edited model", stemOf(document.file()) + "-edited",
                          document.timeline()->source().info().format);
  if (!file.isEmpty()) document.saveEdits(file, then);
}

bool askToDiscardEdits(Workbench& bench, const std::function<void()>& retry) {
  const Document& document = bench.document();
  QMessageBox box(QMessageBox::Question, "Unsaved edits",
                  QString("%1 has %2. Save the edited model?")
                      .arg(QFileInfo(document.file()).fileName(), views::qt(counted(document.edits().size(), "edit"))),
                  QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, &bench.window());
  box.setTextFormat(Qt::PlainText);
  box.setDefaultButton(QMessageBox::Save);
  const int answer = box.exec();
  if (answer == QMessageBox::Save) saveEditedModel(bench, retry);
  return answer == QMessageBox::Discard;
}

}  // namespace

void fillEditMenu(QMenu* menu, Workbench& bench) {
  Document& document = bench.document();
  Actions& actions = bench.actions();
  QAction* undo = actions.add("undo", {}, {QKeySequence::Undo}, [&document] { document.undoEdit(); });
  QAction* redo = actions.add("redo", {}, {Qt::CTRL | Qt::SHIFT | Qt::Key_Z, Qt::CTRL | Qt::Key_Y},
                              [&document] { document.redoEdit(); });
  actions.onUpdate([undo, redo, &document] {
    const auto show = [&](QAction* action, const QString& verb, const std::vector<engine::EditRequest>& edits) {
      action->setEnabled(!edits.empty() && document.canEdit());
      action->setText(edits.empty() ? verb : verb + ' ' + views::qt(edits.back().pass));
    };
    show(undo, "&Undo", document.edits());
    show(redo, "Re&do", document.undoneEdits());
  });
  menu->addActions({undo, redo});
  menu->addSeparator();
  addEditActions(menu, bench);
  menu->addSeparator();
  menu->addAction(actions.add(
      "save-edits", "&Save the edited model as…", {Qt::CTRL | Qt::SHIFT | Qt::Key_S},
      [&bench] { saveEditedModel(bench, {}); }, [&document] { return !document.edits().empty(); }));
  document.setEditsQuestion([&bench](const std::function<void()>& retry) { return askToDiscardEdits(bench, retry); });
}

}  // namespace passlens::app
