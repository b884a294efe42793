// Resource variables and hash tables are shared by name, so no edge leads from a write to a later read.
#pragma once

#include <map>
#include <set>

#include "core/ir/Model.h"

namespace passlens {

/// What an instruction does to resources, itself or through the modules that it calls.
struct ResourceUse {
  std::set<std::string> names;
  bool reads = false;
  bool writes = false;

  bool sharesWith(const ResourceUse& other) const;
};

/// Of the instructions that touch any.
std::map<InstrId, ResourceUse> resourceUses(const Model& model, ModuleId module);

/// The modules that any op of an instruction calls.
std::vector<ModuleId> calleesOf(const Module& module, InstrId instr);

/// A module, and then all that these of its instructions call, directly or not.
std::vector<ModuleId> modulesReachedFrom(const Model& model, ModuleId first, std::span<const InstrId> instrs);

}  // namespace passlens
