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

std::shared_ptr<Device> openDevice(const Adapter& adapter) {
  static std::mutex mutex;
  // Never destroyed, since the driver may be gone by the time that static objects are.
  static auto* const devices = new std::map<const Adapter*, std::shared_ptr<Device>>;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Device>& device = (*devices)[&adapter];
  if (!device || device->isLost()) device = std::make_shared<Device>(adapter);
  return device;
}

Device::Device(const Adapter& adapter) : adapter_(adapter) {
  const float priority = 1;
  const vk::DeviceQueueCreateInfo queue{
      .queueFamilyIndex = adapter.queueFamily, .queueCount = 1, .pQueuePriorities = &priority};
  const vk::PhysicalDeviceShaderFloat16Int8Features halves{.shaderFloat16 = VK_TRUE};
  const char* const halvesExtension = VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME;
  const vk::DeviceCreateInfo info{.pNext = adapter.info.float16 ? &halves : nullptr,
                                  .queueCreateInfoCount = 1,
                                  .pQueueCreateInfos = &queue,
                                  .enabledExtensionCount = adapter.info.float16 ? 1U : 0U,
                                  .ppEnabledExtensionNames = &halvesExtension};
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
}

vk::UniquePipeline Device::compile(std::string_view shader, const Constants& constants) const {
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
  return check(handle_->createComputePipelineUnique({}, {.stage = stage, .layout = pipelineLayout()}), what);
}

vk::Pipeline Device::pipeline(std::string_view shader, const Constants& constants) {
  const std::scoped_lock lock(pipelineMutex_);
  vk::UniquePipeline& pipeline = pipelines_[{shader, constants}];
  if (!pipeline) pipeline = compile(shader, constants);
  return *pipeline;
}

void Device::run(vk::CommandBuffer commands, vk::Fence fence) {
  vk::Result result = lost_ ? vk::Result::eErrorDeviceLost : handle_->resetFences(1, &fence);
  if (result == vk::Result::eSuccess) {
    const std::scoped_lock lock(queueMutex_);
    result = queue_.submit(vk::SubmitInfo{.commandBufferCount = 1, .pCommandBuffers = &commands}, fence);
  }
  if (result == vk::Result::eSuccess) result = handle_->waitForFences(fence, VK_TRUE, UINT64_MAX);
  if (result == vk::Result::eErrorDeviceLost) lost_ = true;
  check(result, "running");
}

}  // namespace passlens::runtime::vulkan
