#include <QAction>
#include <QLineEdit>
#include <QSemaphore>
#include <QSignalSpy>
#include <QTest>
#include <QXmlStreamReader>

#include "core/formats/ModelFile.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/text/Parser.h"
#include "engine/inspect/StageValues.h"
#include "tests/support/Paths.h"
#include "tests/support/TorchModel.h"
#include "views/Job.h"
#include "views/check/JUnit.h"
#include "views/panels/EntityPages.h"
#include "views/panels/RunPanel.h"
#include "views/pictures/QtPictures.h"
#include "views/text/Wording.h"

using namespace passlens;
using namespace passlens::views;

namespace {

constexpr ModuleId kMain{0};

/// At the last of some stages.
engine::SharedSnapshot snapshotOf(std::initializer_list<Model> stages) {
  auto timeline = std::make_shared<engine::Timeline>();
  for (const Model& stage : stages) timeline->stages.push_back({.model = stage});
  return std::make_shared<engine::Snapshot>(engine::takeSnapshot(timeline, {stages.size() - 1}));
}

}  // namespace

class PanelsTest : public QObject {
  Q_OBJECT

private slots:
  void initTestCase() { installPictureDecoder(); }

  void aJobThatIsDestroyedStopsAndDeliversNothing() {
    bool isDelivered = false;
    QSemaphore started;
    auto job = std::make_unique<Job>(nullptr, "Waiting");
    job->start([&](const std::stop_token& stop) {
      started.release();
      while (!stop.stop_requested()) QThread::msleep(1);
      return [&] { isDelivered = true; };
    });
    started.acquire();
    job.reset();
    QCoreApplication::processEvents();
    QVERIFY(!isDelivered);
  }

  void aFinishMayThrowOrDestroyItsJob() {
    auto job = std::make_unique<Job>(nullptr, "Ending");
    QSignalSpy failures(job.get(), &Job::failed);
    job->start([](const std::stop_token&) { return [] { invalid("too late"); }; });
    QVERIFY(failures.wait());
    QCOMPARE(failures[0][0], "too late");
    QVERIFY(!job->isBusy());
    job->start([&](const std::stop_token&) { return [&] { job.reset(); }; });
    QTRY_VERIFY(!job);
  }

  void theRunPanelAsksForTheInputsOfTheModelAsOpened() {
    const Model two = parseModel("module { input %a: f32[1] input %b: f32[1] %c: f32[1] = Add(%a, %b) output %c }");
    const Model one = parseModel("module { input %a: f32[1] %c: f32[1] = Abs(%a) output %c }");
    QAction action;
    RunPanel panel(&action, &action);
    panel.show(snapshotOf({two, one}));
    QCOMPARE(panel.request().sources.size(), 2);
    panel.show(snapshotOf({one, two}));
    QCOMPARE(panel.request().sources.size(), 1);
  }

  void aCacheIsOneEntryInTheInspectorAndTheRunPanel() {
    const engine::SharedSnapshot snapshot = snapshotOf({parseModel(test::torchDecoderText(8))});
    const QString page = modelPage(*snapshot, kMain, currentTheme());
    QVERIFY(page.contains("8 inputs") && page.contains("8 outputs") && page.contains("logits"));
    QVERIFY(!page.contains("kv_cache_k_3"));

    QAction action;
    RunPanel panel(&action, &action);
    panel.show(snapshot);
    auto* third = panel.findChild<QLineEdit*>("input3");
    QVERIFY(!third->isVisibleTo(&panel));
    panel.findChild<QLineEdit*>("group1")->setText("0");
    third->setText("3.npy");
    QVERIFY(third->isVisibleTo(&panel));
    const std::vector<engine::InputSource> sources = panel.request().sources;
    QVERIFY(!sources[0].isGiven() && sources[8].fill == 0 && !sources[3].fill && sources[3].file == "3.npy");
  }

