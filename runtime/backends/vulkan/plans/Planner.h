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
inline bool holdsQuantized(const TensorSpec& tensor) { return holdsBytes(tensor) && tensor.isQuantized(); }

/// Runs the reference kernel with each input replaced by a flat list of values.
Bytes referenceValues(OpCall call, const std::vector<Bytes>& inputs);
/// A lookup table of the reference kernel's result for each of the 256 values of input 0.
Packing byteTableOf(const OpCall& call);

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
  /// Declines the call unless a shader can address so many bytes.
  void needRoom(std::uint64_t bytes) const;

  /// Unless the condition holds, declines the call because of its element types.
  void needTypes(bool condition) const;
  const TensorRef& constantInput(std::size_t slot) const;

  const OpCall& call;
  const Traits& traits;
  Plan plan;
};

/// Checks the types of a sum of products, whose weights are input 1, and sets its zero points, bias and bounds.
void setFactors(Planner& planner, Dispatch& dispatch, std::size_t inputSlot, std::size_t biasSlot);

using Family = void(Planner&);
Family planConvolution, planTransposedConvolution, planFullyConnected, planBatchMatMul;
Family planDepthwise, planPool, planPoolWithArgmax, planUnpool, planGlobalAverage, planBilinearResize;
Family planElementwise;
Family planReduction, planArgReduction, planSoftmax, planNorm, planLocalResponseNorm;
Family planReshape, planViews, planJoin, planPad, planNearestResize, planBlocks, planGather;

/// Whether planElementwise() knows the operator.
bool isElementwise(OpKind kind);

}  // namespace passlens::runtime::vulkan
