#include "core/ops/shapes/Sweeps.h"

#include <algorithm>
#include <cstring>

#include "core/ops/shapes/OperandChecks.h"

namespace passlens::shapes {
namespace {

bool isSamePadding(const Attributes& attributes) {
  const std::string_view padding = attributes.text("padding");
  require(padding == "SAME" || padding == "VALID", "the padding is neither SAME nor VALID");
  return padding == "SAME";
}

/// The C struct that MediaPipe stores as it is. Its transposed convolution has only the first three fields.
struct MediaPipeOptions {
  std::int32_t padding = 0, strideWidth = 0, strideHeight = 0, filterWidth = 0, filterHeight = 0, activation = 0;

  bool same() const { return padding == 1; }
};

MediaPipeOptions mediaPipeOptionsOf(const OpCall& call) {
  const std::string_view bytes = call.attributes.text("custom_options");
  std::array<std::int32_t, 6> fields{};
  if (!bytes.empty()) std::memcpy(fields.data(), bytes.data(), std::min(bytes.size(), sizeof fields));
  require(fields[0] == 1 || fields[0] == 2, "the padding in the options is {}, not 1 (SAME) or 2 (VALID)", fields[0]);
  require(fields[1] > 0 && fields[2] > 0, "the strides {} and {} must be positive", fields[2], fields[1]);
  return {fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]};
}

Padding2D paddingOf(const AxisSweep& rows, const AxisSweep& columns) {
  return {rows.before, rows.after, columns.before, columns.after};
}

AxisSweep mediaPipeTransposedAxis(std::int64_t extent, std::int64_t window, std::int64_t stride, bool same) {
  require(extent > 0 && window > 0, "the input and the filter may not be empty");
  const std::int64_t padding = same ? std::max<std::int64_t>(0, window - (extent - 1) % stride - 1) : 0;
  return {padding / 2, padding - padding / 2, times(stride, extent - 1) + window - padding};
}

/// An attribute with `width` values for each axis, all `usual` if it is left out.
std::vector<std::int64_t> perAxis(const OpCall& call, std::string_view name, std::int64_t usual, int width = 1) {
  const std::size_t count = call.input(0).rank() * width;
  const std::span<const std::int64_t> values = call.attributes.integers(name);
  return values.empty() ? std::vector(count, usual) : boundedValues(values, count, name);
}

void setEdges(std::span<AxisPadding> paddings, std::span<const std::int64_t> pairs) {
  for (std::size_t axis = 0; axis < paddings.size(); ++axis) {
    paddings[axis].before = pairs[2 * axis];
    paddings[axis].after = pairs[2 * axis + 1];
  }
}

void setEdges(std::span<AxisPadding> paddings, const TensorRef& operand) {
  const std::vector<std::int64_t> pairs = boundedValues(operand, 2 * paddings.size(), "the paddings");
  for (const std::int64_t amount : pairs) require(amount >= 0, "the padding {} is negative", amount);
  setEdges(paddings, pairs);
}

void setSteps(std::span<AxisPadding> paddings, std::span<const std::int64_t> values, std::int64_t extra) {
  for (std::size_t axis = 0; axis < paddings.size(); ++axis) {
    paddings[axis].step = values[axis] + extra;
    require(paddings[axis].step > 0, "the spacing {} of axis {} is too small", values[axis], axis);
  }
}

}  // namespace

Sweep2D transposedSweepOf(const OpCall& call) {
  const bool builtin = call.kind == OpKind::TransposeConv;
  const TensorRef& input = call.input(builtin ? 2 : 0);
  const TensorRef& filter = call.input(1);
  requireRank(input, 4, "the input");
  requireRank(filter, 4, "the filter");

  Sweep2D sweep;
  sweep.window = {filter.dim(1), filter.dim(2)};
  if (builtin) {
    const Shape output = shapeValues(call.input(0));
    require(output.size() == 4, "the output shape has {} values, not 4", output.size());
    const bool same = isSamePadding(call.attributes);
    sweep.stride = {call.attributes.integer("stride_h"), call.attributes.integer("stride_w")};
    sweep.outputHeight = output[1];
    sweep.outputWidth = output[2];
    sweep.padding = paddingOf(sweepAxis(output[1], sweep.window.height, sweep.stride.vertical, 1, same),
                              sweepAxis(output[2], sweep.window.width, sweep.stride.horizontal, 1, same));
  } else {
    const MediaPipeOptions options = mediaPipeOptionsOf(call);
    sweep.stride = {options.strideHeight, options.strideWidth};
    const AxisSweep rows = mediaPipeTransposedAxis(input.dim(1), filter.dim(1), options.strideHeight, options.same());
    const AxisSweep columns = mediaPipeTransposedAxis(input.dim(2), filter.dim(2), options.strideWidth, options.same());
    sweep.outputHeight = rows.positions;
    sweep.outputWidth = columns.positions;
    sweep.padding = paddingOf(rows, columns);
  }
  return sweep;
}

