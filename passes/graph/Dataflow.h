// The questions and edits that graph passes share. They see only values that have a bag to themselves, so a pass stays
// right on stages where views alias.
#pragma once

#include "passes/Pass.h"

namespace passlens::passes {

/// Whether the object covers a temporary bag that no other object, Shuffle or stateful Eval touches.
bool ownsItsBag(const Module& module, ObjectId object);

struct Producer {
  InstrId instr;
  Operation operation;
};

/// The one-result operator that computes an object which owns its bag.
std::optional<Producer> producerOf(const Module& module, ObjectId object);

/// Why the object is needed by more than its one reader, or nothing if it is not.
std::optional<std::string> otherNeed(const Module& module, ObjectId object);

/// Whether an instruction, the caller or a later run can see what is written into the bag.
bool isNeeded(const Module& module, BagId bag);

/// Whether the object has the same value wherever it is read.
bool isSteady(const Module& module, ObjectId object);

/// Whether the instruction does nothing but compute its results from its operands.
bool isPure(const Module& module, InstrId instr);

/// Whether the operator's attributes name an activation that is not part of its tree, such as a fused tanh.
bool hasOtherActivation(const Operation& operation);

/// Whether the object is a dense constant with a bag to itself, which is read only as an ordinary operand.
bool isPlainConstant(const Module& module, ObjectId object);

/// The value of a dense float32 constant.
std::optional<Tensor> floatConstant(const Module& module, ObjectId object);

/// The values of a constant of an integer type.
std::optional<std::vector<std::int64_t>> constantIntegers(const Module& module, ObjectId object);

ObjectId addIntegerConstant(Editor& editor, std::span<const std::int64_t> values, std::string name);

/// Destroys those of the objects that nothing reads or writes any more, with their bags.
void dropUnused(Editor& editor, std::span<const ObjectId> objects);

/// Erases an instruction, and the objects that only it read or wrote.
void eraseWithOperands(Editor& editor, InstrId instr);

void inheritOrigins(Editor& editor, InstrId heir, InstrId from);

/// Erases an instruction if its results are neither read nor model outputs, and leaves its origins to `heir`.
bool eraseIfUnread(Editor& editor, InstrId instr, InstrId heir);

/// Gives an Eval another operation. If it was the last to read the result of `bypassed`, that goes too, and the Eval
/// inherits its origins.
void rewire(Editor& editor, InstrId instr, const Operation& operation, InstrId bypassed = {});

/// Makes `keeper` the fused operation with the results of its reader `absorbed`, which goes.
void absorb(Editor& editor, InstrId keeper, Operation fused, InstrId absorbed);

/// Why an operator that just passes `source` on as `result` cannot go, or nothing if it can.
std::optional<std::string> obstacleToSkipping(const Module& module, ObjectId source, ObjectId result);

/// Removes such an operator. A model output keeps its name.
void skip(Editor& editor, InstrId instr, ObjectId source, ObjectId result);

/// For a rewrite that may open the way for itself at the same place.
template <class Attempt>
void repeatWhileItFires(const PassContext& context, Attempt attempt) {
  for (std::size_t before = SIZE_MAX; before != context.rewriter.rewriteCount();) {
    before = context.rewriter.rewriteCount();
    attempt();
  }
}

}  // namespace passlens::passes
