// What a caller of a model sees: its inputs, outputs and signatures, and what its metadata says that they mean.
#pragma once

#include "core/diff/Correspondence.h"
#include "core/ir/Model.h"

namespace passlens {

/// By position in the modules' lists.
struct InterfaceMatch {
  Correspondence inputs;
  Correspondence outputs;
};

/// Pairs by the names in signatures, or else by the tensors' names, or else by position.
InterfaceMatch matchInterfaces(const Model& before, ModuleId was, const Model& after, ModuleId now);

/// The subgraphs that callers enter: those of signatures with the same key, and the first. By their indices.
Correspondence matchEntries(const Model& before, const Model& after);

struct InterfaceChange {
  std::string text;
  bool isRename = false;  ///< Only a tensor's name, which matters to no caller that uses positions or signatures.
};

std::vector<InterfaceChange> diffInterfaces(const Model& before, const Model& after);

}  // namespace passlens
