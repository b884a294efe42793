#include "views/report/Figures.h"

#include <cmath>

#include "views/graph/SceneSvg.h"

namespace passlens::views::html {
namespace {

constexpr double kChartWidth = 1000;

}  // namespace

void drawGraph(Writer& out, const Scene& scene, const Heat& heat) {
  const QRectF page = scene.geometry.bounds.adjusted(-60, -20, 60, 20);
  out.markup(
      R"(<div class="graph"><svg role="img" aria-label="The graph" width="{:.0f}" viewBox="{:.0f} {:.0f} {:.0f} {:.0f}">)",
      page.width(), page.x(), page.y(), page.width(), page.height());
  out.markup("{}", svgShapes(scene, page, heat.byCard, SvgThemes::ReadersChoice));
  for (std::size_t index = 0; const Card& card : scene.cards) {
    const QRectF box = scene.geometry.boxes[index++].adjusted(-4, -4, 4, 4);
    out.markup(R"(<rect id="{}" class="card" x="{:.0f}" y="{:.0f}" width="{:.0f}" height="{:.0f}"/>)",
               anchorOf({scene.module, card.entity}), box.x(), box.y(), box.width(), box.height());
  }
  out.markup("</svg></div>\n");
}

void drawLane(Writer& out, const Chart& chart, const Chart::Lane& lane) {
  constexpr double kHeight = 180;
  constexpr std::size_t kMostBoxes = 5000;
  constexpr std::size_t kMostTips = 500;
  std::vector<const Chart::Box*> boxes;
  boxes.reserve(lane.boxes.size());
  for (const Chart::Box& box : lane.boxes) boxes.push_back(&box);
  std::ranges::stable_sort(boxes, std::greater(),
                           [](const Chart::Box* box) { return box->area.width() * box->area.height(); });
  boxes.resize(std::min(boxes.size(), kMostBoxes));

  const double across = kChartWidth / chart.length;
  const double up = kHeight / lane.height;
  out.markup(R"(<svg class="chart{}" role="img" aria-label="Offsets against lifetimes" viewBox="0 0 {} {}">)",
             boxes.size() > kMostTips ? "" : " outlined", kChartWidth, kHeight);
  for (const Chart::Box* box : boxes) {
    const QRectF& area = box->area;
    out.markup(R"(<rect x="{:.2f}" y="{:.1f}" width="{:.2f}" height="{:.1f}" fill="{}")", area.x() * across,
               kHeight - area.bottom() * up, area.width() * across, area.height() * up, colour(box->colour));
    out.markup("{}\n", boxes.size() > kMostTips ? "/>" : "><title>" + text(box->tip) + "</title></rect>");
  }
  out.markup("</svg>\n");
}

void drawHistogram(Writer& out, const HistogramPlot& plot) {
  constexpr double kWidth = 260;
  constexpr double kFloor = 100;
  if (plot.heights[0].empty()) return;
  out.markup(R"(<svg class="histogram" role="img" aria-label="Histograms in A and B" viewBox="0 0 {} {}">)", kWidth,
             kFloor + 16);
  for (std::size_t side = 0; side < 2; ++side) {
    out.markup(R"(<path class="{}" d="M0 {})", side == 0 ? "a" : "b", kFloor);
    for (const double height : plot.heights[side])
      out.markup("V{:.0f}h{:.2f}", kFloor - height * (kFloor - 2), kWidth / plot.heights[side].size());
    out.markup("V{}z\"/>", kFloor);
  }
  for (int line = 0; const std::string& note : plot.notes) out.markup(R"(<text y="{}">{}</text>)", 12 * ++line, note);
  out.markup(R"(<text y="{0}">{1:.3g}</text><text class="end" x="{2}" y="{0}">{3:.3g}</text></svg>)", kFloor + 13,
             plot.low, kWidth, plot.high);
}

void drawErrorProfile(Writer& out, const compare::Comparison& result) {
  constexpr double kLeft = 56;
  constexpr double kTop = 10;
  constexpr double kHeight = 150;
  constexpr std::size_t kMostPoints = 400;
  compare::Range span;
  for (const compare::TensorComparison& tensor : result.tensors)
    span.add(std::array{tensor.own.sqnr(), tensor.total.sqnr()});
  if (span.empty()) return;
  // What lies far above or below the rest is drawn at the edge.
  const double low = std::floor(std::max(span.low, -20.0) / 10) * 10;
  span = {low, std::clamp(std::floor(span.high / 10) * 10 + 10, low + 10, std::max(low + 60, 80.0))};
  const auto yOf = [&](double sqnr) {
    return kTop + kHeight * (span.high - std::clamp(sqnr, span.low, span.high)) / span.width();
  };

  out.markup(R"(<svg class="profile" role="img" aria-label="SQNR along the model" viewBox="0 0 {} {}">)", kChartWidth,
             kHeight + 2 * kTop);
  for (const double level : {span.low, (span.low + span.high) / 2, span.high}) {
    out.markup(R"(<path class="rule" d="M{0} {1:.0f}H{2}"/><text class="end" x="{3}" y="{4:.0f}">{5:.0f} dB</text>)",
               kLeft, yOf(level), kChartWidth, kLeft - 6, yOf(level) + 4, level);
  }
  // Where there are more tensors than points, each point shows the worst of those that it stands for.
  const std::size_t count = result.tensors.size();
  const std::size_t points = std::min(count, kMostPoints);
  std::string line;
  for (std::size_t point = 0; point < points; ++point) {
    const auto some = std::span(result.tensors).first((point + 1) * count / points).subspan(point * count / points);
    const auto& worst = *std::ranges::min_element(some, {}, [](const auto& tensor) { return tensor.own.sqnr(); });
    const double total =
        std::ranges::min_element(some, {}, [](const auto& tensor) { return tensor.total.sqnr(); })->total.sqnr();
    const double x = kLeft + (kChartWidth - kLeft) * (point + 0.5) / points;
    line += fmt::format("{:.0f},{:.0f} ", x, yOf(total));
    if (worst.own.sqnr() == INFINITY) continue;
    out.markup(R"(<circle cx="{:.0f}" cy="{:.0f}" r="{}"><title>{}: {}</title></circle>)", x, yOf(worst.own.sqnr()),
               points > 120 ? 2 : 4, text(operatorText(worst.sites[0])), sqnrText(worst.own.sqnr()));
  }
  out.markup("<polyline points=\"{}\"/></svg>\n", line);
}

}  // namespace passlens::views::html
