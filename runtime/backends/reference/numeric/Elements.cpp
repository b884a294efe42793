#include "runtime/backends/reference/numeric/Elements.h"

#include <algorithm>
#include <cmath>

#include "core/ops/shapes/Axes.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::numeric {
namespace {

/// Calls visit(T{}) with the C++ type of the elements, or of their parts. False if there is none.
template <class Visit>
bool visitNative(ElementType type, Visit visit) {
  const auto is = [&](ElementType candidate, auto zero) {
    if (type == candidate) visit(zero);
    return type == candidate;
  };
  using enum ElementType;
  return is(Float32, float{}) || is(Float64, double{}) || is(Complex64, float{}) || is(Complex128, double{}) ||
         is(Int8, std::int8_t{}) || is(UInt8, std::uint8_t{}) || is(Int16, std::int16_t{}) ||
         is(UInt16, std::uint16_t{}) || is(Int32, std::int32_t{}) || is(UInt32, std::uint32_t{}) ||
         is(Int64, std::int64_t{}) || is(UInt64, std::uint64_t{});
}

template <class T>
bool isStoredAs(ElementType type) {
  bool same = false;
  visitNative(type, [&]<class Native>(Native) { same = std::is_same_v<Native, T>; });
  return same;
}

std::int64_t valueCount(const TensorSpec& tensor) {
  return tensor.count() * (tensor.type == ElementType::Complex64 || tensor.type == ElementType::Complex128 ? 2 : 1);
}

using loops::convert;

/// Calls visit(first, length, channel) for each run of elements that share a scale.
template <class Visit>
void forEachChannel(const TensorSpec& tensor, Visit visit) {
  if (!tensor.isPerChannel()) return visit(0, tensor.count(), 0);
  const auto [outer, extent, inner] =
      shapes::splitAt(tensor.shape, shapes::resolveAxis(tensor.quantization->axis, tensor.rank()));
  require(std::ssize(tensor.quantization->scales) == extent, "there are {} scales for {} channels",
          tensor.quantization->scales.size(), extent);
  for (std::int64_t run = 0; run * inner < tensor.count(); ++run) visit(run * inner, inner, run % extent);
}

void undoBlocks(const BlockScales& blocks, std::span<float> values) {
  const TensorRef scaleTensor = TensorRef::constantOf(blocks.scales);
  const TensorRef zeroPointTensor = TensorRef::constantOf(blocks.zeroPoints.value_or(blocks.scales));
  require(isNumeric(scaleTensor.type) && isNumeric(zeroPointTensor.type), "block scales must be numbers");
  const Values<float> scales = readStored<float>(scaleTensor);
  const Values<float> zeroPoints = readStored<float>(zeroPointTensor);
  const std::size_t size = blocks.blockSize != 0 || scales.empty() ? blocks.blockSize : values.size() / scales.size();
  require(blocks.blockSize >= 0 && scales.size() * size == values.size() && zeroPoints.size() == scales.size(),
          "{} scales and {} zero points do not cover {} weights in blocks of {}", scales.size(), zeroPoints.size(),
          values.size(), blocks.blockSize);
  for (std::size_t block = 0; block < scales.size(); ++block) {
    const float zeroPoint = blocks.zeroPoints ? zeroPoints[block] : 0;
    for (float& value : values.subspan(block * size, size)) value = (value - zeroPoint) * scales[block];
  }
}

template <class T>
Buffer convertedCopy(const TensorRef& tensor) {
  const std::byte* bytes = tensor.bytes.data();
  Buffer buffer = bufferOf<T>(valueCount(tensor));
  const std::span<T> values = buffer.as<T>();
  const bool isNative = visitNative(tensor.type, [&]<class Native>(Native) {
    std::transform(reinterpret_cast<const Native*>(bytes), reinterpret_cast<const Native*>(bytes) + values.size(),
                   values.begin(), [](Native value) { return convert<T>(value); });
  });
  for (std::size_t i = 0; !isNative && i < values.size(); ++i)
    values[i] = convert<T>(storedValue(tensor.type, bytes, i));
  return buffer;
}

}  // namespace

template <class T>
Values<T> readStored(const TensorRef& tensor) {
  if (isStoredAs<T>(tensor.type)) return {std::span(tensor.data<const T>(), valueCount(tensor)), {}};
  return Values<T>::of(convertedCopy<T>(tensor));
}

