// For passes that need more than OperationPass: all kinds of instruction, either direction, or state of their own.
#pragma once

#include <functional>

#include "passes/Pass.h"

namespace passlens::passes {

enum class Direction : std::uint8_t { Forwards, Backwards };

/// Visits the instructions that execute. Those that are added or removed meanwhile are not visited.
void forEachInstr(PassContext& context, const Module& module, const std::function<void(const Site<Instr>&)>& visit,
                  Direction direction = Direction::Forwards);
/// Likewise, in every module.
void forEachInstr(PassContext& context, const std::function<void(const Site<Instr>&)>& visit,
                  Direction direction = Direction::Forwards);

/// The instruction as an operation, if it is one of these kinds.
std::optional<Operation> matchOneOf(const Site<Instr>& site, std::span<const OpKind> kinds);

}  // namespace passlens::passes
