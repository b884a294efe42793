#pragma once

#include <tuple>

#include "core/ir/Edge.h"
#include "core/ir/Entities.h"
#include "core/support/SharedArray.h"

namespace passlens {

using BlockList = std::vector<BlockId>;
using InputList = std::vector<InputId>;
using OutputList = std::vector<OutputId>;

/// A module's name and its ordered lists.
struct Outline {
  std::string name;
  BlockList blocks;
  InputList inputs;
  OutputList outputs;
  bool channelsFirst = false;    ///< Old .circle files can say this of their inputs and outputs.
  std::int32_t debugIndex = -1;  ///< Into the file's debug metadata.
};

/// An instruction's place in its block's doubly linked list. A free instruction has none.
struct Position {
  BlockId block;
  InstrId previous;
  InstrId next;
};

struct BlockEnds {
  InstrId first;
  InstrId last;
};

/// One row of one of a module's tables, before and after an edit. Null means that there is no such row.
template <class Row>
struct Edit {
  std::uint32_t index = 0;
  std::shared_ptr<const Row> before;
  std::shared_ptr<const Row> after;
};

template <template <class...> class List, template <class> class Each>
using ForEachRowType = List<Each<Bag>, Each<Object>, Each<Op>, Each<Instr>, Each<Block>, Each<Input>, Each<Output>,
                            Each<Position>, Each<BlockEnds>, Each<Outline>>;
using AnyEdit = ForEachRowType<std::variant, Edit>;

/// Owns the entities of one kind, linked or free. Only an Editor creates and destroys them.
template <class Entity>
class Manager : public SharedArray<std::shared_ptr<const Entity>> {
public:
  /// Null if this stage has no such entity.
  const Entity* find(Id<Entity> id) const { return (*this)[id.value].get(); }

  /// Above every id: the size for a side table.
  std::uint32_t idLimit() const { return this->size(); }

  /// In order of creation.
  std::vector<Id<Entity>> ids() const {
    std::vector<Id<Entity>> list;
    for (Id<Entity> id{0}; id.value < idLimit(); ++id.value) {
      if (find(id)) list.push_back(id);
    }
    return list;
  }
};

using BagManager = Manager<Bag>;
using ObjectManager = Manager<Object>;
using OpManager = Manager<Op>;
using InstrManager = Manager<Instr>;
using BlockManager = Manager<Block>;
using InputManager = Manager<Input>;
using OutputManager = Manager<Output>;

/// Owns a module's entities, linked or free, and knows the edges that point at each. Copies share structure.
class EntityManager {
public:
  template <class Row>
  using Table =
      std::conditional_t<kKindOf<Row> == EntityKind::None, SharedArray<std::shared_ptr<const Row>>, Manager<Row>>;

  const BagManager& bag() const { return table<Bag>(); }
  const ObjectManager& object() const { return table<Object>(); }
  const OpManager& op() const { return table<Op>(); }
  const InstrManager& instr() const { return table<Instr>(); }
  const BlockManager& block() const { return table<Block>(); }
  const InputManager& input() const { return table<Input>(); }
  const OutputManager& output() const { return table<Output>(); }

  /// The manager of one kind of entity, or one of the tables that hold the program's order.
  template <class Row>
  const Table<Row>& table() const {
    return std::get<Table<Row>>(tables_);
  }

  /// The edges that point at an entity, by kind and then owner. An owner with two edges appears twice.
  std::span<const Edge> edgesTo(EntityRef target) const;

  /// Whether one is a copy of the other, and neither has been edited since.
  bool isCopyOf(const EntityManager& other) const;

  /// Replaces one row and keeps the back-links right.
  template <class Row>
  void put(std::uint32_t index, std::shared_ptr<const Row> row);

private:
  ForEachRowType<std::tuple, Table> tables_;
  std::array<SharedArray<std::vector<Edge>>, 3> backLinks_;  ///< To bags, objects and ops.
};

/// One subgraph. It is a cheap value that only an Editor can change, so any thread may read a copy.
class Module {
public:
  ModuleId id() const { return id_; }
  const EntityManager& entity() const { return entities_; }
  const Outline& outline() const;

  const std::string& name() const { return outline().name; }
  const BlockList& blocks() const { return outline().blocks; }
  const InputList& inputs() const { return outline().inputs; }
  const OutputList& outputs() const { return outline().outputs; }

  /// Null if this stage has no such entity.
  template <class Entity>
  const Entity* find(Id<Entity> id) const {
    return entities_.table<Entity>().find(id);
  }

  /// Throws std::logic_error if this stage has no such entity.
  template <class Entity>
  const Entity& operator[](Id<Entity> id) const {
    const Entity* entity = find(id);
    if (!entity) throwMissing(id);
    return *entity;
  }

  bool contains(EntityRef entity) const;

  /// Every entity of one kind, linked or free, in order of creation.
  template <class Entity>
  std::vector<Id<Entity>> all() const {
    return entities_.table<Entity>().ids();
  }

  /// Above every id of this kind: the size for a side table.
  template <class Entity>
  std::uint32_t idLimit() const {
    return entities_.table<Entity>().idLimit();
  }

  /// Null for a free instruction.
  const Position* position(InstrId instr) const { return entities_.table<Position>()[instr.value].get(); }
  std::vector<InstrId> instrs(BlockId block) const;
  /// The instructions that execute, in order.
  std::vector<InstrId> program() const;

private:
  friend class Change;
  friend class Editor;
  friend class ModelBuilder;
  friend class Rewrite;

  [[noreturn]] void throwMissing(EntityRef entity) const;

  ModuleId id_;
  EntityManager entities_;
};

}  // namespace passlens
