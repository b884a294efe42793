#pragma once

#include <map>

#include "core/ir/Editor.h"

namespace passlens::engine {

/// What the origins of copied entities say.
enum class Numbering : std::uint8_t {
  OfSource,  ///< Their indices in the file that was opened.
  Own,       ///< The indices that they will have once the copy is saved.
};

/// Copies instructions into an empty module, with the storage that they touch and without their lowering. Ids are
/// dense, and keep their order.
class ModuleCopy {
public:
  /// `bags` are copied, with their objects, even if no instruction touches them.
  ModuleCopy(const Module& source, std::span<const InstrId> instrs, std::span<const BagId> bags,
             const std::map<ModuleId, ModuleId>& callees, Numbering numbering, Editor& target);

  BagId copyOf(BagId bag) const { return bag ? bags_.at(bag) : bag; }
  /// The same view of the copied bag.
  View copyOf(View view) const;

private:
  ObjectId copyOf(ObjectId object) const { return object ? objects_.at(object) : object; }
  void chooseStorage(std::span<const InstrId> instrs, std::span<const BagId> bags);
  void copyStorage();
  OpId copyTree(OpId id);
  decltype(Instr::body) copyBody(const Instr& instr);
  Origins originsOf(const Origins& inSource, std::uint32_t ownIndex) const;

  const Module& source_;
  const std::map<ModuleId, ModuleId>& callees_;
  Numbering numbering_;
  Editor& target_;
  std::map<BagId, BagId> bags_;
  std::map<ObjectId, ObjectId> objects_;
};

}  // namespace passlens::engine
