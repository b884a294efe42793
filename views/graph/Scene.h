#pragma once

#include <mutex>
#include <tuple>

#include "engine/timeline/Snapshot.h"
#include "views/graph/CardMetrics.h"
#include "views/graph/ModuleCards.h"
#include "views/graph/ScopeFolds.h"
#include "views/layout/GraphLayout.h"

namespace passlens::engine {
struct TargetReport;
}

namespace passlens::views {

struct Arrow {
  int from = 0;
  int to = 0;
  EntityRef entity;       ///< The object or bag that it carries.
  bool indirect = false;  ///< As its Wire is.
  bool ghost = false;     ///< The step has removed the card at one of its ends.
};

struct ArrowLabel {
  int arrow = 0;
  std::string text;
  QRectF box;
};

/// A frame around the cards of one phase, or of one open scope.
struct Band {
  QRectF box;
  std::string title;
  std::uint32_t colour = 0;
  int parent = -1;  ///< An earlier band, which lies around it.
  int depth = 0;    ///< How many do.
  int scope = -1;

  /// It stays in view for as long as the band does, below the titles of those around it.
  QRectF titleBox(const QRectF& visible) const;
};

/// Empty unless a scene is folded by scope.
struct SceneScopes {
  std::shared_future<engine::ScopeTree> tree;
  std::vector<int> scopeOf;              ///< By instruction.
  std::vector<engine::Figures> figures;  ///< By scope.
  std::vector<bool> isFramed;            ///< By scope: whether it is open, and could be closed.

  const engine::ScopeTree* find() const { return tree.valid() ? &tree.get() : nullptr; }
};

/// A scene's cards and arrows before any was folded.
struct Unfolded {
  Cards cards;  ///< Some are null if ModuleCards::complete is valid.
  std::vector<Arrow> arrows;
};

/// Finds the items that reach into a range of heights.
class HeightIndex {
public:
  HeightIndex() = default;
  /// The items should come roughly from the top down. heightsOf(item) gives a pair of its top and bottom.
  template <class HeightsOf>
  HeightIndex(std::vector<int> items, HeightsOf heightsOf)
      : items_(std::move(items)), highestFromHere_(items_.size()), lowestSoFar_(items_.size()) {
    for (std::size_t place = 0; place < items_.size(); ++place)
      std::tie(highestFromHere_[place], lowestSoFar_[place]) = heightsOf(items_[place]);
    accumulate();
  }

  /// In their given order. It may hold some that lie outside the range.
  std::span<const int> near(double top, double bottom) const;
  std::span<const int> all() const { return items_; }

private:
  void accumulate();

  std::vector<int> items_;
  std::vector<double> highestFromHere_;
  std::vector<double> lowestSoFar_;
};

/// The topmost card that has a row for each entity. It reads every card, so it is filled only once it is needed.
struct RowIndex {
  std::once_flag isFilled;
  EntityIndex cardOf;
};

/// What is under a point.
struct Hit {
  EntityRef entity;
  int card = -1;
  int stub = -1;
  ModuleId callee;
};

/// One module of one stage, laid out in one view. It never changes, so any thread may read it.
struct Scene {
  Model model;
  ModuleId module;
  GraphView view = GraphView::Op;
  SharedModuleCards moduleCards;  ///< Null if there is no such module.
  Cards cards;
  std::vector<SharedCard> ownCards;  ///< Folds and ghosts, which `moduleCards` does not hold.
  std::vector<Arrow> arrows;
  std::optional<Unfolded> unfolded;
  SceneScopes scopes;
  std::vector<Band> bands;
  layout::Geometry geometry;
  std::vector<int> changed;  ///< The cards that the diff touches, from the top down.
  HeightIndex cardIndex;     ///< It lists the cards strictly from the top down.
  HeightIndex arrowIndex, stubIndex;
  EntityIndex cardOf;                  ///< For the entities that have a card or lie within a fold.
  std::shared_ptr<RowIndex> rowIndex;  ///< Null until the cards are placed.
  std::size_t hiddenCards = 0;         ///< By an isolation.

  /// The card that stands for an entity or has a row for it; -1 if there is none.
  int cardShowing(EntityRef entity) const;
  /// That card, or else the one nearest to it in the IR; -1 if there is none.
  int cardFor(EntityRef entity) const { return cardShowing(nearestShown(entity)); }
  /// The entity itself if some card shows it, or else that nearest one.
  EntityRef nearestShown(EntityRef entity) const;
  /// The scope that a card stands for or lies in; -1 if there is none.
  int scopeOf(int card) const;
  Hit hitAt(QPointF point, double tolerance) const;
  /// What an arrow carries, in words; empty if the view says nothing of it.
  std::string textOf(const Arrow& arrow) const;
  /// The labels that are drawn in a range of heights. A value has one at most, and none covers a card or another label.
  std::vector<ArrowLabel> labelsBetween(double top, double bottom) const;
  /// The card at the other end of a stub's first arrow.
  int farEnd(int stub) const;
  std::string stubLabel(int stub) const;
};

/// The module need not exist, nor be sound. Removed entities appear as ghosts. With the cards of an earlier scene,
/// it makes only the cards that differ. With a target, the lowering view shows that target's. Throws Cancelled.
Scene buildScene(const Model& model, ModuleId module, GraphView view, const engine::StepDiff& diff = {},
                 const ScopeFolds& folding = {}, const std::stop_token& stop = {},
                 const SharedModuleCards& earlier = {}, const engine::TargetReport* target = nullptr);

}  // namespace passlens::views
