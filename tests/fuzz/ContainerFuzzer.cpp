// Zips, .litertlm, C arrays, a zip that is appended to a model, and an nnpackage's manifest.
#include "core/formats/CArrays.h"
#include "core/formats/Containers.h"
#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "tests/fuzz/Exercise.h"

namespace {

using namespace passlens;

void openEach(const std::vector<ContainedModel>& members) {
  for (const ContainedModel& member : members) fuzz::attempt([&] { fuzz::inspect(readModel(member.read())); });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const Bytes file = fuzz::exactCopy({data, size});
  fuzz::attempt([&] { openEach(modelsInFile(file)); });
  fuzz::attempt([&] { openEach(modelsInCSource(file)); });
  if (file.text().find("PK\5\6") != std::string_view::npos) fuzz::attempt([&] { fuzz::inspect(readModel(file)); });
  // A zip's checksum keeps mutations away from the manifest inside it.
  if (file.text().starts_with('{')) {
    const std::filesystem::path package = fuzz::scratchFolder();
    create_directory(package / "metadata");
    writeFile(package / "metadata/MANIFEST", file.text());
    fuzz::attempt([&] { openEach(modelsInFolder(package)); });
  }
  return 0;
}
