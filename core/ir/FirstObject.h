#pragma once

#include "core/ir/Module.h"

namespace passlens {

/// The first of dependent_objects(), without listing them; null if there is none. Deps come first among a bag's edges.
inline const Object* firstObject(const Module& module, BagId bag) {
  const std::span<const Edge> edges = module.entities().edgesTo(bag);
  return edges.empty() ? nullptr : module.find(edges.front().other.as<Object>());
}

}  // namespace passlens
