#include "engine/structure/Idioms.h"

#include <algorithm>
#include <functional>
#include <set>

#include "core/ir/Queries.h"

namespace passlens::engine {
namespace {

class IdiomFinder {
  using enum OpKind;
  using Kinds = std::initializer_list<OpKind>;
  using Nodes = std::vector<int>;

  static constexpr int kMostSteps = 8;
  static constexpr std::size_t kMostMembers = 32;

public:
  IdiomFinder(const DataFlow& flow, std::span<const int> scopeOf)
      : flow_(flow), scopeOf_(scopeOf), isTaken_(flow.size()) {}

  std::vector<Idiom> findAll() && {
    for (int node = 0; node < flow_.size(); ++node) {
      if (isBinary(node, {Mul})) findSqueezeExcite(node);
    }
    std::fill(isTaken_.begin(), isTaken_.end(), false);  // The others may lie within those.
    for (int node = 0; node < flow_.size(); ++node) {
      if (isUnary(node, {Rsqrt, Sqrt, Pow})) findNorm(node);
      if (isBinary(node, {Mul})) findSilu(node);
      if (isBinary(node, {Add})) findRopeOfTurnedHalves(node);
      if (isBinary(node, {Concatenation, Pack})) findRopeOfJoinedHalves(node);
      if (isUnary(node, {Softmax})) findAttention(node);
    }
    return std::move(found_);
  }

private:
  bool is(int node, Kinds kinds) const { return std::ranges::find(kinds, flow_[node].kind) != kinds.end(); }
  /// Constants do not count as operands.
  bool isUnary(int node, Kinds kinds) const { return is(node, kinds) && flow_.operands(node).size() == 1; }
  bool isBinary(int node, Kinds kinds) const { return is(node, kinds) && flow_.operands(node).size() == 2; }
  bool keepsValues(int node) const {
    return isUnary(node, {Reshape, Squeeze, ExpandDims, BroadcastTo, Cast, Quantize, Dequantize});
  }
  int operand(int node, std::size_t slot = 0) const { return flow_.operands(node)[slot]; }

  /// Goes back through what keeps the values, and through unary operators of these kinds.
  int source(int node, Kinds alsoThrough = {}) const {
    for (int step = 0; step < kMostSteps && (keepsValues(node) || isUnary(node, alsoThrough)); ++step)
      node = operand(node);
    return node;
  }

  /// The nodes on the way from a value to `end`, which is among them. Empty if there is no short way.
  Nodes between(int start, int end) const {
    std::set<int> before{end};
    for (auto next = before.end(); next != before.begin() && before.size() <= 2 * kMostMembers;) {
      const int node = *--next;
      if (flow_.operands(node).size() > kMostMembers) return {};
      for (const int each : flow_.operands(node)) {
        if (each > start) before.insert(each);
      }
    }
    const int origin = source(start);
    Nodes nodes;
    const auto isReached = [&](int node) { return source(node) == origin || std::ranges::binary_search(nodes, node); };
    for (const int node : before) {
      if (std::ranges::any_of(flow_.operands(node), isReached)) nodes.push_back(node);
    }
    return !nodes.empty() && nodes.back() == end && nodes.size() <= kMostMembers ? nodes : Nodes();
  }

  void take(std::string_view name, Nodes nodes) {
    if (nodes.size() < 2 || std::ranges::any_of(nodes, [&](int node) { return isTaken_[node]; })) return;
    for (const int node : nodes) isTaken_[node] = true;
    found_.push_back({name, std::move(nodes)});
  }

  /// A value times a gate that products compute from its mean.
  void findSqueezeExcite(int mul) {
    const auto [value, gate] = std::ranges::minmax(flow_.operands(mul));
    const int activated = source(gate, {Logistic, HardSwish, ReLU6, ReLU0To1, Add, Mul, Div, Transpose});
    if (!is(activated, {Conv2D, FullyConnected}) || activated < value) return;
    const Nodes nodes = between(value, mul);
    const auto first =
        std::ranges::find_if(nodes, [&](int node) { return !keepsValues(node) && !is(node, {Transpose}); });
    if (first != nodes.end() && is(*first, {Mean, Sum, AvgPool2D})) take("Squeeze-excite", nodes);
  }

