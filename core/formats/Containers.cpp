#include "core/formats/Containers.h"

#include <algorithm>
#include <cstring>
#include <set>

#include <litertlm_generated.h>
#include <nlohmann/json.hpp>

#include "core/formats/AppendedZip.h"
#include "core/formats/Archive.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Limits.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

constexpr std::string_view kManifest = "metadata/MANIFEST";

std::vector<std::string> manifestModels(const Bytes& manifest) try {
  auto models = nlohmann::json::parse(manifest.text()).at("models").get<std::vector<std::string>>();
  require(!models.empty(), "{} lists no model", kManifest);
  return models;
} catch (const nlohmann::json::exception& error) {
  invalid("{} does not list models as it should: {}", kManifest, printable(error.what()));
}

/// Such as tf_lite_prefill_decode. Empty if the section does not say.
std::string_view modelTypeOf(const wire::litertlm::Section& section) {
  constexpr std::size_t kMostItems = 256;
  constexpr std::size_t kLongestName = 256;
  for (std::size_t i = 0; section.items() && i < std::min<std::size_t>(section.items()->size(), kMostItems); ++i) {
    const wire::litertlm::Item& item = *section.items()->Get(i);
    if (flatbuffers::GetStringView(item.key()) == "model_type" && item.value_as_Text())
      return flatbuffers::GetStringView(item.value_as_Text()->value()).substr(0, kLongestName);
  }
  return {};
}

std::vector<ContainedModel> modelsInLitertlm(const Bytes& file) {
  constexpr std::size_t kHeaderStart = 32;
  constexpr int kModelSection = 3;
  constexpr int kWeightsSection = 7;
  std::uint64_t headerEnd = 0;
  if (file.size() >= kHeaderStart)
    std::memcpy(&headerEnd, file.data() + kHeaderStart - sizeof headerEnd, sizeof headerEnd);
  require(headerEnd > kHeaderStart && headerEnd <= file.size() && headerEnd < FLATBUFFERS_MAX_BUFFER_SIZE,
          "the .litertlm header is cut short or corrupt");
  const Bytes header = file.slice(kHeaderStart, headerEnd - kHeaderStart);
  flatbuffers::Verifier verifier(header.as<std::uint8_t>().data(), header.size());
  require(wire::litertlm::VerifyHeaderBuffer(verifier), "the .litertlm header is corrupt");

  const wire::litertlm::SectionList* contents = wire::litertlm::GetHeader(header.data())->contents();
  const auto forEachSection = [&](int kind, const auto& visit) {
    for (std::size_t i = 0; contents && contents->sections() && i < contents->sections()->size(); ++i) {
      const wire::litertlm::Section& section = *contents->sections()->Get(i);
      if (section.kind() != kind) continue;
      require(section.begin() <= section.end() && section.end() <= file.size(),
              "section {} lies beyond the end of the file", i);
      visit(i, modelTypeOf(section), file.slice(section.begin(), section.end() - section.begin()));
    }
  };
  // A section of weights belongs to the model of the same type.
  std::map<std::string_view, Bytes> weights;
  forEachSection(kWeightsSection,
                 [&](std::size_t, std::string_view type, const Bytes& bytes) { weights.emplace(type, bytes); });
  std::vector<ContainedModel> models;
  std::set<std::string_view> takenNames{""};
  forEachSection(kModelSection, [&](std::size_t index, std::string_view type, const Bytes& model) {
    const std::string numbered = fmt::format("section{}", index);
    models.push_back({takenNames.insert(type).second ? std::string(type) : numbered, [model] { return model; },
                      numbered, weights[type]});
  });
  require(!models.empty(), "the .litertlm file holds no model");
  return models;
}

/// Language model bundles name their models TF_LITE_..., without an extension.
bool isModelName(std::string_view name) {
  if (name.starts_with("__MACOSX/")) return false;
  return name.ends_with(".tflite") || name.ends_with(".circle") || name.starts_with("TF_LITE_");
}

/// Finds the models in a zip and in the zips inside it. Those stay in memory, so they share one limit.
class ZipSearch {
public:
  static std::vector<ContainedModel> modelsIn(const Bytes& zip) {
    ZipSearch search;
    search.mostBytes_ = std::max<std::uint64_t>(limits::kUnpackedBytes, limits::kZipNesting * zip.size());
    search.collect(zip, "", 0);
    return std::move(search.models_);
  }

private:
  void collect(const Bytes& zip, const std::string& prefix, int nesting) {
    const auto add = [&](const std::string& name, const std::string& entry) {
      require(models_.size() < limits::kContainedModels, "it holds more than {} models", limits::kContainedModels);
      models_.push_back({prefix + name, [zip, entry] { return readArchiveEntry(zip, entry); }});
    };
    const std::vector<ArchiveEntry> entries = listArchive(zip);
    const auto manifest =
        std::ranges::find_if(entries, [](const ArchiveEntry& entry) { return entry.name.ends_with(kManifest); });
    if (manifest != entries.end()) {
      const std::filesystem::path root = manifest->name.substr(0, manifest->name.size() - kManifest.size());
      for (const std::string& name : manifestModels(readArchiveEntry(zip, manifest->name, limits::kUnpackedTextBytes)))
        add(name, (root / name).lexically_normal());
      return;
    }
    const auto isInnerZip = [&](const ArchiveEntry& entry) {
      return !isModelName(entry.name) && entry.name.ends_with(".task") && nesting < limits::kZipNesting;
    };
    for (const ArchiveEntry& entry : entries) {
      if (isInnerZip(entry)) admit(entry);
    }
    for (const ArchiveEntry& entry : entries) {
      if (isModelName(entry.name)) add(entry.name, entry.name);
      if (isInnerZip(entry)) collect(readArchiveEntry(zip, entry.name), prefix + entry.name + "/", nesting + 1);
    }
  }

  void admit(const ArchiveEntry& innerZip) {
    require(++zips_ <= limits::kInnerZips, "it holds more than {} further zips", limits::kInnerZips);
    require(innerZip.size <= mostBytes_ - bytes_, "the zips inside it unpack to more than {}", sizeText(mostBytes_));
    bytes_ += innerZip.size;
  }

  std::vector<ContainedModel> models_;
  int zips_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t mostBytes_ = 0;
};

}  // namespace

std::vector<ContainedModel> modelsInFile(const Bytes& file) {
  if (file.text().starts_with("LITERTLM")) return modelsInLitertlm(file);
  // A zip's offsets may leave out the padding in front of it.
  const Bytes zip = listArchive(file).empty() ? appendedArchive(file) : file;
  if (zip.empty()) return {};
  std::vector<ContainedModel> models = ZipSearch::modelsIn(zip);
  require(!models.empty(), "it is a zip, but holds no .tflite or .circle model");
  return models;
}

std::vector<ContainedModel> modelsInFolder(const std::filesystem::path& folder) {
  require(exists(folder / kManifest), "it is a folder, but no nnpackage: it has no {}", kManifest);
  std::vector<ContainedModel> models;
  for (const std::string& name : manifestModels(readFile(folder / kManifest))) {
    models.push_back({name, [folder, name] { return readFile(pathWithin(folder, name)); }});
  }
  return models;
}

}  // namespace passlens
