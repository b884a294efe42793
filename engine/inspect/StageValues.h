#pragma once

#include "engine/inspect/RunRecord.h"
#include "engine/timeline/Snapshot.h"

namespace passlens::engine {

/// The values of a stage's tensors on the inputs of a run. Asking for one runs the stage, and keeps as many others as
/// fit in memory. For one thread at a time.
class StageValues {
public:
  struct Found {
    std::string name;  ///< Printable.
    Tensor tensor;
  };

  /// Without a run there are only the constants.
  StageValues(SharedSnapshot snapshot, std::shared_ptr<const RunRecord> run)
      : snapshot_(std::move(snapshot)), run_(std::move(run)) {}

  /// Of the object that stands for an entity, which Snapshot::moduleWith() must know. Throws an Error that tells the
  /// user why there are none.
  Found find(const Location& where, const std::stop_token& stop = {});

private:
  Tensor valuesOf(const Module& module, EntityRef entity, const std::stop_token& stop);
  const RunResult& runWatching(const Module& module, ObjectId object, const std::stop_token& stop);

  SharedSnapshot snapshot_;
  std::shared_ptr<const RunRecord> run_;
  std::vector<Location> watched_;
  std::optional<RunResult> result_;
};

}  // namespace passlens::engine
