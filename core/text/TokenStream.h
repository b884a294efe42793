#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/ops/Attributes.h"
#include "core/support/Allowance.h"

namespace passlens {

/// Reads the words and literals of the text form. Line breaks are white space; `//` starts a comment.
class TokenStream {
public:
  enum class Kind { End, Word, Label, Number, String, Hex, Hash, Mark };
  struct Token {
    Kind kind = Kind::End;
    std::string_view text;
    int line = 0;
  };

  /// Also takes in the `data` lines, wherever they stand, so that hashes can be resolved at once.
  explicit TokenStream(std::string_view text);

  const Token& peek(std::size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }
  /// How many statements outside all braces begin with this word.
  std::size_t countStatements(std::string_view word) const;

  /// For what the text stands for without spelling it out.
  Allowance& allowance() { return allowance_; }

  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view take(Kind kind, std::string_view what);

  [[noreturn]] void fail(std::string_view complaint) const;
  [[noreturn]] void expected(std::string_view what) const;

  template <class T>
  T number();
  std::string string();
  /// x"00ff" or #hash.
  Bytes bytes();
  AttributeValue attributeValue();

  /// Calls item() for each comma-separated item up to the closing mark, which is consumed.
  template <class Item>
  void itemsUntil(std::string_view closing, Item item) {
    if (accept(closing)) return;
    do {
      item();
    } while (accept(","));
    expect(closing);
  }

  /// [1,2,3], or the same values as bytes.
  template <class T>
  std::vector<T> numbers() {
    std::vector<T> values;
    if (accept("[")) {
      itemsUntil("]", [&] { values.push_back(number<T>()); });
    } else {
      const Bytes raw = bytes();
      allowance_.spend(raw.size());
      values.assign(raw.as<T>().begin(), raw.as<T>().end());
    }
    return values;
  }

private:
  Allowance allowance_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  std::map<std::string_view, Bytes> data_;
};

}  // namespace passlens
