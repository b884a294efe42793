// Small widgets that resources/themes/widgets.qss styles by their role.
#pragma once

#include <QLabel>

class QAction;
class QBoxLayout;
class QKeySequence;

namespace passlens::views {

/// Its text is never taken for markup.
QLabel* plainLabel(const QString& text = {}, const char* role = nullptr);
/// Its tooltip names the keys. `picture` is as for icon().
QAction* keyedAction(QObject* parent, const QString& text, const QKeySequence& keys, const char* picture = nullptr);
QWidget* toolButton(QAction* action);
/// Widgets side by side. A null one stands for stretchable space.
QWidget* row(std::initializer_list<QWidget*> widgets, const char* role = nullptr);
/// The same in `owner`, which it returns.
QWidget* lineUp(QWidget* owner, std::initializer_list<QWidget*> widgets, const char* role = nullptr);
/// Stacks the widgets in `owner`, with no margins.
QBoxLayout* stack(QWidget* owner, std::initializer_list<QWidget*> widgets);
/// Text as HTML.
QString escaped(std::string_view text);
/// A tooltip that shows the text as it is, although it may look like markup.
QString plainTip(const QString& text);

/// One line of plain text that takes what room there is, and ends in an ellipsis if that is too little.
class ElidedLabel : public QLabel {
public:
  explicit ElidedLabel(const char* role = nullptr);

protected:
  void paintEvent(QPaintEvent* event) override;
};

/// A panel that works out its content only while it can be seen.
class LazyPanel : public QWidget {
protected:
  /// Calls refresh() now or, if the panel is hidden, when it is next shown.
  void invalidate();
  virtual void refresh() = 0;

  void showEvent(QShowEvent* event) override;
  void changeEvent(QEvent* event) override;

private:
  bool stale_ = false;
};

}  // namespace passlens::views
