// What outputs mean, what a model asks of a runtime, and sounds as inputs.
#include <QTemporaryDir>
#include <QTest>
#include <numbers>
#include <random>

#include <flatbuffers/flexbuffers.h>
#include <metadata_generated.h>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/answers/Answer.h"
#include "engine/facts/ArgMeanings.h"
#include "engine/facts/RuntimeNeeds.h"
#include "engine/inputs/Sounds.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace passlens::engine;
namespace meta = wire::meta;

namespace {

constexpr ModuleId kMain{0};
/// The cells of YOLO's three grids over the 64×64 picture of these tests.
constexpr std::int64_t kCells = 64 + 16 + 4;

Tensor floats(const Shape& shape, std::vector<float> values = {}) {
  values.resize(elementCount(shape));
  return makeTensor(ElementType::Float32, shape, values);
}

/// Zeros but for the given rows. With `channelsFirst`, the rows lie along the last axis.
Tensor table(std::int64_t rows, std::int64_t columns, const std::map<std::int64_t, std::vector<float>>& filled,
             bool channelsFirst = false) {
  std::vector<float> values(rows * columns);
  for (const auto& [row, numbers] : filled) {
    for (std::size_t column = 0; column < numbers.size(); ++column)
      values[channelsFirst ? column * rows + row : row * columns + column] = numbers[column];
  }
  return floats(channelsFirst ? Shape{1, columns, rows} : Shape{1, rows, columns}, values);
}

Tensor reshaped(Tensor tensor, const Shape& shape) {
  tensor.shape = shape;
  return tensor;
}

/// A run of a model that takes a picture, and gave these.
FinishedRun runGiving(const std::vector<Tensor>& outputs, const std::string& header = "") {
  std::string text = header + " module { input %picture: f32[1,64,64,3] ";
  for (std::size_t i = 0; i < outputs.size(); ++i)
    text += fmt::format("input %o{0}: {1} output %o{0} ", i, specText(outputs[i]));
  return {.stage = test::parseSound(text + "}"),
          .inputs = {floats({1, 64, 64, 3})},
          .outputs = {outputs.begin(), outputs.end()}};
}

Answer answerTo(const FinishedRun& run, const char* correction = "") {
  return answersOf({&run, 1}, Correction::parse(correction), false)[0];
}

std::string boxesOf(const Answer& answer) {
  return answer.problem + join(answer.findings.detections, "; ", [&](const Detection& each) {
           return fmt::format("{} {:.2f} at {:.2f} {:.2f} {:.2f} {:.2f}", answer.titleOf(each.index), each.score,
                              each.box.left, each.box.top, each.box.right, each.box.bottom);
         });
}

std::string placeOf(const Keypoint& point) { return fmt::format("{:.3f} {:.3f}", point.x, point.y); }

/// The line of the text form that holds such metadata.
using NotesList = std::vector<flatbuffers::Offset<meta::TensorNotes>>;
std::string metadataLine(flatbuffers::FlatBufferBuilder& b, const NotesList& inputs, const NotesList& outputs,
                         const std::vector<flatbuffers::Offset<meta::CustomEntry>>& custom = {}) {
  const std::vector graphs{meta::CreateSubGraphNotesDirect(b, &inputs, &outputs, &custom)};
  b.Finish(meta::CreateModelNotesDirect(b, "Finder", nullptr, nullptr, &graphs), "M001");
  return fmt::format("coco 1\nmetadata \"TFLITE_METADATA\" x\"{}\"\n",
                     hex({reinterpret_cast<const char*>(b.GetBufferPointer()), b.GetSize()}));
}

std::string wavOf(const std::vector<std::int16_t>& samples, std::uint32_t rate, std::uint32_t channels = 1) {
  const auto size = static_cast<std::uint32_t>(2 * samples.size());
  const auto words = [](const std::vector<std::uint32_t>& values) { return std::string(Bytes::copyOf(values).text()); };
  return "RIFF" + words({36 + size}) + "WAVEfmt " +
         words({16, 1 | channels << 16, rate, 2 * rate * channels, 2 * channels | 16 << 16}) + "data" + words({size}) +
         std::string(Bytes::copyOf(samples).text());
}

/// Takes any file that starts with "wide" for a picture of 200×100.
class WideDecoder final : public PictureDecoder {
  class Wide final : public DecodedPicture {
    int width() const override { return 200; }
    int height() const override { return 100; }
    std::vector<std::uint8_t> pixels(int width, int height, int channels, Resizing) const override {
      return std::vector<std::uint8_t>(width * height * channels);
    }
  };

public:
  std::vector<std::string> suffixes() const override { return {}; }
  bool recognises(const Bytes& file) const override { return file.text().starts_with("wide"); }
  std::unique_ptr<DecodedPicture> decode(const Bytes&) const override { return std::make_unique<Wide>(); }
};

}  // namespace

