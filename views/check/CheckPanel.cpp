#include "views/check/CheckPanel.h"

#include <QEvent>
#include <QFile>
#include <QHeaderView>
#include <QPushButton>
#include <QTreeWidget>

#include "core/support/Text.h"
#include "views/Theme.h"
#include "views/Widgets.h"

namespace passlens::views {
namespace {

using engine::check::Finding;
using engine::check::Outcome;

enum Column { kName, kStatus, kMessage };
constexpr int kFileRole = Qt::UserRole;
constexpr int kFailsRole = Qt::UserRole + 1;

void colour(QTreeWidgetItem& item) {
  const Theme& theme = currentTheme();
  item.setForeground(kStatus, item.data(kStatus, kFailsRole).toBool() ? theme.error : theme.faintText);
}

QTreeWidgetItem* makeRow(const QString& name, Outcome outcome, const QString& message) {
  auto* item = new QTreeWidgetItem({name, qt(nameOf(outcome)), message.section('\n', 0, 0)});
  item->setToolTip(kName, plainTip(name));
  if (!message.isEmpty()) item->setToolTip(kMessage, plainTip(message));
  item->setData(kStatus, kFailsRole, outcome != Outcome::Passed);
  colour(*item);
  return item;
}

}  // namespace

CheckPanel::CheckPanel() : tree_(new QTreeWidget), summary_(new ElidedLabel) {
  setObjectName("check");
  summary_->setObjectName("summary");
  const auto button = [this](const char* name, const QString& text, auto act) {
    auto* made = new QPushButton(text);
    made->setObjectName(name);
    connect(made, &QPushButton::clicked, this, act);
    return made;
  };
  open_ = button("open", "Open the model", [this] { open(tree_->currentItem()); });
  save_ = button("save", "Save as JUnit XML…", &CheckPanel::saveRequested);
  repeat_ = button("repeat", "Check again", &CheckPanel::repeatRequested);
  cancel_ = button("cancel", "Cancel", &CheckPanel::cancelRequested);

  tree_->setHeaderLabels({"Model and check", "Result", "Details"});
  tree_->setUniformRowHeights(true);
  tree_->setExpandsOnDoubleClick(false);
  tree_->setTextElideMode(Qt::ElideMiddle);
  tree_->header()->resizeSection(kName, 340);
  tree_->header()->resizeSection(kStatus, 90);
  connect(tree_, &QTreeWidget::itemActivated, this, &CheckPanel::open);
  connect(tree_, &QTreeWidget::currentItemChanged, this,
          [this](const QTreeWidgetItem* item) { open_->setVisible(item); });
  stack(this, {row({summary_, open_, save_, repeat_, cancel_}, "bar"), tree_});
}

void CheckPanel::begin() {
  tree_->clear();
  failures_ = 0;
  summary_->setText("Looking for models…");
  open_->hide();
  save_->hide();
  setRunning(true);
}

void CheckPanel::add(const engine::check::ModelResult& result, std::size_t done, std::size_t total) {
  QStringList failed;
  QList<QTreeWidgetItem*> checks;
  for (const Finding& finding : result.findings) {
    QTreeWidgetItem* check = makeRow(qt(finding.check), finding.outcome, qt(finding.message));
    checks.insert(finding.outcome == Outcome::Passed ? checks.size() : failed.size(), check);
    if (finding.outcome != Outcome::Passed) failed += qt(finding.check);
    for (const QString& line : qt(finding.message).split('\n').mid(1))
      check->addChild(new QTreeWidgetItem({"", "", line}));
  }
  QTreeWidgetItem* item = makeRow(qt(printable(result.model.name)), result.outcome(), failed.join(", "));
  item->setData(kName, kFileRole, QFile::decodeName(result.model.path.c_str()));
  item->addChildren(checks);

  // The failures and the rest are each in order of name, whichever finished first.
  const int first = failed.isEmpty() ? failures_ : 0;
  int place = failed.isEmpty() ? tree_->topLevelItemCount() : failures_++;
  while (place > first && item->text(kName) < tree_->topLevelItem(place - 1)->text(kName)) --place;
  tree_->insertTopLevelItem(place, item);
  item->setExpanded(!failed.isEmpty() || total == 1);
  summary_->setText(QString("Checked %1 of %2; %3 did not pass").arg(done).arg(total).arg(failures_));
}

void CheckPanel::end(const QString& summary, bool isComplete) {
  summary_->setText(summary);
  summary_->setToolTip(plainTip(summary));
  save_->setVisible(isComplete);
  setRunning(false);
}

void CheckPanel::setRunning(bool isRunning) {
  cancel_->setVisible(isRunning);
  repeat_->setVisible(!isRunning);
}

void CheckPanel::open(const QTreeWidgetItem* item) {
  while (item && item->parent()) item = item->parent();
  if (item) Q_EMIT openRequested(item->data(kName, kFileRole).toString());
}

void CheckPanel::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) {
    for (QTreeWidgetItemIterator item(tree_); *item; ++item) colour(**item);
  }
  QWidget::changeEvent(event);
}

}  // namespace passlens::views
