// Pairing has to survive the very faults that it is to find: below a damaged operator the two sides' values may have
// nothing in common. So structure leads, and values only settle what structure leaves open.
//
// Both graphs are walked backwards from their outputs, in step. That way operands are told apart by their order, and a
// chain that only one side has fused (Conv2D, Mul, Add, ReLU) is met at its end, where the sides agree. Where the
// operators differ, both sides skip back to the start of the chain (the anchor, see TensorGraph.h) and go on from
// there. Where even the anchors differ, as with a normalisation that only one side spells out, the walk ends. A search
// of the unpaired tensors then starts it anew from two whose values or weights agree. Every search is bounded, so the
// time is linear.
#include "engine/compare/TensorPairing.h"

#include <algorithm>
#include <queue>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/ops/OperatorTable.h"
#include "passes/quantize/QuantizingPasses.h"

namespace passlens::engine::compare {
namespace {

/// Sketches that are nearer than this show the same values.
constexpr double kAlike = 0.3;
/// And nearer than this, equal but for float rounding.
constexpr double kEqual = 1e-4;
constexpr std::size_t kLongestChain = 8;
constexpr std::ptrdiff_t kSearchRadius = 48;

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

/// One side's graph, with what the walk knows of it.
class WalkedSide {
public:
  explicit WalkedSide(const SummarisedSide& summarised)
      : counterparts(summarised.summaries.size(), -1),
        taken(counterparts.size()),
        summarised_(summarised),
        weights_(counterparts.size()) {
    for (int tensor = 0; tensor < graph().size(); ++tensor) {
      if (summary(tensor).shape) byCount_[count(tensor)].push_back(tensor);
    }
  }

  const TensorGraph& graph() const { return summarised_.watched.graph(); }
  const Side& side() const { return summarised_.watched.side(); }
  const TensorNode& operator[](int tensor) const { return graph()[tensor]; }
  const TensorSummary& summary(int tensor) const { return summarised_.summaries[tensor]; }
  std::int64_t count(int tensor) const { return summary(tensor).shape ? elementCount(*summary(tensor).shape) : -1; }
  bool isFree(int tensor) const { return summary(tensor).shape && !taken[tensor]; }

  bool isEqualized(int tensor) const {
    const Object* object = side().entry().find(graph()[tensor].object);
    return object && object->name.find(passes::kEqualizedSuffix) != std::string::npos;
  }

  /// The operators that make its tensors, conversions aside.
  std::multiset<OpKind> kinds() const {
    std::multiset<OpKind> all;
    for (int tensor = 0; tensor < graph().size(); ++tensor) {
      if (!graph()[tensor].isConversion) all.insert(graph()[tensor].kind);
    }
    return all;
  }

  /// A sketch of the largest constant that the tensor's operator reads.
  const Sketch& weights(int tensor) {
    std::optional<Sketch>& sketch = weights_[tensor];
    if (sketch) return *sketch;
    std::optional<Tensor> largest;
    for (const ObjectId constant : graph()[tensor].constants) {
      std::optional<Tensor> value = summarised_.watched.constant(constant);
      if (value && (!largest || value->count() > largest->count())) largest = std::move(value);
    }
    return *(sketch = largest ? Sketch(*largest) : Sketch());
  }

  /// Steps back through conversions to the earliest tensor that several operators read. A requantisation that serves
  /// one consumer alone then counts as part of that consumer.
  int shared(int tensor) const {
    for (int above = tensor; graph()[above].isConversion;) {
      above = graph()[above].operands[0];
      if (graph()[above].readers > 1) tensor = above;
    }
    return tensor;
  }

  /// A tensor and its producers, back to its anchor. Without `pastArithmetic` the chain also ends at the first operator
  /// that does more than move values.
  std::vector<int> chain(int tensor, bool pastArithmetic) const {
    std::vector<int> tensors{tensor};
    while (tensors.size() < kLongestChain) {
      const TensorNode& made = graph()[tensor = graph().beforeConversions(tensor)];
      const OpCategory category = infoOf(made.kind).category;
      if (made.anchor == tensor ||
          (!pastArithmetic && category != OpCategory::Shape && category != OpCategory::Movement))
        break;
      tensors.push_back(tensor = shared(made.operands[0]));
    }
    return tensors;
  }

  /// Whether the activation follows as an operator of its own in the tensor's chain. That operator's result is then the
  /// better match for a side that has fused it.
  bool isFollowedBy(int tensor, Activation activation) const {
    if (activation == Activation::None || graph()[tensor].activation != Activation::None) return false;
    for (int later = tensor + 1; later < std::min<std::ptrdiff_t>(graph().size(), tensor + kSearchRadius); ++later) {
      if (graph()[later].anchor == graph()[tensor].anchor && graph()[later].kind == opKindOf(activation)) return true;
    }
    return false;
  }

