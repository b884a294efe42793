#pragma once

#include <array>
#include <vector>

#include "core/support/Id.h"

namespace passlens::views {

/// A place in some list for each of many entities of one module. Ids are dense, so it needs no hashing.
class EntityIndex {
public:
  /// -1 if it has none.
  int operator[](EntityRef entity) const {
    const std::vector<int>& places = byKind_[static_cast<std::size_t>(entity.kind)];
    return entity.value < places.size() ? places[entity.value] : -1;
  }

  bool contains(EntityRef entity) const { return (*this)[entity] >= 0; }

  void set(EntityRef entity, int place) {
    std::vector<int>& places = byKind_[static_cast<std::size_t>(entity.kind)];
    if (entity.value >= places.size()) places.resize(entity.value + entity.value / 4 + 1, -1);
    places[entity.value] = place;
  }

  /// Each place p becomes moved[p], which may be -1.
  void renumber(const std::vector<int>& moved) {
    for (std::vector<int>& places : byKind_) {
      for (int& place : places) place = place < 0 ? place : moved[place];
    }
  }

  /// Calls visit(entity, place).
  template <class Visit>
  void forEach(Visit visit) const {
    EntityRef entity;
    for (std::size_t kind = 0; kind < byKind_.size(); ++kind) {
      entity.kind = static_cast<EntityKind>(kind);
      for (entity.value = 0; entity.value < byKind_[kind].size(); ++entity.value) {
        if (const int place = byKind_[kind][entity.value]; place >= 0) visit(entity, place);
      }
    }
  }

private:
  std::array<std::vector<int>, static_cast<std::size_t>(EntityKind::Output) + 1> byKind_;
};

/// Entities of one module, in the order in which they were added.
class EntitySet {
public:
  bool contains(EntityRef entity) const { return places_.contains(entity); }
  const std::vector<EntityRef>& all() const { return entities_; }

  /// Whether it was new.
  bool insert(EntityRef entity) {
    if (contains(entity)) return false;
    places_.set(entity, static_cast<int>(entities_.size()));
    entities_.push_back(entity);
    return true;
  }

private:
  EntityIndex places_;
  std::vector<EntityRef> entities_;
};

}  // namespace passlens::views
