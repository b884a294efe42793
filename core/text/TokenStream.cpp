#include "core/text/TokenStream.h"

#include <algorithm>
#include <charconv>

#include "core/support/Parsing.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

using Kind = TokenStream::Kind;
using Token = TokenStream::Token;

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isWordChar(char c) { return isDigit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// The kind and length of the token that starts the text.
std::pair<Kind, std::size_t> scanToken(std::string_view text, int line) {
  const auto wordEnd = [&](std::size_t from) {
    return static_cast<std::size_t>(std::find_if_not(text.begin() + from, text.end(), isWordChar) - text.begin());
  };
  if (text[0] == '"' || text.starts_with("x\"")) {
    std::size_t end = text.find('"') + 1;
    while (end < text.size() && text[end] != '"' && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
    require(end < text.size() && text[end] == '"', "line {}: a string is not closed", line);
    return {text[0] == '"' ? Kind::String : Kind::Hex, end + 1};
  }
  for (const std::string_view mark : {"<-", "<~", "->", "..."}) {
    if (text.starts_with(mark)) return {Kind::Mark, mark.size()};
  }
  if (text[0] == '%' || text[0] == '#') return {text[0] == '%' ? Kind::Label : Kind::Hash, wordEnd(1)};
  if (isDigit(text[0]) || text[0] == '-') {
    std::size_t end = wordEnd(1);
    while (end < text.size() &&
           (text[end] == '.' || (text[end - 1] == 'e' && (text[end] == '-' || text[end] == '+')))) {
      end = wordEnd(end + 1);
    }
    return {Kind::Number, end};
  }
  if (!isWordChar(text[0])) return {Kind::Mark, 1};
  const std::string_view word = text.substr(0, wordEnd(0));
  return {word == "inf" || word == "nan" ? Kind::Number : Kind::Word, word.size()};
}

bool decodeByte(std::string_view digits, std::uint8_t& byte) {
  return digits.size() == 2 &&
         std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr == digits.data() + digits.size();
}

Bytes decodeHex(const Token& token) {
  const std::string_view digits = token.text.substr(2, token.text.size() - 3);
  Buffer bytes((digits.size() + 1) / 2);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    require(decodeByte(digits.substr(2 * i, 2), bytes.as<std::uint8_t>()[i]),
            "line {}: bytes are written as pairs of hex digits", token.line);
  }
  return std::move(bytes).freeze();
}

bool looksWhole(std::string_view number) { return number.find_first_not_of("-0123456789") == std::string_view::npos; }

}  // namespace

TokenStream::TokenStream(std::string_view text) : allowance_(text.size()) {
  text = withoutByteOrderMark(text);
  int line = 1;
  while (!text.empty()) {
    std::size_t length = 1;
    if (text.starts_with("//")) {
      length = std::min(text.find_first_of("\r\n"), text.size());
    } else if (text[0] == '\n') {
      ++line;
    } else if (text[0] != ' ' && text[0] != '\t' && text[0] != '\r') {
      const auto [kind, size] = scanToken(text, line);
      length = size;
      const Token token{kind, text.substr(0, length), line};
      const std::size_t count = tokens_.size();
      if (kind == Kind::Hex && count >= 2 && tokens_[count - 1].kind == Kind::Hash &&
          tokens_[count - 2].text == "data") {
        data_[tokens_[count - 1].text] = decodeHex(token);
        tokens_.resize(count - 2);
      } else {
        tokens_.push_back(token);
      }
    }
    text.remove_prefix(length);
  }
  tokens_.push_back({Kind::End, "", line});
}

std::size_t TokenStream::countStatements(std::string_view word) const {
  std::size_t count = 0;
  int depth = 0;
  for (std::size_t i = 0; i < tokens_.size(); ++i) {
    depth += (tokens_[i].text == "{") - (tokens_[i].text == "}");
    const bool inSignature = i >= 2 && tokens_[i - 2].text == "signature";
    count += depth == 0 && tokens_[i].text == word && !inSignature;
  }
  return count;
}

bool TokenStream::accept(std::string_view text) {
  if (peek().text != text) return false;
  ++next_;
  return true;
}

void TokenStream::expect(std::string_view text) {
  if (!accept(text)) expected(fmt::format("`{}`", text));
}

std::string_view TokenStream::take(Kind kind, std::string_view what) {
  if (peek().kind != kind) expected(what);
  return tokens_[next_++].text;
}

void TokenStream::fail(std::string_view complaint) const {
  invalid("line {}: {}", tokens_[next_ ? next_ - 1 : 0].line, complaint);
}

void TokenStream::expected(std::string_view what) const {
  invalid("line {}: expected {}, found {}", peek().line, what,
          peek().kind == Kind::End ? "the end of the text" : "`" + printable(peek().text.substr(0, 40)) + "`");
}

template <class T>
T TokenStream::number() {
  const std::string_view text = take(Kind::Number, "a number");
  const std::optional<T> value = wholeNumber<T>(text);
  if (!value) fail(fmt::format("`{}` is no {} in range", text, std::is_integral_v<T> ? "whole number" : "number"));
  return *value;
}

template std::int32_t TokenStream::number();
template std::uint32_t TokenStream::number();
template std::int64_t TokenStream::number();
template std::uint64_t TokenStream::number();
template float TokenStream::number();
template double TokenStream::number();

std::string TokenStream::string() {
  const std::string_view quoted = take(Kind::String, "a string");
  std::string text;
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] != '\\') {
      text += quoted[i];
    } else if (std::uint8_t byte = 0; quoted[++i] == 'x' && decodeByte(quoted.substr(i + 1, 2), byte)) {
      text += static_cast<char>(byte);
      i += 2;
    } else {
      const std::size_t escape = std::string_view("nt\"\\").find(quoted[i]);
      if (escape == std::string_view::npos) fail(R"(the escapes are \n, \t, \", \\ and \xHH)");
      text += "\n\t\"\\"[escape];
    }
  }
  return text;
}

Bytes TokenStream::bytes() {
  if (peek().kind == Kind::Hex) return decodeHex(tokens_[next_++]);
  const auto found = data_.find(take(Kind::Hash, "bytes or the hash of a data line"));
  if (found == data_.end()) fail("there is no data line for this hash; was the text written with --no-data?");
  return found->second;
}

AttributeValue TokenStream::attributeValue() {
  switch (peek().kind) {
    case Kind::Number:
      return looksWhole(peek().text) ? AttributeValue(number<std::int64_t>()) : AttributeValue(number<float>());
    case Kind::String:
      return string();
    case Kind::Hex:
    case Kind::Hash:
      return bytes();
    case Kind::Word: {
      const std::string_view word = take(Kind::Word, "");
      return word == "true" || word == "false" ? AttributeValue(word == "true") : Symbol{std::string(word)};
    }
    default:
      if (peek().text != "[") expected("a value");
      for (std::size_t ahead = 1; peek(ahead).kind == Kind::Number; ahead += 2) {
        if (!looksWhole(peek(ahead).text)) return numbers<float>();
      }
      return numbers<std::int64_t>();
  }
}

}  // namespace passlens
