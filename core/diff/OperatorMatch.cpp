// An operator is first known by all that lies above or below it. From those, pairs spread to their neighbours, by ever
// weaker likenesses. Only when nothing is left that is certain is a tie broken.
#include "core/diff/OperatorMatch.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace passlens {
namespace {

enum class Key : std::uint8_t {
  Whole,  ///< Above and Below.
  AboveAndName,
  BelowAndName,
  Above,  ///< Exact, of the operator and all its ancestors.
  Below,  ///< Likewise with its descendants.
  Weights,
  Exact,
  WholeForm,
  AboveForm,
  BelowForm,
  Form,
  OutlineAndName,
  Outline,
  Kind,
};
constexpr std::size_t kKeyCount = static_cast<std::size_t>(Key::Kind) + 1;
constexpr Fingerprint kNoKey = 0;

/// A way to pair the neighbours of a pair. Beyond the nearest, it looks through operators that one side has gained.
struct Likeness {
  Key key;
  int reach;
};
constexpr auto kLikenesses = std::to_array<Likeness>({{Key::Whole, 1},
                                                      {Key::Below, 1},
                                                      {Key::Above, 1},
                                                      {Key::Exact, 1},
                                                      {Key::Exact, 4},
                                                      {Key::BelowForm, 1},
                                                      {Key::AboveForm, 1},
                                                      {Key::Form, 1},
                                                      {Key::Form, 4},
                                                      {Key::Outline, 1},
                                                      {Key::Outline, 4},
                                                      {Key::Outline, 8},
                                                      {Key::Kind, 1},
                                                      {Key::Kind, 4}});
constexpr std::size_t kExactLikenesses = 5;
constexpr std::size_t kFormLikenesses = 9;
constexpr std::size_t kMostFarNeighbours = 64;

enum class Direction : std::uint8_t { Up, Down };

/// One graph with the keys of its nodes.
class Side {
public:
  /// The marks tell the inputs and outputs apart, and agree with the other side's.
  Side(const OperatorGraph& graph, const std::vector<Fingerprint>& inputMarks,
       const std::vector<Fingerprint>& outputMarks)
      : graph_(graph), keys_(graph.nodes().size()), isPaired_(graph.nodes().size()) {
    const Module& module = graph.module();
    for (std::size_t i = 0; i < inputMarks.size(); ++i) inputMarks_[module[module.inputs()[i]].bag] += inputMarks[i];
    for (std::size_t i = 0; i < outputMarks.size(); ++i)
      outputMarks_[module[module.outputs()[i]].bag] += outputMarks[i];
    const auto above = fromAbove(&OperatorNode::exact);
    const auto below = fromBelow(&OperatorNode::exact);
    const auto aboveForm = fromAbove(&OperatorNode::form);
    const auto belowForm = fromBelow(&OperatorNode::form);
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      const OperatorNode& node = graph.nodes()[i];
      const Object* result = node.operation.outputs.empty() ? nullptr : module.find(node.operation.outputs[0]);
      const auto withName = [&](Fingerprint key) {
        return result && !result->name.empty() ? combined(key, fingerprintOf(result->name)) : kNoKey;
      };
      keys_[i] = {combined(above[i], below[i]),
                  withName(above[i]),
                  withName(below[i]),
                  above[i],
                  below[i],
                  node.hasWeights ? node.exact : kNoKey,
                  node.exact,
                  combined(aboveForm[i], belowForm[i]),
                  aboveForm[i],
                  belowForm[i],
                  node.form,
                  withName(node.outline),
                  node.outline,
                  node.kind};
    }
  }

  const OperatorGraph& graph() const { return graph_; }
  Fingerprint key(int node, Key key) const { return keys_[node][static_cast<std::size_t>(key)]; }
  bool isPaired(int node) const { return isPaired_[node]; }
  void markPaired(int node) { isPaired_[node] = true; }

  std::vector<int> unpaired() const {
    std::vector<int> nodes(keys_.size());
    std::iota(nodes.begin(), nodes.end(), 0);
    std::erase_if(nodes, [&](int node) { return isPaired(node); });
    return nodes;
  }

