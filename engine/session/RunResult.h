#pragma once

#include <map>

#include "core/ir/Model.h"
#include "core/support/MemoryTally.h"

namespace passlens::engine {

/// In a module's order. Nothing for one that was not computed.
using OutputValues = std::vector<std::optional<Tensor>>;

struct InstrProfile {
  Location instr;  ///< In RunResult::lowered.
  double milliseconds = 0;
  std::string kernel;
  double startMilliseconds = 0;  ///< From the start of the run; of the first time, in a loop.
};

struct RunResult {
  Model lowered;  ///< The plan that was executed.
  OutputValues outputs;
  std::map<Location, Tensor> watched;
  std::vector<Diagnostic> unsupported;
  std::map<BackendId, std::size_t> placement;  ///< Evals per back end.
  std::vector<Diagnostic> departures;          ///< Where the run did not follow the plan, and why.
  std::uint64_t arenaBytes = 0;
  MemoryUse memory;  ///< All that the run held at its peak, apart from the constants in the file.
  double medianMilliseconds = 0;
  std::vector<InstrProfile> profile;
  std::map<std::string, bool> carried;  ///< The names of the carried outputs, and whether each needed no copy.
};

}  // namespace passlens::engine
