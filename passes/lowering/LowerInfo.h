// The questions and edits that the passes after scheduling share.
#pragma once

#include <functional>

#include "passes/Pass.h"

namespace passlens::passes {

bool isPermute(const Instr& instr);

/// Whether a kernel of any back end can take the view as it is: contiguous, and at a multiple of 16 bytes in its bag.
bool isKernelOperand(const View& view);

/// The back end whose memory a bag is in: the first that writes it. Nothing before scheduling.
std::optional<BackendId> ownerOf(const Module& module, BagId bag);

/// Works out every bag's def and use back ends. The caller's buffers belong to `builtin`, and constants get no def back
/// end. LowerInfoUpdater keeps them right afterwards.
void fillLowerInfo(Editor& editor);

/// Gives these readers of a constant a bag of their own, which shares its bytes.
void cloneConstantFor(Editor& editor, BagId constant, std::span<const InstrId> instrs);

/// The linked instructions that read a bag, in order of id.
std::vector<InstrId> readingInstrs(const Module& module, BagId bag);
/// Whether one of them meets a condition. It stops at the first that does.
bool anyReader(const Module& module, BagId bag, const std::function<bool(InstrId)>& meets);

/// Moves an output to a new bag, which a Copy at the end of the module fills. Gives that Copy.
InstrId giveOutputItsOwnBag(Editor& editor, OutputId output);

}  // namespace passlens::passes
