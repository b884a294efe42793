#include "views/panels/TablePanel.h"

#include <QAction>
#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QLabel>
#include <QScopedValueRollback>
#include <QTableView>
#include <numeric>

#include "views/Theme.h"

namespace passlens::views {
namespace {

QColor colourOf(Table::Tone tone) {
  const Theme& theme = currentTheme();
  return std::array{
      theme.text, theme.faintText, theme.added, theme.removed, theme.changed, theme.error}[static_cast<int>(tone)];
}

QVariant alignmentOf(const Table::Column& column) {
  return static_cast<int>((column.numeric ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter);
}

}  // namespace

void TableModel::setTable(std::shared_ptr<const Table> table) {
  beginResetModel();
  table_ = std::move(table);
  reorder();
  endResetModel();
}

void TableModel::sort(int column, Qt::SortOrder order) {
  sortColumn_ = column;
  sortOrder_ = order;
  setTable(table_);
}

void TableModel::reorder() {
  order_.resize(table_->rows.size());
  std::iota(order_.begin(), order_.end(), 0);
  if (sortColumn_ < 0 || sortColumn_ >= table_->columns.size()) return;
  const bool numeric = table_->columns[sortColumn_].numeric;
  std::ranges::stable_sort(order_, [&](int left, int right) {
    if (sortOrder_ == Qt::DescendingOrder) std::swap(left, right);
    const Table::Cell& a = table_->rows[left].cells[sortColumn_];
    const Table::Cell& b = table_->rows[right].cells[sortColumn_];
    return numeric ? a.number < b.number : a.text < b.text;
  });
}

int TableModel::rowCount(const QModelIndex& parent) const { return parent.isValid() ? 0 : std::ssize(order_); }

int TableModel::columnCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : std::ssize(table_->columns);
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const Table::Row& row = rowAt(index.row());
  const std::string& text = row.cells[index.column()].text;
  const bool isChange = row.tone == Table::Tone::Added || row.tone == Table::Tone::Removed;
  if (role == Qt::DisplayRole) return qt(text);
  if (role == Qt::ToolTipRole && index.column() + 1 == columnCount()) return "<p>" + escaped(text) + "</p>";
  if (role == Qt::TextAlignmentRole) return alignmentOf(table_->columns[index.column()]);
  if (role == Qt::FontRole && table_->isCode) return codeFont(12);
  if (role == Qt::BackgroundRole && isChange) return QBrush(currentTheme().tint(colourOf(row.tone), 0.11));
  if (role == Qt::ForegroundRole && !isChange && index.column() == 0) return QBrush(colourOf(row.tone));
  return {};
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || section < 0 || section >= columnCount()) return {};
  if (role == Qt::TextAlignmentRole) return alignmentOf(table_->columns[section]);
  return role == Qt::DisplayRole ? qt(table_->columns[section].title) : QVariant();
}

TablePanel::TablePanel(const QString& name) : view_(new QTableView), placeholder_(plainLabel({}, "faint")) {
  setObjectName(name);
  placeholder_->setAlignment(Qt::AlignCenter);
  view_->setModel(&model_);
  view_->setShowGrid(false);
  view_->setWordWrap(false);
  view_->setSelectionBehavior(QAbstractItemView::SelectRows);
  view_->setTabKeyNavigation(false);
  view_->verticalHeader()->hide();
  view_->verticalHeader()->setMinimumSectionSize(20);
  view_->verticalHeader()->setDefaultSectionSize(21);
  view_->horizontalHeader()->setStretchLastSection(true);
  view_->horizontalHeader()->setHighlightSections(false);
  view_->horizontalHeader()->setSortIndicator(-1, Qt::AscendingOrder);
  view_->horizontalHeader()->setSortIndicatorClearable(true);
  view_->setSortingEnabled(true);
  view_->setContextMenuPolicy(Qt::ActionsContextMenu);
  view_->addAction("&Copy", QKeySequence::Copy, this, &TablePanel::copySelectedRows)
      ->setShortcutContext(Qt::WidgetShortcut);
  stack(this, {view_, placeholder_});
  view_->hide();

  connect(view_->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this] {
    const QModelIndex current = view_->currentIndex();
    if (isFollowing_ || !current.isValid()) return;
    selection_ = model_.rowAt(current.row()).where;
    if (selection_.module) Q_EMIT selected(selection_);
  });
  connect(&job_, &Job::failed, this, [this](const QString& message) {
    adopt(std::make_shared<Table>(Table{.whenEmpty = message.toStdString()}));
  });
}

void TablePanel::setSource(std::function<Table()> source) {
  source_ = std::move(source);
  job_.cancel();
  invalidate();
}

void TablePanel::refresh() {
  if (!source_) return;
  job_.start([this, source = source_](const std::stop_token&) {
    return [this, table = std::make_shared<const Table>(source())] { adopt(table); };
  });
}

void TablePanel::adopt(std::shared_ptr<const Table> table) {
  const bool hadColumns = model_.columnCount() > 0;
  model_.setTable(std::move(table));
  const Table& shown = model_.table();
  for (int column = 0; !hadColumns && column < shown.columns.size(); ++column) {
    view_->setColumnWidth(column, shown.columns[column].width);
  }
  view_->horizontalHeader()->setHidden(shown.isCode);
  view_->setHidden(shown.rows.empty());
  placeholder_->setHidden(!shown.rows.empty());
  placeholder_->setText(qt(shown.whenEmpty));
  markSelection();
}

void TablePanel::setSelection(const Location& selection) {
  if (std::exchange(selection_, selection) != selection) markSelection();
}

void TablePanel::markSelection() {
  const QScopedValueRollback following(isFollowing_, true);
  view_->clearSelection();
  for (int row = 0; selection_.entity && row < model_.rowCount(); ++row) {
    const Table::Row& each = model_.rowAt(row);
    const bool isRelated =
        each.where.module == selection_.module && std::ranges::count(each.related, selection_.entity);
    if (each.where == selection_ || isRelated) return view_->setCurrentIndex(model_.index(row, 0));
  }
}

void TablePanel::copySelectedRows() const {
  QStringList lines;
  for (const QModelIndex& index : view_->selectionModel()->selectedRows()) {
    QStringList cells;
    for (const Table::Cell& cell : model_.rowAt(index.row()).cells) cells += qt(cell.text);
    lines += cells.join('\t');
  }
  QGuiApplication::clipboard()->setText(lines.join('\n'));
}

}  // namespace passlens::views
