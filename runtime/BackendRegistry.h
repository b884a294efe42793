// The back ends that there are. Code outside a back end's folder finds it here, by its name or by its role.
#pragma once

#include <memory>

#include "core/ir/BackendId.h"
#include "runtime/BackendOptions.h"

namespace passlens::runtime {

class Backend;

struct DeviceInfo {
  std::string name;
  std::string type;       ///< "discrete", "integrated", "virtual", "software" or "other".
  std::string driver;     ///< Its name and version.
  bool software = false;  ///< It runs on the CPU, so its times say nothing about a GPU.
  bool float16 = false;   ///< Whether it can compute in 16 bits.
  std::uint64_t memoryBytes = 0;
};

enum class BackendRole : std::uint8_t {
  Other,
  Reference,  ///< The others are held to its results, and it folds constants.
  Default,    ///< It runs what no back end was named for. It uses host memory and takes all that the reference takes.
};

/// All that a back end says of itself.
struct BackendRegistration {
  BackendInfo info;
  /// Cheap: threads and devices start when a kernel first needs them.
  std::unique_ptr<Backend> (*make)(const BackendOptions& options) = nullptr;
  BackendRole role = BackendRole::Other;
  std::vector<std::string_view> aliases;  ///< onert's back ends that it stands for in a .part file.

  // Only for device memory. Both throw Unsupported with the reason if there is no such device.
  /// The best first. BackendOptions::gpu counts positions in this list.
  std::vector<DeviceInfo> (*listDevices)() = nullptr;
  /// The one that a BackendOptions::gpu names.
  DeviceInfo (*chosenDevice)(const std::string& choice) = nullptr;
};

/// Call it before any other thread starts. PassLens's own are listed in backends/BackendRegistry.cpp.
BackendId registerBackend(BackendRegistration registration);
const BackendRegistration& registrationOf(BackendId backend);

BackendId referenceBackend();
BackendId defaultBackend();
/// Those that a user can ask for, which is all but `builtin`.
std::span<const BackendId> choosableBackends();
/// The same, with the default in front.
std::vector<BackendId> backendsDefaultFirst();
/// Those with device memory. Only they heed BackendOptions::gpu and float16.
std::vector<BackendId> deviceBackends();
/// The devices of all those. Throws Unsupported with the reason if one has none.
std::vector<DeviceInfo> listDevices();
/// "cpu, reference or vulkan".
std::string backendChoicesText(const std::vector<BackendId>& backends = backendsDefaultFirst());

/// Throws Unsupported if the back end cannot start on this machine.
std::unique_ptr<Backend> makeBackend(BackendId backend, const BackendOptions& options = {});

}  // namespace passlens::runtime
