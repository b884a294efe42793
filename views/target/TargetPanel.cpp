#include "views/target/TargetPanel.h"

#include <QAction>
#include <QBoxLayout>
#include <QClipboard>
#include <QGuiApplication>
#include <QSplitter>

#include "views/target/TargetPages.h"

namespace passlens::views {

TargetPanel::TargetPanel(QWidget* targetBox, QWidget* float16, QAction* fit, QAction* choosePython)
    : copyResolver_(new QAction("Copy the op resolver", this)) {
  setObjectName("target");
  copyResolver_->setObjectName("copy-resolver");
  connect(copyResolver_, &QAction::triggered, this,
          [this] { QGuiApplication::clipboard()->setText(qt(report_->opResolver)); });
  auto* parts = new QSplitter;
  for (PageView* page : pages()) parts->addWidget(page);
  parts->setSizes({5500, 4500});
  QWidget* bar =
      row({targetBox, float16, toolButton(fit), nullptr, toolButton(copyResolver_), toolButton(choosePython)}, "bar");
  stack(this, {bar, parts})->setStretch(1, 1);
}

void TargetPanel::setReport(std::shared_ptr<const engine::TargetReport> report, std::vector<std::string> notes) {
  report_ = std::move(report);
  notes_ = std::move(notes);
  copyResolver_->setEnabled(report_ && report_->runs && !report_->opResolver.empty());
  invalidate();
}

void TargetPanel::setMessage(const QString& text) {
  message_ = text;
  setReport({}, {});
}

void TargetPanel::refresh() {
  figures_->setVisible(report_ != nullptr);
  if (!report_) return rejections_->setPlainText(message_);
  rejections_->setHtml(rejectionsPage(*report_, notes_, currentTheme()));
  figures_->setHtml(figuresPage(*report_, currentTheme()));
}

}  // namespace passlens::views
