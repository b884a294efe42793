#include "core/ir/BackendId.h"

#include <array>
#include <stdexcept>

#include "core/support/Text.h"

namespace passlens {
namespace {

// Set at compile time, so that back ends can be declared while other statics are still being made.
constinit std::array<BackendInfo, kMostBackends> declaredInfos{BackendInfo{"builtin", MemorySpace::Host, 0x6b7385}};
constinit std::array<BackendId, kMostBackends> declaredIds{kBuiltinBackend};
constinit std::uint8_t declaredCount = 1;

}  // namespace

BackendId declareBackend(const BackendInfo& info) {
  if (declaredCount == kMostBackends || backendNamed(info.name))
    throw std::logic_error("there are too many back ends, or two are named " + std::string(info.name));
  const BackendId id{declaredCount++};
  declaredInfos[id.value] = info;
  return declaredIds[id.value] = id;
}

std::span<const BackendId> allBackends() { return std::span(declaredIds).first(declaredCount); }

const BackendInfo& infoOf(BackendId backend) { return declaredInfos[backend.value]; }

std::string_view nameOf(BackendId backend) { return infoOf(backend).name; }

std::optional<BackendId> backendNamed(std::string_view name) {
  for (const BackendId backend : allBackends()) {
    if (nameOf(backend) == name) return backend;
  }
  return std::nullopt;
}

bool usesHostMemory(BackendId backend) { return infoOf(backend).memory == MemorySpace::Host; }

std::vector<BackendId> BackendSet::members() const {
  std::vector<BackendId> list;
  for (const BackendId backend : allBackends()) {
    if (contains(backend)) list.push_back(backend);
  }
  return list;
}

std::string BackendSet::text() const {
  return join(members(), ", ", [](BackendId backend) { return nameOf(backend); });
}

}  // namespace passlens
