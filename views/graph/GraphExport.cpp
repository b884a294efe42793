#include "views/graph/GraphExport.h"

#include <QBuffer>
#include <QImage>
#include <QPainter>
#include <QPdfWriter>
#include <QSvgGenerator>
#include <cmath>

#include "core/formats/Files.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "views/graph/ScenePainter.h"

namespace passlens::views {
namespace {

using Writer = void (*)(const Scene&, QIODevice&);

QRectF pageOf(const Scene& scene) { return scene.geometry.bounds.adjusted(-60, -30, 60, 30); }

void paintPart(QPainter& painter, const Scene& scene, const QRectF& part, double scale, double detail) {
  painter.save();
  painter.scale(scale, scale);
  painter.translate(-part.topLeft());
  painter.fillRect(part, lightTheme().canvas);
  paintScene(painter, scene, part, detail, lightTheme());
  painter.restore();
}

void writeSvg(const Scene& scene, QIODevice& device) {
  const QRectF page = pageOf(scene);
  QSvgGenerator svg;
  svg.setOutputDevice(&device);
  svg.setTitle("PassLens graph");
  svg.setDescription("One module of a model");
  svg.setResolution(96);
  svg.setSize(page.size().toSize());
  svg.setViewBox(QRectF({}, page.size()));
  QPainter painter(&svg);
  paintPart(painter, scene, page, 1, 1);
}

void writePng(const Scene& scene, QIODevice& device) {
  constexpr double kLongestSide = 32'000;
  constexpr double kMostPixels = 48e6;
  constexpr double kLeastScale = 0.15;
  const QRectF page = pageOf(scene);
  const double scale = std::min({2.0, kLongestSide / std::max(page.width(), page.height()),
                                 std::sqrt(kMostPixels / (page.width() * page.height()))});
  if (scale < kLeastScale) {
    unsupported(
        "a graph of {} cards is too large to be read as a PNG; write SVG or PDF, or fold it in the window first",
        scene.cards.size());
  }
  QImage image((page.size() * scale).toSize().expandedTo({1, 1}), QImage::Format_RGB32);
  image.fill(lightTheme().canvas);
  QPainter painter(&image);
  paintPart(painter, scene, page, scale, scale);
  require(painter.end() && image.save(&device, "PNG"), "there is not enough memory for the picture");
}

/// Readers refuse pages over 200 inches, so a taller graph goes on over several.
void writePdf(const Scene& scene, QIODevice& device) {
  constexpr double kLongestSide = 14'000;
  const QRectF whole = pageOf(scene);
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
    paintPart(painter, scene, {whole.topLeft() + QPointF(0, page * size.height()), size}, scale, 1);
  }
}

std::string dotEscaped(std::string_view text) {
  constexpr qsizetype kLongest = 1000;  // Graphviz refuses very long strings.
  return qt(text).left(kLongest).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").toStdString();
}

void writeDot(const Scene& scene, QIODevice& device) {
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

void write(Writer writer, const Scene& scene, const std::filesystem::path& file) {
  QBuffer buffer;
  buffer.open(QIODevice::WriteOnly);
  writer(scene, buffer);
  writeFile(file, std::string_view(buffer.data().constData(), buffer.data().size()));
}

}  // namespace

void exportGraph(const Model& model, ModuleId module, GraphView view, const std::filesystem::path& file) {
  const Writer writer = writerFor(file);
  write(writer, buildScene(model, module, view), file);
}

void exportScene(const Scene& scene, const std::filesystem::path& file) { write(writerFor(file), scene, file); }

}  // namespace passlens::views
