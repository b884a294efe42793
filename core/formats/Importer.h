#pragma once

#include <filesystem>

#include "core/ir/Model.h"

namespace passlens {

/// One Eval per operator and one bag and object per tensor, whose ids are the file's indices. Throws InvalidInput if
/// the file's structure is unsound; lesser faults go into ModelInfo::readFaults. External weights come from
/// `weights` or, if that is empty, from files in `folder`.
Model importModel(const Bytes& file, FileFormat format, const std::filesystem::path& folder, const Bytes& weights);

}  // namespace passlens
