#include "runtime/backends/vulkan/device/Device.h"

#include <future>
#include <thread>
#include <utility>

#include "core/support/Error.h"
#include "runtime/backends/vulkan/EmbeddedShaders.h"

namespace passlens::runtime::vulkan {
namespace {

/// The numbers of a SPIR-V module's specialization constants, by name.
std::map<std::string_view, std::uint32_t> constantIdsOf(std::span<const std::uint32_t> code) {
  constexpr std::size_t kHeaderWords = 5;
  constexpr std::uint32_t kOpName = 5;
  constexpr std::uint32_t kOpDecorate = 71;
  constexpr std::uint32_t kSpecId = 1;
  std::map<std::uint32_t, std::string_view> names;
  std::map<std::string_view, std::uint32_t> ids;
  for (code = code.subspan(kHeaderWords); !code.empty(); code = code.subspan(code[0] >> 16)) {
    const std::uint32_t opcode = code[0] & 0xFFFF;
    if (opcode == kOpName) names[code[1]] = reinterpret_cast<const char*>(&code[2]);
    if (opcode == kOpDecorate && code[2] == kSpecId && names.contains(code[1])) ids[names[code[1]]] = code[3];
  }
  return ids;
}

}  // namespace

std::shared_ptr<Device> openDevice(const Adapter& adapter) {
  static std::mutex mutex;
  // Never destroyed, since the driver may be gone by the time that static objects are.
  static auto* const devices = new std::map<const Adapter*, std::shared_ptr<Device>>;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Device>& device = (*devices)[&adapter];
  if (!device || device->isLost()) device = std::make_shared<Device>(adapter);
  return device;
}

void savePipelines(Device& device) { device.savePipelines(); }

Device::Device(const Adapter& adapter) : adapter_(adapter), file_(adapter.identity) {
  const float priority = 1;
  const vk::DeviceQueueCreateInfo queue{
      .queueFamilyIndex = adapter.queueFamily, .queueCount = 1, .pQueuePriorities = &priority};
  vk::PhysicalDevice16BitStorageFeatures shorts{.storageBuffer16BitAccess = adapter.traits.storesNarrow};
  vk::PhysicalDevice8BitStorageFeatures bytes{.storageBuffer8BitAccess = VK_TRUE};
  vk::PhysicalDeviceShaderIntegerDotProductFeatures dot{.shaderIntegerDotProduct = VK_TRUE};
  std::vector<const char*> extensions;
  const auto enable = [&](auto& feature, const char* extension) {
    feature.pNext = std::exchange(shorts.pNext, &feature);
    extensions.push_back(extension);
  };
  if (adapter.traits.storesNarrow) enable(bytes, VK_KHR_8BIT_STORAGE_EXTENSION_NAME);
  if (adapter.traits.hasPackedDot) enable(dot, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
  const vk::DeviceCreateInfo info{.pNext = &shorts,
                                  .queueCreateInfoCount = 1,
                                  .pQueueCreateInfos = &queue,
                                  .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
                                  .ppEnabledExtensionNames = extensions.data()};
  handle_ = check(adapter.handle.createDeviceUnique(info), "opening " + adapter.info.name);
  queue_ = handle_->getQueue(adapter.queueFamily, 0);

  std::array<vk::DescriptorSetLayoutBinding, kBindings> bindings;
  for (std::uint32_t i = 0; i < kBindings; ++i)
    bindings[i] = {i, vk::DescriptorType::eStorageBuffer, 1, vk::ShaderStageFlagBits::eCompute};
  setLayout_ =
      check(handle_->createDescriptorSetLayoutUnique({.bindingCount = kBindings, .pBindings = bindings.data()}));
  const vk::PushConstantRange push{vk::ShaderStageFlagBits::eCompute, 0, sizeof(PushConstants)};
  pipelineLayout_ = check(handle_->createPipelineLayoutUnique(
      {.setLayoutCount = 1, .pSetLayouts = &setLayout(), .pushConstantRangeCount = 1, .pPushConstantRanges = &push}));

  const std::string saved = file_.load();
  savedBytes_ = saved.size();
  auto cache = handle_->createPipelineCacheUnique(
      {.initialDataSize = saved.size(), .pInitialData = saved.empty() ? nullptr : saved.data()});
  if (cache.result == vk::Result::eSuccess) {
    cache_ = std::move(cache.value);
  } else {
    cache.value.release();
    cache_ = check(handle_->createPipelineCacheUnique({}));
  }
}

vk::UniquePipeline Device::compileOne(const PipelineKey& key) const {
  const auto& [shader, constants] = key;
  const std::span<const std::uint32_t> code = shaderNamed(shader).code;
  const std::string what = fmt::format("compiling the shader {}", shader);
  const vk::UniqueShaderModule module =
      check(handle_->createShaderModuleUnique({.codeSize = code.size_bytes(), .pCode = code.data()}), what);

  const std::map<std::string_view, std::uint32_t> ids = constantIdsOf(code);
  std::vector<std::int32_t> values;
  std::vector<vk::SpecializationMapEntry> entries;
  for (const auto& [name, value] : constants) {
    entries.push_back({ids.at(name), static_cast<std::uint32_t>(values.size() * sizeof(value)), sizeof(value)});
    values.push_back(value);
  }
  const vk::SpecializationInfo specialisation{static_cast<std::uint32_t>(entries.size()), entries.data(),
                                              values.size() * sizeof(values[0]), values.data()};
  const vk::PipelineShaderStageCreateInfo stage{.stage = vk::ShaderStageFlagBits::eCompute,
                                                .module = *module,
                                                .pName = "main",
                                                .pSpecializationInfo = &specialisation};
  return check(handle_->createComputePipelineUnique(*cache_, {.stage = stage, .layout = pipelineLayout()}), what);
}

void Device::compile(const std::set<PipelineKey>& keys, const std::stop_token& stop) {
  const std::scoped_lock lock(pipelineMutex_);
  std::vector<std::pair<const PipelineKey*, vk::UniquePipeline*>> missing;
  for (const PipelineKey& key : keys) {
    if (vk::UniquePipeline& pipeline = pipelines_[key]; !pipeline) missing.emplace_back(&key, &pipeline);
  }
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < missing.size(); i = next++) {
      throwIfStopped(stop);
      *missing[i].second = compileOne(*missing[i].first);
    }
  };
  std::vector<std::future<void>> workers;
  while (workers.size() + 1 < std::min<std::size_t>(missing.size(), std::thread::hardware_concurrency()))
    workers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (std::future<void>& worker : workers) worker.get();
}

