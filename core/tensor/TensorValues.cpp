#include "core/tensor/TensorValues.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <Eigen/Core>

#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

template <class T>
T load(const std::byte* data, std::int64_t index) {
  T value;
  std::memcpy(static_cast<void*>(&value), data + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void store(std::byte* data, std::int64_t index, T value) {
  std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

double decodeFloat8(ElementType type, std::uint8_t code) {
  if (type == ElementType::Float8E5M2)
    return Eigen::numext::bit_cast<Eigen::half>(static_cast<std::uint16_t>(code << 8));
  if ((code & 0x7f) == 0x7f) return NAN;
  const int exponent = (code >> 3) & 15;
  const double magnitude = std::ldexp((code & 7) + (exponent ? 8 : 0), std::max(exponent, 1) - 10);
  return code & 0x80 ? -magnitude : magnitude;
}

std::uint8_t encodeFloat8(ElementType type, double value) {
  if (std::isnan(value)) return 0x7f;
  int best = 0;
  for (int code = 1; code < 0x7f; ++code) {
    const double error = std::abs(decodeFloat8(type, code) - std::abs(value));
    const double least = std::abs(decodeFloat8(type, best) - std::abs(value));
    if (error < least || (error == least && code % 2 == 0)) best = code;
  }
  return best | (std::signbit(value) ? 0x80 : 0);
}

/// Complex numbers are pairs of this type.
ElementType partType(ElementType type) {
  if (type == ElementType::Complex64) return ElementType::Float32;
  return type == ElementType::Complex128 ? ElementType::Float64 : type;
}

}  // namespace

bool isNumeric(ElementType type) { return isFloat(type) || isInteger(type) || type == ElementType::Bool; }

std::int64_t storedInteger(ElementType type, const std::byte* data, std::int64_t index) {
  const int bits = bitsOf(type);
  std::uint64_t raw = 0;
  if (bits < 8) {
    raw = (load<std::uint8_t>(data, index * bits / 8) >> (index * bits % 8)) & ((1U << bits) - 1);
  } else {
    std::memcpy(&raw, data + index * (bits / 8), bits / 8);
  }
  if (type == ElementType::Bool) return raw != 0;
  const int unused = rangeOf(type).min < 0 ? 64 - bits : 0;
  return static_cast<std::int64_t>(raw << unused) >> unused;
}

void storeInteger(ElementType type, std::byte* data, std::int64_t index, std::int64_t value) {
  const int bits = bitsOf(type);
  if (type == ElementType::Bool) value = value != 0;
  if (bits < 8) {
    const int shift = index * bits % 8;
    const auto mask = static_cast<std::byte>(((1U << bits) - 1) << shift);
    std::byte& target = data[index * bits / 8];
    target = (target & ~mask) | ((static_cast<std::byte>(value) << shift) & mask);
  } else {
    std::memcpy(data + index * (bits / 8), &value, bits / 8);
  }
}

double storedValue(ElementType type, const std::byte* data, std::int64_t index) {
  switch (type) {
    case ElementType::Float32:
      return load<float>(data, index);
    case ElementType::Float64:
      return load<double>(data, index);
    case ElementType::Float16:
      return static_cast<float>(load<Eigen::half>(data, index));
    case ElementType::BFloat16:
      return static_cast<float>(load<Eigen::bfloat16>(data, index));
    case ElementType::Float8E4M3:
    case ElementType::Float8E5M2:
      return decodeFloat8(type, load<std::uint8_t>(data, index));
    case ElementType::UInt64:
      return static_cast<double>(load<std::uint64_t>(data, index));
    default:
      return static_cast<double>(storedInteger(type, data, index));
  }
}

void storeValue(ElementType type, std::byte* data, std::int64_t index, double value) {
  switch (type) {
    case ElementType::Float32:
      return store(data, index, static_cast<float>(value));
    case ElementType::Float64:
      return store(data, index, value);
    case ElementType::Float16:
      return store(data, index, Eigen::half(static_cast<float>(value)));
    case ElementType::BFloat16:
      return store(data, index, Eigen::bfloat16(static_cast<float>(value)));
    case ElementType::Float8E4M3:
    case ElementType::Float8E5M2:
      return store(data, index, encodeFloat8(type, value));
    case ElementType::Bool:
      return storeInteger(type, data, index, value != 0);
    default:
      const IntegerRange range = rangeOf(type);
      std::int64_t nearest = 0;
      if (value >= static_cast<double>(range.max)) {
        nearest = range.max;
      } else if (!std::isnan(value)) {
        nearest = value <= static_cast<double>(range.min) ? range.min : std::llround(value);
      }
      return storeInteger(type, data, index, nearest);
  }
}

ElementReader::ElementReader(Tensor tensor, bool dequantise)
    : tensor_(std::move(tensor)), dequantise_(dequantise && tensor_.isQuantized()) {
  if (!tensor_.isPerChannel()) return;
  // Old converters gave a bias the axis of its filter.
  const int axis = tensor_.rank() == 1 ? 0 : tensor_.quantization->axis;
  channels_ = std::ssize(tensor_.quantization->scales);
  dequantise_ = dequantise_ && axis >= 0 && axis < tensor_.rank() && tensor_.shape[axis] == channels_;
  if (dequantise_) channelStride_ = denseStrides(tensor_.shape)[axis];
}

double ElementReader::operator[](std::int64_t index) const {
  const double stored = storedValue(tensor_.type, tensor_.data.data(), index);
  if (!dequantise_) return stored;
  const std::size_t channel = channelOf(index);
  return (stored - tensor_.zeroPoint(channel)) * tensor_.scale(channel);
}

std::vector<double> realValues(const Tensor& tensor) {
  Tensor parts = tensor;
  parts.type = partType(tensor.type);
  require(isNumeric(parts.type), "a tensor of type {} holds no numbers", nameOf(parts.type));
  std::vector<double> values(tensor.count() * (parts.type == tensor.type ? 1 : 2));
  const ElementReader elements(std::move(parts));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = elements[i];
  return values;
}

Tensor fromRealValues(const TensorSpec& spec, std::span<const double> values) {
  const ElementType type = partType(spec.type);
  require(isNumeric(type), "a tensor of type {} holds no numbers", nameOf(type));
  require(std::ssize(values) == spec.count() * (type == spec.type ? 1 : 2), "{} values do not fill {}", values.size(),
          specText(spec));
  Buffer data(*byteSize(spec.type, spec.count()));
  const bool quantized = spec.isQuantized();
  const ElementReader channels({spec});
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t channel = channels.channelOf(i);
    storeValue(type, data.data(), i,
               quantized ? std::round(values[i] / spec.scale(channel)) + spec.zeroPoint(channel) : values[i]);
  }
  return {spec, std::move(data).freeze()};
}

std::vector<std::string_view> unpackStrings(std::span<const std::byte> bytes) {
  if (bytes.empty()) return {};
  require(bytes.size() >= 4, "the string data has no count");
  const std::int64_t count = load<std::int32_t>(bytes.data(), 0);
  require(count >= 0 && (count == 0 || (count + 2) * 4 <= std::ssize(bytes)), "{} strings do not fit into {} bytes",
          count, bytes.size());
  std::vector<std::string_view> strings(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const auto begin = load<std::int32_t>(bytes.data(), i + 1);
    const auto end = load<std::int32_t>(bytes.data(), i + 2);
    require(0 <= begin && begin <= end && end <= std::ssize(bytes), "string {} lies outside the data", i);
    strings[i] = {reinterpret_cast<const char*>(bytes.data()) + begin, static_cast<std::size_t>(end - begin)};
  }
  return strings;
}

Bytes packStrings(std::span<const std::string_view> strings) {
  const std::size_t header = 4 * (strings.size() + 2);
  std::size_t total = header;
  for (const std::string_view text : strings) total += text.size();
  require(total <= INT32_MAX, "a string tensor cannot hold {} bytes", total);

  Buffer data(total);
  store<std::int32_t>(data.data(), 0, strings.size());
  std::size_t offset = header;
  for (std::size_t i = 0; i < strings.size(); ++i) {
    store<std::int32_t>(data.data(), i + 1, offset);
    std::ranges::copy(std::as_bytes(std::span(strings[i])), data.data() + offset);
    offset += strings[i].size();
  }
  store<std::int32_t>(data.data(), strings.size() + 1, offset);
  return std::move(data).freeze();
}

std::string elementText(const Tensor& tensor, std::int64_t index) {
  const ElementType type = tensor.type;
  const std::byte* data = tensor.data.data();
  if (type == ElementType::String) return quote(unpackStrings(tensor.as<std::byte>()).at(index));
  if (type == ElementType::Bool) return storedInteger(type, data, index) ? "true" : "false";
  if (type == ElementType::UInt64) return std::to_string(load<std::uint64_t>(data, index));
  if (type == ElementType::Float64) return fmt::format("{}", load<double>(data, index));
  if (isInteger(type)) return std::to_string(storedInteger(type, data, index));
  if (isFloat(type)) return floatText(storedValue(type, data, index));
  if (partType(type) == type) return "?";
  return fmt::format("{:g}{:+g}i", storedValue(partType(type), data, 2 * index),
                     storedValue(partType(type), data, 2 * index + 1));
}

std::string previewText(const Tensor& tensor, std::int64_t most) {
  std::vector<std::string> parts;
  for (std::int64_t i = 0; i < std::min(most, tensor.count()); ++i) parts.push_back(elementText(tensor, i));
  if (tensor.count() > most) parts.emplace_back("...");
  return "[" + join(parts, ", ") + "]";
}

}  // namespace passlens
