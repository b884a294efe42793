#pragma once

#include <QDialog>
#include <QLabel>

#include "app/window/tools/Tools.h"
#include "engine/extract/Destination.h"

class QCheckBox;
class QFormLayout;
class QPushButton;

namespace passlens::views {
class PathField;
}

namespace passlens::app {

/// What Extract and Reduce share: where to save, the inputs of the Run panel, progress with Cancel, and the offer to
/// open what was saved.
class ExcerptDialog : public QDialog {
public:
  /// For the model that the window shows now.
  void offer();
  /// Cancels the work if there is any, or else closes.
  void reject() override;

protected:
  struct Setting {
    engine::Destination destination;
    std::vector<Tensor> inputs;
    engine::RunOptions run;
    engine::Scope scope;
    std::function<void(const std::string&)> tell;  ///< Of progress.
  };
  /// Runs on another thread, and gives the text of its outcome.
  using Work = std::function<std::string(const Setting&, const std::stop_token&)>;

  /// `verb` goes on the button, and `suffix` into the suggested name.
  ExcerptDialog(Workbench& bench, views::Job& job, const QString& verb, QString suffix);

  /// Sets the fields for the snapshot.
  virtual void fill() = 0;
  /// From the fields. Throws Error if they make no sense.
  virtual Work prepare() const = 0;

  Workbench& bench_;
  engine::SharedSnapshot snapshot_;
  QFormLayout* form_;

private:
  void suggestName();
  void start();
  void end(const QString& text, bool hasSaved);
  void setRunning(bool isRunning);

  views::Job& job_;
  QString suffix_;
  QString source_;
  engine::RunRequest request_;  ///< For the snapshot, whatever has been reloaded since.
  QString saved_;
  QWidget* fields_;
  QList<QWidget*> tabOrder_;
  views::PathField* output_;
  QCheckBox* replaces_;
  QLabel* outcome_;
  QWidget* progress_;
  QPushButton *start_, *open_, *close_;
};

/// A tool that is one dialog, made when it is first asked for.
template <class Dialog>
void addExcerptTool(QMenu* menu, Workbench& bench, const char* name, const QString& text, const QString& activity) {
  auto* job = new views::Job(&bench.window(), activity);
  bench.jobs().add(*job);
  addToolAction(menu, bench, name, text, {}, [&bench, job, dialog = std::make_shared<Dialog*>()] {
    if (!*dialog) *dialog = new Dialog(bench, *job);
    (*dialog)->offer();
  });
}

}  // namespace passlens::app