  void findSilu(int mul) {
    for (const std::size_t slot : {0, 1}) {
      const int value = operand(mul, slot);
      const int gate = source(operand(mul, 1 - slot));
      if (isUnary(gate, {Logistic}) && source(operand(gate)) == source(value))
        take("SiLU", between(std::min(value, operand(gate)), mul));
    }
  }

  /// The Mean, or the Sum that is divided by a constant, which gives a value; -1 if there is none.
  int reductionOf(int node) const {
    node = source(node, {Add, Mul, Div, Maximum});
    return isUnary(node, {Mean, Sum}) ? node : -1;
  }

  /// The value from which a node takes away its own mean; -1 if it does something else.
  int centredValue(int node) const {
    for (const std::size_t slot : {0, 1}) {
      const int mean = isBinary(node, {Sub, SquaredDifference}) ? reductionOf(operand(node, slot)) : -1;
      if (mean >= 0 && source(operand(mean)) == source(operand(node, 1 - slot)))
        return std::min(operand(mean), operand(node, 1 - slot));
    }
    return -1;
  }

  bool reducesLastAxis(int reduction) const {
    const Module& module = flow_.module();
    const std::vector<ObjectId> results = objectsWritten(module, flow_[reduction].instr);
    const Object* from = module.find(objectsRead(module, flow_[reduction].instr).front());
    const Object* into = results.empty() ? nullptr : module.find(results[0]);
    if (!from || !into) return false;
    const auto shape = from->nominalShape();
    return !shape.empty() && shape.back() > 0 &&
           elementCount(shape) / shape.back() == elementCount(into->nominalShape());
  }

  void findNorm(int root) {
    const int variance = reductionOf(operand(root));
    if (variance < 0) return;
    const int square = source(operand(variance));
    const bool isSquare = isUnary(square, {Square, Pow}) ||
                          (isBinary(square, {Mul}) && source(operand(square, 0)) == source(operand(square, 1)));
    const int centred = centredValue(isSquare ? source(operand(square)) : square);
    if (!isSquare && (centred < 0 || !is(square, {SquaredDifference}))) return;
    const int value = centred < 0 ? std::ranges::min(flow_.operands(square)) : centred;
    Nodes nodes = between(value, root);
    if (nodes.empty()) return;
    addScalingAndShift(nodes, source(value));
    if (nodes.back() == root) return;
    const bool isAveraged = is(variance, {Mean}) || isUnary(flow_.readers(variance)[0], {Mul, Div});
    take(centred >= 0 ? (reducesLastAxis(variance) ? "LayerNorm" : "InstanceNorm")
         : isAveraged ? "RMSNorm"
                      : "L2Norm",
         nodes);
  }

  /// Adds the arithmetic that follows from a norm's statistics, its value and constants alone.
  void addScalingAndShift(Nodes& nodes, int value) const {
    std::set<int> members(nodes.begin(), nodes.end());
    const auto follows = [&](int node) {
      // To add the value itself is a skip connection.
      const auto isKnown = [&](int each) {
        return members.contains(each) || (source(each) == value && !is(node, {Add}));
      };
      return (keepsValues(node) || is(node, {Mul, Div, Add, Sub, Neg})) &&
             std::ranges::all_of(flow_.operands(node), isKnown);
    };
    for (bool hasGrown = true; hasGrown && members.size() < kMostMembers;) {
      const std::size_t before = members.size();
      for (auto member = members.begin(); member != members.end() && members.size() < kMostMembers; ++member) {
        for (const int reader : flow_.readers(*member)) {
          if (follows(reader)) members.insert(reader);
        }
      }
      hasGrown = members.size() > before;
    }
    nodes.assign(members.begin(), members.end());
    while (keepsValues(nodes.back())) nodes.pop_back();
  }

  /// The value of which a node is a part, maybe negated; -1 if it is no part.
  int slicedValue(int node) const {
    node = source(node, {Neg, Mul, Sub});
    return isUnary(node, {Slice, StridedSlice, Split, SplitV, Unpack, Gather}) ? source(operand(node)) : -1;
  }

