#include "tests/fuzz/TextMutator.h"

#include <algorithm>

#include "core/ops/OperatorTable.h"
#include "core/support/Parsing.h"
#include "tests/fuzz/Exercise.h"

namespace passlens::fuzz {

TextMutator::TextMutator(std::string_view text, unsigned seed)
    : text_(text), words_(split(text, " \n,:=()[]{}")), random_(seed) {}

std::optional<std::string> TextMutator::mutate() {
  if (words_.empty()) return std::nullopt;
  const std::string_view word = pick(words_);
  const std::size_t choice = random_() % 16;
  if (choice == 0) return std::nullopt;
  if (choice == 1) return replaced(pick(linesOf(text_)), random_() % 2 ? "" : pick(linesOf(text_)));
  if (choice == 2) return replaced(word, fmt::format("{},{}", word, likeOf(word)));
  if (choice == 3) return replaced({word.data(), word.size() + (*word.end() == ',')}, "");
  return choice < 9 ? replacedEverywhere(word, likeOf(word)) : replaced(word, likeOf(word));
}

std::string_view TextMutator::likeOf(std::string_view word) {
  static const auto kWholes = split(
      "0 0 1 1 2 3 4 5 7 16 17 33 -1 -2 127 -128 255 32767 65536 2147483647 "
      "-2147483648 4294967296 9223372036854775807 -9223372036854775808 ?",
      " ");
  static const auto kReals = split("0.0 -1.0 1.0 0.5 1e-45 1e-20 1e-7 1e7 1e20 3e38 inf -inf nan", " ");
  static const auto kTypes = split("f32 f32 i8 i8 u8 i16 i32 i64 f16 f64 bool i4 i2 u16 u32 u64 c64 bf16", " ");
  if (wholeNumber<std::int64_t>(word) || word == "?") return pick(kWholes);
  if (wholeNumber<double>(word)) return pick(kReals);
  if (elementTypeNamed(word)) return random_() % 8 ? pick(kTypes) : nameOf(static_cast<ElementType>(random_() % 23));
  if (opKindNamed(word)) return pick(allOperators()).name;
  if (word == "true" || word == "false") return word == "true" ? "false" : "true";
  if (word == "SAME" || word == "VALID") return word == "SAME" ? "VALID" : "SAME";
  if (word[0] == '%' && random_() % 4 == 0) return "_";
  std::vector<std::string_view> alike;
  std::ranges::copy_if(words_, std::back_inserter(alike), [&](auto other) { return other[0] == word[0]; });
  return alike.empty() ? word : pick(alike);
}

std::string TextMutator::replaced(std::string_view part, std::string_view with) const {
  return std::string(text_).replace(part.data() - text_.data(), part.size(), with);
}

std::string TextMutator::replacedEverywhere(std::string_view word, std::string_view with) const {
  std::string text(text_);
  for (auto other = words_.rbegin(); other != words_.rend(); ++other) {
    if (*other == word) text.replace(other->data() - text_.data(), word.size(), with);
  }
  return text;
}

std::size_t replaceInput(const std::optional<std::string>& mutated, std::uint8_t* data, std::size_t size,
                         std::size_t capacity) {
  if (!mutated || mutated->size() > capacity) return LLVMFuzzerMutate(data, size, capacity);
  return std::ranges::copy(*mutated, data).out - data;
}

}  // namespace passlens::fuzz
