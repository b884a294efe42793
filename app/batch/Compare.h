// What `compare` and `report` share.
#pragma once

#include "app/batch/Command.h"
#include "views/compare/CompareReport.h"

namespace CLI {
class App;
}

namespace passlens::app {

struct CompareOptions {
  std::string other;
  std::string otherMember;
  std::string against;
  std::string dump;
  std::string base;

  /// Otherwise two stages of the one model are compared.
  bool namesOtherSide() const { return !other.empty() || !against.empty() || !dump.empty(); }
};

/// B, the options that choose the sides, and those of the inputs.
void addCompareOptions(CLI::App& command, Arguments& arguments, CompareOptions& options);

views::CompareReport compareAsAsked(const Arguments& arguments, const CompareOptions& options, const Model& model);

}  // namespace passlens::app
