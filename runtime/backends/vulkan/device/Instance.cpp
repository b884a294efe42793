// Loads Vulkan, makes the process's one instance and lists its devices.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>

#include <dlfcn.h>

#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "runtime/backends/vulkan/Plan.h"
#include "runtime/backends/vulkan/device/Api.h"
#include "runtime/backends/vulkan/device/DriverFunctions.h"

VULKAN_HPP_DEFAULT_DISPATCH_LOADER_DYNAMIC_STORAGE

namespace passlens::runtime::vulkan {
namespace {

struct DeviceType {
  vk::PhysicalDeviceType code;
  std::string_view name;
  int typicalUnits;  ///< The compute units to assume where the driver does not report them.
};
/// In order of preference.
constexpr std::array kDeviceTypes{DeviceType{vk::PhysicalDeviceType::eDiscreteGpu, "discrete", 48},
                                  DeviceType{vk::PhysicalDeviceType::eIntegratedGpu, "integrated", 8},
                                  DeviceType{vk::PhysicalDeviceType::eVirtualGpu, "virtual", 32},
                                  DeviceType{vk::PhysicalDeviceType::eOther, "other", 8},
                                  DeviceType{vk::PhysicalDeviceType::eCpu, "software", 2}};

/// A family without graphics comes first, so that a long run does not hold up the desktop, unless it cannot be timed.
int meritOf(const vk::QueueFamilyProperties& family) {
  if (!(family.queueFlags & vk::QueueFlagBits::eCompute)) return 0;
  return 1 + (family.timestampValidBits > 0 ? 2 : 0) + (family.queueFlags & vk::QueueFlagBits::eGraphics ? 0 : 1);
}

/// Nothing if the device is of another type, or cannot run the shaders.
std::optional<Adapter> adapterOf(vk::PhysicalDevice handle, const DeviceType& type) {
  const vk::PhysicalDeviceProperties basics = handle.getProperties();
  const auto families = handle.getQueueFamilyProperties();
  const auto family = std::ranges::max_element(families, {}, meritOf);
  if (basics.deviceType != type.code || basics.apiVersion < VK_API_VERSION_1_1 || family == families.end() ||
      meritOf(*family) == 0 || basics.limits.maxPerStageDescriptorStorageBuffers < kBindings)
    return std::nullopt;

  const auto extensions = handle.enumerateDeviceExtensionProperties().value;
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(extensions, [&](const auto& each) { return each.extensionName.data() == name; });
  };
  vk::PhysicalDeviceMaintenance3Properties maintenance;
  vk::PhysicalDeviceDriverProperties driver;
  vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia;
  vk::PhysicalDeviceShaderCoreProperties2AMD amd;
  vk::PhysicalDeviceProperties2 query{.pNext = &maintenance};
  const auto chain = [&](auto& more) { more.pNext = std::exchange(query.pNext, &more); };
  if (has(VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME)) chain(driver);
  if (has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(nvidia);
  if (has(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(amd);
  handle.getProperties2(&query);

  vk::PhysicalDeviceShaderFloat16Int8Features halves;
  vk::PhysicalDevice8BitStorageFeatures bytes;
  vk::PhysicalDevice16BitStorageFeatures shorts;
  vk::PhysicalDeviceShaderIntegerDotProductFeatures dot;
  vk::PhysicalDeviceFeatures2 features{.pNext = &shorts};
  const auto ask = [&](auto& more) { more.pNext = std::exchange(features.pNext, &more); };
  if (has(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME)) ask(halves);
  if (has(VK_KHR_8BIT_STORAGE_EXTENSION_NAME)) ask(bytes);
  if (has(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) ask(dot);
  handle.getFeatures2(&features);

  const vk::PhysicalDeviceLimits& limits = basics.limits;
  const int units = std::max(nvidia.shaderSMCount, amd.activeComputeUnitCount);
  Adapter adapter{
      .handle = handle,
      .info = {printable(basics.deviceName.data()), std::string(type.name),
               printable(fmt::format("{} {}", driver.driverName.data(), driver.driverInfo.data())),
               type.code == vk::PhysicalDeviceType::eCpu, halves.shaderFloat16 == VK_TRUE},
      .traits = {std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]) >= 256 ? 256 : 128,
                 units > 0 ? units : type.typicalUnits, limits.maxComputeSharedMemorySize,
                 // A binding may start and end a little outside its operand, and shaders index with an int.
                 std::min<std::int64_t>(limits.maxStorageBufferRange, 1 << 30) - 512,
                 bytes.storageBuffer8BitAccess && shorts.storageBuffer16BitAccess,
                 dot.shaderIntegerDotProduct == VK_TRUE},
      .limits = limits,
      .memory = handle.getMemoryProperties(),
      .allocationBytes = maintenance.maxMemoryAllocationSize,
      .queueFamily = static_cast<std::uint32_t>(family - families.begin()),
      .timestampBits = family->timestampValidBits,
      .identity = fmt::format("{:x} {:x} {:x} {}", basics.vendorID, basics.deviceID, basics.driverVersion,
                              join(basics.pipelineCacheUUID, ".", [](int byte) { return std::to_string(byte); }))};
  for (const vk::MemoryHeap& heap : std::span(adapter.memory.memoryHeaps.data(), adapter.memory.memoryHeapCount)) {
    if (heap.flags & vk::MemoryHeapFlagBits::eDeviceLocal)
      adapter.info.memoryBytes = std::max<std::uint64_t>(adapter.info.memoryBytes, heap.size);
  }
  return adapter;
}

class Instance {
public:
  /// It is never destroyed, since drivers and layers may be gone by the time that static objects are.
  static Instance& get() {
    static auto* const instance = new Instance;
    if (!instance->failure_.empty()) unsupported("Vulkan is not available: {}", instance->failure_);
    return *instance;
  }

  std::vector<std::string> takeMessages() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(messages_, {});
  }

  std::vector<Adapter> adapters;

private:
  Instance() {
    try {
      start();
    } catch (const Error& error) {
      failure_ = error.what();
    }
  }

  void start() {
    // Vulkan-Hpp's DynamicLoader would do no more than this, and its namespace differs between releases.
    void* const loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    void* const lookUp = loader ? dlsym(loader, "vkGetInstanceProcAddr") : nullptr;
    if (!lookUp) unsupported("its loader, libvulkan.so.1, is not installed");
    auto& dispatcher = VULKAN_HPP_DEFAULT_DISPATCHER;
    dispatcher.init(reinterpret_cast<PFN_vkGetInstanceProcAddr>(lookUp));
    const char* const validation = std::getenv("PASSLENS_VULKAN_VALIDATE");
    handle_ = create(validation != nullptr);
    // The instance's functions pass each call on to the right driver, so one dispatcher serves every device.
    dispatcher.init(handle_);
    if (!dispatcher.vkGetPhysicalDeviceFeatures2)
      unsupported("the loader has no vkGetPhysicalDeviceFeatures2; Vulkan 1.1 is needed");
    quiet_ = validation && std::strcmp(validation, "quiet") == 0;
    if (validation) collectMessages();

    const std::vector<vk::PhysicalDevice> handles = handle_.enumeratePhysicalDevices().value;
    for (const DeviceType& type : kDeviceTypes) {
      for (const vk::PhysicalDevice handle : handles) {
        if (std::optional<Adapter> adapter = adapterOf(handle, type)) adapters.push_back(*std::move(adapter));
      }
    }
    for (Adapter& adapter : adapters) adapter.validated = validation != nullptr;
    if (adapters.empty()) unsupported("no installed driver has a device with Vulkan 1.1 and compute shaders");
  }

  static vk::Instance create(bool validate) {
    const vk::ApplicationInfo application{.pApplicationName = "PassLens", .apiVersion = VK_API_VERSION_1_1};
    vk::InstanceCreateInfo info{.pApplicationInfo = &application};
    const char* const layer = "VK_LAYER_KHRONOS_validation";
    const std::array extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
    const auto synchronisation = vk::ValidationFeatureEnableEXT::eSynchronizationValidation;
    const vk::ValidationFeaturesEXT checks{.enabledValidationFeatureCount = 1,
                                           .pEnabledValidationFeatures = &synchronisation};
    if (validate) info = {info.sType, &checks, {}, &application, 1, &layer, extensions.size(), extensions.data()};

    const vk::ResultValue<vk::Instance> made = vk::createInstance(info);
    if (made.result == vk::Result::eErrorIncompatibleDriver) unsupported("no driver is installed");
    if (made.result == vk::Result::eErrorLayerNotPresent) unsupported("the layer {} is not installed", layer);
    return check(made, "starting");
  }

  void collectMessages() {
    using Severity = vk::DebugUtilsMessageSeverityFlagBitsEXT;
    using Type = vk::DebugUtilsMessageTypeFlagBitsEXT;
    // The parameters have C types in older releases of Vulkan-Hpp, and its own in newer ones.
    const auto collect = [](auto /*severity*/, auto /*type*/, const auto* message, void* self) -> vk::Bool32 {
      auto& instance = *static_cast<Instance*>(self);
      const std::scoped_lock lock(instance.mutex_);
      instance.messages_.emplace_back(message->pMessage);
      if (!instance.quiet_) fmt::print(stderr, "{}\n", message->pMessage);
      return VK_FALSE;
    };
    const vk::DebugUtilsMessengerCreateInfoEXT info{.messageSeverity = Severity::eWarning | Severity::eError,
                                                    .messageType = Type::eValidation | Type::ePerformance,
                                                    .pfnUserCallback = collect,
                                                    .pUserData = this};
    check(handle_.createDebugUtilsMessengerEXT(info), "starting validation");
  }

  vk::Instance handle_;
  std::string failure_;
  bool quiet_ = false;
  std::mutex mutex_;
  std::vector<std::string> messages_;
};

}  // namespace

DriverFunctions driverFunctions() {
  auto& dispatcher = VULKAN_HPP_DEFAULT_DISPATCHER;
  return {dispatcher.vkAllocateMemory, dispatcher.vkQueueSubmit, dispatcher.vkCmdPipelineBarrier};
}

Traits traitsOf(const Adapter& adapter) { return adapter.traits; }
std::vector<std::string> takeValidationMessages() { return Instance::get().takeMessages(); }

const Adapter& chooseAdapter(const std::string& choice) {
  const std::vector<Adapter>& all = Instance::get().adapters;
  const std::optional<std::size_t> position = wholeNumber<std::size_t>(choice);
  if (position && *position < all.size()) return all[*position];
  // A longer number, such as "4090", may be part of a name. A single digit is always meant as a position.
  const bool isDigit = position && choice.size() == 1;
  for (const Adapter& adapter : all) {
    if (!isDigit && strcasestr(adapter.info.name.c_str(), choice.c_str())) return adapter;
  }
  unsupported("no Vulkan device matches {}; this machine has {}", quote(choice),
              join(all, ", ", [&](const Adapter& a) { return fmt::format("{}: {}", &a - all.data(), a.info.name); }));
}

std::vector<DeviceInfo> listDevices() {
  std::vector<DeviceInfo> devices;
  for (const Adapter& adapter : Instance::get().adapters) devices.push_back(adapter.info);
  return devices;
}

DeviceInfo chosenDevice(const std::string& choice) { return chooseAdapter(choice).info; }

void check(vk::Result result, std::string_view what) {
  switch (result) {
    case vk::Result::eSuccess:
      return;
    case vk::Result::eErrorOutOfHostMemory:
      unsupported("Vulkan ran out of host memory while {}", what);
    case vk::Result::eErrorOutOfDeviceMemory:
      unsupported("the Vulkan device ran out of memory while {}", what);
    case vk::Result::eErrorDeviceLost:
      throw Error(fmt::format("the Vulkan device was lost while {}; it may have been reset or removed", what));
    default:
      throw Error(fmt::format("Vulkan failed with the code {} while {}", static_cast<int>(result), what));
  }
}

}  // namespace passlens::runtime::vulkan
