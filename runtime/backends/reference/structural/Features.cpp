// Operators that turn signals and text into features: spectra, hashes and n-grams.
#include <complex>
#include <numbers>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/structural/Fingerprint.h"
#include "runtime/backends/reference/structural/Signature.h"
#include "runtime/backends/reference/structural/StructuralKernels.h"

namespace passlens::runtime::reference::structural {
namespace {

using Complex = std::complex<double>;

/// The discrete Fourier transform for a length that is a power of two.
class Fourier {
public:
  explicit Fourier(std::int64_t length) : length_(length), roots_(length / 2 * sizeof(Complex)) {
    for (std::int64_t i = 0; i < length / 2; ++i) {
      roots_.as<Complex>()[i] = std::polar(1.0, -2 * std::numbers::pi * i / length);
    }
  }

  void transform(Complex* values, std::int64_t stride) const {
    for (std::int64_t i = 1, reversed = 0; i < length_; ++i) {
      std::int64_t bit = length_ / 2;
      for (; reversed & bit; bit /= 2) reversed ^= bit;
      reversed |= bit;
      if (i < reversed) std::swap(values[i * stride], values[reversed * stride]);
    }
    for (std::int64_t half = 1; half < length_; half *= 2) {
      for (std::int64_t i = 0; i < length_; ++i) {
        if (i & half) continue;
        const Complex turned = values[(i + half) * stride] * roots_.as<Complex>()[i % half * (length_ / 2 / half)];
        values[(i + half) * stride] = values[i * stride] - turned;
        values[i * stride] += turned;
      }
    }
  }

private:
  std::int64_t length_;
  Buffer roots_;
};

void rfft2D(const OpCall& call, RunContext& /*context*/) {
  const TensorRef& input = call.input(0);
  const TensorRef& output = call.output();
  if (output.count() == 0) return;
  const std::int64_t height = output.dim(-2);
  const std::int64_t width = call.input(1).integers()[1];
  const std::int64_t kept = output.dim(-1);
  const Fourier alongRows(width);
  const Fourier alongColumns(height);
  const Buffer memory(height * width * sizeof(Complex));
  const std::span plane = memory.as<Complex>();

  for (std::int64_t image = 0; image < output.count() / (height * kept); ++image) {
    std::ranges::fill(plane, 0);
    for (std::int64_t row = 0; row < std::min(height, input.dim(-2)); ++row) {
      const float* values = input.data<float>() + (image * input.dim(-2) + row) * input.dim(-1);
      std::copy_n(values, std::min(width, input.dim(-1)), &plane[row * width]);
      alongRows.transform(&plane[row * width], 1);
    }
    for (std::int64_t column = 0; column < kept; ++column) alongColumns.transform(&plane[column], width);
    for (std::int64_t row = 0; row < height; ++row) {
      std::copy_n(&plane[row * width], kept, output.data<std::complex<float>>() + (image * height + row) * kept);
    }
  }
}

/// The sign of the weighted sum of the rows' hashes. A row is a share of the bytes, even for strings.
bool projectedBit(const OpCall& call, const float& seed, const std::stop_token& stop) {
  const TensorRef& input = call.input(1);
  const std::size_t rowBytes = input.bytes.size() / input.dim(0);
  std::string key(reinterpret_cast<const char*>(&seed), sizeof seed);
  double score = 0;
  for (std::int64_t row = 0; row < input.dim(0); ++row) {
    throwIfStopped(stop);
    key.resize(sizeof seed);
    key.append(input.data<char>() + row * rowBytes, rowBytes);
    const auto hash = static_cast<double>(static_cast<std::int64_t>(fingerprint(key)));
    score += call.input(2) ? call.input(2).data<float>()[row] * hash : hash;
  }
  return score > 0;
}

void projectByHashes(const OpCall& call, RunContext& context) {
  const TensorRef& seeds = call.input(0);
  const bool sparse = call.attributes.text("type") == "SPARSE";
  const std::int64_t bits = sparse ? seeds.dim(1) : 1;
  for (std::int64_t i = 0; i < call.output().count(); ++i) {
    // The number of the hash function goes in front, so that different functions never collide.
    std::uint32_t signature = sparse ? i : 0;
    for (std::int64_t bit = 0; bit < bits; ++bit) {
      signature = signature << 1 | projectedBit(call, seeds.data<float>()[i * bits + bit], context.stopToken());
    }
    call.output().data<std::uint32_t>()[i] = signature;
  }
}

/// As in LiteRT, the first character never ends a word, so a word after one leading space is lost unless it is the
/// last.
std::vector<std::string_view> wordsOf(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  std::vector<std::string_view> words;
  std::size_t begin = 0;
  for (std::size_t end = 0; (end = text.find_first_of(kSpaces, end + 1)) != std::string_view::npos; begin = end + 1) {
    if (kSpaces.find(text[begin]) == std::string_view::npos) words.push_back(text.substr(begin, end - begin));
  }
  if (begin < text.size()) words.push_back(text.substr(begin));
  return words;
}

/// Lists each gram after the longer ones that start with it.
void skipGrams(const OpCall& call, RunContext& context) {
  constexpr std::size_t kMostBytes = 1 << 28;
  const std::vector<std::string_view> texts = unpackStrings(call.input(0).bytes);
  require(!texts.empty(), "the input holds no string");
  const std::vector<std::string_view> words = wordsOf(texts[0]);
  const std::int64_t size = call.attributes.integer("ngram_size");
  const std::int64_t skip = call.attributes.integer("max_skip_size");
  const bool shorterToo = call.attributes.flag("include_all_ngrams");
  require(size > 0, "ngram_size is {}, but must be positive", size);

  std::vector<std::string> grams;
  std::size_t bytes = 0;
  std::vector<std::int64_t> chosen;
  for (std::int64_t next = 0; size <= std::ssize(words) && (next < std::ssize(words) || !chosen.empty());) {
    throwIfStopped(context.stopToken());
    if (std::ssize(chosen) < size && next < std::ssize(words) && (chosen.empty() || next - chosen.back() - 1 <= skip)) {
      chosen.push_back(next++);
      continue;
    }
    if (shorterToo || std::ssize(chosen) == size) {
      grams.push_back(join(chosen, " ", [&](std::int64_t word) { return words[word]; }));
      bytes += sizeof(std::string) + grams.back().size();
      if (bytes > kMostBytes) unsupported("the n-grams take more than {}", sizeText(kMostBytes));
    }
    next = chosen.back() + 1;
    chosen.pop_back();
  }
  context.setOutput(0, {TensorSpec{ElementType::String, {std::ssize(grams)}},
                        packStrings(std::vector<std::string_view>(grams.begin(), grams.end()))});
}

}  // namespace

void addFeatures(KernelTable& table) {
  table.add(OpKind::RFFT2D, takes<"fi", "c">, rfft2D);
  table.add(OpKind::LSHProjection, takes<"faf", "j">, projectByHashes);
  table.add(OpKind::SkipGram, takes<"s", "s">, skipGrams);
}

}  // namespace passlens::runtime::reference::structural
