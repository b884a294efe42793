// Runs each pass on its example in resources/examples and on its cases in tests/passes/cases/<pass>.cases.
//
// A case starts with a line `== title`. Comment lines in it say what to expect:
//   // before: PIPELINE   run this first
//   // arguments: A=B     give the pass these
//   // backend: NAME      lower for this back end
//   // leaves: A B+ReLU   the pass fires, and these instructions are left
//   // declines: TEXT     the pass changes nothing, for a reason that contains TEXT
//   // ignores            the pass changes nothing, and has nothing to say
//   // shows: TEXT        the text form afterwards contains TEXT (any number of these)
//   // cannot run         no values are compared
//   // changes results    likewise, for an edit that is meant to
// Wherever a pass fires, the result must be sound, give the same outputs, read back from text, and be reversible.
#include <QtTest>

#include "core/formats/Files.h"
#include "core/support/Text.h"
#include "core/text/Parser.h"
#include "core/text/Printer.h"
#include "engine/timeline/Timeline.h"
#include "passes/Pass.h"
#include "passes/pipelines/Registry.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;

namespace {

std::vector<std::string> directives(const QString& text, const QString& name) {
  std::vector<std::string> values;
  for (const QString& line : text.split('\n')) {
    if (line.startsWith("// " + name)) values.push_back(line.mid(name.size() + 4).trimmed().toStdString());
  }
  return values;
}

QString read(const std::filesystem::path& path) { return QString::fromStdString(std::string(readFile(path).text())); }

}  // namespace

class PassCasesTest : public QObject {
  Q_OBJECT

private slots:
  void behavesAsStated_data() {
    QTest::addColumn<QString>("pass");
    QTest::addColumn<QString>("text");
    for (const PassInfo& info : allPasses()) {
      const std::string id(info.id);
      QTest::addRow("%s: example", id.c_str())
          << id.c_str() << read(test::sourcePath("resources/examples/" + id + ".coco"));
      const std::filesystem::path cases = test::sourcePath("tests/passes/cases/" + id + ".cases");
      for (const QString& one : exists(cases) ? ("\n" + read(cases)).split("\n== ").mid(1) : QStringList()) {
        QTest::addRow("%s: %s", id.c_str(), qPrintable(one.section('\n', 0, 0))) << id.c_str() << one.section('\n', 1);
      }
    }
  }

  void behavesAsStated() {
    try {
      QFETCH(QString, pass);
      QFETCH(QString, text);
      const Pass& subject = passNamed(pass.toStdString());
      PipelineOptions options;
      for (const std::string& name : directives(text, "backend")) options.backend = backendNamed(name).value();
      std::string step = pass.toStdString();
      for (const std::string& arguments : directives(text, "arguments")) step += "(" + arguments + ")";
      const Timeline timeline =
          runPipeline(test::parse(text.toStdString()), join(directives(text, "before"), ",") + "," + step, options,
                      Verification::EveryPass);
      const Model& after = timeline.result();
      const Model& before = timeline.stages[timeline.stages.size() - 2].model;
      const Journal& journal = timeline.stages.back().journal;
      const std::string declines = join(journal.declines, "\n", [](const Decline& decline) { return decline.reason; });
      const std::string printed = printModel(after);
      for (const std::string& part : directives(text, "shows")) VERIFY_CONTAINS(printed, part);

      const bool ignores = !directives(text, "ignores").empty();
      if (ignores || !directives(text, "declines").empty()) {
        QVERIFY2(journal.rewrites.empty(), printed.c_str());
        if (ignores) VERIFY_EMPTY(declines);
        for (const std::string& reason : directives(text, "declines")) VERIFY_CONTAINS(declines, reason);
        return;
      }

      QVERIFY2(!journal.rewrites.empty(), ("it did not fire: " + declines).c_str());
      for (const std::string& left : directives(text, "leaves"))
        QCOMPARE(test::operatorsOf(after).c_str(), left.c_str());
      QCOMPARE(printModel(parseModel(printed)).c_str(), printed.c_str());
      Model undone = after;
      for (auto rewrite = journal.rewrites.rbegin(); rewrite != journal.rewrites.rend(); ++rewrite)
        rewrite->undo(undone);
      QCOMPARE(printModel(undone).c_str(), printModel(before).c_str());
      if (subject.repairs() || !directives(text, "cannot run").empty() || !directives(text, "changes results").empty())
        return;
      const Exactness exactness = subject.info().exactness;
      VERIFY_EMPTY(test::outputDifference(before, after,
                                          exactness == Exactness::Exact   ? 0
                                          : exactness == Exactness::Lossy ? 3e-2
                                                                          : 1e-5));
    } catch (const std::exception& error) {
      QFAIL(error.what());
    }
  }
};

QTEST_APPLESS_MAIN(PassCasesTest)
#include "PassCasesTest.moc"
