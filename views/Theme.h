#pragma once

#include <QColor>
#include <QFont>
#include <string_view>

#include "core/diff/StageDiff.h"
#include "core/ops/OperatorTable.h"

class QIcon;

namespace passlens::views {

struct Theme {
  bool dark = false;
  QColor window, surface, canvas, border, text, faintText, edge, accent, error;
  QColor added, changed, removed;  ///< Blue, amber and magenta, which need no telling of red from green.

  QColor colourOf(DiffKind kind) const;
  /// A colour's wash over the surface.
  QColor tint(const QColor& colour, double strength = 0.14) const;
  /// A colour made fit for text on the surface.
  QColor ink(const QColor& colour) const;
};

const Theme& lightTheme();
const Theme& darkTheme();
/// The one last applied. For the GUI thread only.
const Theme& currentTheme();
/// Restyles the whole application. Widgets hear of it as a QEvent::PaletteChange.
void applyTheme(const Theme& theme);
/// Gives the application resources/themes/widgets.qss in the current theme's colours, which applyTheme() then keeps up
/// to date. Under a style sheet each change of parent restyles all below it, so a window is best built before this.
void applyStyleSheet();

QRgb colourOf(OpCategory category);
QRgb colourOf(BackendId backend);
/// From cool at 0 to hot at 1, always dark enough for white text.
QColor heatColour(double heat);
/// "+", "−" or "~".
QString symbolOf(DiffKind kind);
const char* wordFor(DiffKind kind);

QFont textFont(int pixels, QFont::Weight weight = QFont::Normal);
QFont codeFont(int pixels);
/// One of resources/icons, in a grey that suits both themes.
QIcon icon(const QString& name);

inline QString qt(std::string_view text) { return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size())); }

}  // namespace passlens::views
