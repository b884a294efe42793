// Fused groups: a product with its residual, or a chain of float arithmetic such as a norm.
#pragma once

#include "core/ir/Module.h"
#include "runtime/FusionRules.h"
#include "runtime/backends/vulkan/Plan.h"

namespace passlens::runtime::vulkan {

const FusionRules& groupRules();

/// Any packings are those of the first member. Throws Unsupported with the reason if no shader takes the group.
Plan planGroup(const Module& module, std::span<const InstrId> members, const Traits& traits);

}  // namespace passlens::runtime::vulkan
