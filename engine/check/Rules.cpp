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
#include "passes/pipelines/Registry.h"

namespace passlens::engine::check {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int kVersion = 1;

/// A value of the file, which knows its key for the sake of messages.
class Value {
public:
  struct Member {
    std::string_view name;
    std::function<void(const Value&)> read;
  };

  Value(const Json& json, std::string key, const fs::path& folder)
      : json_(json), key_(std::move(key)), folder_(folder) {}

  const std::string& key() const { return key_; }
  bool isNull() const { return json_.is_null(); }
  bool has(std::string_view name) const { return json_.contains(name); }

  void expect(bool holds, std::string_view wanted) const {
    if (holds) return;
    invalid("{} must be {}, not {}", key_.empty() ? "the file" : quote(key_), wanted,
            json_.is_array()    ? "a list"
            : json_.is_object() ? "an object"
                                : printable(json_.dump()));
  }

  bool flag() const {
    expect(json_.is_boolean(), "true or false");
    return json_;
  }

  std::string text() const {
    expect(json_.is_string(), "a string");
    std::string text = json_;
    expect(!text.empty() && text.find('\0') == std::string::npos, "some text");
    return text;
  }

  fs::path path() const { return isNull() ? fs::path() : folder_ / text(); }

  double number() const {
    expect(json_.is_number(), "a number");
    return json_;
  }

  double amount() const {
    expect(json_.is_number() && number() >= 0, "a number from 0 up");
    return number();
  }

  /// 2e6 will do.
  std::uint64_t count() const {
    expect(json_.is_number() && number() >= 0 && number() < 0x1p63 && number() == std::trunc(number()),
           "a whole number from 0 up");
    return json_;
  }

  /// Null switches a rule off, which an override may want.
  template <class Read>
  auto unlessNull(Read read) const {
    return isNull() ? std::nullopt : std::optional(std::invoke(read, *this));
  }

  std::vector<Value> items() const {
    expect(json_.is_array(), "a list");
    std::vector<Value> values;
    for (const Json& item : json_) values.emplace_back(item, fmt::format("{}[{}]", key_, values.size()), folder_);
    return values;
  }

  std::vector<fs::path> paths() const {
    std::vector<fs::path> all;
    for (const Value& item : items()) all.push_back(folder_ / item.text());
    return all;
  }

  /// For an object whose keys are the user's own.
  std::vector<std::pair<std::string, Value>> entries() const {
    expect(json_.is_object(), "an object");
    std::vector<std::pair<std::string, Value>> all;
    for (const auto& item : json_.items())
      all.emplace_back(item.key(), Value(item.value(), key_ + "." + item.key(), folder_));
    return all;
  }

  /// A command, whose words that name files beside the rules are made absolute.
  std::string command() const {
    std::vector<std::string> words = splitCommand(text());
    for (std::string& word : words) {
      if (std::error_code ignored; is_regular_file(folder_ / word, ignored)) word = folder_ / word;
    }
    return commandText(words);
  }

