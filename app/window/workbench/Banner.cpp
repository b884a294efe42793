#include "app/window/workbench/Banner.h"

#include <QAction>
#include <QPushButton>

#include "views/Widgets.h"

namespace passlens::app {

Banner::Banner() : text_(views::plainLabel()), remedy_(new QPushButton) {
  text_->setObjectName("problem");
  text_->setWordWrap(true);
  text_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  auto* dismiss = new QAction("Dismiss", this);
  dismiss->setObjectName("dismiss");
  connect(dismiss, &QAction::triggered, this, [this] { showMessage({}); });
  remedy_->setObjectName("remedy");
  remedy_->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
  connect(remedy_, &QPushButton::clicked, this, [this] {
    const std::function<void()> act = act_;
    showMessage({});
    act();
  });
  views::lineUp(this, {text_, remedy_, views::toolButton(dismiss)}, "problem");
  hide();
}

void Banner::showMessage(const QString& message) {
  constexpr int kLongest = 600;
  text_->setText(message.size() > kLongest ? message.left(kLongest) + "…" : message);
  setVisible(!message.isEmpty());
  remedy_->hide();
  act_ = {};
}

void Banner::offer(const QString& text, std::function<void()> act) {
  act_ = std::move(act);
  remedy_->setText(text);
  remedy_->show();
}

QString Banner::message() const { return text_->text(); }

}  // namespace passlens::app