Sweep3D sweep3DOf(const OpCall& call) {
  const bool transposed = call.kind == OpKind::Conv3DTranspose;
  const TensorRef& input = call.input(transposed ? 2 : 0);
  const TensorRef& filter = call.input(1);
  requireRank(input, 5, "the input");
  requireRank(filter, 5, "the filter");
  const Shape swept = transposed ? shapeValues(call.input(0)) : input.shape;
  require(swept.size() == 5, "the output shape has {} values, not 5", swept.size());

  const Attributes& attributes = call.attributes;
  Sweep3D sweep{};
  sweep.stride = {attributes.integer("stride_d"), attributes.integer("stride_h"), attributes.integer("stride_w")};
  sweep.dilation = {attributes.integer("dilation_d_factor"), attributes.integer("dilation_h_factor"),
                    attributes.integer("dilation_w_factor")};
  for (int axis = 0; axis < 3; ++axis) {
    sweep.window[axis] = filter.dim(axis);
    const AxisSweep line = sweepAxis(swept[axis + 1], sweep.window[axis], sweep.stride[axis], sweep.dilation[axis],
                                     isSamePadding(attributes));
    require(!transposed || line.positions == input.dim(axis + 1),
            "an output extent of {} needs an input extent of {}, not {}", swept[axis + 1], line.positions,
            input.dim(axis + 1));
    sweep.before[axis] = line.before;
    sweep.output[axis] = transposed ? swept[axis + 1] : line.positions;
  }
  return sweep;
}

MediaPipePool mediaPipePoolOf(const OpCall& call) {
  const TensorRef& input = call.input(0);
  requireRank(input, 4, "the input");
  const MediaPipeOptions options = mediaPipeOptionsOf(call);
  const bool unpooling = call.kind == OpKind::MaxUnpooling2D;

  const auto sweepOne = [&](std::int64_t extent, std::int64_t window, std::int64_t stride) {
    if (!unpooling) return sweepAxis(extent, window, stride, 1, options.same());
    // Integer indices mark TensorFlow's operator of the same name, which sizes its output by the stride.
    std::int64_t grown = times(extent, window);
    if (isInteger(call.input(1).type)) grown = times(extent, stride) + (options.same() ? 0 : window - stride);
    AxisSweep line = sweepAxis(grown, window, stride, 1, options.same());
    line.positions = grown;
    return line;
  };
  const AxisSweep rows = sweepOne(input.dim(1), options.filterHeight, options.strideHeight);
  const AxisSweep columns = sweepOne(input.dim(2), options.filterWidth, options.strideWidth);

  const bool clamps = options.activation > 0 && options.activation <= static_cast<int>(Activation::ReLU6);
  return {{.window = {options.filterHeight, options.filterWidth},
           .stride = {options.strideHeight, options.strideWidth},
           .padding = paddingOf(rows, columns),
           .outputHeight = rows.positions,
           .outputWidth = columns.positions},
          clamps ? static_cast<Activation>(options.activation) : Activation::None};
}

std::int64_t AxisPadding::paddedExtent(std::int64_t extent) const {
  return before + (extent == 0 ? 0 : times(extent - 1, step) + 1) + after;
}

std::vector<AxisPadding> paddingsOf(const OpCall& call) {
  const TensorRef& input = call.input(0);
  std::vector<AxisPadding> paddings(input.rank());
  switch (call.kind) {
    case OpKind::PadF: {
      requireRank(input, 4, "the input");
      const Padding2D pads = explicitPadding(call.attributes);
      paddings[1] = {pads.top, pads.bottom};
      paddings[2] = {pads.left, pads.right};
      break;
    }
    case OpKind::SpaceToBatchND:
      require(call.input(1).count() < input.rank(), "the block has more axes than the input has after its batch");
      setEdges(std::span(paddings).subspan(1, call.input(1).count()), call.input(2));
      break;
    case OpKind::Dilate:
      setSteps(paddings, boundedValues(call.input(1), paddings.size(), "the dilations"), 0);
      break;
    case OpKind::StablehloPad: {
      const std::vector<std::int64_t> low = perAxis(call, "edge_padding_low", 0);
      const std::vector<std::int64_t> high = perAxis(call, "edge_padding_high", 0);
      for (int axis = 0; axis < input.rank(); ++axis) paddings[axis] = {low[axis], high[axis]};
      setSteps(paddings, perAxis(call, "interior_padding", 0), 1);
      break;
    }
    case OpKind::StablehloReduceWindow:
      setEdges(paddings, perAxis(call, "padding", 0, 2));
      setSteps(paddings, perAxis(call, "base_dilations", 1), 0);
      break;
    default:
      setEdges(paddings, call.input(1));
  }
  return paddings;
}

std::vector<WindowAxis> windowAxesOf(const OpCall& call) {
  const TensorRef& input = call.input(0);
  const bool stablehlo = call.kind == OpKind::StablehloReduceWindow;
  const auto valuesOf = [&](std::size_t slot, std::string_view name) {
    return stablehlo ? perAxis(call, name, 1) : boundedValues(call.input(slot), input.rank(), name);
  };
  const std::vector<std::int64_t> windows = valuesOf(2, "window_dimensions");
  const std::vector<std::int64_t> strides = valuesOf(3, "window_strides");
  const std::vector<std::int64_t> dilations = valuesOf(4, "window_dilations");
  const std::vector<AxisPadding> paddings = stablehlo ? paddingsOf(call) : std::vector<AxisPadding>(input.rank());

  std::vector<WindowAxis> axes;
  for (int axis = 0; axis < input.rank(); ++axis) {
    require(windows[axis] > 0 && strides[axis] > 0 && dilations[axis] > 0,
            "window {}, stride {} and dilation {} must all be positive", windows[axis], strides[axis], dilations[axis]);
    const std::int64_t room = paddings[axis].paddedExtent(input.dim(axis)) - times(windows[axis] - 1, dilations[axis]);
    axes.push_back(
        {paddings[axis], windows[axis], strides[axis], dilations[axis], room > 0 ? (room - 1) / strides[axis] + 1 : 0});
  }
  return axes;
}

}  // namespace passlens::shapes
