// The inputs that `check` runs a model on, and the golden outputs that go with them.
#pragma once

#include "passes/debugger/StageRun.h"
#include "passes/gate/ModelCheck.h"

namespace passlens::passes::gate {

/// The module of a signature, or the first for an empty key. Throws InvalidInput.
ModuleId entryOf(const Model& model, const std::string& signature);

struct Case {
  std::filesystem::path folder;  ///< Empty without a golden folder.
  std::string title;             ///< Empty, or "NAME: " for a case in a folder of its own.
  std::vector<Tensor> inputs;
  Model stage;  ///< After the pipeline, for the shapes of these inputs.
};

/// One for the model's golden folder and each folder in it that holds tensors; if none does, one of the rules' inputs.
class Cases {
public:
  using InputReader = decltype(CheckHooks::readInput);

  Cases(const Model& model, const std::string& name, const Rules& rules, Recording recording, InputReader readInput);

  /// Never empty.
  const std::vector<Case>& all() const { return cases_; }
  const RunOptions& options() const { return options_; }

  Model stageFor(std::span<const Tensor> inputs, const std::string& pipeline) const;
  std::vector<Tensor> outputsOf(const Case& one) const;

  /// Writes its outputs, and those of its inputs that have no file, if the recording takes it in. Says whether it did.
  bool record(const Case& one) const;
  std::vector<std::string> differencesFromGolden(const Case& one) const;

private:
  void add(const std::filesystem::path& folder, std::string title);

  const Model& model_;
  const Rules& rules_;
  Recording recording_;
  InputReader readInput_;
  RunOptions options_;
  std::vector<Case> cases_;
};

}  // namespace passlens::passes::gate
