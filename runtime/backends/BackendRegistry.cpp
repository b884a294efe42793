#include "runtime/BackendRegistry.h"

#include <algorithm>

#include "runtime/Backend.h"

// A line for each folder, from the plainest back end to the most elaborate. Each defines its `registration()`.
#define PASSLENS_BACKENDS(BACKEND) \
  BACKEND(builtin)                 \
  BACKEND(reference)               \
  BACKEND(cpu)                     \
  BACKEND(vulkan)

namespace passlens::runtime {

#define PASSLENS_DECLARE(folder)      \
  namespace folder {                  \
  BackendRegistration registration(); \
  }
PASSLENS_BACKENDS(PASSLENS_DECLARE)
#undef PASSLENS_DECLARE

namespace {

BackendId append(std::vector<BackendRegistration>& list, BackendRegistration registration) {
  // The IR has declared the first one itself.
  const BackendId id = list.empty() ? kBuiltinBackend : declareBackend(registration.info);
  list.push_back(std::move(registration));
  return id;
}

/// By id.
std::vector<BackendRegistration>& registrations() {
  static std::vector<BackendRegistration> list = [] {
    std::vector<BackendRegistration> own;
    own.reserve(kMostBackends);
#define PASSLENS_APPEND(folder) append(own, folder::registration());
    PASSLENS_BACKENDS(PASSLENS_APPEND)
#undef PASSLENS_APPEND
    return own;
  }();
  return list;
}

/// The text form must know the names before anything has asked for a back end.
[[maybe_unused]] const std::size_t kRegisteredAtStart = registrations().size();

BackendId backendWith(BackendRole role) {
  const auto found = std::ranges::find(registrations(), role, &BackendRegistration::role);
  return {static_cast<std::uint8_t>(found - registrations().begin())};
}

}  // namespace

BackendId registerBackend(BackendRegistration registration) { return append(registrations(), std::move(registration)); }

const BackendRegistration& registrationOf(BackendId backend) { return registrations().at(backend.value); }

BackendId referenceBackend() { return backendWith(BackendRole::Reference); }

BackendId defaultBackend() { return backendWith(BackendRole::Default); }

std::span<const BackendId> choosableBackends() {
  const std::size_t count = registrations().size();
  return allBackends().subspan(1, count - 1);
}

std::vector<BackendId> backendsDefaultFirst() {
  std::vector<BackendId> list(choosableBackends().begin(), choosableBackends().end());
  std::ranges::stable_partition(list, [](BackendId backend) { return backend == defaultBackend(); });
  return list;
}

std::vector<BackendId> deviceBackends() {
  std::vector<BackendId> list = backendsDefaultFirst();
  std::erase_if(list, usesHostMemory);
  return list;
}

std::vector<DeviceInfo> listDevices() {
  std::vector<DeviceInfo> devices;
  for (const BackendId backend : deviceBackends())
    std::ranges::move(registrationOf(backend).listDevices(), std::back_inserter(devices));
  return devices;
}

std::string backendChoicesText(const std::vector<BackendId>& backends) {
  std::string text;
  for (const BackendId backend : backends)
    text.append(text.empty() ? "" : backend == backends.back() ? " or " : ", ").append(nameOf(backend));
  return text;
}

std::unique_ptr<Backend> makeBackend(BackendId backend, const BackendOptions& options) {
  return registrationOf(backend).make(options);
}

}  // namespace passlens::runtime
