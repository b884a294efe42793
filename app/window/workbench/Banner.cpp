#include "app/window/workbench/Banner.h"

#include <QAction>

#include "views/Widgets.h"

namespace passlens::app {

Banner::Banner() : text_(views::plainLabel()) {
  text_->setObjectName("problem");
  text_->setWordWrap(true);
  text_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  auto* dismiss = new QAction("Dismiss", this);
  dismiss->setObjectName("dismiss");
  connect(dismiss, &QAction::triggered, this, [this] { showMessage({}); });
  views::lineUp(this, {text_, views::toolButton(dismiss)}, "problem");
  hide();
}

void Banner::showMessage(const QString& message) {
  constexpr int kLongest = 600;
  text_->setText(message.size() > kLongest ? message.left(kLongest) + "…" : message);
  setVisible(!message.isEmpty());
}

QString Banner::message() const { return text_->text(); }

}  // namespace passlens::app