class AnswersTest : public QObject {
  Q_OBJECT

  QTemporaryDir folder_;

  std::filesystem::path write(const char* name, std::string_view content) const {
    const std::filesystem::path file = folder_.filePath(name).toStdString();
    writeFile(file, content);
    return file;
  }

private slots:
  void thePostProcessingOperatorTellsItsOutputsInAnyOrder() {
    flexbuffers::Builder options;
    options.Map([&] {
      for (const char* key : {"max_detections", "num_classes"}) options.Int(key, 2);
      options.Int("max_classes_per_detection", 1);
      for (const char* key : {"nms_score_threshold", "nms_iou_threshold"}) options.Float(key, 0.5);
      for (const char* key : {"x_scale", "y_scale", "w_scale", "h_scale"}) options.Float(key, 1);
    });
    options.Finish();
    const Model model = test::parseSound(fmt::format(
        "module {{ input %e: f32[1,2,4] input %s: f32[1,2,3] object %a: f32[2,4] = [0.5, 0.25, 0.2, 0.1, 0, 0, 1, 1] "
        "%boxes: f32[1,2,4], %b: f32[1,2], %c: f32[1,2], %n: f32[1] = "
        "DetectionPostProcess{{custom_options=x\"{}\"}}(%e, %s, %a) "
        "output %c output %boxes output %n output %b }}",
        hex(Bytes::copyOf(options.GetBuffer()).text())));
    QCOMPARE(join(outputRolesOf(model, kMain), " ", [](const OutputRole& role) { return role.name; }),
             "scores boxes count classes");

    FinishedRun run{.stage = model, .inputs = {floats({1, 2, 4}), floats({1, 2, 3}, {0, 0.1, 0.9})}};
    run.outputs = runStage(model, run.inputs).outputs;
    run.labels.given = {"labels", {"background", "cat", "dog"}};
    const Answer answer = answerTo(run);
    QCOMPARE(boxesOf(answer), "dog 0.90 at 0.20 0.40 0.30 0.60");
    QVERIFY(!answer.meaning.isGuess());
  }

  void listsOfScoresAndClassesAreToldApartByTheirValues() {
    const Tensor boxes = table(3, 4, {{0, {0.1, 0.2, 0.5, 0.6}}, {1, {0, 0, 1, 1}}, {2, {0, 0, 1, 1}}});
    const Answer answer =
        answerTo(runGiving({floats({1, 3}, {7, 1, 1}), floats({1}, {2}), floats({1, 3}, {0.8, 0.2, 0.9}), boxes}));
    QCOMPARE(boxesOf(answer), "class 7 0.80 at 0.20 0.10 0.60 0.50");
    QVERIFY(answer.meaning.isGuess());
  }

