// Segments meet in one of two ways. Where all links over a cut leave the node just before it, that node is a hinge: it
// is the last rank of one piece and the first of the next. Elsewhere each node with links over the cut gets a port on
// either side, and a curve joins the two. That is also how they meet at the border of a frame, which needs the room.
#include "views/layout/GraphLayout.h"

#include <algorithm>
#include <unordered_map>

#include "views/layout/Pieces.h"
#include "views/layout/Segments.h"

namespace passlens::views::layout {
namespace {

constexpr int kPortSize = 2;
constexpr int kFrameMargin = 12;

/// A segment, and what the nodes and edges of its piece stand for. The nodes are the entries, the segment's own nodes,
/// then the exit ports. The edges are the links into its own nodes, then one to each exit port.
struct Binding {
  int piece = 0;
  int begin = 0, end = 0;  ///< In Segments::order.
  bool hinged = false;
  int entries = 0;  ///< How many earlier nodes have links that come in.
  int exits = 0;    ///< How many nodes have links that go on through a port.
};

struct PieceHash {
  std::size_t operator()(const Piece& piece) const {
    constexpr std::size_t kMultiplier = 0x9e3779b1;
    std::size_t hash = 0;
    for (const Piece::Node& node : piece.nodes) hash = hash * kMultiplier + (node.width << 10) + node.height;
    for (const Piece::Edge& edge : piece.edges) hash = hash * kMultiplier + (edge.from << 10) + edge.to;
    return hash;
  }
};

struct BoundPieces {
  std::vector<Piece> pieces;      ///< No two are the same.
  std::vector<Binding> bindings;  ///< By segment.
  std::vector<int> exits;         ///< The nodes that have an exit port, segment after segment.
};

class PieceMaker {
public:
  explicit PieceMaker(const Segments& segments) : segments_(segments), local_(segments.order.size()) {}

  BoundPieces makeAll() && {
    result_.bindings.reserve(segments_.ends.size());
    for (const int end : segments_.ends) addSegment(end);
    return std::move(result_);
  }

private:
  void addSegment(int end) {
    Binding binding{.begin = begin_, .end = end, .hinged = isHinge(), .entries = static_cast<int>(live_.size())};
    piece_.nodes.clear();
    piece_.edges.clear();
    for (const int node : live_) addNode(node, binding.hinged, Piece::Pin::Top);
    for (; begin_ < end; ++begin_) {
      const int node = segments_.order[begin_];
      addNode(node, true, Piece::Pin::None);
      live_.push_back(node);
      for (const int link : segments_.incoming[node]) {
        const int from = segments_.graph.links[link].from;
        piece_.edges.push_back({local_[from], local_[node], segments_.spineLink[from] == link});
        if (segments_.spineLink[from] == link) spineTip_ = node;
      }
    }
    std::erase_if(live_, [&](int node) { return segments_.lastUse[node] < end; });
    if (isHinge()) {
      piece_.nodes.back().pin = Piece::Pin::Bottom;
    } else {
      binding.exits = static_cast<int>(live_.size());
      for (const int node : live_) {
        result_.exits.push_back(node);
        piece_.edges.push_back({local_[node], static_cast<int>(piece_.nodes.size()), node == spineTip_});
        piece_.nodes.push_back({kPortSize, kPortSize, Piece::Pin::Bottom});
      }
    }
    const auto [known, isNew] = numbers_.try_emplace(piece_, static_cast<int>(numbers_.size()));
    if (isNew) result_.pieces.push_back(piece_);
    binding.piece = known->second;
    result_.bindings.push_back(binding);
  }

  bool isHinge() const {
    return live_.size() == 1 && live_[0] == segments_.order[begin_ - 1] && !segments_.isBorder(begin_);
  }

  void addNode(int node, bool fullSize, Piece::Pin pin) {
    const QSize size = fullSize ? segments_.graph.boxes[node] : QSize(kPortSize, kPortSize);
    local_[node] = static_cast<int>(piece_.nodes.size());
    piece_.nodes.push_back({size.width(), size.height(), pin});
  }

