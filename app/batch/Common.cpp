#include "app/batch/Common.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "core/formats/ModelFile.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/Registry.h"

namespace passlens::app {
namespace {

template <class T>
std::optional<T> wholeNumber(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

Shape parseShape(std::string_view text) {
  constexpr std::string_view kSeparators = ",x[] ";
  Shape shape;
  for (std::size_t at = text.find_first_not_of(kSeparators); at != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(kSeparators, at);
    shape.push_back(wholeNumber<std::int64_t>(text.substr(at, end - at)).value_or(kDynamic));
    at = text.find_first_not_of(kSeparators, end);
  }
  if (elementCount(shape) == kDynamic) invalid("{} is no shape; write it as 1,224,224,3", quote(text));
  return shape;
}

std::set<std::size_t> inputsNamed(const Model& model, ModuleId entry, std::string_view name) {
  const std::vector<InputId>& inputs = model[entry].inputs();
  std::set<std::size_t> positions;
  for (const Signature& signature : model.info().signatures) {
    for (const auto& [entryName, input] : signature.inputs) {
      if (signature.module == entry && entryName == name)
        positions.insert(std::ranges::find(inputs, input) - inputs.begin());
    }
  }
  if (!positions.empty()) return positions;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (model[entry][inputs[i]].name == name) positions.insert(i);
  }
  if (const auto position = wholeNumber<std::size_t>(name); positions.empty() && position && *position < inputs.size())
    return {*position};
  return positions;
}

}  // namespace

void notice(std::string_view text) { fmt::print(stderr, "passlens: {}\n", text); }

Model openModel(const Arguments& arguments) {
  require(!arguments.model.empty(), "name a model");
  try {
    return loadModel(arguments.model, arguments.member);
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with("cannot read")) throw;
    rethrowWithContext(printable(arguments.model));
  }
}

void reportDiagnostics(std::span<const Diagnostic> diagnostics, Report& report) {
  constexpr int kMostWarnings = 10;
  int warnings = 0;
  Json& list = report.json["diagnostics"] = Json::array();
  for (const auto& [severity, where, message] : diagnostics) {
    list.push_back({{"severity", severity == Severity::Error ? "error" : "warning"},
                    {"subgraph", where.module ? Json(where.module.value) : Json()},
                    {"entity", where.entity ? Json(label(where.entity)) : Json()},
                    {"message", message}});
    if (severity == Severity::Warning && ++warnings <= kMostWarnings) notice("warning: " + message);
  }
  if (warnings > kMostWarnings)
    notice(fmt::format("and {} more warnings, which --json lists", warnings - kMostWarnings));
}

std::pair<std::size_t, std::string> resolveInput(const Model& model, ModuleId entry, const std::string& assignment) {
  const Module& module = model[entry];
  // Both the name and the value may have an `=` of their own.
  for (std::size_t at = assignment.find('='); at != std::string::npos; at = assignment.find('=', at + 1)) {
    const std::string_view name = std::string_view(assignment).substr(0, at);
    const std::set<std::size_t> positions = inputsNamed(model, entry, name);
    if (positions.size() > 1)
      invalid("{} inputs are named {}; give the position instead, from 0", positions.size(), quote(name));
    if (!positions.empty()) return {*positions.begin(), assignment.substr(at + 1)};
  }
  if (module.inputs().size() == 1 && (assignment.find('=') == std::string::npos || std::filesystem::exists(assignment)))
    return {0, assignment};
  invalid("{} names no input; write NAME=..., where NAME is a position or one of: {}", quote(assignment),
          join(module.inputs(), ", ", [&](InputId input) { return quote(module[input].name); }));
}

passes::PipelineOptions pipelineOptionsOf(const Arguments& arguments, const Model& model) {
  passes::PipelineOptions options{*backendNamed(arguments.backend)};
  if (!arguments.signature.empty()) {
    const std::vector<Signature>& signatures = model.info().signatures;
    const auto found = std::ranges::find(signatures, arguments.signature, &Signature::key);
    if (found == signatures.end()) {
      invalid("the model has no signature {}; it has {}", quote(arguments.signature),
              signatures.empty() ? "none" : join(signatures, ", ", [](const Signature& s) { return quote(s.key); }));
    }
    options.entry = found->module;
  }
  for (const std::string& assignment : arguments.shapes) {
    require(options.entry.value < model.modules().size(), "the model has no subgraph, so it has no inputs");
    const auto [position, text] = resolveInput(model, options.entry, assignment);
    options.inputShapes[position] = parseShape(text);
  }
  return options;
}

passes::Timeline timelineUpTo(const Arguments& arguments, const Model& model, std::string_view fallback) {
  std::vector<std::string> ids =
      passes::expandPipeline(arguments.pipeline.value_or(std::string(arguments.after.empty() ? fallback : "default")));
  if (!arguments.after.empty()) {
    const std::size_t colon = std::min(arguments.after.find(':'), arguments.after.size());
    const std::string name = arguments.after.substr(0, colon);
    int left = colon == arguments.after.size() ? 1 : wholeNumber<int>(arguments.after.substr(colon + 1)).value_or(0);
    const auto last = std::ranges::find_if(ids, [&](const std::string& id) { return id == name && --left == 0; });
    if (last == ids.end())
      invalid("the pipeline does not run {}; it runs: {}", quote(arguments.after), join(ids, ", "));
    ids.erase(last + 1, ids.end());
  }
  return passes::runPipeline(model, join(ids, ","), pipelineOptionsOf(arguments, model));
}

Json tensorJson(std::string_view name, const TensorSpec& spec) {
  Json json{{"name", name}, {"type", nameOf(spec.type)}, {"shape", spec.ranked ? Json(spec.shape) : Json()}};
  if (spec.isQuantized())
    json["quantization"] = {{"scale", spec.quantization->scales}, {"zero_point", spec.quantization->zeroPoints}};
  return json;
}

}  // namespace passlens::app
