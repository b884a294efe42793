// .npy, and .npz, which is a zip of those.
#include "core/formats/Archive.h"
#include "core/formats/Npy.h"
#include "core/tensor/TensorValues.h"
#include "tests/fuzz/Exercise.h"

namespace {

using namespace passlens;

void exerciseArray(const Bytes& file) {
  const Tensor array = readNpy(file);
  previewText(array, 8);
  const Tensor again = readNpy(Bytes::copyOf(writeNpy(array)));
  if (!sameSpec(array, again) || array.data != again.data)
    fuzz::reportFinding("an array changed when it was written and read", specText(array));
  realValues(array);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const Bytes file = fuzz::exactCopy({data, size});
  fuzz::attempt([&] { exerciseArray(file); });
  for (const ArchiveEntry& entry : listArchive(file))
    fuzz::attempt([&] { exerciseArray(readArchiveEntry(file, entry.name)); });
  return 0;
}
