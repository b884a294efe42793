#include "runtime/backends/vulkan/device/Program.h"

#include <algorithm>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "runtime/backends/vulkan/device/Device.h"

namespace passlens::runtime::vulkan {
namespace {

using Stage = vk::PipelineStageFlagBits;
using Access = vk::AccessFlagBits;

constexpr vk::PipelineStageFlags kStages = Stage::eComputeShader | Stage::eTransfer;
constexpr vk::AccessFlags kWrites = Access::eShaderWrite | Access::eTransferWrite;
constexpr vk::AccessFlags kReads = Access::eShaderRead | Access::eTransferRead;
constexpr std::uint32_t kSetsPerPool = 128;
constexpr std::size_t kMostCommandsBetweenBarriers = 64;  // Keeps the search for dependencies short.
constexpr std::uint64_t kQuadBytes = 16;

}  // namespace

struct Program::Handles {
  /// Makes all earlier writes visible to these accesses.
  void barrier(vk::PipelineStageFlags stages, vk::AccessFlags accesses) const {
    const vk::MemoryBarrier memory{.srcAccessMask = kWrites, .dstAccessMask = accesses};
    commands.pipelineBarrier(kStages, stages, {}, memory, {}, {});
  }

  vk::DescriptorSet makeDescriptorSet(const Device& device, const std::array<Region, kBindings>& regions) {
    constexpr auto kType = vk::DescriptorType::eStorageBuffer;
    if (descriptorSets++ % kSetsPerPool == 0) {
      const vk::DescriptorPoolSize size{kType, kSetsPerPool * kBindings};
      descriptorPools.push_back(check(device.handle().createDescriptorPoolUnique(
          {.maxSets = kSetsPerPool, .poolSizeCount = 1, .pPoolSizes = &size})));
    }
    const vk::DescriptorSetAllocateInfo info{
        .descriptorPool = *descriptorPools.back(), .descriptorSetCount = 1, .pSetLayouts = &device.setLayout()};
    vk::DescriptorSet set;
    check(device.handle().allocateDescriptorSets(&info, &set), "recording");
    for (std::uint32_t i = 0; i < kBindings; ++i) {
      const vk::DescriptorBufferInfo buffer{*regions[i].allocation->buffer, regions[i].offset, regions[i].size};
      const vk::WriteDescriptorSet write{
          .dstSet = set, .dstBinding = i, .descriptorCount = 1, .descriptorType = kType, .pBufferInfo = &buffer};
      device.handle().updateDescriptorSets(write, {});
    }
    return set;
  }

