#include "tests/support/SweepCases.h"

#include <zip.h>

#include "core/formats/Npy.h"
#include "core/support/Error.h"

namespace passlens::test {

/// An archive lists the inputs and outputs of a case in their order.
/// It is opened here, because readArchiveEntry() would parse its directory anew for each of thousands of entries.
std::map<std::string, SweepCase> readCases(const std::string& path) {
  const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  std::map<std::string, SweepCase> cases;
  zip_stat_t entry;
  for (int index = 0; zip && zip_stat_index(zip.get(), index, 0, &entry) == 0; ++index) {
    const std::string name = entry.name;
    const std::size_t slash = name.find('/');
    if (slash == std::string::npos) continue;
    Buffer buffer(entry.size);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> stream(zip_fopen_index(zip.get(), index, 0), zip_fclose);
    require(stream && zip_fread(stream.get(), buffer.data(), entry.size) == entry.size, "{} is damaged", name);
    const Bytes content = std::move(buffer).freeze();

    SweepCase& owner = cases[name.substr(0, slash)];
    const std::string file = name.substr(slash + 1);
    if (file.starts_with("model.")) {
      owner.model = content;
    } else {
      (file.starts_with("input_") ? owner.inputs : owner.outputs).push_back(readNpy(content));
    }
  }
  return cases;
}

}  // namespace passlens::test
