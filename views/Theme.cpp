#include "views/Theme.h"

#include <QApplication>
#include <QFile>
#include <QIcon>
#include <QPainter>
#include <QPalette>
#include <QProxyStyle>

namespace passlens::views {
namespace {

const Theme* applied = nullptr;

/// Shaping is slow, and its ligatures would change how names such as `a->b` look. Scripts that need it still get it.
constexpr auto kPlainGlyphs = static_cast<QFont::StyleStrategy>(QFont::NoSubpixelAntialias | QFont::PreferNoShaping);

/// Fusion, but for disabled icons, which it would make brighter than the others in a dark theme.
class Style : public QProxyStyle {
public:
  Style() : QProxyStyle("Fusion") {}

  QPixmap generatedIconPixmap(QIcon::Mode mode, const QPixmap& pixmap, const QStyleOption* option) const override {
    if (mode != QIcon::Disabled) return QProxyStyle::generatedIconPixmap(mode, pixmap, option);
    QPixmap faded = pixmap;
    faded.fill(Qt::transparent);
    QPainter painter(&faded);
    painter.setOpacity(0.4);
    painter.drawPixmap(0, 0, pixmap);
    painter.end();
    return faded;
  }
};

QColor mix(const QColor& from, const QColor& to, double share) {
  const auto between = [&](int a, int b) { return qRound(a + (b - a) * share); };
  return {between(from.red(), to.red()), between(from.green(), to.green()), between(from.blue(), to.blue())};
}

QPalette paletteOf(const Theme& theme) {
  QPalette palette(theme.window, theme.window);
  for (const auto role :
       {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::HighlightedText, QPalette::ToolTipText}) {
    palette.setColor(role, theme.text);
    palette.setColor(QPalette::Disabled, role, mix(theme.faintText, theme.window, 0.4));
  }
  palette.setColor(QPalette::Base, theme.surface);
  palette.setColor(QPalette::AlternateBase, mix(theme.surface, theme.window, 0.6));
  palette.setColor(QPalette::ToolTipBase, theme.surface);
  palette.setColor(QPalette::PlaceholderText, theme.faintText);
  palette.setColor(QPalette::Highlight, theme.tint(theme.accent, 0.2));
  palette.setColor(QPalette::Link, theme.accent);
  return palette;
}

QString styleSheetOf(const Theme& theme) {
  QFile file(":/themes/widgets.qss");
  QString sheet = file.open(QFile::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
  const std::initializer_list<std::pair<const char*, QColor>> colours = {{"@window", theme.window},
                                                                         {"@surface", theme.surface},
                                                                         {"@border", theme.border},
                                                                         {"@text", theme.text},
                                                                         {"@faint", theme.faintText},
                                                                         {"@accent", theme.accent},
                                                                         {"@error", theme.error},
                                                                         {"@alarm", theme.tint(theme.error)},
                                                                         {"@chosen", theme.tint(theme.accent, 0.18)},
                                                                         {"@hover", theme.tint(theme.faintText, 0.16)}};
  for (const auto& [name, colour] : colours) sheet.replace(name, colour.name());
  return sheet;
}

}  // namespace

QColor Theme::colourOf(DiffKind kind) const {
  return kind == DiffKind::Added ? added : kind == DiffKind::Changed ? changed : removed;
}

QColor Theme::tint(const QColor& colour, double strength) const {
  return mix(surface, colour, dark ? std::min(1.0, strength * 1.4) : strength);
}

QColor Theme::ink(const QColor& colour) const { return dark ? mix(colour, Qt::white, 0.35) : colour.darker(112); }

const Theme& lightTheme() {
  static const Theme theme{false,    0xf3f4f7, 0xffffff, 0xf8f9fb, 0xd9dde5, 0x1c2230, 0x687185,
                           0x8b94a7, 0x4f5bd5, 0xc62f3e, 0x0a84e8, 0xe08a00, 0xc2418f};
  return theme;
}

const Theme& darkTheme() {
  static const Theme theme{true,     0x1a1d25, 0x22262f, 0x14161c, 0x373d4b, 0xe4e7ee, 0x98a1b5,
                           0x6c768c, 0x8c96ff, 0xff7580, 0x3fa9ff, 0xffb02e, 0xf07ac0};
  return theme;
}

const Theme& currentTheme() { return applied ? *applied : lightTheme(); }

void applyTheme(const Theme& theme) {
  if (applied == &theme) return;
  if (!applied) {
    QApplication::setStyle(new Style);
    QApplication::setFont(textFont(13));
  }
  applied = &theme;
  QApplication::setPalette(paletteOf(theme));
  if (qApp->styleSheet().isEmpty()) return;
  qApp->setStyleSheet({});  // Replacing a sheet would restyle each widget once for each of its ancestors.
  applyStyleSheet();
}

void applyStyleSheet() {
  if (qApp->styleSheet().isEmpty()) qApp->setStyleSheet(styleSheetOf(currentTheme()));
}

QRgb colourOf(OpCategory category) {
  switch (category) {
    case OpCategory::Convolution:
      return 0x3d63c9;
    case OpCategory::Product:
      return 0x6a4fc7;
    case OpCategory::Recurrent:
      return 0x8a46ad;
    case OpCategory::Pooling:
      return 0x1f8a63;
    case OpCategory::Activation:
      return 0xc2553a;
    case OpCategory::Normalisation:
      return 0x5c8a2b;
    case OpCategory::Arithmetic:
      return 0x16839b;
    case OpCategory::Reduction:
      return 0x2f7f78;
    case OpCategory::Shape:
      return 0x7c7466;
    case OpCategory::Movement:
      return 0x93703a;
    case OpCategory::Conversion:
      return 0xa04f7d;
    case OpCategory::Control:
    case OpCategory::State:
      return 0xa8403f;
    default:
      return 0x5b6478;
  }
}

QRgb colourOf(BackendId backend) { return infoOf(backend).colour; }

QColor heatColour(double heat) {
  return heat < 0.5 ? mix(0x7f8ca6, 0x7a3fa8, heat * 2) : mix(0x7a3fa8, 0xe2540c, heat * 2 - 1);
}

QString symbolOf(DiffKind kind) { return kind == DiffKind::Added ? "+" : kind == DiffKind::Changed ? "~" : "−"; }

const char* wordFor(DiffKind kind) {
  return kind == DiffKind::Added ? "added" : kind == DiffKind::Changed ? "changed" : "removed";
}

QFont textFont(int pixels, QFont::Weight weight) {
  QFont font(QStringList{"Inter", "DejaVu Sans", "sans-serif"});
  font.setStyleHint(QFont::SansSerif, kPlainGlyphs);
  font.setPixelSize(pixels);
  font.setWeight(weight);
  font.setHintingPreference(QFont::PreferNoHinting);  // So that widths scale with the zoom.
  return font;
}

QFont codeFont(int pixels) {
  QFont font(QStringList{"DejaVu Sans Mono", "monospace"});
  font.setStyleHint(QFont::Monospace, kPlainGlyphs);
  font.setPixelSize(pixels);
  return font;
}

QIcon icon(const QString& name) { return QIcon(":/icons/" + name + ".svg"); }

}  // namespace passlens::views
