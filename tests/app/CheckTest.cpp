// `check`, as a CI job would run it.
#include <QXmlStreamReader>
#include <QtTest>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/support/Error.h"
#include "engine/check/Gate.h"
#include "tests/app/BatchDriver.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace passlens::test;

namespace {

namespace fs = std::filesystem;
namespace check = engine::check;

std::string scaledBy(const char* factor, const char* shape = "[1,4]") {
  return fmt::format("module {{ input %x: f32{1} object %k: f32[] = [{0}] %y: f32{1} = Mul(%x, %k) output %y }}",
                     factor, shape);
}

/// "a.coco: macs golden; b.coco: valid", of the checks that did not pass.
std::string failuresIn(const Json& report) {
  std::string text;
  for (const Json& model : report.at("models")) {
    std::string names;
    for (const Json& check : model["checks"])
      names += check["status"] == "passed" ? "" : " " + check["name"].get<std::string>();
    if (!names.empty()) text += (text.empty() ? "" : "; ") + model["name"].get<std::string>() + ":" + names;
  }
  return text;
}

}  // namespace

class CheckTest : public QObject, BatchDriver {
  Q_OBJECT

  void put(const std::string& name, std::string_view content) {
    create_directories(path(name.c_str()).parent_path());
    write(name.c_str(), content);
  }

  Outcome check(const std::string& rules, const QStringList& more = {}) {
    const QString rulesFile = write("rules.json", R"({"version": 1, "models": ["zoo"])" + rules + "}");
    return batch(QStringList{"check", "--rules", rulesFile, "--json"} + more);
  }

