#include "runtime/backends/vulkan/device/PipelineFile.h"

#include <array>
#include <cstdlib>

#include <xxhash.h>

#include "core/formats/Files.h"
#include "core/support/Error.h"

namespace passlens::runtime::vulkan {
namespace {

constexpr std::size_t kChecksumLength = 16;
constexpr std::size_t kMostCachedBytes = 64 << 20;

std::filesystem::path cacheFolder() {
  const auto folderIn = [](const char* variable) {
    const char* const value = std::getenv(variable);
    return value && *value == '/' ? std::filesystem::path(value) : std::filesystem::path();
  };
  if (const std::filesystem::path caches = folderIn("XDG_CACHE_HOME"); !caches.empty()) return caches / "passlens";
  const std::filesystem::path home = folderIn("HOME");
  return home.empty() ? home : home / ".cache" / "passlens";
}

}  // namespace

PipelineFile::PipelineFile(std::string_view identity)
    : seed_(XXH3_64bits(identity.data(), identity.size())), path_(cacheFolder()) {
  if (!path_.empty()) path_ /= fmt::format("vulkan-{:016x}.pipelines", seed_);
}

std::string PipelineFile::checksumOf(std::string_view data) const {
  return fmt::format("{:016x}", XXH3_64bits_withSeed(data.data(), data.size(), seed_));
}

std::string PipelineFile::load() const try {
  const Bytes file = readFile(path_);
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  const std::string_view data = text.substr(std::min(text.size(), kChecksumLength));
  return text.starts_with(checksumOf(data)) ? std::string(data) : std::string();
} catch (const Error&) {
  return {};
}

void PipelineFile::save(std::string_view data) const try {
  if (path_.empty()) return;
  std::error_code ignored;
  if (data.size() > kMostCachedBytes) {
    std::filesystem::remove(path_, ignored);
    return;
  }
  std::filesystem::create_directories(path_.parent_path(), ignored);
  const std::string checksum = checksumOf(data);
  writeFile(path_, std::array{std::string_view(checksum), data});
} catch (const std::exception&) {
  return;  // The next process compiles its pipelines again.
}

}  // namespace passlens::runtime::vulkan
