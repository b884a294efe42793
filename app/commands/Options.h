// The groups of options that several commands take.
#pragma once

#include <optional>

#include "engine/inputs/InputFolder.h"
#include "passes/PipelineOptions.h"
#include "runtime/agreement/Tolerance.h"

namespace CLI {
class App;
class Option;  // NOLINT(bugprone-forward-declaration-namespace): the quantiser has an Option of its own.
}  // namespace CLI

namespace passlens::app {

struct ModelOptions {
  std::string path;
  std::string member;
};

/// A --then or a --step.
struct OutsideStepOption {
  bool isCommand = false;
  std::string text;
};

/// Which back end runs what.
struct PlacementOptions {
  std::vector<std::string> backends;
  bool noFallback = false;
  std::vector<std::string> overrides;
  std::string partition;
  passes::SchedulerKind scheduler = passes::SchedulerKind::Manual;
  /// A command may read that file several times, through copies of its options.
  std::shared_ptr<bool> hasToldOfPartition = std::make_shared<bool>();
};

/// The pipeline, where it stops, and how it lowers.
struct StageOptions {
  std::optional<std::string> pipeline;  ///< With the outside steps in it.
  std::string after;
  std::vector<std::string> disabled;
  std::vector<std::string> plugins;
  std::vector<OutsideStepOption> outsideSteps;
  std::string signature;
  std::vector<std::string> shapes;
  PlacementOptions placement;
  runtime::PlannerKind planner = runtime::PlannerKind::Wic;
  runtime::BackendOptions device;
  bool isHeldAgainstDevice = false;  ///< Then --float16 may be meant for that other side.
};

struct InputOptions {
  std::vector<std::string> files;
  std::vector<std::string> fills;
  engine::Resizing resizing = engine::Resizing::Stretch;
  std::string folder;
  std::vector<float> mean;
  std::vector<float> deviation;
  std::uint64_t seed = 0;
  engine::Sequence sequence;
  engine::NamedInputs named;                  ///< The caller's.
  std::vector<engine::NamedInputs> heldSets;  ///< Likewise.

  bool givesAny() const {
    return !files.empty() || !fills.empty() || !folder.empty() || !named.empty() || !heldSets.empty();
  }
};

struct ValueCheckOptions {
  runtime::Tolerance tolerance;
  std::size_t stateSteps = engine::kUsualStateSteps;
};

void addModelOptions(CLI::App& command, ModelOptions& model);
/// Plug-ins are loaded, and outside steps added, once the line is parsed.
void addStageOptions(CLI::App& command, StageOptions& stage);
void addInputOptions(CLI::App& command, InputOptions& inputs);
/// After addInputOptions().
void addSequenceOptions(CLI::App& command, engine::Sequence& sequence);
void addValueCheckOptions(CLI::App& command, ValueCheckOptions& check);

}  // namespace passlens::app
