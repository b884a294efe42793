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
  /// A command is recorded only in finish(), so that all pipelines can be compiled together.
  using Command = std::function<void(vk::CommandBuffer)>;

  void add(Command command) { commands.back().push_back(std::move(command)); }

  /// Makes all earlier writes visible to these accesses.
  void barrier(vk::PipelineStageFlags stages, vk::AccessFlags accesses) {
    add([=](vk::CommandBuffer buffer) {
      const vk::MemoryBarrier memory{.srcAccessMask = kWrites, .dstAccessMask = accesses};
      buffer.pipelineBarrier(kStages, stages, {}, memory, {}, {});
    });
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
  vk::UniqueCommandPool commandPool;
  std::set<PipelineKey> pipelines;
  std::vector<std::vector<Command>> commands;  ///< For each submission.
  std::vector<Submission> submissions;
};

Program::Program(std::shared_ptr<Device> device)
    : device_(std::move(device)),
      temporaries_(device_, Placement::Device),
      uploads_(device_, Placement::Upload),
      downloads_(device_, Placement::Download),
      unused_(temporary(kQuadBytes)),
      handles_(std::make_unique<Handles>()) {
  startSubmission();
}

Program::~Program() = default;

void Program::startSubmission() {
  handles_->commands.emplace_back();
  work_ = 0;
  barrier();  // Earlier submissions may have written what this one reads.
}

Program::Use Program::useOf(const Region& region) {
  return {region.allocation,
          {static_cast<std::int64_t>(region.offset), static_cast<std::int64_t>(region.offset + region.size)}};
}

void Program::barrier() {
  handles_->barrier(kStages, kReads | kWrites);
  reads_.clear();
  writes_.clear();
}

void Program::barrierIfNeeded(std::span<const Use> reads, const Use& written) {
  const auto overlapsAny = [](const std::vector<Use>& earlier, const Use& use) {
    return std::ranges::any_of(earlier, [&](const Use& other) {
      return other.allocation == use.allocation && other.bytes.meets(use.bytes) &&
             (!other.stripes || !use.stripes || other.stripes->meets(*use.stripes));
    });
  };
  if (writes_.size() >= kMostCommandsBetweenBarriers || overlapsAny(reads_, written) || overlapsAny(writes_, written) ||
      std::ranges::any_of(reads, [&](const Use& read) { return overlapsAny(writes_, read); })) {
    barrier();
  }
  reads_.insert(reads_.end(), reads.begin(), reads.end());
  writes_.push_back(written);
}

void Program::copy(const Region& from, const Region& into) {
  if (from.size == 0) return;
  barrierIfNeeded(std::array{useOf(from)}, useOf(into));
  work_ += static_cast<std::int64_t>(from.size) / 4 * kElementWork;
  handles_->add([=](vk::CommandBuffer buffer) {
    buffer.copyBuffer(*from.allocation->buffer, *into.allocation->buffer,
                      vk::BufferCopy{from.offset, into.offset, from.size});
  });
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
  barrierIfNeeded({}, useOf(words));
  handles_->add(
      [=](vk::CommandBuffer buffer) { buffer.fillBuffer(*words.allocation->buffer, words.offset, words.size, 0); });
}

