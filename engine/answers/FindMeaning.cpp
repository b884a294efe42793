#include "engine/answers/FindMeaning.h"

#include <algorithm>
#include <cmath>

#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "engine/answers/Anchors.h"
#include "engine/answers/Decoders.h"
#include "engine/answers/Grids.h"

namespace passlens::engine {
namespace {

/// A model with more outputs than this is something else, and is not searched.
constexpr std::size_t kMostSearchedOutputs = 16;
/// Anything smaller has the axes of a picture by chance.
constexpr std::int64_t kSmallestPicture = 32;
constexpr std::int64_t kBodyPoints = 17;
constexpr double kUsualOverlap = 0.45;
constexpr double kYoloThreshold = 0.25;
constexpr double kPointThreshold = 0.3;

/// Quantised probabilities may stray a little beyond 0 and 1.
bool areProbabilities(std::pair<double, double> range) { return range.first > -0.05 && range.second < 1.05; }
/// Boxes that reach beyond the picture have shares above 1.
bool arePixels(std::pair<double, double> range) { return range.second > 4; }

/// Tries each reading on each output, from the surest reading to the vaguest.
class MeaningSearch {
public:
  MeaningSearch(const ModelOutputs& outputs, const Correction& correction) : outputs_(outputs), kind_(correction.kind) {
    const std::optional<PictureAxes>& axes = outputs.picture();
    if (axes && (kind_ || std::min(axes->height, axes->width) >= kSmallestPicture)) picture_ = axes;
    if (const auto named = correction.settings.find("output"); named != correction.settings.end())
      only_ = wholeNumber<std::size_t>(named->second);
  }

  Meaning run() const {
    if (kind_ == AnswerKind::None) return {};
    using Reading = std::optional<Meaning> (MeaningSearch::*)(std::size_t) const;
    constexpr std::array<Reading, 9> kReadings{
        &MeaningSearch::postProcessed, &MeaningSearch::grids,       &MeaningSearch::boxesWithScores,
        &MeaningSearch::severalPoses,  &MeaningSearch::rowsOfBoxes, &MeaningSearch::listOfPoints,
        &MeaningSearch::landmarks,     &MeaningSearch::heatmaps,    &MeaningSearch::mask};
    for (const Reading reading : kReadings) {
      for (std::size_t output = 0; output < outputs_.size() && outputs_.size() <= kMostSearchedOutputs; ++output) {
        const std::optional<Meaning> found = only_.value_or(output) == output ? (this->*reading)(output) : std::nullopt;
        if (found && kind_.value_or(found->kind) == found->kind) return *found;
      }
    }
    return kind_ ? plainMeaning() : Meaning();
  }

private:
  std::int64_t extent(std::size_t output, std::size_t place) const {
    return extentFromEnd(outputs_.shape(output), place);
  }
  bool isTable(std::size_t output) const {
    return outputs_.shape(output).size() >= 2 && outputs_.count(output) == extent(output, 1) * extent(output, 2);
  }
  bool isSoftmax(std::size_t output) const { return outputs_.head(output).kind == OpKind::Softmax; }

  template <class Test>
  std::vector<std::size_t> othersWhere(std::size_t output, Test test) const {
    std::vector<std::size_t> others;
    for (std::size_t other = 0; other < outputs_.size(); ++other) {
      if (other != output && test(other)) others.push_back(other);
    }
    return others;
  }
  template <class Test>
  std::optional<std::size_t> otherWhere(std::size_t output, Test test) const {
    const std::vector<std::size_t> others = othersWhere(output, test);
    return others.empty() ? std::nullopt : std::optional(others[0]);
  }

  /// The user has named a kind that nothing looks like.
  Meaning plainMeaning() const {
    Meaning meaning{.kind = *kind_, .isCorrected = true, .output = only_.value_or(0)};
    if (meaning.output >= outputs_.size()) return meaning;
    const std::size_t output = meaning.output;
    if (kind_ == AnswerKind::Boxes) {
      meaning.overlap = kUsualOverlap;
    } else if (kind_ == AnswerKind::Keypoints) {
      meaning.order = extent(output, 1) == 3 ? "xys" : "xy";
      meaning.points = outputs_.count(output) / meaning.order.size();
    } else {
      meaning.channelsFirst = extent(output, 3) < extent(output, 1);
      meaning.background = Meaning::Background::First;
    }
    return meaning;
  }

