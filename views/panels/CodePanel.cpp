#include "views/panels/CodePanel.h"

#include <QLabel>
#include <QPlainTextEdit>
#include <QScrollBar>
#include <QTextBlock>

#include "views/Theme.h"

namespace passlens::views {

CodePanel::CodePanel() : SourcedPanel("code", "Writing C++"), summary_(plainLabel()), text_(new QPlainTextEdit) {
  summary_->setObjectName("code-summary");
  summary_->setMargin(6);
  summary_->setWordWrap(true);
  text_->setObjectName("code-text");
  text_->setReadOnly(true);
  text_->setFrameShape(QFrame::NoFrame);
  text_->setFont(codeFont(11));
  text_->setLineWrapMode(QPlainTextEdit::NoWrap);
  stack(this, {summary_, text_});
}

void CodePanel::select(const Location& instr) {
  selected_ = instr;
  if (code_) markSelection();
}

void CodePanel::adopt(std::shared_ptr<const EmittedCode> code) {
  code_ = std::move(code);
  const engine::emitter::Program& program = code_->program;
  text_->setPlainText(qt(program.body.empty() ? code_->whenEmpty : program.body + "\n" + program.definitions));
  markSelection();
}

void CodePanel::markSelection() {
  const engine::emitter::Program& program = code_->program;
  const InstrId instr = selected_.module == program.entry ? selected_.entity.as<Instr>() : InstrId{};
  const auto found = program.lines.find(instr);
  summary_->setHidden(program.body.empty());
  const bool isGone = instr && found == program.lines.end();
  summary_->setText(
      qt(engine::emitter::summaryOf(program) +
         (isGone ? " The selected operator has no call of its own: it is a view, or part of another." : "")));
  QList<QTextEdit::ExtraSelection> marks;
  if (found != program.lines.end()) {
    const auto [first, count] = found->second;
    for (std::size_t line = first; line < first + count; ++line) {
      QTextEdit::ExtraSelection& mark = marks.emplace_back();
      mark.cursor = QTextCursor(text_->document()->findBlockByNumber(static_cast<int>(line)));
      mark.format.setBackground(palette().highlight());
      mark.format.setProperty(QTextFormat::FullWidthSelection, true);
    }
    text_->verticalScrollBar()->setValue(static_cast<int>(first) - 1);
  }
  text_->setExtraSelections(marks);
}

}  // namespace passlens::views
