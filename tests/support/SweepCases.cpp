#include "tests/support/SweepCases.h"

#include "core/formats/Archive.h"
#include "core/formats/Files.h"
#include "core/formats/Npy.h"

namespace passlens::test {

/// An archive lists the inputs and outputs of a case in their order.
std::map<std::string, SweepCase> readCases(const std::string& path) {
  const Bytes zip = readFile(path);
  const ArchiveReader reader(zip);
  std::map<std::string, SweepCase> cases;
  for (const auto& [name, size] : listArchive(zip)) {
    const std::size_t slash = name.find('/');
    if (slash == std::string::npos) continue;
    const Bytes content = reader.read(name);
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
