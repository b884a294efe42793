// The steps of a Sequence as the calls of a value check.
#pragma once

#include "engine/inputs/InputSource.h"
#include "engine/session/RunOptions.h"

namespace passlens::engine {

/// Throws InvalidInput if no output has the name of an input.
void requireSomethingToCarry(const Model& model, ModuleId entry);

/// The carried inputs that are not given become zeros. Throws as that does.
void startCarriedAtZero(const Model& model, ModuleId entry, std::span<InputSource> sources);

/// The entry of the first step: `chosen`, unless there is a prompt. Throws as Generator does.
ModuleId firstEntryOf(const Model& model, const Sequence& sequence, ModuleId chosen);

/// The plan that follows the sequence in the scope of `plain`, which gives the inputs that are neither carried nor
/// settled by a prompt. This model leads: each call has the tokens and the state that its earlier steps left. So every
/// side of a check takes each step on equal inputs, and an error shows in the step that makes it.
///
/// With a prompt, the scope's entry must be that of the first step. Only one state is held at a time, so loading an
/// earlier call than the last runs the steps before it again.
CallPlan planSequence(const Model& model, const RunOptions& options, const CallPlan& plain);

/// `step 3`, or with a prompt `step 3 ("decode" at position 7)`. The step counts from 0, and the text from 1.
std::string stepText(const Model& model, const Sequence& sequence, std::size_t step);

}  // namespace passlens::engine
