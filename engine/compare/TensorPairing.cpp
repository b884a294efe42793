// Pairing has to survive the very faults that it is to find: below a damaged operator the two sides' values may have
// nothing in common. So structure leads, and values only settle what structure leaves open.
//
// Both graphs are walked backwards from their outputs, in step. That way operands are told apart by their order, and a
// chain that only one side has fused (Conv2D, Mul, Add, ReLU) is met at its end, where the sides agree. Where the
// operators differ, both sides climb to their stems and go on from there. Where even those differ, as with a
// normalisation that only one side spells out, the walk ends; a sweep over what is left then starts it anew from
// tensors whose values or weights agree. Every search is bounded, so the time is linear.
#include "engine/compare/TensorPairing.h"

#include <algorithm>
#include <queue>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/ops/OperatorTable.h"

namespace passlens::engine::compare {
namespace {

/// Sketches that are nearer than this show the same values.
constexpr double kAlike = 0.3;
/// And nearer than this, equal but for float rounding.
constexpr double kEqual = 1e-4;
constexpr std::size_t kLongestChain = 8;
constexpr std::ptrdiff_t kSweepReach = 48;

struct Match {
  int a = -1;
  int b = -1;

  auto operator<=>(const Match&) const = default;
};

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

bool isCommutative(OpKind kind) {
  constexpr std::array kKinds{OpKind::Add,     OpKind::AddN,    OpKind::Mul,
                              OpKind::Maximum, OpKind::Minimum, OpKind::SquaredDifference};
  return std::ranges::count(kKinds, kind);
}

/// One side's flow, with what the walk knows of it.
class Graph {
public:
  explicit Graph(const Surveyed& surveyed)
      : mates(surveyed.glimpses.size(), -1), spent(mates.size()), surveyed_(surveyed), weights_(mates.size()) {
    for (int tensor = 0; tensor < flow().size(); ++tensor) {
      if (glimpse(tensor).shape) byCount_[count(tensor)].push_back(tensor);
    }
  }

  const Flow& flow() const { return surveyed_.runner.flow(); }
  const Side& side() const { return surveyed_.runner.side(); }
  const FlowTensor& operator[](int tensor) const { return flow()[tensor]; }
  const Glimpse& glimpse(int tensor) const { return surveyed_.glimpses[tensor]; }
  std::int64_t count(int tensor) const { return glimpse(tensor).shape ? elementCount(*glimpse(tensor).shape) : -1; }
  bool isFree(int tensor) const { return glimpse(tensor).shape && !spent[tensor]; }

  /// Of all tensors but the carried ones.
  std::multiset<OpKind> kinds() const {
    std::multiset<OpKind> all;
    for (int tensor = 0; tensor < flow().size(); ++tensor) {
      if (!flow()[tensor].carried) all.insert(flow()[tensor].kind);
    }
    return all;
  }

  /// Of the largest constant that its operator reads.
  const Sketch& weights(int tensor) {
    std::optional<Sketch>& sketch = weights_[tensor];
    if (sketch) return *sketch;
    std::optional<Tensor> largest;
    for (const ObjectId constant : flow()[tensor].constants) {
      std::optional<Tensor> value = surveyed_.runner.constant(constant);
      if (value && (!largest || value->count() > largest->count())) largest = std::move(value);
    }
    return *(sketch = largest ? Sketch(*largest) : Sketch());
  }

  /// The last of the carriers above a tensor through which all readers get the value. A requantisation for one reader
  /// alone then counts as that reader's work.
  int shared(int tensor) const {
    for (int above = tensor; flow()[above].carried;) {
      above = flow()[above].operands[0];
      if (flow()[above].readers > 1) tensor = above;
    }
    return tensor;
  }

