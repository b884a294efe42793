// Finds the least arena: which calls run in strips, which results overwrite their operands, and where everything lies.
#pragma once

#include <stop_token>

#include "engine/emit/Strips.h"

namespace passlens::engine::emitter {

struct ArenaPlan {
  std::vector<Segment> segments;
  std::vector<std::int64_t> offsets;  ///< Of each storage.
  std::int64_t bytes = 0;
};

/// There must be at least one call.
ArenaPlan planArena(const Needs& needs, const std::stop_token& stop);

}  // namespace passlens::engine::emitter
