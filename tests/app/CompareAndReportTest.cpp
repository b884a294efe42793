// `compare` and `report`, as a script runs them and in the window.
#include <QtTest>

#include "core/formats/Npy.h"
#include "tests/app/BatchDriver.h"
#include "tests/app/WindowDriver.h"
#include "tests/support/Models.h"
#include "views/compare/HistogramView.h"
#include "views/panels/RunPanel.h"

using namespace passlens;
using test::Json;

namespace {

/// What is wrong with a page that must stand alone; empty if nothing is.
std::string faultOfPage(const std::string& html) {
  for (const char* forbidden : {"<script", "<img", "<link", "src=", "://", "@import"}) {
    if (html.find(forbidden) != std::string::npos) return forbidden;
  }
  const QString page = QString::fromStdString(html);
  if (page.toStdString() != html) return "it is not UTF-8";
  for (const QRegularExpressionMatch& link : QRegularExpression("href=\"#?([^\"]*)\"").globalMatch(page)) {
    if (!page.contains("id=\"" + link.captured(1) + '"')) return "a dead link: " + link.captured(1).toStdString();
  }
  // Without its head, whose elements have no end tags, it is well-formed XML.
  QXmlStreamReader reader("<html>" + page.mid(page.indexOf("<body>")));
  while (!reader.atEnd()) reader.readNext();
  return reader.hasError() ? reader.errorString().toStdString() : "";
}

}  // namespace

class CompareAndReportTest : public QObject, test::BatchDriver, app::WindowDriver {
  Q_OBJECT

  using BatchDriver::sample;

  const QString float_ = sample("shapes_float.tflite");
  const QString int8_ = sample("shapes_int8.tflite");
  const QString bad_ = sample("shapes_int8_bad.tflite");
  const QString picture_ = sample("shapes_input.png");

  QString writeModule(const char* name, const std::string& statements) {
    return write(name, "coco 1\nmodule \"main\" {\n" + statements + "\n}\n");
  }

  /// Three pictures, one of them in a subfolder, and files that are no inputs.
  QString pictures() {
    QDir(scratch_.path()).mkpath("pictures/more");
    const QImage picture(picture_);
    picture.save(file("pictures/a.png"));
    picture.transformed(QTransform().rotate(90)).save(file("pictures/b.PNG"));
    picture.transformed(QTransform().rotate(180)).save(file("pictures/more/c.png"));
    write("pictures/labels.txt", "x");
    write("pictures/._a.png", "x");
    return file("pictures");
  }

  QString cell(int row, int column) { return table("compare-ranking").model()->index(row, column).data().toString(); }
  QString status() { return window_->findChild<QLabel*>("compare-status")->text(); }
  std::int32_t selectedIndex() { return shown()[document().selection().entity.as<Instr>()].origins.front(); }

  void pressButton(const QString& text) {
    for (QToolButton* button : window_->findChild<QWidget*>("compare")->findChildren<QToolButton*>()) {
      if (button->text().startsWith(text)) click(button);
    }
  }

private Q_SLOTS:
  void blamesTheClippedOperator() {
    for (const QStringList& models : {QStringList{float_, bad_}, {bad_, float_}}) {
      for (const QStringList& inputs : {QStringList{"--input", picture_}, {}}) {
        const Outcome outcome = batch(QStringList{"compare", "--json"} + models + inputs);
        QCOMPARE(outcome.status, 1);
        const Json json = outcome.json();
        QCOMPARE(json["tensors"].size(), 12U);
        QCOMPARE(json["worst"]["operator"], 4);
        QCOMPARE(json["worst"]["causes"][0]["kind"], "clipping");
        QCOMPARE(json["tensors"][5]["rank"], 1);
        QCOMPARE(json["tensors"][5]["histogram"]["a"].size(), 64U);
      }
    }
    VERIFY_CONTAINS(batch({"compare", float_, bad_, "--top", "1"}).out, "clipping: ");
  }

