// Reads what users type to name the parts of a model.
#pragma once

#include <set>

#include "core/ir/Model.h"

namespace passlens::passes {

/// By a label (I3, %7, B7), by the file's index of an operator (#3) or by a tensor's full or short name. Labels and
/// indices count in `home`, unless `1:` in front picks another subgraph. With `kind`, an operator stands for its result
/// and a tensor for its producer, and no other kind will do.
std::vector<Location> entitiesNamed(const Model& model, std::string_view name, EntityKind kind, ModuleId home = {0});

/// The only one of those. Throws InvalidInput if there is none, or more than one.
Location soleEntity(const std::vector<Location>& found, std::string_view name);

/// The positions of the Inputs or Outputs that have this name in a signature, or else as their tensor's, or else as a
/// position.
template <class Claim>
std::set<std::size_t> claimsNamed(const Model& model, ModuleId module, std::string_view name);

/// Throws InvalidInput, with the keys that there are.
const Signature& signatureNamed(const Model& model, std::string_view key);

/// From "1,224,224,3" or "1x224x224x3". Throws InvalidInput.
Shape parseShape(std::string_view text);

}  // namespace passlens::passes
