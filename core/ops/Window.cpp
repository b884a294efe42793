#include "core/ops/Window.h"

#include <algorithm>

#include "core/support/Error.h"

namespace passlens {
namespace {

bool isPositiveInt32(std::int64_t value) { return value > 0 && value <= INT32_MAX; }

AxisSweep sweepPadded(std::int64_t extent, std::int64_t window, std::int64_t stride, std::int64_t dilation,
                      std::int64_t before, std::int64_t after) {
  return {before, after, sweepAxis(extent + before + after, window, stride, dilation, false).positions};
}

}  // namespace

AxisSweep sweepAxis(std::int64_t extent, std::int64_t window, std::int64_t stride, std::int64_t dilation, bool same) {
  require(isPositiveInt32(window) && isPositiveInt32(stride) && isPositiveInt32(dilation),
          "window {}, stride {} and dilation {} must all be positive", window, stride, dilation);
  const std::int64_t reach = (window - 1) * dilation + 1;
  const std::int64_t positions = (extent + stride - (same ? 1 : reach)) / stride;
  require(positions >= 0, "a window of {} does not fit into an extent of {}", reach, extent);
  const std::int64_t padding = same ? std::max<std::int64_t>(0, (positions - 1) * stride + reach - extent) : 0;
  return {padding / 2, padding - padding / 2, positions};
}

Padding2D explicitPadding(const Attributes& attributes) {
  const std::span<const std::int64_t> pads = attributes.integers("pads");
  require(pads.size() == 4 && std::ranges::all_of(pads, [](auto pad) { return pad == 0 || isPositiveInt32(pad); }),
          "pads must be [top, bottom, left, right], none of them negative");
  return {pads[0], pads[1], pads[2], pads[3]};
}

Sweep2D sweepOf(const OpCall& call) {
  const Attributes& attributes = call.attributes;
  const TensorRef& input = call.input(0);
  require(input.rank() == 4, "the input has rank {}, not 4", input.rank());

  Sweep2D sweep;
  sweep.stride = {attributes.integer("stride_h"), attributes.integer("stride_w")};
  if (const TensorRef& filter = call.input(1)) {
    require(filter.rank() == 4, "the filter has rank {}, not 4", filter.rank());
    sweep.window = {filter.dim(1), filter.dim(2)};
    sweep.dilation = {attributes.integer("dilation_h_factor"), attributes.integer("dilation_w_factor")};
  } else {
    sweep.window = {attributes.integer("filter_height"), attributes.integer("filter_width")};
  }

  AxisSweep rows;
  AxisSweep columns;
  const auto& [window, stride, dilation] = std::tie(sweep.window, sweep.stride, sweep.dilation);
  if (const std::string_view padding = attributes.text("padding"); padding == "EXPLICIT") {
    const Padding2D pads = explicitPadding(attributes);
    rows = sweepPadded(input.dim(1), window.height, stride.vertical, dilation.vertical, pads.top, pads.bottom);
    columns = sweepPadded(input.dim(2), window.width, stride.horizontal, dilation.horizontal, pads.left, pads.right);
  } else {
    require(padding == "SAME" || padding == "VALID", "the padding is neither SAME nor VALID");
    rows = sweepAxis(input.dim(1), window.height, stride.vertical, dilation.vertical, padding == "SAME");
    columns = sweepAxis(input.dim(2), window.width, stride.horizontal, dilation.horizontal, padding == "SAME");
  }
  sweep.padding = {rows.before, rows.after, columns.before, columns.after};
  sweep.outputHeight = rows.positions;
  sweep.outputWidth = columns.positions;
  return sweep;
}

}  // namespace passlens