  /// The unpaired tensors of this size that lie nearest to a place in the graph, the latest first.
  std::vector<int> freeNear(int place, std::int64_t elements) const {
    std::vector<int> found;
    const auto bucket = byCount_.find(elements);
    if (bucket == byCount_.end()) return found;
    const std::vector<int>& all = bucket->second;
    const std::ptrdiff_t middle = std::ranges::lower_bound(all, place) - all.begin();
    for (std::ptrdiff_t i = std::min(middle + kSearchRadius, std::ssize(all)) - 1;
         i >= 0 && i >= middle - kSearchRadius; --i) {
      if (isFree(all[i])) found.push_back(all[i]);
    }
    return found;
  }

  std::vector<int> counterparts;
  std::vector<bool> taken;  ///< Paired, or only converted into a tensor that is.

private:
  const SummarisedSide& summarised_;
  std::vector<std::optional<Sketch>> weights_;
  std::unordered_map<std::int64_t, std::vector<int>> byCount_;
};

class Pairer {
public:
  Pairer(const SummarisedSide& a, const SummarisedSide& b) : a_(a), b_(b), sameOperators_(a_.kinds() == b_.kinds()) {}

  std::vector<int> run() && {
    if (areStagesOfOneModel(a_.side(), b_.side())) pairByObjectId();
    const auto outputs = matchOutputs(b_.side(), a_.side());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Match match{a_.graph().outputs()[i], outputs[i] ? b_.graph().outputs()[*outputs[i]] : -1};
      if (match.a >= 0 && match.b >= 0) propose(match);
    }
    walk();
    pairRemaining();
    const std::vector<std::size_t> inputs = matchInputs(b_.side(), a_.side());
    for (int input = 0; input < a_.graph().inputCount(); ++input) pair({input, static_cast<int>(inputs[input])});
    for (int a = 0; a < a_.graph().size(); ++a) {
      if (int& b = a_.counterparts[a]; b >= 0 && a_.isEqualized(a) != b_.isEqualized(b)) b = -1;
    }
    return std::move(a_.counterparts);
  }

private:
  double distance(Match match) const { return a_.summary(match.a).sketch.distanceTo(b_.summary(match.b).sketch); }
  double weightDistance(Match match) { return a_.weights(match.a).distanceTo(b_.weights(match.b)); }

  /// Whether the elements lie in the same order. Only values can tell a reshape from a transposition.
  bool fits(Match match) const {
    const std::optional<Shape>& a = a_.summary(match.a).shape;
    const std::optional<Shape>& b = b_.summary(match.b).shape;
    return a && b && (squeezed(*a) == squeezed(*b) || distance(match) < kAlike);
  }

  bool sameKind(Match match) const {
    return a_[match.a].kind == b_[match.b].kind && a_[match.a].operands.size() == b_[match.b].operands.size();
  }

  /// Whether both come from the same place in their chains. If the chains differ in length, one Mul may stand for two,
  /// so the constants must agree too.
  bool sameStep(Match match) {
    const TensorNode& a = a_[match.a];
    const TensorNode& b = b_[match.b];
    if (!sameKind(match)) return false;
    return a.epilogueLength == b.epilogueLength ||
           (a.activation == b.activation && (a.constants.empty() || weightDistance(match) < kAlike));
  }

  void pair(Match match) {
    if (!a_.isFree(match.a) || !b_.isFree(match.b) || !fits(match)) return;
    if (a_.isFollowedBy(match.a, b_[match.b].activation) || b_.isFollowedBy(match.b, a_[match.a].activation)) return;
    a_.counterparts[match.a] = match.b;
    b_.counterparts[match.b] = match.a;
    a_.taken[match.a] = b_.taken[match.b] = true;
  }

  /// A pass leaves an object its meaning, so two stages of one model share most of theirs.
  void pairByObjectId() {
    for (int a = a_.graph().inputCount(); a < a_.graph().size(); ++a) {
      const ObjectId id = a_[a].object;
      const int b = b_.graph().find(id);
      if (b < 0) continue;
      const Object& before = a_.side().entry()[id];
      const Object& after = b_.side().entry()[id];
      if (before.origins == after.origins && before.name == after.name && before.shape == after.shape) pair({a, b});
    }
  }

  /// Searches both tensors' chains for the first pair whose shapes fit. A later pair wins if its values are clearly
  /// closer.
  std::optional<Match> bestAbove(Match match, bool pastArithmetic) const {
    std::optional<Match> best;
    for (const int a : a_.chain(match.a, pastArithmetic)) {
      for (const int b : b_.chain(match.b, pastArithmetic)) {
        if (fits({a, b}) && (!best || distance({a, b}) < std::min(kAlike, distance(*best) / 2))) best = {a, b};
      }
    }
    return best;
  }

