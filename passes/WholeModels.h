// For passes that work on more than one module at a time.
#pragma once

#include <map>
#include <set>

#include "core/ir/Rewriter.h"

namespace passlens::passes {

/// Puts `after` in place of the model, as one rewrite that lists what differs in the module `anchor`.
void replaceModel(Rewriter& rewriter, const Model& after, ModuleId anchor, std::string reason);

/// Directly or through others.
std::set<ModuleId> modulesCalledFrom(const Model& model, ModuleId caller);

/// An op's attributes, with new ids for the modules that it calls.
Attributes withCallees(Attributes attributes, const std::map<ModuleId, ModuleId>& newIds);

}  // namespace passlens::passes
