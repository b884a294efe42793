#include "engine/check/Rules.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <fnmatch.h>
#include <nlohmann/json.hpp>

#include "core/formats/Files.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/outside/CommandWords.h"
#include "engine/outside/JsonValue.h"
#include "passes/pipelines/Registry.h"

namespace passlens::engine::check {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int kVersion = 1;

OperatorSet operatorsIn(const JsonValue& list) {
  constexpr std::string_view kCustom = "Custom:";
  OperatorSet set;
  for (const JsonValue& item : list.items()) {
    const std::string name = item.text();
    const auto known = std::ranges::find_if(
        allOperators(), [&](const OperatorInfo& info) { return info.name == name || info.fileName == name; });
    if (name.starts_with(kCustom)) {
      set.customPatterns.push_back(name.substr(kCustom.size()));
      continue;
    }
    item.expect(known != allOperators().end(), "an operator such as Conv2D, CONV_2D or Custom:NAME");
    if (known->kind == OpKind::Custom) set.customPatterns.emplace_back("*");
    set.kinds.push_back(known->kind);
  }
  return set;
}

BackendId backendIn(const JsonValue& value) {
  const std::optional<BackendId> backend = backendNamed(value.text());
  value.expect(backend && backend != kBuiltinBackend, runtime::backendChoicesText());
  return *backend;
}

std::string pipelineIn(const JsonValue& value) {
  std::string names = value.text();
  try {
    passes::expandPipeline(names);
  } catch (const InvalidInput&) {
    rethrowWithContext(quote(value.key()));
  }
  return names;
}

void readGolden(const JsonValue& object, Golden& golden) {
  if (object.isNull()) {
    golden = {};
    return;
  }
  object.readMembers({{"folder", [&](const JsonValue& v) { golden.folder = v.path(); }},
                      {"rtol", [&](const JsonValue& v) { golden.tolerance.relative = v.amount(); }},
                      {"atol", [&](const JsonValue& v) { golden.tolerance.absolute = v.amount(); }},
                      {"steps", [&](const JsonValue& v) { golden.tolerance.steps = v.count(); }}});
  require(!golden.folder.empty(), "{} is missing", quote(object.key() + ".folder"));
}

void readBudgets(const JsonValue& object, Budgets& budgets) {
  object.readMembers(
      {{"file_bytes", [&](const JsonValue& v) { budgets.fileBytes = v.unlessNull(&JsonValue::count); }},
       {"macs", [&](const JsonValue& v) { budgets.macs = v.unlessNull(&JsonValue::count); }},
       {"peak_bytes", [&](const JsonValue& v) { budgets.peakBytes = v.unlessNull(&JsonValue::count); }},
       {"fallbacks", [&](const JsonValue& v) { budgets.fallbacks = v.unlessNull(&JsonValue::count); }},
       {"max_error", [&](const JsonValue& v) { budgets.maxError = v.unlessNull(&JsonValue::amount); }},
       {"min_sqnr_db", [&](const JsonValue& v) { budgets.minSqnr = v.unlessNull(&JsonValue::number); }}});
}

void readOperators(const JsonValue& object, Rules& rules) {
  object.readMembers({{"allow", [&](const JsonValue& v) { rules.allowed = v.unlessNull(operatorsIn); }},
                      {"deny", [&](const JsonValue& v) { rules.denied = v.unlessNull(operatorsIn); }}});
}

template <class Number>
Number aboveZero(const JsonValue& value, Number number) {
  value.expect(number > 0, "above 0");
  return number;
}

std::size_t stateStepsIn(const JsonValue& value) {
  value.expect(value.count() > 0 && value.count() <= kMostStateSteps, fmt::format("from 1 to {}", kMostStateSteps));
  return value.count();
}

TargetRule targetRuleIn(const JsonValue& object) {
  TargetRule rule;
  const auto readName = [&](const JsonValue& name) {
    name.expect(isTargetName(name.text()), "a target such as litert-gpu, micro or ethos-u55-128");
    rule.target = targetNamed(name.text());
  };
  const auto readFigures = [&](const JsonValue& budgets) {
    for (const auto& [figure, limit] : budgets.entries()) rule.budgets[figure] = limit.amount();
  };
  object.readMembers({{"name", readName},
                      {"runner", [&](const JsonValue& v) { rule.target = targetWithRunner(v.command()); }},
                      {"float16", [&](const JsonValue& v) { rule.target.float16 = v.flag(); }},
                      {"rejected", [&](const JsonValue& v) { rule.mostRejected = v.count(); }},
                      {"budgets", readFigures}});
  require(object.has("name") != object.has("runner"), "{} needs either \"name\" or \"runner\"", quote(object.key()));
  require(!rule.target.float16 || rule.target.heedsFloat16(), "{}: {} does not compute in float16", quote(object.key()),
          rule.target.name);
  return rule;
}

std::vector<TargetRule> targetRulesIn(const JsonValue& list) {
  std::vector<TargetRule> rules;
  for (const JsonValue& item : list.items()) rules.push_back(targetRuleIn(item));
  return rules;
}

/// The keys that the whole file and an override share.
std::vector<JsonValue::Member> membersOf(Rules& rules) {
  return {{"description", [](const JsonValue& v) { v.text(); }},
          {"loads", [&](const JsonValue& v) { rules.loads = v.flag(); }},
          {"run", [&](const JsonValue& v) { rules.runs = v.flag(); }},
          {"backend", [&](const JsonValue& v) { rules.backend = backendIn(v); }},
          {"pipeline", [&](const JsonValue& v) { rules.pipeline = pipelineIn(v); }},
          {"signature", [&](const JsonValue& v) { rules.signature = v.unlessNull(&JsonValue::text).value_or(""); }},
          {"state_steps", [&](const JsonValue& v) { rules.stateSteps = stateStepsIn(v); }},
          {"inputs", [&](const JsonValue& v) { rules.inputs = v.paths(); }},
          {"golden", [&](const JsonValue& v) { readGolden(v, rules.golden); }},
          {"baseline", [&](const JsonValue& v) { rules.baseline = v.path(); }},
          {"reference", [&](const JsonValue& v) { rules.reference = v.path(); }},
          {"operators", [&](const JsonValue& v) { readOperators(v, rules); }},
          {"budgets", [&](const JsonValue& v) { readBudgets(v, rules.budgets); }},
          {"targets", [&](const JsonValue& v) { rules.targets = targetRulesIn(v); }},
          {"timeout_seconds", [&](const JsonValue& v) { rules.timeoutSeconds = aboveZero(v, v.number()); }},
          {"memory_bytes", [&](const JsonValue& v) { rules.memoryBytes = aboveZero(v, v.count()); }}};
}

/// Gives its pattern.
std::string readOverride(const JsonValue& object, Rules& rules) {
  std::string pattern;
  std::vector<JsonValue::Member> members = membersOf(rules);
  members.push_back({"match", [&](const JsonValue& v) { pattern = v.text(); }});
  object.readMembers(members);
  require(!pattern.empty(), "{} is missing", quote(object.key() + ".match"));
  return pattern;
}

void readRulesFile(const std::shared_ptr<const Json>& json, RulesFile& file) {
  const JsonValue root(*json, "", file.folder);
  root.expectVersion(kVersion);

  const auto readOverrides = [&](const JsonValue& list) {
    for (const JsonValue& item : list.items()) {
      Rules tried = file.common;
      const auto apply = [json, position = file.overrides.size(), key = item.key(), folder = file.folder](
                             Rules& rules) { readOverride({json->at("overrides").at(position), key, folder}, rules); };
      file.overrides.push_back({readOverride(item, tried), apply});
    }
  };
  std::vector<JsonValue::Member> members = membersOf(file.common);
  members.insert(members.end(), {{"version", [](const JsonValue&) {}},
                                 {"models", [&](const JsonValue& v) { file.models = v.paths(); }},
                                 {"overrides", readOverrides}});
  root.readMembers(members);
}

bool fits(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

bool OperatorSet::contains(const Op& op) const {
  if (std::ranges::count(kinds, op.kind)) return true;
  if (infoOf(op.kind).code != kCustomCode) return false;
  const std::string code(op.kind == OpKind::Custom ? op.attributes.text("custom_code") : infoOf(op.kind).fileName);
  return std::ranges::any_of(customPatterns, [&](const std::string& pattern) { return fits(pattern, code); });
}

bool RulesFile::Override::matches(const std::string& modelName) const {
  return pattern == modelName || fits(pattern, modelName) || fits("*/" + pattern, modelName);
}

Rules RulesFile::rulesFor(const std::string& modelName) const {
  Rules rules = common;
  for (const Override& each : overrides) {
    if (each.matches(modelName)) each.apply(rules);
  }
  return rules;
}

std::set<std::string> RulesFile::runnerCommands() const {
  std::vector<Rules> all(overrides.size() + 1, common);
  for (std::size_t i = 0; i < overrides.size(); ++i) overrides[i].apply(all[i]);
  std::set<std::string> commands;
  for (const Rules& rules : all) {
    for (const TargetRule& rule : rules.targets) {
      if (!rule.target.command.empty()) commands.insert(commandText(rule.target.command));
    }
  }
  return commands;
}

RulesFile loadRules(const fs::path& path) {
  if (path.empty()) return {.folder = fs::current_path()};
  const Bytes text = readFile(path);
  RulesFile file{path, canonical(absolute(path).parent_path())};
  try {
    readRulesFile(std::make_shared<Json>(parseJson(text.text())), file);
  } catch (const InvalidInput&) {
    rethrowWithContext(printable(path.string()));
  }
  return file;
}

}  // namespace passlens::engine::check
