// .tflite or .circle, as PASSLENS_FORMAT says.
#include <cstring>
#include <random>

#include "core/formats/Wire.h"
#include "tests/fuzz/Exercise.h"

using namespace passlens;

/// Moving bytes breaks every offset after them, so most mutations change one word in place.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  constexpr auto kWords = std::to_array<std::uint32_t>(
      {0,          1,          2,          3,          4,          5,          8,
       16,         33,         255,        0x10000,    0x7fffffff, 0x80000000, 0xffffffff,
       0xfffffffe, 0x7f800000, 0x7fc00000, 0x7f7fffff, 0x00800000, 0x3f800000, 0xbf800000});
  std::minstd_rand random(seed);
  if (size < 16 || random() % 8 == 0) return LLVMFuzzerMutate(data, size, capacity);
  const auto anyWord = [&] { return data + 4 * (random() % (size / 4)); };
  std::uint8_t* word = anyWord();
  switch (random() % 4) {
    case 0:
      std::memcpy(word, &kWords[random() % kWords.size()], 4);
      break;
    case 1:
      std::memmove(word, anyWord(), 4);
      break;
    case 2:
      *word += random() % 2 ? 1 : -1;
      break;
    default:
      LLVMFuzzerMutate(word, 4, 4);
  }
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 8) return -1;
  std::vector<std::uint8_t> file(data, data + size);
  std::memcpy(file.data() + 4, wire::identifierOf(FileFormat::PASSLENS_FORMAT), 4);
  fuzz::exerciseModel(fuzz::exactCopy(file));
  return 0;
}
