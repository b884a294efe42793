// Many inputs or outputs that differ only in their numbers, such as those of a KV cache, are shown as one.
#pragma once

#include "core/ir/Model.h"

namespace passlens::engine {

struct ClaimGroup {
  std::string title;                   ///< Printable: `kv_cache_*`.
  std::vector<std::size_t> positions;  ///< In the module's list, rising.
};

/// The groups among a module's Inputs, or among its Outputs. The module may be malformed.
template <class Claim>
class ClaimGroups {
public:
  ClaimGroups(const Model& model, ModuleId module);

  const std::vector<ClaimGroup>& all() const { return groups_; }
  /// Null if it is in none.
  const ClaimGroup* groupAt(std::size_t position) const {
    return groupOf_[position] < 0 ? nullptr : &groups_[groupOf_[position]];
  }
  /// The positions that a list has an entry for: each that stands alone, and the first of each group.
  std::vector<std::size_t> listed() const;

private:
  std::vector<ClaimGroup> groups_;
  std::vector<int> groupOf_;
};

}  // namespace passlens::engine
