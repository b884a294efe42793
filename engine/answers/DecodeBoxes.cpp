#include <algorithm>
#include <cmath>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/answers/Anchors.h"
#include "engine/answers/Decoders.h"
#include "engine/answers/Grids.h"

namespace passlens::engine {
namespace {

constexpr std::size_t kMostDetections = 300;

/// The two numbers that a box has along one axis, and where they lie in its row.
class BoxAxis {
public:
  /// `letters` are those of the near edge, the far edge, the centre and the size.
  BoxAxis(std::string_view order, std::string_view letters)
      : near_(order.find(letters[0])),
        far_(order.find(letters[1])),
        centre_(order.find(letters[2])),
        size_(order.find(letters[3])) {
    require(order.size() == 4 && ((has(near_) && has(far_)) || (has(size_) && (has(near_) || has(centre_)))),
            "{} is no order of a box's numbers, as ltrb, tlbr, xywh, yxhw and ltwh are", quote(order));
  }

  /// The centre and the size.
  std::pair<double, double> read(const OutputTable& table, std::int64_t row) const {
    const double size = has(size_) ? table.at(row, size_) : table.at(row, far_) - table.at(row, near_);
    return {has(centre_) ? table.at(row, centre_) : table.at(row, near_) + size / 2, size};
  }

  bool comesBefore(const BoxAxis& other) const {
    return std::min(near_, centre_) < std::min(other.near_, other.centre_);
  }

private:
  static bool has(std::size_t place) { return place != std::string_view::npos; }

  std::size_t near_, far_, centre_, size_;
};

double intersectionOverUnion(const Box& a, const Box& b) {
  const double shared = std::max(0.0, std::min(a.right, b.right) - std::max(a.left, b.left)) *
                        std::max(0.0, std::min(a.bottom, b.bottom) - std::max(a.top, b.top));
  return shared / (a.width() * a.height() + b.width() * b.height() - shared);
}

/// A row is a box, then its scores unless another output has them, then its points, then the weights of its mask.
class BoxDecoder {
public:
  BoxDecoder(const ModelOutputs& outputs, const Meaning& meaning, OutputTable boxes)
      : outputs_(outputs),
        meaning_(meaning),
        boxes_(std::move(boxes)),
        across_(meaning.order, "lrxw"),
        down_(meaning.order, "tbyh"),
        units_(outputs.unitsOf(meaning.inPixels)),
        scores_(beside(meaning.scores)),
        classes_(beside(meaning.classes)) {
    if (boxes_.rows() == 0) return;
    if (meaning.anchors != "none") anchors_ = anchorsFrom(meaning.anchors, outputs, boxes_.rows());
    if (meaning.prototypes) {
      outputs.rowsOf(*meaning.prototypes, false);  // It says so if there is no such output.
      prototypes_ = outputs.pixelsOf(*meaning.prototypes, prototypeAxes(outputs, *meaning.prototypes).channelsFirst);
    }
    pointsEnd_ = boxes_.columns() - (prototypes_ ? prototypes_->columns() : 0);
    const auto points = static_cast<std::int64_t>(meaning.points);
    pointWidth_ = scores_ && pointsEnd_ < 4 + 3 * points ? 2 : 3;
    scoresEnd_ = pointsEnd_ - points * pointWidth_;
    const std::int64_t least = scores_ ? 4 : meaning.columns == Meaning::Columns::Classes ? 5 : 6;
    require(scoresEnd_ >= least, "the rows of output {} have {}, but need at least {}", meaning.output,
            counted(boxes_.columns(), "number"), least + boxes_.columns() - scoresEnd_);
  }

  Findings run() const {
    Findings findings{.classCount = classCount()};
    std::vector<std::int64_t> rows;
    for (auto& [row, detection] : candidates()) {
      const auto hides = [&, &mine = detection](const Detection& better) {
        return better.index == mine.index && intersectionOverUnion(better.box, mine.box) > meaning_.overlap;
      };
      if (meaning_.overlap < 1 && std::ranges::any_of(findings.detections, hides)) continue;
      findings.hasMoreDetections = rows.size() == kMostDetections;
      if (findings.hasMoreDetections) break;
      findings.detections.push_back(std::move(detection));
      rows.push_back(row);
    }
    const bool arePixels = pointsArePixels(rows);
    for (std::size_t i = 0; i < rows.size(); ++i) findings.detections[i].points = pointsIn(rows[i], arePixels);
    if (prototypes_) findings.mask = maskOf(findings.detections, rows);
    return findings;
  }

private:
  std::optional<OutputTable> beside(std::optional<std::size_t> output) const {
    return output ? std::optional(outputs_.rowsLike(*output, boxes_.rows(), meaning_.channelsFirst)) : std::nullopt;
  }

  bool hasClassScores() const { return scores_ ? !classes_ : meaning_.columns != Meaning::Columns::ScoreAndClass; }
  std::int64_t firstScore() const { return scores_ ? 0 : meaning_.columns == Meaning::Columns::Objectness ? 5 : 4; }
  std::int64_t scoreCount() const { return (scores_ ? scores_->columns() : scoresEnd_) - firstScore(); }

  std::optional<std::int64_t> classCount() const {
    if (boxes_.rows() == 0) return std::nullopt;
    if (!hasClassScores()) return outputs_.head(meaning_.output).classes;
    return scoreCount() - (meaning_.background != Meaning::Background::None);
  }

