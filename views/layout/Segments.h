#pragma once

#include "views/layout/Buckets.h"
#include "views/layout/GraphLayout.h"

namespace passlens::views::layout {

/// A graph made acyclic and narrow, in an order that is cut into segments.
struct Segments {
  Graph graph;              ///< The original, then one more box and one more link for each stub.
  std::vector<Stub> stubs;  ///< Not yet placed.
  std::vector<int> order;   ///< Every drawn link points forwards in it.
  std::vector<int> ends;    ///< Each segment's end in `order`.

  // By node.
  Buckets incoming;            ///< Drawn links only.
  std::vector<int> lastUse;    ///< The place in `order` of its last successor, or its own.
  std::vector<int> spineLink;  ///< The link by which the longest path leaves it, or -1.

  /// Whether a frame begins or ends just before this place in `order`.
  bool isBorder(int place) const {
    return place > 0 && place < std::ssize(order) && graph.groupAt(order[place - 1]) != graph.groupAt(order[place]);
  }
};

/// The groups around a node, from the outermost in.
std::vector<int> groupsAround(const Graph& graph, int node);

Segments cutIntoSegments(const Graph& graph);

}  // namespace passlens::views::layout