  std::vector<vk::UniqueDescriptorPool> descriptorPools;
  std::size_t descriptorSets = 0;
  vk::UniqueQueryPool timestamps;
  vk::UniqueFence fence;
  vk::UniqueCommandPool commandPool;
  vk::CommandBuffer commands;
};

Program::Program(std::shared_ptr<Device> device, std::uint32_t timers)
    : device_(std::move(device)),
      temporaries_(device_, Placement::Device),
      uploads_(device_, Placement::Upload),
      downloads_(device_, Placement::Download),
      unused_(temporary(kQuadBytes)),
      handles_(std::make_unique<Handles>()) {
  const vk::Device handle = device_->handle();
  handles_->fence = check(handle.createFenceUnique({}));
  handles_->commandPool = check(handle.createCommandPoolUnique({.queueFamilyIndex = device_->adapter().queueFamily}));
  const vk::CommandBufferAllocateInfo info{.commandPool = *handles_->commandPool, .commandBufferCount = 1};
  check(handle.allocateCommandBuffers(&info, &handles_->commands), "recording");
  check(handles_->commands.begin(vk::CommandBufferBeginInfo{}), "recording");
  if (timers > 0 && device_->adapter().timestampBits > 0) {
    handles_->timestamps =
        check(handle.createQueryPoolUnique({.queryType = vk::QueryType::eTimestamp, .queryCount = 2 * timers}));
    handles_->commands.resetQueryPool(*handles_->timestamps, 0, 2 * timers);
  }
  barrier();  // Earlier submissions may have written what this one reads.
}

Program::~Program() = default;

void Program::barrier() {
  handles_->barrier(kStages, kReads | kWrites);
  reads_.clear();
  writes_.clear();
}

void Program::barrierIfNeeded(std::span<const Region> reads, const Region& written) {
  const auto overlapsAny = [](const std::vector<Region>& earlier, const Region& region) {
    return std::ranges::any_of(earlier, [&](const Region& other) { return other.overlaps(region); });
  };
  if (writes_.size() >= kMostCommandsBetweenBarriers || overlapsAny(reads_, written) || overlapsAny(writes_, written) ||
      std::ranges::any_of(reads, [&](const Region& read) { return overlapsAny(writes_, read); })) {
    barrier();
  }
  reads_.insert(reads_.end(), reads.begin(), reads.end());
  writes_.push_back(written);
}

void Program::copy(const Region& from, const Region& into) {
  if (from.size == 0) return;
  barrierIfNeeded({&from, 1}, into);
  const vk::BufferCopy span{from.offset, into.offset, from.size};
  handles_->commands.copyBuffer(*from.allocation->buffer, *into.allocation->buffer, span);
}

std::span<std::byte> Program::upload(const Region& into) {
  const Region staging = uploads_.allocate(into.size);
  copy(staging, into);
  return staging.bytes();
}

std::span<std::byte> Program::download(const Region& from) {
  const Region staging = downloads_.allocate(from.size);
  copy(from, staging);
  return staging.bytes();
}

void Program::clear(const Region& region) {
  if (region.size == 0) return;
  const Region words = region.slice(0, alignUp(region.size, 4));
  barrierIfNeeded({}, words);
  handles_->commands.fillBuffer(*words.allocation->buffer, words.offset, words.size, 0);
}

void Program::dispatch(const Dispatch& dispatch, const std::array<Region, kBindings>& regions) {
  PushConstants push{{}, dispatch.arguments};
  std::array<Region, kBindings> bound;
  for (std::size_t i = 0; i < kBindings; ++i) {
    const auto [allocation, offset, size, mapped] = regions[i];
    if (offset % kQuadBytes != 0) unsupported("it is not lowered: an operand does not start at a multiple of 16 bytes");
    if (size > device_->adapter().traits.operandBytes) unsupported("a shader cannot address {}", sizeText(size));
    // A binding must be aligned, so it may start before its operand. The shader is told how much to skip.
    const std::uint64_t before = offset % kBindingAlignment;
    bound[i] = {allocation, offset - before, alignUp(before + size, kQuadBytes)};
    push.starts[i] = static_cast<std::int32_t>(before / kQuadBytes);
  }
  barrierIfNeeded(std::span(bound).first(Out), bound[Out]);

  constexpr auto kCompute = vk::PipelineBindPoint::eCompute;
  const vk::CommandBuffer commands = handles_->commands;
  const vk::PipelineLayout layout = device_->pipelineLayout();
  commands.bindPipeline(kCompute, device_->pipeline(dispatch.shader, dispatch.constants));
  commands.bindDescriptorSets(kCompute, layout, 0, handles_->makeDescriptorSet(*device_, bound), {});
  commands.pushConstants(layout, vk::ShaderStageFlagBits::eCompute, 0, sizeof(push), &push);
  // Workgroups that exceed the device's limit for one dimension are spread over two.
  const std::int64_t rows = (dispatch.groups - 1) / device_->adapter().limits.maxComputeWorkGroupCount[0] + 1;
  commands.dispatch((dispatch.groups + rows - 1) / rows, rows, 1);
}

void Program::add(const Plan& plan, const std::function<Region(const Source&)>& find, const std::string& context) {
  for (const Dispatch& step : plan.dispatches) {
    std::array<Region, kBindings> regions;
    std::ranges::transform(step.sources, regions.begin(), [&](const Source& source) {
      if (source.kind == Source::Kind::None) return unused_;
      if (source.kind != Source::Kind::Fault) return find(source);
      const Region word = downloads_.allocate(4);
      faults_.push_back({word.mapped, context.empty() ? context : context + ": "});
      return word;
    });
    dispatch(step, regions);
  }
}

void Program::startTimer() {
  barrier();
  stopTimer();  // Both ends of an interval are the same kind of timestamp.
}

void Program::stopTimer() {
  if (handles_->timestamps)
    handles_->commands.writeTimestamp(Stage::eBottomOfPipe, *handles_->timestamps, timestampCount_);
  ++timestampCount_;
}

void Program::run() {
  if (recording_) {
    handles_->barrier(Stage::eHost, Access::eHostRead);
    check(handles_->commands.end(), "recording");
    recording_ = false;
  }
  for (const Fault& fault : faults_) *fault.word = std::byte{0};
  device_->run(handles_->commands, *handles_->fence);
  for (const Fault& fault : faults_) require(*fault.word == std::byte{0}, "{}an index is out of range", fault.context);
}

std::vector<Program::Interval> Program::intervals() const {
  std::vector<std::uint64_t> ticks(timestampCount_);
  const Adapter& adapter = device_->adapter();
  if (handles_->timestamps) {
    constexpr auto kFlags = vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait;
    check(device_->handle().getQueryPoolResults(*handles_->timestamps, 0, timestampCount_,
                                                std::span(ticks).size_bytes(), ticks.data(), sizeof(ticks[0]), kFlags),
          "reading its clock");
  }
  const std::uint64_t mask = adapter.timestampBits < 64 ? (std::uint64_t{1} << adapter.timestampBits) - 1 : UINT64_MAX;
  const auto between = [&](std::size_t first, std::size_t last) {
    return 1e-9 * adapter.limits.timestampPeriod * static_cast<double>((ticks[last] - ticks[first]) & mask);
  };
  std::vector<Interval> intervals;
  for (std::size_t i = 0; i < ticks.size(); i += 2) intervals.push_back({between(0, i), between(i, i + 1)});
  return intervals;
}

}  // namespace passlens::runtime::vulkan
