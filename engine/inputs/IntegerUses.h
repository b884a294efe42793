// What a model does with the whole numbers of an input, so that random ones can suit it.
#pragma once

#include "core/ir/Model.h"

namespace passlens::engine {

struct IntegerUse {
  enum class Kind : std::uint8_t {
    Index,   ///< It picks rows of a table, or is held against a constant, so that every value counts.
    Count,   ///< It says how often a loop turns.
    Mask,    ///< It is a flag, or is used in a way that is safe only for 0 and 1.
    Number,  ///< It goes into arithmetic.
  };

  Kind kind = Kind::Mask;
  std::int64_t low = 0;
  std::int64_t high = 1;  ///< Inclusive.

  std::int64_t valueCount() const { return high - low + 1; }
};

/// Nothing if the input holds real values, pixels or text. A float that is cast to an index or a count has a use too.
std::optional<IntegerUse> integerUseOf(const Model& model, ModuleId entry, InputId input);

}  // namespace passlens::engine