  void theMetadataGivesTheOrderAndUnitsOfBoxes() {
    flatbuffers::FlatBufferBuilder b;
    const std::vector<std::uint32_t> index{1, 0, 3, 2};
    const auto content =
        meta::CreateContent(b, meta::Properties::Boxes, meta::CreateBoxesDirect(b, &index, 2, true).Union());
    const std::vector units{
        meta::CreateProcessUnit(b, meta::Processing::Thresholding, meta::CreateThresholding(b, 0.125F).Union())};
    const std::string header = metadataLine(
        b, {},
        {meta::CreateTensorNotesDirect(b, "score", nullptr, 0, &units),
         meta::CreateTensorNotesDirect(b, "location", nullptr, content), meta::CreateTensorNotesDirect(b, "category")});
    const Answer answer = answerTo(
        runGiving({floats({1, 2}, {0.25, 0}), table(2, 4, {{0, {16, 0, 32, 16}}}), floats({1, 2}, {3})}, header));
    QCOMPARE(boxesOf(answer), "class 3 0.25 at 0.00 0.25 0.25 0.75");
    QCOMPARE(answer.meaning.basis, Basis::Metadata);
  }

  void anchorsComeFromTheMetadata() {
    flatbuffers::FlatBufferBuilder inner;
    const std::vector anchors{meta::CreateAnchor(inner, 0, 0, 1, 1), meta::CreateAnchor(inner, 0.5, 0.25, 0.2, 0.1)};
    const auto list = meta::CreateAnchorOptions(inner, meta::CreateAnchorListDirect(inner, &anchors));
    inner.Finish(meta::CreateDetector(inner, list, meta::CreateDecoding(inner, 0, 2, 2, 1, 1, true, true)));
    const std::vector data(inner.GetBufferPointer(), inner.GetBufferPointer() + inner.GetSize());
    flatbuffers::FlatBufferBuilder b;
    const std::string header = metadataLine(b, {}, {}, {meta::CreateCustomEntryDirect(b, "DETECTOR_METADATA", &data)});
    const Answer answer =
        answerTo(runGiving({table(2, 2, {{0, {-9, -9}}, {1, {-9, 9}}}), table(2, 4, {{1, {0, 1, 0, 0}}})}, header));
    QCOMPARE(boxesOf(answer), "class 1 1.00 at 0.50 0.20 0.70 0.30");
    QVERIFY(!answer.meaning.isGuess());
  }

  void rawBoxesGetTheAnchorsThatTheirNumberTells() {
    const auto raw = [](std::int64_t rows, std::int64_t columns) {
      std::map<std::int64_t, std::vector<float>> filled;
      for (std::int64_t row = 1; row < rows; ++row) filled[row] = {-1, -1};
      filled[0] = {0, 0, 8, 8, 16, 0};
      filled[0].resize(columns);
      return filled;
    };
    constexpr std::int64_t kBlaze = 8 * 8 * 2 + 4 * 4 * 6;
    const Answer face = answerTo(runGiving({table(kBlaze, 6, raw(kBlaze, 6)), table(kBlaze, 1, {{0, {0.9}}})}));
    QCOMPARE(boxesOf(face), "class 0 0.90 at 0.00 0.00 0.12 0.12");
    QCOMPARE(placeOf(face.findings.detections[0].points.at(0)), "0.312 0.062");

    constexpr std::int64_t kSsd = 4 * 4 * 3 + (4 + 4) * 6;
    auto encodings = raw(kSsd, 4);
    encodings[0] = {10, 0, 0, 0};
    QCOMPARE(boxesOf(answerTo(runGiving({table(kSsd, 4, encodings), table(kSsd, 3, {{0, {1, 0, 0.7}}})}))),
             "class 1 0.70 at 0.07 0.18 0.18 0.28");
  }

  void eachFormOfYoloIsRecognised() {
    const std::string expected = "class 1 0.80 at 0.25 0.10 0.75 0.40";
    // The second box overlaps the first, and gives way.
    QCOMPARE(boxesOf(answerTo(runGiving({table(
                 kCells, 7, {{3, {0.5, 0.25, 0.5, 0.3, 0.1, 0.8}}, {9, {0.5, 0.26, 0.5, 0.3, 0, 0.7}}}, true)}))),
             expected);
    QCOMPARE(boxesOf(answerTo(runGiving({table(3 * kCells, 8, {{3, {32, 16, 32, 19.2, 0.8, 0.1, 1}}})}))), expected);
    QCOMPARE(boxesOf(answerTo(runGiving({table(30, 6, {{0, {0.25, 0.1, 0.75, 0.4, 0.8, 1}}})}))), expected);

    std::map<std::int64_t, std::vector<float>> rows;
    for (std::int64_t row = 0; row < kCells; ++row) rows[row] = {-0.1, -0.1};
    rows[9] = {3, 1, std::log(4.F), std::log(2.4F), 0.8, 0.1, 1};
    QCOMPARE(boxesOf(answerTo(runGiving({table(kCells, 7, rows)}))), expected);
  }

