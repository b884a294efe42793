#include "runtime/backends/vulkan/device/Device.h"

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

std::shared_ptr<Device> Device::open(const Adapter& adapter) {
  static std::mutex mutex;
  // Never destroyed, as the instance is not.
  static auto* const devices = new std::map<const Adapter*, std::shared_ptr<Device>>;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Device>& device = (*devices)[&adapter];
  if (!device || device->lost_) device = std::make_shared<Device>(adapter);
  return device;
}

Device::Device(const Adapter& adapter) : adapter_(adapter) {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, adapter.queueFamily, 1, &priority};
  const VkPhysicalDeviceShaderFloat16Int8Features halves{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
                                                         nullptr, VK_TRUE};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = adapter.info.float16 ? &halves : nullptr,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<std::uint32_t>(adapter.extensions.size()),
                                .ppEnabledExtensionNames = adapter.extensions.data()};
  VkDevice device = nullptr;
  check(vk().CreateDevice(adapter.handle, &info, nullptr, &device), "opening " + adapter.info.name);
  handle_ = {device, [](VkDevice handle) { vk().DestroyDevice(handle, nullptr); }};
  vk().GetDeviceQueue(device, adapter.queueFamily, 0, &queue_);

  std::array<VkDescriptorSetLayoutBinding, kBindings> bindings{};
  for (std::uint32_t i = 0; i < kBindings; ++i)
    bindings[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  setLayout_ = create(vk().CreateDescriptorSetLayout, vk().DestroyDescriptorSetLayout,
                      {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, kBindings, bindings.data()});
  VkDescriptorSetLayout layout = setLayout();
  const VkPushConstantRange push{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Push)};
  pipelineLayout_ = create(vk().CreatePipelineLayout, vk().DestroyPipelineLayout,
                           {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &layout, 1, &push});
}

Owned<VkPipeline> Device::compile(std::string_view shader, const Constants& constants) const {
  const std::span<const std::uint32_t> code = shaderNamed(shader).code;
  const std::string what = fmt::format("compiling the shader {}", shader);
  const Owned<VkShaderModule> module =
      create(vk().CreateShaderModule, vk().DestroyShaderModule,
             {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, code.size_bytes(), code.data()}, what);

  const std::map<std::string_view, std::uint32_t> ids = constantIdsOf(code);
  std::vector<std::int32_t> values;
  std::vector<VkSpecializationMapEntry> entries;
  const auto set = [&](std::uint32_t id, std::int32_t value) {
    entries.push_back({id, static_cast<std::uint32_t>(values.size() * sizeof(value)), sizeof(value)});
    values.push_back(value);
  };
  for (const auto& [name, value] : constants) set(ids.at(name), value);
  const VkSpecializationInfo specialisation{static_cast<std::uint32_t>(entries.size()), entries.data(),
                                            values.size() * sizeof(values[0]), values.data()};
  const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0,
                                                   VK_SHADER_STAGE_COMPUTE_BIT, module.get(), "main", &specialisation},
                                         .layout = pipelineLayout()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(vk().CreateComputePipelines(handle(), VK_NULL_HANDLE, 1, &info, nullptr, &pipeline), what);
  return own(pipeline, vk().DestroyPipeline);
}

VkPipeline Device::pipeline(std::string_view shader, const Constants& constants) {
  const std::scoped_lock lock(pipelineMutex_);
  Owned<VkPipeline>& pipeline = pipelines_[{shader, constants}];
  if (!pipeline) pipeline = compile(shader, constants);
  return pipeline.get();
}

void Device::run(VkCommandBuffer commands, VkFence fence) {
  const VkSubmitInfo submission{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  VkResult result = lost_ ? VK_ERROR_DEVICE_LOST : vk().ResetFences(handle(), 1, &fence);
  if (result == VK_SUCCESS) {
    const std::scoped_lock lock(queueMutex_);
    result = vk().QueueSubmit(queue_, 1, &submission, fence);
  }
  if (result == VK_SUCCESS) result = vk().WaitForFences(handle(), 1, &fence, VK_TRUE, UINT64_MAX);
  if (result == VK_ERROR_DEVICE_LOST) lost_ = true;
  check(result, "running");
}

}  // namespace passlens::runtime::vulkan