  /// The unpaired nodes that can be reached from a bag without passing a paired one, the nearest first.
  std::vector<int> neighbours(BagId bag, Direction direction, int reach) const {
    std::vector<int> found;
    for (const Port& port : portsAt(bag, direction)) {
      if (!isPaired(port.node) && (found.empty() || found.back() != port.node)) found.push_back(port.node);
    }
    for (std::size_t next = 0; --reach > 0;) {
      for (const std::size_t end = found.size(); next < end && found.size() < kMostFarNeighbours; ++next)
        addNeighbours(graph_.nodes()[found[next]], direction, found);
    }
    return found;
  }

private:
  std::vector<Port> portsAt(BagId bag, Direction direction, std::size_t most = SIZE_MAX) const {
    const std::span<const Port> uses = graph_.usesOf(bag);
    if (direction == Direction::Down) return {uses.begin(), uses.begin() + std::min(uses.size(), most)};
    return graph_.sourceOf(bag) ? std::vector{graph_.sourceOf(bag)} : std::vector<Port>();
  }

  void addNeighbours(const OperatorNode& node, Direction direction, std::vector<int>& found) const {
    const std::span<const BagId> bags = direction == Direction::Up ? node.bagsRead : node.bagsWritten;
    for (const BagId bag : bags.first(std::min(bags.size(), kMostFarNeighbours))) {
      for (const Port& port : portsAt(bag, direction, kMostFarNeighbours)) {
        if (found.size() >= kMostFarNeighbours) return;
        if (!isPaired(port.node) && std::ranges::count(found, port.node) == 0) found.push_back(port.node);
      }
    }
  }

  static Fingerprint markOf(const std::unordered_map<BagId, Fingerprint>& marks, BagId bag) {
    const auto found = marks.find(bag);
    return found == marks.end() ? 0 : found->second;
  }

  std::vector<Fingerprint> fromAbove(Fingerprint OperatorNode::* own) const {
    std::vector<Fingerprint> keys(keys_.size());
    for (std::size_t i = 0; i < keys.size(); ++i) {
      Fingerprint key = graph_.nodes()[i].*own;
      for (const BagId bag : graph_.nodes()[i].bagsRead) {
        const Port source = graph_.sourceOf(bag);
        key = combined(key, source ? combined(keys[source.node], source.slot) : markOf(inputMarks_, bag));
      }
      keys[i] = key;
    }
    return keys;
  }

  std::vector<Fingerprint> fromBelow(Fingerprint OperatorNode::* own) const {
    std::vector<Fingerprint> keys(keys_.size());
    for (std::size_t i = keys.size(); i-- > 0;) {
      Fingerprint key = graph_.nodes()[i].*own;
      for (const BagId bag : graph_.nodes()[i].bagsWritten) {
        // A sum, since the order of the readers is only that of the file.
        Fingerprint readers = markOf(outputMarks_, bag);
        for (const Port& use : graph_.usesOf(bag)) readers += combined(keys[use.node], use.slot);
        key = combined(key, readers);
      }
      keys[i] = key;
    }
    return keys;
  }

  const OperatorGraph& graph_;
  std::vector<std::array<Fingerprint, kKeyCount>> keys_;
  std::vector<bool> isPaired_;
  std::unordered_map<BagId, Fingerprint> inputMarks_;
  std::unordered_map<BagId, Fingerprint> outputMarks_;
};

/// A claim's position before; one that is new gets a number of its own.
std::vector<Fingerprint> marksOf(std::size_t count, const Correspondence* towardsBefore = nullptr) {
  std::vector<Fingerprint> marks(count);
  for (std::size_t i = 0; i < count; ++i) {
    const bool isNew = towardsBefore && towardsBefore->before(i) == Correspondence::kNone;
    marks[i] = combined(isNew, towardsBefore && !isNew ? towardsBefore->before(i) : i);
  }
  return marks;
}

class Matcher {
public:
  Matcher(const OperatorGraph& before, const OperatorGraph& after, const InterfaceMatch& interface)
      : before_(before, marksOf(before.module().inputs().size()), marksOf(before.module().outputs().size())),
        after_(after, marksOf(after.module().inputs().size(), &interface.inputs),
               marksOf(after.module().outputs().size(), &interface.outputs)),
        pairing_(before.nodes().size(), after.nodes().size()) {
    const Module& was = before.module();
    const Module& now = after.module();
    for (const auto& [a, b] : interface.inputs.pairs())
      fronts_.push_back({was[was.inputs()[a]].bag, now[now.inputs()[b]].bag, Direction::Down});
    for (const auto& [a, b] : interface.outputs.pairs())
      fronts_.push_back({was[was.outputs()[a]].bag, now[now.outputs()[b]].bag, Direction::Up});
  }

