// `extract` and `reduce`, as a script would run them.
#include <QtTest>
#include <csignal>

#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "engine/outside/CommandWords.h"
#include "tests/app/BatchDriver.h"
#include "tests/app/PlantedFaults.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace passlens::test;

class ReduceTest : public QObject, BatchDriver {
  Q_OBJECT

  const QStringList withPlugin_{"--load-pass", plugin("WrongPlugin.so")};

  QString writeModel(const std::map<int, std::string>& planted, int length = 240) {
    saveModel(parseSound(chainWith(planted, length)), path("chain.tflite"));
    return file("chain.tflite");
  }

  Outcome reduce(const QString& model, const QStringList& options) {
    return batch(QStringList{"reduce", model, "-o", file("small.tflite"), "--force", "--json"} + options);
  }

  std::string operatorsLeft() { return operatorsOf(loadModel(path("small.tflite"))); }

  /// A test that lists the model's operators in $text, and then does as the script says.
  QString commandFor(const std::string& script) {
    write("test's.sh", "text=$(\"$1\" --batch dump \"$2\") || exit 9\n" + script);
    const std::vector<std::string> words{"/bin/sh", path("test's.sh"), programPath("passlens"), "{model}"};
    return QString::fromStdString(engine::commandText(words));
  }

  static int statusOf(const QString& program, const QStringList& arguments = {}) {
    QProcess process;
    process.start(program, arguments);
    process.waitForFinished();
    return process.exitStatus() == QProcess::NormalExit ? process.exitCode() : -1;
  }

private slots:
  void anExtractedPartRunsOnItsSavedInputs() {
    for (const char* name : {"part.tflite", "part.circle", "part.coco"}) {
      const Outcome saved = batch({"extract", sample("shapes_int8.tflite"), "--ops", "2-4", "--input",
                                   sample("shapes_input.png"), "-o", file(name), "--force", "--json"});
      QVERIFY2(saved.status == 0, saved.err.c_str());
      QCOMPARE(saved.json()["operators"], 3);
      QCOMPARE(batch({"run", file(name), "--input-dir", file("part_data"), "--output-dir", file("again")}).status, 0);
      QCOMPARE(readFile(path("again/output_0.npy")), readFile(path("part_data/output_0.npy")));
    }
    const Outcome again = batch({"extract", sample("shapes_int8.tflite"), "--to", "#1", "-o", file("part.tflite")});
    QCOMPARE(again.status, 2);
    VERIFY_CONTAINS(again.err, "--force");
  }

  void aWrongPassLeavesOneOperatorAndACommandThatShowsIt() {
    const Outcome outcome =
        reduce(writeModel({{150, "Sub(%in, %x)"}}), withPlugin_ + QStringList{"--pipeline", "optimize,commute,lower"});
    QVERIFY2(outcome.status == 0, outcome.err.c_str());
    const Json json = outcome.json();
    QCOMPARE(json["operators_before"], 240);
    QCOMPARE(json["operators"], 1);
    QCOMPARE(json["kept"][0]["origins"][0], 150);
    QVERIFY(json["trials"] <= 6);

    QStringList command;
    for (const std::string word : json["command"]) command += QString::fromStdString(word);
    QCOMPARE(command.at(command.indexOf("--pipeline") + 1), "commute");
    QCOMPARE(statusOf(command.first(), command.mid(1)), 1);
    // The script moves with its files.
    std::filesystem::create_directory(path("it's $here"));
    for (const std::string name : {"small.tflite", "small_data"})
      std::filesystem::rename(path(name.c_str()), path("it's $here") / name);
    QCOMPARE(statusOf(file("it's $here/small_data/reproduce.sh")), 1);
  }

  void aRewriteThatDoesNoHarmInTheModelIsNotTakenForTheFault() {
    const QString model = writeModel({{20, "Sub(%in, %half)"}, {21, "Abs(%in)"}, {200, "Sub(%in, %half)"}});
    QCOMPARE(reduce(model, withPlugin_ + QStringList{"--pipeline", "commute"}).json()["kept"][0]["origins"][0], 200);
  }

  void aLossyPassIsHeldToTheWeightsThatWereBlamed() {
    const QStringList lossy{"--pipeline", "quantize-weights", "--rtol", "1e-3"};
    const Json culprit =
        batch(QStringList{"bisect", sample("shapes_float.tflite"), "--json"} + lossy).json()["culprit"];
    QCOMPARE(reduce(sample("shapes_float.tflite"), lossy).json()["kept"][0]["origins"], culprit["operators"]);
    QCOMPARE(reduce(sample("shapes_float.tflite"), lossy + QStringList{"--any-rewrite"}).json()["operators"], 1);
  }

