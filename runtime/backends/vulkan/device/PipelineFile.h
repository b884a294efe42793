#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace passlens::runtime::vulkan {

/// The data of a VkPipelineCache in the user's cache folder. Some drivers crash on data that is damaged or not their
/// own, so the file starts with a checksum of the data and of the driver's identity. A cache is only an aid: nothing
/// here throws.
class PipelineFile {
public:
  explicit PipelineFile(std::string_view identity);

  /// Empty if the user has no cache folder.
  const std::filesystem::path& path() const { return path_; }

  /// Empty unless save() wrote the whole file for this identity.
  std::string load() const;
  /// Replaces the file in one step. Too much data removes it instead, so that old shaders do not pile up for ever.
  void save(std::string_view data) const;

private:
  std::string checksumOf(std::string_view data) const;

  std::uint64_t seed_;
  std::filesystem::path path_;
};

}  // namespace passlens::runtime::vulkan
