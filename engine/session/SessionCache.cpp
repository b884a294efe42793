#include "engine/session/SessionCache.h"

namespace passlens::engine {

RunResult SessionCache::run(const Model& stage, std::span<const Tensor> inputs, const RunOptions& options,
                            const std::stop_token& stop) {
  const std::scoped_lock lock(mutex_);
  if (!session_ || !session_->serves(stage, options)) session_.emplace(stage, options);
  return session_->measure(inputs, options, stop);
}

}  // namespace passlens::engine
