#pragma once

#include "core/ir/Model.h"

namespace passlens {

/// `later` as if passes had made it from `earlier`: what both have gets the ids that it has there, and the rest gets
/// unused ones. Names, origins and the order of everything stay its own, and subgraphs are paired by their indices.
Model alignedWith(const Model& earlier, const Model& later);

}  // namespace passlens
