#include "views/check/PathField.h"

#include <QLayout>
#include <QLineEdit>
#include <QPushButton>

#include "views/QtPaths.h"
#include "views/Widgets.h"

namespace passlens::views {

PathField::PathField(const char* name, const QString& placeholder) : edit_(new QLineEdit) {
  edit_->setObjectName(name);
  edit_->setPlaceholderText(placeholder);
  lineUp(this, {edit_});
  setFocusProxy(edit_);
}

void PathField::addButton(const QString& text, const Picker& pick) {
  auto* button = new QPushButton(text);
  button->setAutoDefault(false);
  connect(button, &QPushButton::clicked, this, [this, pick] {
    if (const QString picked = pick(edit_->text()); !picked.isEmpty()) edit_->setText(picked);
  });
  layout()->addWidget(button);
}

std::filesystem::path PathField::path() const { return toPath(edit_->text()); }

}  // namespace passlens::views
