#pragma once

#include <QStringList>

#include "core/ir/Model.h"

class QWidget;

namespace passlens::app {

inline constexpr const char* kModelFilter =
    "Models (*.tflite *.lite *.circle *.coco *.task *.litertlm *.zip *.cc *.cpp *.c *.h);;All files (*)";

/// A name with the chosen filter's extension, unless the user typed one. Empty if they cancelled.
QString askWhereToWrite(QWidget* parent, const QString& title, const QString& suggestion, const QStringList& filters);

/// The same for a model. The first filter is that of a .circle file if the model was one, and else that of a .tflite.
QString askWhereToSaveModel(QWidget* parent, const QString& title, const QString& suggestion, FileFormat format);

/// The path without its extension, from which to suggest a name beside the file.
QString stemOf(const QString& file);

}  // namespace passlens::app
