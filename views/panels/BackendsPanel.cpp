#include "views/panels/BackendsPanel.h"

#include <QPlainTextEdit>
#include <QSplitter>

#include "core/ir/Naming.h"
#include "core/support/Text.h"
#include "engine/session/KernelComparison.h"
#include "views/panels/Page.h"

namespace passlens::views {
namespace {

QString choicePage(const Module& module, InstrId instr, const engine::KernelChoice& choice, const Theme& theme) {
  Page page(theme);
  const char* verdict = module[instr].backend == choice.backend ? "Runs this "
                        : choice.refusal.empty()                ? "Could run this "
                                                                : "Declines this ";
  page.title(nameOf(choice.backend), verdict + instrName(module, instr), theme.ink(colourOf(choice.backend)));
  if (!choice.refusal.empty()) {
    page.paragraph(Page::coloured(printable(choice.refusal), theme.error));
    return std::move(page).html();
  }
  const runtime::KernelReport& report = choice.report;
  for (const std::string& line : {report.kernel, report.geometry}) {
    if (!line.empty()) page.paragraph(Page::coloured(line, theme.text));
  }
  page.field("Scratch", sizeText(report.scratchBytes));
  page.field("Packed", sizeText(report.packedBytes));
  return std::move(page).html();
}

}  // namespace

BackendsPanel::BackendsPanel() : source_(new QPlainTextEdit), message_(plainLabel({}, "faint")) {
  auto* splitter = new QSplitter;
  splitter->setHandleWidth(1);
  for (const BackendId backend : runtime::choosableBackends()) {
    const QString name = qt(nameOf(backend));
    pages_ += new PageView(QString(name) + "-kernel");
    splitter->addWidget(pages_.last());
  }
  source_->setObjectName("shader");
  source_->setReadOnly(true);
  source_->setFrameShape(QFrame::NoFrame);
  source_->setFont(codeFont(11));
  source_->setLineWrapMode(QPlainTextEdit::NoWrap);
  source_->setPlaceholderText("No shader");
  splitter->addWidget(source_);
  splitter->setSizes({190, 230, 240, 490});
  columns_ = splitter;
  message_->setAlignment(Qt::AlignCenter);
  message_->setWordWrap(true);
  stack(this, {columns_, message_});
  connect(&job_, &Job::failed, this, &BackendsPanel::showMessage);
}

void BackendsPanel::show(engine::SharedSnapshot snapshot, const Location& selection,
                         const runtime::BackendOptions& options) {
  snapshot_ = std::move(snapshot);
  selection_ = selection;
  options_ = options;
  invalidate();
}

void BackendsPanel::showMessage(const QString& message) {
  message_->setText(message);
  message_->setHidden(message.isEmpty());
  columns_->setHidden(!message.isEmpty());
}

void BackendsPanel::refresh() {
  job_.cancel();
  const InstrId instr = snapshot_ ? snapshot_->instrFor(selection_) : InstrId{};
  if (!instr) return showMessage("Select an operator to see what each back end would make of it.");
  if (hasErrors(snapshot_->stage().diagnostics)) return showMessage("No back end takes a stage with errors.");
  job_.start([this, snapshot = snapshot_, id = selection_.module, instr, options = options_,
              theme = currentTheme()](const std::stop_token&) {
    const Module& module = snapshot->model[id];
    QStringList pages;
    QString source;
    for (const engine::KernelChoice& choice : engine::compareKernels(module, instr, options)) {
      pages += choicePage(module, instr, choice, theme);
      source += qt(choice.report.source);
    }
    return [this, pages, source] {
      for (int index = 0; index < pages_.size(); ++index) pages_[index]->setHtml(pages.value(index));
      source_->setPlainText(source);
      showMessage({});
    };
  });
}

}  // namespace passlens::views
