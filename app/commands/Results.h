// What a command has to say, and the parts of it that several say alike.
#pragma once

#include <span>

#include <nlohmann/json.hpp>

#include "app/commands/Caller.h"
#include "core/ir/Diagnostic.h"
#include "engine/bisect/ValueCheck.h"

namespace passlens::app {

using Json = nlohmann::ordered_json;

constexpr int kSchemaVersion = 1;

/// One of its two forms is printed, even if the command throws after filling it.
struct Report {
  bool wantsJson = false;
  Json json{{"schema_version", kSchemaVersion}};
  std::string text;
  bool checkFailed = false;
  bool isNotJudged = false;
  std::optional<Model> model;  ///< What the command has made, if that is fit to be saved.
};

/// Ends a command with the status of a failed check.
class CheckFailed : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Lists the diagnostics in the JSON, and prints the warnings to standard error.
void reportDiagnostics(std::span<const Diagnostic> diagnostics, Report& report);

/// Puts it in the JSON and the exit status. A command that checks values starts with one that is not judged.
void reportVerdict(const engine::Verdict& verdict, Report& report);

Json mismatchJson(const engine::Timeline& timeline, const engine::ValueMismatch& mismatch);

/// Name, type, shape and quantisation.
Json tensorJson(std::string_view name, const TensorSpec& spec);

/// Indented, and valid UTF-8 whatever the names in it.
std::string jsonText(const Json& json);

}  // namespace passlens::app
