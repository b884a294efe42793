// Depthwise convolutions, pools and bilinear resizing.
#include <bit>

#include "core/ops/shapes/Sweeps.h"
#include "core/support/Error.h"
#include "runtime/backends/reference/LoopParameters.h"
#include "runtime/backends/reference/numeric/Product.h"
#include "runtime/backends/vulkan/plans/Planner.h"

namespace passlens::runtime::vulkan {
namespace {

void setShortSweep(Dispatch& dispatch, const Shape& image, const Sweep2D& sweep) {
  setSweep(dispatch, image, sweep);
  if (sweep.window.height * sweep.window.width > kLongestLoop) unsupported("its window is too large for a shader");
  dispatch.work *= sweep.window.height * sweep.window.width;
}

Dispatch& addWindow(Planner& planner, const Sweep2D& sweep, std::string_view name, int epilogue) {
  const OpCall& call = planner.call;
  const Integer channels = call.output().dim(3);
  Dispatch& dispatch = planner.addMapping("window", call.output().count() / channels * divideUp(channels, 4));
  setShortSweep(dispatch, call.input(0).shape, sweep);
  dispatch.set({{"epilogue", epilogue}, {"channels", channels}, {"multiplier", channels / call.input(0).dim(3)}});
  planner.plan.description = fmt::format("{} {}x{}", name, sweep.window.height, sweep.window.width);
  return dispatch;
}

/// Whether one window covers the whole image. Such a pool has too few results to keep the device busy, so it is
/// planned as a reduction.
bool isGlobal(const OpCall& call, const Sweep2D& sweep) {
  return sweep.window == Window2D{call.input(0).dim(1), call.input(0).dim(2)} && sweep.padding == Padding2D{};
}

Bytes sampleTable(const OpCall& call) {
  std::vector<std::array<std::int32_t, 4>> table;
  const auto append = [&](Integer lower, Integer upper, Integer weight) {
    table.push_back({static_cast<int>(lower), static_cast<int>(upper), static_cast<int>(weight)});
  };
  for (const int axis : {1, 2}) {
    const loops::Sampler sampler = reference::samplerOf(call, axis);
    for (Integer i = 0; i < call.output().dim(axis); ++i) {
      if (call.output().type == ElementType::Int8) {
        const auto [lower, upper, weight] = sampler.fixedLinear(i);
        append(lower, upper, weight);
      } else {
        const auto [lower, upper, weight] = sampler.linear(i);
        append(lower, upper, std::bit_cast<int>(weight));
      }
    }
  }
  return Bytes::copyOf(table);
}

}  // namespace

void planDepthwise(Planner& planner) {
  const OpCall& call = planner.call;
  const Source input = prepareFactor(planner, 0);
  Dispatch& dispatch = addWindow(planner, sweepOf(call), "depthwise", kWeighted);
  dispatch.sources[A] = input;
  setFactors(planner, dispatch, 0, 2);
  if (isWide(call)) dispatch.set({{"sumsIn64Bits", true}});
  if (!isHybrid(call)) return planner.bindInput(dispatch, B, 1);
  // A filter is small, and its scales change from one weight to the next.
  dispatch.sources[B] =
      planner.pack({"weights", 4 * planner.constantInput(1).count(), {1}, [call] {
                      auto reals = reference::numeric::readReals(reference::numeric::productOperands(call).weights);
                      return std::move(reals.owner).freeze();
                    }});
}

void planPool(Planner& planner) {
  const OpCall& call = planner.call;
  planner.needTypes(holdsFloats(call.input(0)) || holdsNarrow(call.input(0)));
  const Sweep2D sweep = sweepOf(call);
  if (call.kind == OpKind::AvgPool2D && isGlobal(call, sweep)) {
    planGlobalAverage(planner);
  } else if (call.kind == OpKind::MaxPool2D) {
    addWindow(planner, sweep, "max pool", kFolded);
  } else {
    const bool squares = call.kind == OpKind::L2Pool2D;
    Dispatch& pool =
        addWindow(planner, sweep, squares ? "L2 pool" : "average pool", squares ? kRootMeanSquare : kAverage);
    if (call.attributes.text("divisor") == "Static")
      pool.set({{"leastDivisor", sweep.window.height * sweep.window.width}});
  }

  Dispatch& dispatch = planner.plan.dispatches.back();
  if (holdsFloats(call.output())) return setBounds(dispatch, floatClamp(call.activation));
  // Pools work on the stored integers, without rescaling them.
  const OutputStage stage = outputStage(call.output(), call.activation);
  setBounds(dispatch, OutputStage{0, stage.min, stage.max});
  dispatch.arguments.zeroA = checkedZeroPoint(call.input(0));
}

void planPoolWithArgmax(Planner& planner) {
  const shapes::MediaPipePool pool = shapes::mediaPipePoolOf(planner.call);
  setBounds(addWindow(planner, pool.sweep, "max pool", kFolded), floatClamp(pool.activation));
  Dispatch& taps = addWindow(planner, pool.sweep, "max pool with indices", kPosition);
  taps.sources[Out].index = 1;
  setBounds(taps, floatClamp(Activation::None));
}

void planUnpool(Planner& planner) {
  const OpCall& call = planner.call;
  planner.needTypes(holdsFloats(call.input(1)));
  Sweep2D sweep = shapes::mediaPipePoolOf(call).sweep;
  sweep.outputHeight = call.input(0).dim(1);
  sweep.outputWidth = call.input(0).dim(2);
  Dispatch& dispatch = planner.addMapping("unpool", call.output().count());
  planner.bindInput(dispatch, B, 1);
  setShortSweep(dispatch, call.output().shape, sweep);
  dispatch.set({{"channels", call.output().dim(3)}});
  planner.plan.description = "max unpool";
}

void planBilinearResize(Planner& planner) {
  const OpCall& call = planner.call;
  const TensorRef& input = call.input(0);
  const TensorRef& output = call.output();
  planner.needTypes(holdsFloats(input) || holdsBytes(input));
  Dispatch& dispatch = planner.addMapping("resize", output.count(), 4);
  dispatch.set({{"height", input.dim(1)},
                {"width", input.dim(2)},
                {"channels", input.dim(3)},
                {"outputHeight", output.dim(1)},
                {"outputWidth", output.dim(2)}});
  dispatch.sources[B] =
      planner.pack({"samples", 16 * (output.dim(1) + output.dim(2)), {1}, [call] { return sampleTable(call); }});
  planner.plan.description = "bilinear resize";
}

}  // namespace passlens::runtime::vulkan
