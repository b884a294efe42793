// The random operators, on the counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2,
// 3".
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/structural/Signature.h"
#include "runtime/backends/reference/structural/StructuralKernels.h"

namespace passlens::runtime::reference::structural {
namespace {

using Word = std::uint32_t;

Word lowHalf(std::uint64_t value) { return static_cast<Word>(value); }
Word highHalf(std::uint64_t value) { return static_cast<Word>(value >> 32); }

std::array<Word, 4> philox(std::uint64_t key, std::uint64_t counter, std::uint64_t stream) {
  std::array words{lowHalf(counter), highHalf(counter), lowHalf(stream), highHalf(stream)};
  for (Word round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * words[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * words[2];
    words = {highHalf(second) ^ words[1] ^ (lowHalf(key) + round * 0x9E3779B9), lowHalf(second),
             highHalf(first) ^ words[3] ^ (highHalf(key) + round * 0xBB67AE85), lowHalf(first)};
  }
  return words;
}

std::array<Word, 4> threefry(std::uint64_t key, std::uint64_t counter) {
  constexpr std::array kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const std::array<Word, 3> keys{lowHalf(key), highHalf(key), lowHalf(key) ^ highHalf(key) ^ 0x1BD11BDA};
  Word a = lowHalf(counter) + keys[0];
  Word b = highHalf(counter) + keys[1];
  for (Word round = 1; round <= 20; ++round) {
    a += b;
    b = std::rotl(b, kRotations[(round - 1) % 8]) ^ a;
    if (round % 4 != 0) continue;
    a += keys[round / 4 % 3];
    b += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return {a, b};
}

/// LiteRT keeps only 32 bits of a seed.
std::int64_t seedOf(const OpCall& call, std::string_view name) {
  return static_cast<std::int32_t>(call.attributes.integer(name));
}

/// The words of one run of a seeded operator. Without seeds LiteRT's differ at each start; here they repeat.
class Stream {
public:
  /// The next run starts `blocks` of four words later.
  Stream(const OpCall& call, RunContext& context, std::uint64_t blocks)
      : key_(seedOf(call, "seed")), stream_(seedOf(call, "seed2")) {
    // Operators with equal seeds count apart. An instruction keeps its call, so the address tells them apart.
    std::any& state = context.state(fmt::format("random {}", static_cast<const void*>(&call)));
    if (state.has_value()) counter_ = std::any_cast<std::uint64_t>(state);
    state = counter_ + blocks;
  }

  Word word() {
    if (used_ % 4 == 0) block_ = philox(key_, counter_++, stream_);
    return block_[used_++ % 4];
  }

  /// In [0, 1).
  float uniformFloat() { return std::ldexp(static_cast<float>(word() & 0x7FFFFF), -23); }
  double uniformDouble() {
    const std::uint64_t high = word() & 0xFFFFF;
    return std::ldexp(static_cast<double>(high << 32 | word()), -52);
  }

private:
  std::uint64_t key_, stream_, counter_ = 0, used_ = 0;
  std::array<Word, 4> block_{};
};

std::uint64_t blocksFor(std::int64_t words) { return (words + 3) / 4; }

void uniform(const OpCall& call, RunContext& context) {
  const std::span output(call.output().data<float>(), call.output().count());
  Stream stream(call, context, blocksFor(output.size()));
  for (float& value : output) value = stream.uniformFloat();
}

void normal(const OpCall& call, RunContext& context) {
  const std::span output(call.output().data<float>(), call.output().count());
  Stream stream(call, context, blocksFor(output.size()));
  for (std::size_t i = 0; i < output.size(); i += 2) {
    const float radius = std::sqrt(-2 * std::log(std::max(stream.uniformFloat(), 1e-7F)));
    const auto angle = static_cast<float>(2 * std::numbers::pi * stream.uniformFloat());
    output[i] = std::sin(angle) * radius;
    if (i + 1 < output.size()) output[i + 1] = std::cos(angle) * radius;
  }
}

void multinomial(const OpCall& call, RunContext& context) {
  const TensorRef& output = call.output();
  const std::int64_t classes = call.input(0).dim(1);
  const std::int64_t samples = output.dim(1);
  // TensorFlow sets this much of the stream aside, and LiteRT follows it.
  Stream stream(call, context, output.dim(0) * blocksFor(samples) * 2048);
  for (std::int64_t row = 0; row < output.dim(0); ++row) {
    const std::span logits(call.input(0).data<float>() + row * classes, classes);
    double largest = -INFINITY;
    for (const double logit : logits) largest = std::isfinite(logit) ? std::max(largest, logit) : largest;
    std::vector<double> cumulative;
    double total = 0;
    for (const double logit : logits)
      cumulative.push_back(total += std::isfinite(logit) ? std::exp(logit - largest) : 0);
    for (std::int64_t i = 0; i < samples; ++i) {
      const auto drawn = std::ranges::upper_bound(cumulative, stream.uniformDouble() * total);
      storeInteger(output.type, output.bytes.data(), row * samples + i, drawn - cumulative.begin());
    }
  }
}

bool takesState(const OpCall& call) { return hasTypes(call, "v", "vi") && call.input(0).type == ElementType::UInt64; }

void randomBits(const OpCall& call, RunContext& /*context*/) {
  std::ranges::copy(call.input(0).bytes, call.output(0).bytes.begin());
  const std::span state(call.output(0).data<std::uint64_t>(), call.output(0).count());
  const bool useThreefry = call.attributes.text("algorithm") == "THREEFRY";
  const std::size_t blockBytes = useThreefry ? 8 : 16;
  const std::span<std::byte> output = call.output(1).bytes;
  for (std::size_t offset = 0; offset < output.size(); offset += blockBytes, ++state[1]) {
    const std::array<Word, 4> block =
        useThreefry ? threefry(state[0], state[1]) : philox(state[0], state[1], state[2 % state.size()]);
    std::memcpy(&output[offset], block.data(), std::min(blockBytes, output.size() - offset));
  }
}

}  // namespace

void addRandom(KernelTable& table) {
  table.add(OpKind::RandomUniform, takes<"i", "f">, uniform);
  table.add(OpKind::RandomStandardNormal, takes<"i", "f">, normal);
  table.add(OpKind::Multinomial, takes<"fi", "i">, multinomial);
  table.add(OpKind::StablehloRngBitGenerator, takesState, randomBits);
}

}  // namespace passlens::runtime::reference::structural
