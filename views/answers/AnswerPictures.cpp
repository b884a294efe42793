#include "views/answers/AnswerPictures.h"

#include <QPainter>
#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/support/Error.h"
#include "views/Png.h"
#include "views/text/Wording.h"

namespace passlens::views {
namespace {

constexpr qreal kTileMargin = 8;
constexpr qreal kCaptionHeight = 18;
constexpr qreal kTagHeight = 17;

/// Half transparent, with a solid outline.
QImage maskImage(const engine::Mask& mask) {
  QImage image(mask.width, mask.height, QImage::Format_ARGB32);
  if (image.isNull()) return image;
  std::map<std::int32_t, QRgb> colours;
  for (int y = 0; y < mask.height; ++y) {
    auto* line = reinterpret_cast<QRgb*>(image.scanLine(y));
    for (int x = 0; x < mask.width; ++x) {
      const auto classAt = [&](std::int64_t column, std::int64_t row) {
        return mask.classes[std::clamp<std::int64_t>(row, 0, mask.height - 1) * mask.width +
                            std::clamp<std::int64_t>(column, 0, mask.width - 1)];
      };
      const std::int32_t own = classAt(x, y);
      const auto [colour, isNew] = colours.try_emplace(own);
      if (isNew) colour->second = colourOfClass(own).rgb();
      const bool isEdge =
          classAt(x - 1, y) != own || classAt(x + 1, y) != own || classAt(x, y - 1) != own || classAt(x, y + 1) != own;
      const QRgb alpha = own == engine::Mask::kNothing ? 0 : isEdge ? 255 : 130;
      line[x] = (colour->second & RGB_MASK) | alpha << 24;
    }
  }
  return image;
}

/// Draws one answer's findings over its photograph.
class FindingsPainter {
public:
  FindingsPainter(QPainter& painter, const engine::Answer& answer, const QRectF& photograph)
      : painter_(painter), answer_(answer), photograph_(photograph) {}

  void paint(const QImage& mask) {
    const engine::Findings& findings = answer_.findings;
    if (findings.mask) painter_.drawImage(rectOf(findings.mask->extent), mask);
    dimWhatWasCropped();
    // The best is drawn last, so that it lies on top.
    for (const engine::Detection& detection : std::views::reverse(findings.detections)) drawDetection(detection);
    for (std::size_t i = 0; i < findings.poses.size(); ++i) drawPose(findings.poses[i], colourOfClass(std::int64_t(i)));
    drawLegend();
  }

private:
  QPointF pointAt(double x, double y) const {
    return photograph_.topLeft() + QPointF(x * photograph_.width(), y * photograph_.height());
  }
  QRectF rectOf(const engine::Box& box) const { return {pointAt(box.left, box.top), pointAt(box.right, box.bottom)}; }

  void dimWhatWasCropped() {
    const QRectF seen = rectOf(answer_.photograph->input) & photograph_;
    for (const QRectF& part : {QRectF(photograph_.topLeft(), QPointF(seen.left(), photograph_.bottom())),
                               QRectF(photograph_.topLeft(), QPointF(photograph_.right(), seen.top())),
                               QRectF(QPointF(seen.right(), photograph_.top()), photograph_.bottomRight()),
                               QRectF(QPointF(photograph_.left(), seen.bottom()), photograph_.bottomRight())}) {
      if (!part.isEmpty()) painter_.fillRect(part, QColor(0, 0, 0, 150));
    }
  }

  /// It is moved as far as it takes to stay on the photograph.
  void drawTag(QPointF corner, const std::string& name, const QString& figure, const QColor& colour) {
    constexpr qreal kPadding = 4;
    constexpr std::size_t kLongestName = 28;
    const QString text = qt(shortened(name, kLongestName)) + " · " + figure;
    const qreal width = painter_.fontMetrics().horizontalAdvance(text) + 2 * kPadding;
    const QRectF tag(std::max(photograph_.left(), std::min(corner.x(), photograph_.right() - width)),
                     std::max(photograph_.top(), corner.y()), width, kTagHeight);
    painter_.fillRect(tag, colour);
    painter_.setPen(qGray(colour.rgb()) > 145 ? Qt::black : Qt::white);
    painter_.drawText(tag, Qt::AlignCenter | Qt::TextSingleLine, text);
  }