  void theStatusSaysWhetherTheSidesAgree() {
    const Outcome same = batch({"compare", int8_, "--against", "reference", "--json"});
    QCOMPARE(same.status, 0);
    QVERIFY(same.json()["worst"].is_null());
    QCOMPARE(batch({"compare", sample("shapes_unoptimised.tflite")}).status, 0);
    QCOMPARE(batch({"compare", float_, "--pipeline", "optimize,quantize-weights"}).status, 1);
    QCOMPARE(batch({"compare", float_, "--pipeline", "quantize-weights,lower", "--base", "quantize-weights"}).status,
             0);
    QCOMPARE(batch({"compare", float_, int8_, "--input", picture_, "--min-sqnr", "20"}).status, 0);
    QCOMPARE(batch({"compare", float_, bad_, "--input", picture_, "--min-sqnr", "20"}).status, 1);

    const QString custom =
        writeModule("custom.coco", "input %x: f32[2]\n%y: f32[2] = Custom{custom_code=\"Mine\"}(%x)\noutput %y");
    QCOMPARE(batch({"compare", custom, custom}).status, 3);
    QCOMPARE(batch({"compare", write("empty.coco", "coco 1\n")}).status, 3);
    QCOMPARE(batch({"compare", float_, custom}).status, 2);
    QCOMPARE(batch({"compare", float_, file("missing.tflite")}).status, 2);
    QCOMPARE(batch({"compare", float_, int8_, "--dump-dir", scratch_.path()}).status, 2);
  }

  void takesAFolderOfInputs() {
    const Json json = batch({"compare", float_, int8_, "--input-dir", pictures(), "--json"}).json();
    QCOMPARE(json["inputs"], 3);
    QCOMPARE(json["outputs"][0]["same_top_class"], 3);

    write("pictures/d.npy", "junk");
    const Outcome broken = batch({"compare", float_, int8_, "--input-dir", file("pictures")});
    QFile::remove(file("pictures/d.npy"));
    QCOMPARE(broken.status, 2);
    VERIFY_CONTAINS(broken.err, "d.npy");
  }

  void takesArraysOfEitherSidesType() {
    QDir(scratch_.path()).mkpath("one");
    const Shape shape{1, 48, 48, 3};
    for (const Tensor& array : {makeTensor(ElementType::Int8, shape, std::vector<std::int8_t>(48 * 48 * 3, 63)),
                                makeTensor(ElementType::Float32, shape, std::vector(48 * 48 * 3, 3.F))}) {
      write("one/input_0.npy", writeNpy(array));
      const Json input = batch({"compare", int8_, float_, "--input-dir", file("one"), "--json"}).json()["tensors"][0];
      // The int8 input ends at 1.
      QVERIFY(std::abs(input["max_error"].get<double>() - (isFloat(array.type) ? 2 : 0)) < 0.01);
    }
  }

  void readsWhatRunDumped() {
    QStringList run{"run",    bad_,           "--pipeline", "none",    "--input",
                    picture_, "--output-dir", file("dump"), "--watch", "image"};
    for (int index = 0; index < 11; ++index) run += {"--watch", QString("#%1").arg(index)};
    QCOMPARE(batch(run).status, 0);
    const Outcome same = batch({"compare", bad_, "--dump-dir", file("dump"), "--json"});
    QCOMPARE(same.status, 0);
    QCOMPARE(same.json()["paired"], 12);
    QCOMPARE(batch({"compare", int8_, "--dump-dir", file("dump")}).status, 1);
  }

  void findsFloat16Overflow() {
    if (batch({"run", float_, "--backend", "vulkan"}).status != 0) QSKIP("there is no Vulkan device");
    const QStringList command{
        "compare", sample("shapes_float_large.tflite"), "--input", picture_, "--backend", "vulkan", "--against", "cpu",
        "--json"};
    QCOMPARE(batch(command).status, 0);
    const Json worst = batch(command + QStringList{"--float16"}).json()["worst"];
    QCOMPARE(worst["operator"], 7);
    QCOMPARE(worst["causes"][0]["kind"], "float16-overflow");
    const QStringList assigned{"compare", float_, "--assign", "3=vulkan", "--float16", "--against", "cpu", "--json"};
    QCOMPARE(batch(assigned).json()["worst"]["operator"], 3);
  }

