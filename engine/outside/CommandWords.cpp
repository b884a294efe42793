#include "engine/outside/CommandWords.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::engine {
namespace {

bool isOneOf(char letter, std::string_view letters) { return letters.find(letter) != std::string_view::npos; }

std::string quotedWord(const std::string& word) {
  const auto isPlain = [](unsigned char letter) {
    return letter >= 0x80 || std::isalnum(letter) || isOneOf(static_cast<char>(letter), "-_./=:@%+,{}");
  };
  // A shell would expand a comma between braces.
  const bool mayExpand = word.find('{') != std::string::npos && word.find(',') != std::string::npos;
  if (!word.empty() && !mayExpand && std::ranges::all_of(word, isPlain)) return word;
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return text + "'";
}

}  // namespace

std::vector<std::string> splitCommand(std::string_view command) {
  std::vector<std::string> words;
  bool isInWord = false;
  char openQuote = 0;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const char letter = command[at];
    if (!openQuote && isOneOf(letter, " \t\r\n")) {
      isInWord = false;
      continue;
    }
    if (!std::exchange(isInWord, true)) words.emplace_back();
    const bool escapes = letter == '\\' && at + 1 < command.size() &&
                         (!openQuote || (openQuote == '"' && isOneOf(command[at + 1], "\"\\$`")));
    if (escapes) {
      words.back() += command[++at];
    } else if (openQuote ? letter == openQuote : isOneOf(letter, "'\"")) {
      openQuote = openQuote ? '\0' : letter;
    } else if (!openQuote && isOneOf(letter, "|&;<>")) {
      invalid("{} runs without a shell, so it cannot use {}; put it in a script, or quote it", quote(command), letter);
    } else {
      words.back() += letter;
    }
  }
  if (openQuote) invalid("{} has a {} that is not closed", quote(command), openQuote);
  require(!words.empty(), "the command is empty");
  return words;
}

std::string commandText(std::span<const std::string> words) { return join(words, " ", quotedWord); }

bool mentions(std::span<const std::string> words, std::string_view placeholder) {
  return std::ranges::any_of(words, [&](const std::string& word) { return word.find(placeholder) != word.npos; });
}

std::vector<std::string> filledIn(std::span<const std::string> words, std::span<const Placeholder> placeholders) {
  std::vector<std::string> filled;
  for (std::string_view rest : words) {
    std::string& word = filled.emplace_back();
    while (!rest.empty()) {
      const auto found =
          std::ranges::find_if(placeholders, [&](const Placeholder& each) { return rest.starts_with(each.name); });
      const bool isPlain = found == placeholders.end();
      word += isPlain ? rest.substr(0, 1) : std::string_view(found->value);
      rest.remove_prefix(isPlain ? 1 : found->name.size());
    }
  }
  return filled;
}

std::vector<std::string> withFiles(std::span<const std::string> command, const std::filesystem::path& model,
                                   const std::filesystem::path& data) {
  const auto asWord = [](const std::string& path) { return path.starts_with('-') ? "./" + path : path; };
  return filledIn(
      command, std::array{Placeholder{kModelPlaceholder, asWord(model)}, Placeholder{kDataPlaceholder, asWord(data)}});
}

}  // namespace passlens::engine
