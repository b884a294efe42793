#pragma once

#include <QDir>
#include <QProcess>
#include <QTemporaryDir>

#include <nlohmann/json.hpp>

#include "core/formats/Files.h"
#include "tests/support/Paths.h"

namespace passlens::test {

using Json = nlohmann::json;

/// Runs the built program as a script would, with a scratch folder of an awkward name.
class BatchDriver {
protected:
  struct Outcome {
    int status = -1;
    std::string out;
    std::string err;

    Json json() const { return Json::parse(out); }
  };

  static QString sample(const char* name) { return (sourcePath("resources/samples") / name).c_str(); }
  static QString plugin(const char* name) { return (programPath("plugins") / name).c_str(); }

  static Outcome batch(const QStringList& arguments, QStringList environment = {}) {
    environment += QProcess::systemEnvironment().filter("SAN_OPTIONS=");
    QProcess process;
    process.setEnvironment(environment);  // So there is no display either.
    process.start(programPath("passlens").c_str(), QStringList{"--batch"} + arguments);
    process.waitForFinished(300'000);
    return {process.exitStatus() == QProcess::NormalExit ? process.exitCode() : -1,
            process.readAllStandardOutput().toStdString(), process.readAllStandardError().toStdString()};
  }

  QString file(const char* name) const { return scratch_.filePath(name); }
  std::filesystem::path path(const char* name) const {
    return std::filesystem::path(scratch_.path().toStdString()) / name;
  }
  QString write(const char* name, std::string_view content) const {
    writeFile(path(name), content);
    return file(name);
  }

  QTemporaryDir scratch_{QDir::tempPath() + "/pass lens 한글 XXXXXX"};
};

}  // namespace passlens::test
