#include "core/formats/Npy.h"

#include <algorithm>
#include <cstring>

#include <flatbuffers/util.h>

#include "core/support/Error.h"
#include "core/support/Limits.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "core/tensor/Layout.h"
#include "core/tensor/TensorValues.h"

namespace passlens {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr auto kTypeCodes = std::to_array<std::pair<ElementType, std::string_view>>({
    {ElementType::Bool, "b1"},
    {ElementType::Int8, "i1"},
    {ElementType::Int16, "i2"},
    {ElementType::Int32, "i4"},
    {ElementType::Int64, "i8"},
    {ElementType::UInt8, "u1"},
    {ElementType::UInt16, "u2"},
    {ElementType::UInt32, "u4"},
    {ElementType::UInt64, "u8"},
    {ElementType::Float16, "f2"},
    {ElementType::Float32, "f4"},
    {ElementType::Float64, "f8"},
    {ElementType::Complex64, "c8"},
    {ElementType::Complex128, "c16"},
});

/// What stands between `open` and `close` after a key of the header's dictionary.
std::string_view headerValue(std::string_view header, std::string_view key, std::string_view open,
                             std::string_view close) {
  const std::size_t begin = header.find_first_of(open, header.find(':', header.find(key)));
  const std::size_t end = begin == std::string_view::npos ? begin : header.find_first_of(close, begin + 1);
  require(end != std::string_view::npos, "the .npy header has no {}", key);
  return header.substr(begin + 1, end - begin - 1);
}

Shape parseShape(std::string_view text) {
  Shape shape;
  for (const std::string_view word : split(text, ", L")) {
    const std::optional<std::int64_t> extent = wholeNumber<std::int64_t>(word);
    require(extent.has_value(), "the .npy header's shape is no list of numbers");
    shape.push_back(*extent);
  }
  require(shape.size() <= limits::kRank, "the .npy array has rank {}; the limit is {}", shape.size(), limits::kRank);
  require(elementCount(shape) != kDynamic, "the .npy header's shape is negative or too large");
  return shape;
}

/// The row-major position of each element, in a file that is column-major.
Layout columnMajor(const Shape& shape) {
  const std::vector<std::int64_t> reversed = denseStrides({shape.rbegin(), shape.rend()});
  return {Layout::Strided{0, {reversed.rbegin(), reversed.rend()}}};
}

Bytes unpadStrings(const Bytes& data, const Layout& order, const Shape& shape, std::size_t width, bool utf32) {
  std::vector<std::string> strings;
  order.forEachRun(shape, [&](const Run& run) {
    for (std::int64_t i = 0; i < run.count; ++i) {
      const Bytes item = data.slice((run.offset + i * run.stride) * width, width);
      std::string& text = strings.emplace_back(utf32 ? std::string_view() : item.text());
      for (const std::uint32_t code : utf32 ? item.as<std::uint32_t>() : std::span<const std::uint32_t>()) {
        require(code <= 0x10ffff, "a string in the .npy file is not Unicode");
        flatbuffers::ToUTF8(code, &text);
      }
      text.erase(text.find_last_not_of('\0') + 1);
    }
  });
  return packStrings(std::vector<std::string_view>(strings.begin(), strings.end()));
}

std::string withHeader(std::string_view typeCode, const Shape& shape, std::string_view data) {
  const std::string extents = join(shape, "", [](std::int64_t extent) { return std::to_string(extent) + ", "; });
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", typeCode, extents);
  const std::size_t prefix = kMagic.size() + 4;
  header.resize(alignUp(prefix + header.size() + 1, 64) - prefix, ' ');
  header.back() = '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return file.append(header).append(data);
}

}  // namespace

Tensor readNpy(const Bytes& file) {
  require(file.text().starts_with(kMagic) && file.size() >= 12, "it is not a .npy file");
  const std::size_t lengthBytes = file.text()[kMagic.size()] == 1 ? 2 : 4;
  std::uint32_t headerLength = 0;
  std::memcpy(&headerLength, file.data() + 8, lengthBytes);
  const std::size_t start = 8 + lengthBytes + headerLength;
  require(start <= file.size(), "the .npy file is cut short");
  const std::string_view header = file.text().substr(8 + lengthBytes, headerLength);

  const std::string_view descr = headerValue(header, "descr", "'\"", "'\"");
  const std::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  const auto known = std::ranges::find_if(kTypeCodes, [&](const auto& entry) { return entry.second == code; });
  const bool utf32 = code.starts_with('U');
  const std::uint32_t characters =
      utf32 || code.starts_with('S') ? wholeNumber<std::uint32_t>(code.substr(1)).value_or(0) : 0;
  if (known == kTypeCodes.end() && (characters == 0 || characters > 1U << 24)) {
    invalid("the .npy type {} is not one of numbers or of fixed-length strings", quote(descr));
  }

  Tensor tensor{{characters ? ElementType::String : known->first, parseShape(headerValue(header, "shape", "(", ")"))}};
  const std::size_t width = characters ? std::size_t{characters} * (utf32 ? 4 : 1) : bytesOf(tensor.type);
  const std::size_t size = tensor.count() * width;
  require(size <= file.size() - start, "the .npy file is cut short: it has {} bytes of data, not {}",
          file.size() - start, size);
  Buffer stored(size);
  std::copy_n(file.data() + start, size, stored.data());
  if (descr.starts_with('>') && (utf32 || !characters)) {
    const std::size_t unit = utf32 ? 4 : code.starts_with('c') ? width / 2 : width;
    for (std::size_t at = 0; at < size; at += unit) std::reverse(stored.data() + at, stored.data() + at + unit);
  }
  tensor.data = std::move(stored).freeze();

  const bool fortran = headerValue(header, "fortran_order", ":", ",}").find("True") != std::string_view::npos;
  const Layout order = fortran ? columnMajor(tensor.shape) : Layout{};
  if (characters) {
    tensor.data = unpadStrings(tensor.data, order, tensor.shape, width, utf32);
  } else if (fortran) {
    Buffer dense(size);
    gather(order, tensor.shape, width, tensor.data.data(), dense.data());
    tensor.data = std::move(dense).freeze();
  }
  return tensor;
}

std::string writeNpy(const Tensor& tensor) {
  if (tensor.type == ElementType::String) {
    const std::vector<std::string_view> strings = unpackStrings(tensor.as<std::byte>());
    std::size_t width = 1;
    for (const std::string_view text : strings) width = std::max(width, text.size());
    Buffer padded(strings.size() * width);
    for (std::size_t i = 0; i < strings.size(); ++i) std::ranges::copy(strings[i], &padded.as<char>()[i * width]);
    return withHeader(fmt::format("|S{}", width), tensor.shape, std::move(padded).freeze().text());
  }
  const auto known = std::ranges::find_if(kTypeCodes, [&](const auto& entry) { return entry.first == tensor.type; });
  if (known != kTypeCodes.end()) {
    return withHeader(fmt::format("{}{}", bytesOf(tensor.type) == 1 ? '|' : '<', known->second), tensor.shape,
                      tensor.data.text());
  }
  if (!isNumeric(tensor.type)) unsupported("NumPy has no type for {}", nameOf(tensor.type));
  const ElementType wide = isFloat(tensor.type)           ? ElementType::Float32
                           : rangeOf(tensor.type).min < 0 ? ElementType::Int8
                                                          : ElementType::UInt8;
  return writeNpy(fromRealValues({wide, tensor.shape}, realValues({{tensor.type, tensor.shape}, tensor.data})));
}

}  // namespace passlens
