#include "views/panels/TablePanel.h"

#include <QAction>
#include <QClipboard>
#include <QFileDialog>
#include <QGuiApplication>
#include <QHeaderView>
#include <QLabel>
#include <QPainter>
#include <QScopedValueRollback>
#include <QStyledItemDelegate>
#include <QTableView>
#include <cmath>
#include <numeric>

#include "core/formats/Files.h"
#include "views/QtPaths.h"
#include "views/Theme.h"
#include "views/Threads.h"
#include "views/text/TableText.h"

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

/// Lines its text up with the heading's, and is several times quicker than drawing through the style sheet.
class CellDelegate : public QStyledItemDelegate {
public:
  using QStyledItemDelegate::QStyledItemDelegate;

  void paint(QPainter* painter, const QStyleOptionViewItem& given, const QModelIndex& index) const override {
    constexpr int kPadding = 8;
    constexpr int kNarrowestGlyph = 3;
    QStyleOptionViewItem option = given;
    initStyleOption(&option, index);
    const bool isSelected = option.state & QStyle::State_Selected;
    painter->fillRect(option.rect, isSelected ? option.palette.highlight() : option.backgroundBrush);
    const QRect line = option.rect.adjusted(kPadding, 0, -kPadding, 0);
    const QString start = option.text.left(std::max(line.width(), 0) / kNarrowestGlyph + 1);
    painter->setFont(option.font);
    painter->setPen(option.palette.color(QPalette::Text));
    painter->drawText(line, static_cast<int>(option.displayAlignment) | Qt::TextSingleLine,
                      option.fontMetrics.elidedText(start, Qt::ElideRight, line.width()));
  }
};

/// The keys are gathered first, since chasing two pointers for each comparison is what would take the time.
template <class Key>
void sortRows(std::vector<int>& rows, Qt::SortOrder order, Key keyOf) {
  std::vector<std::pair<decltype(keyOf(0)), int>> keyed;
  keyed.reserve(rows.size());
  for (const int row : rows) keyed.emplace_back(keyOf(row), row);
  std::ranges::stable_sort(keyed, [order](const auto& a, const auto& b) {
    return order == Qt::AscendingOrder ? a.first < b.first : b.first < a.first;
  });
  std::ranges::transform(keyed, rows.begin(), [](const auto& entry) { return entry.second; });
}

}  // namespace

void TableModel::setTable(std::shared_ptr<const Table> table) {
  beginResetModel();
  discard(std::exchange(table_, std::move(table)));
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
  const auto cellOf = [this](int row) -> const Table::Cell& { return table_->rows[row].cells[sortColumn_]; };
  const auto numberOf = [&](int row) { return std::isnan(cellOf(row).number) ? INFINITY : cellOf(row).number; };
  if (table_->columns[sortColumn_].numeric) return sortRows(order_, sortOrder_, numberOf);
  sortRows(order_, sortOrder_, [&](int row) { return std::string_view(cellOf(row).text); });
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
  if (role == Qt::ToolTipRole && !table_->columns[index.column()].numeric) return plainTip(qt(text));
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

TablePanel::TablePanel(const QString& name)
    : SourcedPanel(name, "Listing"), view_(new QTableView), placeholder_(plainLabel({}, "faint")) {
  placeholder_->setAlignment(Qt::AlignCenter);
  view_->setModel(&model_);
  view_->setItemDelegate(new CellDelegate(view_));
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
  view_->addAction("&Export as CSV…", this, &TablePanel::exportRows);
  connect(&exportJob_, &Job::failed, this, &TablePanel::problemFound);
  connect(view_->horizontalHeader(), &QHeaderView::sortIndicatorChanged, this, [this] {
    markSelection();
    view_->scrollToTop();
  });
  stack(this, {view_, placeholder_});
  view_->hide();

  connect(view_->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this] {
    const QModelIndex current = view_->currentIndex();
    if (isFollowing_ || !current.isValid()) return;
    selection_ = model_.rowAt(current.row()).where;
    if (selection_.module) Q_EMIT selected(selection_);
  });
}

void TablePanel::addRowAction(QAction* action) { view_->addAction(action); }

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
  std::vector<bool> isSelected(model_.rowCount());
  for (const QItemSelectionRange& range : view_->selectionModel()->selection())
    std::fill_n(isSelected.begin() + range.top(), range.height(), true);
  std::vector<int> rows;
  for (int row = 0; row < isSelected.size(); ++row) {
    if (isSelected[row]) rows.push_back(model_.order()[row]);
  }
  QGuiApplication::clipboard()->setText(qt(tabbedText(model_.table(), rows)));
}

void TablePanel::exportRows() {
  // A reload may replace the table while the dialog is open.
  const std::shared_ptr<const Table> table = model_.sharedTable();
  const std::vector<int> rows = model_.order();
  const QString file = QFileDialog::getSaveFileName(this, "Export the table", objectName() + ".csv", "CSV (*.csv)");
  if (file.isEmpty()) return;
  exportJob_.start([file, table, rows](const std::stop_token&) {
    writeFile(toPath(file), csvText(*table, rows));
    return [] {};
  });
}

}  // namespace passlens::views