template <class T>
void writeStored(const TensorRef& tensor, const Fill<T>& fill) {
  if (isStoredAs<T>(tensor.type)) return fill(std::span(tensor.data<T>(), valueCount(tensor)));
  const Buffer buffer = bufferOf<T>(valueCount(tensor));
  const std::span<T> values = buffer.as<T>();
  fill(values);
  const bool isNative = visitNative(tensor.type, [&]<class Native>(Native) {
    std::transform(values.begin(), values.end(), tensor.data<Native>(), [](T value) { return convert<Native>(value); });
  });
  if (isNative) return;
  // Packed elements may leave part of the last byte unused.
  std::ranges::fill(tensor.bytes, std::byte{});
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (isFloat(tensor.type)) {
      storeValue(tensor.type, tensor.bytes.data(), i, values[i]);
    } else {
      const bool isBool = tensor.type == ElementType::Bool;
      storeInteger(tensor.type, tensor.bytes.data(), i, isBool ? values[i] != 0 : convert<std::int64_t>(values[i]));
    }
  }
}

template <class T>
void mapStored(const OpCall& call, const std::function<T(T)>& function) {
  const Values<T> x = readStored<T>(call.input(0));
  writeStored<T>(call.output(), [&](std::span<T> y) { loops::map(function, std::ssize(y), x.data(), y.data()); });
}

template Values<float> readStored(const TensorRef&);
template Values<double> readStored(const TensorRef&);
template Values<std::int64_t> readStored(const TensorRef&);
template void writeStored(const TensorRef&, const Fill<float>&);
template void writeStored(const TensorRef&, const Fill<double>&);
template void writeStored(const TensorRef&, const Fill<std::int64_t>&);
template void mapStored(const OpCall&, const std::function<float(float)>&);
template void mapStored(const OpCall&, const std::function<double(double)>&);
template void mapStored(const OpCall&, const std::function<std::int64_t(std::int64_t)>&);

Values<float> readReals(const TensorRef& tensor) {
  if (!tensor.isQuantized() && !tensor.blocks) return readStored<float>(tensor);
  Buffer buffer = convertedCopy<float>(tensor);
  const std::span<float> values = buffer.as<float>();
  if (tensor.blocks) {
    undoBlocks(*tensor.blocks, values);
  } else {
    forEachChannel(tensor, [&](std::int64_t first, std::int64_t length, std::int64_t channel) {
      const loops::Dequantizer dequantize{tensor.scale(channel), static_cast<float>(tensor.zeroPoint(channel))};
      loops::map(dequantize, length, values.data() + first, values.data() + first);
    });
  }
  return Values<float>::of(std::move(buffer));
}

Values<std::int16_t> readCentred(const TensorRef& tensor) {
  Buffer buffer = convertedCopy<std::int16_t>(tensor);
  forEachChannel(tensor, [&](std::int64_t first, std::int64_t length, std::int64_t channel) {
    const std::int32_t zeroPoint = checkedZeroPoint(tensor, channel);
    require(bitsOf(tensor.type) < 16 || zeroPoint == (tensor.type == ElementType::Int16 ? 0 : 32768),
            "the zero point {} is not in the middle of {}", zeroPoint, nameOf(tensor.type));
    for (std::int16_t& value : buffer.as<std::int16_t>().subspan(first, length)) value -= zeroPoint;
  });
  return Values<std::int16_t>::of(std::move(buffer));
}

loops::Quantizer quantizerOf(const TensorSpec& tensor, std::int64_t channel) {
  const IntegerRange range = rangeOf(tensor.type);
  return {tensor.scale(channel), static_cast<double>(tensor.zeroPoint(channel)), static_cast<double>(range.min),
          static_cast<double>(range.max)};
}

void writeReals(const TensorRef& tensor, const Fill<float>& fill) {
  if (!tensor.isQuantized()) return writeStored<float>(tensor, fill);
  const Buffer buffer = bufferOf<float>(tensor.count());
  const std::span<float> reals = buffer.as<float>();
  fill(reals);
  writeStored<double>(tensor, [&](std::span<double> stored) {
    forEachChannel(tensor, [&](std::int64_t first, std::int64_t length, std::int64_t channel) {
      loops::map(quantizerOf(tensor, channel), length, reals.data() + first, stored.data() + first);
    });
  });
}

void mapReals(const OpCall& call, const std::function<float(float)>& function) {
  const Values<float> x = readReals(call.input(0));
  writeReals(call.output(), [&](std::span<float> y) { loops::map(function, std::ssize(y), x.data(), y.data()); });
}

}  // namespace passlens::runtime::reference::numeric
