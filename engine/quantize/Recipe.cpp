#include "engine/quantize/Recipe.h"

#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/outside/JsonValue.h"
#include "passes/pipelines/Registry.h"
#include "passes/quantize/QuantizingPasses.h"

namespace passlens::engine::quantize {
namespace {

constexpr int kRecipeVersion = 1;

/// The norms that `optimize` would fuse have no integer kernels, so they stay spelt out.
std::vector<std::string> simplifyingSteps() {
  std::vector<std::string> steps = passes::expandPipeline(
      "densify-weights,dequantize-weights,decompose-circle-operators,optimize,gathers-to-lookups,cancel-reshapes");
  std::erase_if(steps, [](const std::string& step) {
    return step == "fuse-instance-norm" || step == "fuse-rms-norm" || step == "fuse-rope";
  });
  return steps;
}

std::string stepWith(const passes::Pass& pass, std::initializer_list<std::pair<const char*, std::string_view>> values) {
  passes::PassArguments arguments = pass.arguments();
  for (const auto& [name, value] : values) {
    if (!value.empty()) arguments.set(name, std::string(value));
  }
  return std::string(pass.id()) + arguments.spelling();
}

Rule readRule(const JsonValue& value) {
  Rule rule;
  OperatorChoice& choice = rule.operators;
  value.readMembers({
      {"precision", [&](const JsonValue& each) { rule.precision = passes::quantize::precisionNamed(each.text()); }},
      {"operators",
       [&](const JsonValue& each) { choice.indices = each.isNumber() ? std::to_string(each.count()) : each.text(); }},
      {"kind", [&](const JsonValue& each) { choice.kind = each.text(); }},
      {"name", [&](const JsonValue& each) { choice.name = each.text(); }},
  });
  require(value.has("precision"), "{} needs a \"precision\"", quote(value.key()));
  return rule;
}

}  // namespace

void requireRemedy(std::string_view name) {
  if (std::ranges::count(kRemedies, name) > 0) return;
  invalid("{} is not one of the quantiser's optional passes, which are {}", quote(name),
          join(kRemedies, ", ", [](std::string_view each) { return each; }));
}

std::string Recipe::preparation() const {
  std::vector<std::string> steps = simplifyingSteps();
  if (remedies.contains("shrink-masks")) steps.emplace_back("shrink-masks");
  // In int16 or float, a joined output has steps enough for all its parts.
  const bool hasByteOutputs = outputs == InterfaceType::Int8 || outputs == InterfaceType::UInt8;
  if (remedies.contains("split-concatenations"))
    steps.push_back(stepWith(passes::splitConcatenations(), {{"outputs", hasByteOutputs ? "true" : ""}}));
  if (remedies.contains("equalize-channels")) steps.emplace_back("equalize-channels");
  return join(steps, ",");
}

std::string Recipe::pipeline() const {
  std::vector<std::string> steps{preparation(), "calibrate"};
  for (const auto& [precision, operators] : rules) {
    steps.push_back(
        stepWith(passes::assignPrecision(), {{"precision", nameOf(precision)},
                                             {"operators", operators.indices},
                                             {"kind", operators.kind},
                                             {"name", operators.name},
                                             {"target", target == KernelSet::Litert ? "" : nameOf(target)}}));
  }
  const auto add = [&](std::string_view step) {
    const std::string_view id = passes::passIdOf(step);
    if (remedies.contains(id) || std::ranges::count(kRemedies, id) == 0) steps.emplace_back(step);
  };
  add("smooth-outliers");
  add("choose-ranges");
  add(remedies.contains("compensate-rounding") ? "quantize-tables" : "quantize-tables(compensate=false)");
  for (const char* step : {"compensate-rounding", "round-weights", "correct-biases", "fit-scales-to-biases",
                           "spell-out-for-integers", "quantize-operators"}) {
    add(step);
  }
  add(stepWith(passes::quantizeInterface(), {{"inputs", nameOf(inputs)}, {"outputs", nameOf(outputs)}}));
  return join(steps, ",") + ",merge-constants,common-subexpressions,remove-dead";
}

bool Recipe::needsRanges() const {
  return inputs != InterfaceType::Float32 || outputs != InterfaceType::Float32 ||
         std::ranges::any_of(rules, passes::quantize::isStatic, &Rule::precision);
}

std::string recipeText(const Recipe& recipe) {
  nlohmann::ordered_json json{{"version", kRecipeVersion},
                              {"target", nameOf(recipe.target)},
                              {"inputs", nameOf(recipe.inputs)},
                              {"outputs", nameOf(recipe.outputs)},
                              {"passes", nlohmann::ordered_json::array()},
                              {"rules", nlohmann::ordered_json::array()}};
  for (const std::string_view remedy : kRemedies) {
    if (recipe.remedies.contains(remedy)) json["passes"].push_back(remedy);
  }
  for (const auto& [precision, operators] : recipe.rules) {
    nlohmann::ordered_json& rule = json["rules"].emplace_back();
    rule["precision"] = nameOf(precision);
    if (!operators.indices.empty()) rule["operators"] = operators.indices;
    if (!operators.kind.empty()) rule["kind"] = operators.kind;
    if (!operators.name.empty()) rule["name"] = operators.name;
  }
  return json.dump(2) + "\n";
}

Recipe parseRecipe(std::string_view text) {
  const nlohmann::json json = parseJson(text);
  const std::filesystem::path noFolder;
  const JsonValue whole(json, "", noFolder);
  Recipe recipe{.remedies = {kRemedies.begin(), kRemedies.end()}};
  whole.expectVersion(kRecipeVersion);
  whole.readMembers({
      {"version", [](const JsonValue&) {}},
      {"target", [&](const JsonValue& value) { recipe.target = passes::quantize::kernelSetNamed(value.text()); }},
      {"inputs", [&](const JsonValue& value) { recipe.inputs = passes::quantize::interfaceTypeNamed(value.text()); }},
      {"outputs", [&](const JsonValue& value) { recipe.outputs = passes::quantize::interfaceTypeNamed(value.text()); }},
      {"passes",
       [&](const JsonValue& value) {
         recipe.remedies.clear();
         for (const JsonValue& name : value.items()) requireRemedy(*recipe.remedies.insert(name.text()).first);
       }},
      {"rules",
       [&](const JsonValue& value) {
         for (const JsonValue& rule : value.items()) recipe.rules.push_back(readRule(rule));
       }},
  });
  require(!recipe.rules.empty(), "it has no \"rules\"");
  return recipe;
}

Recipe loadRecipe(const std::filesystem::path& path) {
  const Bytes text = readFile(path);
  try {
    return parseRecipe(text.text());
  } catch (const InvalidInput&) {
    rethrowWithContext(printable(path.string()));
  }
}

}  // namespace passlens::engine::quantize