  void aFaultOfAnOutsideProgramIsReducedThroughItsStep() {
    const std::vector<std::string> words{programPath("passlens"),
                                         "--batch",
                                         "passes",
                                         "{in}",
                                         "-o",
                                         "{out}",
                                         "--pipeline",
                                         "commute",
                                         "--load-pass",
                                         plugin("WrongPlugin.so").toStdString()};
    const QString step = QString::fromStdString("other=" + engine::commandText(words));
    QCOMPARE(reduce(writeModel({{13, "Sub(%in, %x)"}}, 30), {"--step", step}).status, 0);
    QCOMPARE(operatorsLeft(), "Sub");
  }

  void aFaultOfThreeOperatorsKeepsAllThree() {
    const QString model = writeModel({{99, "Neg(%in)"}, {100, "Abs(%in)"}, {101, "Neg(%in)"}});
    QCOMPARE(reduce(model, withPlugin_ + QStringList{"--pipeline", "cancel-negations"}).status, 0);
    QCOMPARE(operatorsLeft(), "Neg Abs Neg");
  }

  void aCrashDoesNotTurnIntoAnotherFailure() {
    // The Floor alone makes the pass throw instead.
    const Outcome outcome = reduce(writeModel({{119, "Ceil(%in)"}, {120, "Floor(%in)"}}),
                                   withPlugin_ + QStringList{"--pipeline", "remove-dead,fragile,lower"});
    QCOMPARE(operatorsLeft(), "Ceil Floor");
    VERIFY_CONTAINS(outcome.json()["failure"].get<std::string>(), "signal 6");
    QCOMPARE(outcome.json()["command"][7], "fragile");
  }

  void aPassThatThrowsIsReducedToo() {
    const Outcome outcome = reduce(writeModel({{77, "Floor(%x)"}}), withPlugin_ + QStringList{"--pipeline", "fragile"});
    QCOMPARE(operatorsLeft(), "Floor");
    VERIFY_CONTAINS(outcome.json()["failure"].get<std::string>(), "has no producer");
  }

  void aFaultInALoopsBodyLeavesTheLoopBehind() {
    const QString model = write("loop.coco", R"(
      module { input %x: f32[1] %y: f32[1] = While{cond_subgraph_index=1, body_subgraph_index=2}(%x) output %y }
      module { input %x: f32[1] object %ten: f32[1] = [10] %size: f32[1] = Abs(%x) %go: bool[1] = Less(%size, %ten)
        output %go }
      module { input %x: f32[1] object %half: f16[1] = [-20] %step: f32[1] = Dequantize(%half)
        %a: f32[1] = Tanh(%x) %y: f32[1] = Sub(%a, %step) output %y })");
    QCOMPARE(reduce(model, withPlugin_ + QStringList{"--pipeline", "commute"}).json()["operators"], 1);
    QCOMPARE(operatorsLeft(), "Sub");
  }

  void backEndsThatRoundDifferentlyLeaveTheOperatorThatDoes() {
    std::string text =
        "input %x: f32[1,256] object %w: f32[8,256] = [0.37, -0.11, 0.93, 0.251, -0.7, ...]\n"
        "%v0: f32[1,256] = Neg(%x)\n";
    for (int i = 1; i < 220; ++i) {
      text += i == 130 ? "%v130: f32[1,8] = FullyConnected(%v129, %w)\n"
                       : fmt::format("%v{}: f32[1,{}] = Neg(%v{})\n", i, i < 130 ? 256 : 8, i - 1);
    }
    const QString model = write("rounds.coco", "module {" + text + "output %v219 }");
    QCOMPARE(reduce(model, {"--against", "reference"}).status, 2);
    const Outcome outcome = reduce(model, {"--against", "reference", "--rtol", "0", "--atol", "0"});
    QVERIFY2(outcome.status == 0, outcome.err.c_str());
    QCOMPARE(operatorsLeft(), "FullyConnected");
    QCOMPARE(statusOf(file("small_data/reproduce.sh")), 1);
  }

  void aUsersCommandFindsOperatorsFarApart() {
    const QString model = writeModel({{3, "Floor(%in)"}, {230, "Ceil(%in)"}});
    const Outcome outcome = reduce(model, {"--test", commandFor("case $text in *Floor*Ceil*) exit 5;; esac")});
    QCOMPARE(operatorsLeft(), "Floor Ceil");
    QVERIFY(outcome.json()["trials"] < 40);
    QCOMPARE(statusOf(file("small_data/reproduce.sh")), 5);
  }

