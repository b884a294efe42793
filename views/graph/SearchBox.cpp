#include "views/graph/SearchBox.h"

#include <QBoxLayout>
#include <QLineEdit>
#include <QMenu>

#include "views/Widgets.h"
#include "views/graph/CardSearch.h"

namespace passlens::views {

SearchBox::SearchBox(Canvas& canvas) : canvas_(canvas), query_(new QLineEdit), count_(plainLabel({}, "faint")) {
  query_->setObjectName("search");
  query_->setPlaceholderText("Search");
  query_->setToolTip("<nobr>A name, operator, type, shape or attribute;</nobr> #12; /regex/; Conv2D &gt; Mul &gt; Add");
  query_->addAction(icon("search"), QLineEdit::LeadingPosition);
  query_->setClearButtonEnabled(true);
  query_->setMaximumWidth(230);
  query_->setMinimumWidth(70);
  count_->setObjectName("matches");
  setFocusProxy(query_);

  auto* line = new QHBoxLayout(this);
  line->setContentsMargins({});
  line->setSpacing(0);
  line->addStretch();
  line->addWidget(count_);
  line->addWidget(query_, 4);

  connect(query_, &QLineEdit::textChanged, this, [this] {
    find(true);
    Q_EMIT queryChanged();
  });
  connect(query_, &QLineEdit::returnPressed, this, [this] { chooseMatch(true); });
  connect(&job_, &Job::failed, this, [this](const QString& message) {
    count_->setText("Bad pattern ");
    count_->setToolTip(plainTip(message));
    canvas_.setLit({});
  });
}

void SearchBox::setQuery(const QString& query) { query_->setText(query); }

void SearchBox::fillMenu(QMenu& menu) {
  QAction* focus = menu.addAction("Search", this, [this] {
    query_->setFocus();
    query_->selectAll();
  });
  focus->setShortcuts({QKeySequence::Find, Qt::Key_Slash});
  menu.addAction("Next match", Qt::Key_F3, this, [this] { chooseMatch(true); });
  menu.addAction("Previous match", Qt::SHIFT | Qt::Key_F3, this, [this] { chooseMatch(false); });
}

void SearchBox::find(bool reveal) {
  matches_.clear();
  count_->setToolTip({});
  if (!canvas_.scene() || query_->text().trimmed().isEmpty()) {
    job_.cancel();
    count_->clear();
    return canvas_.setLit({});
  }
  job_.start([this, scene = canvas_.scene(), query = query_->text(), reveal](const std::stop_token& stop) {
    return [this, scene, reveal, found = findMatches(*scene, query, stop)] {
      matches_ = found.entities;
      count_->setText(QString("%L1 found ").arg(matches_.size()));
      canvas_.setLit(found.byCard);
      const auto isInView = [&](EntityRef entity) { return canvas_.isInView(scene->cardOf[entity]); };
      if (reveal && !matches_.empty() && std::ranges::none_of(matches_, isInView))
        canvas_.reveal(scene->cardOf[matches_.front()]);
    };
  });
}

void SearchBox::chooseMatch(bool forwards) {
  if (matches_.empty()) return;
  const Scene& scene = *canvas_.scene();
  const int selected = canvas_.selectedCard();
  const bool isInFold = selected < 0 || !scene.cards[selected].fold.empty();
  const auto current = std::ranges::find(matches_, isInFold ? canvas_.selection() : scene.cards[selected].entity);
  Q_EMIT matchChosen({scene.module, matches_[following(current - matches_.begin(), matches_.size(), forwards)]});
}

}  // namespace passlens::views