  std::optional<Meaning> postProcessed(std::size_t output) const {
    const auto isResult = [this](std::size_t result) {
      return [this, result](std::size_t other) {
        const OutputHead head = outputs_.head(other);
        return head.kind == OpKind::DetectionPostProcess && head.result == result;
      };
    };
    if (!isResult(0)(output)) return std::nullopt;
    const Meaning meaning{.kind = AnswerKind::Boxes,
                          .basis = Basis::Operator,
                          .output = output,
                          .scores = otherWhere(output, isResult(2)),
                          .classes = otherWhere(output, isResult(1)),
                          .count = otherWhere(output, isResult(3)),
                          .order = "tlbr"};
    return meaning.scores ? std::optional(meaning) : std::nullopt;
  }

  /// All outputs together, so the first stands for them.
  std::optional<Meaning> grids(std::size_t output) const {
    if (output > 0 || !picture_) return std::nullopt;
    const Meaning::Grids family = familyOfGrids(outputs_);
    if (family == Meaning::Grids::None || givesFeatures(output)) return std::nullopt;
    Meaning meaning{.kind = AnswerKind::Boxes, .grids = family, .overlap = kUsualOverlap};
    if (family != Meaning::Grids::Ssd) meaning.threshold = kYoloThreshold;
    return meaning;
  }

  /// Boxes in one output, and in others either a score and a class for each, or a score for each of their classes.
  std::optional<Meaning> boxesWithScores(std::size_t output) const {
    const ArgNotes& notes = outputs_.metadata().outputs[output];
    if (!isTable(output) || (!picture_ && notes.boxOrder.empty())) return std::nullopt;
    Meaning meaning{.kind = AnswerKind::Boxes, .output = output};
    meaning.channelsFirst = extent(output, 1) != 4 && extent(output, 2) == 4;
    const std::int64_t rows = extent(output, meaning.channelsFirst ? 1 : 2);
    const std::int64_t width = extent(output, meaning.channelsFirst ? 2 : 1);
    // One box for each picture is a single row of four, which a classifier of four classes has too.
    if (rows < 2 || width < 4) return std::nullopt;
    const bool hasAnchors = findAnchors(meaning, rows, width);
    if (width != 4 && !hasAnchors) return std::nullopt;

    std::vector<std::size_t> lists =
        othersWhere(output, [&](std::size_t other) { return outputs_.count(other) == rows; });
    if (lists.size() >= 2) {
      const auto likelihood = [&](std::size_t other) { return likenessToScores(other, rows); };
      std::ranges::stable_sort(lists, std::greater(), likelihood);
      meaning.scores = lists.front();
      meaning.classes = lists.back();
    } else {
      meaning.scores = otherWhere(output, [&](std::size_t other) {
        return (isTable(other) && (extent(other, 1) == rows || extent(other, 2) == rows)) ||
               outputs_.count(other) == rows;
      });
    }
    if (!meaning.scores) return std::nullopt;
    meaning.count = otherWhere(output, [&](std::size_t other) { return outputs_.count(other) == 1; });
    if (!meaning.count && !meaning.classes) meaning.overlap = meaning.anchors == "blaze" ? 0.3 : kUsualOverlap;
    if (meaning.anchors == "ssd" && outputs_.count(*meaning.scores) > rows)
      meaning.background = Meaning::Background::First;
    if (!hasAnchors && !notes.boxOrder.empty()) {
      meaning.order = notes.boxOrder;
      meaning.inPixels = notes.boxesAreInPixels;
      const bool areNamed = !meaning.classes || outputs_.isNamed(*meaning.scores, {"score", "confidence"});
      if (areNamed) meaning.basis = Basis::Metadata;
    }
    return meaning;
  }

