#include "engine/session/PartitionFile.h"

#include <algorithm>

#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Limits.h"
#include "core/support/LowerCase.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "runtime/BackendRegistry.h"

namespace passlens::engine {
namespace {

std::optional<BackendId> backendKnownAs(std::string_view text) {
  const std::string name = lowerCase(text);
  for (const BackendId backend : runtime::choosableBackends()) {
    if (nameOf(backend) == name || std::ranges::count(runtime::registrationOf(backend).aliases, name)) return backend;
  }
  return std::nullopt;
}

BackendId backendFor(std::string_view text) {
  if (const std::optional<BackendId> backend = backendKnownAs(text)) return *backend;
  invalid("there is no back end {}; choose {}", quote(text), runtime::backendChoicesText());
}

std::string operatorFor(std::string_view text) {
  const std::string name = lowerCase(text);
  for (const OperatorInfo& info : allOperators()) {
    if (lowerCase(info.name) == name || lowerCase(info.fileName) == name) return std::string(info.name);
  }
  if (name != "copy" && name != "shuffle") invalid("there is no operator {}", quote(text));
  return name == "copy" ? "Copy" : "Shuffle";
}

/// A name may have an `=` of its own, while a back end has none.
std::pair<std::string_view, std::string_view> splitAssignment(std::string_view line) {
  const std::size_t at = line.rfind('=');
  if (at == std::string_view::npos) invalid("{} is not of the form NAME=VALUE", quote(line));
  return {trimmed(line.substr(0, at)), trimmed(line.substr(at + 1))};
}

bool hasIndexFrom(const Model& model, ModuleId id, std::int64_t least) {
  if (id.value >= model.modules().size()) return false;
  const Module& module = model[id];
  return std::ranges::any_of(module.program(), [&](InstrId instr) {
    return !module[instr].origins.empty() && module[instr].origins.back() >= least;
  });
}

struct Entry {
  int line;
  std::string_view key;
  std::string_view value;
};

std::map<std::string, std::vector<Entry>> parseSections(std::string_view text) {
  std::map<std::string, std::vector<Entry>> sections;
  std::string section;
  int number = 0;
  for (const std::string_view untrimmed : linesOf(text)) {
    ++number;
    const std::string_view line = trimmed(untrimmed);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (line[0] == '[' && line.back() == ']') {
      section = lowerCase(trimmed(line.substr(1, line.size() - 2)));
      continue;
    }
    require(line.find('=') != std::string_view::npos, "line {}: expected NAME=VALUE or [SECTION]", number);
    const auto [key, value] = splitAssignment(line);
    sections[section].push_back({number, key, value});
  }
  return sections;
}

template <class Apply>
void forEachEntry(const std::vector<Entry>& entries, Apply apply) {
  for (const Entry& entry : entries) {
    try {
      apply(entry.key, entry.value);
    } catch (const InvalidInput&) {
      rethrowWithContext(fmt::format("line {}", entry.line));
    }
  }
}

/// The back end of each group that a file declares.
class PartitionGroups {
public:
  PartitionGroups(const std::vector<Entry>& header, const std::vector<Entry>& chosen) {
    forEachEntry(chosen, [&](std::string_view group, std::string_view backend) { place(group, backendFor(backend)); });
    std::vector<std::string_view> declared;
    std::string usual;
    for (const Entry& entry : header) {
      if (lowerCase(entry.key) == "backends") declared = split(entry.value, ", \t");
      if (lowerCase(entry.key) == "default") usual = lowerCase(entry.value);
    }
    for (const std::string_view group : declared) {
      if (const std::optional<BackendId> backend = backendKnownAs(group)) place(group, *backend);
    }
    // The default group has the most operators, so it gets the first choice.
    std::ranges::stable_partition(declared, [&](std::string_view group) { return lowerCase(group) == usual; });
    for (const std::string_view group : declared) {
      if (!backends_.contains(lowerCase(group))) placeOnSpare(group);
    }
  }

  BackendId operator[](std::string_view group) const {
    const auto found = backends_.find(lowerCase(group));
    return found == backends_.end() ? backendFor(group) : found->second;
  }

  const std::vector<std::string>& notices() const { return notices_; }

private:
  void place(std::string_view group, BackendId backend) {
    if (backends_.emplace(lowerCase(group), backend).second) ++groupCounts_[backend];
  }

  /// Back ends in host memory come first, since they need no device.
  void placeOnSpare(std::string_view group) {
    const BackendId backend = std::ranges::min(runtime::backendsDefaultFirst(), {}, [&](BackendId each) {
      return std::pair(groupCounts_[each], !usesHostMemory(each));
    });
    notices_.push_back(fmt::format("the group {} runs on {}{}", quote(group), nameOf(backend),
                                   groupCounts_[backend] > 0 ? ", which it shares with another" : ""));
    place(group, backend);
  }

  std::map<std::string, BackendId> backends_;
  std::map<BackendId, std::size_t> groupCounts_;
  std::vector<std::string> notices_;
};

}  // namespace

std::vector<std::string> applyPartitionFile(std::string_view text, passes::PipelineOptions& options) {
  std::map<std::string, std::vector<Entry>> sections = parseSections(text);
  const PartitionGroups groups(sections["partition"], sections["groups"]);
  std::optional<BackendId> preferred;
  std::string comply = "opcode";
  forEachEntry(sections["partition"], [&](std::string_view key, std::string_view value) {
    if (lowerCase(key) == "default") preferred = groups[value];
    if (lowerCase(key) == "comply") comply = lowerCase(value);
    require(comply == "opcode" || comply == "opname", "comply is opcode or opname");
  });
  require(preferred.has_value(), "there is no section [partition] with a default back end");

  forEachEntry(sections[comply], [&](std::string_view key, std::string_view value) {
    if (key == "_") {
      preferred = groups[value];
    } else if (comply == "opcode") {
      options.lowering.byKind[operatorFor(key)] = groups[value];
    } else {
      options.lowering.byName[std::string(key)] = groups[value];
    }
  });
  options.backend = *preferred;
  return groups.notices();
}

void applyOverride(std::string_view assignment, passes::LoweringOptions& options, const Model* model) {
  auto [what, value] = splitAssignment(assignment);
  const BackendId backend = backendFor(value);
  if (what.empty() || what[0] < '0' || what[0] > '9') {
    options.byKind[operatorFor(what)] = backend;
    return;
  }
  const std::vector<std::string_view> place = split(what, ":");
  const std::vector<std::string_view> range = split(place.back(), "-");
  const auto module = place.size() == 2 ? wholeNumber<std::uint32_t>(place[0]) : 0U;
  const auto first = wholeNumber<std::uint32_t>(range.empty() ? "" : range.front());
  const auto last = wholeNumber<std::uint32_t>(range.empty() ? "" : range.back());
  if (place.size() > 2 || range.size() > 2 || !module || !first || !last || *first > *last ||
      *last >= limits::kEntityId) {
    invalid("{} is no operator index; write 12, 3-9 or 1:12", quote(what));
  }
  // A huge end stands for "all the rest", and each index takes memory.
  constexpr std::uint32_t kLongestRange = 1 << 20;
  if (*last - *first >= kLongestRange && (!model || hasIndexFrom(*model, {*module}, *first + kLongestRange)))
    invalid("the range {} is too long; give at most {} indices in one", quote(what), kLongestRange);
  auto next = options.byIndex.end();
  for (std::uint32_t index = *first; index <= *last && index - *first < kLongestRange; ++index)
    next = std::next(options.byIndex.insert_or_assign(next, {{*module}, static_cast<std::int32_t>(index)}, backend));
}

}  // namespace passlens::engine
