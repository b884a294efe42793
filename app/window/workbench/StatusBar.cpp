#include "app/window/workbench/StatusBar.h"

#include <QProgressBar>

#include "core/ir/Naming.h"
#include "views/Widgets.h"

namespace passlens::app {
namespace {

constexpr const char* kHints =
    "Drag or scroll to pan  ·  Ctrl+scroll zooms  ·  Space fits  ·  / searches  ·  N and B step, with Shift by rewrite";
constexpr int kActivityDelayMilliseconds = 150;
constexpr int kNoteMilliseconds = 6000;

QString selectionText(const Document& document) {
  if (!document.snapshot()) return {};
  const Module* module = document.snapshot()->moduleWith(document.selection());
  return module ? views::qt(describe(*module, document.selection().entity)) : kHints;
}

}  // namespace

StatusBar::StatusBar(const Document& document, const Jobs& jobs, QAction* cancel)
    : activities_(views::plainLabel({}, "faint")) {
  auto* bar = new QProgressBar;
  bar->setRange(0, 0);
  progress_ = views::row({activities_, bar, views::toolButton(cancel)});
  auto* selection = new views::ElidedLabel("faint");
  setContentsMargins(8, 0, 4, 0);
  addWidget(selection, 1);
  addPermanentWidget(progress_);
  setSizeGripEnabled(false);
  setFixedHeight(26);
  progress_->hide();

  document.follow(
      this, [selection, &document] { selection->setText(selectionText(document)); }, &Document::snapshotChanged,
      &Document::selectionChanged);
  connect(&document, &Document::noted, this, [this](const QString& note) { showMessage(note, kNoteMilliseconds); });
  connect(&document, &Document::anotherFileOpened, this, [this, &document] {
    if (const qsizetype count = document.members().size(); count > 1)
      showMessage(QString("This file holds %1 models; the File menu lists them.").arg(count), 3 * kNoteMilliseconds);
  });

  // Work that is over in a moment does not flash a progress bar.
  delay_.setSingleShot(true);
  delay_.setInterval(kActivityDelayMilliseconds);
  connect(&delay_, &QTimer::timeout, &jobs, [this, &jobs] { showActivities(jobs.activities()); });
  connect(&jobs, &Jobs::changed, this, [this, &jobs] {
    if (progress_->isVisible()) showActivities(jobs.activities());
    if (!delay_.isActive()) delay_.start();
  });
}

void StatusBar::showActivities(const QStringList& activities) {
  activities_->setText(activities.join(", ") + "… ");
  progress_->setVisible(!activities.isEmpty());
}

}  // namespace passlens::app
