#include "runtime/backends/reference/structural/Fingerprint.h"

#include <bit>
#include <cstring>
#include <utility>

namespace passlens::runtime::reference::structural {
namespace {

using Word = std::uint64_t;
using std::rotr;

constexpr Word kPrime0 = 0xc3a5c85c97cb3127;
constexpr Word kPrime1 = 0xb492b66fbe98f273;
constexpr Word kPrime2 = 0x9ae16a3b2f90404f;

/// Reads at byte offsets; a negative one counts from the end.
struct Reader {
  std::string_view bytes;

  Word operator()(std::ptrdiff_t offset, std::size_t width = 8) const {
    Word word = 0;
    std::memcpy(&word, bytes.data() + (offset < 0 ? offset + std::ssize(bytes) : offset), width);
    return word;
  }
};

Word fold(Word word) { return word ^ (word >> 47); }

Word mix(Word a, Word b, Word factor) { return fold((b ^ fold((a ^ b) * factor)) * factor) * factor; }

Word hashUpTo64(std::string_view bytes) {
  const Reader at{bytes};
  const Word size = bytes.size();
  const Word factor = kPrime2 + 2 * size;
  if (size == 0) return kPrime2;
  if (size < 4) {
    return fold((at(0, 1) + (at(size / 2, 1) << 8)) * kPrime2 ^ (size + (at(-1, 1) << 2)) * kPrime0) * kPrime2;
  }
  if (size < 8) return mix(size + (at(0, 4) << 3), at(-4, 4), factor);
  if (size <= 16) {
    const Word head = at(0) + kPrime2;
    return mix(rotr(at(-8), 37) * factor + head, (rotr(head, 25) + at(-8)) * factor, factor);
  }

  const Word head = at(0) * (size <= 32 ? kPrime1 : kPrime2);
  const Word tail = at(-8) * factor;
  const Word blend = rotr(head + at(8), 43) + rotr(tail, 30) + at(-16) * kPrime2;
  const Word ends = mix(blend, head + rotr(at(8) + kPrime2, 18) + tail, factor);
  if (size <= 32) return ends;
  const Word middle = at(16) * factor;
  const Word late = (blend + at(-32)) * factor;
  return mix(rotr(middle + at(24), 43) + rotr(late, 30) + (ends + at(-24)) * factor,
             middle + rotr(at(24) + head, 18) + late, factor);
}

/// The state of the hash of a longer text, which takes 64 bytes at a time.
class LongHash {
public:
  explicit LongHash(Word firstWord)
      : x_(kSeed * kPrime2 + firstWord), y_(kSeed * kPrime1 + 113), z_(fold(y_ * kPrime2 + 113) * kPrime2) {}

  void absorb(Reader at, Word factor = kPrime1, Word weight = 1) {
    const Word x = rotr(x_ + y_ + low_.first + at(8), 37) * factor ^ high_.second * weight;
    y_ = rotr(y_ + low_.second + at(48), 42) * factor + low_.first * weight + at(40);
    x_ = rotr(z_ + high_.first, 33) * factor;
    z_ = x;
    low_ = absorbHalf(at, 0, low_.second * factor, z_ + high_.first);
    high_ = absorbHalf(at, 32, x_ + high_.second, y_ + at(16));
  }

  Word finish(Reader last, Word leftOver) {
    const Word factor = kPrime1 + ((z_ & 0xff) << 1);
    high_.first += leftOver;
    low_.first += high_.first;
    high_.first += low_.first;
    absorb(last, factor, 9);
    return mix(mix(low_.first, high_.first, factor) + fold(y_) * kPrime0 + z_,
               mix(low_.second, high_.second, factor) + x_, factor);
  }

private:
  static constexpr Word kSeed = 81;

  static std::pair<Word, Word> absorbHalf(Reader at, int offset, Word a, Word b) {
    const Word first = a + at(offset);
    const Word three = first + at(offset + 8) + at(offset + 16);
    return {three + at(offset + 24), rotr(b + first + at(offset + 24), 21) + rotr(three, 44) + first};
  }

  Word x_, y_, z_;
  std::pair<Word, Word> low_, high_;
};

}  // namespace

std::uint64_t fingerprint(std::string_view bytes) {
  if (bytes.size() <= 64) return hashUpTo64(bytes);
  LongHash hash(Reader{bytes}(0));
  for (std::size_t offset = 0; offset + 64 < bytes.size(); offset += 64) hash.absorb({bytes.substr(offset)});
  return hash.finish({bytes.substr(bytes.size() - 64)}, (bytes.size() - 1) % 64);
}

}  // namespace passlens::runtime::reference::structural
