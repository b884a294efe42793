// The shaders that CMakeLists.txt compiles into the program.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace passlens::runtime::vulkan {

struct Shader {
  std::string_view file;
  std::span<const std::uint32_t> code;  ///< SPIR-V.
};

const Shader& shaderNamed(std::string_view name);

/// Of any file in shaders/.
std::string_view shaderText(std::string_view file);

}  // namespace passlens::runtime::vulkan
