// Reads the JSON files that users write. Every fault is an InvalidInput that names its key.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <optional>

#include <nlohmann/json.hpp>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/outside/CommandWords.h"

namespace passlens::engine {

/// It may have comments. JSON itself lets the last of two equal keys win, which would drop a rule unseen, so this
/// refuses them.
nlohmann::json parseJson(std::string_view text);

/// A value of a JSON file, which knows its key for the sake of messages.
class JsonValue {
public:
  struct Member {
    std::string_view name;
    std::function<void(const JsonValue&)> read;
  };

  JsonValue(const nlohmann::json& json, std::string key, const std::filesystem::path& folder)
      : json_(json), key_(std::move(key)), folder_(folder) {}

  const std::string& key() const { return key_; }
  bool isNull() const { return json_.is_null(); }
  bool isNumber() const { return json_.is_number(); }
  bool has(std::string_view name) const { return json_.contains(name); }

  void expect(bool holds, std::string_view wanted) const {
    if (holds) return;
    invalid("{} must be {}, not {}", key_.empty() ? "the file" : quote(key_), wanted,
            json_.is_array()    ? "a list"
            : json_.is_object() ? "an object"
                                : printable(json_.dump()));
  }

  /// For the whole file. A later version may have other keys, so this comes before they are looked at.
  void expectVersion(int version) const {
    expect(json_.is_object(), "an object");
    require(has("version"), "\"version\" is missing; write \"version\": {}", version);
    JsonValue(json_.at("version"), "version", folder_).expect(json_.at("version") == version, std::to_string(version));
  }

  bool flag() const {
    expect(json_.is_boolean(), "true or false");
    return json_;
  }

  std::string text() const {
    expect(json_.is_string(), "a string");
    std::string text = json_;
    expect(!text.empty() && text.find('\0') == std::string::npos, "some text");
    return text;
  }

  std::filesystem::path path() const { return isNull() ? std::filesystem::path() : folder_ / text(); }

  double number() const {
    expect(json_.is_number(), "a number");
    return json_;
  }

  double amount() const {
    expect(json_.is_number() && number() >= 0, "a number from 0 up");
    return number();
  }

  /// 2e6 will do.
  std::uint64_t count() const {
    expect(json_.is_number() && number() >= 0 && number() < 0x1p63 && number() == std::trunc(number()),
           "a whole number from 0 up");
    return json_;
  }

  /// Null switches a rule off, which an override may want.
  template <class Read>
  auto unlessNull(Read read) const {
    return isNull() ? std::nullopt : std::optional(std::invoke(read, *this));
  }

  std::vector<JsonValue> items() const {
    expect(json_.is_array(), "a list");
    std::vector<JsonValue> values;
    for (const nlohmann::json& item : json_)
      values.emplace_back(item, fmt::format("{}[{}]", key_, values.size()), folder_);
    return values;
  }

  std::vector<std::filesystem::path> paths() const {
    std::vector<std::filesystem::path> all;
    for (const JsonValue& item : items()) all.push_back(folder_ / item.text());
    return all;
  }

  /// For an object whose keys are the user's own.
  std::vector<std::pair<std::string, JsonValue>> entries() const {
    expect(json_.is_object(), "an object");
    std::vector<std::pair<std::string, JsonValue>> all;
    for (const auto& item : json_.items())
      all.emplace_back(item.key(), JsonValue(item.value(), key_ + "." + item.key(), folder_));
    return all;
  }

  /// A command, whose words that name files beside this one are made absolute.
  std::string command() const {
    std::vector<std::string> words = splitCommand(text());
    for (std::string& word : words) {
      if (std::error_code ignored; is_regular_file(folder_ / word, ignored)) word = folder_ / word;
    }
    return commandText(words);
  }

  /// In the order of `members`.
  void readMembers(const std::vector<Member>& members) const {
    expect(json_.is_object(), "an object");
    const auto keyOf = [&](std::string_view name) {
      return fmt::format("{}{}{}", key_, key_.empty() ? "" : ".", name);
    };
    for (const auto& item : json_.items()) {
      if (std::ranges::count(members, item.key(), &Member::name)) continue;
      invalid("there is no key {}; the keys here are {}", quote(keyOf(item.key())),
              join(members, ", ", [](const Member& member) { return member.name; }));
    }
    for (const auto& [name, read] : members) {
      if (has(name)) read({json_.at(name), keyOf(name), folder_});
    }
  }

private:
  const nlohmann::json& json_;
  std::string key_;
  const std::filesystem::path& folder_;
};

}  // namespace passlens::engine
