#include "core/support/Id.h"

#include <array>

namespace passlens {

std::string label(EntityRef entity) {
  constexpr std::array<const char*, 8> kPrefixes{"", "B", "%", "op", "I", "K", "in", "out"};
  return entity ? kPrefixes[static_cast<std::size_t>(entity.kind)] + std::to_string(entity.value) : "_";
}

}  // namespace passlens
