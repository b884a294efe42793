// Which part of an input an operator needs for a part of its result.
#pragma once

#include "core/ops/Window.h"

namespace passlens::runtime::cpu {

struct ByteRange {
  std::int64_t first = 0, end = 0;
};

/// An input that is read from its start to its end as the result is written.
class Reach {
public:
  /// Nothing if the operator reads the input in any other order.
  static std::optional<Reach> of(const OpCall& call, std::size_t slot);

  /// For bytes of the result that are whole rows of its RowWork. It moves only forwards as they do.
  ByteRange operator()(ByteRange written) const;

private:
  Reach(const TensorRef& input, const TensorRef& output, std::optional<Sweep2D> sweep = std::nullopt);

  /// So many bytes of the input go with so many of the result. Under a window, they are a row of each image.
  std::int64_t inputBytes_, outputBytes_;
  std::optional<Sweep2D> sweep_;
  std::int64_t inputHeight_ = 0;
};

}  // namespace passlens::runtime::cpu
