#include "views/graph/GraphExport.h"

#include <QBuffer>
#include <QImage>
#include <QPainter>
#include <QPdfWriter>
#include <QSvgGenerator>
#include <QWidget>
#include <cmath>

#include "core/formats/Files.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "views/Png.h"
#include "views/graph/ScenePainter.h"
#include "views/graph/SceneSvg.h"

namespace passlens::views {
namespace {

enum class Format { Svg, Png, Pdf, Dot };

Format formatOf(const std::filesystem::path& file) {
  const std::string extension = lowerCase(file.extension().string());
  if (extension == ".svg") return Format::Svg;
  if (extension == ".png") return Format::Png;
  if (extension == ".pdf") return Format::Pdf;
  if (extension == ".dot") return Format::Dot;
  invalid("cannot draw to {}: the name must end in .svg, .png, .pdf or .dot", quote(file.string()));
}

/// Something that a QPainter can draw.
struct Drawing {
  QRectF page;
  /// Paints part of the page, with the detail that suits a zoom.
  std::function<void(QPainter&, const QRectF& part, double zoom)> paint;
};

void paintPart(QPainter& painter, const Drawing& drawing, const QRectF& part, double scale, double detail) {
  painter.save();
  painter.scale(scale, scale);
  painter.translate(-part.topLeft());
  painter.fillRect(part, lightTheme().canvas);
  drawing.paint(painter, part, detail);
  painter.restore();
}

void writeSvg(const Drawing& drawing, QIODevice& device) {
  const QRectF page = drawing.page;
  QSvgGenerator svg;
  svg.setOutputDevice(&device);
  svg.setTitle("PassLens chart");
  svg.setDescription("One panel of the window");
  svg.setResolution(96);
  svg.setSize(page.size().toSize());
  svg.setViewBox(QRectF({}, page.size()));
  QPainter painter(&svg);
  paintPart(painter, drawing, page, 1, 1);
}

void writePng(const Drawing& drawing, QIODevice& device) {
  constexpr double kLongestSide = 32'000;
  constexpr double kMostPixels = 48e6;
  constexpr double kLeastScale = 0.15;
  const QRectF page = drawing.page;
  const double scale = std::min({2.0, kLongestSide / std::max(page.width(), page.height()),
                                 std::sqrt(kMostPixels / (page.width() * page.height()))});
  if (scale < kLeastScale) {
    unsupported("the graph is too large to be read as a PNG; write SVG or PDF, or fold it in the window first");
  }
  QImage image((page.size() * scale).toSize().expandedTo({1, 1}), QImage::Format_RGB32);
  image.fill(lightTheme().canvas);
  QPainter painter(&image);
  paintPart(painter, drawing, page, scale, scale);
  painter.end();
  device.write(encodePng(image));
}

/// Readers refuse pages over 200 inches, so a taller graph goes on over several.
void writePdf(const Drawing& drawing, QIODevice& device) {
  constexpr double kLongestSide = 14'000;
  const QRectF whole = drawing.page;
  const double scale = std::min(1.0, kLongestSide / whole.width());
  const int pages = static_cast<int>(std::ceil(whole.height() * scale / kLongestSide));
  const QSizeF size(whole.width(), whole.height() / pages);
  QPdfWriter pdf(&device);
  pdf.setCreator("PassLens");
  pdf.setResolution(72);
  pdf.setPageSize(QPageSize(size * scale, QPageSize::Point, {}, QPageSize::ExactMatch));
  pdf.setPageMargins({});
  QPainter painter(&pdf);
  for (int page = 0; page < pages; ++page) {
    if (page > 0) pdf.newPage();
    paintPart(painter, drawing, {whole.topLeft() + QPointF(0, page * size.height()), size}, scale, 1);
  }
}

void writePainted(const Drawing& drawing, const std::filesystem::path& file, const std::stop_token& stop = {}) {
  const Format format = formatOf(file);
  require(format != Format::Dot, "only a graph can be written as DOT");
  QBuffer buffer;
  buffer.open(QIODevice::WriteOnly);
  (format == Format::Svg ? writeSvg : format == Format::Png ? writePng : writePdf)(drawing, buffer);
  throwIfStopped(stop);
  writeFile(file, std::string_view(buffer.data().constData(), buffer.data().size()));
}

void writeSceneSvg(const Scene& scene, const QRectF& page, const std::vector<float>& heat,
                   const std::filesystem::path& file, const std::stop_token& stop) {
  const std::string head = fmt::format(
      R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{2:.0f}" height="{3:.0f}" viewBox="{0:.0f} {1:.0f} {2:.0f} {3:.0f}">
<title>PassLens graph</title>
<rect x="{0:.0f}" y="{1:.0f}" width="{2:.0f}" height="{3:.0f}" fill="{4}"/>
)",
      page.x(), page.y(), page.width(), page.height(), lightTheme().canvas.name().toStdString());
  const std::string shapes = svgShapes(scene, page, heat, SvgThemes::Light, stop);
  writeFile(file, std::array<std::string_view, 3>{head, shapes, "</svg>\n"}, stop);
}

std::string dotEscaped(std::string_view text) {
  constexpr std::size_t kLongest = 1000;  // Graphviz refuses very long strings.
  return qt(printable(shortened(text, kLongest)))
      .replace('\\', "\\\\")
      .replace('"', "\\\"")
      .replace('&', "&amp;")
      .toStdString();
}

std::string dotText(const Scene& scene) {
  std::string text = "digraph passlens {\n  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n";
  for (int index = 0; const Card& card : scene.cards) {
    std::string lines = dotEscaped(card.title + (card.badge.empty() ? "" : " + " + card.badge) + "  " + card.tag);
    if (!card.detail.empty()) lines += "\\n" + dotEscaped(card.detail);
    for (const CardRow& row : card.rows) lines += "\\n" + dotEscaped(row.key + "  " + row.value);
    text += fmt::format("  n{} [label=\"{}\", color=\"#{:06x}\", fillcolor=\"{}\"];\n", index++, lines, card.colour,
                        lightTheme().tint(card.colour).name().toStdString());
  }
  std::vector<std::string> labels(scene.arrows.size());
  for (ArrowLabel& each : scene.labelsBetween(scene.geometry.bounds.top(), scene.geometry.bounds.bottom()))
    labels[each.arrow] = std::move(each.text);
  for (std::size_t index = 0; const Arrow& arrow : scene.arrows) {
    const Module& module = scene.model[scene.module];
    text += fmt::format("  n{} -> n{} [label=\"{}\", tooltip=\"{}\"{}];\n", arrow.from, arrow.to,
                        dotEscaped(labels[index++]),
                        module.contains(arrow.entity) ? dotEscaped(displayName(module, arrow.entity)) : "",
                        arrow.indirect || arrow.ghost ? ", style=dashed" : "");
  }
  return text + "}\n";
}

}  // namespace

void exportGraph(const Model& model, ModuleId module, GraphView view, const std::filesystem::path& file) {
  formatOf(file);  // A wrong name is refused before the layout.
  exportScene(buildScene(model, module, view), file);
}

void exportScene(const Scene& scene, const std::filesystem::path& file, const std::vector<float>& heat,
                 const std::stop_token& stop) {
  const QRectF page = scene.geometry.bounds.adjusted(-60, -30, 60, 30);
  if (formatOf(file) == Format::Svg) return writeSceneSvg(scene, page, heat, file, stop);
  if (formatOf(file) == Format::Dot) return writeFile(file, std::array<std::string_view, 1>{dotText(scene)}, stop);
  const Emphasis emphasis{.heat = heat};
  const auto paint = [&](QPainter& painter, const QRectF& part, double zoom) {
    paintScene(painter, {scene, part, zoom, lightTheme(), emphasis, stop});
  };
  writePainted({page, paint}, file, stop);
}

void exportWidget(QWidget& widget, const std::filesystem::path& file) {
  writePainted({widget.rect(), [&](QPainter& painter, const QRectF&, double) { widget.render(&painter); }}, file);
}

}  // namespace passlens::views