  void anotherMessageIsAnotherFailureUnlessTheUserSaysWhatCounts() {
    const QString model = writeModel({{10, "Floor(%in)"}, {11, "Ceil(%in)"}}, 30);
    const QString command = commandFor(
        "case $text in *Floor*Ceil*) echo bad pair among ${#text} in $2 >&2; exit 1;; "
        "*Floor*) echo bad rounding >&2; exit 1;; esac");
    VERIFY_CONTAINS(reduce(model, {"--test", command}).err, "failed in other ways");
    QCOMPARE(operatorsLeft(), "Floor Ceil");
    reduce(model, {"--test", command, "--match", "bad"});
    QCOMPARE(operatorsLeft(), "Floor");
    reduce(model, {"--test", commandFor("case $text in *Ceil*) exit 0;; esac; exit 1"), "--status", "0"});
    QCOMPARE(operatorsLeft(), "Ceil");
  }

  void aHangIsAFailure() {
    const Outcome outcome =
        reduce(writeModel({}, 4), {"--test", "/bin/sh -c 'exec /bin/sleep 60' {model}", "--timeout", "0.2"});
    QCOMPARE(outcome.json()["operators"], 1);
    VERIFY_CONTAINS(outcome.json()["failure"].get<std::string>(), "ran out of time");
  }

  void aSignalLeavesNoScratchFolderAndNoProcess() {
    const QTemporaryDir temporary;
    // The test, which ignores SIGTERM, leaves the waiting to a process of its own.
    const QString test = commandFor("trap '' TERM; /bin/sleep 600 & echo $! > pid.new; /bin/mv pid.new pid; wait");
    for (const int number : {SIGINT, SIGTERM}) {
      QProcess process;
      process.setEnvironment({"TMPDIR=" + temporary.path()});
      process.setWorkingDirectory(scratch_.path());
      process.setChildProcessModifier([] { std::signal(SIGINT, SIG_DFL); });  // A job in the background ignores it.
      process.start(programPath("passlens").c_str(),
                    {"--batch", "reduce", writeModel({}, 4), "--test", test, "-o", "never.tflite"});
      QTRY_VERIFY_WITH_TIMEOUT(exists(path("pid")), 60'000);
      QVERIFY(!QDir(temporary.path()).isEmpty());
      kill(static_cast<pid_t>(process.processId()), number);
      QVERIFY(process.waitForFinished());
      QCOMPARE(process.exitStatus(), QProcess::CrashExit);
      QVERIFY(QDir(temporary.path()).isEmpty());
      const QString sleeper = QString::fromStdString(std::string(readFile(path("pid")).text())).trimmed();
      QTRY_VERIFY(!QFile::exists("/proc/" + sleeper + "/exe"));
      remove(path("pid"));
    }
  }

  void theBestSoFarIsSavedWhenTheTrialsRunOut() {
    const QString command = commandFor("case $text in *Ceil*) exit 1;; esac");
    const Json json = reduce(writeModel({{5, "Ceil(%in)"}}), {"--test", command, "--max-trials", "3"}).json();
    QCOMPARE(json["minimal"], false);
    QCOMPARE(json["reproduces"], true);
    QCOMPARE(json["operators"], 60);
  }

  void whatCannotBeReducedSaysWhyAndWritesNothing() {
    const QString model = writeModel({}, 5);
    const std::vector<std::pair<QStringList, const char*>> cases{
        {{}, "no pass moves the outputs"},
        {{"--test", "/no/such/program {model}"}, "cannot start"},
        {{"--test", "/bin/false"}, "needs {model}"},
        {{"--test", "/bin/true {model}"}, "nothing to reduce"},
        {{"--test", "/bin/false {model}", "--match", "boom"}, "saying \"boom\""},
        {{"--test", "/bin/false {model} | cat"}, "without a shell"},
        {{"--pipeline", "nonsense"}, "no pass or pipeline"}};
    for (const auto& [options, message] : cases) {
      const Outcome outcome = batch(QStringList{"reduce", model, "-o", file("never.tflite")} + options);
      QCOMPARE(outcome.status, 2);
      VERIFY_CONTAINS(outcome.err, message);
    }
    QVERIFY(!exists(path("never.tflite")) && !exists(path("never_data")));
    VERIFY_CONTAINS(batch({"reduce", model, "-o", model, "--force"}).err, "never replaced");
  }
};

QTEST_GUILESS_MAIN(ReduceTest)
#include "ReduceTest.moc"
