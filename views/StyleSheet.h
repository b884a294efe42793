#pragma once

namespace passlens::views {

/// Gives the application resources/themes/widgets.qss in the current theme's colours, which applyTheme() then keeps up
/// to date. Under a style sheet each change of parent restyles all below it, so a window is best built before this.
void applyStyleSheet();

}  // namespace passlens::views