  /// Of two lists with an entry for each box, the one for which this is greater has the scores.
  int likenessToScores(std::size_t output, std::int64_t rows) const {
    if (outputs_.isNamed(output, {"score", "confidence"})) return 2;
    if (outputs_.isNamed(output, {"class", "categor", "label"}) || outputs_.holdsWholeNumbers(output)) return -1;
    if (!outputs_.hasValue(output)) return 0;
    const OutputTable list = outputs_.rowsLike(output, rows, false);
    for (std::int64_t row = 0; row < rows; ++row) {
      if (list.at(row, 0) != std::round(list.at(row, 0))) return 1;
    }
    return 0;
  }

  /// Raw boxes are distances from their anchors, so about half of their numbers are negative.
  bool looksRaw(std::size_t output, bool channelsFirst) const {
    if (!outputs_.hasValue(output)) return true;
    const OutputTable table = outputs_.rowsOf(output, channelsFirst);
    std::int64_t negatives = 0;
    for (std::int64_t row = 0; row < table.rows(); ++row) negatives += (table.at(row, 0) < 0) + (table.at(row, 1) < 0);
    return negatives > table.rows() * 2 / 5;
  }

  bool findAnchors(Meaning& meaning, std::int64_t rows, std::int64_t width) const {
    const std::optional<DecodedMetadata::Detector>& noted = outputs_.metadata().detector;
    const auto fits = [&](std::string_view family) {
      return picture_ && usualAnchors(family, *picture_, rows) && looksRaw(meaning.output, meaning.channelsFirst);
    };
    if (noted && std::ssize(noted->anchors.anchors) == rows && (width == 4 || noted->keypoints > 0)) {
      if (outputs_.isNamed(meaning.output, {"score"})) return false;
      meaning.anchors = "metadata";
      meaning.basis = Basis::Metadata;
      meaning.points = noted->keypoints;
      meaning.squashing = noted->scoresAreLogits ? Meaning::Squashing::Sigmoid : Meaning::Squashing::None;
    } else if (width == 4 && fits("ssd")) {
      meaning.anchors = "ssd";
    } else if (width % 2 == 0 && fits("blaze")) {
      meaning.anchors = "blaze";
      meaning.points = (width - 4) / 2;
    } else {
      return false;
    }
    meaning.order = meaning.anchors == "blaze" ? "xywh" : "yxhw";
    return true;
  }

  /// MoveNet's form for several people: 17 points, and then a box and its score.
  std::optional<Meaning> severalPoses(std::size_t output) const {
    constexpr std::int64_t kMostPeople = 20;
    if (!picture_ || !isTable(output) || extent(output, 1) != 3 * kBodyPoints + 5 || extent(output, 2) > kMostPeople ||
        outputs_.shape(output).size() != 3 || isSoftmax(output)) {
      return std::nullopt;
    }
    return Meaning{.kind = AnswerKind::Keypoints,
                   .output = output,
                   .order = "yxs",
                   .points = kBodyPoints,
                   .threshold = kPointThreshold};
  }

