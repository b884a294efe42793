#include "core/tensor/Sparsity.h"

#include <algorithm>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"

namespace passlens {
namespace {

struct LevelAxis {
  std::int64_t extent;
  std::int64_t stride;  ///< In the dense tensor.
};

/// The axis that each level walks, outermost first.
std::vector<LevelAxis> levelAxes(const Sparsity& sparsity, const Shape& shape) {
  const std::size_t count = shape.size() + sparsity.blockMap.size();
  require(elementCount(shape) != kDynamic, "a sparse tensor needs a static shape");
  require(sparsity.traversalOrder.size() == count && sparsity.levels.size() == count,
          "the sparsity has {} levels for {} axes", sparsity.levels.size(), count);
  std::vector<std::size_t> levelOf(count, count);
  for (std::size_t level = 0; level < count; ++level) {
    const auto axis = static_cast<std::size_t>(sparsity.traversalOrder[level]);
    require(axis < count && levelOf[axis] == count, "the sparsity's traversal order is no permutation");
    levelOf[axis] = level;
  }

  std::vector<LevelAxis> axes(count);
  const std::vector<std::int64_t> strides = denseStrides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) axes[levelOf[axis]] = {shape[axis], strides[axis]};
  for (std::size_t block = 0; block < sparsity.blockMap.size(); ++block) {
    const auto axis = static_cast<std::size_t>(sparsity.blockMap[block]);
    require(axis < shape.size(), "the sparsity's block map names axis {} of {}", axis, shape.size());
    const std::size_t inner = levelOf[shape.size() + block];
    const std::int64_t size = sparsity.levels[inner].denseSize;
    LevelAxis& outer = axes[levelOf[axis]];
    require(size > 0 && outer.extent % size == 0, "blocks of {} do not divide an extent of {}", size, outer.extent);
    axes[inner] = {size, outer.stride};
    outer = {outer.extent / size, outer.stride * size};
  }
  return axes;
}

}  // namespace

std::int64_t storedCount(const Sparsity& sparsity, const Shape& shape) {
  const std::vector<LevelAxis> axes = levelAxes(sparsity, shape);
  std::int64_t positions = 1;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Sparsity::Level& level = sparsity.levels[i];
    if (level.compressed) {
      require(std::ssize(level.segments) > positions && level.segments[0] == 0 &&
                  std::ranges::is_sorted(level.segments) && level.segments[positions] <= std::ssize(level.indices),
              "the segments of sparse level {} are too few, out of order or out of range", i);
      require(std::ranges::all_of(level.indices, [&](auto index) { return index >= 0 && index < axes[i].extent; }),
              "an index of sparse level {} is out of range", i);
      positions = level.segments[positions];
    } else {
      positions *= axes[i].extent;
    }
    require(positions <= elementCount(shape) || elementCount(shape) == 0, "the sparsity repeats elements");
  }
  return positions;
}

Tensor densify(const TensorSpec& spec, const Sparsity& sparsity, std::span<const std::byte> stored) {
  const std::int64_t count = storedCount(sparsity, spec.shape);
  require(bitsOf(spec.type) > 0, "a tensor of type {} cannot be sparse", nameOf(spec.type));
  require(stored.size() >= *byteSize(spec.type, count), "{} bytes are too few for {} stored values", stored.size(),
          count);

  Buffer dense(*byteSize(spec.type, spec.count()));
  if (count == 0) return {spec, std::move(dense).freeze()};

  // The dense offset of each position, one level at a time.
  const std::vector<LevelAxis> axes = levelAxes(sparsity, spec.shape);
  std::vector<std::int64_t> offsets{0};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Sparsity::Level& level = sparsity.levels[i];
    std::vector<std::int64_t> next;
    for (std::size_t position = 0; position < offsets.size(); ++position) {
      const std::int64_t begin = level.compressed ? level.segments[position] : 0;
      const std::int64_t end = level.compressed ? level.segments[position + 1] : axes[i].extent;
      for (std::int64_t k = begin; k < end; ++k) {
        next.push_back(offsets[position] + (level.compressed ? level.indices[k] : k) * axes[i].stride);
      }
    }
    offsets = std::move(next);
  }

  const std::size_t width = bytesOf(spec.type);
  for (std::int64_t i = 0; i < count; ++i) {
    if (width) {
      std::copy_n(stored.data() + i * width, width, dense.data() + offsets[i] * width);
    } else {
      storeInteger(spec.type, dense.data(), offsets[i], storedInteger(spec.type, stored.data(), i));
    }
  }
  return {spec, std::move(dense).freeze()};
}

}  // namespace passlens
