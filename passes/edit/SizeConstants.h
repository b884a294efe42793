#pragma once

#include <map>
#include <set>

#include "passes/graph/Builder.h"

namespace passlens::passes {

/// Finds the ordinary numbers of a model that stand for one of its sizes, which no shape gives away: the count by which
/// a Sum is divided to make a mean, and the width by which a position is divided to make a row.
class SizeConstants {
public:
  /// Call it for each operator in program order, once its operands have their new shapes in the builder's module. It
  /// gives a mean its new count, and throws InvalidInput for a number that it cannot put right.
  void update(Operation& operation, const Module& before, Builder& builder);

  void noteResized(const Shape& before, const Shape& after);

private:
  struct Terms {
    std::int64_t before = 0, after = 0;
  };

  void follow(const Operation& operation, const Module& before, const Module& after);

  std::map<ObjectId, Terms> sums_;     ///< Those whose number of terms has changed.
  std::set<ObjectId> positions_;       ///< What is computed from an index into an axis that has changed.
  std::set<std::int64_t> oldExtents_;  ///< Of the axes that have changed.
};

}  // namespace passlens::passes
