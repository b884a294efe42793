#include "app/window/workbench/FileDialogs.h"

#include <QFileDialog>

namespace passlens::app {

QString askWhereToWrite(QWidget* parent, const QString& title, const QString& suggestion, const QStringList& filters) {
  QFileDialog dialog(parent, title, suggestion);
  const auto adoptSuffix = [&](const QString& filter) { dialog.setDefaultSuffix(filter.section("*.", 1).chopped(1)); };
  dialog.setAcceptMode(QFileDialog::AcceptSave);
  dialog.setNameFilters(filters);
  adoptSuffix(filters[0]);
  QObject::connect(&dialog, &QFileDialog::filterSelected, &dialog, adoptSuffix);
  return dialog.exec() ? dialog.selectedFiles().value(0) : QString();
}

QString askWhereToSaveModel(QWidget* parent, const QString& title, const QString& suggestion, FileFormat format) {
  QStringList filters{"LiteRT (*.tflite)", "Circle (*.circle)", "Text form (*.coco)"};
  if (format == FileFormat::Circle) filters.swapItemsAt(0, 1);
  return askWhereToWrite(parent, title, suggestion, filters);
}

QString stemOf(const QString& file) { return QFileInfo(file).dir().filePath(QFileInfo(file).completeBaseName()); }

}  // namespace passlens::app
