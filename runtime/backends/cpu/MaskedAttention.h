// Attention over a KV cache, most of which is still empty: the keys and values behind the last one that the mask lets
// through are not read. Their weights would be exactly zero, so the result has the same bits as long as they are
// finite.
#pragma once

#include "runtime/backends/cpu/Routine.h"
#include "runtime/phases/HostBackend.h"

namespace passlens::runtime::cpu {

/// `general` runs the bound calls in any case, and may be null. It is the result too, unless the calls are
/// BatchMatMul(Softmax(BatchMatMul(q, k) * scale + mask), v), with or without the scale.
std::unique_ptr<FusedKernel> skippingMaskedKeys(const std::vector<FusedCall>& calls, Machine machine,
                                                std::unique_ptr<FusedKernel> general);

}  // namespace passlens::runtime::cpu
