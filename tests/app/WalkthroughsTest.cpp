// Runs the commands of docs/walkthroughs.md, and looks for the output that it shows.
#include <QtTest>

#include "core/support/Error.h"
#include "runtime/backends/vulkan/Devices.h"
#include "tests/support/InstalledTargets.h"
#include "tests/support/Paths.h"

using namespace passlens;

namespace {

struct Command {
  QString text;
  QStringList shownLines;
};

/// By heading. `$ ` starts a command, and `> ` continues one.
QMap<QString, QList<Command>> readWalkthroughs() {
  QFile page(test::sourcePath("docs/walkthroughs.md").c_str());
  if (!page.open(QFile::ReadOnly)) return {};
  QMap<QString, QList<Command>> walkthroughs;
  QString heading;
  bool isInBlock = false;
  for (const QString& line : QString(page.readAll()).split('\n')) {
    if (line.startsWith("```")) {
      isInBlock = line == "```console";
    } else if (!isInBlock) {
      if (line.startsWith("## ")) heading = line.mid(3);
    } else if (line.startsWith("$ ")) {
      walkthroughs[heading] += {line.mid(2)};
    } else if (line.startsWith("> ")) {
      walkthroughs[heading].last().text += '\n' + line.mid(2);
    } else {
      walkthroughs[heading].last().shownLines += line;
    }
  }
  return walkthroughs;
}

/// Without the width of columns, and without measured numbers. Indices and counts of one or two digits stay.
QString gist(QString text) {
  static const QRegularExpression kMeasured(R"(-?\d+\.\d+(e[-+]\d+)?|\d{3,})");
  return text.replace(kMeasured, "N").simplified();
}

bool hasDevice() try {
  runtime::vulkan::chosenDevice({});
  return true;
} catch (const Unsupported&) {
  return false;
}

}  // namespace

class WalkthroughsTest : public QObject {
  Q_OBJECT

private slots:
  void goesAsWritten_data() {
    const QStringList headings = readWalkthroughs().keys();
    QCOMPARE(headings.size(), 6);
    QTest::addColumn<QString>("heading");
    for (const QString& heading : headings) QTest::newRow(qPrintable(heading)) << heading;
  }

  void goesAsWritten() {
    QFETCH(QString, heading);
    const bool asksDelegate = heading.contains("delegate");
    const bool asksTarget = asksDelegate || heading.contains("microcontroller");
    if (asksDelegate ? !test::hasGpuTarget() : asksTarget && !test::hasTargets()) QSKIP(test::kNoTargets);
    if (!asksTarget && heading.contains("GPU") && !hasDevice()) QSKIP("there is no Vulkan device");
    const QTemporaryDir folder;
    std::filesystem::copy(test::sourcePath("resources/samples"), folder.path().toStdString(),
                          std::filesystem::copy_options::recursive);
    QProcess shell;
    shell.setWorkingDirectory(folder.path());
    QProcessEnvironment environment;
    environment.insert("PATH", QString(test::programPath("").c_str()) + ':' + qEnvironmentVariable("PATH"));
    environment.insert("LSAN_OPTIONS", qEnvironmentVariable("LSAN_OPTIONS"));
    if (asksTarget) {
      for (const auto& [name, value] : test::targetsEnvironment()) environment.insert(name.c_str(), value.c_str());
    }
    shell.setProcessEnvironment(environment);
    for (const auto& [text, shownLines] : readWalkthroughs().value(heading)) {
      shell.start("sh", {"-c", text});
      QVERIFY(shell.waitForFinished(300'000));
      const QString output = shell.readAllStandardOutput();
      const QByteArray transcript = (text + '\n' + output).toUtf8() + shell.readAllStandardError();
      QVERIFY2(shell.exitCode() == text.section("# status ", 1).toInt(), transcript);
      for (const QString& line : shownLines) {
        const QString pattern = QRegularExpression::escape(gist(line)).replace(R"(\.\.\.)", ".*");
        QVERIFY2(gist(output).contains(QRegularExpression(pattern)), line.toUtf8() + " is missing from: " + transcript);
      }
    }
  }
};

QTEST_GUILESS_MAIN(WalkthroughsTest)
#include "WalkthroughsTest.moc"
