#include "engine/check/Golden.h"

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/extract/TensorFolder.h"
#include "engine/verdict/JudgedRuns.h"

namespace passlens::engine::check {
namespace {

namespace fs = std::filesystem;

/// A .npy file has no place for a scale, and integers would stay the same if only that changed.
Tensor asRealValues(const Tensor& tensor) {
  if (!tensor.isQuantized()) return tensor;
  return compare::converted(tensor, {bitsOf(tensor.type) > 16 ? ElementType::Float64 : ElementType::Float32});
}

Tensor readGolden(const fs::path& file) try { return readNpy(readFile(file)); } catch (const InvalidInput&) {
  rethrowWithContext(printable(file.filename().string()));
}

/// Puts a recorded output and a computed one into the same form. Says whether that leaves a scale unchecked.
bool makeComparable(Tensor& expected, Tensor& found) {
  if (found.isQuantized() && isFloat(expected.type)) {
    // Real values that lie on the output's levels are judged in steps.
    const Tensor levels = compare::converted(expected, found);
    if (!runtime::findValueMismatch(levels, expected, {.relative = 1e-7, .absolute = 0})) expected = levels;
    return false;
  }
  const bool hasScale = found.isQuantized();
  found = readNpy(Bytes::copyOf(writeNpy(found)));  // Widened, if NumPy lacks its type.
  return hasScale;
}

struct Recordable {
  fs::path folder;
  std::vector<Tensor> inputs;
  OutputValues outputs;
};

void write(const Recordable& call) {
  std::vector<Tensor> outputs;
  for (const std::optional<Tensor>& output : call.outputs) outputs.push_back(asRealValues(output.value()));
  writeTensors(call.folder, Side::Output, outputs);
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    if (const fs::path file = tensorFile(call.folder, Side::Input, i); !exists(file))
      writeFile(file, writeNpy(asRealValues(call.inputs[i])));
  }
}

}  // namespace

GoldenResult checkGolden(const Case& one, const runtime::Tolerance& tolerance, Recording recording) {
  require(recording != Recording::None || !tensorFiles(one.folders.front(), Side::Output).empty(),
          "there are no outputs in {}; --record writes them", printable(one.folders.front().string()));
  OutputJudge judge(one.side.model, one.plan.scope, tolerance, true);
  if (!one.strays.empty() && recording != Recording::All) {
    judge.noteDifference(fmt::format("{} is of a signature that the model lacks", printable(one.strays[0].string())),
                         one.side.run.entry);
  }
  MatchedRunner runner(one.side, one.side, one.plan.calls.size());
  std::vector<Recordable> pending;
  bool leavesScaleOut = false;
  for (std::size_t index = 0; index < one.plan.calls.size(); ++index) {
    const Call& call = one.plan.calls[index];
    const fs::path& folder = one.folders[index];
    const std::size_t stored = recording == Recording::All ? 0 : tensorFiles(folder, Side::Output).size();
    const std::size_t given = one.side.model[call.entry].outputs().size();
    if (stored == 0 && given > 0 && recording == Recording::None) {
      const std::string key = signatureOf(one.side.model, call.entry);
      judge.noteGap(fmt::format("nothing is recorded for step {}{}; --record adds it", call.step + 1,
                                key.empty() ? "" : " of the signature " + quote(key)));
      break;
    }
    InputSet inputs = one.plan.load(call);
    CallResult found = runner.run(call, inputs.tensors, {});
    CallResult expected = found;
    if (stored == 0 && recording != Recording::None)
      pending.push_back({folder, std::move(inputs.tensors), found.outputs});
    require(stored == 0 || stored == given, "the model has {} outputs, but {} are recorded", given, stored);
    for (std::size_t i = 0; i < stored; ++i) {
      expected.outputs[i] = readGolden(tensorFile(folder, Side::Output, i));
      if (found.outputs[i]) leavesScaleOut |= makeComparable(*expected.outputs[i], *found.outputs[i]);
    }
    judge.add(call, "", expected, found);
  }

  GoldenResult result{judge.verdict()};
  if (leavesScaleOut) {
    result.verdict.coverage.notes.emplace_back(
        "integers are recorded, so their scales were not checked; --record --force writes real values");
  }
  if (!result.verdict.isSame()) return result;
  for (const Recordable& call : pending) write(call);
  for (const fs::path& stray : one.strays) writeTensors(stray, Side::Output, {});
  result.recorded = pending.size();
  return result;
}

}  // namespace passlens::engine::check