  /// A tensor and those that it is made from, as far as its stem or, unless `pastArithmetic`, as they are only moved.
  std::vector<int> chain(int tensor, bool pastArithmetic) const {
    std::vector<int> tensors{tensor};
    while (tensors.size() < kLongestChain) {
      const FlowTensor& made = flow()[tensor = flow().uncarried(tensor)];
      const OpCategory category = infoOf(made.kind).category;
      if (made.stem == tensor || (!pastArithmetic && category != OpCategory::Shape && category != OpCategory::Movement))
        break;
      tensors.push_back(tensor = shared(made.operands[0]));
    }
    return tensors;
  }

  /// Whether this activation is still to come, soon after the tensor and from the same stem.
  bool awaits(int tensor, Activation activation) const {
    if (activation == Activation::None || flow()[tensor].activation != Activation::None) return false;
    for (int later = tensor + 1; later < std::min<std::ptrdiff_t>(flow().size(), tensor + kSweepReach); ++later) {
      if (flow()[later].stem == flow()[tensor].stem && flow()[later].kind == opKindOf(activation)) return true;
    }
    return false;
  }

  /// The unpaired tensors of this size that lie nearest to a place in the flow, the latest first.
  std::vector<int> freeNear(int place, std::int64_t elements) const {
    std::vector<int> found;
    const auto bucket = byCount_.find(elements);
    if (bucket == byCount_.end()) return found;
    const std::vector<int>& all = bucket->second;
    const std::ptrdiff_t middle = std::ranges::lower_bound(all, place) - all.begin();
    for (std::ptrdiff_t i = std::min(middle + kSweepReach, std::ssize(all)) - 1; i >= 0 && i >= middle - kSweepReach;
         --i) {
      if (isFree(all[i])) found.push_back(all[i]);
    }
    return found;
  }

  std::vector<int> mates;
  std::vector<bool> spent;  ///< Paired, or just a carrier on the way to a tensor that is.

private:
  const Surveyed& surveyed_;
  std::vector<std::optional<Sketch>> weights_;
  std::unordered_map<std::int64_t, std::vector<int>> byCount_;
};

class Pairer {
public:
  Pairer(const Surveyed& a, const Surveyed& b) : a_(a), b_(b), sameOperators_(a_.kinds() == b_.kinds()) {}

  std::vector<int> run() && {
    if (areStagesOfOneModel(a_.side(), b_.side())) pairSurvivors();
    const auto outputs = matchOutputs(b_.side(), a_.side());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Match match{a_.flow().outputs()[i], outputs[i] ? b_.flow().outputs()[*outputs[i]] : -1};
      if (match.a >= 0 && match.b >= 0) propose(match);
    }
    walk();
    sweep();
    const std::vector<std::size_t> inputs = matchInputs(b_.side(), a_.side());
    for (int input = 0; input < a_.flow().inputCount(); ++input) pair({input, static_cast<int>(inputs[input])});
    return std::move(a_.mates);
  }

private:
  double distance(Match match) const { return a_.glimpse(match.a).sketch.distanceTo(b_.glimpse(match.b).sketch); }
  double weightDistance(Match match) { return a_.weights(match.a).distanceTo(b_.weights(match.b)); }

  /// Whether the elements lie in the same order. Only values can tell a reshape from a transposition.
  bool fits(Match match) const {
    const std::optional<Shape>& a = a_.glimpse(match.a).shape;
    const std::optional<Shape>& b = b_.glimpse(match.b).shape;
    return a && b && (squeezed(*a) == squeezed(*b) || distance(match) < kAlike);
  }

  bool sameKind(Match match) const {
    return a_[match.a].kind == b_[match.b].kind && a_[match.a].operands.size() == b_[match.b].operands.size();
  }

  /// Where one side has more operators since its stem, a Mul may stand for two.
  bool sameStep(Match match) {
    const FlowTensor& a = a_[match.a];
    const FlowTensor& b = b_[match.b];
    if (!sameKind(match)) return false;
    return a.depth == b.depth ||
           (a.activation == b.activation && (a.constants.empty() || weightDistance(match) < kAlike));
  }

