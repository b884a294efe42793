// A target is a runtime that the user ships on. PassLens does not imitate it, but asks it through a runner: a small
// program in a process of its own, since these runtimes abort on some files.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace passlens::engine {

enum class TargetFamily : std::uint8_t { Litert, LitertGpu, Micro, EthosU, Onert, Cpp, Own };

/// What PassLens knows of one of the targets that it has a runner for.
struct KnownTarget {
  std::string_view name;
  TargetFamily family;
  std::string_view summary;
  std::string_view script;       ///< In resources/runners/. `cpp` needs none.
  std::string_view fitPipeline;  ///< Rewrites what such a runtime refuses.
};
std::span<const KnownTarget> knownTargets();

struct Target {
  std::string name;
  TargetFamily family = TargetFamily::Own;
  std::vector<std::string> command;  ///< Of the user's own runner. Empty for a known target.
  std::string python;                ///< Runs PassLens's runners, unless PASSLENS_PYTHON is set. Empty: python3.
  bool float16 = false;
  int threads = 1;
  double timeoutSeconds = 300;  ///< A runtime that needs longer for one model counts as hanging.

  bool computesValues() const { return family != TargetFamily::EthosU; }
  bool heedsFloat16() const { return family == TargetFamily::LitertGpu || family == TargetFamily::Own; }
  std::string_view fitPipeline() const;
  /// The program that runs PassLens's runners.
  std::string pythonInUse() const;
  /// "litert-gpu in float16".
  std::string title() const;

  bool operator==(const Target&) const = default;
};

bool isTargetName(std::string_view name);
/// Throws InvalidInput, with a list of the names, if there is no such target.
Target targetNamed(std::string_view name);
/// A runner of the user's, as splitCommand() reads it. It is named after its program.
Target targetWithRunner(std::string_view command);

}  // namespace passlens::engine
