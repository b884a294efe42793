// What `compare` and `report` share.
#pragma once

#include "app/commands/Options.h"
#include "app/commands/Targets.h"
#include "views/text/CompareReport.h"

namespace passlens::app {

namespace compare = engine::compare;

struct CompareOptions {
  ModelOptions source;
  ModelOptions other;
  std::string against;   ///< A back end or a target.
  TargetOptions target;  ///< But for its name.
  std::string dump;
  std::string base;
  StageOptions stage;
  InputOptions inputs;
  ValueCheckOptions check;
  std::optional<double> leastSqnr;

  /// Otherwise two stages of the one model are compared.
  bool namesOtherSide() const { return !other.path.empty() || !against.empty() || target.runner || !dump.empty(); }
};

void addCompareOptions(CLI::App& command, CompareOptions& options);

/// `model` is the opened source.
compare::CompareReport compareAsAsked(CompareOptions options, const Model& model);

}  // namespace passlens::app
