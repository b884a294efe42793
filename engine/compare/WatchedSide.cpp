#include "engine/compare/WatchedSide.h"

#include "core/ir/Data.h"
#include "core/ir/Verifier.h"
#include "passes/Pass.h"
#include "runtime/BackendRegistry.h"
#include "runtime/phases/Float16Fallback.h"

namespace passlens::engine::compare {
namespace {

std::shared_ptr<const TensorGraph> verifiedGraphOf(const Side& side) {
  throwIfErrors(verify(side.model));
  return std::make_shared<TensorGraph>(side.entry());
}

RunOptions watchingAll(RunOptions options, const TensorGraph& graph) {
  options.skipUnsupported = false;
  options.watch.clear();
  for (int tensor = graph.inputCount(); tensor < graph.size(); ++tensor)
    options.watch.push_back({options.entry, graph[tensor].object});
  return options;
}

}  // namespace

WatchedSide::WatchedSide(const Side& side, std::size_t callCount, bool keepsFusedGroups)
    : WatchedSide(side, verifiedGraphOf(side),
                  {callCount == 1 && usesHostMemory(side.run.backend), keepsFusedGroups, true}) {}

WatchedSide::WatchedSide(Side side, std::shared_ptr<const TensorGraph> graph, SessionSettings settings)
    : side_(std::move(side)),
      graph_(std::move(graph)),
      runsOnce_(settings.runsOnce),
      session_(side_.model, watchingAll(side_.run, *graph_), settings) {}

WatchedSide WatchedSide::copyOnHost() const {
  const BackendId backend = usesHostMemory(side_.run.backend) ? side_.run.backend : runtime::defaultBackend();
  return {{passes::withoutLowering(side_.model),
           {.backend = backend, .entry = side_.run.entry, .threads = side_.run.threads}},
          graph_,
          {.runsOnce = runsOnce_, .isVerified = true}};
}

OutputValues WatchedSide::run(std::span<const Tensor> inputs, bool resetsState, const Observer& observer,
                              const std::stop_token& stop) {
  for (int input = 0; input < graph_->inputCount(); ++input) observer(input, inputs[input], {});
  const auto show = [&](const Location& watched, const TensorRef& result) {
    const Bytes borrowed({std::shared_ptr<void>(), result.bytes.data()}, result.bytes.size());
    observer(graph_->find(watched.entity.as<Object>()), {result, borrowed},
             result.constant ? std::span<std::byte>() : result.bytes);
  };
  return session_.run(side_.run.entry, inputs, resetsState, stop, show);
}

std::vector<TensorSummary> WatchedSide::summarise(std::span<const Tensor> inputs, const std::stop_token& stop) {
  std::vector<TensorSummary> summaries(graph_->size());
  const auto look = [&](int tensor, const Tensor& value, std::span<std::byte> /*memory*/) {
    if (!holdsNumbers(value)) return;
    TensorSummary& summary = summaries[tensor] = {value.shape, Sketch(value)};
    ValueBlock block;
    for (std::int64_t first = 0; first < value.count(); first += kBlockSize)
      summary.range.add(readBlock(value, first, block));
  };
  run(inputs, true, look, stop);
  return summaries;
}

std::optional<Tensor> WatchedSide::constant(ObjectId object) const {
  const Module& lowered = session_.lowered()[side_.run.entry];
  const Module& module = lowered.find(object) ? lowered : side_.entry();
  std::optional<Tensor> value = constantValue(module, module[object]);
  const bool readable = value && holdsNumbers(*value) && !(value->quantization && value->quantization->blocks);
  return readable ? value : std::nullopt;
}

bool WatchedSide::runsInFloat16(InstrId instr) const {
  const Module& lowered = session_.lowered()[side_.run.entry];
  return side_.run.lowering.device.float16 && lowered.find(instr) && lowered[instr].backend &&
         (!usesHostMemory(*lowered[instr].backend) || runtime::fellBackFromDevice(lowered[instr]));
}

RunStream::RunStream(WatchedSide& watched, std::vector<Tensor> inputs, bool resetsState,
                     const std::vector<bool>& wanted, const std::stop_token& stop)
    : thread_([this, &watched, &wanted, resetsState, inputs = std::move(inputs)](const std::stop_token& ownStop) {
        try {
          const auto keep = [&](int tensor, const Tensor& value, std::span<std::byte> /*memory*/) {
            if (wanted[tensor]) offer(tensor, value, ownStop);
          };
          outputs_ = watched.run(inputs, resetsState, keep, ownStop);
        } catch (...) {
          error_ = std::current_exception();
        }
        const std::scoped_lock lock(mutex_);
        ended_ = true;
        changed_.notify_all();
      }),
      forwardStop_(stop, [this] { thread_.request_stop(); }) {}

void RunStream::offer(int tensor, const Tensor& value, const std::stop_token& stop) {
  constexpr std::size_t kMostBytesAhead = 16 << 20;
  Tensor copy{value, Bytes::copyOf(value.as<std::byte>())};
  std::unique_lock lock(mutex_);
  if (held_.emplace(tensor, std::move(copy)).second) heldBytes_ += value.data.size();
  if (awaited_ == tensor) {
    awaited_.reset();
    changed_.notify_all();
  }
  changed_.wait(lock, stop, [&] { return heldBytes_ < kMostBytesAhead || awaited_; });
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

OutputValues RunStream::finish() {
  std::unique_lock lock(mutex_);
  await(lock, -1);
  return std::move(outputs_);
}

}  // namespace passlens::engine::compare
