#pragma once

#include <QCoreApplication>
#include <QFile>
#include <filesystem>

namespace passlens::views {

inline std::filesystem::path toPath(const QString& name) { return QFile::encodeName(name).toStdString(); }

/// A file or folder that is built beside the program. Test programs find it from build/tests/bin.
inline QString companionPath(const QString& name) {
  const QString beside = QCoreApplication::applicationDirPath() + '/' + name;
  return QFile::exists(beside) ? beside : QCoreApplication::applicationDirPath() + "/../../bin/" + name;
}

}  // namespace passlens::views
