// The functions that plan each family of operators, and their helpers.
//
// A quad is four consecutive elements, which a shader loads at once. A walk is a loop nest over up to six axes that
// turns the index of an element into its offset in each operand (see walk.glsl).
#pragma once

#include "core/ops/Window.h"
#include "runtime/backends/vulkan/Plan.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::vulkan {

using Integer = std::int64_t;

constexpr Integer divideUp(Integer dividend, Integer divisor) { return (dividend + divisor - 1) / divisor; }

/// The most steps that one invocation may loop for. Drivers cut longer loops short, or reset the device.
constexpr Integer kLongestLoop = 16384;

/// One axis of walk.glsl, with its stride in each operand.
struct Axis {
  Integer extent = 1;
  std::array<Integer, 3> strides{};
};
constexpr std::size_t kWalkAxes = 6;

/// Merges neighbouring axes where their strides allow it, and leaves at least one. The outermost comes first.
std::vector<Axis> mergeAxes(const std::vector<Axis>& axes);
/// A walk over `shape` through up to three dense tensors that broadcast to it.
std::vector<Axis> broadcastAxes(const Shape& shape, std::span<const Shape> operands);
void setWalk(Dispatch& dispatch, const std::vector<Axis>& axes);

void setSweep(Dispatch& dispatch, const Shape& image, const Sweep2D& sweep);
void setBounds(Dispatch& dispatch, Clamp<float> bounds);
void setBounds(Dispatch& dispatch, const OutputStage& stage);
inline Factor factorOf(Multiplier multiplier) { return {multiplier.mantissa, multiplier.exponent}; }

inline bool holdsFloats(const TensorSpec& tensor) { return tensor.type == ElementType::Float32; }
/// Whether its elements are 8-bit integers or bools, with at most one scale.
bool holdsBytes(const TensorSpec& tensor);
/// Likewise for int16.
inline bool holdsShorts(const TensorSpec& tensor) {
  return tensor.type == ElementType::Int16 && !tensor.isPerChannel();
}
inline bool holdsNarrow(const TensorSpec& tensor) { return holdsBytes(tensor) || holdsShorts(tensor); }
inline bool holdsQuantized(const TensorSpec& tensor) { return holdsNarrow(tensor) && tensor.isQuantized(); }

/// Runs the reference kernel with each input replaced by a flat list of values.
Bytes referenceValues(OpCall call, const std::vector<Bytes>& inputs);
/// A lookup table of the reference kernel's result for each value of input 0, which has 8 or 16 bits.
Packing tableOf(const OpCall& call);

/// Builds the plan of one call, whose shapes are checked and whose tensors are neither empty nor too large.
class Planner {
public:
  Planner(const OpCall& call, const Traits& traits) : call(call), traits(traits) {}

  /// Adds a dispatch in which each invocation handles `perInvocation` of the `count` items. The reference is valid
  /// until the next is added.
  Dispatch& add(std::string_view shader, Integer count, Integer perInvocation = 1);
  /// As add(), and binds input `slot` to A and the result to Out.
  Dispatch& addMapping(std::string_view shader, Integer count, Integer perInvocation = 1, std::size_t slot = 0);
  void bindInput(Dispatch& dispatch, Binding binding, std::size_t slot) const;
  Source pack(Packing packing);
  Source scratch(std::uint64_t bytes);
  /// Declines the call unless a shader can address so many bytes.
  void needRoom(std::uint64_t bytes) const;

  /// Unless the condition holds, declines the call because of its element types.
  void needTypes(bool condition) const;
  const TensorRef& constantInput(std::size_t slot) const;

  /// Completes the plan, once all its dispatches are set up.
  Plan finish();

  /// A dispatch whose lines are cut into parts. finish() repeats it for each stage; see fold.glsl.
  struct Staging {
    std::size_t dispatch = 0;
    Integer folds = 0;
    Integer partials = 0;    ///< The results of one fold, for all parts of all lines.
    Integer lastGroups = 0;  ///< The workgroups of the last stage.
  };

  const OpCall& call;
  const Traits& traits;
  Plan plan;
  std::optional<Staging> staging;

private:
  void addStages();
};

/// How fold.glsl divides lines of elements.
struct FoldSplit {
  Integer slices = 1;  ///< The invocations that share a part.
  Integer parts = 1;   ///< The workgroups that share a line.
};
FoldSplit splitLines(Integer lines, Integer length, bool contiguous, const Traits& traits);

/// Where a sum of products finds its input. For a hybrid operator, this adds the dispatches that quantise the input and
/// turn it back into floats. `depth` is the length of a matrix product's sums, and `depthStride` their stride.
Source prepareFactor(Planner& planner, std::size_t inputSlot, Integer depth = 0, Integer depthStride = 1);
/// Quantises each line of an input to its own range, and gives the floats that its bytes then stand for.
Source addCoarsening(Planner& planner, std::size_t slot, Integer extent, Integer inner, bool asymmetric);
/// Checks the types of a sum of products, whose weights are input 1, and sets its zero points, bias and bounds.
void setFactors(Planner& planner, Dispatch& dispatch, std::size_t inputSlot, std::size_t biasSlot);
/// Whether a sum of products has float inputs and integer weights.
bool isHybrid(const OpCall& call);
/// Whether it sums int16 inputs in 64 bits.
bool isWide(const OpCall& call);

/// How many consecutive weights share a scale. Nothing unless the scales are listed in the order of such runs.
std::optional<Integer> scaleRunOf(const TensorRef& weights);
/// Binds the scales of such weights to D, for scales.glsl.
void bindScales(Planner& planner, Dispatch& dispatch, const TensorRef& weights);

using Family = void(Planner&);
Family planConvolution, planTransposedConvolution, planFullyConnected, planBatchMatMul;
Family planDepthwise, planPool, planPoolWithArgmax, planUnpool, planGlobalAverage, planBilinearResize;
Family planElementwise, planCast;
Family planReduction, planArgReduction, planSoftmax, planNorm, planLocalResponseNorm;
Family planReshape, planViews, planJoin, planPad, planNearestResize, planBlocks, planGather, planUpdate;

/// Whether planElementwise() knows the operator.
bool isElementwise(OpKind kind);
/// The function of map.comp for an operator on floats, if it has one, and the bounds of its result.
std::optional<int> floatFunctionOf(OpKind kind);
Clamp<float> floatBoundsOf(const OpCall& call);

}  // namespace passlens::runtime::vulkan
