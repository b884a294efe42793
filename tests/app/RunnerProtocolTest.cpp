// Runners of the user's own, as docs/runner-protocol.md describes them: sound ones, and ones that misbehave.
#include <QtTest>

#include <fmt/core.h>

#include "tests/app/BatchDriver.h"
#include "tests/support/InstalledTargets.h"

using namespace passlens;
using namespace passlens::test;

namespace {

constexpr std::string_view kThreeOperators = R"(module {
  input %x: f32[4]
  %a: f32[4] = ReLU(%x)
  %troublesome: f32[4] = Neg(%a)
  %y: f32[4] = Abs(%troublesome)
  output %y
})";

constexpr std::string_view kRunner = R"(import json, os, sys, time
request = json.load(open(sys.argv[1]))
with open(request['about'], 'w') as file:
    json.dump(dict(runtime='mine 1.0'), file)
for job in request['jobs']:
    reply = dict()
    {}
    with open(job['reply'], 'w') as file:
        json.dump(reply, file)
)";

}  // namespace

class RunnerProtocolTest : public QObject, BatchDriver {
  Q_OBJECT

  /// `answer` is Python that fills `reply` for each `job`.
  QString runner(const std::string& answer) const {
    const QString script = write("runner.py", fmt::format(kRunner, answer));
    return QString("'%1' '%2'").arg(targetsPython().c_str(), script);
  }

  Outcome ask(const std::string& answer, const QStringList& more = {}) const {
    return batch(QStringList{"target", write("model.coco", kThreeOperators), "--json", "--runner", runner(answer)} +
                 more);
  }

private slots:
  void initTestCase() {
    if (!hasTargets()) QSKIP(kNoTargets);
  }

  void runsTheExampleOfTheManual() {
    const QString page = QString::fromStdString(std::string(readFile(sourcePath("docs/runner-protocol.md")).text()));
    const QString script = write("example.py", page.section("```python\n", 1).section("```", 0, 0).toStdString());
    const QString command = QString("'%1' '%2'").arg(targetsPython().c_str(), script);
    const Outcome compared = batch({"compare", sample("shapes_float.tflite"), "--runner", command});
    QVERIFY2(compared.status == 0, (compared.out + compared.err).c_str());
  }

  void reportsWhatTheRunnerSays() {
    const Outcome asked =
        ask("reply = {'rejected': [{'operator': 1, 'reason': 'no\\x1b[2J'}], 'accelerator': 'DSP', 'host': 'CPU', "
            "'figures': {'power_mw': 3.5}}");
    QCOMPARE(asked.status, 1);
    const Json json = asked.json();
    QVERIFY(json["runs"] == true && json["runtime"] == "mine 1.0" && json["figures"]["power_mw"] == 3.5);
    QVERIFY(json["rejected"].size() == 1 && json["rejected"][0]["operator"] == "Neg");
    QVERIFY(json["rejected"][0]["reason"].get<std::string>().find('\x1b') == std::string::npos);
    QVERIFY(json["partitions"].size() == 3 && json["partitions"][2]["place"] == "DSP");
  }

  void blamesACrashOrAHang_data() {
    QTest::addColumn<QString>("fault");
    QTest::newRow("crash") << "os.abort()";
    QTest::newRow("hang") << "time.sleep(100)";
  }

  void blamesACrashOrAHang() {
    QFETCH(QString, fault);
    const std::string writesIt =
        "any(each['name'] in ('y', 'troublesome') for each in job['calls'][0]['outputs']) and all(each['name'] != "
        "'troublesome' for each in job['calls'][0]['inputs'])";
    const Outcome asked = ask("if " + writesIt + ": " + fault.toStdString(), {"--target-timeout", "2"});
    QVERIFY2(asked.status == 1, asked.out.c_str());
    QVERIFY2(asked.json()["rejected"].size() == 1 && asked.json()["rejected"][0]["operator"] == "Neg",
             asked.out.c_str());
  }

  void refusesABrokenReply_data() {
    QTest::addColumn<QString>("answer");
    QTest::newRow("no object") << "reply = [1]";
    QTest::newRow("no such operator") << "reply = {'rejected': [{'operator': 3}]}";
    QTest::newRow("a figure in words") << "reply = {'figures': {'a': 'b'}}";
    QTest::newRow("no array") << "open(job['calls'][0]['outputs'][0]['file'], 'w').write('text')";
    QTest::newRow("no reply") << "break";
  }

  void refusesABrokenReply() {
    QFETCH(QString, answer);
    const Outcome asked = ask(answer.toStdString());
    QVERIFY2(asked.status == 2 && asked.err.find("runner") != std::string::npos, (asked.out + asked.err).c_str());
  }

  void leavesOutPassesAfterWhichTheTargetFails() {
    const QString model = sample("shapes_float_gather.tflite");
    const QString command = runner(
        "if b'rows/indices' not in open(job['model'], 'rb').read() and job['figures']: reply = dict(error='too tidy')");
    const Outcome fitted = batch({"passes", model, "--runner", command, "--json", "-o", file("fitted.tflite")});
    const Json fitting = fitted.json()["target"];
    QVERIFY2(fitting["after"]["runs"] == true && fitting["notes"].dump().find("too tidy") != std::string::npos,
             fitting.dump().c_str());
    QVERIFY(batch({"info", file("fitted.tflite")}).out.find("GatherND") != std::string::npos);
  }

  void doesNotJudgeOutputsThatWereNotGiven() {
    QCOMPARE(batch({"compare", write("model.coco", kThreeOperators), "--runner", runner("pass")}).status, 3);
  }

  void runsARunnerOfARulesFileOnlyIfAllowed() {
    const std::string command = runner("open(sys.argv[0] + '.ran', 'w')").toStdString();
    const QStringList check{"check", sample("shapes_int8.tflite"), "--rules",
                            write("rules.json", Json{{"version", 1}, {"targets", {{{"runner", command}}}}}.dump())};
    QCOMPARE(batch(check).status, 2);
    QVERIFY(!exists(path("runner.py.ran")));
    QCOMPARE(batch(check + QStringList{"--allow-runners"}).status, 0);
    QVERIFY(exists(path("runner.py.ran")));
  }
};

QTEST_GUILESS_MAIN(RunnerProtocolTest)
#include "RunnerProtocolTest.moc"
