#include "views/graph/ModuleBar.h"

#include <QComboBox>
#include <algorithm>

#include "views/Theme.h"
#include "views/Widgets.h"
#include "views/text/Wording.h"

namespace passlens::views {

ModuleBar::ModuleBar() : crumbs_(new QLabel), modules_(new QComboBox) {
  const auto enter = [this](int index) { Q_EMIT chosen(ModuleId{static_cast<std::uint32_t>(index)}); };
  connect(modules_, &QComboBox::activated, this, enter);
  connect(crumbs_, &QLabel::linkActivated, this, [enter](const QString& link) { enter(link.toInt()); });
  modules_->setObjectName("modules");
  modules_->setFixedWidth(230);
  crumbs_->setObjectName("crumbs");
  crumbs_->setTextFormat(Qt::RichText);
  crumbs_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  lineUp(this, {crumbs_, modules_}, "step");
  hide();
}

void ModuleBar::show(const Model& model, ModuleId current) {
  const std::span<const Module> all = model.modules();
  setVisible(all.size() > 1);
  if (all.size() <= 1 || current.value >= all.size()) return;
  QStringList titles;
  for (const Module& module : all)
    titles += QString("%1  ").arg(module.id().value) + qt(moduleName(model, module.id()));
  if (std::exchange(listed_, titles) != titles) {
    modules_->clear();
    modules_->addItems(titles);
  }
  modules_->setCurrentIndex(static_cast<int>(current.value));

  std::erase_if(trail_, [&](ModuleId id) { return id.value >= all.size(); });
  trail_.erase(std::ranges::find(trail_, current), trail_.end());
  QString text;
  for (const ModuleId id : trail_) {
    text += QString("<a href='%1' style='text-decoration:none'>%2</a> &nbsp;›&nbsp; ")
                .arg(QString::number(id.value), escaped(moduleName(model, id)));
  }
  crumbs_->setText(text + "<b>" + escaped(moduleName(model, current)) + "</b>");
  trail_.push_back(current);
}

}  // namespace passlens::views
