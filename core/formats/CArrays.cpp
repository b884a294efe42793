#include "core/formats/CArrays.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>

#include "core/support/Error.h"
#include "core/support/Limits.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

/// Words, numbers and single signs, without the comments between them.
class CTokens {
public:
  explicit CTokens(std::string_view text) : rest_(text) {}

  /// Empty at the end.
  std::string_view next() {
    skipBlanks();
    const auto isWordPart = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
    const std::size_t word = std::ranges::find_if_not(rest_, isWordPart) - rest_.begin();
    const std::string_view token = rest_.substr(0, std::max<std::size_t>(word, 1));
    rest_.remove_prefix(token.size());
    return token;
  }

private:
  void skipBlanks() {
    for (;;) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n\\"), rest_.size()));
      if (rest_.starts_with("//")) {
        rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
      } else if (rest_.starts_with("/*")) {
        const std::size_t end = rest_.find("*/", 2);
        rest_.remove_prefix(end == std::string_view::npos ? rest_.size() : end + 2);
      } else {
        return;
      }
    }
  }

  std::string_view rest_;
};

std::optional<std::uint8_t> byteLiteral(std::string_view token) {
  if (token.ends_with('u') || token.ends_with('U')) token.remove_suffix(1);
  const bool isHex = token.starts_with("0x") || token.starts_with("0X");
  if (isHex) token.remove_prefix(2);
  const int base = isHex ? 16 : token.starts_with('0') ? 8 : 10;
  std::uint8_t value = 0;
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), value, base);
  return error == std::errc() && end == token.data() + token.size() ? std::optional(value) : std::nullopt;
}

/// Reads up to `most` bytes after an opening brace. Gives the token at which it stopped.
std::string_view readByteList(CTokens tokens, std::size_t most, std::string& bytes) {
  for (;;) {
    std::string_view token = tokens.next();
    const bool isNegative = token == "-";
    if (isNegative) token = tokens.next();
    const std::optional<std::uint8_t> value = byteLiteral(token);
    if (!value || bytes.size() == most) return token;
    bytes += static_cast<char>(isNegative ? -*value : *value);
    if (token = tokens.next(); token != ",") return token;
  }
}

bool startsModel(const CTokens& list) {
  constexpr std::size_t kIdentifierEnd = 8;
  std::string start;
  readByteList(list, kIdentifierEnd, start);
  return start.size() == kIdentifierEnd && (start.ends_with("TFL3") || start.ends_with("CIR0"));
}

Bytes wholeArray(const CTokens& list, const std::string& name) {
  std::string bytes;
  const std::string_view end = readByteList(list, SIZE_MAX, bytes);
  require(!end.empty(), "the array {} is cut short after {}", quote(name), counted(bytes.size(), "byte"));
  require(end == "}", "the array {} has {} after {}", quote(name), quote(end), counted(bytes.size(), "byte"));
  return Bytes::copyOf(bytes);
}

}  // namespace

bool startsAsCSource(std::string_view text) {
  constexpr auto kOpeners = std::to_array<std::string_view>(
      {"include", "ifndef", "pragma", "alignas", "const", "constexpr", "static", "extern", "unsigned", "uint8_t"});
  CTokens tokens(withoutByteOrderMark(text));
  const std::string_view first = tokens.next();
  return std::ranges::count(kOpeners, first == "#" ? tokens.next() : first) > 0;
}

std::vector<ContainedModel> modelsInCSource(const Bytes& source) {
  constexpr std::size_t kSniffed = 4096;
  if (source.text().substr(0, kSniffed).find('\0') != std::string_view::npos) return {};
  std::vector<ContainedModel> models;
  CTokens tokens(source.text());
  std::string_view previous;
  std::string_view name = "model";
  for (std::string_view token = tokens.next(); !token.empty(); previous = token, token = tokens.next()) {
    if (token == "[" && previous != "[") name = previous;
    if (token != "{" || !startsModel(tokens)) continue;
    require(models.size() < limits::kContainedModels, "it holds more than {} models", limits::kContainedModels);
    // The tokens point into the source, which the reader therefore keeps.
    models.push_back(
        {std::string(name), [source, tokens, name = std::string(name)] { return wholeArray(tokens, name); }});
  }
  return models;
}

}  // namespace passlens