  void pair(Match match) {
    if (!a_.isFree(match.a) || !b_.isFree(match.b) || !fits(match)) return;
    if (a_.awaits(match.a, b_[match.b].activation) || b_.awaits(match.b, a_[match.a].activation)) return;
    a_.mates[match.a] = match.b;
    b_.mates[match.b] = match.a;
    a_.spent[match.a] = b_.spent[match.b] = true;
  }

  /// A pass leaves an object its meaning, so two stages of one model share most of theirs.
  void pairSurvivors() {
    for (int a = a_.flow().inputCount(); a < a_.flow().size(); ++a) {
      const ObjectId id = a_[a].object;
      const int b = b_.flow().find(id);
      if (b < 0) continue;
      const Object& before = a_.side().entry()[id];
      const Object& after = b_.side().entry()[id];
      if (before.origins == after.origins && before.name == after.name && before.shape == after.shape) pair({a, b});
    }
  }

  /// Among the tensors up two chains: the first that fit, unless others have clearly more alike values.
  std::optional<Match> bestAbove(Match match, bool pastArithmetic) const {
    std::optional<Match> best;
    for (const int a : a_.chain(match.a, pastArithmetic)) {
      for (const int b : b_.chain(match.b, pastArithmetic)) {
        if (fits({a, b}) && (!best || distance({a, b}) < std::min(kAlike, distance(*best) / 2))) best = {a, b};
      }
    }
    return best;
  }

  /// Two tensors play the same part for their readers. Unless the same operators made them, one side may have moved a
  /// pad or a scale into the reader, so that the pair lies further up a chain.
  void propose(Match match, bool readersAgree = false, bool readersAbsorb = false) {
    const auto isSettled = [&] {
      return fits(match) && sameStep({a_.flow().uncarried(match.a), b_.flow().uncarried(match.b)});
    };
    if (!sameKind(match)) match = {a_.shared(match.a), b_.shared(match.b)};
    if (!isSettled()) match = bestAbove(match, false).value_or(match);
    if ((readersAbsorb || readersAgree) && fits(match) && !isSettled()) match = *bestAbove(match, true);
    // In a rewritten graph, a difference that vanishes one step later is no fault but a false pair.
    if (readersAgree && !sameOperators_ && fits(match) && distance(match) > 100 * kEqual && distance(match) != 1)
      return;
    pair(match);
    queue_.emplace(match, fits(match) ? distance(match) < kEqual : readersAgree);
  }

  void walk() {
    while (!queue_.empty()) {
      const auto [match, agrees] = queue_.top();
      queue_.pop();
      if (walked_.insert(match.a).second) stepBack(match, agrees);
    }
  }

  static int skipCarriers(Graph& graph, int tensor) {
    while (graph[tensor].carried) graph.spent[tensor = graph[tensor].operands[0]] = true;
    return tensor;
  }

  void stepBack(Match match, bool agrees) {
    // An activation may well swallow a real difference.
    agrees &= infoOf(a_[match.a].kind).category != OpCategory::Activation;
    if (!sameKind(match)) match = {skipCarriers(a_, match.a), skipCarriers(b_, match.b)};
    if (!sameStep(match)) match = {a_[match.a].stem, b_[match.b].stem};
    const FlowTensor& a = a_[match.a];
    const FlowTensor& b = b_[match.b];
    if (a.operands.size() != b.operands.size() || a.readsViews || b.readsViews) return;
    // A Mean may be an AvgPool2D on the other side, and a FullyConnected a Conv2D.
    const auto weighs = [](OpKind kind) { return infoOf(kind).costRule != nullptr; };
    if (a.kind != b.kind &&
        (a.operands.size() != 1 || weighs(a.kind) != weighs(b.kind) || a_.count(match.a) != b_.count(match.b))) {
      return;
    }
    if (a.kind == b.kind && a.slot == b.slot) pairSiblings(match);

    std::vector<int> operands = b.operands;
    if (operands.size() == 2 && isCommutative(a.kind) &&
        likeness({a.operands[0], operands[1]}) + likeness({a.operands[1], operands[0]}) >
            likeness({a.operands[0], operands[0]}) + likeness({a.operands[1], operands[1]}) + kAlike) {
      std::swap(operands[0], operands[1]);
    }
    // Any other reader cannot have taken over a shift, so a pair further up would only hide a lost bias.
    const bool absorbs = !a.constants.empty() || a.stem != match.a;
    for (std::size_t i = 0; i < operands.size(); ++i) propose({a.operands[i], operands[i]}, agrees, absorbs);
  }

