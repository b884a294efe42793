// Plans reduce.comp and rows.comp. Both reduce lines of elements, where a line is all that goes into one sum or
// maximum.
#include <bit>
#include <cfloat>
#include <cmath>

#include "core/ops/OperatorTable.h"
#include "core/ops/shapes/Axes.h"
#include "core/support/Error.h"
#include "runtime/backends/reference/numeric/ByteExponentials.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/Int16Exponentials.h"
#include "runtime/backends/vulkan/plans/Planner.h"

namespace passlens::runtime::vulkan {
namespace {

using enum OpKind;
using reference::numeric::rowLength;

struct Lines {
  Integer count = 1, length = 1;
  bool contiguous = true;
};

/// `folds` is the number of FOLDs that the shader passes.
Dispatch& addFold(Planner& planner, std::string_view shader, const Lines& lines, Integer folds, std::size_t slot = 0) {
  const auto [slices, parts] = splitLines(lines.count, lines.length, lines.contiguous, planner.traits);
  const Integer groupsPerPart = divideUp(lines.count * slices, planner.traits.groupSize);
  Dispatch& dispatch = planner.addMapping(shader, lines.count, 1, slot);
  dispatch.groups = groupsPerPart * parts;
  dispatch.work *= lines.length * (folds + 1);
  dispatch.set({{"slices", slices}, {"contiguous", lines.contiguous}, {"extent", lines.length}, {"parts", parts}});
  planner.plan.description = nameOf(planner.call.kind);
  planner.plan.tile = fmt::format("lines of {}, split {} ways", lines.length, slices * parts);
  if (parts > 1 && folds > 0) {
    planner.plan.tile += fmt::format(" in {} stages", folds + 1);
    planner.staging = {planner.plan.dispatches.size() - 1, folds, lines.count * parts,
                       shader == "reduce" ? groupsPerPart : dispatch.groups};
  }
  return dispatch;
}

Dispatch& addReduction(Planner& planner, const std::vector<bool>& folded, int how, int epilogue) {
  const TensorRef& input = planner.call.input(0);
  std::vector<Axis> axes;
  const std::vector<Axis> all = broadcastAxes(input.shape, {&input.shape, 1});
  for (const bool wanted : {false, true}) {
    for (std::size_t axis = 0; axis < all.size(); ++axis) {
      if (folded[axis] == wanted) axes.push_back(all[axis]);
    }
  }
  axes = mergeAxes(axes);
  const Integer lines = planner.call.output().count();
  Dispatch& dispatch = addFold(planner, "reduce", {lines, input.count() / lines, axes.back().strides[0] == 1},
                               epilogue == kPosition ? 2 : 1);
  setWalk(dispatch, axes);
  dispatch.set({{"how", how}, {"epilogue", epilogue}});
  if (how == kIntMax || how == kIntMin) dispatch.arguments.fill = how == kIntMax ? INT32_MIN : INT32_MAX;
  return dispatch;
}

void reduceFloats(Planner& planner, const std::vector<bool>& folded) {
  const OpKind kind = planner.call.kind;
  const auto [how, start] = kind == ReduceMax    ? std::pair(kFloatMax, -FLT_MAX)
                            : kind == ReduceMin  ? std::pair(kFloatMin, FLT_MAX)
                            : kind == ReduceProd ? std::pair(kFloatProduct, 1.0F)
                                                 : std::pair(kFloatSum, 0.0F);
  Dispatch& dispatch = addReduction(planner, folded, how, kind == Mean ? kAverage : kFolded);
  dispatch.arguments.fill = std::bit_cast<int>(start);
  setBounds(dispatch, Clamp<float>{-INFINITY, INFINITY});
}

void sumQuantized(Planner& planner, const std::vector<bool>& folded) {
  const OpCall& call = planner.call;
  const TensorRef& input = call.input(0);
  const Integer count = input.count() / call.output().count();
  const bool inFloat = call.kind == Sum && input.type == ElementType::Int8;
  Dispatch& dispatch = addReduction(planner, folded, kIntSum, inFloat ? kScaled : kRescaled);
  Arguments& arguments = dispatch.arguments;
  arguments.zeroA = checkedZeroPoint(input);
  arguments.factorOut = factorOf(meanMultiplier(input, call.output(), call.kind == Mean ? count : 1));
  arguments.alpha = input.scale() / call.output().scale();
  arguments.beta = static_cast<float>(-arguments.zeroA) * arguments.alpha * static_cast<float>(count);
  setBounds(dispatch, outputStage(call.output()));
}

Dispatch& addRows(Planner& planner, int function, Integer extent, Integer inner = 1, std::size_t slot = 0) {
  const Integer folds = function == kInstanceNorm        ? 3
                        : function == kCoarsenSymmetric  ? 1
                        : function == kLocalResponseNorm ? 0
                                                         : 2;
  Dispatch& dispatch =
      addFold(planner, "rows", {planner.call.input(slot).count() / extent, extent, inner == 1}, folds, slot);
  dispatch.set({{"function", function}, {"inner", inner}});
  return dispatch;
}

/// So many int16 values have a sum that fits 32 bits.
constexpr Integer kMostShortsInSum = 65535;
constexpr int kShortValues = 65536;

Bytes shortSoftmaxTable(const OpCall& call) {
  const loops::ShortSoftmax softmax = reference::numeric::shortSoftmaxOf(call);
  std::vector<std::int16_t> table(2 * kShortValues);
  for (int i = 0; i < kShortValues; ++i) {
    table[i] = softmax.weightOf(-i);
    table[kShortValues + i] = static_cast<std::int16_t>(softmax.shareOf(kShortValues + i).inverse);
  }
  return Bytes::copyOf(table);
}

Bytes exponentialTable(const OpCall& call) {
  const reference::numeric::ByteExponentials exponential(call);
  std::array<std::int32_t, 256> table{};
  for (int distance = 0; distance < 256; ++distance) table[distance] = exponential(-distance);
  return Bytes::copyOf(table);
}

}  // namespace

/// Enough invocations share each line to keep the device busy. If a line is contiguous they are neighbours, so that
/// their loads coalesce. If not, neighbours take neighbouring lines.
FoldSplit splitLines(Integer lines, Integer length, bool contiguous, const Traits& traits) {
  // Below this, a further dispatch would take longer than it saves.
  const bool isLong = length > (contiguous ? 16384 : 4096);
  const Integer neighbours = isLong && !contiguous ? std::min<Integer>(std::bit_floor<std::uint64_t>(lines), 16) : 1;
  const Integer toFill = divideUp(traits.computeUnits * traits.groupSize * 2, lines);
  const Integer wanted = std::max({toFill, divideUp(length, 256), contiguous ? Integer{32} : 1});
  const auto slices = std::min<Integer>(std::bit_ceil<std::uint64_t>(std::min(wanted, divideUp(length, 4))),
                                        traits.groupSize / neighbours);
  if (!isLong) return {slices, 1};
  const Integer useful = std::min(divideUp(toFill, slices), divideUp(length, 8 * slices));
  return {slices, std::max(useful, divideUp(length, slices * kLongestLoop / 4))};
}

Source addCoarsening(Planner& planner, std::size_t slot, Integer extent, Integer inner, bool asymmetric) {
  const Source result = planner.scratch(4 * planner.call.input(slot).count());
  addRows(planner, asymmetric ? kCoarsenAsymmetric : kCoarsenSymmetric, extent, inner, slot).sources[Out] = result;
  planner.plan.tile.clear();
  return result;
}

void planReduction(Planner& planner) {
  const OpCall& call = planner.call;
  const TensorRef& input = call.input(0);
  const std::vector<bool> folded = shapes::listedAxes(call);
  if (holdsFloats(input)) return reduceFloats(planner, folded);
  if (call.kind == Mean || call.kind == Sum) {
    planner.needTypes(holdsQuantized(input) && holdsQuantized(call.output()));
    return sumQuantized(planner, folded);
  }
  planner.needTypes(call.kind != ReduceProd && (holdsNarrow(input) || input.type == ElementType::Int32));
  addReduction(planner, folded, call.kind == ReduceMax || call.kind == ReduceAny ? kIntMax : kIntMin, kFolded);
}

void planGlobalAverage(Planner& planner) {
  const TensorRef& input = planner.call.input(0);
  // Rounding adds half of the count to the sum.
  if (holdsShorts(input) && input.dim(1) * input.dim(2) >= kMostShortsInSum)
    unsupported("its window is too large for a shader");
  addReduction(planner, {false, true, true, false}, holdsFloats(planner.call.output()) ? kFloatSum : kIntSum, kAverage);
}

void planArgReduction(Planner& planner) {
  const OpCall& call = planner.call;
  const TensorRef& input = call.input(0);
  const std::size_t width = bytesOf(call.output().type);
  planner.needTypes((holdsFloats(input) || holdsNarrow(input)) && width >= 4);
  std::vector<bool> folded(input.rank());
  folded[shapes::resolveAxis(call.input(1).integers()[0], input.rank())] = true;
  const bool greatest = call.kind == ArgMax;
  const int how = holdsFloats(input) ? (greatest ? kFloatMax : kFloatMin) : (greatest ? kIntMax : kIntMin);
  Dispatch& dispatch = addReduction(planner, folded, how, kPosition);
  if (holdsFloats(input)) dispatch.arguments.fill = std::bit_cast<int>(greatest ? -INFINITY : INFINITY);
  dispatch.set({{"indexWords", width / 4}});
}

void planSoftmax(Planner& planner) {
  const OpCall& call = planner.call;
  const Integer extent = rowLength(call.output());
  if (holdsFloats(call.input(0))) {
    Dispatch& dispatch = addRows(planner, call.kind == Softmax ? kSoftmax : kLogSoftmax, extent);
    dispatch.arguments.beta = reference::numeric::betaOf(call);
    return;
  }
  planner.needTypes(call.kind == Softmax && holdsQuantized(call.input(0)) && holdsQuantized(call.output()));
  if (holdsShorts(call.input(0))) {
    if (extent > kMostShortsInSum) unsupported("its rows of {} are too long for a shader", extent);
    const Source table =
        planner.pack({"exponentials", 4 * kShortValues, {}, [call] { return shortSoftmaxTable(call); }});
    return addRows(planner, kShortSoftmax, extent).bind(B, table, ElementType::Int16);
  }
  planner.needTypes(holdsBytes(call.output()));
  Dispatch& dispatch = addRows(planner, kByteSoftmax, extent);
  setBounds(dispatch, outputStage(call.output()));
  dispatch.sources[B] = planner.pack({"exponentials", 1024, {}, [call] { return exponentialTable(call); }});
}

void planLocalResponseNorm(Planner& planner) {
  const OpCall& call = planner.call;
  planner.needTypes(holdsFloats(call.input(0)) && holdsFloats(call.output()));
  const Integer channels = rowLength(call.output());
  const Integer radius = std::clamp<Integer>(call.attributes.integer("radius"), 0, channels);
  Dispatch& dispatch = addRows(planner, kLocalResponseNorm, channels);
  if (divideUp(channels, dispatch.constants["slices"]) * (2 * radius + 1) > kLongestLoop)
    unsupported("its radius is too large for a shader");
  dispatch.set({{"radius", radius}});
  dispatch.work *= 2 * radius + 1;
  dispatch.arguments.alpha = call.attributes.real("alpha");
  dispatch.arguments.beta = call.attributes.real("beta");
  dispatch.arguments.bias = call.attributes.real("bias");
}

void planNorm(Planner& planner) {
  const OpCall& call = planner.call;
  const TensorRef& output = call.output();
  planner.needTypes(holdsFloats(output) && std::ranges::all_of(call.inputs, holdsFloats));
  const Integer channels = rowLength(output);
  Dispatch& dispatch = call.kind == InstanceNorm
                           ? addRows(planner, kInstanceNorm, output.dim(1) * output.dim(2), channels)
                           : addRows(planner, call.kind == RMSNorm ? kRmsNorm : kL2Norm, channels);
  for (std::size_t slot = 1; slot < call.inputs.size(); ++slot) {
    planner.bindInput(dispatch, static_cast<Binding>(slot), slot);
    dispatch.set({{slot == 1 ? "gammaStep" : "betaStep", call.input(slot).count() > 1}});
  }
  dispatch.arguments.alpha = call.attributes.real("epsilon");
  setBounds(dispatch, floatClamp(call.activation));
}

}  // namespace passlens::runtime::vulkan
