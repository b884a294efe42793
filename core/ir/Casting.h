// isa, cast and safe_cast for instructions (Eval, Copy, Shuffle), objects (FeatureObject, KernelObject) and ops
// (Load, UnaryOp, BinaryOp). safe_cast takes a pointer that may be null, and yields something to test and dereference.
#pragma once

#include <stdexcept>

#include "core/ir/Entities.h"

namespace passlens {

struct FeatureShape {
  std::int64_t batch = 1, depth = 0, height = 0, width = 0;
  bool operator==(const FeatureShape&) const = default;
};

struct KernelShape {
  std::int64_t count = 0, depth = 0, height = 0, width = 0;
  bool operator==(const KernelShape&) const = default;
};

/// A rank-4 object in coco's logical index order, which is the same for every layout.
template <ObjectKind kKind, class Extents>
struct ShapedObject {
  const Object* object;

  static bool matches(const Object& candidate) { return candidate.kind == kKind && candidate.rank() == 4; }
  Extents shape() const { return {object->shape[0], object->shape[3], object->shape[1], object->shape[2]}; }
  ElemID at(std::int64_t outer, std::int64_t channel, std::int64_t row, std::int64_t column) const {
    return object->at(std::array{outer, row, column, channel});
  }
};
using FeatureObject = ShapedObject<ObjectKind::Feature, FeatureShape>;
using KernelObject = ShapedObject<ObjectKind::Kernel, KernelShape>;

struct Load {
  const Op* op;

  static bool matches(const Op& candidate) { return candidate.kind == OpKind::Load && candidate.operands.size() == 1; }
  ObjectId object() const { return op->operands[0].use; }
};

/// An op's children, without the objects that it names directly.
std::vector<OpId> children(const Op& op);

struct UnaryOp {
  const Op* op;

  static bool matches(const Op& candidate) { return children(candidate).size() == 1; }
  OpId arg() const { return children(*op)[0]; }
};

struct BinaryOp {
  const Op* op;

  static bool matches(const Op& candidate) { return children(candidate).size() == 2; }
  OpId left() const { return children(*op)[0]; }
  OpId right() const { return children(*op)[1]; }
};

template <class To>
const To* safe_cast(const Instr* instr) {
  return instr ? std::get_if<To>(&instr->body) : nullptr;
}

template <class To, class From>
  requires requires(const From& from) { To::matches(from); }
std::optional<To> safe_cast(const From* entity) {
  return entity && To::matches(*entity) ? std::optional(To{entity}) : std::nullopt;
}

template <class To, class From>
bool isa(const From& entity) {
  return static_cast<bool>(safe_cast<To>(&entity));
}

/// Throws std::logic_error if the entity is of another kind.
template <class To, class From>
decltype(auto) cast(const From& entity) {
  const auto result = safe_cast<To>(&entity);
  if (!result) throw std::logic_error("cast: the entity is of another kind");
  if constexpr (std::is_same_v<From, Instr>) {
    return static_cast<const To&>(*result);
  } else {
    return To{*result};
  }
}

}  // namespace passlens
