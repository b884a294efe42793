#include "passes/gate/Cases.h"

#include <algorithm>
#include <set>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/compare/Measures.h"
#include "passes/debugger/Timeline.h"
#include "passes/shrink/TensorFolder.h"

namespace passlens::passes::gate {
namespace {

namespace fs = std::filesystem;

bool holdsTensors(const fs::path& folder) {
  return !tensorFiles(folder, Side::Input).empty() || !tensorFiles(folder, Side::Output).empty();
}

std::optional<std::string> differenceOf(const Tensor& output, const fs::path& file, const Golden& golden) try {
  const Tensor expected = readNpy(readFile(file));
  // As a file would hold it: without quantisation, and widened if NumPy lacks its type.
  const Tensor found = readNpy(Bytes::copyOf(writeNpy(output)));
  std::optional<std::string> mismatch = runtime::findMismatch(found, expected, golden.tolerance);
  if (!mismatch || !isInteger(found.type) || !sameSpec(found, expected)) return mismatch;
  compare::ErrorMeasure steps;
  steps.add(expected, found);
  if (golden.steps > 0 && steps.maxError() <= golden.steps) return std::nullopt;
  return fmt::format("{} (off by up to {}, allowed {})", *mismatch, steps.maxError(), golden.steps);
} catch (const InvalidInput& error) {
  return fmt::format("{}: {}", printable(file.filename().string()), error.what());
}

}  // namespace

ModuleId entryOf(const Model& model, const std::string& signature) {
  if (signature.empty()) return {0};
  const auto found = std::ranges::find(model.info().signatures, signature, &Signature::key);
  require(found != model.info().signatures.end(), "there is no signature {}", quote(signature));
  return found->module;
}

Cases::Cases(const Model& model, const std::string& name, const Rules& rules, Recording recording,
             InputReader readInput)
    : model_(model),
      rules_(rules),
      recording_(recording),
      readInput_(std::move(readInput)),
      options_{.backend = rules.backend, .entry = entryOf(model, rules.signature)} {
  const fs::path folder = rules.golden.folder.empty() ? fs::path() : rules.golden.folder / descendingPart(name);
  std::error_code ignored;
  const std::set<fs::path> entries(fs::directory_iterator(folder, ignored), {});
  if (holdsTensors(folder) || std::ranges::none_of(entries, holdsTensors)) add(folder, "");
  for (const fs::path& entry : entries) {
    if (holdsTensors(entry)) add(entry, printable(entry.filename().string()) + ": ");
  }
}

void Cases::add(const fs::path& folder, std::string title) {
  const Module& entry = model_[options_.entry];
  require(rules_.inputs.size() <= entry.inputs().size(), "the rules give {} inputs, but the model has {}",
          rules_.inputs.size(), entry.inputs().size());
  std::vector<Tensor> inputs;
  for (const InputId input : entry.inputs()) {
    const std::size_t position = inputs.size();
    fs::path file = tensorFile(folder, Side::Input, position);
    if (folder.empty() || !exists(file)) file = position < rules_.inputs.size() ? rules_.inputs[position] : fs::path();
    inputs.push_back(file.empty() ? randomInput(entry, input, entry[input].nominalShape())
                                  : readInput_(model_, entry.id(), position, file));
  }
  const auto isAlike = [&](const Case& other) { return std::ranges::equal(inputs, other.inputs, sameSpec); };
  const auto alike = std::ranges::find_if(cases_, isAlike);
  Model stage = alike == cases_.end() ? stageFor(inputs, rules_.pipeline) : alike->stage;
  cases_.push_back({folder, std::move(title), std::move(inputs), std::move(stage)});
}

Model Cases::stageFor(std::span<const Tensor> inputs, const std::string& pipeline) const {
  return runPipeline(model_, pipeline, pipelineOptionsFor(options_, inputs)).result();
}

std::vector<Tensor> Cases::outputsOf(const Case& one) const {
  std::vector<Tensor> outputs;
  for (std::optional<Tensor>& output : runStage(one.stage, one.inputs, options_).outputs)
    outputs.push_back(*std::move(output));
  return outputs;
}

bool Cases::record(const Case& one) const {
  if (recording_ == Recording::None) return false;
  if (recording_ == Recording::Missing && !tensorFiles(one.folder, Side::Output).empty()) return false;
  writeTensors(one.folder, Side::Output, outputsOf(one));
  for (std::size_t i = 0; i < one.inputs.size(); ++i) {
    if (const fs::path file = tensorFile(one.folder, Side::Input, i); !exists(file))
      writeFile(file, writeNpy(one.inputs[i]));
  }
  return true;
}

std::vector<std::string> Cases::differencesFromGolden(const Case& one) const {
  const Module& entry = model_[options_.entry];
  const std::size_t stored = tensorFiles(one.folder, Side::Output).size();
  if (stored == 0)
    return {fmt::format("there are no outputs in {}; --record writes them", printable(one.folder.string()))};
  if (stored != entry.outputs().size())
    return {fmt::format("{}the model has {} outputs, but {} are recorded", one.title, entry.outputs().size(), stored)};

  const std::vector<Tensor> outputs = outputsOf(one);
  std::vector<std::string> differences;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (const auto difference = differenceOf(outputs[i], tensorFile(one.folder, Side::Output, i), rules_.golden))
      differences.push_back(fmt::format("{}{}: {}", one.title, describe(entry, entry.outputs()[i]), *difference));
  }
  return differences;
}

}  // namespace passlens::passes::gate
