// How to tell whether a model fails, and in which way. Each test is a command in a process of its own, so it may crash
// or hang, and the command that reproduces a failure is the very one that found it.
#pragma once

#include <variant>

#include "core/support/Error.h"
#include "engine/extract/Excerpt.h"
#include "engine/inputs/Calls.h"
#include "engine/outside/CommandWords.h"
#include "engine/outside/Process.h"
#include "engine/target/Target.h"
#include "runtime/BackendRegistry.h"
#include "runtime/agreement/Tolerance.h"

namespace passlens::engine {

/// `bisect`: a pass moves the outputs, fails, crashes or hangs.
struct PassTest {
  std::vector<std::string> passes;  ///< Their ids.
  bool takesAnyRewrite = false;     ///< Whether the pass may move the outputs at other operators than it first did.
};

/// `compare`: the chosen back end gives other results than another does.
struct BackendTest {
  BackendId against = runtime::referenceBackend();
  std::string pipeline;  ///< What both sides go through first, if anything.
};

/// `compare`: a target gives other results than PassLens does, or does not run the model.
struct TargetTest {
  Target target;
};

/// A command of the user's, with {model} and perhaps {data} in it. By default it fails by ending with any status but 0.
struct CommandTest {
  std::vector<std::string> words;
  std::string match;          ///< If given, it fails by writing this, whatever its status.
  std::optional<int> status;  ///< If given, it fails by exiting with this.
};

struct FailureTest {
  std::variant<PassTest, BackendTest, TargetTest, CommandTest> kind;
  std::filesystem::path program;  ///< PassLens itself.
  std::vector<std::filesystem::path> plugins;
  std::vector<std::string> steps;  ///< The definitions of the outside commands that the pipeline names.
  RunOptions run;
  runtime::Tolerance tolerance;
  std::size_t stateSteps = kUsualStateSteps;
  double timeoutSeconds = 300;
};

struct Failure {
  std::string signature;  ///< Equal for the same failure in two models.
  std::string message;
  std::string pass;       ///< The one to blame, if that is known.
  ModuleId module;        ///< Of the suspects.
  Origins suspects;       ///< Operators of the model that was tried.
  bool isPinned = false;  ///< Whether it is another failure if none of these operators is to blame.
};

/// What a test made of one model.
struct Trial {
  std::optional<Failure> failure;
  ProcessResult process;
};

/// The words of the command, with {model} and {data} standing for the excerpt's files.
std::vector<std::string> commandFor(const FailureTest& test, const Model& source, const Excerpt& excerpt);

/// Runs such a command on the files. Throws InvalidInput if it cannot start, and Cancelled.
Trial runTest(const FailureTest& test, std::span<const std::string> command, const std::filesystem::path& model,
              const std::filesystem::path& data, const std::stop_token& stop);

/// The test ran, and its verdict was "same".
class NoFailure : public InvalidInput {
public:
  using InvalidInput::InvalidInput;
};

/// Says why a trial without a failure has none: NoFailure, Unsupported if it was not judged, or else InvalidInput.
[[noreturn]] void throwNoFailure(const FailureTest& test, const Trial& trial);

}  // namespace passlens::engine
