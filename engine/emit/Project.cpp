#include "engine/emit/Project.h"

#include <regex>

#include "core/formats/Files.h"
#include "core/ir/GlobalData.h"
#include "engine/emit/EmbeddedFiles.h"
#include "engine/emit/Literals.h"
#include "engine/emit/Needs.h"

namespace passlens::engine::emitter {
namespace {

constexpr std::string_view kMark = "Written by PassLens, which replaces this file unless this line is changed.";

std::string replaced(std::string text, std::string_view old, std::string_view replacement) {
  for (std::size_t at = text.find(old); at != std::string::npos; at = text.find(old, at + replacement.size()))
    text.replace(at, old.size(), replacement);
  return text;
}

/// Puts each value in the place of its @key@. What a value holds is never taken for a key.
std::string filled(std::string_view file, const std::map<std::string_view, std::string>& values) {
  std::string text;
  std::string_view rest = embeddedFile(file);
  for (std::size_t at = rest.find('@'); at != rest.npos; at = rest.find('@')) {
    const std::size_t end = rest.find('@', at + 1);
    text.append(rest.substr(0, at)).append(values.at(rest.substr(at + 1, end - at - 1)));
    rest.remove_prefix(end + 1);
  }
  return text.append(rest);
}

std::string_view typeNameOf(ElementType type) {
  using enum ElementType;
  return std::map<ElementType, std::string_view>{{Float32, "Float32"}, {Int8, "Int8"},   {UInt8, "UInt8"},
                                                 {Int16, "Int16"},     {Int32, "Int32"}, {Int64, "Int64"},
                                                 {Bool, "Bool"}}
      .at(type);
}

std::string portsText(std::span<const Program::Port> ports) {
  std::string text;
  for (const auto& [arg, offset] : ports) {
    text += fmt::format("    // {} {}\n", stringLiteral(arg.name), specText(arg));
    const float scale = arg.isQuantized() ? arg.scale() : 0;
    require(std::isfinite(scale), "the scale of {} is {}", quote(arg.name), scale);
    text +=
        wrapped("Tensor" +
                    braced(named("name_offset", arg.offsets->nameOffset), named("dims_offset", arg.offsets->dimsOffset),
                           named("rank", arg.rank()), fmt::format("Type::{}", typeNameOf(arg.type)),
                           named("scale", scale), named("zero_point", arg.isQuantized() ? arg.zeroPoint() : 0),
                           named("offset", offset), named("bytes", bytesIn(arg))) +
                    ",",
                4);
  }
  return text;
}

/// Ends a definition with the blob. The text is several times larger than the weights, so it is made in place.
void appendData(std::string& text, const Bytes& blob) {
  constexpr std::size_t kLineBytes = 32;
  constexpr std::size_t kLongestLine = 4 * kLineBytes + 3;
  text.reserve(text.size() + (blob.size() / kLineBytes + 2) * kLongestLine);
  if (blob.empty()) text += "\"\"";
  for (std::size_t at = 0; at < blob.size(); at += kLineBytes) {
    if (at > 0) text += '\n';
    appendStringLiteral(text, blob.text().substr(at, kLineBytes));
  }
  text += ";\n";
}

void addHeader(const std::string& name, std::map<std::string, std::string>& headers) {
  constexpr std::string_view kInclude = "#include \"runtime/loops/";
  if (headers.contains(name)) return;
  const std::string_view text = embeddedFile(name);
  headers[name] = replaced(std::string(text), kInclude, "#include \"");
  for (std::size_t at = text.find(kInclude); at != text.npos; at = text.find(kInclude, at)) {
    at += kInclude.size();
    addHeader(std::string(text.substr(at, text.find('"', at) - at)), headers);
  }
}

}  // namespace

std::string projectNameFor(const std::filesystem::path& modelFile) {
  // The prefix keeps it from being a keyword, a macro or a function of the C library.
  const std::string stem = modelFile.stem().string();
  const std::string name =
      std::regex_replace(stem.starts_with("model") ? stem : "model_" + stem, std::regex("[^A-Za-z0-9]+"), "_");
  return name.substr(0, name.find_last_not_of('_') + 1);
}

std::vector<ProjectFile> projectFilesOf(const Program& program, const std::string& name) {
  require(std::regex_match(name, std::regex("[A-Za-z][A-Za-z0-9_]{0,199}")) && name != "main" && name != "std" &&
              name != "passlens",
          "{} cannot name a namespace and its files; give letters, digits and _", quote(name));
  throwIfRefused(program);
  const GlobalData globalData(program.lowered);
  if (globalData.size() > INT32_MAX)
    unsupported("its constants take {}, and the limit is 2 GiB", sizeText(globalData.size()));
  std::set<std::string> included = program.headers;
  included.insert("Basics.h");
  const std::map<std::string_view, std::string> values{
      {"name", name},
      {"arena_bytes", literal(program.arenaBytes)},
      {"arena_alignment", literal(kArenaAlignment)},
      {"input_count", literal(program.inputs.size())},
      {"output_count", literal(program.outputs.size())},
      {"inputs", portsText(program.inputs)},
      {"outputs", portsText(program.outputs)},
      {"includes",
       join(included, "", [](const std::string& header) { return fmt::format("#include \"loops/{}\"\n", header); })},
      {"definitions", program.definitions},
      {"body", program.body}};

  const std::string dataFile = name + "_data.cpp";
  std::vector<ProjectFile> files{{name + ".h", filled("model.h.in", values)},
                                 {name + ".cpp", filled("model.cpp.in", values)},
                                 {dataFile, filled("data.cpp.in", values)},
                                 {"main.cpp", filled("main.cpp.in", values)},
                                 {"CMakeLists.txt", filled("CMakeLists.txt.in", values)}};
  std::map<std::string, std::string> headers;
  for (const std::string& header : included) addHeader(header, headers);
  for (const auto& [header, text] : headers) files.push_back({"loops/" + header, text});
  for (ProjectFile& file : files)
    file.text.insert(0, fmt::format("{} {}\n", file.path.ends_with(".txt") ? "#" : "//", kMark));
  appendData(std::ranges::find(files, dataFile, &ProjectFile::path)->text, globalData.assemble().freeze());
  return files;
}

void saveProject(std::span<const ProjectFile> files, const std::filesystem::path& folder) {
  std::error_code error;
  for (const ProjectFile& file : files) {
    const std::filesystem::path path = folder / file.path;
    const std::string_view markLine = std::string_view(file.text).substr(0, file.text.find('\n'));
    require(!exists(path, error) || readFile(path).text().starts_with(markLine),
            "{} was not written by PassLens, so nothing is replaced; choose another folder", printable(path.string()));
  }
  create_directories(folder / "loops", error);
  require(!error, "cannot make the folder {}: {}", printable(folder.string()), error.message());
  for (const ProjectFile& file : files) writeFile(folder / file.path, file.text);
}

}  // namespace passlens::engine::emitter
