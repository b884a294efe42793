// What a quantised model's float inputs, or its float outputs, are to become.
#pragma once

#include <cstdint>
#include <string_view>

namespace passlens::passes::quantize {

/// Integers are those of the neighbouring operator: int16 or int8.
enum class InterfaceType : std::uint8_t { Float32, Integers, Int8, UInt8, Int16 };

/// "float32", "integers", "int8", "uint8", "int16".
std::string_view nameOf(InterfaceType type);
/// Throws InvalidInput, with a list of the names, if there is no such type.
InterfaceType interfaceTypeNamed(std::string_view name);

}  // namespace passlens::passes::quantize