  /// YOLO's forms: each row has a box and its scores.
  std::optional<Meaning> rowsOfBoxes(std::size_t output) const {
    if (!picture_ || !isTable(output) || outputs_.holdsWholeNumbers(output) || isSoftmax(output)) return std::nullopt;
    Meaning meaning{.kind = AnswerKind::Boxes, .output = output, .overlap = kUsualOverlap, .threshold = kYoloThreshold};
    const auto isGrid = [&](std::size_t place) { return boxesPerYoloCell(*picture_, extent(output, place)) > 0; };
    meaning.channelsFirst = isGrid(1) != isGrid(2) ? isGrid(1) : extent(output, 1) > extent(output, 2);
    const std::int64_t rows = extent(output, meaning.channelsFirst ? 1 : 2);
    std::int64_t width = extent(output, meaning.channelsFirst ? 2 : 1);
    meaning.prototypes = otherWhere(output, [&](std::size_t other) {
      return outputs_.shape(other).size() == 4 && prototypeAxes(outputs_, other).channels + 4 < width;
    });
    if (meaning.prototypes) width -= prototypeAxes(outputs_, *meaning.prototypes).channels;
    if (width < 5) return std::nullopt;

    const int perCell = boxesPerYoloCell(*picture_, rows);
    const auto isUsualClassCount = [](std::int64_t classes) { return classes == 80 || classes == 20; };
    if (perCell == 0 && !meaning.channelsFirst && endsInScoreAndClass(output, width)) {
      meaning.columns = Meaning::Columns::ScoreAndClass;
      meaning.overlap = 1;
    } else if (width == 5 + 3 * kBodyPoints && !meaning.prototypes) {
      meaning.points = kBodyPoints;
      width = 5;
    } else if (perCell == 1 && !meaning.channelsFirst && width > 5 && outputs_.hasValue(output) &&
               looksRaw(output, false)) {
      meaning.anchors = "yolox";
      meaning.order = "xywh";
      meaning.columns = Meaning::Columns::Objectness;
    } else if (width > 5 && !isUsualClassCount(width - 4) && (perCell == 3 || isUsualClassCount(width - 5))) {
      meaning.columns = Meaning::Columns::Objectness;
    }
    if (perCell > 0) return meaning;
    // The tokens of a transformer are such a table too.
    const std::int64_t scoresEnd = meaning.columns == Meaning::Columns::ScoreAndClass ? 5 : width;
    const bool isLikely = outputs_.hasValue(output)
                              ? areProbabilities(outputs_.rowsOf(output, meaning.channelsFirst).range(4, scoresEnd))
                              : outputs_.head(output).kind == OpKind::Concatenation;
    return isLikely ? std::optional(meaning) : std::nullopt;
  }

  bool endsInScoreAndClass(std::size_t output, std::int64_t width) const {
    if (width != 6 || !outputs_.hasValue(output)) return width == 6;
    const OutputTable table = outputs_.rowsOf(output, false);
    for (std::int64_t row = 0; row < table.rows(); ++row) {
      if (table.at(row, 5) != std::round(table.at(row, 5))) return false;
    }
    return true;
  }

  std::optional<Meaning> listOfPoints(std::size_t output) const {
    constexpr std::int64_t kFewestPoints = 5;
    constexpr std::int64_t kMostPoints = 1000;
    const std::int64_t numbers = extent(output, 1);
    const std::int64_t points = extent(output, 2);
    if (!picture_ || !isTable(output) || (numbers != 2 && numbers != 3) || points < kFewestPoints ||
        points > kMostPoints || isSoftmax(output)) {
      return std::nullopt;
    }
    const bool hasScores = !outputs_.hasValue(output) || areProbabilities(outputs_.rowsOf(output, false).range(2, 3));
    // MoveNet has an axis for the people, and puts y first.
    const bool isMoveNet = outputs_.shape(output).size() == 4 && points == kBodyPoints;
    return Meaning{.kind = AnswerKind::Keypoints,
                   .output = output,
                   .order = numbers == 2 ? "xy"
                            : !hasScores ? "xyz"
                            : isMoveNet  ? "yxs"
                                         : "xys",
                   .points = static_cast<std::size_t>(points),
                   .threshold = kPointThreshold};
  }

  /// One row with the usual points of a hand, a face or a body.
  std::optional<Meaning> landmarks(std::size_t output) const {
    if (!picture_ || outputs_.count(output) != extent(output, 1) || isSoftmax(output)) return std::nullopt;
    const auto fitting = [&](std::initializer_list<std::size_t> usual,
                             const std::string& order) -> std::optional<Meaning> {
      const std::size_t points = outputs_.count(output) / order.size();
      if (outputs_.count(output) % order.size() != 0 || std::ranges::count(usual, points) == 0) return std::nullopt;
      return Meaning{.kind = AnswerKind::Keypoints,
                     .output = output,
                     .order = order,
                     .points = points,
                     .threshold = kPointThreshold};
    };
    for (const char* order : {"xy", "xyz"}) {
      if (std::optional<Meaning> meaning = fitting({21, 68, 106, 468, 478}, order)) return meaning;
    }
    return fitting({33, 39}, "xyzvp");
  }

