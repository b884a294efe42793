#include "core/ir/Lowering.h"

namespace passlens {

std::string_view nameOf(BackendKind backend) {
  constexpr std::array<std::string_view, kAllBackends.size()> kNames{"builtin", "reference", "cpu", "vulkan"};
  return kNames[static_cast<std::size_t>(backend)];
}

std::optional<BackendKind> backendNamed(std::string_view name) {
  for (const BackendKind backend : kAllBackends) {
    if (nameOf(backend) == name) return backend;
  }
  return std::nullopt;
}

std::string BackendSet::text() const {
  std::string text;
  for (const BackendKind backend : kAllBackends) {
    if (contains(backend)) text.append(text.empty() ? "" : ", ").append(nameOf(backend));
  }
  return text;
}

}  // namespace passlens
