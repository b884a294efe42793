#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <string>

namespace passlens {

enum class EntityKind : std::uint8_t { None, Bag, Object, Op, Instr, Block, Input, Output };

/// Names an entity of one module in every stage. Ids are never reused. The default id names nothing.
template <class Entity>
struct Id {
  static constexpr std::uint32_t kNone = UINT32_MAX;
  std::uint32_t value = kNone;

  explicit operator bool() const { return value != kNone; }
  auto operator<=>(const Id&) const = default;
};

struct Bag;
struct Object;
struct Op;
struct Instr;
struct Block;
struct Input;
struct Output;
class Module;

using BagId = Id<Bag>;
using ObjectId = Id<Object>;
using OpId = Id<Op>;
using InstrId = Id<Instr>;
using BlockId = Id<Block>;
using InputId = Id<Input>;
using OutputId = Id<Output>;
/// Its value is the subgraph's index.
using ModuleId = Id<Module>;

template <class Entity>
inline constexpr EntityKind kKindOf = EntityKind::None;
template <>
inline constexpr EntityKind kKindOf<Bag> = EntityKind::Bag;
template <>
inline constexpr EntityKind kKindOf<Object> = EntityKind::Object;
template <>
inline constexpr EntityKind kKindOf<Op> = EntityKind::Op;
template <>
inline constexpr EntityKind kKindOf<Instr> = EntityKind::Instr;
template <>
inline constexpr EntityKind kKindOf<Block> = EntityKind::Block;
template <>
inline constexpr EntityKind kKindOf<Input> = EntityKind::Input;
template <>
inline constexpr EntityKind kKindOf<Output> = EntityKind::Output;

/// An id of any kind.
struct EntityRef {
  EntityKind kind = EntityKind::None;
  std::uint32_t value = 0;

  EntityRef() = default;
  template <class Entity>
  EntityRef(Id<Entity> id) : kind(id ? kKindOf<Entity> : EntityKind::None), value(id ? id.value : 0) {}

  /// The typed id, which names nothing if the kind is another.
  template <class Entity>
  Id<Entity> as() const {
    return kind == kKindOf<Entity> ? Id<Entity>{value} : Id<Entity>{};
  }

  explicit operator bool() const { return kind != EntityKind::None; }
  auto operator<=>(const EntityRef&) const = default;
};

/// An entity of any module.
struct Location {
  ModuleId module;
  EntityRef entity;

  auto operator<=>(const Location&) const = default;
};

/// As the text form writes it: B3, %3, op3, I3, K3, in3, out3.
std::string label(EntityRef entity);

}  // namespace passlens

template <class Entity>
struct std::hash<passlens::Id<Entity>> {
  std::size_t operator()(passlens::Id<Entity> id) const { return id.value; }
};

template <>
struct std::hash<passlens::EntityRef> {
  std::size_t operator()(passlens::EntityRef ref) const {
    return std::size_t{ref.value} * 8 + static_cast<std::size_t>(ref.kind);
  }
};
