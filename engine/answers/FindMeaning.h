#pragma once

#include "engine/answers/ModelOutputs.h"

namespace passlens::engine {

/// From the post-processing operator, else the metadata, else the shapes. Values, where the outputs have them, settle
/// what those leave open. The correction overrides all, and throws as Correction::applyTo() does.
Meaning meaningOf(const ModelOutputs& outputs, const Correction& correction = {});

}  // namespace passlens::engine
