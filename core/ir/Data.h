// The constant data of a model. Each constant Bag holds its bytes, so they go when it does.
#pragma once

#include "core/ir/Casting.h"
#include "core/ir/Model.h"

namespace passlens {

/// Whether the view's bag is constant and its values can be read.
bool isConstant(const Module& module, const View& view);
inline bool isConstant(const Module& module, ObjectId object) { return object && isConstant(module, module[object]); }

/// The values that a view of a constant bag shows, dense and row-major. It shares the bag's bytes where it can.
/// Nothing if the bag is not constant, or if its data is malformed or in an encoding that is not decoded.
std::optional<Tensor> constantValue(const Module& module, const View& view);

/// The bytes of all constants, counting those that several bags share once.
std::uint64_t weightBytes(const Model& model);

/// The float32 face of the constant data.
class PlainWeightContext {
public:
  explicit PlainWeightContext(const Module& module) : module_(&module) {}

  /// Empty unless the bag is a dense float32 constant.
  std::span<const float> weight(BagId bag) const;
  float at(const KernelObject& kernel, std::int64_t n, std::int64_t channel, std::int64_t row,
           std::int64_t column) const;

private:
  const Module* module_;
};

}  // namespace passlens
