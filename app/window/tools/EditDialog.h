#pragma once

#include <QDialog>

#include "app/window/workbench/Workbench.h"

class QComboBox;
class QFormLayout;
class QLabel;
class QLineEdit;
class QListWidget;
class QPushButton;

namespace passlens::app {

/// Asks for the arguments of one edit. It stays open with the reason if the edit is refused, and deletes itself.
class EditDialog : public QDialog {
  Q_OBJECT

public:
  /// `hint` says in a sentence or two what the edit does.
  EditDialog(Workbench& bench, const QString& title, const QString& hint);

  // `name` is the widget's object name.
  QLineEdit* addText(const QString& name, const QString& label, const QString& text, const QString& placeholder = {});
  QComboBox* addChoice(const QString& name, const QString& label, const QStringList& choices, int chosen = 0);
  /// The user drags the items, or moves them with buttons. Each item's Qt::UserRole is its first place.
  QListWidget* addOrder(const QStringList& items);
  void addRow(const QString& label, QWidget* field);
  /// Lets the user switch off the run that checks new shapes.
  void addCheckBox();

  /// Opens it. `request` reads the fields.
  void ask(std::function<engine::EditRequest()> request);

  void reject() override;

private:
  void apply();
  void showOutcome(const QString& text, bool isRefusal);

  Document& document_;
  std::function<engine::EditRequest()> request_;
  bool checksShapes_ = true;
  QFormLayout* form_;
  QLabel* outcome_;
  QPushButton* apply_;
};

}  // namespace passlens::app
