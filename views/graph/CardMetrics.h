// How much room a card and its texts take.
#pragma once

#include <QRectF>
#include <string_view>

class QFont;

namespace passlens::views {

struct Card;

namespace metrics {

constexpr int kPadding = 9;
constexpr int kHeader = 26;
constexpr int kRow = 17;
constexpr int kBodyMargin = 4;

enum class Face { Title, Body, Small };
const QFont& font(Face face);
/// A close estimate that needs no text shaping.
double width(std::string_view text, Face face);

QSize sizeOf(const Card& card);
/// Row -1 is the line of detail.
QRectF rowRect(const Card& card, const QRectF& box, int row);

}  // namespace metrics
}  // namespace passlens::views
