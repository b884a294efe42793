// coco's queries, under coco's names. Results are in ascending order of id, and free entities count.
#pragma once

#include "core/ir/Module.h"

namespace passlens {

std::vector<ObjectId> dependent_objects(const Module& module, BagId bag);

/// The first of those, without listing them; null if there is none.
const Object* firstObject(const Module& module, BagId bag);

/// The owner of the object's Def. An object without one may still be written through its bag.
InstrId producer(const Module& module, ObjectId object);

/// The owners of the object's Uses: Load ops, ops that name it as a kernel, and Copies.
std::vector<EntityRef> consumers(const Module& module, ObjectId object);

/// The consumers of all its objects and the owners of its Reads. An Output is not a reader.
std::vector<EntityRef> readers(const Module& module, BagId bag);

/// The producers of all its objects and the owners of its Updates. An Input is not an updater.
std::vector<InstrId> updaters(const Module& module, BagId bag);

OpId up(const Module& module, OpId op);
OpId root(const Module& module, OpId op);

/// The instruction that an op belongs to, or an instruction itself. None for a free op or any other entity.
InstrId parent(const Module& module, EntityRef entity);

/// The op and all below it, parents first.
std::vector<OpId> subtree(const Module& module, OpId op);

/// The objects named anywhere in the subtree, kernels included.
std::vector<ObjectId> uses(const Module& module, OpId op);

/// The objects that an instruction reads, in operand order and with repeats, and those that it writes.
std::vector<ObjectId> objectsRead(const Module& module, InstrId instr);
std::vector<ObjectId> objectsWritten(const Module& module, InstrId instr);

/// The bags that an instruction reads and writes, through objects or directly.
std::vector<BagId> bagsRead(const Module& module, InstrId instr);
std::vector<BagId> bagsWritten(const Module& module, InstrId instr);

std::vector<InputId> inputsOn(const Module& module, BagId bag);
std::vector<OutputId> outputsOn(const Module& module, BagId bag);
bool isInput(const Module& module, BagId bag);
bool isOutput(const Module& module, BagId bag);

/// Whether any reader exists. Unlike readers(), it does not grow with their number.
bool hasReaders(const Module& module, BagId bag);

/// Whether the view is dense and takes in its whole bag.
bool coversBag(const Module& module, const View& view);

/// The first object that shows all of a bag, if there is one.
ObjectId wholeObjectOf(const Module& module, BagId bag);
/// A view of the whole bag, shaped as that object is.
View wholeView(const Module& module, BagId bag);

/// The edges that an entity owns.
std::vector<Edge> edgesFrom(const Module& module, EntityRef owner);

/// An instruction's place in program order.
struct InstrIndex {
  std::int32_t block = -1;
  std::int32_t instr = -1;

  bool valid() const { return block >= 0; }
  auto operator<=>(const InstrIndex&) const = default;
};

/// The places of all instructions of one stage, worked out once, so that no edit has to renumber any.
class ProgramOrder {
public:
  explicit ProgramOrder(const Module& module);

  /// Invalid for a free instruction.
  InstrIndex operator[](InstrId instr) const {
    return instr.value < places_.size() ? places_[instr.value] : InstrIndex{};
  }

private:
  std::vector<InstrIndex> places_;
};

/// Sorts distinct instructions, none of them free. For a few that lie close together it is quick in any module.
std::vector<InstrId> inProgramOrder(const Module& module, std::span<const InstrId> instrs);

}  // namespace passlens
