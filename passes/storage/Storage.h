// The questions and edits that storage passes share.
#pragma once

#include <functional>

#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/Walks.h"

namespace passlens::passes {

/// Every operand and result of a kernel starts at a multiple of this many bytes into its bag.
constexpr std::int64_t kViewAlignment = 16;

inline bool isAligned(ElementType type, std::int64_t element) {
  return element * static_cast<std::int64_t>(bytesOf(type)) % kViewAlignment == 0;
}

/// Whether Shuffles and partial views can address its elements.
bool isAddressable(const Bag& bag);

/// Whether nothing reads the bag, and neither the caller nor a later run can see it.
bool isDead(const Module& module, BagId bag);

/// Why an instruction that writes a dead bag must stay, or nothing if it can go.
std::optional<std::string> obstacleToErasing(const Module& module, InstrId instr);

/// Gives an instruction another body. An Eval's tree goes.
void setBody(Editor& editor, InstrId instr, decltype(Instr::body) body);

/// Makes one instruction read `to` wherever it read `from`.
void replaceUsesIn(Editor& editor, InstrId instr, ObjectId from, ObjectId to);
/// The same for one op, without those below it, or for one Copy. False if `from` is none of its operands.
bool replaceUsesBy(Editor& editor, EntityRef consumer, ObjectId from, ObjectId to);

/// The producer of `from` writes `to` instead.
void replaceDef(Editor& editor, ObjectId from, ObjectId to);

/// Gives a view of constant data a dense bag of its own. False if the data cannot be read.
bool makeDenseConstant(Editor& editor, ObjectId object);

/// The Eval reads or writes a dense twin of the object instead, and a Copy joins the two. False if it updates the
/// object in place.
bool passThroughDense(Editor& editor, InstrId eval, ObjectId object);

/// The operands and results of an Eval that meet a condition, each once.
std::vector<ObjectId> objectsWhere(const Module& module, InstrId eval, const std::function<bool(const Object&)>& meets);

}  // namespace passlens::passes
