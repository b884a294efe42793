#include "views/panels/Inspector.h"

#include <QScrollBar>
#include <utility>

#include "views/panels/EntityPages.h"

namespace passlens::views {

PageView::PageView(const QString& name) {
  setObjectName(name);
  setOpenLinks(false);
  setFont(textFont(12));
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  document()->setDocumentMargin(12);
  connect(this, &QTextBrowser::anchorClicked, this, [this](const QUrl& link) {
    const std::variant<Location, engine::Moment> target = targetOf(link.path());
    if (const engine::Moment* step = std::get_if<engine::Moment>(&target)) {
      Q_EMIT stepChosen(*step);
    } else {
      Q_EMIT selected(std::get<Location>(target));
    }
  });
}

Inspector::Inspector() : page_(new PageView("inspector")) {
  setMinimumWidth(260);                                      // Any narrower, and its tables break words.
  page_->setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);  // If it came and went, pages would be laid out twice.
  QScrollBar* bar = page_->verticalScrollBar();
  bar->setEnabled(false);
  connect(bar, &QScrollBar::rangeChanged, bar, [bar](int least, int most) { bar->setEnabled(most > least); });
  stack(this, {page_});
}

void Inspector::show(engine::SharedSnapshot snapshot, const Location& selection) {
  snapshot_ = std::move(snapshot);
  selection_ = selection;
  invalidate();
}

void Inspector::refresh() {
  if (!snapshot_) {
    job_.cancel();
    html_.clear();
    return page_->clear();
  }
  job_.start([this, snapshot = snapshot_, where = selection_, theme = currentTheme()](const std::stop_token&) {
    return
        [this, html = where.entity ? entityPage(*snapshot, where, theme) : modelPage(*snapshot, where.module, theme)] {
          // Laying out a page is slow, and the first stage is shown again when the rest of its timeline arrives.
          if (std::exchange(html_, html) != html) page_->setHtml(html);
        };
  });
}

}  // namespace passlens::views
