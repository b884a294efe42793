#pragma once

#include <QImage>

#include "engine/answers/Answer.h"
#include "views/Theme.h"

class QPainter;

namespace passlens::views {

/// Answers drawn on their photographs, side by side. Any thread may make and paint them.
class AnswerPictures {
public:
  /// There must be at least one.
  explicit AnswerPictures(std::vector<engine::Answer> answers);

  const std::vector<engine::Answer>& answers() const { return answers_; }
  /// Whether they show more than the photograph and a list would.
  bool areWorthShowing() const;

  void paint(QPainter& painter, const QRectF& area, const Theme& theme) const;
  /// As a PNG file. Throws InvalidInput if there is no photograph.
  QByteArray png() const;

private:
  struct Layers {
    QImage photograph;
    QImage mask;
  };

  std::vector<engine::Answer> answers_;
  std::vector<Layers> layers_;
};

QColor colourOfClass(std::int64_t index);

}  // namespace passlens::views
