// The layout of single segments, by Graphviz in a helper process.
#pragma once

#include <memory>

#include "views/layout/GraphLayout.h"

namespace passlens::views::layout {

constexpr int kRankGap = 42;

/// A segment's structure, which is all that its geometry depends on. Edges point to later nodes, in order of those.
struct Piece {
  /// Pinned nodes have the first or the last rank to themselves.
  enum class Pin : std::uint8_t { None, Top, Bottom };
  struct Node {
    int width = 0;
    int height = 0;
    Pin pin = Pin::None;
    auto operator<=>(const Node&) const = default;
  };
  struct Edge {
    int from = 0;
    int to = 0;
    bool straight = false;
    auto operator<=>(const Edge&) const = default;
  };

  std::vector<Node> nodes;
  std::vector<Edge> edges;

  auto operator<=>(const Piece&) const = default;
};

struct PieceGeometry {
  std::vector<QRectF> boxes;
  std::vector<Route> routes;
};

struct ArrangedPieces {
  std::vector<std::shared_ptr<const PieceGeometry>> pieces;
  QString problem;
};

/// No two of the pieces should be the same. What Graphviz answers is kept for the life of the program. Throws
/// Cancelled.
ArrangedPieces arrangePieces(const std::vector<Piece>& pieces, const Options& options, const std::stop_token& stop);

/// A curve that leaves and arrives vertically.
Route verticalCurve(QPointF from, QPointF to);

}  // namespace passlens::views::layout