  std::string failures(const std::string& rules) { return failuresIn(check(", " + rules).json()); }

private slots:
  void init() {
    for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(path("")), {})) remove_all(entry);
  }

  void theExamplePassesOnTheSamples() {
    const Outcome outcome = batch({"check", "--rules", sourcePath("examples/check/rules.json").c_str(), "--json"});
    QVERIFY2(outcome.status == 0, outcome.out.c_str());
    QCOMPARE(outcome.json()["passed"], 4);
  }

  void aBadFileFailsAloneAndAnyNameSurvivesInXml() {
    put("zoo/good.coco", scaledBy("2"));
    put("zoo/deep/<&\"\x01\xff>.tflite", "version https://git-lfs");
    put("zoo/.hidden/ignored.tflite", "");
    put("zoo/notes.txt", "");
    fs::create_symlink("nowhere", path("zoo/dangling.circle"));
    const Outcome outcome = check("", {"--junit", file("out/junit.xml")});
    QCOMPARE(outcome.status, 1);
    QCOMPARE(outcome.json()["passed"], 1);
    QCOMPARE(outcome.json()["failed"], 2);

    QXmlStreamReader xml(QByteArray::fromStdString(std::string(readFile(path("out/junit.xml")).text())));
    QStringList seen;
    while (!xml.atEnd()) {
      if (xml.readNext() != QXmlStreamReader::StartElement) continue;
      if (xml.name() == u"testsuites") seen += xml.attributes().value("failures").toString();
      if (xml.name() == u"testcase") seen += xml.attributes().value("classname").toString();
    }
    QVERIFY(!xml.hasError());
    QCOMPARE(seen, (QStringList{"2", "zoo/dangling.circle", "zoo/deep/<&\"\\x01\\xff>.tflite", "zoo/good.coco"}));
  }

  void goldenOutputsAreRecordedOnceAndThenHeldTo() {
    const std::string golden = R"("golden": {"folder": "golden"})";
    put("zoo/m.coco", scaledBy("2"));
    QCOMPARE(failures(golden), "zoo/m.coco: golden");
    QVERIFY(!exists(path("golden")));
    put("golden/zoo/m.coco/mine/input_0.npy", writeNpy(makeTensor<float>(ElementType::Float32, {1, 4}, {1, 2, 3, 4})));
    QCOMPARE(check(", " + golden, {"--record"}).status, 0);
    QCOMPARE(readNpy(readFile(path("golden/zoo/m.coco/mine/output_0.npy"))).as<float>()[3], 8);
    QCOMPARE(failures(golden), "");

    put("zoo/m.coco", scaledBy("2.01"));
    QCOMPARE(check(", " + golden, {"--record"}).status, 1);
    QCOMPARE(check(", " + golden, {file("zoo/../zoo/m.coco")}).json()["models"][0]["name"], "zoo/m.coco");
    QCOMPARE(failures(R"("golden": {"folder": "golden", "rtol": 0.01})"), "");
    QCOMPARE(check(", " + golden, {"--record", "--force"}).status, 0);
    QCOMPARE(failures(golden), "");
  }

  void integersMayDifferOnlyByTheStepsThatAreGiven() {
    put("zoo/m.coco", "module { input %x: i32[2] %y: i32[2] = Neg(%x) output %y }");
    put("g/zoo/m.coco/input_0.npy", writeNpy(makeTensor<std::int32_t>(ElementType::Int32, {2}, {5, 6})));
    put("g/zoo/m.coco/output_0.npy", writeNpy(makeTensor<std::int32_t>(ElementType::Int32, {2}, {-5, -8})));
    QCOMPARE(failures(R"("golden": {"folder": "g", "steps": 1})"), "zoo/m.coco: golden");
    QCOMPARE(failures(R"("golden": {"folder": "g", "steps": 2})"), "");
  }

  void theInterfaceIsThatOfTheBaselineWithTheSameName() {
    for (const char* name : {"zoo/same.coco", "zoo/wider.coco", "zoo/new.coco", "old/same.coco"})
      put(name, scaledBy("2"));
    put("old/wider.coco", scaledBy("2", "[1,3]"));
    QCOMPARE(failures(R"("baseline": "old")"), "zoo/new.coco: interface; zoo/wider.coco: interface");
    QCOMPARE(failures(R"("baseline": "old/same.coco")"), "");
  }

  void operatorsAreAllowedAndDeniedByAnyOfTheirNames() {
    put("zoo/a.coco", scaledBy("2"));
    put("zoo/b.coco", R"(module { input %x: f32[1] %y: f32[1] = Custom{custom_code="FlexOdd"}(%x) output %y })");
    QCOMPARE(failures(R"("operators": {"allow": ["MUL"]})"), "zoo/b.coco: operators");
    QCOMPARE(failures(R"("operators": {"allow": ["Mul", "Custom:FlexOdd"]})"), "");
    QCOMPARE(failures(R"("operators": {"deny": ["Custom:Flex*"]})"), "zoo/b.coco: operators");
    QCOMPARE(failures(R"("operators": {"allow": ["Custom", "Mul"], "deny": ["Mul"]})"), "zoo/a.coco: operators");
    QCOMPARE(failures(R"("run": true, "budgets": {"fallbacks": 0})"), "zoo/b.coco: fallbacks run");
  }

  void eachBudgetHoldsAtItsValueAndFailsBelowIt() {
    put("zoo/m.tflite", readFile(sample("shapes_int8.tflite").toStdString()).text());
    const Json loose = check(R"(, "budgets": {"file_bytes": 1e9, "macs": 1e9, "peak_bytes": 1e9})").json();
    Json exact;
    Json tight;
    for (const Json& finding : loose["models"][0]["checks"]) {
      if (!finding.contains("value")) continue;
      exact[finding["name"].get<std::string>()] = finding["value"];
      tight[finding["name"].get<std::string>()] = finding["value"].get<std::int64_t>() - 1;
    }
    QCOMPARE(exact["macs"], batch({"info", file("zoo/m.tflite"), "--json"}).json()["macs"]);
    QCOMPARE(failures("\"budgets\": " + exact.dump()), "");
    QCOMPARE(failures("\"budgets\": " + tight.dump()), "zoo/m.tflite: file_bytes macs peak_bytes");
  }

  void aPeakThatLeavesOutATensorIsNotJudged() {
    put("zoo/m.coco", "module { input %x: bool[4] %at: i64[?,1] = Where(%x) %y: f32[?,1] = Cast(%at) output %y }");
    QCOMPARE(check(R"(, "budgets": {"peak_bytes": 1e9})").status, 3);
  }

  void aModelThatLitertComputesWronglyFails() {
    put("zoo/m.coco", R"(module {
      input %x: i8[1,2] quant(scale=[0.5], zero_point=[0])
      object %w: i8[1,2] quant(scale=[0.5], zero_point=[0]) = [1, 2]
      %y: i16[1,1] quant(scale=[1], zero_point=[0]) = FullyConnected(%x, %w)
      output %y })");
    QCOMPARE(failures(R"("loads": true)"), "zoo/m.coco: computes");
    QCOMPARE(failures(R"("loads": false)"), "");
  }

  void errorIsMeasuredAgainstTheReferenceAndOverridesPickModels() {
    put("exact.coco", scaledBy("2"));
    put("zoo/near.coco", scaledBy("2.002"));
    put("zoo/far.coco", scaledBy("2.2"));
    const std::string rules = R"("reference": "exact.coco", "budgets": {"max_error": 0.002, "min_sqnr_db": 59})";
    QCOMPARE(failures(rules), "zoo/far.coco: max_error min_sqnr_db");
    QCOMPARE(failures(rules + R"(, "overrides": [{"match": "f*", "budgets": {"max_error": null}}])"),
             "zoo/far.coco: min_sqnr_db");
    VERIFY_CONTAINS(check(R"(, "overrides": [{"match": "typo"}])").err, "matches none");
  }

  void aModelThatHangsOrTakesAllMemoryHarmsNoOther() {
    put("zoo/good.coco", scaledBy("2"));
    put("zoo/endless.coco", R"(
      module { input %x: f32[1] %y: f32[1] = While{cond_subgraph_index=1, body_subgraph_index=2}(%x) output %y }
      module { input %x: f32[1] %go: bool[1] = Equal(%x, %x) output %go }
      module { input %x: f32[1] %y: f32[1] = Neg(%x) output %y })");
    put("zoo/huge.coco", scaledBy("2", "[1000,1000,100]"));
    const Outcome outcome = check(R"(, "run": true, "memory_bytes": 2e8,
                                     "overrides": [{"match": "endless.coco", "timeout_seconds": 2}])");
    QCOMPARE(failuresIn(outcome.json()), "zoo/endless.coco: run; zoo/huge.coco: run");
    VERIFY_CONTAINS(outcome.out, "ran out of time (2 s)");
    VERIFY_CONTAINS(outcome.out, "not enough memory");
  }

  void aCrashIsAnErrorOfThatModel() {
    for (const char* name : {"zoo/a.coco", "zoo/fatal.coco", "zoo/z.coco"}) put(name, scaledBy("2"));
    put("mock", fmt::format("#!/bin/sh\ncase $3 in *fatal.coco) kill -SEGV $$;; esac\nexec '{}' \"$@\"\n",
                            programPath("passlens").string()));
    fs::permissions(path("mock"), fs::perms::owner_all);
    const check::GateResult result = runGate(check::loadRules({}), {.program = path("mock"), .paths = {path("zoo")}});
    QCOMPARE(result.summary(), "2 passed, 0 failed, 1 could not be checked");
    VERIFY_CONTAINS(result.models[1].findings[0].message, "signal 11");
  }

  void shardsCoverEachModelOnceWhereverTheZooLiesAndHoweverItGrows() {
    const auto shardsOf = [&](const char* folder) {
      std::map<std::string, std::vector<int>> shards;
      const std::vector paths{path(folder), path(folder) / "3", path(folder) / "5/model.tflite"};
      for (const check::ListedModel& model : check::listModels(paths, path(folder))) {
        for (int index = 1; index <= 4; ++index) {
          if (check::parseShard(fmt::format("{}/4", index)).takes(model)) shards[model.name].push_back(index);
        }
      }
      return shards;
    };
    for (int i = 0; i < 60; ++i) put(fmt::format("zoo/{}/model.tflite", i), "");
    const auto before = shardsOf("zoo");
    QCOMPARE(before.size(), 60);
    put("zoo/00/model.tflite", "");
    fs::rename(path("zoo"), path("moved"));
    const auto after = shardsOf("moved");
    std::set<int> used;
    for (const auto& [name, shards] : before) {
      QCOMPARE(shards.size(), 1);
      QCOMPARE(after.at(name), shards);
      used.insert(shards[0]);
    }
    QCOMPARE(used.size(), 4);
  }

  void anEmptyShardPassesButFindingNoModelIsAnError() {
    put("zoo/notes.txt", "");
    QCOMPARE(check("").status, 2);
    QCOMPARE(batch({"check", file("missing.tflite")}).status, 2);
    QCOMPARE(batch({"check"}).status, 2);
    put("zoo/m.coco", scaledBy("2"));
    int checked = 0;
    for (const char* shard : {"1/2", "2/2"}) {
      const Outcome outcome = check("", {"--shard", shard});
      QCOMPARE(outcome.status, 0);
      checked += outcome.json()["passed"].get<int>();
    }
    QCOMPARE(checked, 1);
    for (const char* shard : {"0/2", "3/2", "1", "1/0", "a/b"}) QCOMPARE(check("", {"--shard", shard}).status, 2);
    QCOMPARE(check("", {"--record"}).status, 2);
  }

  void faultsOfTheRulesNameTheirKey() {
    const std::vector<std::pair<const char*, const char*>> cases{
        {R"({})", "\"version\" is missing"},
        {R"({"version": 2, "future": 1})", "\"version\" must be 1"},
        {R"({"version": 1, "budgets": {"mac": 1}})", "no key \"budgets.mac\""},
        {R"({"version": 1, "budgets": {"macs": "1"}})", "\"budgets.macs\" must be a whole number"},
        {R"({"version": 1, "budgets": {"macs": -1}})", "\"budgets.macs\""},
        {R"({"version": 1, "models": "zoo"})", "\"models\" must be a list"},
        {R"({"version": 1, "operators": {"deny": ["Mul", "Conv2d"]}})", "\"operators.deny[1]\""},
        {R"({"version": 1, "golden": {"rtol": 1}})", "\"golden.folder\" is missing"},
        {R"({"version": 1, "overrides": [{"match": "*", "run": 1}]})", "\"overrides[0].run\""},
        {R"({"version": 1, "overrides": [{"run": true}]})", "\"overrides[0].match\" is missing"},
        {R"({"version": 1, "pipeline": "nonsense"})", "\"pipeline\""},
        {R"({"version": 1, "run": true, "run": false})", "\"run\" is given twice"},
        {"{\"version\": 1,\n}", "line 2"},
        {"[]", "must be an object"}};
    for (const auto& [text, message] : cases) {
      write("rules.json", text);
      VERIFY_CONTAINS(errorOf([&] { check::loadRules(path("rules.json")); }), message);
    }
    write("rules.json", "\xef\xbb\xbf{\r\n// A remark.\r\n\"version\": 1, \"run\": true}\r\n");
    QVERIFY(check::loadRules(path("rules.json")).common.runs);
  }
};

QTEST_GUILESS_MAIN(CheckTest)
#include "CheckTest.moc"
