// A model for a program that runs it many times, with inputs and outputs by name.
#pragma once

#include "app/commands/Options.h"
#include "engine/session/Session.h"

namespace passlens::app {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

struct SessionOptions {
  StageOptions stage;
  bool carries = false;
  std::vector<std::string> watched;
  bool givesRealValues = false;

  void declare(CLI::App& command);
};

/// It puts the model through the pipeline as `run` does, and does so anew if the entry's inputs change their shapes.
/// One thread may use it at a time.
class NamedSession {
public:
  /// Throws InvalidInput for a model with errors, and for options that do not fit it.
  NamedSession(Model model, SessionOptions options);

  /// An empty key is for the entry of the options. Every input must be given, unless it is carried. The outputs are
  /// followed by the watched tensors, and none shares its memory. Throws as Session::run() does.
  NamedTensors run(std::string_view signature, const engine::NamedInputs& inputs, const std::stop_token& stop);
  /// The same for a caller that has all the inputs in their order, and takes the outputs in theirs.
  engine::OutputValues run(ModuleId entry, std::span<const Tensor> inputs, const std::stop_token& stop,
                           const engine::Session::Observer& observer = {});

  /// The next run starts from a fresh state.
  void reset() { state_ = State::Fresh; }
  NamedTensors carriedValues() const;
  const Model& model() const { return model_; }

private:
  enum class State { Fresh, InUse, HalfUpdated };

  /// What is the same in each run of one signature.
  struct Inputs {
    std::map<std::string, std::size_t> positions;  ///< By the names used so far.
    std::map<std::size_t, Tensor> carriedZeros;
  };

  Inputs& inputsOf(ModuleId entry);
  std::vector<Tensor> inOrder(ModuleId entry, const engine::NamedInputs& inputs);
  void prepare(std::vector<Shape> entryShapes, const std::stop_token& stop);
  void addWatched(ModuleId entry, const std::map<Location, Tensor>& seen, NamedTensors& values) const;
  Tensor forCaller(const Tensor& value, bool isConstant) const;

  Model model_;
  SessionOptions options_;
  engine::RunOptions run_;
  bool hasState_ = false;
  State state_ = State::Fresh;
  std::map<ModuleId, Inputs> inputs_;

  // These are for one set of shapes.
  std::vector<Shape> entryShapes_;
  Model stage_;
  std::map<ModuleId, std::vector<std::string>> outputNames_;
  std::optional<engine::Session> session_;
};

/// The names under which a program gets the inputs or outputs of an entry: those of the signature, else the tensors'.
/// One that is empty or not unique is its position instead.
std::vector<std::string> uniqueNames(std::vector<std::string> names);

}  // namespace passlens::app