  /// In the order of `members`.
  void readMembers(const std::vector<Member>& members) const {
    expect(json_.is_object(), "an object");
    const auto keyOf = [&](std::string_view name) {
      return fmt::format("{}{}{}", key_, key_.empty() ? "" : ".", name);
    };
    for (const auto& item : json_.items()) {
      if (std::ranges::count(members, item.key(), &Member::name)) continue;
      invalid("there is no key {}; the keys here are {}", quote(keyOf(item.key())),
              join(members, ", ", [](const Member& member) { return member.name; }));
    }
    for (const auto& [name, read] : members) {
      if (has(name)) read({json_.at(name), keyOf(name), folder_});
    }
  }

private:
  const Json& json_;
  std::string key_;
  const fs::path& folder_;
};

OperatorSet operatorsIn(const Value& list) {
  constexpr std::string_view kCustom = "Custom:";
  OperatorSet set;
  for (const Value& item : list.items()) {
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

BackendId backendIn(const Value& value) {
  const std::optional<BackendId> backend = backendNamed(value.text());
  value.expect(backend && backend != kBuiltinBackend, runtime::backendChoicesText());
  return *backend;
}

std::string pipelineIn(const Value& value) {
  std::string names = value.text();
  try {
    passes::expandPipeline(names);
  } catch (const InvalidInput&) {
    rethrowWithContext(quote(value.key()));
  }
  return names;
}

void readGolden(const Value& object, Golden& golden) {
  if (object.isNull()) {
    golden = {};
    return;
  }
  object.readMembers({{"folder", [&](const Value& v) { golden.folder = v.path(); }},
                      {"rtol", [&](const Value& v) { golden.tolerance.relative = v.amount(); }},
                      {"atol", [&](const Value& v) { golden.tolerance.absolute = v.amount(); }},
                      {"steps", [&](const Value& v) { golden.tolerance.steps = v.count(); }}});
  require(!golden.folder.empty(), "{} is missing", quote(object.key() + ".folder"));
}

void readBudgets(const Value& object, Budgets& budgets) {
  object.readMembers({{"file_bytes", [&](const Value& v) { budgets.fileBytes = v.unlessNull(&Value::count); }},
                      {"macs", [&](const Value& v) { budgets.macs = v.unlessNull(&Value::count); }},
                      {"peak_bytes", [&](const Value& v) { budgets.peakBytes = v.unlessNull(&Value::count); }},
                      {"fallbacks", [&](const Value& v) { budgets.fallbacks = v.unlessNull(&Value::count); }},
                      {"max_error", [&](const Value& v) { budgets.maxError = v.unlessNull(&Value::amount); }},
                      {"min_sqnr_db", [&](const Value& v) { budgets.minSqnr = v.unlessNull(&Value::number); }}});
}

void readOperators(const Value& object, Rules& rules) {
  object.readMembers({{"allow", [&](const Value& v) { rules.allowed = v.unlessNull(operatorsIn); }},
                      {"deny", [&](const Value& v) { rules.denied = v.unlessNull(operatorsIn); }}});
}

template <class Number>
Number aboveZero(const Value& value, Number number) {
  value.expect(number > 0, "above 0");
  return number;
}

std::size_t stateStepsIn(const Value& value) {
  value.expect(value.count() > 0 && value.count() <= kMostStateSteps, fmt::format("from 1 to {}", kMostStateSteps));
  return value.count();
}

TargetRule targetRuleIn(const Value& object) {
  TargetRule rule;
  const auto readName = [&](const Value& name) {
    name.expect(isTargetName(name.text()), "a target such as litert-gpu, micro or ethos-u55-128");
    rule.target = targetNamed(name.text());
  };
  const auto readFigures = [&](const Value& budgets) {
    for (const auto& [figure, limit] : budgets.entries()) rule.budgets[figure] = limit.amount();
  };
  object.readMembers({{"name", readName},
                      {"runner", [&](const Value& v) { rule.target = targetWithRunner(v.command()); }},
                      {"float16", [&](const Value& v) { rule.target.float16 = v.flag(); }},
                      {"rejected", [&](const Value& v) { rule.mostRejected = v.count(); }},
                      {"budgets", readFigures}});
  require(object.has("name") != object.has("runner"), "{} needs either \"name\" or \"runner\"", quote(object.key()));
  require(!rule.target.float16 || rule.target.heedsFloat16(), "{}: {} does not compute in float16", quote(object.key()),
          rule.target.name);
  return rule;
}

std::vector<TargetRule> targetRulesIn(const Value& list) {
  std::vector<TargetRule> rules;
  for (const Value& item : list.items()) rules.push_back(targetRuleIn(item));
  return rules;
}

/// The keys that the whole file and an override share.
std::vector<Value::Member> membersOf(Rules& rules) {
  return {{"description", [](const Value& v) { v.text(); }},
          {"loads", [&](const Value& v) { rules.loads = v.flag(); }},
          {"run", [&](const Value& v) { rules.runs = v.flag(); }},
          {"backend", [&](const Value& v) { rules.backend = backendIn(v); }},
          {"pipeline", [&](const Value& v) { rules.pipeline = pipelineIn(v); }},
          {"signature", [&](const Value& v) { rules.signature = v.unlessNull(&Value::text).value_or(""); }},
          {"state_steps", [&](const Value& v) { rules.stateSteps = stateStepsIn(v); }},
          {"inputs", [&](const Value& v) { rules.inputs = v.paths(); }},
          {"golden", [&](const Value& v) { readGolden(v, rules.golden); }},
          {"baseline", [&](const Value& v) { rules.baseline = v.path(); }},
          {"reference", [&](const Value& v) { rules.reference = v.path(); }},
          {"operators", [&](const Value& v) { readOperators(v, rules); }},
          {"budgets", [&](const Value& v) { readBudgets(v, rules.budgets); }},
          {"targets", [&](const Value& v) { rules.targets = targetRulesIn(v); }},
          {"timeout_seconds", [&](const Value& v) { rules.timeoutSeconds = aboveZero(v, v.number()); }},
          {"memory_bytes", [&](const Value& v) { rules.memoryBytes = aboveZero(v, v.count()); }}};
}

/// Gives its pattern.
std::string readOverride(const Value& object, Rules& rules) {
  std::string pattern;
  std::vector<Value::Member> members = membersOf(rules);
  members.push_back({"match", [&](const Value& v) { pattern = v.text(); }});
  object.readMembers(members);
  require(!pattern.empty(), "{} is missing", quote(object.key() + ".match"));
  return pattern;
}

/// JSON itself lets the last of two equal keys win, which would drop a rule unseen.
Json parseJson(std::string_view text) try {
  constexpr int kMostDepth = 16;
  require(!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"), "it is UTF-16 text; save it as UTF-8");
  std::vector<std::set<std::string>> keysOfOpenObjects;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    require(depth < kMostDepth, "it nests more than {} deep", kMostDepth);
    if (event == Json::parse_event_t::object_start) keysOfOpenObjects.emplace_back();
    if (event == Json::parse_event_t::object_end) keysOfOpenObjects.pop_back();
    if (event == Json::parse_event_t::key && !keysOfOpenObjects.back().insert(parsed.get<std::string>()).second)
      invalid("the key {} is given twice", quote(parsed.get<std::string>()));
    return true;
  };
  return Json::parse(text, watch, true, true);
} catch (const Json::exception& error) {
  const std::string_view reason = error.what();
  invalid("it is not JSON: {}", printable(reason.substr(reason.find(' ') + 1)));
}

void readRulesFile(const std::shared_ptr<const Json>& json, RulesFile& file) {
  const Value root(*json, "", file.folder);
  root.expect(json->is_object(), "an object");
  // A later version may have other keys, so this comes before they are looked at.
  require(root.has("version"), "\"version\" is missing; write \"version\": {}", kVersion);
  Value(json->at("version"), "version", file.folder).expect(json->at("version") == kVersion, std::to_string(kVersion));

  const auto readOverrides = [&](const Value& list) {
    for (const Value& item : list.items()) {
      Rules tried = file.common;
      const auto apply = [json, position = file.overrides.size(), key = item.key(), folder = file.folder](
                             Rules& rules) { readOverride({json->at("overrides").at(position), key, folder}, rules); };
      file.overrides.push_back({readOverride(item, tried), apply});
    }
  };
  std::vector<Value::Member> members = membersOf(file.common);
  members.insert(members.end(), {{"version", [](const Value&) {}},
                                 {"models", [&](const Value& v) { file.models = v.paths(); }},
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
