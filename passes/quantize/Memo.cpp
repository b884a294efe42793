#include "passes/quantize/Memo.h"

#include "core/diff/OperatorGraph.h"
#include "core/text/Printer.h"

namespace passlens::passes {

std::shared_ptr<const void> SampleMemo::recallErased(const PassContext& context, std::string_view subject,
                                                     const std::function<std::shared_ptr<const void>()>& measure) {
  SampleMemo* memo = context.options.samples ? context.options.samples->memo.get() : nullptr;
  if (!memo) return measure();
  const Fingerprint stage = fingerprintOf(printModel(context.model(), {.data = false}));
  std::unique_lock lock(memo->mutex_);
  auto& [measuredStage, value] = memo->latest_[std::string(subject)];
  if (value && measuredStage == stage) return value;
  value.reset();
  lock.unlock();
  std::shared_ptr<const void> measured = measure();
  lock.lock();
  measuredStage = stage;
  return value = std::move(measured);
}

}  // namespace passlens::passes
