#pragma once

#include "core/ir/Model.h"
#include "core/ir/Operation.h"

namespace passlens {

/// The edits that can be made to a module. A pass gets one as a Change from its Rewriter, and a reader from its
/// ModelBuilder. Misuse throws std::logic_error; whether the result makes sense is for the verifier to say.
class Editor {
public:
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;

  const Module& module() const { return *module_; }

  /// Creates a free entity. An Input or Output also goes to the end of the module's list.
  template <class Entity>
  Id<Entity> add(Entity entity) {
    const Id<Entity> id{module_->idLimit<Entity>()};
    addAt(id, std::move(entity));
    return id;
  }

  /// As add(), under an id that has not been used.
  template <class Entity>
  void addAt(Id<Entity> id, Entity entity);

  /// As add() for each of many Inputs or Outputs, but copies the module's list only once.
  template <class Claim>
  void addArgs(std::vector<Claim> args);

  template <class Entity>
  void set(Id<Entity> id, Entity entity);

  /// Calls edit() on a copy of the entity and stores the result.
  template <class Entity, class EditCopy>
  void update(Id<Entity> id, EditCopy edit) {
    Entity copy = module()[id];
    edit(copy);
    set(id, std::move(copy));
  }

  /// No edge may point at the entity, and an instruction or block must be free.
  template <class Entity>
  void destroy(Id<Entity> id);

  void setOutline(Outline outline);

  // Program order. An instruction that is already in a block is moved.
  BlockId appendBlock(Block block = {});
  void append(BlockId block, InstrId instr);
  void prepend(BlockId block, InstrId instr);
  void insertBefore(InstrId anchor, InstrId instr);
  void insertAfter(InstrId anchor, InstrId instr);
  void detach(InstrId instr);

  /// An object that covers a new temporary bag. Its kind is Feature if it has rank 4.
  ObjectId addTemporary(const TensorSpec& spec, std::string name, Origins origins = {});
  /// An object that covers a new constant bag.
  ObjectId addConstant(const Tensor& value, std::string name, ObjectKind kind, Origins origins = {});

  /// Builds the operation's tree under a new free Eval.
  InstrId addEval(const Operation& operation, Origins origins = {});
  /// Gives an Eval the operation's tree and results, and destroys its old tree.
  void setOperation(InstrId instr, const Operation& operation);

  void destroyTree(OpId op);
  /// Detaches and destroys an instruction and its tree.
  void erase(InstrId instr);

  /// Every Use of `from` goes to `to`. The Def stays.
  void replaceUses(ObjectId from, ObjectId to);
  /// Every object on `from` now views `to`. Reads, Updates, claims and data stay.
  void replaceAllDepsWith(BagId from, BagId to);
  /// Moves the Reads and Updates too. `from` must be neither input nor output; `to` may be none.
  void replaceWith(BagId from, BagId to);

  /// Changes an object's shape, and with it the size of the bag that it covers and the shapes of that bag's claims.
  void reshape(ObjectId object, const TensorSpec& shapeFrom);

protected:
  friend class Change;
  friend class ModelBuilder;
  Editor(Module& module, std::vector<AnyEdit>* journal) : module_(&module), journal_(journal) {}

  template <class Row>
  void put(std::uint32_t index, std::shared_ptr<const Row> row);

private:
  void link(InstrId instr, const Position& position);
  void joinNeighbours(BlockId block, InstrId previous, InstrId next);
  Eval buildEval(const Operation& operation, Eval eval);

  Module* module_;
  std::vector<AnyEdit>* journal_;
};

/// Makes a model's first stage, which has no history.
class ModelBuilder {
public:
  explicit ModelBuilder(std::size_t moduleCount);

  ModelInfo& info() { return info_; }
  Editor edit(ModuleId module) { return {model_.modules_.at(module.value), nullptr}; }
  Model finish() &&;

private:
  ModelInfo info_;
  Model model_;
};

/// Each rewrite that adds to a list keeps a copy of it, so longer lists would cost the square of their length.
/// A rewrite that would make a longer one is declined.
constexpr std::size_t kMostOrigins = 4096;

/// The union of two lists of origins.
Origins mergeOrigins(const Origins& a, const Origins& b);

}  // namespace passlens
