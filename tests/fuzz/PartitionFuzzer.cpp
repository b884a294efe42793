// .part files, and the other small texts that users write: --assign and label files.
#include "core/formats/ModelNotes.h"
#include "engine/session/PartitionFile.h"
#include "tests/fuzz/Exercise.h"

using namespace passlens;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const Bytes file = fuzz::exactCopy({data, size});
  passes::PipelineOptions options;
  fuzz::attempt([&] { engine::applyPartitionFile(file.text(), options); });
  fuzz::attempt([&] { engine::applyOverride(file.text(), options.lowering); });
  fuzz::attempt([&] { classNames(parseLabels(file.text()), 5); });
  return 0;
}
