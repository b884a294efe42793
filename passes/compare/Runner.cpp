#include "passes/compare/Runner.h"

#include "core/formats/FileMapping.h"
#include "core/ir/Data.h"
#include "core/ir/Verifier.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/Pass.h"
#include "passes/lowering/LeastLowering.h"

namespace passlens::passes::compare {

Runner::Runner(Side side, std::size_t inputSets)
    : side_(std::move(side)), frugal_(inputSets == 1 && usesHostMemory(side_.run.backend)) {
  throwIfErrors(verify(side_.model));
  flow_ = std::make_shared<Flow>(side_.entry());
}

Runner Runner::twinOnHost() const {
  const BackendKind backend = usesHostMemory(side_.run.backend) ? side_.run.backend : BackendKind::Cpu;
  return {{withoutLowering(side_.model), {.backend = backend, .entry = side_.run.entry, .threads = side_.run.threads}},
          flow_,
          frugal_};
}

void Runner::lowerFor(std::span<const Tensor> inputs, const std::stop_token& stop) {
  const PipelineOptions options = pipelineOptionsFor(side_.run, inputs);
  if (preparedFor_ == options) return;
  preparedFor_.reset();
  executor_.reset();
  lowered_ = lowerToRun(side_.model, options, stop);
  throwIfUnsupported(findUnsupported(lowered_, options.entry));

  std::vector<Location> watch;
  for (int tensor = flow_->inputCount(); tensor < flow_->size(); ++tensor)
    watch.push_back({options.entry, flow()[tensor].object});
  probes_ = addProbes(side_.model, lowered_, watch);
  preparedFor_ = options;
}

std::vector<Tensor> Runner::run(std::span<const Tensor> inputs, const Observer& observer, const std::stop_token& stop) {
  lowerFor(inputs, stop);
  if (!executor_) {
    executor_ = std::make_unique<runtime::Executor>(probes_.model, side_.run.entry,
                                                    probes_.executorOptions(side_.run, frugal_));
  }
  executor_->resetState();
  executor_->setInputs(inputs);
  for (int input = 0; input < flow_->inputCount(); ++input) observer(input, inputs[input], {});
  executor_->run(stop, [&](const runtime::StepEvent& event) {
    for (std::size_t i = 0; i < event.objects.size(); ++i) {
      const TensorRef& result = event.results[i];
      const Location& watched = probes_.watchedAs(event, i);
      const Bytes borrowed({std::shared_ptr<void>(), result.bytes.data()}, result.bytes.size());
      observer(flow_->find(watched.entity.as<Object>()), {result, borrowed},
               result.constant ? std::span<std::byte>() : result.bytes);
    }
  });
  require(!mappedFileChanged(), "the model's file has changed since it was opened; open it again");

  std::vector<Tensor> outputs;
  for (std::optional<Tensor>& output : executor_->outputs()) outputs.push_back(*std::move(output));
  if (frugal_) executor_.reset();
  return outputs;
}

std::vector<Glimpse> Runner::survey(std::span<const Tensor> inputs, const std::stop_token& stop) {
  std::vector<Glimpse> glimpses(flow_->size());
  const auto look = [&](int tensor, const Tensor& value, std::span<std::byte> /*memory*/) {
    if (!holdsNumbers(value)) return;
    Glimpse& glimpse = glimpses[tensor] = {value.shape, Sketch(value)};
    ValueBlock block;
    for (std::int64_t first = 0; first < value.count(); first += kBlockSize)
      glimpse.range.add(readBlock(value, first, block));
  };
  run(inputs, look, stop);
  return glimpses;
}

std::optional<Tensor> Runner::constant(ObjectId object) const {
  const Module& lowered = lowered_[side_.run.entry];
  const Module& module = lowered.find(object) ? lowered : side_.entry();
  std::optional<Tensor> value = constantValue(module, module[object]);
  const bool readable = value && holdsNumbers(*value) && !(value->quantization && value->quantization->blocks);
  return readable ? value : std::nullopt;
}

bool Runner::multipliesInFloat16(InstrId instr) const {
  const Module& lowered = lowered_[side_.run.entry];
  if (!side_.run.lowering.device.float16 || !lowered.find(instr) || lowered[instr].backend != BackendKind::Vulkan)
    return false;
  const std::optional<Operation> operation = matchOperation(lowered, instr);
  return operation && operation->kind != OpKind::DepthwiseConv2D && infoOf(operation->kind).costRule &&
         isFloat(lowered[operation->outputs.at(0)].type);
}

RunStream::RunStream(Runner& runner, std::vector<Tensor> inputs, const std::vector<bool>& wanted,
                     const std::stop_token& stop)
    : thread_([this, &runner, &wanted, inputs = std::move(inputs)](const std::stop_token& ownStop) {
        try {
          const auto keep = [&](int tensor, const Tensor& value, std::span<std::byte> /*memory*/) {
            if (wanted[tensor]) offer(tensor, value, ownStop);
          };
          outputs_ = runner.run(inputs, keep, ownStop);
        } catch (...) {
          error_ = std::current_exception();
        }
        const std::scoped_lock lock(mutex_);
        ended_ = true;
        changed_.notify_all();
      }),
      forwardStop_(stop, [this] { thread_.request_stop(); }) {}

void RunStream::offer(int tensor, const Tensor& value, const std::stop_token& stop) {
  constexpr std::size_t kLeadBytes = 16 << 20;
  Tensor copy{value, Bytes::copyOf(value.as<std::byte>())};
  std::unique_lock lock(mutex_);
  if (held_.emplace(tensor, std::move(copy)).second) heldBytes_ += value.data.size();
  if (awaited_ == tensor) {
    awaited_.reset();
    changed_.notify_all();
  }
  changed_.wait(lock, stop, [&] { return heldBytes_ < kLeadBytes || awaited_; });
}

void RunStream::await(std::unique_lock<std::mutex>& lock, int tensor) {
  if (held_.contains(tensor)) return;
  awaited_ = tensor;
  changed_.notify_all();
  changed_.wait(lock, [&] { return ended_ || !awaited_; });
  if (ended_ && error_) std::rethrow_exception(error_);
}

std::optional<Tensor> RunStream::take(int tensor) {
  std::unique_lock lock(mutex_);
  await(lock, tensor);
  const auto taken = held_.extract(tensor);
  if (!taken) return std::nullopt;
  heldBytes_ -= taken.mapped().data.size();
  changed_.notify_all();
  return std::move(taken.mapped());
}

std::vector<Tensor> RunStream::finish() {
  std::unique_lock lock(mutex_);
  await(lock, -1);
  return std::move(outputs_);
}

}  // namespace passlens::passes::compare