  /// Nothing unless the output has the proportions of the picture, and is no finer and at most so much coarser.
  std::optional<PictureAxes> mapOverPicture(std::size_t output, std::int64_t mostStride) const {
    if (!picture_) return std::nullopt;
    for (const bool channelsFirst : {picture_->channelsFirst, !picture_->channelsFirst}) {
      const PictureAxes axes = mapAxes(outputs_.shape(output), channelsFirst);
      const double stride = 1.0 * picture_->height / axes.height;
      if (outputs_.count(output) == axes.height * axes.width * axes.channels && axes.height > 1 && stride >= 1 &&
          stride <= mostStride && std::abs(picture_->width / stride - axes.width) <= 1) {
        return axes;
      }
    }
    return std::nullopt;
  }

  /// An activation or a normalisation gives features, not scores.
  bool givesFeatures(std::size_t output) const {
    const OutputHead head = outputs_.head(output);
    if (head.kind == OpKind::Softmax || head.kind == OpKind::LogSoftmax || head.kind == OpKind::Logistic) return false;
    const OpCategory category = infoOf(head.kind).category;
    return head.isActivated || category == OpCategory::Activation || category == OpCategory::Normalisation ||
           category == OpCategory::Pooling;
  }

  std::optional<Meaning> heatmaps(std::size_t output) const {
    const std::optional<PictureAxes> axes = mapOverPicture(output, 32);
    if (!axes || axes->channels != kBodyPoints || axes->height == picture_->height || isSoftmax(output) ||
        givesFeatures(output)) {
      return std::nullopt;
    }
    const auto isOffsets = [&](std::size_t other) { return outputs_.count(other) == 2 * outputs_.count(output); };
    return Meaning{.kind = AnswerKind::Heatmaps,
                   .output = output,
                   .offsets = otherWhere(output, isOffsets),
                   .channelsFirst = axes->channelsFirst,
                   .threshold = kPointThreshold};
  }

  std::optional<Meaning> mask(std::size_t output) const {
    constexpr std::int64_t kMostClasses = 256;
    const ArgNotes& notes = outputs_.metadata().outputs[output];
    const bool isNoted = notes.content == ArgNotes::Content::Picture && !notes.labelFile.empty();
    const std::optional<PictureAxes> axes = mapOverPicture(output, isNoted ? 32 : 8);
    if (!axes) return std::nullopt;
    if (!isNoted) {
      // Three channels are more often a picture, and one with no negative logits is more often depth.
      const bool isPicture = axes->channels == 3 && !isSoftmax(output);
      const bool isElementwise =
          axes->channels == picture_->channels && infoOf(outputs_.head(output).kind).category == OpCategory::Arithmetic;
      if (axes->channels > kMostClasses || isPicture || isElementwise || givesFeatures(output)) return std::nullopt;
      if (axes->channels == 1 && !outputs_.holdsWholeNumbers(output) && outputs_.hasValue(output)) {
        const std::pair<double, double> range = outputs_.pixelsOf(output, axes->channelsFirst).range(0, 1);
        if (range.first >= 0 && !areProbabilities(range)) return std::nullopt;
      }
    }
    return Meaning{.kind = AnswerKind::Mask,
                   .basis = isNoted ? Basis::Metadata : Basis::Shapes,
                   .output = output,
                   .channelsFirst = axes->channelsFirst,
                   .background = Meaning::Background::First};
  }

