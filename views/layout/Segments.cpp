#include "views/layout/Segments.h"

#include <algorithm>
#include <numeric>

namespace passlens::views::layout {
namespace {

constexpr QSize kStubSize{124, 20};

// Lengths count places in the order.
constexpr int kFarLink = 110;
constexpr int kFarSharedLink = 24;  // For a node that has many links, one of them far.
constexpr int kSharedDegree = 3;
constexpr int kMostLanes = 20;  // Links that pass any one place.
constexpr int kMostStubsIn = 3;
constexpr int kMostNodes = 120;
constexpr int kMostWork = 1000;    // Lanes summed over a segment, which is what dot's time follows.
constexpr int kBranchLength = 16;  // No cut comes this close before a source, so that branches start side by side.
constexpr int kLoosePerRow = 4;

std::vector<int> upTo(std::size_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<int> placesIn(const std::vector<int>& order) {
  std::vector<int> places(order.size());
  for (int place = 0; place < order.size(); ++place) places[order[place]] = place;
  return places;
}

/// Each root after all that leads to it. One branch is finished before the next begins, which keeps links short.
std::vector<int> postOrder(const Graph& graph, const Buckets& incoming, const std::vector<int>& roots) {
  std::vector<int> order;
  order.reserve(graph.boxes.size());
  std::vector<char> seen(graph.boxes.size());
  std::vector<std::pair<int, std::size_t>> stack;
  const auto enter = [&](int node) {
    if (!seen[node]) stack.emplace_back(node, 0);
    seen[node] = 1;
  };
  for (const int root : roots) {
    enter(root);
    while (!stack.empty()) {
      auto& [node, next] = stack.back();
      if (next < incoming[node].size()) {
        enter(graph.links[incoming[node][next++]].from);
      } else {
        order.push_back(node);
        stack.pop_back();
      }
    }
  }
  return order;
}

std::vector<int> depths(const Graph& graph, const Buckets& incoming, const std::vector<int>& order) {
  std::vector<int> depth(graph.boxes.size());
  for (const int node : order) {
    for (const int link : incoming[node]) depth[node] = std::max(depth[node], depth[graph.links[link].from] + 1);
  }
  return depth;
}

/// Shallow ends come first, so that a side branch stays near its fork; nodes without links come last.
std::vector<int> readingOrder(const Graph& graph) {
  const Buckets incoming(graph.boxes.size(), graph.links.size(), [&](int link) { return graph.links[link].to; });
  std::vector<char> feeds(graph.boxes.size());
  for (const Link& link : graph.links) feeds[link.from] = 1;
  const std::vector<int> depth = depths(graph, incoming, postOrder(graph, incoming, upTo(graph.boxes.size())));

  constexpr int kEnd = 0, kInner = 1, kLoose = 2;
  const Buckets byRole(kLoose + 1, graph.boxes.size(), [&](int node) {
    return feeds[node] ? kInner : incoming[node].empty() ? kLoose : kEnd;
  });
  std::vector<int> roots(byRole.all().begin(), byRole.all().end());
  std::ranges::stable_sort(std::span(roots).first(byRole[kEnd].size()), {}, [&](int node) { return depth[node]; });
  return postOrder(graph, incoming, roots);
}

/// Each group is ordered as one node among those around it, and then stands for its own members.
std::vector<int> groupedOrder(const Graph& graph) {
  const int nodes = static_cast<int>(graph.boxes.size());
  std::vector<int> outer = graph.groupOf;  // By unit: the nodes, and then the groups.
  std::vector<int> depth;
  for (const Group& group : graph.groups) {
    outer.push_back(group.parent);
    depth.push_back(group.parent < 0 ? 1 : depth[group.parent] + 1);
  }
  const auto depthOf = [&](int unit) { return outer[unit] < 0 ? 0 : depth[outer[unit]]; };
  Graph units{.boxes = std::vector<QSize>(outer.size()), .links = graph.links};
  for (Link& link : units.links) {
    while (outer[link.from] != outer[link.to]) {
      int& deeper = depthOf(link.from) > depthOf(link.to) ? link.from : link.to;
      deeper = nodes + outer[deeper];
    }
  }
  const std::vector<int> unitOrder = readingOrder(units);
  const Buckets members(graph.groups.size() + 1, unitOrder.size(),
                        [&](int place) { return outer[unitOrder[place]] + 1; });
  std::vector<int> order;
  order.reserve(nodes);
  for (std::vector<int> pending(members[0].rbegin(), members[0].rend()); !pending.empty();) {
    const int unit = unitOrder[pending.back()];
    pending.pop_back();
    if (unit < nodes) {
      order.push_back(unit);
    } else {
      pending.insert(pending.end(), members[unit - nodes + 1].rbegin(), members[unit - nodes + 1].rend());
    }
  }
  return order;
}

std::vector<bool> chooseDrawnLinks(const Graph& graph, const std::vector<int>& place) {
  const auto length = [&](int link) { return place[graph.links[link].to] - place[graph.links[link].from]; };
  std::vector<int> degree(place.size());
  std::vector<bool> reachesFar(place.size());
  for (int link = 0; link < graph.links.size(); ++link) {
    ++degree[graph.links[link].from];
    if (length(link) > kFarLink) reachesFar[graph.links[link].from] = true;
  }

  const Buckets byLength(kFarLink, graph.links.size(),
                         [&](int link) { return length(link) > kFarLink ? -1 : length(link) - 1; });
  std::vector<bool> drawn(graph.links.size());
  std::vector<int> lanes(place.size());
  for (const int link : byLength.all()) {
    const auto [from, to] = graph.links[link];
    const bool shared = reachesFar[from] && degree[from] >= kSharedDegree;
    if (shared && length(link) > kFarSharedLink) continue;
    const auto first = lanes.begin() + place[from];
    const auto last = lanes.begin() + place[to];
    if (*std::max_element(first, last) >= kMostLanes) continue;
    std::for_each(first, last, [](int& count) { ++count; });
    drawn[link] = true;
  }
  return drawn;
}

/// Fills in the graph, the stubs, the order and `incoming`.
Segments withStubs(const Graph& graph, const std::vector<int>& order, const std::vector<bool>& drawn) {
  const std::size_t nodes = graph.boxes.size();
  const Buckets farIn(nodes, graph.links.size(), [&](int link) { return drawn[link] ? -1 : graph.links[link].to; });
  const Buckets farOut(nodes, graph.links.size(), [&](int link) { return drawn[link] ? -1 : graph.links[link].from; });
  Segments result{.graph = graph};
  result.order.reserve(nodes);
  const auto addStub = [&](int node, bool outgoing, std::span<const int> links) {
    const int stub = static_cast<int>(result.graph.boxes.size());
    result.graph.boxes.push_back(kStubSize);
    if (!graph.groups.empty()) result.graph.groupOf.push_back(graph.groupOf[node]);
    result.graph.links.push_back(outgoing ? Link{node, stub} : Link{stub, node});
    result.stubs.push_back({node, outgoing, std::vector<int>(links.begin(), links.end())});
    result.order.push_back(stub);
  };
  for (const int node : order) {
    if (farIn[node].size() > kMostStubsIn) {
      addStub(node, false, farIn[node]);
    } else {
      for (const int& link : farIn[node]) addStub(node, false, {&link, 1});
    }
    result.order.push_back(node);
    if (!farOut[node].empty()) addStub(node, true, farOut[node]);
  }
  result.incoming = Buckets(result.graph.boxes.size(), result.graph.links.size(), [&](int link) {
    return link >= std::ssize(drawn) || drawn[link] ? result.graph.links[link].to : -1;
  });
  return result;
}

/// Follows the deepest predecessor back from the deepest node.
std::vector<int> findSpine(const Segments& segments) {
  const Graph& graph = segments.graph;
  const std::vector<int> depth = depths(graph, segments.incoming, segments.order);
  std::vector<int> spineLink(graph.boxes.size(), -1);
  if (depth.empty()) return spineLink;
  const auto depthOfSource = [&](int link) { return depth[graph.links[link].from]; };
  int node = static_cast<int>(std::ranges::max_element(depth) - depth.begin());
  while (!segments.incoming[node].empty()) {
    const int link = *std::ranges::max_element(segments.incoming[node], {}, depthOfSource);
    node = graph.links[link].from;
    spineLink[node] = link;
  }
  return spineLink;
}

std::vector<int> chooseEnds(const Segments& segments, const std::vector<int>& place, int firstStub) {
  // Index p describes the gap before place p.
  const int count = static_cast<int>(place.size());
  std::vector<int> live(count + 2);
  std::vector<int> lanes(count + 2);
  std::vector<bool> keepWhole(count + 1);
  for (int node = 0; node < count; ++node) {
    ++live[place[node] + 1];
    --live[segments.lastUse[node] + 1];
    for (const int link : segments.incoming[node]) {
      ++lanes[place[segments.graph.links[link].from] + 1];
      --lanes[place[node] + 1];
    }
    if (node < firstStub && segments.incoming[node].empty() && segments.lastUse[node] > place[node]) {
      std::fill(keepWhole.begin() + std::max(0, place[node] - kBranchLength), keepWhole.begin() + place[node] + 1,
                true);
    }
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  std::partial_sum(lanes.begin(), lanes.end(), lanes.begin());

  const auto isNarrow = [&](int begin, int gap) {
    const int last = segments.order[gap - 1];
    const bool isSource = segments.incoming[last].empty();
    if (live[gap] == 0) return !isSource || gap - begin >= kLoosePerRow;
    return live[gap] == 1 && segments.lastUse[last] >= gap && !isSource && !keepWhole[gap];
  };
  std::vector<int> ends;
  for (int begin = 0; begin < count; begin = ends.back()) {
    int end = begin + 1;
    for (int work = 0; end < count && !segments.isBorder(end) && !isNarrow(begin, end); ++end) {
      work += lanes[end];
      if (end - begin < kMostNodes && work < kMostWork) continue;
      end = static_cast<int>(std::min_element(live.begin() + (begin + end + 1) / 2, live.begin() + end + 1) -
                             live.begin());
      break;
    }
    ends.push_back(end);
  }
  return ends;
}

}  // namespace

std::vector<int> groupsAround(const Graph& graph, int node) {
  std::vector<int> groups;
  for (int group = graph.groupAt(node); group >= 0; group = graph.groups[group].parent) groups.push_back(group);
  std::ranges::reverse(groups);
  return groups;
}

Segments cutIntoSegments(const Graph& graph) {
  const std::vector<int> order = graph.groups.empty() ? readingOrder(graph) : groupedOrder(graph);
  Segments segments = withStubs(graph, order, chooseDrawnLinks(graph, placesIn(order)));
  const std::vector<int> place = placesIn(segments.order);
  segments.lastUse = place;
  for (const int node : segments.order) {
    for (const int link : segments.incoming[node]) segments.lastUse[segments.graph.links[link].from] = place[node];
  }
  segments.spineLink = findSpine(segments);
  segments.ends = chooseEnds(segments, place, static_cast<int>(graph.boxes.size()));
  return segments;
}

}  // namespace passlens::views::layout