  void gridsMayHaveOutputsOfTheirOwn() {
    // Every logit is low, but for these in row 1 and column 2 of a grid, from the channel `first`.
    const auto grid = [](std::int64_t side, std::int64_t channels, std::int64_t first = 0,
                         std::vector<float> cell = {}) {
      std::vector<float> values(side * side * channels, -20);
      if (!cell.empty()) std::ranges::copy(cell, values.begin() + (side + 2) * channels + first);
      return floats({1, side, side, channels}, values);
    };
    const auto transposed = [](const Tensor& tensor, std::int64_t each) {
      const std::int64_t cells = tensor.shape[1] * tensor.shape[2];
      const std::int64_t groups = tensor.shape[3] / each;
      std::vector<float> values(tensor.count());
      for (std::int64_t i = 0; i < tensor.count(); ++i)
        values[(i / each % groups * cells + i / tensor.shape[3]) * each + i % each] = tensor.as<float>()[i];
      Shape shape{1, groups, tensor.shape[1], tensor.shape[2]};
      if (each > 1) shape.push_back(each);
      return floats(shape, values);
    };
    // The first anchor of the middle grid is 30×61 pixels.
    const std::vector v5{grid(2, 21), grid(8, 21), grid(4, 21, 0, {0, 0, 0, 0, 20, -20, 0})};
    const std::string anchored = "class 1 0.50 at 0.39 0.00 0.86 0.85";
    QCOMPARE(boxesOf(answerTo(runGiving(v5))), anchored);
    for (const std::int64_t each : {1, 7})
      QCOMPARE(
          boxesOf(answerTo(runGiving({transposed(v5[0], each), transposed(v5[1], each), transposed(v5[2], each)}))),
          anchored);
    QCOMPARE(outputRolesOf(runGiving(v5).stage, kMain).at(2).name, "one grid of a detector");
    const std::string own =
        "anchors=" + write("sizes.npy", writeNpy(floats({9, 2}, std::vector<float>(18, 16)))).string();
    QCOMPARE(boxesOf(answerTo(runGiving(v5), own.c_str())), "class 1 0.50 at 0.50 0.25 0.75 0.50");

    const float half = std::log(0.5F);
    const std::vector small{grid(8, 21), grid(4, 21, 0, {0, 0, half, half, 20, -20, 0}), grid(2, 21)};
    QCOMPARE(boxesOf(answerTo(runGiving(small), "grids=yolov3")), "class 1 0.50 at 0.51 0.14 0.74 0.61");
    QCOMPARE(boxesOf(answerTo(runGiving({grid(8, 25), grid(4, 25, 0, {0.5, 0.5, 0, 0, 20, -20, 0}), grid(2, 25)}))),
             "class 1 0.50 at 0.50 0.25 0.75 0.50");

    // One cell to the left, none up, one to the right and two down.
    std::vector<float> bins(64, -20);
    bins[1] = bins[16] = bins[32 + 1] = bins[48 + 2] = 20;
    const std::string distances = "class 1 0.50 at 0.38 0.38 0.88 0.88";
    QCOMPARE(boxesOf(answerTo(runGiving({grid(8, 3), grid(8, 64), grid(4, 64, 0, bins), grid(4, 3, 1, {0})}))),
             distances);
    bins.insert(bins.end(), {-20, 0});
    QCOMPARE(boxesOf(answerTo(runGiving({grid(8, 144), grid(4, 144, 0, bins)}))), distances);

    std::vector ssd{grid(19, 12, 0, {0, 0, 0, 0}), grid(19, 9, 2, {0})};
    for (const std::int64_t side : {10, 5, 3, 2, 1}) ssd.insert(ssd.end(), {grid(side, 24), grid(side, 18)});
    FinishedRun large = runGiving(ssd);
    large.inputs = {floats({1, 300, 300, 3})};
    QCOMPARE(boxesOf(answerTo(large)), "class 1 0.50 at 0.08 0.03 0.18 0.13");

    QCOMPARE(answerTo(runGiving({grid(8, 96), grid(4, 96), grid(2, 96)})).meaning.grids, Meaning::Grids::None);
    VERIFY_CONTAINS(answerTo(runGiving({table(30, 6, {})}), "boxes,grids=yolov5").problem, "grids over a picture");
  }

