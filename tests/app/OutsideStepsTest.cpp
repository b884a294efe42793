// Files and commands as stages, and `diff`, in batch mode and in the window.
#include <QtTest>

#include "engine/outside/Process.h"
#include "tests/app/BatchDriver.h"
#include "tests/app/WindowDriver.h"
#include "tests/support/Models.h"
#include "views/panels/RunPanel.h"

using namespace passlens;
using test::Json;
using Words = std::vector<std::string>;

namespace {

constexpr std::string_view kOriginal = R"(module {
  input %x: f32[1,4]
  input %z: f32[1,4]
  object %w: f32[4] = [1, 2, 3, 4]
  %a: f32[1,4] = Tanh(%x)
  %b: f32[1,4] = Mul(%a, %w)
  %c: f32[1,4] = Sub(%b, %z)
  output %c
  output %a })";

/// The same function, with its inputs and its outputs the other way round.
constexpr std::string_view kReordered = R"(module {
  input %z: f32[1,4]
  input %x: f32[1,4]
  object %k: f32[4] = [1, 2, 3, 4]
  %a: f32[1,4] = Tanh(%x)
  %m: f32[1,4] = Mul(%a, %k)
  %c: f32[1,4] = Sub(%m, %z)
  output %a
  output %c })";

constexpr std::string_view kTypedCommand =
    " a \"b c\" 'd \"e\"' f\\ g '' $HOME * \"\\\"\"";  // NOLINT(modernize-raw-string-literal): moc cannot read that.

QString program() { return test::programPath("passlens").c_str(); }
QString optimiser(const QString& pipeline) {
  return '"' + program() + "\" --batch passes {in} --pipeline " + pipeline + " -o {out}";
}

}  // namespace

class OutsideStepsTest : public QObject, test::BatchDriver, app::WindowDriver {
  Q_OBJECT

  using BatchDriver::sample;

  const QStringList path_{"PATH=" + qEnvironmentVariable("PATH"), "TMPDIR=" + scratch_.path()};
  const QString original_ = write("original.coco", kOriginal);
  const QString reordered_ = write("re, ordered@2.coco", kReordered);
  const QString damaged_ = write("damaged.coco", views::qt(kReordered).replace("3, 4]", "3, 5]").toStdString());

  void chooseAndAnswer(const char* tool, const QString& answer) {
    answerWith(answer);
    choose({"Tools", tool});
    window_->activateWindow();  // There is no window manager to do it.
    QVERIFY(QTest::qWaitForWindowActive(window_.get()));
  }

private slots:
  void cleanup() { window_.reset(); }

  void aCommandIsSplitAsAShellWouldButNothingIsExpanded() {
    QCOMPARE(engine::splitCommand(kTypedCommand), (Words{"a", "b c", "d \"e\"", "f g", "", "$HOME", "*", "\""}));
    VERIFY_CONTAINS(test::errorOf([] { engine::splitCommand("a {in} > {out}"); }), "without a shell");
    VERIFY_CONTAINS(test::errorOf([] { engine::splitCommand("a 'b"); }), "not closed");
    QRandomGenerator random(1);
    for (int round = 0; round < 500; ++round) {
      Words words(random.bounded(1, 4));
      for (std::string& word : words) {
        while (random.bounded(4)) word += " '\"\\$a;{,\n\xff"[random.bounded(11)];
      }
      QCOMPARE(engine::splitCommand(engine::commandText(words)), words);
    }
    const std::vector<engine::Placeholder> files{{"{in}", "a {out}; b"}, {"{out}", "c"}};
    QCOMPARE(engine::filledIn(Words{"--from={in}", "{out}"}, files), (Words{"--from=a {out}; b", "c"}));
  }

  void aProcessEndsInEveryWay() {
    const engine::ProcessResult failed = engine::runProcess(Words{"sh", "-c", "echo said; echo why >&2; exit 3"});
    QCOMPARE(failed.output, "said\n");
    QCOMPARE(failed.failureText(), "exited with status 3: why");
    VERIFY_CONTAINS(engine::runProcess(Words{"sh", "-c", "kill -TERM $$"}).endText(), "signal 15");
    QCOMPARE(engine::runProcess(Words{"sleep", "600"}, 0.05).endText(), "ran out of time");
    VERIFY_CONTAINS(test::errorOf([] { engine::runProcess(Words{"no-such-program"}); }), "cannot start");
    const std::stop_source stop;
    stop.request_stop();
    QCOMPARE(test::errorOf([&] { engine::runProcess(Words{"sleep", "600"}, 0, stop.get_token()); }), "cancelled");
  }

