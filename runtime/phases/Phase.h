// What the executor hands to a back end: one block of a plan, and all that its instructions need as they run.
#pragma once

#include <chrono>
#include <functional>

#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/support/Error.h"
#include "runtime/Backend.h"
#include "runtime/memory/ModuleMemory.h"

namespace passlens::runtime {

/// Tells of an instruction just after it ran, or after its fused group did. `results` are valid only during the call. A
/// dense one on the host is the memory that later instructions read, so writing to it changes what they see.
struct StepEvent {
  Location instr;
  double seconds = 0;
  const Kernel* kernel = nullptr;     ///< Null for a Copy or a Shuffle.
  std::span<const ObjectId> objects;  ///< Those of its results that are watched.
  std::span<const TensorRef> results;
  double start = 0;  ///< In seconds from the start of the run.
};
using StepObserver = std::function<void(const StepEvent&)>;

/// What all phases of one executor share.
class RunHost {
public:
  using Clock = std::chrono::steady_clock;

  virtual ~RunHost() = default;

  // As in RunContext.
  virtual std::any& state(const std::string& key) = 0;
  virtual std::vector<Tensor> callModule(ModuleId module, std::vector<Tensor> arguments) = 0;

  /// Records that an instruction does not run as the plan says.
  virtual void depart(const Location& instr, std::string_view how) = 0;

  bool isWatched(const Location& object) const;
  double secondsIntoRun() const { return std::chrono::duration<double>(Clock::now() - start).count(); }

  Model model;
  std::stop_token stop;
  StepObserver observer;
  std::vector<Location> watched;   ///< Objects, in ascending order.
  std::uint64_t watchChanges = 0;  ///< Goes up whenever that list changes.
  bool float16 = false;            ///< As in BackendOptions.
  Clock::time_point start;         ///< Of the run, put later by the time that does not count.
};

/// How one instruction ran.
struct StepOutcome {
  double start = 0;
  double seconds = 0;
  std::vector<ObjectId> objects;  ///< The watched results that were read back from a device.
  std::vector<TensorRef> results;
};

struct Phase {
  RunHost& host;
  const Module& module;
  ModuleMemory& memory;
  BackendId backend;
  std::vector<InstrId> instrs;  ///< Those of the block, less any that are skipped.
  /// Prepare each kernel only when its turn comes, and drop it afterwards, so that packed weights never pile up.
  bool runsOnce = false;

  /// Tells the host's observer, after adding the watched results that lie in host memory.
  void report(InstrId instr, const Kernel* kernel, StepOutcome outcome) const;

  /// Does something for an instruction, and names that in any Error.
  template <class Action>
  void naming(InstrId instr, const Action& action) const try {
    action();
  } catch (const Error&) {
    rethrowWithContext(describe(module, instr));
  }

  /// An Eval as one operator. Throws Unsupported if it is none, or if the back end declines it.
  std::pair<Operation, OpCall> acceptedCall(InstrId eval, const Backend& by) const;
};

/// What a fused group passes on has no slot, and is with the back end that makes it if the group runs one by one.
bool isOnDevice(const Bag& bag);

}  // namespace passlens::runtime