  void aPictureFillsABatchWhoseFirstItemAnswers() {
    static const WideDecoder decoder;
    setPictureDecoder(decoder);
    const Model model = test::parseSound("module { input %p: f32[2,64,64,3] input %o: f32[2,30,6] output %o }");
    const InputSource source{.file = write("photograph", "wide")};
    const Tensor batch = loadInput(model, kMain, 0, source);
    QCOMPARE(batch.shape, (Shape{2, 64, 64, 3}));
    QCOMPARE(std::ranges::count(batch.as<float>(), -1.F), batch.count());

    const Tensor rows = table(60, 6, {{0, {0, 0, 0.5, 0.5, 0.8, 1}}, {30, {0.5, 0.5, 1, 1, 0.9, 2}}});
    const Answer answer =
        answerTo({.stage = model, .sources = {source}, .inputs = {batch}, .outputs = {reshaped(rows, {2, 30, 6})}});
    QCOMPARE(boxesOf(answer), "class 1 0.80 at 0.00 0.00 0.50 0.50");
    QCOMPARE(answer.photograph.value().width, 200);
    VERIFY_CONTAINS(answer.notices.at(0), "first of a batch of 2");
  }

  void yoloRowsMayHavePointsOrMasks() {
    const Answer pose = answerTo(runGiving({table(kCells, 56, {{0, {0.5, 0.5, 1, 1, 0.9, 16, 48, 0.6}}}, true)}));
    QCOMPARE(pose.findings.detections.at(0).points.size(), 17);
    QCOMPARE(placeOf(pose.findings.detections[0].points[0]), "0.250 0.750");

    const Tensor prototypes = floats({1, 4, 4, 2}, std::vector<float>(32, 1));
    const Answer cut =
        answerTo(runGiving({table(kCells, 8, {{0, {0.25, 0.5, 0.5, 1, 0, 0.9, 2, -1}}}, true), prototypes}));
    QCOMPARE(boxesOf(cut), "class 1 0.90 at 0.00 0.00 0.50 1.00");
    QCOMPARE(std::ranges::count(cut.findings.mask->classes, 1), 8);
  }

  void suppressionKeepsTheBestAndLeavesNoOverlap() {
    std::mt19937 random(1);
    const auto draw = [&] { return std::uniform_real_distribution(0.2F, 0.4F)(random); };
    const auto overlapOf = [](const Box& a, const Box& b) {
      const Box both{std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
                     std::min(a.bottom, b.bottom)};
      const double shared = std::max(both.width(), 0.0) * std::max(both.height(), 0.0);
      return shared / (a.width() * a.height() + b.width() * b.height() - shared);
    };
    for (int round = 0; round < 20; ++round) {
      std::map<std::int64_t, std::vector<float>> rows;
      for (std::int64_t row = 0; row < kCells; ++row)
        rows[row] = {2 * draw(), 2 * draw(), draw(), draw(), draw(), draw()};
      const FinishedRun run = runGiving({table(kCells, 6, rows, true)});
      const std::vector<Detection> kept = answerTo(run).findings.detections;
      const std::vector<Detection> all = answerTo(run, "overlap=1").findings.detections;
      QVERIFY(kept.size() < all.size());
      for (const Detection& each : all) {
        const bool isKept = std::ranges::count(kept, each.score, &Detection::score) > 0;
        const auto hides = [&](const Detection& other) {
          return other.index == each.index && other.score > each.score && overlapOf(other.box, each.box) > 0.45;
        };
        QCOMPARE(isKept, std::ranges::none_of(kept, hides));
      }
    }
  }