  /// Classes are counted without the background, as TensorFlow Lite's post-processing does.
  OutputTable::Best classIn(std::int64_t row) const {
    const OutputTable& table = scores_ ? *scores_ : boxes_;
    if (!hasClassScores()) {
      const std::optional<std::int32_t> index = classNumber(scores_ ? classes_->at(row, 0) : boxes_.at(row, 5));
      return {index.value_or(0), index ? squashed(table.at(row, firstScore()), meaning_.squashing) : NAN};
    }
    OutputTable::Best best = table.best(row, firstScore(), firstScore() + scoreCount(), meaning_.squashing,
                                        backgroundAmong(scoreCount(), meaning_));
    if (meaning_.background == Meaning::Background::First) best.index = std::max<std::int64_t>(best.index - 1, 0);
    if (!scores_ && meaning_.columns == Meaning::Columns::Objectness)
      best.score *= squashed(boxes_.at(row, 4), meaning_.squashing);
    return best;
  }

  Keypoint placeIn(std::int64_t row, double x, double y, std::pair<double, double> units) const {
    if (!anchors_) return {x / units.first, y / units.second};
    const AnchorSet::Anchor& anchor = anchors_->anchors[row];
    return {anchor.x + x / anchors_->scales[0] * anchor.width, anchor.y + y / anchors_->scales[1] * anchor.height};
  }

  Box boxIn(std::int64_t row) const {
    auto [x, width] = across_.read(boxes_, row);
    auto [y, height] = down_.read(boxes_, row);
    const Keypoint centre = placeIn(row, x, y, units_);
    if (anchors_) {
      const auto factor = [&](double stored) { return anchors_->sizesAreLogarithms ? std::exp(stored) : stored; };
      width = factor(width / anchors_->scales[2]) * anchors_->anchors[row].width;
      height = factor(height / anchors_->scales[3]) * anchors_->anchors[row].height;
    } else {
      width /= units_.first;
      height /= units_.second;
    }
    return {centre.x - width / 2, centre.y - height / 2, centre.x + width / 2, centre.y + height / 2};
  }

  /// The rows that reach the threshold, the best first.
  std::vector<std::pair<std::int64_t, Detection>> candidates() const {
    std::int64_t valid = boxes_.rows();
    if (meaning_.count)
      valid =
          std::min<std::int64_t>(valid, classNumber(outputs_.rowsLike(*meaning_.count, 1, false).at(0, 0)).value_or(0));
    std::vector<std::pair<std::int64_t, Detection>> found;
    for (std::int64_t row = 0; row < valid; ++row) {
      const auto [index, score] = classIn(row);
      if (!(score >= meaning_.threshold)) continue;
      const Box box = boxIn(row);
      if (box.width() > 0 && box.height() > 0 && std::isfinite(box.width() * box.height()))
        found.emplace_back(row, Detection{index, score, box});
    }
    std::ranges::stable_sort(found, std::greater(), [](const auto& each) { return each.second.score; });
    return found;
  }

  /// Some exporters turn a box into shares, and leave its points in pixels.
  bool pointsArePixels(std::span<const std::int64_t> rows) const {
    constexpr double kLargestShare = 4;
    const auto isFar = [&](std::int64_t row) { return boxes_.at(row, scoresEnd_) > kLargestShare; };
    return meaning_.inPixels || (meaning_.points > 0 && !anchors_ && std::ranges::any_of(rows, isFar));
  }

  Pose pointsIn(std::int64_t row, bool arePixels) const {
    const bool isXFirst = across_.comesBefore(down_);
    Pose pose;
    for (std::int64_t column = scoresEnd_; column < pointsEnd_; column += pointWidth_) {
      Keypoint& point = pose.emplace_back(placeIn(row, boxes_.at(row, column + !isXFirst),
                                                  boxes_.at(row, column + isXFirst), outputs_.unitsOf(arePixels)));
      if (pointWidth_ == 3) point.score = squashed(boxes_.at(row, column + 2), meaning_.squashing);
    }
    return pose;
  }

  /// Within its box, a detection has the pixels at which its mix of the prototypes is positive.
  Mask maskOf(std::span<const Detection> detections, std::span<const std::int64_t> rows) const {
    const PictureAxes axes = prototypeAxes(outputs_, *meaning_.prototypes);
    Mask mask{axes.width, axes.height, std::vector(prototypes_->rows(), Mask::kNothing)};
    for (std::int64_t pixel = 0; pixel < prototypes_->rows(); ++pixel) {
      const std::int64_t line = pixel / axes.width;
      const double x = (pixel % axes.width + 0.5) / axes.width;
      const double y = (line + 0.5) / axes.height;
      for (std::size_t i = 0; i < rows.size() && mask.classes[pixel] == Mask::kNothing; ++i) {
        const Box& box = detections[i].box;
        if (x < box.left || x > box.right || y < box.top || y > box.bottom) continue;
        double mix = 0;
        for (std::int64_t k = 0; k < axes.channels; ++k)
          mix += boxes_.at(rows[i], pointsEnd_ + k) * prototypes_->at(pixel, k);
        if (mix > 0) mask.classes[pixel] = static_cast<std::int32_t>(detections[i].index);
      }
    }
    return mask;
  }

  const ModelOutputs& outputs_;
  const Meaning& meaning_;
  OutputTable boxes_;
  BoxAxis across_, down_;
  std::pair<double, double> units_;
  std::optional<OutputTable> scores_, classes_, prototypes_;
  std::optional<AnchorSet> anchors_;
  std::int64_t scoresEnd_ = 0, pointsEnd_ = 0, pointWidth_ = 0;
};

}  // namespace

Findings decodeBoxes(const ModelOutputs& outputs, const Meaning& meaning) {
  if (meaning.grids == Meaning::Grids::None)
    return BoxDecoder(outputs, meaning, outputs.rowsOf(meaning.output, meaning.channelsFirst)).run();
  const JoinedGrids joined = joinGrids(outputs, meaning);
  return BoxDecoder(outputs, joined.meaning, {joined.rows, joined.rows.shape[0], false}).run();
}

}  // namespace passlens::engine
