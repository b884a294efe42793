#include "core/formats/ModelNotes.h"

#include <algorithm>

#include <metadata_generated.h>

#include "core/formats/Archive.h"
#include "core/formats/DecodedMetadata.h"
#include "core/support/Error.h"
#include "core/support/Limits.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

namespace meta = wire::meta;

constexpr int kAxisLabelsFile = 2;
constexpr int kValueLabelsFile = 3;

/// Null unless the bytes are sound. `storage` keeps the table alive and aligned.
template <class Root>
const Root* verifiedRoot(std::string_view bytes, Bytes& storage) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return nullptr;
  storage = Bytes::copyOf(bytes);
  flatbuffers::Verifier verifier(storage.as<std::uint8_t>().data(), storage.size());
  return verifier.VerifyBuffer<Root>(nullptr) ? flatbuffers::GetRoot<Root>(storage.data()) : nullptr;
}

const meta::ModelNotes* notesOf(const Model& model, Bytes& storage) {
  const std::vector<Metadata>& entries = model.info().metadata;
  const auto entry = std::ranges::find(entries, "TFLITE_METADATA", &Metadata::name);
  return entry == entries.end() ? nullptr : verifiedRoot<meta::ModelNotes>(entry->data.text(), storage);
}

const meta::SubGraphNotes* firstSubgraph(const meta::ModelNotes* notes) {
  return notes && notes->subgraphs() && notes->subgraphs()->size() > 0 ? notes->subgraphs()->Get(0) : nullptr;
}

const meta::TensorNotes* notesOnArg(const meta::SubGraphNotes* subgraph, bool output, std::size_t index) {
  const auto* tensors = !subgraph ? nullptr : output ? subgraph->outputs() : subgraph->inputs();
  return tensors && index < tensors->size() ? tensors->Get(index) : nullptr;
}

const flatbuffers::String* labelFileIn(const meta::TensorNotes* notes) {
  if (!notes || !notes->files()) return nullptr;
  for (const meta::AssociatedFile* file : *notes->files()) {
    if (file->kind() == kAxisLabelsFile || file->kind() == kValueLabelsFile) return file->name();
  }
  return nullptr;
}

/// The file of labels that the metadata gives this output; empty if there is none.
std::string notedLabelFile(const Model& model, std::size_t outputIndex) {
  Bytes storage;
  return flatbuffers::GetString(labelFileIn(notesOnArg(firstSubgraph(notesOf(model, storage)), true, outputIndex)));
}

std::optional<Normalisation> normalisationIn(const meta::TensorNotes* notes, std::size_t mostNumbers = SIZE_MAX) {
  if (!notes || !notes->process_units()) return std::nullopt;
  const auto isUsable = [&](const auto* numbers) {
    return numbers && numbers->size() > 0 && numbers->size() <= mostNumbers;
  };
  for (const meta::ProcessUnit* unit : *notes->process_units()) {
    const meta::Normalization* step = unit->step_as_Normalization();
    if (!step || !isUsable(step->mean()) || !isUsable(step->deviation())) continue;
    return Normalisation{{step->mean()->begin(), step->mean()->end()},
                         {step->deviation()->begin(), step->deviation()->end()}};
  }
  return std::nullopt;
}

/// Any number of tables may share one long text or list, so only so much of each is copied.
constexpr std::size_t kMostCopied = 500;

std::string noteText(const flatbuffers::String* text) {
  return printable(flatbuffers::GetStringView(text).substr(0, kMostCopied));
}

std::string boxOrderOf(const meta::Boxes& boxes) {
  constexpr std::array<std::string_view, 3> kForms{"ltrb", "ltwh", "xywh"};
  if (boxes.form() < 1 || boxes.form() > std::ssize(kForms)) return {};
  const std::string_view usual = kForms[boxes.form() - 1];
  if (!boxes.index() || boxes.index()->size() == 0) return std::string(usual);
  if (boxes.index()->size() != usual.size()) return {};
  std::string order(usual.size(), '?');
  for (std::size_t i = 0; i < usual.size(); ++i) order[boxes.index()->Get(i) % usual.size()] = usual[i];
  return order.find('?') == std::string::npos ? order : "";
}