  void theReportHasEverySection() {
    QCOMPARE(
        batch({"report", sample("shapes_unoptimised.tflite"), bad_, "--input", picture_, "-o", file("r.html")}).status,
        0);
    const std::string html(readFile(path("r.html")).text());
    VERIFY_EMPTY(faultOfPage(html));
    for (const char* part :
         {"The largest own error is that of #23 DepthwiseConv2D", "clipping: ", "class=\"histogram\"", "class=\"card\"",
          "<summary>fuse-activation", "class=\"removed\"", "The cpu arena"}) {
      VERIFY_CONTAINS(html, part);
    }
    QCOMPARE(batch({"report", float_, "-o", float_}).status, 2);
  }

  void theReportKeepsNamesAsText() {
    const QString model =
        write("<b>&.coco",
              "coco 1\ndescription \"</p><script>alert(1)</script>\"\nmodule \"<i>\" {\n"
              "input %x \"\\\"><img \\xff>\": f32[2]\n"
              "%y \"</text></svg><script>\": f32[2] = Custom{custom_code=\"<u>&\"}(%x)\noutput %y\n}");
    QCOMPARE(batch({"report", model, "-o", file("r.html")}).status, 0);
    const std::string html(readFile(path("r.html")).text());
    VERIFY_EMPTY(faultOfPage(html));
    VERIFY_CONTAINS(html, "<h1>&lt;b&gt;&amp;.coco</h1>");
    VERIFY_CONTAINS(html, "The stages could not be compared");
  }

  void theWindowRanksColoursAndReports() {
    showNewWindow();
    open(float_);
    document().offerInput(picture_);
    answerWith(bad_);
    choose({"Tools", "Compare values", "Another model"});
    QCOMPARE(cell(0, 1), "#4");
    QCOMPARE(selectedIndex(), 4);
    QVERIFY(textOf("compare-details").contains("clipping: "));
    const auto* histogram = static_cast<views::HistogramView*>(window_->findChild<QWidget*>("compare-histogram"));
    QVERIFY(histogram->plot().heights[0].back() > 0 && histogram->plot().heights[1].back() == 0);
    const std::vector<float>& heat = canvas().heat().byCard;
    QCOMPARE(std::ranges::max_element(heat) - heat.begin(), scene().cardFor(document().selection().entity));

    QTableView& ranking = table("compare-ranking");
    ranking.sortByColumn(1, Qt::DescendingOrder);
    click(ranking.viewport(), ranking.visualRect(ranking.model()->index(0, 2)).center());
    QCOMPARE(selectedIndex(), 10);
    QVERIFY(textOf("compare-details").contains("#10 SOFTMAX"));

    answerWith(pictures());
    pressButton("Folder of inputs");
    QVERIFY2(status().contains("3 given inputs"), qPrintable(status()));

    answerWith(file("window.html"));
    choose({"Tools", "Save an HTML report"});
    const std::string html(readFile(path("window.html")).text());
    VERIFY_EMPTY(faultOfPage(html));
    VERIFY_CONTAINS(html, "same top class on ");

    open(int8_);
    QCOMPARE(status(), "");
  }

  void theWindowComparesStagesAndBackEnds() {
    showNewWindow();
    open(float_);
    document().setPipeline("quantize-weights,lower");
    settle();
    document().goTo({SIZE_MAX});
    settle();
    choose({"Tools", "Compare values", "The model as opened"});
    QVERIFY2(textOf("compare-details").contains("it rounds both its weights and its input to 8 bits"),
             qPrintable(textOf("compare-details")));
    choose({"Tools", "Compare values", "The reference back end"});
    QVERIFY2(status().contains("B: the same on reference"), qPrintable(status()));

    answerWith(writeModule("other.coco", "input %x: f32[2]\n%y: f32[2] = Neg(%x)\noutput %y"));
    choose({"Tools", "Compare values", "Another model"});
    QVERIFY2(window_->problem().contains("different inputs"), qPrintable(window_->problem()));
  }
};

QTEST_MAIN(CompareAndReportTest)
#include "CompareAndReportTest.moc"
