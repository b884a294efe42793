// The parts of the inspector's model page that tell what the model is for, and what it asks of a runtime.
#pragma once

#include "core/formats/DecodedMetadata.h"
#include "engine/facts/RuntimeNeeds.h"
#include "views/panels/Page.h"

namespace passlens::views {

/// Flex operators, hybrid operators and float islands.
void writeObstacles(Page& page, const Model& model, const engine::RuntimeNeeds& needs);
void writeVersions(Page& page, const engine::RuntimeNeeds& needs);
void writeModelNotes(Page& page, const DecodedMetadata& notes);

}  // namespace passlens::views