  void drawDetection(const engine::Detection& detection) {
    const QColor colour = colourOfClass(detection.index);
    const QRectF box = rectOf(detection.box);
    painter_.setBrush(Qt::NoBrush);
    for (const QPen& pen : {QPen(QColor(0, 0, 0, 110), 4), QPen(colour, 2)}) {
      painter_.setPen(pen);
      painter_.drawRect(box);
    }
    drawPose(detection.points, colour);
    drawTag(box.topLeft() - QPointF(1, kTagHeight), answer_.titleOf(detection.index),
            QString::number(detection.score, 'f', 2), colour);
  }

  /// A point below the threshold is a ring, and its bones are thin and dashed.
  void drawPose(const engine::Pose& pose, const QColor& colour) {
    constexpr std::size_t kManyPoints = 70;
    constexpr double kFar = 100;
    const auto isSure = [&](const engine::Keypoint& point) { return point.reaches(answer_.meaning.threshold); };
    const auto isNear = [](const engine::Keypoint& point) { return std::abs(point.x) + std::abs(point.y) < kFar; };
    for (const auto& [first, second] : engine::bonesOf(pose.size())) {
      const engine::Keypoint& from = pose[first];
      const engine::Keypoint& to = pose[second];
      painter_.setPen(isSure(from) && isSure(to) ? QPen(colour, 2.5) : QPen(colour, 1.2, Qt::DashLine));
      if (isNear(from) && isNear(to)) painter_.drawLine(pointAt(from.x, from.y), pointAt(to.x, to.y));
    }
    const qreal radius = pose.size() > kManyPoints ? 1.3 : 3.5;
    for (const engine::Keypoint& point : pose | std::views::filter(isNear)) {
      painter_.setPen(QPen(isSure(point) ? QColor(Qt::black) : colour, radius / 3.5));
      painter_.setBrush(isSure(point) ? QBrush(colour) : QBrush());
      painter_.drawEllipse(pointAt(point.x, point.y), radius, radius);
    }
  }

  void drawLegend() {
    constexpr std::size_t kMostInLegend = 6;
    const bool isMask = answer_.meaning.kind == engine::AnswerKind::Mask;
    QPointF corner = photograph_.topLeft() + QPointF(4, 4);
    for (const engine::RankedClass& each : answer_.classes | std::views::take(kMostInLegend)) {
      const QString figure =
          isMask ? QString::number(100 * each.score, 'f', 1) + '%' : QString::number(each.score, 'g', 3);
      drawTag(corner, each.label.empty() ? answer_.titleOf(each.index) : each.label, figure,
              isMask ? colourOfClass(each.index) : QColor(255, 255, 255, 220));
      corner.ry() += kTagHeight + 2;
    }
  }

