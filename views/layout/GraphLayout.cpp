// Segments meet in one of two ways. Where all links over a cut leave the node just before it, that node is a hinge: it
// is the last rank of one piece and the first of the next. Elsewhere each node with links over the cut gets a port on
// either side, and a curve joins the two.
#include "views/layout/GraphLayout.h"

#include <algorithm>
#include <unordered_map>

#include "views/layout/Pieces.h"
#include "views/layout/Segments.h"

namespace passlens::views::layout {
namespace {

constexpr int kPortSize = 2;

/// What a piece's nodes and edges stand for. Its nodes are the entries, the segment's own nodes, then the exit ports.
struct Binding {
  int begin = 0;
  int end = 0;
  bool hinged = false;
  std::vector<int> entries;  ///< Earlier nodes whose links come in.
  std::vector<int> links;    ///< For its first edges.
  std::vector<int> exits;    ///< For its other edges: the nodes that they carry to a port.
};

class PieceMaker {
public:
  explicit PieceMaker(const Segments& segments) : segments_(segments), local_(segments.order.size()) {}

  /// Call it for each segment in turn.
  std::pair<Piece, Binding> next(int end) {
    Binding binding{begin_, end, isHinge(), live_};
    Piece piece;
    for (const int node : live_) addNode(piece, node, binding.hinged, Piece::Pin::Top);
    for (; begin_ < end; ++begin_) {
      const int node = segments_.order[begin_];
      addNode(piece, node, true, Piece::Pin::None);
      live_.push_back(node);
      for (const int link : segments_.incoming[node]) {
        const int from = segments_.graph.links[link].from;
        piece.edges.push_back({local_[from], local_[node], segments_.spineLink[from] == link});
        binding.links.push_back(link);
        if (segments_.spineLink[from] == link) spineTip_ = node;
      }
    }
    std::erase_if(live_, [&](int node) { return segments_.lastUse[node] < end; });
    if (isHinge()) {
      piece.nodes.back().pin = Piece::Pin::Bottom;
    } else {
      binding.exits = live_;
      for (const int node : live_) {
        piece.edges.push_back({local_[node], static_cast<int>(piece.nodes.size()), node == spineTip_});
        piece.nodes.push_back({kPortSize, kPortSize, Piece::Pin::Bottom});
      }
    }
    return {std::move(piece), std::move(binding)};
  }

private:
  bool isHinge() const { return live_.size() == 1 && live_[0] == segments_.order[begin_ - 1]; }

  void addNode(Piece& piece, int node, bool fullSize, Piece::Pin pin) {
    const QSize size = fullSize ? segments_.graph.boxes[node] : QSize(kPortSize, kPortSize);
    local_[node] = static_cast<int>(piece.nodes.size());
    piece.nodes.push_back({size.width(), size.height(), pin});
  }

  const Segments& segments_;
  std::vector<int> local_;
  std::vector<int> live_;
  int begin_ = 0;
  int spineTip_ = -1;
};

QRectF boundsOf(const PieceGeometry& geometry) {
  QRectF bounds;
  for (const QRectF& box : geometry.boxes) bounds |= box;
  for (const Route& route : geometry.routes) {
    for (const QPointF& point : route) bounds |= QRectF(point.x(), bounds.top(), 1, 1);
  }
  return bounds;
}

class Stacker {
public:
  explicit Stacker(const Segments& segments) : segments_(segments) {
    geometry_.boxes.resize(segments.graph.boxes.size());
    geometry_.routes.resize(segments.graph.links.size());
  }

  void add(const Piece& piece, const Binding& binding, const PieceGeometry& placed) {
    const QRectF bounds = boundsOf(placed);
    const QPointF offset = offsetFor(piece, binding, placed, bounds);
    geometry_.bounds |= bounds.translated(offset);
    for (int place = binding.begin; place < binding.end; ++place) {
      const std::size_t local = binding.entries.size() + place - binding.begin;
      geometry_.boxes[segments_.order[place]] = placed.boxes[local].translated(offset);
    }

    std::size_t edge = 0;
    for (const int link : binding.links) {
      geometry_.routes[link] = continued(segments_.graph.links[link].from, placed.routes[edge++], offset);
    }
    std::unordered_map<int, Route> trunks;
    for (const int node : binding.exits) trunks[node] = continued(node, placed.routes[edge++], offset);
    trunks_ = std::move(trunks);
  }

  Geometry finish(const Graph& original) && {
    geometry_.stubs = segments_.stubs;
    for (std::size_t index = 0; index < geometry_.stubs.size(); ++index) {
      geometry_.stubs[index].box = geometry_.boxes[original.boxes.size() + index];
      geometry_.stubs[index].route = std::move(geometry_.routes[original.links.size() + index]);
    }
    geometry_.boxes.resize(original.boxes.size());
    geometry_.routes.resize(original.links.size());
    return std::move(geometry_);
  }

private:
  QPointF offsetFor(const Piece& piece, const Binding& binding, const PieceGeometry& placed,
                    const QRectF& bounds) const {
    if (binding.hinged) return geometry_.boxes[binding.entries[0]].center() - placed.boxes[0].center();
    const auto spine = std::ranges::find(piece.edges, true, &Piece::Edge::straight);
    const QRectF& axis = spine == piece.edges.end() ? bounds : placed.boxes[spine->from];
    return {-axis.center().x(), geometry_.bounds.bottom() + kRankGap - bounds.top()};
  }

  /// The route so far from a node, if it came through ports, and then one more stretch.
  Route continued(int node, Route stretch, QPointF offset) const {
    for (QPointF& point : stretch) point += offset;
    const auto trunk = trunks_.find(node);
    if (trunk == trunks_.end()) return stretch;
    Route route = trunk->second;
    const Route joint = verticalCurve(route.back(), stretch.front());
    route.insert(route.end(), joint.begin() + 1, joint.end() - 1);
    route.insert(route.end(), stretch.begin(), stretch.end());
    return route;
  }

  const Segments& segments_;
  Geometry geometry_;
  std::unordered_map<int, Route> trunks_;  ///< From nodes to the last piece's exit ports.
};

}  // namespace

Geometry arrange(const Graph& graph, const Options& options, const std::stop_token& stop) {
  const Segments segments = cutIntoSegments(graph);
  PieceMaker maker(segments);
  std::vector<Piece> pieces;
  std::vector<Binding> bindings;
  for (const int end : segments.ends) std::tie(pieces.emplace_back(), bindings.emplace_back()) = maker.next(end);

  const ArrangedPieces arranged = arrangePieces(pieces, options, stop);
  Stacker stacker(segments);
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    stacker.add(pieces[index], bindings[index], *arranged.pieces[index]);
  }
  Geometry geometry = std::move(stacker).finish(graph);
  geometry.problem = arranged.problem;
  return geometry;
}

}  // namespace passlens::views::layout
