#pragma once

#include <cstdint>
#include <string_view>

namespace passlens::runtime::reference::structural {

/// FarmHash's 64-bit fingerprint, which trained models depend on.
std::uint64_t fingerprint(std::string_view bytes);

}  // namespace passlens::runtime::reference::structural
