#pragma once

#include "core/ir/Model.h"

namespace passlens {

/// Every fault of the model, in a fixed order: those found while reading its file, then for each module its edges,
/// storage, quantisation, operands, output shapes, write order and lowering facts, then the calls between modules.
std::vector<Diagnostic> verify(const Model& model);

/// The faults that these entities show by themselves, in time that does not grow with the module. Stored shapes are
/// taken as true, and neither write order nor lowering facts are looked at.
std::vector<Diagnostic> verifyEntities(const Module& module, std::span<const EntityRef> entities);

/// Whether no two bags that are live at once overlap in an arena. The module must be sound otherwise.
bool hasSoundArenas(const Module& module);

}  // namespace passlens
