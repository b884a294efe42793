#include "core/formats/ModelNotes.h"

#include <algorithm>

#include <metadata_generated.h>

#include "core/formats/Archive.h"
#include "core/support/Error.h"
#include "core/support/Limits.h"
#include "core/support/Parsing.h"

namespace passlens {
namespace {

namespace meta = wire::meta;

constexpr int kAxisLabelsFile = 2;

/// The notes on one input or output of the first subgraph. `storage` keeps them alive and aligned.
const meta::TensorNotes* findNotes(const Model& model, bool output, std::size_t index, Bytes& storage) {
  const std::vector<Metadata>& entries = model.info().metadata;
  const auto entry = std::ranges::find(entries, "TFLITE_METADATA", &Metadata::name);
  if (entry == entries.end() || entry->data.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return nullptr;
  storage = Bytes::copyOf(entry->data.text());
  flatbuffers::Verifier verifier(storage.as<std::uint8_t>().data(), storage.size());
  if (!meta::VerifyModelNotesBuffer(verifier)) return nullptr;
  const auto* subgraphs = meta::GetModelNotes(storage.data())->subgraphs();
  if (!subgraphs || subgraphs->size() == 0) return nullptr;
  const auto* tensors = output ? subgraphs->Get(0)->outputs() : subgraphs->Get(0)->inputs();
  return tensors && index < tensors->size() ? tensors->Get(index) : nullptr;
}

std::string labelFileName(const Model& model, std::size_t outputIndex) {
  Bytes storage;
  if (const meta::TensorNotes* notes = findNotes(model, true, outputIndex, storage); notes && notes->files()) {
    for (const meta::AssociatedFile* file : *notes->files()) {
      if (file->kind() == kAxisLabelsFile) return flatbuffers::GetString(file->name());
    }
  }
  for (const ArchiveEntry& entry : listArchive(model.info().archive)) {
    if (entry.name.find("label") != std::string::npos) return entry.name;
  }
  return {};
}

}  // namespace

std::optional<Normalisation> embeddedNormalisation(const Model& model, std::size_t inputIndex) {
  Bytes storage;
  const meta::TensorNotes* notes = findNotes(model, false, inputIndex, storage);
  if (!notes || !notes->process_units()) return std::nullopt;
  for (const meta::ProcessUnit* unit : *notes->process_units()) {
    const meta::Normalization* step = unit->step_as_Normalization();
    if (!step || !step->mean() || !step->deviation() || step->mean()->size() == 0 || step->deviation()->size() == 0)
      continue;
    return Normalisation{{step->mean()->begin(), step->mean()->end()},
                         {step->deviation()->begin(), step->deviation()->end()}};
  }
  return std::nullopt;
}

std::vector<std::string> embeddedLabels(const Model& model, std::size_t outputIndex) try {
  const std::string name = labelFileName(model, outputIndex);
  return name.empty() ? std::vector<std::string>()
                      : parseLabels(readArchiveEntry(model.info().archive, name, limits::kUnpackedTextBytes).text());
} catch (const InvalidInput&) {
  return {};  // The metadata names a file that was not packed.
}

std::vector<std::string> parseLabels(std::string_view text) {
  std::vector<std::string> labels;
  for (const std::string_view line : linesOf(text)) labels.emplace_back(trimmed(line));
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

}  // namespace passlens
