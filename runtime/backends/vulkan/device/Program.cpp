#include "runtime/backends/vulkan/device/Program.h"

#include <algorithm>

#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::runtime::vulkan {
namespace {

constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
constexpr std::uint32_t kSetsPerPool = 128;
constexpr std::size_t kMostOverlapping = 64;
constexpr std::uint64_t kQuadBytes = 16;

}  // namespace

Program::Program(std::shared_ptr<Device> device, std::uint32_t timers)
    : device_(std::move(device)),
      temporaries_(device_, Placement::Device),
      uploads_(device_, Placement::Upload),
      downloads_(device_, Placement::Download),
      unused_(temporary(kQuadBytes)),
      fence_(device_->create(vk().CreateFence, vk().DestroyFence, {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO})),
      commandPool_(
          device_->create(vk().CreateCommandPool, vk().DestroyCommandPool,
                          {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, device_->adapter().queueFamily})) {
  const VkCommandBufferAllocateInfo allocation{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                               commandPool_.get(), VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  check(vk().AllocateCommandBuffers(device_->handle(), &allocation, &commands_), "recording");
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vk().BeginCommandBuffer(commands_, &begin), "recording");
  if (timers > 0 && device_->adapter().timestampBits > 0) {
    timestamps_ =
        device_->create(vk().CreateQueryPool, vk().DestroyQueryPool,
                        {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0, VK_QUERY_TYPE_TIMESTAMP, 2 * timers});
    vk().CmdResetQueryPool(commands_, timestamps_.get(), 0, 2 * timers);
  }
  barrier();  // With whatever was submitted before.
}

void Program::barrier(VkPipelineStageFlags stages, VkAccessFlags accesses) {
  const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, accesses};
  vk().CmdPipelineBarrier(commands_, kStages, stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void Program::barrier() {
  barrier(kStages, kReads | kWrites);
  reads_.clear();
  writes_.clear();
}

void Program::access(std::span<const Region> reads, const Region& written) {
  const auto isAmong = [](const std::vector<Region>& earlier, const Region& region) {
    return std::ranges::any_of(earlier, [&](const Region& other) { return other.overlaps(region); });
  };
  if (writes_.size() >= kMostOverlapping || isAmong(reads_, written) || isAmong(writes_, written) ||
      std::ranges::any_of(reads, [&](const Region& read) { return isAmong(writes_, read); })) {
    barrier();
  }
  reads_.insert(reads_.end(), reads.begin(), reads.end());
  writes_.push_back(written);
}

void Program::copy(const Region& from, const Region& into) {
  if (from.size == 0) return;
  access({&from, 1}, into);
  const VkBufferCopy span{from.offset, into.offset, from.size};
  vk().CmdCopyBuffer(commands_, from.buffer, into.buffer, 1, &span);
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
  access({}, words);
  vk().CmdFillBuffer(commands_, words.buffer, words.offset, words.size, 0);
}

VkDescriptorSet Program::describe(const std::array<Region, kBindings>& regions) {
  if (descriptorSets_++ % kSetsPerPool == 0) {
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, kSetsPerPool * kBindings};
    descriptorPools_.push_back(
        device_->create(vk().CreateDescriptorPool, vk().DestroyDescriptorPool,
                        {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, kSetsPerPool, 1, &size}));
  }
  VkDescriptorSetLayout layout = device_->setLayout();
  const VkDescriptorSetAllocateInfo allocation{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                               descriptorPools_.back().get(), 1, &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(vk().AllocateDescriptorSets(device_->handle(), &allocation, &set), "recording");

  std::array<VkDescriptorBufferInfo, kBindings> buffers{};
  std::array<VkWriteDescriptorSet, kBindings> writes{};
  for (std::uint32_t i = 0; i < kBindings; ++i) {
    buffers[i] = {regions[i].buffer, regions[i].offset, regions[i].size};
    writes[i] = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set,        i, 0, 1,
                 VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,      nullptr, &buffers[i]};
  }
  vk().UpdateDescriptorSets(device_->handle(), kBindings, writes.data(), 0, nullptr);
  return set;
}

void Program::dispatch(const Dispatch& dispatch, const std::array<Region, kBindings>& regions) {
  Push push{{}, dispatch.arguments};
  std::array<Region, kBindings> bound;
  for (std::size_t i = 0; i < kBindings; ++i) {
    const auto [buffer, offset, size, mapped] = regions[i];
    if (offset % kQuadBytes != 0) unsupported("it is not lowered: an operand does not start at a multiple of 16 bytes");
    if (size > device_->adapter().traits.operandBytes) unsupported("a shader cannot address {}", sizeText(size));
    const std::uint64_t before = offset % kBindingAlignment;
    bound[i] = {buffer, offset - before, alignUp(before + size, kQuadBytes)};
    push.starts[i] = static_cast<std::int32_t>(before / kQuadBytes);
  }
  access(std::span(bound).first(Out), bound[Out]);

  VkDescriptorSet set = describe(bound);
  VkPipelineLayout layout = device_->pipelineLayout();
  vk().CmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE,
                       device_->pipeline(dispatch.shader, dispatch.constants));
  vk().CmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, nullptr);
  vk().CmdPushConstants(commands_, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(push), &push);
  const std::int64_t rows = (dispatch.groups - 1) / device_->adapter().limits.maxComputeWorkGroupCount[0] + 1;
  vk().CmdDispatch(commands_, (dispatch.groups + rows - 1) / rows, rows, 1);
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
  stopTimer();
}

void Program::stopTimer() {
  if (timestamps_)
    vk().CmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(), timestampCount_);
  ++timestampCount_;
}

void Program::run() {
  if (recording_) {
    barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    check(vk().EndCommandBuffer(commands_), "recording");
    recording_ = false;
  }
  for (const Fault& fault : faults_) *fault.word = std::byte{0};
  device_->run(commands_, fence_.get());
  for (const Fault& fault : faults_) require(*fault.word == std::byte{0}, "{}an index is out of range", fault.context);
}

std::vector<Program::Interval> Program::intervals() const {
  std::vector<std::uint64_t> ticks(timestampCount_);
  const Adapter& adapter = device_->adapter();
  if (timestamps_) {
    check(vk().GetQueryPoolResults(device_->handle(), timestamps_.get(), 0, timestampCount_,
                                   std::span(ticks).size_bytes(), ticks.data(), sizeof(ticks[0]),
                                   VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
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
