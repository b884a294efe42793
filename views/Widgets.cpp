#include "views/Widgets.h"

#include <QBoxLayout>
#include <QEvent>
#include <QLabel>
#include <QToolButton>

#include "views/Theme.h"

namespace passlens::views {

QLabel* plainLabel(const QString& text, const char* role) {
  auto* label = new QLabel(text);
  label->setTextFormat(Qt::PlainText);
  label->setProperty("role", role);
  return label;
}

QWidget* toolButton(QAction* action) {
  auto* button = new QToolButton;
  button->setDefaultAction(action);
  button->setFocusPolicy(Qt::NoFocus);
  return button;
}

QWidget* row(std::initializer_list<QWidget*> widgets, const char* role) {
  auto* owner = new QWidget;
  owner->setProperty("role", role);
  owner->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
  auto* layout = new QHBoxLayout(owner);
  layout->setContentsMargins(role ? QMargins(8, 4, 8, 5) : QMargins());
  layout->setSpacing(4);
  for (QWidget* widget : widgets) widget ? layout->addWidget(widget) : layout->addStretch();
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