  bool isProductOf(int node, const std::function<bool(int)>& isFactor) const {
    return is(source(node), {Mul}) && std::ranges::any_of(flow_.operands(source(node)), isFactor);
  }

  /// x·cos + concat(−x₂, x₁)·sin.
  void findRopeOfTurnedHalves(int add) {
    for (const std::size_t slot : {0, 1}) {
      int value = -1;
      const auto isTurned = [&](int factor) {
        const int joined = source(factor);
        value = isBinary(joined, {Concatenation, Pack}) ? slicedValue(operand(joined, 0)) : -1;
        return value >= 0 && value == slicedValue(operand(joined, 1));
      };
      if (isProductOf(operand(add, slot), isTurned) &&
          isProductOf(operand(add, 1 - slot), [&](int factor) { return source(factor) == value; })) {
        take("RoPE", withoutLeadingMoves(between(value, add)));
      }
    }
  }

  /// concat(x₁·cos − x₂·sin, x₂·cos + x₁·sin).
  void findRopeOfJoinedHalves(int joined) {
    int value = -1;
    const auto isHalf = [&](int factor) {
      if (value < 0) value = slicedValue(factor);
      return value >= 0 && value == slicedValue(factor);
    };
    const auto isRotated = [&](int half) {
      const int sum = source(half);
      return isBinary(sum, {Add, Sub}) && isProductOf(operand(sum, 0), isHalf) && isProductOf(operand(sum, 1), isHalf);
    };
    if (std::ranges::all_of(flow_.operands(joined), isRotated))
      take("RoPE", withoutLeadingMoves(between(value, joined)));
  }

  Nodes withoutLeadingMoves(Nodes nodes) const {
    nodes.erase(nodes.begin(), std::ranges::find_if(nodes, [&](int node) { return !keepsValues(node); }));
    return nodes;
  }

  /// Adds the way from a node to the nearest BatchMatMul. Scaling, masking and moving may lie on it.
  bool addWayToProduct(int node, bool forwards, Nodes& nodes, int steps = kMostSteps) const {
    constexpr std::size_t kMostBranches = 3;
    const std::span<const int> all = forwards ? flow_.readers(node) : flow_.operands(node);
    for (const int next : all.first(std::min(all.size(), kMostBranches))) {
      const bool isOnWay = keepsValues(next) || is(next, {Add, Sub, Mul, Div, Tanh, Select, SelectV2, Maximum,
                                                          Transpose, Concatenation, Slice, StridedSlice});
      if (is(next, {BatchMatMul}) || (isOnWay && steps > 0 && addWayToProduct(next, forwards, nodes, steps - 1))) {
        nodes.push_back(next);
        return true;
      }
    }
    return false;
  }

  void findAttention(int softmax) {
    Nodes scores;
    Nodes nodes;
    if (!addWayToProduct(softmax, false, scores) || !addWayToProduct(softmax, true, nodes)) return;
    const int first = scores.front();
    const int last = nodes.front();
    nodes.insert(nodes.end(), scores.begin(), scores.end());
    nodes.push_back(softmax);

    const auto belongs = [&](int node) {
      return (keepsValues(node) || isUnary(node, {Transpose, Mul, Div})) && scopeOf_[node] == scopeOf_[softmax] &&
             !isTaken_[node] && std::ranges::find(nodes, node) == nodes.end() && nodes.size() < kMostMembers;
    };
    for (const int product : {first, last}) {
      for (int node : flow_.operands(product)) {
        for (; belongs(node) && flow_.readers(node).size() == 1; node = operand(node)) nodes.push_back(node);
      }
    }
    for (int node = last; flow_.readers(node).size() == 1 && belongs(flow_.readers(node)[0]);)
      nodes.push_back(node = flow_.readers(node)[0]);
    std::ranges::sort(nodes);
    take("Attention", nodes);
  }

  const DataFlow& flow_;
  std::span<const int> scopeOf_;
  std::vector<bool> isTaken_;
  std::vector<Idiom> found_;
};

}  // namespace

std::vector<Idiom> findIdioms(const DataFlow& flow, std::span<const int> scopeOf) {
  return IdiomFinder(flow, scopeOf).findAll();
}

}  // namespace passlens::engine
