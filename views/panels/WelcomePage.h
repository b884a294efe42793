#pragma once

#include <QWidget>

class QBoxLayout;

namespace passlens::views {

/// What the window shows while no model is open.
class WelcomePage : public QWidget {
  Q_OBJECT

public:
  explicit WelcomePage(QAction* open);
  void setRecentFiles(const QStringList& files);

Q_SIGNALS:
  void fileChosen(const QString& file);

private:
  QWidget* tile(const QString& file, const QString& title, const QString& subtitle);

  QBoxLayout* recent_;
};

/// The picture that goes with a bundled sample; empty for any other model.
QString sampleInputFor(const QString& modelFile);

}  // namespace passlens::views