  const Segments& segments_;
  BoundPieces result_;
  std::unordered_map<Piece, int, PieceHash> numbers_;
  Piece piece_;             ///< The one that is being made.
  std::vector<int> local_;  ///< By node: its number in that piece.
  std::vector<int> live_;   ///< The nodes that have links to nodes yet to come.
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

/// Puts the segments below each other.
class Stacker {
public:
  Stacker(const Graph& original, const Segments& segments, const BoundPieces& bound, ArrangedPieces arranged)
      : original_(original), segments_(segments), bound_(bound), stretchToPort_(segments.order.size(), -1) {
    geometry_.problem = arranged.problem;
    geometry_.boxes.resize(segments.graph.boxes.size());
    geometry_.nodesFromTop.reserve(original.boxes.size());
    geometry_.routedLinks.reserve(original.links.size());
    geometry_.routes.pieces = std::move(arranged.pieces);
    geometry_.routes.offsets.reserve(bound.bindings.size());
    geometry_.routes.stretches.reserve(segments.graph.links.size() + bound.exits.size());
    geometry_.routes.stretches.resize(segments.graph.links.size());
    for (const auto& piece : geometry_.routes.pieces) pieceBounds_.push_back(boundsOf(*piece));
  }

  Geometry stackAll() && {
    for (const Binding& binding : bound_.bindings) {
      const PieceGeometry& placed = *geometry_.routes.pieces[binding.piece];
      const QPointF offset = offsetFor(binding, placed);
      geometry_.bounds |= pieceBounds_[binding.piece].translated(offset);
      addBoxes(binding, placed, offset);
      addStretches(binding, placed, offset);
    }
    geometry_.stubs = segments_.stubs;
    for (std::size_t index = 0; index < geometry_.stubs.size(); ++index) {
      geometry_.stubs[index].box = geometry_.boxes[original_.boxes.size() + index];
      geometry_.stubs[index].route = geometry_.routes[original_.links.size() + index];
    }
    addFrames();
    geometry_.boxes.resize(original_.boxes.size());
    return std::move(geometry_);
  }

private:
  QPointF offsetFor(const Binding& binding, const PieceGeometry& placed) const {
    if (binding.hinged) return geometry_.boxes[segments_.order[binding.begin - 1]].center() - placed.boxes[0].center();
    const std::vector<Piece::Edge>& edges = bound_.pieces[binding.piece].edges;
    const QRectF& bounds = pieceBounds_[binding.piece];
    const auto spine = std::ranges::find(edges, true, &Piece::Edge::straight);
    const QRectF& axis = spine == edges.end() ? bounds : placed.boxes[spine->from];
    if (!segments_.isBorder(binding.begin))
      return {-axis.center().x(), geometry_.bounds.bottom() + kRankGap - bounds.top()};
    const auto own = std::span(placed.boxes).subspan(binding.entries, binding.end - binding.begin);
    const double ownTop = std::ranges::min(own, {}, &QRectF::top).top();
    return {-axis.center().x(), std::max(geometry_.bounds.bottom() + gapForJoints(binding, placed, axis) - bounds.top(),
                                         lowestBox_ + roomAtBorder(binding.begin) - ownTop)};
  }

  /// The further a link has to move across from port to port, the more height it needs for a gentle curve.
  double gapForJoints(const Binding& binding, const PieceGeometry& placed, const QRectF& axis) const {
    constexpr double kSlope = 0.25;
    const Routes& routes = geometry_.routes;
    double widest = 0;
    for (int entry = 0; const Routes::Stretch& exit : std::span(routes.stretches).last(binding.entries)) {
      const double from = exit.points->back().x() + routes.offsets[exit.segment].x();
      widest = std::max(widest, std::abs(placed.boxes[entry++].center().x() - axis.center().x() - from));
    }
    return std::clamp<double>(widest * kSlope, kFrameMargin, 2 * kRankGap);
  }

