#include "views/Widgets.h"

#include <QAction>
#include <QBoxLayout>
#include <QEvent>
#include <QPainter>
#include <QToolButton>

#include "views/Theme.h"
#include "views/text/Wording.h"

namespace passlens::views {

QLabel* plainLabel(const QString& text, const char* role) {
  auto* label = new QLabel(text);
  label->setTextFormat(Qt::PlainText);
  label->setProperty("role", role);
  return label;
}

QAction* keyedAction(QObject* parent, const QString& text, const QKeySequence& keys, const char* picture) {
  auto* action = new QAction(picture ? icon(picture) : QIcon(), text, parent);
  action->setShortcut(keys);
  action->setToolTip(QString("%1 (%2)").arg(action->toolTip(), keys.toString(QKeySequence::NativeText)));
  return action;
}

QWidget* toolButton(QAction* action) {
  auto* button = new QToolButton;
  button->setDefaultAction(action);
  button->setFocusPolicy(Qt::NoFocus);
  return button;
}

QWidget* row(std::initializer_list<QWidget*> widgets, const char* role) { return lineUp(new QWidget, widgets, role); }

QWidget* lineUp(QWidget* owner, std::initializer_list<QWidget*> widgets, const char* role) {
  owner->setProperty("role", role);
  owner->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
  auto* layout = new QHBoxLayout(owner);
  layout->setContentsMargins(role ? QMargins(8, 4, 8, 5) : QMargins());
  layout->setSpacing(4);
  for (QWidget* widget : widgets) {
    const bool takesRoom = widget && widget->sizePolicy().horizontalPolicy() == QSizePolicy::Ignored;
    widget ? layout->addWidget(widget, takesRoom ? 1 : 0) : layout->addStretch();
  }
  return owner;
}

QBoxLayout* stack(QWidget* owner, std::initializer_list<QWidget*> widgets) {
  auto* layout = new QVBoxLayout(owner);
  layout->setContentsMargins({});
  layout->setSpacing(0);
  for (QWidget* widget : widgets) layout->addWidget(widget);
  return layout;
}

QString escaped(std::string_view text) { return qt(text).toHtmlEscaped(); }

QString plainTip(const QString& text) {
  constexpr std::size_t kLongest = 2000;
  if (text.isEmpty()) return text;
  return "<p style='white-space:pre-wrap'>" + escaped(shortened(text.toStdString(), kLongest)) + "</p>";
}

ElidedLabel::ElidedLabel(const char* role) {
  setTextFormat(Qt::PlainText);
  setProperty("role", role);
  setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
}

void ElidedLabel::paintEvent(QPaintEvent* /*event*/) {
  QPainter(this).drawText(rect(), Qt::AlignVCenter, fontMetrics().elidedText(text(), Qt::ElideRight, width()));
}

void LazyPanel::invalidate() {
  stale_ = !isVisible();
  if (!stale_) refresh();
}

void LazyPanel::showEvent(QShowEvent* /*event*/) {
  if (std::exchange(stale_, false)) refresh();
}

void LazyPanel::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) invalidate();
  QWidget::changeEvent(event);
}

}  // namespace passlens::views
