#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <zip.h>

namespace passlens::test {

inline void writeZip(const std::filesystem::path& path, const std::map<std::string, std::string_view>& entries) {
  zip_t* zip = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, content] : entries)
    zip_file_add(zip, name.c_str(), zip_source_buffer(zip, content.data(), content.size(), 0), 0);
  zip_close(zip);
}

}  // namespace passlens::test
