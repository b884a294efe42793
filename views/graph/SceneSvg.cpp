// QSvgGenerator writes the painter's whole state again for each shape, which takes ten times the room and the time, and
// its pictures cannot follow a dark theme. Here shapes that look alike share a class.
#include "views/graph/SceneSvg.h"

#include <cmath>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "views/graph/SceneDrawing.h"

namespace passlens::views {
namespace {

double tenths(double value) { return std::round(value * 10) / 10; }

struct Style {
  QRgb fill = 0;
  QRgb stroke = 0;
  double width = 0, dash = 0, gap = 0;
  double fontPixels = 0;
  int weight = 0;
  int alignment = 0;

  auto operator<=>(const Style&) const = default;
};

Style shapeStyle(const QColor& fill, const Stroke& stroke) {
  return {fill.rgba(), stroke.colour.rgba(), stroke.width, stroke.dash, stroke.gap};
}

std::string paintRule(std::string_view property, QRgb colour) {
  if (qAlpha(colour) == 0) return fmt::format("{}:none;", property);
  const std::string rule = fmt::format("{}:#{:06x};", property, colour & RGB_MASK);
  return qAlpha(colour) == 255 ? rule : fmt::format("{}{}-opacity:{:.2f};", rule, property, qAlpha(colour) / 255.0);
}

std::string colourRules(const Style& style) {
  return paintRule("fill", style.fill) + paintRule("stroke", style.stroke);
}

std::string otherRules(const Style& style) {
  std::string rules;
  if (qAlpha(style.stroke) > 0) rules += fmt::format("stroke-width:{};stroke-linecap:square;", style.width);
  if (style.dash > 0)
    rules += fmt::format("stroke-dasharray:{},{};", style.dash * style.width, style.gap * style.width);
  if (style.fontPixels == 0) return rules;
  const char* anchor = style.alignment == Qt::AlignLeft    ? "start"
                       : style.alignment == Qt::AlignRight ? "end"
                                                           : "middle";
  return rules + fmt::format("font-size:{}px;font-weight:{};text-anchor:{};white-space:pre;", style.fontPixels,
                             style.weight, anchor);
}

class SvgSurface : public Surface {
public:
  /// `dark` may be null, or must have had the same scene drawn on it in the dark theme.
  SvgSurface(ModuleId module, const SvgSurface* dark) : prefix_(fmt::format("s{}-", module.value)), dark_(dark) {}

  void box(const QRectF& rect, double radius, const QColor& fill, const Stroke& outline) override {
    open("rect", shapeStyle(fill, outline));
    write(R"( x="{}" y="{}" width="{}" height="{}" rx="{}"/>)", tenths(rect.x()), tenths(rect.y()),
          tenths(rect.width()), tenths(rect.height()), radius);
  }

  void curve(const layout::Route& route, const Stroke& stroke) override {
    path(route, 'C', shapeStyle(Qt::transparent, stroke));
  }

  void triangle(const std::array<QPointF, 3>& corners, const QColor& fill) override {
    path(corners, 'L', shapeStyle(fill, {}));
  }

  void text(const QRectF& rect, std::string_view content, const Lettering& lettering) override {
    const QFont& font = metrics::font(lettering.face);
    open("text", {.fill = lettering.colour.rgba(),
                  .fontPixels = font.pixelSize() * lettering.scale,
                  .weight = font.weight(),
                  .alignment = lettering.alignment});
    const double x = lettering.alignment == Qt::AlignLeft    ? rect.left()
                     : lettering.alignment == Qt::AlignRight ? rect.right()
                                                             : rect.center().x();
    QString shown = qt(printable(content));
    if (const double width = metrics::width(content, lettering.face) * lettering.scale; width > rect.width() + 1) {
      const double fitting = std::max(shown.size() * rect.width() / width - 2, 3.0);
      shown = qt(shortened(shown.toStdString(), static_cast<std::size_t>(fitting)));
    }
    write(R"( x="{}" y="{}">{}</text>)", tenths(x), tenths(lettering.baselineIn(rect)),
          shown.toHtmlEscaped().toStdString());
  }

  std::string finish() && {
    std::string rules;
    std::string darkRules;
    for (const auto& [look, number] : classes_) {
      rules += fmt::format(".{}{}{{{}{}}}\n", prefix_, number, colourRules(look.first), otherRules(look.first));
      if (dark_) darkRules += fmt::format(".{}{}{{{}}}\n", prefix_, number, colourRules(dark_->styles_[look.second]));
    }
    if (dark_) rules += "@media screen and (prefers-color-scheme: dark) {\n" + darkRules + "}\n";
    shapes_.insert(
        0, fmt::format("<style type=\"text/css\">\n{}</style>\n<g font-family=\"{}\" xml:space=\"preserve\">", rules,
                       metrics::font(metrics::Face::Body).families().join(", ").toStdString()));
    return std::move(shapes_ += "\n</g>\n");
  }

private:
  template <class... Args>
  void write(fmt::format_string<const Args&...> format, const Args&... arguments) {
    shapes_ += fmt::vformat(format, fmt::make_format_args(arguments...));
  }

  void open(std::string_view element, const Style& style) {
    const int darkClass = dark_ ? dark_->classOfShape_[classOfShape_.size()] : 0;
    const auto [entry, isNew] = classes_.try_emplace({style, darkClass}, static_cast<int>(styles_.size()));
    if (isNew) styles_.push_back(style);
    classOfShape_.push_back(entry->second);
    write("\n<{} class=\"{}{}\"", element, prefix_, entry->second);
  }

  void path(std::span<const QPointF> points, char command, const Style& style) {
    open("path", style);
    write(R"( d="M{} {}{})", tenths(points[0].x()), tenths(points[0].y()), command);
    for (const QPointF& point : points.subspan(1)) write(" {} {}", tenths(point.x()), tenths(point.y()));
    shapes_ += "\"/>";
  }

  std::string prefix_;
  const SvgSurface* dark_;
  std::map<std::pair<Style, int>, int> classes_;  ///< By style, and class on the dark surface.
  std::vector<Style> styles_;                     ///< By class.
  std::vector<int> classOfShape_;
  std::string shapes_;
};

}  // namespace

std::string svgShapes(const Scene& scene, const QRectF& page, const std::vector<float>& heat, SvgThemes themes,
                      const std::stop_token& stop) {
  const Emphasis emphasis{.heat = heat};
  const auto draw = [&](SvgSurface& surface, const Theme& theme) {
    drawScene(surface, {scene, page, 1, theme, emphasis, stop});
    throwIfStopped(stop);
  };
  SvgSurface dark(scene.module, nullptr);
  if (themes == SvgThemes::ReadersChoice) draw(dark, darkTheme());
  SvgSurface light(scene.module, themes == SvgThemes::ReadersChoice ? &dark : nullptr);
  draw(light, lightTheme());
  return std::move(light).finish();
}

}  // namespace passlens::views
