#pragma once

#include "engine/timeline/Snapshot.h"
#include "views/graph/CardMetrics.h"
#include "views/graph/Deck.h"
#include "views/graph/ScopeFolds.h"
#include "views/layout/GraphLayout.h"

namespace passlens::views {

struct Arrow {
  int from = 0;
  int to = 0;
  EntityRef entity;       ///< The object or bag that it carries.
  bool indirect = false;  ///< As its Wire is.
  bool ghost = false;
  std::string label;  ///< Only the first of a value's arrows has one.
};

/// Cards of one phase that follow each other down the picture.
struct PhaseBand {
  QRectF box;
  std::string title;
  std::uint32_t colour = 0;
};

/// Finds the rectangles that reach into a range of heights.
class HeightIndex {
public:
  HeightIndex() = default;
  /// Null rectangles are left out.
  explicit HeightIndex(const std::vector<QRectF>& boxes);

  /// From the top down. It may hold some that lie above the range.
  std::span<const int> near(double top, double bottom) const;
  std::span<const int> all() const { return items_; }

private:
  std::vector<int> items_;
  std::vector<double> tops_;
  std::vector<double> lowestSoFar_;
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
  SharedDeck deck;  ///< Null if there is no such module.
  Cards cards;
  std::vector<Arrow> arrows;
  std::vector<PhaseBand> bands;
  layout::Geometry geometry;
  std::vector<QRectF> arrowBounds;
  std::vector<int> changed;  ///< The cards that the diff touches, from the top down.
  HeightIndex cardIndex, arrowIndex, stubIndex;
  EntityIndex cardOf;           ///< Also for the entities of rows.
  std::size_t hiddenCards = 0;  ///< By an isolation.

  /// The card that shows an entity, or else the one nearest to it in the IR; -1 if there is none.
  int cardFor(EntityRef entity) const;
  Hit hitAt(QPointF point, double tolerance) const;
  QRectF labelRect(int arrow) const;
  /// The card at the other end of a stub's first arrow.
  int farEnd(int stub) const;
  std::string stubLabel(int stub) const;
};

/// The module need not exist, nor be sound. Removed entities appear as ghosts. With the deck of an earlier scene,
/// it makes only the cards that differ. Throws Cancelled.
Scene buildScene(const Model& model, ModuleId module, GraphView view, const engine::StepDiff& diff = {},
                 const Folding& folding = {}, const std::stop_token& stop = {}, const SharedDeck& earlier = {});

}  // namespace passlens::views
