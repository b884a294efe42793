// The lowering view of a target: its partitions take the place of PassLens's own phases.
#pragma once

#include <unordered_map>

#include "engine/target/TargetReport.h"
#include "views/graph/Scene.h"

namespace passlens::views {

/// Colours the cards of the scene's instructions by where the target runs them, and writes its reasons on them. Gives
/// the title and colour of each partition, by the `phase` that its cards then have.
std::unordered_map<BlockId, Band> showTargetOnCards(Scene& scene, const engine::TargetReport& report);

}  // namespace passlens::views
