// Resampling of images, with the positions worked out ahead.
#include "runtime/backends/cpu/Quantized.h"
#include "runtime/backends/cpu/Routine.h"
#include "runtime/backends/reference/LoopParameters.h"

namespace passlens::runtime::cpu {
namespace {

/// The neighbours of every output position along an axis whose inputs are `stride` bytes apart.
std::vector<Neighbours> neighboursAlong(const OpCall& call, int axis, std::int64_t stride) {
  const loops::Sampler sampler = reference::samplerOf(call, axis);
  std::vector<Neighbours> all;
  const auto add = [&](auto sample) {
    all.push_back({sample.lower * stride, sample.upper * stride, static_cast<float>(sample.weight)});
  };
  for (std::int64_t i = 0; i < call.output().dim(axis); ++i) {
    if (call.kind == OpKind::ResizeNearestNeighbor) {
      all.push_back({sampler.nearest(i) * stride});
    } else if (call.output().type == ElementType::Int8) {
      add(sampler.fixedLinear(i));
    } else {
      add(sampler.linear(i));
    }
  }
  return all;
}

/// Copies each input pixel to the run of output pixels that are nearest to it.
void repeatPixels(const Microkernels& simd, const ResizedRow& row, std::int64_t pixelBytes) {
  for (std::int64_t first = 0, end = 0; first < row.width; first = end) {
    const std::int64_t source = row.columns[first].first;
    while (end < row.width && row.columns[end].first == source) ++end;
    simd.copyRows(
        {row.image + row.rows.first + source, 0, row.output + first * pixelBytes, pixelBytes, end - first, pixelBytes});
  }
}

}  // namespace

std::optional<Routine> tuneResize(const OpCall& call, Machine machine) {
  using Format = ResizedRow::Format;
  const TensorRef& output = call.output();
  if (!isFloat32(output) && !isByte(output)) return std::nullopt;
  // The tables are also made for a model that is only opened, whose result may be too large ever to exist.
  constexpr std::int64_t kLongestTable = 1 << 20;
  if (std::max(output.dim(1), output.dim(2)) > kLongestTable) return std::nullopt;
  const Format format = isFloat32(output)                  ? Format::Float
                        : output.type == ElementType::Int8 ? Format::Int8
                                                           : Format::UInt8;
  const bool isNearest = call.kind == OpKind::ResizeNearestNeighbor;
  const std::int64_t pixelBytes = output.dim(3) * static_cast<std::int64_t>(bytesOf(output.type));
  const std::int64_t rowBytes = call.input(0).dim(2) * pixelBytes;
  const std::int64_t imageBytes = call.input(0).dim(1) * rowBytes;

  const auto run = [=, shape = output.shape, rows = neighboursAlong(call, 1, rowBytes),
                    columns = neighboursAlong(call, 2, pixelBytes)](const Memory& memory) {
    machine.pool.forRanges(shape[0] * shape[1], shape[2] * (4 + shape[3] / 2.0), [&](std::int64_t y, std::int64_t end) {
      for (; y < end; ++y) {
        const ResizedRow row{
            format,   memory.input() + y / shape[1] * imageBytes, rows[y % shape[1]], columns.data(), shape[2],
            shape[3], memory.output + y * shape[2] * pixelBytes};
        isNearest ? repeatPixels(machine.simd, row, pixelBytes) : machine.simd.resize(row);
      }
    });
  };
  return Routine{"resize by tables", run};
}

}  // namespace passlens::runtime::cpu
