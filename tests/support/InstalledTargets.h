// Where scripts/install-targets.sh puts the real runtimes.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <map>

namespace passlens::test {

inline constexpr const char* kNoTargets = "scripts/install-targets.sh has not installed this runtime";

inline std::filesystem::path targetsFolder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  return (cache ? cache : std::filesystem::path(home ? home : "/") / ".cache") / "passlens-targets";
}

inline std::filesystem::path targetsPython() { return targetsFolder() / "python/bin/python"; }
inline bool hasTargets() { return exists(targetsPython()); }
inline bool hasGpuTarget() { return hasTargets() && exists(targetsFolder() / "mesa/share/vulkan/icd.d"); }

/// The variables with which PassLens finds them.
inline std::map<std::string, std::string> targetsEnvironment() {
  std::map<std::string, std::string> variables{{"PASSLENS_PYTHON", targetsPython()}};
  if (!hasGpuTarget()) return variables;
  variables["VK_ICD_FILENAMES"] =
      std::filesystem::directory_iterator(targetsFolder() / "mesa/share/vulkan/icd.d")->path();
  variables["XDG_RUNTIME_DIR"] = std::filesystem::temp_directory_path();
  return variables;
}

}  // namespace passlens::test
