#include "views/graph/ScopeOutline.h"

#include <QHeaderView>
#include <algorithm>

#include "core/support/Text.h"
#include "views/Theme.h"
#include "views/Threads.h"
#include "views/Widgets.h"

namespace passlens::views {

/// An index holds the number of its scope. The whole module has no row.
class OutlineModel : public QAbstractItemModel {
public:
  using QAbstractItemModel::QAbstractItemModel;

  /// Whether the rows are others now.
  bool setScene(std::shared_ptr<const Scene> scene) {
    const engine::ScopeTree* tree = scene ? scene->scopes.find() : nullptr;
    const bool isOtherTree = tree != tree_;
    if (isOtherTree) beginResetModel();
    discard(std::exchange(scene_, std::move(scene)));
    tree_ = tree;
    if (isOtherTree) endResetModel();
    return isOtherTree;
  }

  static int numberAt(const QModelIndex& index) { return static_cast<int>(index.internalId()); }
  const engine::ScopeNode& scopeAt(const QModelIndex& index) const { return (*tree_)[numberAt(index)]; }

  QModelIndex indexOf(int scope) const {
    if (scope <= 0 || !tree_) return {};
    const std::vector<int>& siblings = (*tree_)[(*tree_)[scope].parent].children;
    return createIndex(static_cast<int>(std::ranges::lower_bound(siblings, scope) - siblings.begin()), 0, scope);
  }

  QModelIndex index(int row, int column, const QModelIndex& parent) const override {
    return hasIndex(row, column, parent) ? createIndex(row, column, scopeAt(parent).children[row]) : QModelIndex();
  }
  QModelIndex parent(const QModelIndex& child) const override {
    return child.isValid() ? indexOf(scopeAt(child).parent) : QModelIndex();
  }
  int rowCount(const QModelIndex& parent) const override {
    return tree_ && parent.column() <= 0 ? static_cast<int>(scopeAt(parent).children.size()) : 0;
  }
  int columnCount(const QModelIndex& /*parent*/) const override { return 2; }

  QVariant headerData(int section, Qt::Orientation /*orientation*/, int role) const override {
    if (role == Qt::TextAlignmentRole) return alignmentOf(section);
    return role == Qt::DisplayRole ? QVariant(section == 0 ? "Outline" : "Params") : QVariant();
  }

  QVariant data(const QModelIndex& index, int role) const override {
    if (!index.isValid()) return {};
    const engine::ScopeNode& scope = scopeAt(index);
    const std::int64_t parameters = scene_->scopes.figures[numberAt(index)].parameters;
    if (role == Qt::ToolTipRole) return plainTip(qt(scope.kind.empty() ? scope.path : scope.path + '\n' + scope.kind));
    if (role == Qt::TextAlignmentRole) return alignmentOf(index.column());
    if (index.column() == 0) return role == Qt::DisplayRole ? qt(scope.title) : QVariant();
    if (role == Qt::ForegroundRole) return QBrush(currentTheme().faintText);
    if (role == Qt::FontRole) return textFont(11);
    return role == Qt::DisplayRole && parameters > 0 ? qt(countText(parameters)) : QVariant();
  }

private:
  static QVariant alignmentOf(int column) {
    return static_cast<int>((column == 0 ? Qt::AlignLeft : Qt::AlignRight) | Qt::AlignVCenter);
  }

  std::shared_ptr<const Scene> scene_;
  const engine::ScopeTree* tree_ = nullptr;
};

ScopeOutline::ScopeOutline() : model_(new OutlineModel(this)) {
  setObjectName("outline");
  setAccessibleName("Outline");
  setModel(model_);
  setUniformRowHeights(true);
  setIndentation(9);
  setTextElideMode(Qt::ElideMiddle);
  setExpandsOnDoubleClick(false);
  header()->setStretchLastSection(false);
  header()->setSectionResizeMode(0, QHeaderView::Stretch);
  header()->resizeSection(1, 58);
  for (const auto gesture : {&QTreeView::clicked, &QTreeView::activated})
    connect(this, gesture, this, &ScopeOutline::choose);
  connect(this, &QTreeView::collapsed, this,
          [this](const QModelIndex& index) { Q_EMIT closed(OutlineModel::numberAt(index)); });
}

void ScopeOutline::setScene(const std::shared_ptr<const Scene>& scene) {
  viewport()->update();
  if (!model_->setScene(scene) || model_->rowCount({}) == 0) return;
  // The way to the layers is open from the start.
  constexpr std::size_t kMostRows = 100;
  const engine::ScopeTree& tree = *scene->scopes.find();
  const std::vector<engine::Figures>& figures = scene->scopes.figures;
  for (int scope = 1; scope < std::ssize(figures); ++scope) {
    if (4 * figures[scope].operators > figures[0].operators && tree[scope].children.size() <= kMostRows) {
      expand(model_->indexOf(scope));
    } else {
      scope = tree[scope].end - 1;
    }
  }
}

void ScopeOutline::showScope(int scope) { setCurrentIndex(model_->indexOf(scope)); }

void ScopeOutline::choose(const QModelIndex& index) {
  constexpr int kMostRowsAtOnce = 24;
  const int scope = OutlineModel::numberAt(index);
  const bool isSmall = model_->scopeAt(index).end - scope <= kMostRowsAtOnce;
  expandRecursively(index.siblingAtColumn(0), isSmall ? -1 : 0);
  Q_EMIT chosen(scope);
}

}  // namespace passlens::views
