// The text form.
#include "tests/fuzz/Exercise.h"
#include "tests/fuzz/TextMutator.h"

using namespace passlens;

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  return fuzz::replaceInput(fuzz::TextMutator(std::string(data, data + size), seed).mutate(), data, size, capacity);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::exerciseModel(fuzz::exactCopy({data, size}));
  return 0;
}
