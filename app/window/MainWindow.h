#pragma once

#include "app/window/workbench/Workbench.h"

namespace passlens::app {

/// One document, with the menus and the panels that the registries list.
class MainWindow : public QMainWindow {
  Q_OBJECT

public:
  using Memory = Preferences::Memory;

  static constexpr QSize kUsualSize{1480, 940};

  /// The file, if any, is read while the window is being built.
  explicit MainWindow(Memory memory, const QString& file = {});

  Workbench& bench() { return *bench_; }
  Document& document() { return document_; }
  views::GraphPane& graph() { return bench_->graph(); }
  QStringList activities() { return bench_->jobs().activities(); }
  QString problem() const { return bench_->problem(); }
  void showPanel(const QString& id) { bench_->docks().show(id); }

protected:
  void closeEvent(QCloseEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;

private:
  void showFile();
  void showSnapshot();

  Preferences preferences_;
  Document document_{this};
  std::optional<Workbench> bench_;
  engine::SharedSnapshot shown_;
  bool closesWhenWritten_ = false;
};

}  // namespace passlens::app
