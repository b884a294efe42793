// A command that the user typed, as the words that a program receives. No shell ever reads it.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace passlens::engine {

/// Splits at blanks, with a shell's quotes and backslashes, and expands nothing. Throws InvalidInput for an empty
/// command, an open quote, or a pipe, redirection or list, which would need a shell.
std::vector<std::string> splitCommand(std::string_view command);

/// A line that both a shell and splitCommand() read as these words.
std::string commandText(std::span<const std::string> words);

struct Placeholder {
  std::string_view name;  ///< With its braces: "{in}".
  std::string value;
};

bool mentions(std::span<const std::string> words, std::string_view placeholder);

/// Fills in the placeholders wherever they stand in a word. A value is never searched or split.
std::vector<std::string> filledIn(std::span<const std::string> words, std::span<const Placeholder> placeholders);

constexpr std::string_view kModelPlaceholder = "{model}";
constexpr std::string_view kDataPlaceholder = "{data}";

/// The command with the paths in their place.
std::vector<std::string> withFiles(std::span<const std::string> command, const std::filesystem::path& model,
                                   const std::filesystem::path& data);

}  // namespace passlens::engine