ArgNotes decodeArg(const meta::TensorNotes* notes) {
  if (!notes) return {};
  ArgNotes arg{.name = noteText(notes->name()),
               .description = noteText(notes->description()),
               .normalisation = normalisationIn(notes, kMostCopied),
               .labelFile = noteText(labelFileIn(notes))};
  for (std::size_t i = 0; notes->process_units() && i < notes->process_units()->size(); ++i) {
    if (const auto* step = notes->process_units()->Get(i)->step_as_Thresholding()) arg.threshold = step->threshold();
  }
  const meta::Content* content = notes->content();
  if (!content || content->properties_type() > meta::Properties::MAX) return arg;
  arg.content = static_cast<ArgNotes::Content>(content->properties_type());
  if (const meta::Audio* audio = content->properties_as_Audio()) arg.sampleRate = audio->sample_rate();
  if (const meta::Boxes* boxes = content->properties_as_Boxes()) {
    arg.boxOrder = boxOrderOf(*boxes);
    arg.boxesAreInPixels = boxes->in_pixels();
  }
  return arg;
}

std::optional<DecodedMetadata::Detector> decodeDetector(const meta::SubGraphNotes* subgraph) {
  if (!subgraph || !subgraph->custom()) return std::nullopt;
  for (const meta::CustomEntry* entry : *subgraph->custom()) {
    if (flatbuffers::GetStringView(entry->name()) != "DETECTOR_METADATA" || !entry->data()) continue;
    Bytes storage;
    const auto* stored = verifiedRoot<meta::Detector>(
        {reinterpret_cast<const char*>(entry->data()->data()), entry->data()->size()}, storage);
    const meta::AnchorList* list = stored && stored->anchors() ? stored->anchors()->fixed() : nullptr;
    if (!list || !list->anchors() || !stored->decoding()) break;
    const meta::Decoding& how = *stored->decoding();
    AnchorSet set{{}, {how.x_scale(), how.y_scale(), how.width_scale(), how.height_scale()}, how.exponential()};
    for (const meta::Anchor* anchor : *list->anchors())
      set.anchors.push_back({anchor->x(), anchor->y(), anchor->width(), anchor->height()});
    return DecodedMetadata::Detector{std::move(set), std::max(how.keypoints(), 0), how.sigmoid()};
  }
  return std::nullopt;
}

/// Empty if no such file is packed. Tools that compile a model for an accelerator keep the metadata, but not the zip.
std::string packedLabelFile(const Model& model, std::size_t outputIndex) {
  const std::vector<ArchiveEntry> entries = listArchive(model.info().archive);
  if (entries.empty()) return {};
  if (const std::string noted = notedLabelFile(model, outputIndex); !noted.empty())
    return std::ranges::count(entries, noted, &ArchiveEntry::name) > 0 ? noted : "";
  const auto entry = std::ranges::find_if(entries, [](const ArchiveEntry& each) {
    const bool isText =
        each.name.ends_with(".txt") || each.name.ends_with(".csv") || each.name.find('.') == std::string::npos;
    return isText && each.name.find("label") != std::string::npos;
  });
  if (entry == entries.end() || model.modules().empty()) return {};
  for (std::size_t other = 0; other < model.modules()[0].outputs().size(); ++other) {
    if (!notedLabelFile(model, other).empty()) return {};
  }
  return entry->name;
}

}  // namespace

std::optional<Normalisation> embeddedNormalisation(const Model& model, std::size_t index, bool ofOutput) {
  Bytes storage;
  return normalisationIn(notesOnArg(firstSubgraph(notesOf(model, storage)), ofOutput, index));
}

DecodedMetadata decodeMetadata(const Model& model, ModuleId module) {
  Bytes storage;
  const meta::ModelNotes* notes = module.value == 0 ? notesOf(model, storage) : nullptr;
  DecodedMetadata decoded;
  if (notes) {
    decoded = {noteText(notes->name()), noteText(notes->description()), noteText(notes->version()),
               noteText(notes->author()), noteText(notes->license())};
  }
  if (module.value >= model.modules().size()) return decoded;
  const meta::SubGraphNotes* subgraph = firstSubgraph(notes);
  for (std::size_t i = 0; i < model[module].inputs().size(); ++i)
    decoded.inputs.push_back(decodeArg(notesOnArg(subgraph, false, i)));
  for (std::size_t i = 0; i < model[module].outputs().size(); ++i)
    decoded.outputs.push_back(decodeArg(notesOnArg(subgraph, true, i)));
  decoded.detector = decodeDetector(subgraph);
  return decoded;
}

std::vector<std::string> embeddedLabels(const Model& model, std::size_t outputIndex) {
  const std::string name = packedLabelFile(model, outputIndex);
  if (name.empty()) return {};
  try {
    return parseLabels(readArchiveEntry(model.info().archive, name, limits::kUnpackedTextBytes).text());
  } catch (const InvalidInput&) {
    rethrowWithContext(fmt::format("the model's label file {}", quote(name)));
  }
}

}  // namespace passlens