  void masksComeAsClassesScoresOrProbabilities() {
    const auto coverOf = [](const Tensor& output) {
      const Answer answer = answerTo(runGiving({output}));
      return join(answer.classes, " ",
                  [](const RankedClass& each) { return fmt::format("{}:{}", each.index, each.score * 64); });
    };
    std::vector<std::int64_t> classes(64);
    classes[5] = classes[6] = 15;
    QCOMPARE(coverOf(makeTensor(ElementType::Int64, {1, 8, 8}, classes)), "15:2");
    for (const bool channelsFirst : {false, true}) {
      const Tensor scores = table(64, 4, {{5, {0, 0, 1}}, {6, {0, 0, 1}}, {7, {0, 2, 1}}}, channelsFirst);
      QCOMPARE(coverOf(reshaped(scores, channelsFirst ? Shape{1, 4, 8, 8} : Shape{1, 8, 8, 4})), "2:2 1:1");
    }
    QCOMPARE(coverOf(floats({1, 8, 8, 1}, {0.6, 0.4})), "1:1");
  }

  void pointsComeAsListsRowsOrHeatmaps() {
    const auto secondPoint = [](const std::vector<Tensor>& outputs) {
      return placeOf(answerTo(runGiving(outputs)).findings.poses.at(0).at(1));
    };
    QCOMPARE(secondPoint({floats({1, 1, 17, 3}, {0, 0, 0, 0.75, 0.25, 0.9})}), "0.250 0.750");
    QCOMPARE(secondPoint({floats({1, 63}, {9, 9, -3, 16, 48, -5})}), "0.250 0.750");
    QCOMPARE(secondPoint({table(6, 56, {{4, {0, 0, 0, 0.75, 0.25, 0.9}}})}), "0.250 0.750");
    const Tensor heatmaps = reshaped(table(16, 17, {{13, {0, 0.9}}}), {1, 4, 4, 17});
    QCOMPARE(secondPoint({heatmaps}), "0.375 0.875");
    QCOMPARE(secondPoint({heatmaps, reshaped(table(16, 34, {{13, {0, -16}}}), {1, 4, 4, 34})}), "0.333 0.750");
  }

  void otherOutputsAreLeftAlone() {
    const std::vector<float> signs{1, 2, 3, 4, -5, 6, -7, 8};
    for (const Tensor& output : {floats({1, 1000}), floats({1, 64, 64, 3}), floats({1, 2, 2, 96}),
                                 floats({1, 8, 8, 1}, {700}), floats({1, 65, 48}, signs), floats({2, 64, 64, 2})})
      QCOMPARE(nameOf(answerTo(runGiving({output})).meaning.kind), "none");
    const Model features =
        test::parseSound("module { input %x: f32[1,64,64,4] %y: f32[1,64,64,4] = Tanh(%x) output %y }");
    QCOMPARE(outputRolesOf(features, kMain)[0].name, "");
  }

  void aCorrectionOverridesTheGuessAndTheWholeTextRepeatsIt() {
    const FinishedRun run = runGiving({table(kCells, 5, {{0, {0.1, 0.2, 0.3, 0.4, 0.2}}}, true)});
    QCOMPARE(boxesOf(answerTo(run)), "");
    QVERIFY(!answerTo(run, "threshold=0.1").meaning.isCorrected);
    const Answer corrected = answerTo(run, "order=ltwh, threshold=0.1");
    QCOMPARE(boxesOf(corrected), "class 0 0.20 at 0.10 0.20 0.40 0.60");
    QVERIFY(corrected.meaning.isCorrected);
    QCOMPARE(boxesOf(answerTo(run, corrected.meaning.text().c_str())), boxesOf(corrected));
    QCOMPARE(answerTo(run, "none").meaning.kind, AnswerKind::None);

    for (const auto& [text, error] : {std::pair("circles", "neither NAME=VALUE nor one of: none, boxes"),
                                      {"colour=red", "is no setting of boxes"},
                                      {"units=feet", "choose from: shares, pixels"},
                                      {"threshold=nan", "no value for threshold"}})
      VERIFY_CONTAINS(test::errorOf([&, &given = text] { answerTo(run, given); }), error);
    for (const auto& [text, problem] : {std::pair("order=xyxy", "is no order"),
                                        {"scores=4", "there is no output 4"},
                                        {"points=3", "need at least 14"},
                                        {"anchors=ssd", "another number of anchors"}})
      VERIFY_CONTAINS(answerTo(run, text).problem, problem);
  }

