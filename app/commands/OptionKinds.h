// Kinds of option that the window's command line and batch mode both declare.
#pragma once

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "runtime/BackendRegistry.h"

namespace passlens::app {

template <class Value>
using Choices = std::vector<std::pair<std::string, Value>>;

/// An option that may be given several times, with one value each.
template <class T>
CLI::Option* addRepeatable(CLI::App& command, const char* name, std::vector<T>& values, const std::string& help) {
  return command.add_option(name, values, help)->allow_extra_args(false);
}

template <class Value>
CLI::Option* addChoice(CLI::App& command, const char* name, Value& value, const Choices<Value>& choices,
                       const char* help) {
  const auto choose = [&value, choices](const std::string& word) {
    value = std::ranges::find(choices, word, &std::pair<std::string, Value>::first)->second;
  };
  std::vector<std::string> words(choices.size());
  std::ranges::transform(choices, words.begin(), &std::pair<std::string, Value>::first);
  return command.add_option_function<std::string>(name, choose, help)->check(CLI::IsMember(words));
}

inline CLI::Validator isBackend() {
  std::vector<std::string> names;
  for (const BackendId backend : runtime::backendsDefaultFirst()) names.emplace_back(nameOf(backend));
  return CLI::IsMember(names);
}

inline std::string assignHelp() {
  const std::vector<BackendId> backends = runtime::backendsDefaultFirst();
  return fmt::format("Conv2D={0}, 12={0}, 3-9={1}: back ends by operator or index", nameOf(backends.front()),
                     nameOf(backends.back()));
}

/// CLI::NonNegativeNumber lets NaN pass, and writes out all 309 digits of its upper limit.
inline CLI::Validator isAtLeastZero() {
  const auto faultOf = [](const std::string& text) {
    return std::strtod(text.c_str(), nullptr) >= 0 ? std::string() : text + " is no number from 0 up";
  };
  return {faultOf, "NONNEGATIVE"};
}

}  // namespace passlens::app