vk::Pipeline Device::pipeline(const PipelineKey& key) {
  const std::scoped_lock lock(pipelineMutex_);
  return *pipelines_.at(key);
}

void Device::savePipelines() {
  const std::scoped_lock lock(pipelineMutex_);
  std::size_t size = 0;
  if (handle_->getPipelineCacheData(*cache_, &size, nullptr) != vk::Result::eSuccess || size == savedBytes_) return;
  savedBytes_ = size;
  std::string data(size, 0);
  if (handle_->getPipelineCacheData(*cache_, &size, data.data()) == vk::Result::eSuccess)
    file_.save({data.data(), size});
}

vk::Result Device::submit(const Submission& submission) {
  const vk::Result result = lost_ ? vk::Result::eErrorDeviceLost : handle_->resetFences(1, &*submission.fence);
  if (result != vk::Result::eSuccess) return result;
  const std::scoped_lock lock(queueMutex_);
  return queue_.submit(vk::SubmitInfo{.commandBufferCount = 1, .pCommandBuffers = &submission.commands},
                       *submission.fence);
}

void Device::run(std::span<const Submission> submissions, const std::stop_token& stop) {
  // One runs while the next waits in the queue, so the device is never idle, and little is left to finish after a stop.
  constexpr std::size_t kInFlight = 2;
  vk::Result failure = vk::Result::eSuccess;
  const auto succeeds = [&](vk::Result result) {
    if (result == vk::Result::eErrorDeviceLost) lost_ = true;
    if (failure == vk::Result::eSuccess) failure = result;
    return result == vk::Result::eSuccess;
  };
  std::size_t submitted = 0;
  for (std::size_t finished = 0;; ++finished) {
    while (submitted < std::min(submissions.size(), finished + kInFlight) && failure == vk::Result::eSuccess &&
           !stop.stop_requested() && succeeds(submit(submissions[submitted])))
      ++submitted;
    if (finished == submitted) break;
    succeeds(handle_->waitForFences(*submissions[finished].fence, VK_TRUE, UINT64_MAX));
  }
  check(failure, "running");
  throwIfStopped(stop);
}

}  // namespace passlens::runtime::vulkan