  const ModelOutputs& outputs_;
  std::optional<AnswerKind> kind_;
  std::optional<std::size_t> only_;
  std::optional<PictureAxes> picture_;
};

Meaning::Squashing squashingFor(std::pair<double, double> range) {
  return areProbabilities(range) ? Meaning::Squashing::None : Meaning::Squashing::Sigmoid;
}

/// The far corner of a box lies beyond the near one, while a size is often less than a place.
bool areCorners(const OutputTable& boxes) {
  constexpr std::int64_t kAgreementsPerException = 20;
  std::int64_t agreements = 0;
  std::int64_t exceptions = 0;
  for (std::int64_t row = 0; row < boxes.rows(); ++row) {
    agreements += boxes.at(row, 2) > boxes.at(row, 0) && boxes.at(row, 3) > boxes.at(row, 1);
    exceptions += boxes.at(row, 2) < boxes.at(row, 0) || boxes.at(row, 3) < boxes.at(row, 1);
  }
  return agreements > kAgreementsPerException * exceptions;
}

void settleBoxes(const ModelOutputs& outputs, Meaning& meaning) {
  const OutputTable boxes = outputs.rowsOf(meaning.output, meaning.channelsFirst);
  if (boxes.columns() < 4) return;
  if (meaning.anchors == "none" && outputs.metadata().outputs[meaning.output].boxOrder.empty())
    meaning.inPixels = arePixels(boxes.range(0, 4));
  if (meaning.order.empty()) {
    // TensorFlow's detectors put y first and count in shares. PyTorch's put x first.
    const bool isTensorFlow =
        meaning.scores && !meaning.inPixels && outputs.picture() && !outputs.picture()->channelsFirst;
    const bool isFinal = meaning.classes || meaning.columns == Meaning::Columns::ScoreAndClass;
    const bool isYoloGrid = outputs.picture() && boxesPerYoloCell(*outputs.picture(), boxes.rows()) > 0;
    const bool hasCorners = isFinal || ((meaning.scores || !isYoloGrid) && areCorners(boxes));
    meaning.order = meaning.anchors != "none" ? "yxhw" : !hasCorners ? "xywh" : isTensorFlow ? "tlbr" : "ltrb";
  }
  if (meaning.anchors == "metadata") return;
  meaning.squashing = squashingFor(
      meaning.scores ? outputs.rowsLike(*meaning.scores, boxes.rows(), meaning.channelsFirst).range(0, INT64_MAX)
                     : boxes.range(4, 5));
}

void settleGrids(const ModelOutputs& outputs, Meaning& meaning) {
  const bool isSsd = meaning.grids == Meaning::Grids::Ssd;
  meaning.order = isSsd ? "yxhw" : "xywh";
  if (isSsd) {
    meaning.anchors = "ssd";
    meaning.background = Meaning::Background::First;
  }
  meaning.squashing = squashingFor(rangeOfGridScores(outputs, meaning));
}

/// The units, the order of a box's numbers, and whether scores are logits: no shape tells those.
void settleByValues(const ModelOutputs& outputs, Meaning& meaning) {
  if (meaning.basis == Basis::Operator || !outputs.hasValue(meaning.output)) return;
  if (meaning.kind == AnswerKind::Boxes) {
    meaning.grids == Meaning::Grids::None ? settleBoxes(outputs, meaning) : settleGrids(outputs, meaning);
  } else if (meaning.kind == AnswerKind::Keypoints) {
    meaning.inPixels = arePixels(outputs.rowsOf(meaning.output, false).range(0, 2));
  } else if (meaning.kind == AnswerKind::Heatmaps) {
    // Heatmaps that were trained by regression dip a little below 0, and logits go far below.
    const OutputTable maps = outputs.pixelsOf(meaning.output, meaning.channelsFirst);
    if (maps.range(0, maps.columns()).first < -1) meaning.squashing = Meaning::Squashing::Sigmoid;
  } else if (meaning.kind == AnswerKind::Mask && !outputs.holdsWholeNumbers(meaning.output)) {
    const OutputTable pixels = outputs.pixelsOf(meaning.output, meaning.channelsFirst);
    if (pixels.columns() == 1) meaning.squashing = squashingFor(pixels.range(0, 1));
  }
}

}  // namespace

Meaning meaningOf(const ModelOutputs& outputs, const Correction& correction) {
  Meaning meaning = MeaningSearch(outputs, correction).run();
  if (meaning.kind != AnswerKind::None && outputs.size() > 0) {
    const std::size_t scores = std::min(meaning.scores.value_or(meaning.output), outputs.size() - 1);
    meaning.threshold = outputs.metadata().outputs[scores].threshold.value_or(meaning.threshold);
  }
  // The values are read as the user says, and what they suggest does not override the user.
  correction.applyTo(meaning);
  try {
    settleByValues(outputs, meaning);
  } catch (const InvalidInput&) {  // NOLINT(bugprone-empty-catch): decoding meets the same misfit, and reports it.
  }
  correction.applyTo(meaning);
  return meaning;
}

}  // namespace passlens::engine
