#pragma once

#include <map>
#include <stop_token>

#include "engine/session/RunResult.h"
#include "engine/target/Target.h"

namespace passlens::engine {

struct Rejection {
  Location instr;
  std::string reason;  ///< In the runtime's own words.
  std::string cure;    ///< Empty if PassLens knows of none.
};

/// Operators that run together in one place.
struct Partition {
  ModuleId module;
  std::string place;  ///< "GPU", "CPU", "XNNPACK".
  bool isDelegated = false;
  std::vector<InstrId> instrs;
};

/// A tensor that goes from one place to another.
struct Transfer {
  Location object;
  std::string from, to;
  std::uint64_t bytes = 0;
};

/// The tensors that are needed at once where that takes the most memory.
struct PeakTensors {
  Location instr;
  std::vector<std::pair<Location, std::uint64_t>> objects;  ///< With their bytes, the largest first.
};

/// What a target makes of a stage. Every figure in it is the target's own, and all texts are printable.
struct TargetReport {
  Target target;
  std::string runtime;  ///< Its name and version.
  std::string device;
  Model model;  ///< What the target was given. All locations are in this, which has the stage's ids.

  bool runs = false;    ///< Even if some operators are left to a CPU.
  std::string failure;  ///< Why not.
  std::vector<Rejection> rejected;
  std::vector<Location> stranded;     ///< The accelerator could run these, but they lie in a partition that it leaves.
  std::vector<Partition> partitions;  ///< Module by module, in the order in which they run.
  std::vector<Transfer> transfers;

  std::map<std::string, double> figures;  ///< Such as arena_bytes and median_ms.
  std::vector<std::pair<std::string, std::uint64_t>> arenaParts;
  std::optional<PeakTensors> peak;  ///< If there is an arena.
  std::string opResolver;           ///< C++ for TFLite Micro.
  std::vector<std::string> notes;
  OutputValues outputs;

  /// Whether it runs, and nothing is left to a CPU.
  bool takesAll = false;
  /// "litert-gpu rejects 1 of 353 operators, and leaves 37 on the CPU".
  std::string summary() const;
};

/// Loads the stage on the target, and runs it there on the inputs, which are for `entry`. A runtime that refuses the
/// model, aborts or hangs is asked about its operators one by one. Throws as shippedForm() and askRunner() do.
TargetReport askTarget(const Model& stage, const Target& target, ModuleId entry, std::span<const Tensor> inputs,
                       const std::stop_token& stop = {});

struct TargetStatus {
  std::string_view name;
  std::string_view summary;
  std::string runtime;  ///< Empty if it is not available.
  std::string device;
  std::string obstacle;  ///< Why not, with the line that installs it.
};

/// Tries each kind of known target on a tiny model. Of the Ethos-U targets, one stands for all.
std::vector<TargetStatus> findTargets(const std::string& python, const std::stop_token& stop = {});

}  // namespace passlens::engine
