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

namespace passlens::views {
namespace {

struct Drawing {
  QRectF page;
  /// Paints part of the page, with the detail that suits a zoom.
  std::function<void(QPainter&, const QRectF& part, double zoom)> paint;
  const Scene* scene = nullptr;
};

using Writer = void (*)(const Drawing&, QIODevice&);

Drawing drawingOf(const Scene& scene, const std::vector<float>& heat, const std::stop_token& stop = {}) {
  const auto paint = [&scene, stop, emphasis = Emphasis{.heat = heat}](QPainter& painter, const QRectF& part,
                                                                       double zoom) {
    paintScene(painter, scene, part, zoom, lightTheme(), emphasis, stop);
  };
  return {scene.geometry.bounds.adjusted(-60, -30, 60, 30), paint, &scene};
}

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
  svg.setTitle("PassLens graph");
  svg.setDescription("One module of a model");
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

std::string dotEscaped(std::string_view text) {
  constexpr qsizetype kLongest = 1000;  // Graphviz refuses very long strings.
  return qt(text).left(kLongest).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").toStdString();
}

void writeDot(const Drawing& drawing, QIODevice& device) {
  require(drawing.scene != nullptr, "only a graph can be written as DOT");
  const Scene& scene = *drawing.scene;
  std::string text = "digraph passlens {\n  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n";
  for (int index = 0; const Card& card : scene.cards) {
    std::string lines = dotEscaped(card.title + (card.badge.empty() ? "" : " + " + card.badge) + "  " + card.tag);
    if (!card.detail.empty()) lines += "\\n" + dotEscaped(card.detail);
    for (const CardRow& row : card.rows) lines += "\\n" + dotEscaped(row.key + "  " + row.value);
    text += fmt::format("  n{} [label=\"{}\", color=\"#{:06x}\", fillcolor=\"{}\"];\n", index++, lines, card.colour,
                        lightTheme().tint(card.colour).name().toStdString());
  }
  for (const Arrow& arrow : scene.arrows) {
    const Module& module = scene.model[scene.module];
    text +=
        fmt::format("  n{} -> n{} [label=\"{}\", tooltip=\"{}\"{}];\n", arrow.from, arrow.to, dotEscaped(arrow.label),
                    module.contains(arrow.entity) ? dotEscaped(displayName(module, arrow.entity)) : "",
                    arrow.indirect || arrow.ghost ? ", style=dashed" : "");
  }
  device.write((text + "}\n").c_str());
}

Writer writerFor(const std::filesystem::path& file) {
  const QString extension = qt(file.extension().string()).toLower();
  if (extension == ".svg") return writeSvg;
  if (extension == ".png") return writePng;
  if (extension == ".pdf") return writePdf;
  if (extension == ".dot") return writeDot;
  invalid("cannot draw to {}: the name must end in .svg, .png, .pdf or .dot", quote(file.string()));
}

void write(Writer writer, const Drawing& drawing, const std::filesystem::path& file, const std::stop_token& stop = {}) {
  QBuffer buffer;
  buffer.open(QIODevice::WriteOnly);
  writer(drawing, buffer);
  throwIfStopped(stop);
  writeFile(file, std::string_view(buffer.data().constData(), buffer.data().size()));
}

}  // namespace

void exportGraph(const Model& model, ModuleId module, GraphView view, const std::filesystem::path& file) {
  const Writer writer = writerFor(file);
  write(writer, drawingOf(buildScene(model, module, view), {}), file);
}

void exportScene(const Scene& scene, const std::filesystem::path& file, const std::vector<float>& heat,
                 const std::stop_token& stop) {
  write(writerFor(file), drawingOf(scene, heat, stop), file, stop);
}

void exportWidget(QWidget& widget, const std::filesystem::path& file) {
  write(writerFor(file), {widget.rect(), [&](QPainter& painter, const QRectF&, double) { widget.render(&painter); }},
        file);
}

}  // namespace passlens::views