  QPainter& painter_;
  const engine::Answer& answer_;
  QRectF photograph_;
};

}  // namespace

QColor colourOfClass(std::int64_t index) {
  // Steps of the golden angle keep the hues of any few classes apart.
  constexpr std::int64_t kGoldenAngle = 137;
  constexpr std::int64_t kCyan = 180;
  return QColor::fromHsv(static_cast<int>((kCyan + std::abs(index) * kGoldenAngle) % 360), 165, 255);
}

AnswerPictures::AnswerPictures(std::vector<engine::Answer> answers) : answers_(std::move(answers)) {
  for (const engine::Answer& answer : answers_) {
    Layers& layers = layers_.emplace_back();
    if (const std::optional<engine::Photograph>& photo = answer.photograph) {
      layers.photograph =
          QImage(photo->rgb.data(), photo->shownWidth, photo->shownHeight, 3 * photo->shownWidth, QImage::Format_RGB888)
              .convertToFormat(QImage::Format_RGB32);
      if (answer.findings.mask) layers.mask = maskImage(*answer.findings.mask);
    }
  }
}

bool AnswerPictures::areWorthShowing() const {
  return answers_[0].photograph && (answers_.size() > 1 || answers_[0].meaning.kind != engine::AnswerKind::None);
}

void AnswerPictures::paint(QPainter& painter, const QRectF& area, const Theme& theme) const {
  painter.setRenderHints(QPainter::Antialiasing | QPainter::SmoothPixmapTransform);
  const qreal titleHeight = answers_.size() > 1 ? kCaptionHeight + 2 : 0;
  const qreal tileWidth = (area.width() - kTileMargin) / answers_.size();
  for (std::size_t i = 0; i < answers_.size(); ++i) {
    const engine::Answer& answer = answers_[i];
    const QRectF room = QRectF(area.left() + i * tileWidth, area.top(), tileWidth, area.height())
                            .adjusted(kTileMargin, kTileMargin + titleHeight, 0, -kTileMargin - 2 * kCaptionHeight);
    if (room.isEmpty()) return;
    const QImage& photograph = layers_[i].photograph;
    const QSizeF size = QSizeF(photograph.size()).scaled(room.size(), Qt::KeepAspectRatio);
    const QRectF place(room.left() + (room.width() - size.width()) / 2, room.top(), size.width(), size.height());
    const auto caption = [&](qreal top, const std::string& text, const QColor& colour, QFont::Weight weight) {
      painter.setFont(textFont(12, weight));
      painter.setPen(colour);
      painter.drawText(QRectF(room.left(), top, room.width(), kCaptionHeight), Qt::AlignCenter | Qt::TextSingleLine,
                       painter.fontMetrics().elidedText(qt(text), Qt::ElideMiddle, qRound(room.width())));
    };
    const bool hasMeaning = answer.meaning.kind != engine::AnswerKind::None;
    if (titleHeight > 0) caption(room.top() - titleHeight, answer.title, theme.text, QFont::DemiBold);
    caption(place.bottom() + 4, answer.problem.empty() ? capitalised(answer.summary()) : "The outputs do not fit",
            answer.problem.empty() ? theme.text : theme.error, QFont::Normal);
    if (hasMeaning) {
      caption(place.bottom() + 4 + kCaptionHeight, capitalised(answer.meaning.basisText()),
              answer.meaning.isGuess() ? theme.ink(theme.changed) : theme.faintText, QFont::Normal);
    }
    if (photograph.isNull()) continue;
    painter.save();
    painter.setClipRect(place);
    // A painter's own scaling skips pixels when it shrinks a picture by much.
    const QSize pixels = (size * painter.deviceTransform().m11()).toSize();
    painter.drawImage(place, photograph.scaled(pixels, Qt::IgnoreAspectRatio, Qt::SmoothTransformation));
    painter.setFont(textFont(12, QFont::Medium));
    FindingsPainter(painter, answer, place).paint(layers_[i].mask);
    painter.restore();
  }
}

QByteArray AnswerPictures::png() const {
  constexpr qreal kSide = 600;
  constexpr qreal kLeastWidth = 300;
  constexpr qreal kZoom = 1.5;
  require(!layers_[0].photograph.isNull(), "no input is a picture, so there is nothing to draw on");
  const QSizeF photograph = QSizeF(layers_[0].photograph.size()).scaled(kSide, kSide, Qt::KeepAspectRatio);
  const QSizeF size((std::max(photograph.width(), kLeastWidth) + kTileMargin) * answers_.size() + kTileMargin,
                    std::ceil(photograph.height()) + 2 * kTileMargin + 2 * kCaptionHeight +
                        (answers_.size() > 1 ? kCaptionHeight + 2 : 0));
  QImage image((size * kZoom).toSize(), QImage::Format_RGB32);
  image.fill(lightTheme().surface);
  QPainter painter(&image);
  painter.scale(kZoom, kZoom);
  paint(painter, {{}, size}, lightTheme());
  painter.end();
  return encodePng(image);
}

}  // namespace passlens::views
