#include "passes/graph/ZeroPadding.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "core/tensor/TensorValues.h"

namespace passlens::passes {
namespace {

bool padsWithZero(const Module& module, const Operation& pad) {
  if (!pad.input(2)) return true;
  const std::optional<Tensor> value = constantValue(module, module[pad.input(2)]);
  return value && value->count() == 1 && isNumeric(value->type) &&
         storedValue(value->type, value->data.data(), 0) ==
             (value->isQuantized() ? module[pad.outputs[0]].zeroPoint() : 0);
}

}  // namespace

std::optional<ZeroPadding> findZeroPadding(const Site<Instr>& site, const Operation& windowed) {
  const Module& module = site.module;
  const std::optional<Producer> found = producerOf(module, windowed.input(0));
  if (!found) return std::nullopt;
  const Operation& pad = found->operation;
  if (pad.kind != OpKind::Pad && pad.kind != OpKind::PadV2) return std::nullopt;
  const auto declined = [&](const char* reason) {
    site.decline(reason);
    return std::nullopt;
  };

  const std::vector<std::int64_t> amounts =
      constantIntegers(module, pad.input(1)).value_or(std::vector<std::int64_t>());
  if (amounts.size() != 8 || *std::ranges::min_element(amounts) < 0)
    return declined("the amounts of padding are not constant");
  if (amounts[0] || amounts[1] || amounts[6] || amounts[7])
    return declined("the padding also adds batches or channels");
  if (!padsWithZero(module, pad)) return declined("the padding is not zeros");
  if (windowed.kind == OpKind::AvgPool2D) return declined("an average leaves its own padding out of the count");
  if (windowed.kind == OpKind::MaxPool2D) return declined("a maximum ignores its own padding, but not these zeros");
  if (windowed.attributes.text("padding") != "VALID") return declined("the convolution has padding of its own");
  if (!sameQuantization(module[pad.input(0)], module[pad.outputs[0]]))
    return declined("the padding changes the quantisation");
  if (!isSteady(module, pad.input(0))) return declined("the padded tensor is a variable");
  return ZeroPadding{found->instr, pad.input(0), {amounts[2], amounts[3], amounts[4], amounts[5]}};
}

}  // namespace passlens::passes
