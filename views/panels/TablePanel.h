#pragma once

#include <QAbstractTableModel>

#include "views/panels/SourcedPanel.h"
#include "views/text/Table.h"

class QTableView;

namespace passlens::views {

class TableModel : public QAbstractTableModel {
public:
  void setTable(std::shared_ptr<const Table> table);
  const Table& table() const { return *table_; }
  /// For another thread to read.
  const std::shared_ptr<const Table>& sharedTable() const { return table_; }
  /// The table's rows as they are sorted.
  const std::vector<int>& order() const { return order_; }
  const Table::Row& rowAt(int row) const { return table_->rows[order_[row]]; }

  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& parent = {}) const override;
  QVariant data(const QModelIndex& index, int role) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
  /// A negative column restores the table's own order.
  void sort(int column, Qt::SortOrder order) override;

private:
  void reorder();

  std::shared_ptr<const Table> table_ = std::make_shared<Table>();
  std::vector<int> order_;
  int sortColumn_ = -1;
  Qt::SortOrder sortOrder_ = Qt::AscendingOrder;
};

/// A sortable table whose rows stand for entities.
class TablePanel : public SourcedPanel<Table> {
  Q_OBJECT

public:
  explicit TablePanel(const QString& name);

  void setSelection(const Location& selection);
  /// For the context menu. A click there has selected the row.
  void addRowAction(QAction* action);

Q_SIGNALS:
  void selected(const passlens::Location& where);
  void problemFound(const QString& message);

private:
  void adopt(std::shared_ptr<const Table> table) override;
  void markSelection();
  void copySelectedRows() const;
  void exportRows();

  Location selection_;
  bool isFollowing_ = false;
  TableModel model_;
  QTableView* view_;
  QLabel* placeholder_;
  Job exportJob_{this, "Exporting"};
};

}  // namespace passlens::views