  /// Results of the same operators that nothing reads, which the walk would never reach.
  void pairSiblings(Match match) {
    const Match first{match.a - a_[match.a].slot, match.b - b_[match.b].slot};
    for (Match next = first; next.a < a_.flow().size() && next.b < b_.flow().size(); ++next.a, ++next.b) {
      if (a_[next.a].instr != a_[first.a].instr || b_[next.b].instr != b_[first.b].instr || !a_[next.a].instr) return;
      if (a_[next.a].readers == 0 && b_[next.b].readers == 0) pair(next);
    }
  }

  double likeness(Match match) {
    const Match stems{a_[match.a].stem, b_[match.b].stem};
    const auto nearness = [](double distance) { return std::max(1 - distance, 0.0); };
    return (a_.mates[match.a] == match.b) + fits(match) + sameKind(stems) + nearness(distance(match)) +
           nearness(weightDistance(stems));
  }

  /// The unpaired tensor of `b` that has the values of `a`, and of no other tensor more so.
  std::optional<Match> searchByValue(int a, std::span<const int> candidates, double limit) const {
    std::optional<Match> best;
    for (const int b : candidates) {
      if (const double found = distance({a, b}); found < limit) std::tie(best, limit) = std::pair(Match{a, b}, found);
    }
    const auto isNearer = [&](int rival) { return distance({rival, best->b}) < limit; };
    return best && std::ranges::none_of(a_.freeNear(a, a_.count(a)), isNearer) ? best : std::nullopt;
  }

  std::optional<Match> searchByWeights(int a, std::span<const int> candidates) {
    if (!infoOf(a_[a].kind).kernelSlot()) return std::nullopt;
    std::optional<Match> found;
    for (const int b : candidates) {
      if (!sameKind({a, b}) || a_[a].activation != b_[b].activation ||
          a_[a].constants.size() != b_[b].constants.size() || weightDistance({a, b}) > kAlike / 4) {
        continue;
      }
      if (found) return std::nullopt;  // Layers may share their weights.
      found = {a, b};
    }
    return found;
  }

  void sweep() {
    // The nearest pair below, or else the last, tells where to look and how much error there is about.
    Match below{a_.flow().size(), b_.flow().size()};
    const auto limitNear = [&](int a) { return std::min(kAlike, 3 * distance({a, a_.mates[a]}) + 10 * kEqual); };
    const auto last = std::find_if(a_.mates.rbegin(), a_.mates.rend(), [](int mate) { return mate >= 0; });
    double limit = last == a_.mates.rend() ? kAlike : limitNear(static_cast<int>(a_.mates.rend() - last) - 1);
    for (int a = a_.flow().size() - 1; a >= 0; --a) {
      if (a_.isFree(a)) {
        const std::vector<int> candidates = b_.freeNear(below.b, a_.count(a));
        std::optional<Match> match = searchByValue(a, candidates, limit);
        if (!match) match = searchByWeights(a, candidates);
        if (match) {
          pair(*match);
          queue_.emplace(*match, false);
          walk();
        }
      }
      if (a_.mates[a] < 0) continue;
      below = {a, a_.mates[a]};
      limit = limitNear(a);
    }
  }

  Graph a_;
  Graph b_;
  bool sameOperators_;
  /// Each with whether its values, or else those of the nearest pair below it, are equal.
  std::priority_queue<std::pair<Match, bool>> queue_;
  std::unordered_set<int> walked_;
};

}  // namespace

std::vector<int> pairTensors(const Surveyed& a, const Surveyed& b) { return Pairer(a, b).run(); }

}  // namespace passlens::engine::compare