  void diffGivesItsVerdictAndDraws() {
    QCOMPARE(batch({"diff", sample("shapes_int8.tflite"), sample("shapes_int8.circle")}).status, 0);
    const Outcome outcome = batch({"diff", reordered_, damaged_, "--json", "--print-diff", "-o", file("diff.svg")});
    QCOMPARE(outcome.status, 1);
    const Json json = outcome.json();
    QVERIFY(json["added"].empty() && json["removed"].empty() && json["changed"].size() == 1);
    QCOMPARE(json["changed"][0]["operator"], "Mul");
    QCOMPARE(json["changed"][0]["differences"][0]["max_difference"], 1);
    VERIFY_CONTAINS(json["diff"], "3.0, 5.0");
    VERIFY_CONTAINS(std::string(readFile(path("diff.svg")).text()), "Mul");

    const Json moved = batch({"diff", original_, reordered_, "--json"}).json();
    QVERIFY(moved["changed"].empty() && moved["interface"].size() == 4 && moved["renamed"].size() == 2);
    const Outcome broken = batch({"diff", original_, write("broken.tflite", "no model")});
    QCOMPARE(broken.status, 2);
    VERIFY_CONTAINS(broken.err, "broken.tflite");
  }

  void bisectNamesTheFileAndTheOperator() {
    QCOMPARE(batch({"bisect", original_, "--then", reordered_}).status, 0);
    const Outcome outcome = batch({"bisect", original_, "--then", reordered_, "--then", damaged_, "--json"});
    QCOMPARE(outcome.status, 1);
    QCOMPARE(outcome.json()["culprit"]["pass"], "damaged.coco");
    VERIFY_CONTAINS(outcome.json()["culprit"]["tensor"], "\"m\"");
    VERIFY_CONTAINS(outcome.json()["culprit"]["changes"][0], "-> [1.0, 2.0, 3.0, 5.0]");
  }

  void valuesCrossAQuantiser() {
    const QStringList arguments{sample("shapes_float.tflite"), "--input", sample("shapes_input.png"), "--then",
                                sample("shapes_int8.circle"),  "--json"};
    QCOMPARE(batch(QStringList{"bisect"} + arguments).json()["culprit"]["pass"], "shapes_int8.circle");
    QCOMPARE(batch(QStringList{"bisect", "--rtol", "0.2"} + arguments).status, 0);
    QCOMPARE(batch(QStringList{"run"} + arguments).json()["outputs"][0]["type"], "i8");
  }

  void commandsMixWithPasses() {
    const Outcome outcome =
        batch({"bisect", sample("shapes_unoptimised.tflite"), "--step", "tidy=" + optimiser("optimize"), "--step",
               "copy=cp {in.circle} {out}", "--step", "squeeze=" + optimiser("quantize-weights"), "--pipeline",
               "fuse-padding,tidy,copy,squeeze,lower", "--json"},
              path_);
    QCOMPARE(outcome.json()["culprit"]["pass"], "squeeze");
    QVERIFY(QDir(scratch_.path()).entryList({"passlens-*"}).isEmpty());
  }

  void aFaultyCommandIsNamedWithWhatItSaid() {
    const auto errorOf = [&](const char* step) { return batch({"passes", original_, "--step", step}, path_).err; };
    VERIFY_CONTAINS(errorOf("sh -c 'echo no luck >&2; exit 4' {in} {out}"), "exited with status 4: no luck");
    VERIFY_CONTAINS(errorOf("true {in} {out}"), "wrote nothing");
    VERIFY_CONTAINS(errorOf("touch {in} {out}"), "what the command wrote");
    VERIFY_CONTAINS(errorOf("cp {in} there"), "needs {out}");
    VERIFY_CONTAINS(errorOf("optimize=cp {in} {out}"), "is taken");
    QCOMPARE(batch({"bisect", original_, "--step", "no-such-program {in} {out}"}, path_).status, 2);
    QCOMPARE(batch({"bisect", original_, "--then", write("broken.tflite", "no model")}).status, 2);
  }

  void theWindowDiffsRunsAndReloads() {
    showNewWindow();
    open(original_);
    const QString other = write("other.coco", kReordered);
    chooseAndAnswer("Diff with", other);
    QCOMPARE(document().snapshot()->title(), "other.coco");
    QVERIFY(table("differences").isVisible());
    QCOMPARE(table("differences").model()->index(0, 0).data(), "interface");
    press(Qt::Key_R, Qt::ControlModifier);
    QVERIFY(document().lastRun());

    choose({"Tools", "List this step"});
    write("other.coco", views::qt(kOriginal).replace("Tanh", "Abs").toStdString());
    QTRY_COMPARE_WITH_TIMEOUT(table("differences").model()->index(1, 3).data(), "Abs", kPatience);
    settle();
    QCOMPARE(scene().cards[firstCard("Abs")].mark, DiffKind::Added);
    QCOMPARE(scene().cards[firstCard("Tanh")].mark, DiffKind::Removed);
    QVERIFY(!scene().cards[firstCard("Sub")].mark);
    table("differences").selectRow(1);
    QCOMPARE(document().selection().entity, scene().cards[firstCard("Abs")].entity);
  }

  void aTypedCommandIsNotGivenTheNextModel() {
    showNewWindow();
    open(sample("shapes_unoptimised.tflite"));
    chooseAndAnswer("Add a command", optimiser("quantize-weights"));
    QCOMPARE(document().snapshot()->title(), "passlens");
    press(Qt::Key_K, Qt::ControlModifier);
    QVERIFY2(window_->problem().startsWith("The outputs first move at passlens@1"), qPrintable(window_->problem()));
    open(original_);
    QCOMPARE(document().pipeline(), "default");
  }
};

QTEST_MAIN(OutsideStepsTest)
#include "OutsideStepsTest.moc"
