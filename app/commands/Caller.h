// A command is the same whether a shell or a Python program asks for it. A program can give it more than words.
#pragma once

#include <stop_token>

#include "engine/quantize/Search.h"

namespace passlens::app {

/// As it is made, it stands for a shell.
struct Caller {
  using Listener = std::function<void(std::string_view)>;

  /// Models in memory. One is taken wherever an option names a file by its key.
  std::map<std::string, Model> models;
  engine::NamedInputs inputs;  ///< Beside those of --input.
  /// In place of the many inputs of --input-dir, by the keys of their signatures. An empty key is for the entry.
  std::map<std::string, std::vector<engine::NamedInputs>> inputSets;
  std::optional<engine::quantize::Metric> metric;
  bool isProgram = false;  ///< It takes the model of a Report, so none need be saved.
  std::stop_token stop;
  Listener notice = printLine;
  Listener progress = printLine;

  /// On standard error.
  static void printLine(std::string_view text);
};

/// Of the command that this thread runs.
const Caller& caller();

/// While it lives, caller() gives this one.
class CallerScope {
public:
  explicit CallerScope(const Caller& caller);
  CallerScope(const CallerScope&) = delete;
  CallerScope& operator=(const CallerScope&) = delete;
  ~CallerScope();

private:
  const Caller* outer_;
};

/// Tells the caller of something beside the result.
inline void notice(std::string_view text) { caller().notice(text); }

}  // namespace passlens::app
