#pragma once

#include <span>
#include <string_view>

namespace passlens::engine {

struct RunnerScript {
  std::string_view name;
  std::string_view text;
};

/// The files of resources/runners/. They are built into the program, so that it needs to find nothing on disk.
std::span<const RunnerScript> runnerScripts();

}  // namespace passlens::engine