  /// Pairs two tensors that are the same operand of paired consumers. If different operators made them, one side may
  /// have folded a pad or a scale into the consumer, and the true pair lies further up a chain. `readersAgree` says
  /// that the consumers gave equal values, and `readersAbsorb` that they are of a kind into which arithmetic can be
  /// folded.
  void propose(Match match, bool readersAgree = false, bool readersAbsorb = false) {
    const auto isSettled = [&] {
      return fits(match) && sameStep({a_.graph().beforeConversions(match.a), b_.graph().beforeConversions(match.b)});
    };
    if (!sameKind(match)) match = {a_.shared(match.a), b_.shared(match.b)};
    if (!isSettled()) match = bestAbove(match, false).value_or(match);
    if ((readersAbsorb || readersAgree) && fits(match) && !isSettled()) match = *bestAbove(match, true);
    // If the consumers agree, their operands cannot really differ. Where the two graphs have other operators, such a
    // difference therefore means that these tensors do not belong together.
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

  static int skipConversions(WalkedSide& side, int tensor) {
    while (side[tensor].isConversion) side.taken[tensor = side[tensor].operands[0]] = true;
    return tensor;
  }

  void stepBack(Match match, bool agrees) {
    // Equal results of an activation prove nothing about its operands: a ReLU gives 0 for every negative value.
    agrees &= infoOf(a_[match.a].kind).category != OpCategory::Activation;
    if (!sameKind(match)) match = {skipConversions(a_, match.a), skipConversions(b_, match.b)};
    if (!sameStep(match)) match = {a_[match.a].anchor, b_[match.b].anchor};
    const TensorNode& a = a_[match.a];
    const TensorNode& b = b_[match.b];
    if (a.operands.size() != b.operands.size() || a.readsViews || b.readsViews) return;
    // A Mean may be an AvgPool2D on the other side, and a FullyConnected a Conv2D.
    const auto isProduct = [](OpKind kind) { return infoOf(kind).costRule != nullptr; };
    if (a.kind != b.kind &&
        (a.operands.size() != 1 || isProduct(a.kind) != isProduct(b.kind) || a_.count(match.a) != b_.count(match.b))) {
      return;
    }
    if (a.kind == b.kind && a.slot == b.slot) pairUnreadResults(match);

    std::vector<int> operands = b.operands;
    if (operands.size() == 2 && isCommutative(a.kind) &&
        likeness({a.operands[0], operands[1]}) + likeness({a.operands[1], operands[0]}) >
            likeness({a.operands[0], operands[0]}) + likeness({a.operands[1], operands[1]}) + kAlike) {
      std::swap(operands[0], operands[1]);
    }
    // Only an operator with constants, or one inside a chain, can have had an Add folded into it. For any other,
    // pairing further up the chain would hide a bias that one side has lost.
    const bool absorbs = !a.constants.empty() || a.anchor != match.a;
    for (std::size_t i = 0; i < operands.size(); ++i) propose({a.operands[i], operands[i]}, agrees, absorbs);
  }

  /// Results of the same operators that nothing reads, which the walk would never reach.
  void pairUnreadResults(Match match) {
    const Match first{match.a - a_[match.a].slot, match.b - b_[match.b].slot};
    for (Match next = first; next.a < a_.graph().size() && next.b < b_.graph().size(); ++next.a, ++next.b) {
      if (a_[next.a].instr != a_[first.a].instr || b_[next.b].instr != b_[first.b].instr || !a_[next.a].instr) return;
      if (a_[next.a].readers == 0 && b_[next.b].readers == 0) pair(next);
    }
  }

  double likeness(Match match) {
    const Match anchors{a_[match.a].anchor, b_[match.b].anchor};
    const auto nearness = [](double distance) { return std::max(1 - distance, 0.0); };
    return (a_.counterparts[match.a] == match.b) + fits(match) + sameKind(anchors) + nearness(distance(match)) +
           nearness(weightDistance(anchors));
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

  /// Searches a counterpart for each tensor that the walk did not reach, and walks on from every pair that it finds.
  void pairRemaining() {
    // Goes from the outputs to the inputs. The pair that was passed last tells where in `b` to look, and its distance
    // tells how much error to expect in this part of the model.
    Match below{a_.graph().size(), b_.graph().size()};
    const auto limitNear = [&](int a) { return std::min(kAlike, 3 * distance({a, a_.counterparts[a]}) + 10 * kEqual); };
    const auto last =
        std::find_if(a_.counterparts.rbegin(), a_.counterparts.rend(), [](int mate) { return mate >= 0; });
    double limit =
        last == a_.counterparts.rend() ? kAlike : limitNear(static_cast<int>(a_.counterparts.rend() - last) - 1);
    for (int a = a_.graph().size() - 1; a >= 0; --a) {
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
      if (a_.counterparts[a] < 0) continue;
      below = {a, a_.counterparts[a]};
      limit = limitNear(a);
    }
  }

  WalkedSide a_;
  WalkedSide b_;
  bool sameOperators_;
  /// The pairs to walk on from, the latest first. The flag says that their values are equal; if their shapes do not
  /// fit, it is that of their consumers.
  std::priority_queue<std::pair<Match, bool>> queue_;
  std::unordered_set<int> walked_;
};

}  // namespace

std::vector<int> pairTensors(const SummarisedSide& a, const SummarisedSide& b) { return Pairer(a, b).run(); }

}  // namespace passlens::engine::compare