  void theInspectorAsksNothingOfAModelThatMayBeMalformed() {
    for (const char* shape : {"2,2", "2,3"}) {
      const std::string text = fmt::format("input %x: f32[2,2] %y: f32[{}] = Abs(%x) output %y {}", shape,
                                           shape[2] == '3' ? "%z: f32[2] = Add(%x)" : "");
      const QString page = modelPage(*snapshotOf({parseModel("module { " + text + " }")}), kMain, currentTheme());
      QCOMPARE(page.contains("Since "), shape[2] == '2');
      QVERIFY(page.contains("Abs"));
    }
  }

  void aSignatureThatNamesAMissingInputNamesNoPosition() {
    const Model model = parseModel("signature \"s\" module 0 (\"x\" in7) -> () module { input %a: f32[1] output %a }");
    QVERIFY(engine::inputsNamed(model, kMain, "x").empty());
  }

  void aNormalisationHasOneNumberOrOneForEachChannel() {
    const Model model = loadModel(test::sourcePath("resources/samples/shapes_float.tflite"));
    const auto load = [&](const Normalisation& normalisation) {
      return engine::loadInput(
          model, kMain, 0,
          {.file = test::sourcePath("resources/samples/shapes_input.png"), .normalisation = normalisation});
    };
    QCOMPARE(load({{1, 1, 1}, {2}}).data, load({{1}, {2, 2, 2}}).data);
    QVERIFY_THROWS_EXCEPTION(InvalidInput, load({{1, 2}, {2}}));
  }

  void oneRunGivesTheValuesOfEveryTensor() {
    const Model model = loadModel(test::sourcePath("resources/samples/shapes_int8.tflite"));
    const engine::SharedSnapshot snapshot = snapshotOf({model});
    const auto run = std::make_shared<engine::RunRecord>(engine::RunRecord{.inputs = engine::randomInputsFor(model)});
    engine::StageValues values(snapshot, run);
    QCOMPARE(values.find({kMain, model[kMain].outputs()[0]}).tensor.data,
             engine::runStage(model, run->inputs).outputs[0]->data);

    std::stop_source stop;
    stop.request_stop();  // So another run would throw.
    for (const InstrId instr : model[kMain].program()) {
      const Location result{kMain, objectsWritten(model[kMain], instr)[0]};
      QCOMPARE(values.find({kMain, instr}, stop.get_token()).tensor.data,
               engine::runStage(model, run->inputs, {.watch = {result}}).watched.at(result).data);
    }
  }

  void aRunAtOtherShapesKeepsOnlyTheTensorAskedFor() {
    const Model model = parseModel("module { input %a: f32[?] %b: f32[?] = Abs(%a) %c: f32[?] = Neg(%b) output %c }");
    const Tensor input = makeTensor(ElementType::Float32, {3}, std::vector<float>{-1, 2, -3});
    engine::StageValues values(snapshotOf({model}),
                               std::make_shared<engine::RunRecord>(engine::RunRecord{.inputs = {input}}));
    QCOMPARE(values.find({kMain, InstrId{0}}).tensor.as<float>()[2], 3.F);
    std::stop_source stop;
    stop.request_stop();
    QVERIFY_THROWS_EXCEPTION(Cancelled, values.find({kMain, InstrId{1}}, stop.get_token()));
  }

  void textsLoseTheirMiddleByCharacters() {
    QCOMPARE(shortened("모델모델모델", 6), "모델모델모델");
    QCOMPARE(shortened("가나다라마바사", 6), "가나…라마바사");
    QCOMPARE(shortened("ab" + std::string(1000, '-') + "wxyz", 6), "ab…wxyz");
  }

  void junitXmlHoldsAnyMessage() {
    engine::check::GateResult result;
    result.models.emplace_back().findings.push_back({"<c>", engine::check::Outcome::Failed, "\x1b[31m&\xff\nnext"});
    QXmlStreamReader xml(QByteArray::fromStdString(junitXml(result)));
    while (xml.readNextStartElement() && xml.name() != u"failure") continue;
    QCOMPARE(xml.readElementText(), "\\x1b[31m&\\xff\nnext");
  }
};

QTEST_MAIN(PanelsTest)
#include "PanelsTest.moc"
