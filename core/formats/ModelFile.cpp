#include "core/formats/ModelFile.h"

#include <algorithm>

#include "core/formats/CArrays.h"
#include "core/formats/Containers.h"
#include "core/formats/Exporter.h"
#include "core/formats/FileMapping.h"
#include "core/formats/Files.h"
#include "core/formats/Importer.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "core/text/Parser.h"
#include "core/text/Printer.h"

namespace passlens {
namespace {

bool isTextForm(std::string_view text) {
  if (startsAsCSource(text)) return false;  // Both may start with a comment.
  text = trimmed(withoutByteOrderMark(text.substr(0, 4096)));
  return text.starts_with("coco") || text.starts_with("module") || text.starts_with("//");
}

std::optional<FileFormat> formatOf(const Bytes& file) {
  const std::string_view identifier = file.size() >= 8 ? file.text().substr(4, 4) : "";
  if (identifier == "TFL3") return FileFormat::Tflite;
  if (identifier == "CIR0") return FileFormat::Circle;
  return isTextForm(file.text()) ? std::optional(FileFormat::Coco) : std::nullopt;
}

[[noreturn]] void explainRefusal(std::string_view content) {
  require(!content.empty(), "the file is empty");
  require(!content.starts_with("version https://git-lfs"),
          "it is a Git LFS pointer, not the model itself; fetch the real file with `git lfs pull`");
  require(!content.starts_with("<!") && !content.starts_with("<html"),
          "it is a web page, not a model; download the raw file");
  require(!content.starts_with("\xff\xfe") && !content.starts_with("\xfe\xff"), "it is UTF-16 text; save it as UTF-8");
  require(!startsAsCSource(content),
          "it is C source, but has no list of bytes in braces that starts as a .tflite or .circle model does");
  require(!content.starts_with("\x1f\x8b"), "it is compressed with gzip; unpack it first");
  require(!content.starts_with("PK\3\4"), "it is a zip that is cut short or corrupt");
  invalid("it is no .tflite, .circle or .coco model, nor a container of one (it starts with {})",
          quote(content.substr(0, 8)));
}

Model readWithWeights(const Bytes& file, const std::filesystem::path& folder, const Bytes& weights) {
  const std::optional<FileFormat> format = formatOf(file);
  if (!format) explainRefusal(file.text());
  return format == FileFormat::Coco ? parseModel(file.text()) : importModel(file, *format, folder, weights);
}

std::vector<ContainedModel> membersOf(const Bytes& file) {
  const std::optional<FileFormat> format = formatOf(file);
  // The text form and a C source may both start with a comment.
  if (format)
    return format == FileFormat::Coco && !file.text().starts_with("coco") ? modelsInCSource(file)
                                                                          : std::vector<ContainedModel>();
  std::vector<ContainedModel> members = modelsInFile(file);
  return members.empty() ? modelsInCSource(file) : members;
}

}  // namespace

Model readModel(const Bytes& file, const std::filesystem::path& folder) { return readWithWeights(file, folder, {}); }

LoadedFile loadFile(const std::filesystem::path& path, std::string_view member) {
  std::error_code ignored;
  const bool isFolder = is_directory(path, ignored);
  const Bytes file = isFolder ? Bytes() : readFile(path);
  const std::filesystem::path folder = isFolder ? path : absolute(path).parent_path();
  const std::vector<ContainedModel> members = isFolder ? modelsInFolder(path) : membersOf(file);
  if (members.empty()) {
    require(member.empty(), "it is one model, not a container with members");
    return {readModel(file, folder)};
  }

  std::vector<std::string> names(members.size());
  std::ranges::transform(members, names.begin(), &ContainedModel::name);
  const auto chosen = std::ranges::find_if(members, [&](const ContainedModel& each) {
    return member.empty() || each.name == member || each.alias == member;
  });
  if (chosen == members.end()) invalid("it has no model {}, only {}", quote(member), join(names, ", ", quote));
  return {readWithWeights(chosen->read(), folder, chosen->weights), std::move(names)};
}

Model loadModel(const std::filesystem::path& path, std::string_view member) { return loadFile(path, member).model; }

std::vector<std::string> saveModel(const Model& model, const std::filesystem::path& path, const std::stop_token& stop) {
  const std::string extension = path.extension();
  require(extension == ".tflite" || extension == ".circle" || extension == ".coco",
          "the name of a saved model must end in .tflite, .circle or .coco");
  throwIfErrors(verify(model));
  require(!mappedFileChanged(), "the model's file has changed since it was opened; open it again");
  throwIfStopped(stop);
  if (extension == ".coco") {
    if (model.info().format != FileFormat::Coco) refuseToDropUnkept(model);
    const std::string text = printModel(model);
    writeFile(path, std::array{std::string_view(text)}, stop);
    return {};
  }
  ExportedFile exported = exportModel(model, extension == ".circle" ? FileFormat::Circle : FileFormat::Tflite);
  std::vector<std::string_view> parts(exported.parts.size());
  std::ranges::transform(exported.parts, parts.begin(), &Bytes::text);
  writeFile(path, parts, stop);
  return std::move(exported.notices);
}

}  // namespace passlens
