// The parts of `info` that tell what a model is for, and what it asks of a runtime.
#pragma once

#include "app/commands/Results.h"
#include "engine/facts/ArgMeanings.h"

namespace passlens::app {

/// The name, author and so on that the metadata gives.
void reportModelNotes(const Model& model, Report& report);

/// Adds the lines that follow an input's or an output's own, and the fields of its JSON.
void reportArgMeaning(const ArgNotes& notes, const engine::OutputRole& role, Json& json, std::string& text);

/// Operator versions, the least runtime, Flex and hybrid operators, and float islands. The model must be sound.
void reportRuntimeNeeds(const Model& model, Report& report);

}  // namespace passlens::app
