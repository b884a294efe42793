// How the executor drives a back end whose tensors lie in a device's memory.
#pragma once

#include <functional>

#include "runtime/Backend.h"

namespace passlens::runtime {

inline bool isOnDevice(const Bag& bag) { return bag.slot && !usesHostMemory(bag.slot->backend); }

/// One instruction of a recording.
struct DeviceStep {
  /// The host's side of a Permute, dense: to fill before each run, or to read after it.
  std::span<std::byte> staged;

  // Only an observed recording has these, after each run.
  double start = 0;  ///< From the first step's, in seconds.
  double seconds = 0;
  std::vector<ObjectId> objects;  ///< The wanted results that are on the device.
  std::vector<TensorRef> results;
};

/// Consecutive instructions as one submission.
class Recording {
public:
  virtual ~Recording() = default;

  virtual void run() = 0;

  std::vector<DeviceStep> steps;
};

/// A module's arena and constants on the device.
class DeviceModule {
public:
  using Wanted = std::function<bool(ObjectId)>;

  virtual ~DeviceModule() = default;

  /// Each instruction is the back end's own, or a Permute with a side on the device. With `wanted`, the recording is
  /// observed: it times each instruction and reads back the results that are wanted.
  virtual std::unique_ptr<Recording> record(std::span<const InstrId> instrs, const Wanted& wanted) = 0;
};

class Accelerator : public Backend {
public:
  /// The module and this back end must outlive the result.
  virtual std::unique_ptr<DeviceModule> load(const Module& module) = 0;
};

}  // namespace passlens::runtime