  void noReadingOfAnyOutputsGoesAstray() {
    std::mt19937 random(2);
    const auto pick = [&](const auto& list) { return list[random() % std::size(list)]; };
    constexpr std::array<std::int64_t, 10> kExtents{0, 1, 1, 2, 3, 4, 6, 8, 17, kCells};
    constexpr std::array kValues{0.F, 0.7F, 1.F, -3.F, 40.F, 1e30F, NAN, INFINITY};
    for (int round = 0; round < 600; ++round) {
      std::vector<Tensor> outputs(1 + random() % 3);
      for (Tensor& output : outputs) {
        Shape shape(random() % 4);
        for (std::int64_t& extent : shape) extent = pick(kExtents);
        std::vector<float> values(std::min<std::int64_t>(elementCount(shape), 500));
        for (float& value : values) value = pick(kValues);
        output = floats(shape, values);
      }
      Correction correction{static_cast<AnswerKind>(1 + random() % 4)};
      for (const MeaningSetting* setting : settingsOf(*correction.kind)) {
        if (random() % 5 == 0)
          correction.settings[std::string(setting->name)] =
              setting->choices.empty() ? std::to_string(random() % 4) : std::string(pick(setting->choices));
      }
      const FinishedRun run = runGiving(outputs);
      const Answer answer = answersOf({&run, 1}, round % 3 ? correction : Correction(), false)[0];
      for (const Detection& each : answer.findings.detections)
        QVERIFY(each.box.left >= 0 && each.box.right <= 1 && each.box.width() > 0 &&
                each.score >= answer.meaning.threshold);
      if (const std::optional<Mask>& mask = answer.findings.mask)
        QCOMPARE(mask->classes.size(), mask->width * mask->height);
    }
  }

  void placesAreThoseOfThePhotographHoweverItWasResized() {
    static const WideDecoder decoder;
    setPictureDecoder(decoder);
    FinishedRun run = runGiving({table(30, 6, {{0, {0, 0.375, 0.5, 1, 0.8, 1}}})});
    for (const auto& [resizing, place] : {std::pair(Resizing::Stretch, "0.00 0.38 0.50 1.00"),
                                          {Resizing::Crop, "0.25 0.38 0.50 1.00"},
                                          {Resizing::Letterbox, "0.00 0.25 0.50 1.00"}}) {
      run.sources = {{.file = write("photograph", "wide"), .resizing = resizing}};
      QCOMPARE(boxesOf(answerTo(run)), std::string("class 1 0.80 at ") + place);
    }
  }

