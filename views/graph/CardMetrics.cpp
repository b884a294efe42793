#include "views/graph/CardMetrics.h"

#include <QFontMetricsF>
#include <algorithm>
#include <cmath>

#include "views/Theme.h"
#include "views/graph/Card.h"

namespace passlens::views::metrics {

const QFont& font(Face face) {
  // A font must not be shared between threads that draw.
  thread_local const std::array kFonts{textFont(13, QFont::DemiBold), textFont(11), textFont(10, QFont::Medium)};
  return kFonts[static_cast<std::size_t>(face)];
}

double width(std::string_view text, Face face) {
  using Advances = std::array<double, 256>;
  const auto measure = [](Face measured) {
    const QFontMetricsF fontMetrics(font(measured));
    Advances advances{};  // By byte of UTF-8: a character's first byte stands for all of it.
    for (int byte = ' '; byte < 0x7f; ++byte) advances[byte] = fontMetrics.horizontalAdvance(QChar(byte));
    // Cards that differ only in their numbers get one size, and so share a layout.
    std::fill(advances.begin() + '1', advances.begin() + '9' + 1, advances['0']);
    std::fill(advances.begin() + 0xc0, advances.begin() + 0xe0, advances['+']);
    std::fill(advances.begin() + 0xe0, advances.end(), font(measured).pixelSize());
    return advances;
  };
  static const std::array kAdvances{measure(Face::Title), measure(Face::Body), measure(Face::Small)};
  double sum = 0;
  for (const unsigned char byte : text) sum += kAdvances[static_cast<std::size_t>(face)][byte];
  return sum;
}

QSize sizeOf(const Card& card) {
  constexpr int kGap = 14;
  constexpr int kStep = 16;  // Few distinct widths make for many hits in the layout's cache.
  constexpr double kWidestDetail = 200;
  constexpr double kWidest = 320;
  double content = width(card.title, Face::Title) + kGap + width(card.tag, Face::Small);
  if (!card.badge.empty()) content += width(card.badge, Face::Small) + kGap + kPadding;
  content = std::max(content, std::min(width(card.detail, Face::Body), kWidestDetail));
  for (const CardRow& row : card.rows) {
    content = std::max(content, width(row.key, Face::Body) + kGap + width(row.value, Face::Body));
  }
  const int lines = static_cast<int>(card.rows.size()) + (card.detail.empty() ? 0 : 1);
  return {static_cast<int>(std::ceil(std::min(content + 2 * kPadding + 4, kWidest) / kStep)) * kStep,
          kHeader + (lines ? lines * kRow + 2 * kBodyMargin + lines % 2 : 0)};
}

QRectF rowRect(const Card& card, const QRectF& box, int row) {
  return {box.left(), box.top() + kHeader + kBodyMargin + (row + (card.detail.empty() ? 0 : 1)) * kRow, box.width(),
          kRow};
}

}  // namespace passlens::views::metrics
