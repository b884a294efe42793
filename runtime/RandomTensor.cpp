#include "runtime/RandomTensor.h"

#include <random>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"

namespace passlens::runtime {

// The engine's output is fixed by the standard, while that of its distributions is not.
Tensor randomTensor(const TensorSpec& spec, std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  const std::int64_t count = spec.count();
  if (spec.type == ElementType::String) {
    constexpr std::array<std::string_view, 4> kWords{"bag", "object", "op", "block"};
    std::vector<std::string_view> words(count);
    for (std::string_view& word : words) word = kWords[engine() % kWords.size()];
    return {spec, packStrings(words)};
  }

  const bool complex = spec.type == ElementType::Complex64 || spec.type == ElementType::Complex128;
  if (!isNumeric(spec.type) && !complex) unsupported("there are no random values of type {}", nameOf(spec.type));
  Buffer data(*byteSize(spec.type, count));
  if (isFloat(spec.type) || complex) {
    const ElementType part = !complex                  ? spec.type
                             : bitsOf(spec.type) == 64 ? ElementType::Float32
                                                       : ElementType::Float64;
    for (std::int64_t i = 0; i < count * (complex ? 2 : 1); ++i) {
      storeValue(part, data.data(), i, static_cast<double>(engine() >> 40) * 0x1p-23 - 1);
    }
  } else {
    const int bits = isInteger(spec.type) && bitsOf(spec.type) <= 16 ? 16 : 1;
    for (std::int64_t i = 0; i < count; ++i) storeInteger(spec.type, data.data(), i, engine() >> (64 - bits));
  }
  return {spec, std::move(data).freeze()};
}

}  // namespace passlens::runtime
