// Names as a model's author wrote them, for people to read. They are printable, and need not be unique.
#pragma once

#include "core/ir/Module.h"

namespace passlens {

/// `encoder.layer.3.attention.query:1` for a name from litert-torch, where the number is the one that the converter
/// added to make it unique. Of other names that were joined by semicolons, the first.
std::string shortName(std::string_view name);

/// As displayName(), but short, and an instruction is named after its result. It knows more than the name alone tells:
/// a constant that one PyTorch module reads is that module's `weight`, `bias` or `constant`.
std::string shortName(const Module& module, EntityRef entity);

/// As instrName(), but a composite has its own name, such as `odml.rms_norm`.
std::string operatorTitle(const Module& module, InstrId instr);

}  // namespace passlens