void Program::dispatch(const Dispatch& dispatch, const std::array<Region, kBindings>& regions, std::int64_t workLimit) {
  const Adapter& adapter = device_->adapter();
  PushConstants push{{}, 0, dispatch.arguments};
  std::array<Region, kBindings> bound;
  std::array<Use, kBindings> uses{};
  for (std::size_t i = 0; i < kBindings; ++i) {
    const auto [allocation, offset, size, mapped] = regions[i];
    if (offset % kQuadBytes != 0) unsupported("it is not lowered: an operand does not start at a multiple of 16 bytes");
    if (size > adapter.traits.operandBytes) unsupported("a shader cannot address {}", sizeText(size));
    // A binding must be aligned, so it may start before its operand. The shader is told how much to skip.
    const std::uint64_t before = offset % adapter.limits.minStorageBufferOffsetAlignment;
    bound[i] = {allocation, offset - before, alignUp(before + size, kQuadBytes)};
    push.starts[i] = static_cast<std::int32_t>(before / kQuadBytes);
    // The validation layer takes a shader to touch all that is bound.
    uses[i] = useOf(adapter.validated ? bound[i] : bound[i].slice(before, bound[i].size - before));
  }
  uses[Out].stripes = dispatch.written;
  if (auto& stripes = uses[Out].stripes) {
    stripes->first += static_cast<std::int64_t>(regions[Out].offset);
    stripes->end += static_cast<std::int64_t>(regions[Out].offset);
  }

  const PipelineKey* const key =
      &*handles_->pipelines
            .emplace(fmt::format("{}{}", dispatch.shader, dispatch.storesNarrow ? "_narrow" : ""), dispatch.constants)
            .first;
  const vk::DescriptorSet set = handles_->makeDescriptorSet(*device_, bound);
  const std::int64_t workPerGroup = dispatch.work / dispatch.groups + 1;
  const std::int64_t mostGroups =
      std::clamp<std::int64_t>(workLimit / workPerGroup, 1, adapter.limits.maxComputeWorkGroupCount[0]);
  // Pieces of equal size, so that none is too small to fill the device.
  const std::int64_t pieces = (dispatch.groups - 1) / mostGroups + 1;
  for (std::int64_t piece = 0; piece < pieces; ++piece) {
    push.firstGroup = static_cast<std::int32_t>(dispatch.groups * piece / pieces);
    const std::int64_t groups = dispatch.groups * (piece + 1) / pieces - push.firstGroup;
    if (work_ > 0 && work_ + groups * workPerGroup > workLimit) startSubmission();
    work_ += groups * workPerGroup;
    // The pieces of a dispatch do not depend on each other.
    if (piece == 0 || writes_.empty()) barrierIfNeeded(std::span(uses).first(Out), uses[Out]);
    handles_->add([this, key, set, push, groups](vk::CommandBuffer buffer) {
      constexpr auto kCompute = vk::PipelineBindPoint::eCompute;
      buffer.bindPipeline(kCompute, device_->pipeline(*key));
      buffer.bindDescriptorSets(kCompute, device_->pipelineLayout(), 0, set, {});
      buffer.pushConstants(device_->pipelineLayout(), vk::ShaderStageFlagBits::eCompute, 0, sizeof(push), &push);
      buffer.dispatch(groups, 1, 1);
    });
  }
}

Region Program::regionFor(const Source& source, const std::function<Region(const Source&)>& find,
                          const std::string& context) {
  if (source.kind == Source::Kind::None) return unused_;
  if (source.kind == Source::Kind::Fault) {
    const Region word = downloads_.allocate(4);
    faults_.push_back({word.mapped, context.empty() ? context : context + ": "});
    return word;
  }
  const Region whole = source.kind == Source::Kind::Scratch ? scratch_ : find(source);
  return source.bytes ? whole.slice(source.firstByte, *source.bytes) : whole;
}

void Program::add(const Plan& plan, const std::function<Region(const Source&)>& find, const std::string& context) {
  if (plan.scratchBytes > scratch_.size) scratch_ = temporary(std::max(plan.scratchBytes, 2 * scratch_.size));
  for (const Dispatch& step : plan.dispatches) {
    std::array<Region, kBindings> regions;
    std::ranges::transform(step.sources, regions.begin(),
                           [&](const Source& source) { return regionFor(source, find, context); });
    dispatch(step, regions, plan.workPerSubmission);
  }
}

void Program::startTimer() {
  barrier();
  stopTimer();  // Both ends of an interval are the same kind of timestamp.
}

void Program::stopTimer() {
  handles_->add([this, query = timestampCount_++](vk::CommandBuffer buffer) {
    if (handles_->timestamps) buffer.writeTimestamp(Stage::eBottomOfPipe, *handles_->timestamps, query);
  });
}

void Program::finish(const std::stop_token& stop) {
  if (finished_) return;
  device_->compile(handles_->pipelines, stop);
  const vk::Device handle = device_->handle();
  handles_->barrier(Stage::eHost, Access::eHostRead);
  handles_->submissions.clear();
  handles_->commandPool = check(handle.createCommandPoolUnique({.queueFamilyIndex = device_->adapter().queueFamily}));
  if (timestampCount_ > 0 && device_->adapter().timestampBits > 0) {
    handles_->timestamps =
        check(handle.createQueryPoolUnique({.queryType = vk::QueryType::eTimestamp, .queryCount = timestampCount_}));
  }
  for (const std::vector<Handles::Command>& commands : handles_->commands) {
    const vk::CommandBufferAllocateInfo info{.commandPool = *handles_->commandPool, .commandBufferCount = 1};
    vk::CommandBuffer buffer;
    check(handle.allocateCommandBuffers(&info, &buffer), "recording");
    check(buffer.begin(vk::CommandBufferBeginInfo{}), "recording");
    if (handles_->timestamps && handles_->submissions.empty())
      buffer.resetQueryPool(*handles_->timestamps, 0, timestampCount_);
    for (const Handles::Command& command : commands) command(buffer);
    check(buffer.end(), "recording");
    handles_->submissions.push_back({buffer, check(handle.createFenceUnique({}))});
  }
  handles_->commands.clear();
  finished_ = true;
}

void Program::run(const std::stop_token& stop) {
  finish(stop);
  for (const Fault& fault : faults_) *fault.word = std::byte{0};
  device_->run(handles_->submissions, stop);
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