  /// For the frames that end there, and the titles of those that begin.
  int roomAtBorder(int place) const {
    const std::vector<int> above = groupsAround(segments_.graph, segments_.order[place - 1]);
    const std::vector<int> below = groupsAround(segments_.graph, segments_.order[place]);
    const auto [ending, beginning] = std::ranges::mismatch(above, below);
    return static_cast<int>((above.end() - ending + 1) * kFrameMargin + (below.end() - beginning) * kFrameHeader);
  }

  void addFrames() {
    const Graph& graph = segments_.graph;
    geometry_.frames.resize(graph.groups.size());
    for (std::size_t node = 0; node < graph.groupOf.size(); ++node) {
      if (graph.groupOf[node] >= 0) geometry_.frames[graph.groupOf[node]] |= geometry_.boxes[node];
    }
    for (std::size_t group = graph.groups.size(); group-- > 0;) {
      QRectF& frame = geometry_.frames[group];
      const double side = std::max<double>(kFrameMargin, (graph.groups[group].leastWidth - frame.width()) / 2);
      frame.adjust(-side, -kFrameHeader, side, kFrameMargin);
      const int parent = graph.groups[group].parent;
      (parent < 0 ? geometry_.bounds : geometry_.frames[parent]) |= frame;
    }
  }

  void addBoxes(const Binding& binding, const PieceGeometry& placed, QPointF offset) {
    std::vector<int>& fromTop = geometry_.nodesFromTop;
    const auto above = std::ssize(fromTop);
    for (int place = binding.begin; place < binding.end; ++place) {
      const int node = segments_.order[place];
      geometry_.boxes[node] = placed.boxes[binding.entries + place - binding.begin].translated(offset);
      lowestBox_ = std::max(lowestBox_, geometry_.boxes[node].bottom());
      if (node < std::ssize(original_.boxes)) fromTop.push_back(node);
    }
    std::ranges::sort(fromTop.begin() + above, fromTop.end(), {},
                      [&](int node) { return std::pair(geometry_.boxes[node].top(), node); });
  }

  void addStretches(const Binding& binding, const PieceGeometry& placed, QPointF offset) {
    Routes& routes = geometry_.routes;
    const int segment = static_cast<int>(routes.offsets.size());
    routes.offsets.push_back(offset);
    const Route* points = placed.routes.data();
    for (int place = binding.begin; place < binding.end; ++place) {
      for (const int link : segments_.incoming[segments_.order[place]]) {
        routes.stretches[link] = {points++, segment, stretchToPort_[segments_.graph.links[link].from]};
        if (link < std::ssize(original_.links)) geometry_.routedLinks.push_back(link);
      }
    }
    for (int exit = 0; exit < binding.exits; ++exit) {
      int& last = stretchToPort_[bound_.exits[nextExit_++]];
      routes.stretches.push_back({points++, segment, last});
      last = static_cast<int>(routes.stretches.size()) - 1;
    }
  }

  const Graph& original_;
  const Segments& segments_;
  const BoundPieces& bound_;
  Geometry geometry_;
  std::vector<QRectF> pieceBounds_;
  std::vector<int> stretchToPort_;  ///< By node: the stretch that ends at its latest exit port, or -1.
  std::size_t nextExit_ = 0;
  double lowestBox_ = 0;
};

}  // namespace

Route Routes::operator[](std::size_t link) const {
  const Stretch& stretch = stretches[link];
  if (!stretch.points) return {};
  const QPointF offset = offsets[stretch.segment];
  Route route = stretch.previous < 0 ? Route() : (*this)[stretch.previous];
  if (!route.empty()) {
    const Route joint = verticalCurve(route.back(), stretch.points->front() + offset);
    route.insert(route.end(), joint.begin() + 1, joint.end() - 1);
  }
  route.reserve(route.size() + stretch.points->size());
  for (const QPointF& point : *stretch.points) route.push_back(point + offset);
  return route;
}

Geometry arrange(const Graph& graph, const Options& options, const std::stop_token& stop) {
  const Segments segments = cutIntoSegments(graph);
  const BoundPieces bound = PieceMaker(segments).makeAll();
  return Stacker(graph, segments, bound, arrangePieces(bound.pieces, options, stop)).stackAll();
}

}  // namespace passlens::views::layout
