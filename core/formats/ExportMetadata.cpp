#include "core/formats/ExportMetadata.h"

#include <algorithm>

#include "core/formats/Numbering.h"
#include "core/formats/OfflinePlan.h"
#include "core/formats/Palettes.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::wire {
namespace {

/// Never lowers it, since its writer may have known of needs that the operators do not show.
Bytes renewedRuntimeVersion(const Bytes& stated, const Release& needed, std::vector<std::string>& notices) {
  const Release before = Release::parse(stated.text());
  if (needed <= before) return stated;
  notices.push_back(fmt::format("{} rises from {} to {}", kRuntimeVersionMetadata, before.text(), needed.text()));
  constexpr std::size_t kPaddedSize = 16;
  std::string text = needed.text();
  text.resize(std::max(stated.size(), kPaddedSize));
  return Bytes::copyOf(text);
}

/// Nothing if it holds indices that have changed, and PassLens cannot rewrite it.
std::optional<Bytes> renewedData(const passlens::Metadata& entry, const passlens::Model& model, const SavedGraph& graph,
                                 std::vector<std::string>& notices) {
  const auto& [name, data] = entry;
  if (name == kRuntimeVersionMetadata) return renewedRuntimeVersion(data, graph.oldestRuntime, notices);
  if (name == kCompressionMetadata) return graph.palettes ? *graph.palettes : exportPalettes(model, {});
  if (const auto renewed = name == kOfflinePlanMetadata ? renewedPlan(data, model) : std::nullopt) {
    if (renewed->released > 0) {
      notices.push_back(fmt::format("{} now leaves {} to the runtime, because passes made their offsets unsafe", name,
                                    counted(renewed->released, "more tensor")));
    }
    if (renewed->remade) notices.push_back(fmt::format("{} no longer fitted the model, and was made anew", name));
    return renewed->plan;
  }
  if (!holdsIndices(entry) || !isRenumbered(model)) return data;
  if (name == kControlDependenciesMetadata) return renumberedControlDependencies(data, model);
  return name == kSourceTableMetadata ? renumberedSourceTable(data, model) : std::nullopt;
}

}  // namespace

std::vector<passlens::Metadata> renewedMetadata(const passlens::Model& model, const SavedGraph& graph,
                                                std::vector<std::string>& notices) {
  const std::vector<passlens::Metadata>& before = model.info().metadata;
  std::vector<passlens::Metadata> entries = before;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::optional<Bytes> data = renewedData(before[i], model, graph, notices);
    if (!data) {
      unsupported(
          "cannot save the metadata {}: it holds indices that passes have changed, and PassLens cannot rewrite "
          "it; to save without it, save as .coco and delete its line",
          quote(before[i].name));
    }
    if (*data == before[i].data) continue;
    // LiteRT lists each entry a second time, without its name.
    for (std::size_t other = 0; other < before.size(); ++other) {
      if (other == i || (before[other].name.empty() && before[other].data == before[i].data))
        entries[other].data = *data;
    }
  }
  const auto addIfMissing = [&](std::string_view name, const Bytes& data) {
    if (std::ranges::count(entries, name, &passlens::Metadata::name) == 0) entries.push_back({std::string(name), data});
  };
  if (graph.palettes) addIfMissing(kCompressionMetadata, *graph.palettes);
  // LiteRT looks for offset buffers only in a file that has this entry.
  if (graph.weightsMovedOut) addIfMissing("buffer_location", Bytes::copyOf(std::string_view("outside flatbuffers")));
  return entries;
}

}  // namespace passlens::wire
