// How cards, tables, pages and reports put the same facts.
#pragma once

#include <map>

#include "core/ir/Model.h"
#include "core/support/LowerCase.h"

namespace passlens::views {

/// Without its middle, if it has more than `most` characters. It takes no longer for a longer text.
std::string shortened(std::string_view text, std::size_t most = 52);
/// A name from a file as printable text. It can be as long as the file, and any number of cards may show it.
std::string nameText(std::string_view bytes);

/// With its first letter in upper case.
std::string capitalised(std::string text);

/// "f32[1×224×224×3]".
std::string compactSpec(const TensorSpec& spec);
/// Empty if it is not quantised.
std::string quantizationText(const TensorSpec& spec);
/// "3.4 MB", or "dynamic size".
std::string storageText(std::optional<std::uint64_t> bytes);
/// "#3", or "#3, 4, 5" for an entity that came from several; empty if the file has no index for it.
std::string originsText(const Origins& origins, std::size_t most = 3);
/// Its origins, or else its label.
std::string instrTag(const Module& module, InstrId instr);
/// Its name, or else "subgraph 2". The module need not exist.
std::string moduleName(const Model& model, ModuleId module);

/// From operatorCounts(), but with each composite under its own name.
std::map<std::string, std::size_t> withCompositesNamed(std::map<std::string, std::size_t> counts, const Module& module);

/// "input", "output", or else its bag's role. Empty if it has no bag.
std::string_view roleOf(const Module& module, const View& view);

std::string_view nameOf(ObjectKind kind);
std::string_view nameOf(BagRole role);
using passlens::nameOf;

}  // namespace passlens::views
