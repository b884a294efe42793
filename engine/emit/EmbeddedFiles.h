#pragma once

#include <string_view>

namespace passlens::engine::emitter {

/// A header of runtime/loops/ or a template of resources/emit/, by its name. They are built into the program.
std::string_view embeddedFile(std::string_view name);

}  // namespace passlens::engine::emitter