  Correspondence match() && {
    // Below goes first: an inserted twin of an operator may have its sources, but hardly all of its readers.
    pairAnywhere({Key::Whole, Key::BelowAndName, Key::AboveAndName, Key::Below, Key::Above}, kExactLikenesses);
    pairAnywhere({Key::Weights}, kExactLikenesses);
    pairAnywhere({Key::WholeForm}, kFormLikenesses);
    pairAnywhere({Key::OutlineAndName}, kLikenesses.size());

    breakTies(before_.unpaired(), after_.unpaired(), Key::Whole);
    for (std::size_t count = SIZE_MAX; std::exchange(count, pairing_.pairs().size()) != pairing_.pairs().size();) {
      for (const Likeness& likeness : kLikenesses) {
        for (std::size_t next = 0; next < fronts_.size() && !isComplete(); ++next) {
          const auto [was, now] = neighbours(fronts_[next], likeness.reach);
          breakTies(was, now, likeness.key);
        }
      }
    }
    return std::move(pairing_);
  }

private:
  /// Two bags that correspond, beyond which there may be more to pair.
  struct Front {
    BagId before;
    BagId after;
    Direction direction;
  };
  using Group = std::pair<std::vector<int>, std::vector<int>>;

  bool isComplete() const {
    return pairing_.pairs().size() == std::min(before_.graph().nodes().size(), after_.graph().nodes().size());
  }

  void pair(int was, int now) {
    if (!pairing_.pair(was, now)) return;
    before_.markPaired(was);
    after_.markPaired(now);
    const OperatorNode& a = before_.graph().nodes()[was];
    const OperatorNode& b = after_.graph().nodes()[now];
    for (std::size_t i = 0; i < std::min(a.bagsRead.size(), b.bagsRead.size()); ++i) {
      if (before_.graph().sourceOf(a.bagsRead[i])) fronts_.push_back({a.bagsRead[i], b.bagsRead[i], Direction::Up});
    }
    for (std::size_t i = 0; i < std::min(a.bagsWritten.size(), b.bagsWritten.size()); ++i)
      fronts_.push_back({a.bagsWritten[i], b.bagsWritten[i], Direction::Down});
  }

  Group neighbours(const Front& front, int reach) const {
    std::vector<int> was = before_.neighbours(front.before, front.direction, reach);
    if (was.empty()) return {};
    return {std::move(was), after_.neighbours(front.after, front.direction, reach)};
  }

  /// Those of the two lists that share a key, in the order of the first list.
  std::vector<Group> groupsOf(const std::vector<int>& was, const std::vector<int>& now, Key key) const {
    if (was.empty() || now.empty()) return {};
    std::vector<Group> groups;
    std::unordered_map<Fingerprint, std::size_t> places;
    for (const int node : was) {
      if (before_.key(node, key) == kNoKey) continue;
      const auto [place, isNew] = places.emplace(before_.key(node, key), groups.size());
      (isNew ? groups.emplace_back() : groups[place->second]).first.push_back(node);
    }
    for (const int node : now) {
      if (const auto place = places.find(after_.key(node, key)); place != places.end())
        groups[place->second].second.push_back(node);
    }
    return groups;
  }

  void pairUnique(const std::vector<int>& was, const std::vector<int>& now, Key key) {
    for (const auto& [a, b] : groupsOf(was, now, key)) {
      if (a.size() == 1 && b.size() == 1) pair(a[0], b[0]);
    }
  }

  void pairAnywhere(std::initializer_list<Key> keys, std::size_t likenesses) {
    for (const Key key : keys) pairUnique(before_.unpaired(), after_.unpaired(), key);
    spread(likenesses);
  }

  /// Each front is tried once by each likeness, and a weaker one only when the stronger ones have nothing left.
  void spread(std::size_t likenesses) {
    for (std::size_t level = 0; level < likenesses && !isComplete();) {
      if (tried_[level] == fronts_.size()) {
        ++level;
        continue;
      }
      const auto [was, now] = neighbours(fronts_[tried_[level]++], kLikenesses[level].reach);
      pairUnique(was, now, kLikenesses[level].key);
      level = 0;
    }
  }

  /// One choice at a time, so that twin branches are not crossed.
  void breakTies(const std::vector<int>& was, const std::vector<int>& now, Key key) {
    for (const auto& [a, b] : groupsOf(was, now, key)) {
      for (std::size_t i = 0, k = 0; i < a.size() && k < b.size();) {
        pair(a[i], b[k]);
        spread(kLikenesses.size());
        i += before_.isPaired(a[i]);
        k += after_.isPaired(b[k]);
      }
    }
  }

  Side before_;
  Side after_;
  Correspondence pairing_;
  std::vector<Front> fronts_;
  std::array<std::size_t, kLikenesses.size()> tried_{};
};

}  // namespace

Correspondence matchOperators(const OperatorGraph& before, const OperatorGraph& after,
                              const InterfaceMatch& interface) {
  return Matcher(before, after, interface).match();
}

}  // namespace passlens
