#pragma once

#include <unordered_map>

#include "views/graph/Scene.h"

namespace passlens::views {

/// The title and colour of each phase of a lowered module.
std::unordered_map<BlockId, Band> bandsOfPhases(const Module& module);

/// Gives a scene that is not yet laid out a band for each open scope, or if it is not folded by scope, for each of
/// these phases. Those without a card are left out. Returns each card's innermost band, or -1.
std::vector<int> addBands(Scene& scene, const std::unordered_map<BlockId, Band>& phases);

}  // namespace passlens::views
