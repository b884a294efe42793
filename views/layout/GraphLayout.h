// Boxes and links in, positions and curves out. Nothing here knows the IR.
//
// Graphviz cannot take a large graph whole. So the nodes are put in a depth-first order, far links become stubs, and
// the order is cut where few links cross (Segments.h). Each segment is laid out alone and cached by its structure
// (Pieces.h), and the results are stacked on a straight spine. An edit therefore disturbs only its own segment.
//
// Every step through the passes lays out the whole graph again. So all work but that on a new structure is a few passes
// over flat arrays, with no allocation for a single node or link.
#pragma once

#include <QRectF>
#include <QString>
#include <chrono>
#include <memory>
#include <stop_token>
#include <vector>

namespace passlens::views::layout {

struct Link {
  int from = 0;
  int to = 0;
};

/// Nodes with a frame around them. They get a range of heights to themselves, so that the frame takes in no others.
struct Group {
  int parent = -1;  ///< An earlier group.
  int leastWidth = 0;
};

/// The room for a title at the top of a frame.
constexpr int kFrameHeader = 26;

/// Any directed graph: cycles, loops and repeated links are allowed.
struct Graph {
  std::vector<QSize> boxes;
  std::vector<Link> links;
  std::vector<Group> groups;  ///< None of them is empty.
  std::vector<int> groupOf;   ///< By node: its innermost group, or -1. It is empty if there are no groups.

  int groupAt(int node) const { return groups.empty() ? -1 : groupOf[node]; }
};

/// Cubic Bézier curves end to end: 3n + 1 points.
using Route = std::vector<QPointF>;

/// A small box beside a node, which stands for the far ends of some of its links.
struct Stub {
  int node = 0;
  bool outgoing = false;
  std::vector<int> links;
  QRectF box;
  Route route;
};

struct PieceGeometry;

/// The route of each link. Segments of one structure share their curves, so a route is put together only on demand.
struct Routes {
  /// The part of a route that lies within one segment.
  struct Stretch {
    const Route* points = nullptr;  ///< In the coordinates of its piece.
    int segment = 0;
    int previous = -1;  ///< The stretch that leads to it, if the route began in an earlier segment.
  };

  /// Empty for a link that is drawn as a stub at each end.
  Route operator[](std::size_t link) const;

  std::vector<Stretch> stretches;  ///< The last stretch of each link, and after those all others.
  std::vector<QPointF> offsets;    ///< By segment.
  std::vector<std::shared_ptr<const PieceGeometry>> pieces;  ///< They own the points.
};

struct Geometry {
  std::vector<QRectF> boxes;
  std::vector<QRectF> frames;  ///< By group.
  Routes routes;
  std::vector<int> nodesFromTop;
  std::vector<int> routedLinks;  ///< Those that have a route, roughly from the top down.
  std::vector<Stub> stubs;
  QRectF bounds;
  QString problem;  ///< Set if Graphviz failed, so that some segments got a plainer layout.
};

struct Options {
  QString helper;                              ///< In place of the passlens-layout that comes with the program.
  std::chrono::milliseconds patience{10'000};  ///< For one segment.
};

/// Any thread may call it. Throws Cancelled.
Geometry arrange(const Graph& graph, const Options& options = {}, const std::stop_token& stop = {});

}  // namespace passlens::views::layout
