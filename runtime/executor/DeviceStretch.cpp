#include "runtime/executor/DeviceStretch.h"

#include <algorithm>
#include <chrono>

#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"

namespace passlens::runtime {
namespace {

const Object* hostSideOf(const Module& module, InstrId instr, ObjectId Copy::* side) {
  const auto* copy = safe_cast<Copy>(&module[instr]);
  if (!copy || !usesHostMemory(*module[instr].backend)) return nullptr;
  const Object& object = module[copy->*side];
  return isOnDevice(module[object.bag]) ? nullptr : &object;
}

template <class Work>
double secondsOf(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

std::optional<BackendKind> DeviceStretch::deviceOf(const Module& module, InstrId instr) {
  if (!usesHostMemory(*module[instr].backend)) return module[instr].backend;
  if (const auto* copy = safe_cast<Copy>(&module[instr])) {
    for (const ObjectId side : {copy->from, copy->into}) {
      if (const Bag& bag = module[module[side].bag]; isOnDevice(bag)) return bag.slot->backend;
    }
  }
  return std::nullopt;
}

const Object* DeviceStretch::uploaded(InstrId instr) const { return hostSideOf(module_, instr, &Copy::from); }
const Object* DeviceStretch::downloaded(InstrId instr) const { return hostSideOf(module_, instr, &Copy::into); }

bool DeviceStretch::append(InstrId instr) {
  const Object* source = uploaded(instr);
  const Object* target = downloaded(instr);
  if (source && std::ranges::find(downloads_, source->bag) != downloads_.end()) return false;
  if (target) downloads_.push_back(target->bag);
  if (source || target) permutes_.push_back(instrs_.size());
  instrs_.push_back(instr);
  return true;
}

void DeviceStretch::stage(InstrId instr, const DeviceStep& step) {
  const Object* source = uploaded(instr);
  if (!source) return;
  try {
    memory_.readDense(*source, module_[cast<Copy>(module_[instr]).into].shape, step.staged);
  } catch (const Error&) {
    rethrowWithContext(describe(module_, instr));
  }
}

void DeviceStretch::unstage(InstrId instr, const DeviceStep& step) {
  if (const Object* target = downloaded(instr))
    memory_.writeDense(*target, module_[cast<Copy>(module_[instr]).from].shape, step.staged);
}

void DeviceStretch::run() {
  for (const std::size_t i : permutes_) stage(instrs_[i], plain_->steps[i]);
  plain_->run();
  for (const std::size_t i : permutes_) unstage(instrs_[i], plain_->steps[i]);
}

void DeviceStretch::runObserved(const DeviceModule::Wanted& wanted, const Report& report) {
  if (!observed_) observed_ = device_.record(instrs_, wanted);
  std::vector<double> staging(size());
  for (const std::size_t i : permutes_) staging[i] = secondsOf([&] { stage(instrs_[i], observed_->steps[i]); });
  observed_->run();

  // The host's copying counts as part of its Permute, and delays all that follows.
  double delay = 0;
  for (std::size_t i = 0; i < size(); ++i) {
    DeviceStep step = observed_->steps[i];
    if (downloaded(instrs_[i])) staging[i] += secondsOf([&] { unstage(instrs_[i], step); });
    step.start += delay;
    step.seconds += staging[i];
    delay += staging[i];
    report(i, std::move(step));
  }
}

}  // namespace passlens::runtime
