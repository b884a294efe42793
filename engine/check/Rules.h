// What `check` asks of models, and the JSON file that says so. docs/check.md describes the file.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "core/ir/Module.h"
#include "engine/inputs/Calls.h"
#include "engine/target/Target.h"
#include "runtime/BackendRegistry.h"
#include "runtime/agreement/Tolerance.h"

namespace passlens::engine::check {

/// Builtin operators by kind, and custom ones by patterns of their codes.
struct OperatorSet {
  std::vector<OpKind> kinds;
  std::vector<std::string> customPatterns;

  bool contains(const Op& op) const;
};

struct Golden {
  std::filesystem::path folder;  ///< Empty: no golden outputs are checked.
  runtime::Tolerance tolerance;
};

struct Budgets {
  std::optional<std::uint64_t> fileBytes;
  std::optional<std::uint64_t> macs;
  std::optional<std::uint64_t> peakBytes;
  std::optional<std::uint64_t> fallbacks;
  std::optional<double> maxError;
  std::optional<double> minSqnr;
};

/// A runtime that must take the model.
struct TargetRule {
  Target target;
  std::uint64_t mostRejected = 0;         ///< Operators that it may leave to a CPU.
  std::map<std::string, double> budgets;  ///< For the figures that it reports, by their names.
};

/// For one model. By default it only has to be valid, and to load in LiteRT.
struct Rules {
  bool loads = true;  ///< Whether it is held to LiteRT's rules.
  bool runs = false;
  BackendId backend = runtime::defaultBackend();
  std::string pipeline = "default";
  std::string signature;  ///< Empty: all of them.
  std::size_t stateSteps = kUsualStateSteps;
  std::vector<std::filesystem::path> inputs;
  Golden golden;
  std::filesystem::path baseline;
  std::filesystem::path reference;
  std::optional<OperatorSet> allowed;
  std::optional<OperatorSet> denied;
  Budgets budgets;
  std::vector<TargetRule> targets;
  double timeoutSeconds = 300;
  std::uint64_t memoryBytes = std::uint64_t{8} << 30;
};

struct RulesFile {
  struct Override {
    std::string pattern;
    std::function<void(Rules&)> apply;

    bool matches(const std::string& modelName) const;
  };

  std::filesystem::path path;    ///< Empty if there is no file.
  std::filesystem::path folder;  ///< Absolute. Models are named relative to it.
  std::vector<std::filesystem::path> models;
  Rules common;
  std::vector<Override> overrides;

  Rules rulesFor(const std::string& modelName) const;
  /// The commands of the runners that it names. They may run only once the user has confirmed them.
  std::set<std::string> runnerCommands() const;
};

/// An empty path gives the default rules, in the current folder. Throws InvalidInput, naming the key at fault.
RulesFile loadRules(const std::filesystem::path& path);

}  // namespace passlens::engine::check
