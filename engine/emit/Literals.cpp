#include "engine/emit/Literals.h"

#include <cmath>
#include <cstring>

namespace passlens::engine::emitter {

void appendStringLiteral(std::string& text, std::string_view bytes) {
  // Weights are too random for a branch on each byte to be predicted, so every spelling is looked up.
  struct Spelling {
    std::array<char, 4> letters;
    std::size_t count;
  };
  static constexpr auto kSpellings = [] {
    std::array<Spelling, 256> spellings{};
    for (int byte = 0; byte < 256; ++byte) {
      const auto digit = [&](int shift) { return static_cast<char>('0' + (byte >> shift & 7)); };
      // Two question marks could start a trigraph.
      const bool isPlain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?';
      spellings[byte] =
          isPlain ? Spelling{{static_cast<char>(byte)}, 1} : Spelling{{'\\', digit(6), digit(3), digit(0)}, 4};
    }
    return spellings;
  }();
  text += '"';
  const std::size_t start = text.size();
  text.resize(start + 4 * bytes.size());
  char* end = text.data() + start;
  for (const unsigned char byte : bytes) {
    std::memcpy(end, kSpellings[byte].letters.data(), 4);
    end += kSpellings[byte].count;
  }
  text.resize(end - text.data());
  text += '"';
}

std::string stringLiteral(std::string_view bytes) {
  std::string text;
  appendStringLiteral(text, bytes);
  return text;
}

std::string cppType(ElementType type) {
  using enum ElementType;
  // clang-format off
  switch (type) {
    case Float32: return "float";
    case Int8: return "std::int8_t";
    case UInt8: case Bool: return "std::uint8_t";
    case Int16: return "std::int16_t";
    case Int32: return "std::int32_t";
    case Int64: return "std::int64_t";
    default: unsupported("emitted code has no {} tensors", nameOf(type));
  }
  // clang-format on
}

std::string literal(float value) {
  if (std::isnan(value)) return "std::numeric_limits<float>::quiet_NaN()";
  if (std::isinf(value)) return value > 0 ? "kInfinity" : "-kInfinity";
  return floatText(value) + "F";
}

std::string literal(double value) { return fmt::format("{:#}", value); }

std::string literal(const loops::Multiplier& multiplier) { return braced(multiplier.mantissa, multiplier.exponent); }

std::string literal(const loops::OutputStage& stage) {
  return braced(named("zeroPoint", stage.zeroPoint), stage.min, stage.max);
}

std::string literal(const loops::AlignedInput& input) {
  return braced(named("zeroPoint", input.zeroPoint), input.leftShift, input.multiplier);
}

std::string literal(const loops::Step& step) { return braced(step.extent, step.first, step.second); }

std::string literal(const loops::WindowAxis& axis) {
  return braced(axis.input, axis.output, named("taps", axis.taps), named("stride", axis.stride),
                named("dilation", axis.dilation), named("padding", axis.padding));
}

std::string literal(const loops::Window& window) {
  return braced(window.down, window.across, named("inputChannels", window.inputChannels),
                named("outputChannels", window.outputChannels), named("isTransposed", window.isTransposed));
}

std::string literal(const loops::Sampler& sampler) {
  return braced(sampler.inputs, sampler.outputs, named("alignsCorners", sampler.alignsCorners),
                named("hasHalfPixels", sampler.hasHalfPixels));
}

std::string wrapped(std::string_view line, std::size_t indent) {
  constexpr std::size_t kWidth = 120;
  constexpr std::size_t kContinuation = 4;
  std::string text;
  for (std::size_t margin = indent;; margin = indent + kContinuation) {
    const std::size_t comma = margin + line.size() > kWidth ? line.rfind(", ", kWidth - margin - 1) : line.npos;
    text.append(margin, ' ').append(line.substr(0, comma == line.npos ? comma : comma + 1)) += '\n';
    if (comma == line.npos) return text;
    line.remove_prefix(comma + 2);
  }
}

}  // namespace passlens::engine::emitter
