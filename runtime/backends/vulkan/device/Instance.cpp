// Loads Vulkan, makes the process's one instance and surveys its devices.
#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>

#include <dlfcn.h>

#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "runtime/backends/vulkan/device/Api.h"

namespace passlens::runtime::vulkan {
namespace {

template <class Item, class Enumerate, class... Args>
std::vector<Item> enumerate(Enumerate function, Args... arguments) {
  std::uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  if (count > 0) function(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

struct DeviceType {
  VkPhysicalDeviceType code;
  std::string_view name;
  int typicalUnits;  ///< For drivers that do not tell.
};
/// In order of preference.
constexpr std::array kDeviceTypes{DeviceType{VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, "discrete", 48},
                                  DeviceType{VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, "integrated", 8},
                                  DeviceType{VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, "virtual", 32},
                                  DeviceType{VK_PHYSICAL_DEVICE_TYPE_OTHER, "other", 8},
                                  DeviceType{VK_PHYSICAL_DEVICE_TYPE_CPU, "software", 2}};

std::optional<Adapter> survey(const Functions& api, VkPhysicalDevice handle, const DeviceType& type) {
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  api.GetPhysicalDeviceProperties(handle, &properties.properties);
  const auto families = enumerate<VkQueueFamilyProperties>(api.GetPhysicalDeviceQueueFamilyProperties, handle);
  const auto family = std::ranges::find_if(families, [](const auto& f) { return f.queueFlags & VK_QUEUE_COMPUTE_BIT; });
  if (properties.properties.deviceType != type.code || properties.properties.apiVersion < VK_API_VERSION_1_1 ||
      family == families.end()) {
    return std::nullopt;
  }

  const auto extensions = enumerate<VkExtensionProperties>(api.EnumerateDeviceExtensionProperties, handle, nullptr);
  const auto has = [&](const char* name) {
    return std::ranges::any_of(extensions, [&](const auto& e) { return std::strcmp(e.extensionName, name) == 0; });
  };
  const auto ask = [&](auto& more) { more.pNext = std::exchange(properties.pNext, &more); };
  VkPhysicalDeviceMaintenance3Properties maintenance{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceDriverProperties driver{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  ask(maintenance);
  if (has(VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME)) ask(driver);
  if (has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) ask(nvidia);
  if (has(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) ask(amd);
  api.GetPhysicalDeviceProperties2(handle, &properties);

  VkPhysicalDeviceShaderFloat16Int8Features halves{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &halves};
  if (has(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME)) api.GetPhysicalDeviceFeatures2(handle, &features);

  const VkPhysicalDeviceLimits& limits = properties.properties.limits;
  const int units = std::max(nvidia.shaderSMCount, amd.activeComputeUnitCount);
  Adapter adapter{
      .handle = handle,
      .info = {printable(properties.properties.deviceName), std::string(type.name),
               printable(fmt::format("{} {}", +driver.driverName, +driver.driverInfo)),
               type.code == VK_PHYSICAL_DEVICE_TYPE_CPU, halves.shaderFloat16 == VK_TRUE},
      .traits = {std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]) >= 256 ? 256 : 128,
                 units > 0 ? units : type.typicalUnits, limits.maxComputeSharedMemorySize,
                 // A binding may start and end a little outside its operand, and shaders index with an int.
                 std::min<std::int64_t>(limits.maxStorageBufferRange, 1 << 30) - 512, halves.shaderFloat16 == VK_TRUE},
      .limits = limits,
      .allocationBytes = maintenance.maxMemoryAllocationSize,
      .queueFamily = static_cast<std::uint32_t>(family - families.begin()),
      .timestampBits = family->timestampValidBits};
  if (adapter.info.float16) adapter.extensions.push_back(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME);
  api.GetPhysicalDeviceMemoryProperties(handle, &adapter.memory);
  for (const VkMemoryHeap& heap : std::span(adapter.memory.memoryHeaps, adapter.memory.memoryHeapCount)) {
    if (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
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

  Functions api;
  std::vector<Adapter> adapters;

private:
  Instance() {
    try {
      start();
    } catch (const Error& error) {
      failure_ = error.what();
    }
  }

  template <class Function>
  Function find(const char* name) const {
    const PFN_vkVoidFunction function = lookUp_(handle_, name);
    if (!function) unsupported("the loader has no {}; Vulkan 1.1 is needed", name);
    return reinterpret_cast<Function>(function);
  }

  void start() {
    void* loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    if (loader) lookUp_ = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"));
    if (!lookUp_) unsupported("its loader, libvulkan.so.1, is not installed");
    const char* const validation = std::getenv("PASSLENS_VULKAN_VALIDATE");
    quiet_ = validation && std::strcmp(validation, "quiet") == 0;
    create(validation != nullptr);
#define PASSLENS_LOAD(name) api.name = find<PFN_vk##name>("vk" #name);
    PASSLENS_VULKAN_FUNCTIONS(PASSLENS_LOAD)
#undef PASSLENS_LOAD

    const auto handles = enumerate<VkPhysicalDevice>(api.EnumeratePhysicalDevices, handle_);
    for (const DeviceType& type : kDeviceTypes) {
      for (VkPhysicalDevice handle : handles) {
        if (std::optional<Adapter> adapter = survey(api, handle, type)) adapters.push_back(*std::move(adapter));
      }
    }
    if (adapters.empty()) unsupported("no installed driver has a device with Vulkan 1.1 and compute shaders");
  }

  void create(bool validate) {
    const VkApplicationInfo application{
        .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "PassLens", .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    const char* const layer = "VK_LAYER_KHRONOS_validation";
    const std::array extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
    const VkValidationFeatureEnableEXT synchronisation = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
    const VkValidationFeaturesEXT checks{VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, nullptr, 1, &synchronisation};
    if (validate) info = {info.sType, &checks, 0, &application, 1, &layer, extensions.size(), extensions.data()};

    const VkResult result = find<PFN_vkCreateInstance>("vkCreateInstance")(&info, nullptr, &handle_);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER) unsupported("no driver is installed");
    if (result == VK_ERROR_LAYER_NOT_PRESENT) unsupported("the layer {} is not installed", layer);
    check(result, "starting");
    if (!validate) return;

    const VkDebugUtilsMessengerCreateInfoEXT listener{
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity =
            VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
        .pfnUserCallback = hear,
        .pUserData = this};
    VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
    check(find<PFN_vkCreateDebugUtilsMessengerEXT>("vkCreateDebugUtilsMessengerEXT")(handle_, &listener, nullptr,
                                                                                     &messenger),
          "starting validation");
  }

  static VKAPI_ATTR VkBool32 VKAPI_CALL hear(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                             VkDebugUtilsMessageTypeFlagsEXT /*type*/,
                                             const VkDebugUtilsMessengerCallbackDataEXT* message, void* self) {
    auto& instance = *static_cast<Instance*>(self);
    const std::scoped_lock lock(instance.mutex_);
    instance.messages_.emplace_back(message->pMessage);
    if (!instance.quiet_) fmt::print(stderr, "{}\n", message->pMessage);
    return VK_FALSE;
  }

  PFN_vkGetInstanceProcAddr lookUp_ = nullptr;
  VkInstance handle_ = nullptr;
  std::string failure_;
  bool quiet_ = false;
  std::mutex mutex_;
  std::vector<std::string> messages_;
};

}  // namespace

const Functions& vk() { return Instance::get().api; }
const std::vector<Adapter>& adapters() { return Instance::get().adapters; }
std::vector<std::string> takeValidationMessages() { return Instance::get().takeMessages(); }

const Adapter& chooseAdapter(const std::string& choice) {
  const std::vector<Adapter>& all = adapters();
  const std::optional<std::size_t> position = wholeNumber<std::size_t>(choice);
  if (position && *position < all.size()) return all[*position];
  // One digit is never meant as part of a name, but "4090" is.
  const bool isDigit = position && choice.size() == 1;
  for (const Adapter& adapter : all) {
    if (!isDigit && strcasestr(adapter.info.name.c_str(), choice.c_str())) return adapter;
  }
  unsupported("no Vulkan device matches {}; this machine has {}", quote(choice),
              join(all, ", ", [&](const Adapter& a) { return fmt::format("{}: {}", &a - all.data(), a.info.name); }));
}

std::vector<DeviceInfo> listDevices() {
  std::vector<DeviceInfo> devices;
  for (const Adapter& adapter : adapters()) devices.push_back(adapter.info);
  return devices;
}

DeviceInfo chosenDevice(const std::string& choice) { return chooseAdapter(choice).info; }

void check(VkResult result, std::string_view what) {
  switch (result) {
    case VK_SUCCESS:
      return;
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      unsupported("Vulkan ran out of host memory while {}", what);
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      unsupported("the Vulkan device ran out of memory while {}", what);
    case VK_ERROR_DEVICE_LOST:
      throw Error(fmt::format("the Vulkan device was lost while {}; it may have been reset or removed", what));
    default:
      throw Error(fmt::format("Vulkan failed with the code {} while {}", static_cast<int>(result), what));
  }
}

}  // namespace passlens::runtime::vulkan
