#pragma once

#include "engine/emit/Program.h"
#include "views/panels/SourcedPanel.h"

class QLabel;
class QPlainTextEdit;

namespace passlens::views {

struct EmittedCode {
  engine::emitter::Program program;
  std::string whenEmpty;
};

/// The C++ that `emit` would write, with the lines of the selected instruction marked.
class CodePanel : public SourcedPanel<EmittedCode> {
public:
  CodePanel();

  void select(const Location& instr);

private:
  void adopt(std::shared_ptr<const EmittedCode> code) override;
  void markSelection();

  QLabel* summary_;
  QPlainTextEdit* text_;
  std::shared_ptr<const EmittedCode> code_;
  Location selected_;
};

}  // namespace passlens::views
