// TFLITE_METADATA describes subgraphs, inputs and outputs by their positions: their meaning, normalisation and label
// files. These keep it true. Metadata that is damaged stays as it is.
#pragma once

#include "core/ir/Model.h"

namespace passlens::passes {

/// For a module whose inputs or outputs were reordered, added, removed, renamed, retyped or transposed.
std::vector<Metadata> withNotesFollowing(std::vector<Metadata> metadata, const Module& before, const Module& after);

/// Notes that an input of the first module takes (pixel - mean) / deviation. It makes the metadata if there is none.
std::vector<Metadata> withNormalisationNoted(std::vector<Metadata> metadata, const Module& first, InputId input,
                                             float mean, float deviation);

/// For a model that keeps only these modules, in this order.
std::vector<Metadata> withNotesOnlyOf(std::vector<Metadata> metadata, std::span<const ModuleId> kept);

}  // namespace passlens::passes