  void versionsHybridsIslandsAndFlexAreFound() {
    const Model model = test::parseSound(
        "coco 1\nmetadata \"min_runtime_version\" x\"312e352e30\"\nmodule { input %x: f32[1,2] "
        "object %w: i8[2,2] quant(scale=[0.5], zero_point=[0]) = [1, 2, 3, 4] "
        "object %q: i8[1,2] quant(scale=[0.5], zero_point=[0]) object %r: i8[1,2] quant(scale=[0.5], zero_point=[0]) "
        "object %s: i8[1,2] quant(scale=[0.5], zero_point=[0]) "
        "%h: f32[1,2] = FullyConnected(%x, kernel %w, _) version(9) %q = Quantize(%h) %d: f32[1,2] = Dequantize(%q) "
        "%a: f32[1,2] = Sin(%d) %b: f32[1,2] = Cos(%a) %r = Quantize(%b) %c: f32[1,2] = Neg(%a) %s = Quantize(%c) "
        "%t: f32[1,2] = Abs(%d) %u: f32[1,2] = Custom{custom_code=\"FlexTensorListStack\"}(%t) "
        "output %r output %s output %u }");
    const RuntimeNeeds needs = runtimeNeedsOf(model);
    const auto named = [&](const std::vector<Location>& instrs) {
      return join(instrs, " ",
                  [&](const Location& where) { return instrName(model[kMain], where.entity.as<Instr>()); });
    };
    QCOMPARE(needs.leastRuntimeText(), "2.3.0, for FullyConnected v9; the file says 1.5.0");
    QCOMPARE(named(needs.hybrids), "FullyConnected");
    QCOMPARE(join(needs.floatIslands, "; ", named), "Sin Cos Neg");
    QCOMPARE(needs.flex.size(), 1);
    VERIFY_CONTAINS(needs.flex[0].cure, "fixed batch size");
  }

  void aSoundIsCutPaddedMixedAndScaledToItsInput() {
    const auto heard = [&](const char* spec, const std::string& wav) {
      const Model model = test::parseSound(fmt::format("module {{ input %x: {} output %x }}", spec));
      const Tensor tensor = loadInput(model, kMain, 0, {.file = write("a.wav", wav)});
      return specText(tensor) + join(realValues(tensor), "", [](double value) { return fmt::format(" {}", value); });
    };
    const std::vector<std::int16_t> samples{16384, -8192, 0, 8192};
    QCOMPARE(heard("f32[1,3]", wavOf(samples, 8000)), "f32[1,3] 0.5 -0.25 0");
    QCOMPARE(heard("i16[5]", wavOf(samples, 8000)), "i16[5] 16384 -8192 0 8192 0");
    QCOMPARE(heard("f32[1,?]", wavOf(samples, 8000, 2)), "f32[1,2] 0.125 0.125");
    QCOMPARE(heard("f32[2,3]", wavOf(samples, 8000, 2)), "f32[2,3] 0.5 0 0 -0.25 0.25 0");
    VERIFY_CONTAINS(test::errorOf([&] { heard("f32[1,80,300]", wavOf(samples, 8000)); }), "no waveform");
    VERIFY_CONTAINS(test::errorOf([&] { heard("f32[4]", wavOf(samples, 8000).substr(0, 30)); }), "cannot be read");
  }

  void aSoundGetsTheRateThatTheMetadataNames() {
    flatbuffers::FlatBufferBuilder b;
    const auto content = meta::CreateContent(b, meta::Properties::Audio, meta::CreateAudio(b, 16000).Union());
    const Model model = test::parseSound(metadataLine(b, {meta::CreateTensorNotes(b, 0, 0, content)}, {}) +
                                         "module { input %x: f32[400] output %x }");
    const auto tone = [](double hertz, double seconds) { return std::sin(2 * std::numbers::pi * hertz * seconds) / 4; };
    // The higher tone lies above what 16 kHz can hold, and must vanish rather than alias.
    std::vector<std::int16_t> samples(4410);
    for (int i = 0; i < std::ssize(samples); ++i)
      samples[i] = 32768 * (tone(440, i / 44100.0) + tone(12000, i / 44100.0));
    const std::vector<InputSource> sources{{.file = write("tones.wav", wavOf(samples, 44100))}};
    const std::vector<Tensor> inputs = loadInputs(model, kMain, sources);
    for (int i = 20; i < 400; ++i) QVERIFY(std::abs(inputs[0].as<float>()[i] - tone(440, i / 16000.0)) < 1e-3);
    QCOMPARE(soundNotices(model, kMain, sources, inputs).at(0),
             "tones.wav is 0.1 s at 44100 Hz, and the input takes 0.025 s at 16000 Hz");
  }
};

QTEST_GUILESS_MAIN(AnswersTest)
#include "AnswersTest.moc"
