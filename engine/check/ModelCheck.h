// Checks one model, in this process.
#pragma once

#include <set>

#include "core/ir/Model.h"
#include "engine/check/ModelList.h"
#include "engine/check/Rules.h"

namespace passlens::engine::check {

/// NotJudged: it found no fault, but could not compare all outputs. Broken: it could not be finished, as it crashed,
/// hung or ran out of memory.
enum class Outcome : std::uint8_t { Passed, NotJudged, Failed, Broken };
/// "passed", "not judged", "failed" or "error".
std::string_view nameOf(Outcome outcome);

struct Finding {
  std::string check;
  Outcome outcome = Outcome::Passed;
  std::string message;  ///< Printable lines.
  std::optional<double> value;
  std::optional<double> limit;
};

/// Which golden outputs to write.
enum class Recording : std::uint8_t { None, Missing, All };

/// How to read any file that may give an input.
struct InputFiles {
  std::function<Tensor(const Model&, ModuleId, std::size_t position, const std::filesystem::path&)> read;
  /// The positions of the inputs after which the arrays of a .npz file are named.
  std::function<std::set<std::size_t>(const Model&, ModuleId, const std::filesystem::path&)> inputsNamedIn;
};

struct CheckHooks {
  InputFiles files;
  std::function<void(std::string_view check)> onStart;
  std::function<void(const Finding&)> onFinding;
};

/// Gives one finding for each check that the rules ask for; for a model that is not valid, only that one.
void checkModel(const ListedModel& listed, const Rules& rules, Recording recording, const CheckHooks& hooks);

}  // namespace passlens::engine::check
