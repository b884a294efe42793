// Mutations that keep the grammar of the text form, so that they reach the passes and the kernels.
#pragma once

#include <optional>
#include <random>
#include <string>
#include <vector>

namespace passlens::fuzz {

class TextMutator {
public:
  /// The text must outlive this.
  TextMutator(std::string_view text, unsigned seed);

  /// Nothing if the mutation is left to libFuzzer.
  std::optional<std::string> mutate();

  /// Another word that could stand in this one's place.
  std::string_view likeOf(std::string_view word);
  /// The text must have one.
  std::string_view anyWord() { return pick(words_); }

  template <class Range>
  std::ranges::range_value_t<Range> pick(const Range& range) {
    return range[random_() % range.size()];
  }

private:
  std::string replaced(std::string_view part, std::string_view with) const;
  /// An extent or a type must often change in several places at once for the model to stay sound.
  std::string replacedEverywhere(std::string_view word, std::string_view with) const;

  std::string_view text_;
  std::vector<std::string_view> words_;
  std::minstd_rand random_;
};

/// The end of a custom mutator. If there is no mutated text, or it does not fit, libFuzzer mutates the input.
std::size_t replaceInput(const std::optional<std::string>& mutated, std::uint8_t* data, std::size_t size,
                         std::size_t capacity);

}  // namespace passlens::fuzz
