// What `compare` and `report` share.
#pragma once

#include "app/batch/Options.h"
#include "views/compare/CompareReport.h"

namespace passlens::app {

namespace compare = engine::compare;

struct CompareOptions {
  ModelOptions source;
  ModelOptions other;
  std::string against;
  std::string dump;
  std::string base;
  StageOptions stage;
  InputOptions inputs;
  ValueCheckOptions check;
  std::optional<double> leastSqnr;

  /// Otherwise two stages of the one model are compared.
  bool namesOtherSide() const { return !other.path.empty() || !against.empty() || !dump.empty(); }
};

void addCompareOptions(CLI::App& command, CompareOptions& options);

/// `model` is the opened source.
compare::CompareReport compareAsAsked(const CompareOptions& options, const Model& model);

}  // namespace passlens::app
