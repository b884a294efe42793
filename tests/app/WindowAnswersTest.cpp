// The answer on the photograph, in the window and from `run`, and what the inspector and `info` tell of a model.
#include <QComboBox>
#include <QMenu>
#include <QPushButton>
#include <QTest>

#include "tests/app/BatchDriver.h"
#include "tests/app/WindowDriver.h"
#include "views/answers/AnswerView.h"

using namespace passlens;
using namespace passlens::app;
using namespace passlens::views;

namespace {

/// Its mask is the pixels that are more red than blue.
constexpr const char* kRedFinder =
    "module { input %x: f32[1,32,32,3] object %w: f32[2,1,1,3] = [0, 0, 1, 1, 0, 0] object %b: f32[2] = [0, 0] "
    "%y: f32[1,32,32,2] = Conv2D{padding=SAME, stride_w=1, stride_h=1}(%x, kernel %w, %b) output %y }";

/// It sees two boxes in any picture.
constexpr const char* kBoxFinder =
    "module { input %x: f32[1,48,48,3] object %k: f32[1,7,6] = [0.25, 0.25, 0.75, 0.5, 0.875, 1, 0, 0, 1, 1, 0.125, 0, "
    "0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] "
    "%y: f32[1,7,6] = Abs(%k) output %y }";

}  // namespace

class WindowAnswersTest : public QObject, WindowDriver, test::BatchDriver {
  Q_OBJECT

  /// Its left quarter is red, and the rest is blue.
  QString photograph() {
    QImage image(160, 80, QImage::Format_RGB32);
    image.fill(Qt::blue);
    QPainter(&image).fillRect(0, 0, 40, 80, Qt::red);
    image.save(file("photograph.png"));
    return file("photograph.png");
  }

  AnswerView& view() { return *static_cast<AnswerView*>(window_->findChild<QWidget*>("answer")); }
  const std::vector<engine::Answer>& answers() { return view().pictures()->answers(); }

  void pick(const char* box, const QString& text) {
    auto* field = window_->findChild<QComboBox*>(box);
    field->setCurrentText(text);
    Q_EMIT field->activated(field->currentIndex());
    settle();
  }

  void showBeside(const QString& start) {
    auto* menu = window_->findChild<QMenu*>("beside-menu");
    Q_EMIT menu->aboutToShow();
    for (QAction* action : menu->actions()) {
      if (action->text().remove('&').startsWith(start)) action->trigger();
    }
    settle();
  }

private slots:
  void init() { showNewWindow(); }
  void cleanup() { window_.reset(); }

  void aDroppedPhotographGetsItsMaskAndRunDrawsTheSame() {
    open(write("red.coco", kRedFinder));
    drop(photograph());
    QTRY_VERIFY(view().isVisible() && view().height() > 300);
    QVERIFY(answers()[0].meaning.isGuess());
    QVERIFY(textOf("results").contains("25.0%"));

    const Outcome run =
        batch({"run", file("red.coco"), "--input", photograph(), "--picture", file("mask.png"), "--json"});
    QCOMPARE(run.status, 0);
    QCOMPARE(run.json()["mask"]["classes"][0]["share"].get<double>(), 0.25);
    const QImage drawn(file("mask.png"));
    QCOMPARE(drawn, QImage::fromData(view().pictures()->png()));
    QCOMPARE(drawn.pixelColor(drawn.width() * 3 / 4, drawn.height() / 2), QColor(Qt::blue));
    QVERIFY(drawn.pixelColor(drawn.width() / 8, drawn.height() / 2) != QColor(Qt::red));
  }

  void aCorrectionRunsNothingAndLastsUntilAnotherModel() {
    open(write("red.coco", kRedFinder));
    drop(photograph());
    const std::shared_ptr<const RunReport> run = document().lastRun();
    pick("meaning-background", "last");
    QVERIFY(textOf("results").contains("75.0%"));
    QCOMPARE(document().lastRun(), run);
    pick("answer-kind", "Boxes");
    QVERIFY(textOf("results").contains("cannot be read as boxes"));
    window_->findChild<QPushButton*>("undo-corrections")->click();
    settle();
    QVERIFY(textOf("results").contains("25.0%"));

    pick("answer-kind", "No overlay");
    drop(photograph());
    QVERIFY(!view().isVisible());
    open(write("boxes.coco", kBoxFinder));
    drop(photograph());
    QCOMPARE(answers()[0].findings.detections.size(), 1);
    pick("meaning-threshold", "0.1");
    QCOMPARE(answers()[0].findings.detections.size(), 2);
  }

  void othersAnswerBesideItAndOneThatFailsIsGivenUp() {
    open(write("red.coco", kRedFinder));
    drop(photograph());
    showBeside("The reference back end");
    answerWith(write("boxes.coco", kBoxFinder));
    showBeside("Another model");
    drop(photograph());
    QCOMPARE(answers().size(), 3);
    QCOMPARE(answers()[1].findings.mask->classes, answers()[0].findings.mask->classes);
    QCOMPARE(answers()[2].findings.detections.size(), 1);

    answerWith(write("junk.tflite", "junk"));
    showBeside("Another model");
    QVERIFY(window_->problem().startsWith("junk.tflite: "));
    QCOMPARE(answers().size(), 3);
    showBeside("Nothing");
    QCOMPARE(answers().size(), 1);
  }

  void runListsDetectionsAndRefusesWhatItCannotDo() {
    const QStringList command{"run", write("boxes.coco", kBoxFinder), "--input", photograph(), "--json"};
    const Outcome run = batch(command + QStringList{"--labels", write("labels.txt", "cat\ndog"), "--beside", "opened",
                                                    "--beside", write("red.coco", kRedFinder)});
    const test::Json found = run.json()["detections"];
    QCOMPARE(found.size(), 1);
    QVERIFY(found[0]["label"] == "dog");
    QVERIFY(found[0]["score"] == 0.875);
    QCOMPARE(found[0]["box"].dump(), "[0.25,0.25,0.75,0.5]");
    QVERIFY(run.json()["meaning"]["guess"] == true);
    QVERIFY(run.json()["beside"][0]["detections"] == found);
    QVERIFY(run.json()["beside"][1]["meaning"]["kind"] == "mask");
    QVERIFY(run.err.find("no output is a row") == std::string::npos);

    for (const QStringList& wrong :
         {QStringList{"--meaning", "scores=3"}, {"--beside", "nothing"}, {"--picture", photograph()}})
      QCOMPARE(batch(command + wrong).status, 2);
  }

  void theInspectorAndInfoTellMeaningsAndVersions() {
    open(write("red.coco", kRedFinder));
    QVERIFY(textOf("inspector").contains("Mask, a guess from the shapes"));
    QVERIFY(textOf("inspector").contains("1.5.0, for Conv2D v1"));
    const test::Json info = batch({"info", file("red.coco"), "--json"}).json();
    QVERIFY(info["least_runtime"] == "1.5.0");
    QVERIFY(info["subgraphs"][0]["outputs"][0]["meaning"]["role"] == "mask");
  }

  void aCastShowsOnlyOptionsThatItHas() {
    for (const auto& [options, areShown] : {std::pair("", false), {"{in_data_type=INT32}", true}}) {
      openText(std::string("module { input %x: i32[2] %y: f32[2] = Cast") + options + "(%x) output %y }");
      selectFirst("Cast");
      QCOMPARE(textOf("inspector").contains("FLOAT32"), areShown);
    }
  }
};

QTEST_MAIN(WindowAnswersTest)
#include "WindowAnswersTest.moc"
