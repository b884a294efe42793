#pragma once

#include <mutex>

#include "engine/session/Session.h"

namespace passlens::engine {

/// Keeps the session of the stage that ran last, so that running it again costs only the inference. Any thread may use
/// it, and they take turns.
class SessionCache {
public:
  /// Gives what runStage() would.
  RunResult run(const Model& stage, std::span<const Tensor> inputs, const RunOptions& options,
                const std::stop_token& stop = {});

private:
  std::mutex mutex_;
  std::optional<Session> session_;
};

}  // namespace passlens::engine
