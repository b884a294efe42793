#include "core/diff/ModelDiff.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/diff/FileDiff.h"
#include "core/diff/ModuleMatch.h"
#include "core/ir/Casting.h"
#include "core/ir/FileExtras.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

ModuleId moduleAt(int index) { return {static_cast<std::uint32_t>(index)}; }

std::string attributeText(const AttributeValue* value) {
  constexpr std::size_t kLongest = 60;
  if (const auto* bytes = std::get_if<Bytes>(value); bytes && 2 * bytes->size() > kLongest)
    return fmt::format("{} (hash {:08x})", counted(bytes->size(), "byte"), bytes->hash() >> 32);
  std::string text = value ? valueText(*value) : "none";
  if (text.size() <= kLongest) return text;
  return fmt::format("{}... (hash {:08x})", printable(text.substr(0, kLongest)), fingerprintOf(text) >> 32);
}

void diffAttributes(const Attributes& before, const Attributes& after, std::vector<Difference>& differences) {
  if (before == after) return;
  std::set<std::string> names;
  const Attributes was(portableAttributes(before));
  const Attributes now(portableAttributes(after));
  for (const Attributes* side : {&was, &now}) {
    for (const Attribute& attribute : side->all()) names.insert(attribute.name);
  }
  for (const std::string& name : names) {
    Difference difference{Aspect::Attribute, attributeText(was.find(name)), attributeText(now.find(name)), name};
    if (difference.before != difference.after) differences.push_back(std::move(difference));
  }
}

/// Those of an operator's extras that a runtime may read, under their names in the file.
Attributes asAttributes(const OperatorExtras& extras) {
  std::vector<Attribute> list;
  if (std::ranges::any_of(extras.mutatedInputs, std::identity())) {
    list.push_back({"mutating_variable_inputs",
                    std::vector<std::int64_t>(extras.mutatedInputs.begin(), extras.mutatedInputs.end())});
  }
  if (extras.optionsFormat != 0) list.push_back({"custom_options_format", std::int64_t{extras.optionsFormat}});
  if (!extras.customOptions.empty()) list.push_back({"custom_options", extras.customOptions});
  return Attributes(std::move(list));
}

std::string activationText(Activation activation) {
  return std::string(activation == Activation::None ? "none" : nameOf(opKindOf(activation)));
}

std::string roleText(const OperatorNode& node, std::size_t slot) {
  const std::size_t firstIntermediate = node.reads.size() - node.operation.intermediates.size();
  if (slot >= firstIntermediate && slot < node.reads.size())
    return fmt::format("intermediate {}", slot - firstIntermediate);
  const OperandRole* role = infoOf(node.operation.kind).inputRole(slot);
  return role && !role->variadic ? std::string(role->name) : fmt::format("input {}", slot);
}

bool isAllZero(const Module& module, BagId id) {
  const Bag* bag = module.find(id);
  return bag && bag->isConstant() && bag->encoding.empty() &&
         bag->data.text().find_first_not_of('\0') == std::string::npos;
}

/// Where a bag's value comes from, if an operator or the caller gives it.
struct Source {
  Port port;
  int input = Correspondence::kNone;

  explicit operator bool() const { return port || input != Correspondence::kNone; }
  bool operator==(const Source&) const = default;
};

class SourceFinder {
public:
  explicit SourceFinder(const OperatorGraph& graph) : graph_(graph) {
    for (int position = 0; const InputId input : graph.module().inputs())
      positions_.emplace(graph.module()[input].bag, position++);
  }

  Source operator()(BagId bag) const {
    if (const Port port = graph_.sourceOf(bag)) return {port};
    const auto found = positions_.find(bag);
    return found == positions_.end() ? Source() : Source{.input = found->second};
  }

  std::string text(const Source& source) const {
    if (!source.port) return fmt::format("input {}", source.input);
    const OperatorNode& node = graph_.nodes()[source.port.node];
    const std::string result = node.bagsWritten.size() > 1 ? fmt::format("result {} of ", source.port.slot) : "";
    return result + describe(graph_.module(), node.instr);
  }

private:
  const OperatorGraph& graph_;
  std::map<BagId, int> positions_;
};

/// Counts of differences that change no result.
struct Trifles {
  std::set<std::string> versions;
  std::size_t zeroBiases = 0;
  std::size_t rankFlags = 0;
};

class ModuleDiffer {
public:
  /// It adds the subgraphs that paired operators call to `modules`.
  ModuleDiffer(const ModuleMatch& match, Correspondence& modules, Trifles& trifles)
      : match_(match),
        was_(match.before.module()),
        now_(match.after.module()),
        sourceBefore_(match.before),
        sourceAfter_(match.after),
        modules_(modules),
        trifles_(trifles) {}

  void addTo(ModelDiff& diff, const std::stop_token& stop) {
    for (std::size_t i = 0; i < match_.before.nodes().size(); ++i) {
      throwIfStopped(stop);
      const OperatorNode& node = match_.before.nodes()[i];
      if (match_.operators.after(i) == Correspondence::kNone) {
        diff.removed.push_back({was_.id(), node.instr});
        continue;
      }
      const OperatorNode& other = match_.after.nodes()[match_.operators.after(i)];
      std::vector<Difference> differences = diffOperators(node, other);
      diff.unchanged += differences.empty();
      if (!differences.empty())
        diff.changed.push_back({{was_.id(), node.instr}, {now_.id(), other.instr}, std::move(differences)});
    }
    for (std::size_t i = 0; i < match_.after.nodes().size(); ++i) {
      if (match_.operators.before(i) == Correspondence::kNone)
        diff.added.push_back({now_.id(), match_.after.nodes()[i].instr});
    }
    for (const auto& [a, b] : match_.interface.outputs.pairs()) {
      if (const auto rewired = diffWiring(was_[was_.outputs()[a]].bag, now_[now_.outputs()[b]].bag)) {
        diff.interface.push_back(
            fmt::format("{}: {} -> {}", describe(was_, was_.outputs()[a]), rewired->before, rewired->after));
      }
    }
    for (const ObjectId id : was_.all<Object>()) {
      const ObjectId other{static_cast<std::uint32_t>(match_.objects.after(id.value))};
      if (other && was_[id].name != now_[other].name) diff.renamed.push_back({{was_.id(), id}, {now_.id(), other}});
      if (other && (was_[id].extras || now_[other].extras))
        trifles_.rankFlags += extrasOf(was_[id], nullptr).omitsRank != extrasOf(now_[other], nullptr).omitsRank;
    }
  }

private:
  /// A source that was added or removed is reported as that, and not again here.
  std::optional<Difference> diffWiring(BagId before, BagId after) const {
    const Source a = sourceBefore_(before);
    const Source b = sourceAfter_(after);
    if (!a || !b) return std::nullopt;
    const Source expected = a.port ? Source{{match_.operators.after(a.port.node), a.port.slot}}
                                   : Source{.input = match_.interface.inputs.after(a.input)};
    const int wasBefore = b.port ? match_.operators.before(b.port.node) : match_.interface.inputs.before(b.input);
    if (!expected || wasBefore == Correspondence::kNone || expected == b) return std::nullopt;
    return Difference{Aspect::Wiring, "from " + sourceBefore_.text(a), "from " + sourceAfter_.text(b)};
  }

  std::vector<Difference> diffOperand(const OperatorNode& a, const OperatorNode& b, std::size_t slot) {
    const BagId before = slot < a.bagsRead.size() ? a.bagsRead[slot] : BagId{};
    const BagId after = slot < b.bagsRead.size() ? b.bagsRead[slot] : BagId{};
    if (!before && !after) return {};
    if (!before || !after) {
      if (slot == infoOf(a.operation.kind).biasSlot() && (isAllZero(was_, before) || isAllZero(now_, after))) {
        ++trifles_.zeroBiases;
        return {};
      }
      return {{Aspect::Wiring, before ? describe(was_, before) : "none", after ? describe(now_, after) : "none"}};
    }
    if (const std::optional<Difference> rewired = diffWiring(before, after)) return {*rewired};
    if ((sourceBefore_(before) && sourceAfter_(after)) || slot >= std::min(a.reads.size(), b.reads.size())) return {};
    return diffObjects(was_, a.reads[slot], now_, b.reads[slot]);
  }

  void diffCalls(const OperatorNode& a, const OperatorNode& b, std::vector<Difference>& differences) {
    const std::vector<ModuleId> before = calledModules(a.operation.attributes);
    const std::vector<ModuleId> after = calledModules(b.operation.attributes);
    bool isSame = before.size() == after.size();
    for (std::size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
      modules_.pair(before[i].value, after[i].value);
      isSame &= moduleAt(modules_.after(before[i].value)) == after[i];
    }
    const auto text = [](const std::vector<ModuleId>& ids) {
      return join(ids, ", ", [](ModuleId id) { return std::to_string(id.value); });
    };
    if (!isSame) differences.push_back({Aspect::Attribute, text(before), text(after), "called subgraphs"});
  }

  std::vector<Difference> diffOperators(const OperatorNode& a, const OperatorNode& b) {
    std::vector<Difference> differences;
    const auto add = [&](std::vector<Difference> found, const auto& subjectOf) {
      for (Difference& each : found) {
        each.subject = each.subject.empty() ? subjectOf() : subjectOf() + " " + each.subject;
        differences.push_back(std::move(each));
      }
    };
    diffAttributes(a.operation.attributes, b.operation.attributes, differences);
    diffCalls(a, b, differences);
    if (a.operation.activation != b.operation.activation) {
      differences.push_back(
          {Aspect::Activation, activationText(a.operation.activation), activationText(b.operation.activation)});
    }
    for (std::size_t slot = 0; slot < std::max(a.bagsRead.size(), b.bagsRead.size()); ++slot)
      add(diffOperand(a, b, slot), [&] { return roleText(slot < a.reads.size() ? a : b, slot); });

    const std::vector<ObjectId>& before = a.operation.outputs;
    const std::vector<ObjectId>& after = b.operation.outputs;
    if (before.size() != after.size())
      differences.push_back({Aspect::Wiring, std::to_string(before.size()), std::to_string(after.size()), "results"});
    for (std::size_t slot = 0; slot < std::min(before.size(), after.size()); ++slot) {
      add(diffObjects(was_, before[slot], now_, after[slot]),
          [&] { return before.size() > 1 ? fmt::format("result {}", slot) : "result"; });
    }

    const auto* old = safe_cast<Eval>(&was_[a.instr]);
    const auto* fresh = safe_cast<Eval>(&now_[b.instr]);
    if (old && fresh) diffAttributes(asAttributes(extrasOf(*old)), asAttributes(extrasOf(*fresh)), differences);
    if (old && fresh && old->version != fresh->version)
      trifles_.versions.insert(fmt::format("{} {} -> {}", a.name, old->version, fresh->version));
    return differences;
  }

  const ModuleMatch& match_;
  const Module& was_;
  const Module& now_;
  SourceFinder sourceBefore_;
  SourceFinder sourceAfter_;
  Correspondence& modules_;
  Trifles& trifles_;
};

/// For subgraphs that nothing paired leads to. False if no two are left.
bool pairAnotherModule(const Model& before, const Model& after, Correspondence& modules) {
  const auto free = [](const Model& model, const auto& isPaired) {
    return std::ranges::find_if_not(model.modules(), isPaired);
  };
  const auto was =
      free(before, [&](const Module& each) { return modules.after(each.id().value) != Correspondence::kNone; });
  if (was == before.modules().end()) return false;
  const auto isPaired = [&](const Module& each) { return modules.before(each.id().value) != Correspondence::kNone; };
  auto now = free(after, [&](const Module& each) { return isPaired(each) || each.name() != was->name(); });
  if (now == after.modules().end()) now = free(after, isPaired);
  return now != after.modules().end() && modules.pair(was->id().value, now->id().value);
}

ModelDiff diffBy(MatchBy by, const Model& before, const Model& after, const std::stop_token& stop) {
  ModelDiff diff;
  for (InterfaceChange& change : diffInterfaces(before, after)) {
    if (!change.isRename) diff.interface.push_back(std::move(change.text));
  }
  Correspondence modules = matchEntries(before, after);
  Trifles trifles;
  for (std::size_t next = 0; next < modules.pairs().size() || pairAnotherModule(before, after, modules); ++next) {
    const auto [was, now] = modules.pairs()[next];
    const ModuleMatch match(before, moduleAt(was), after, moduleAt(now), by);
    ModuleDiffer(match, modules, trifles).addTo(diff, stop);
  }
  const auto addWhole = [](const Module& module, int counterpart, std::vector<Location>& list) {
    if (counterpart != Correspondence::kNone) return;
    for (const InstrId instr : module.program()) list.push_back({module.id(), instr});
  };
  for (const Module& module : before.modules()) addWhole(module, modules.after(module.id().value), diff.removed);
  for (const Module& module : after.modules()) addWhole(module, modules.before(module.id().value), diff.added);

  FileDiff outside = diffFiles(before.info(), after.info());
  diff.outsideGraph = std::move(outside.changes);
  diff.notes = std::move(outside.notes);
  if (trifles.rankFlags > 0) diff.notes.push_back(fmt::format("tensors whose has_rank differs: {}", trifles.rankFlags));
  if (!trifles.versions.empty())
    diff.notes.push_back("operator versions: " + join(trifles.versions, ", ", std::identity()));
  if (trifles.zeroBiases > 0)
    diff.notes.push_back(fmt::format("biases of zeros that one file leaves out: {}", trifles.zeroBiases));
  return diff;
}

}  // namespace

std::string ModelDiff::summary() const {
  std::vector<std::string> parts;
  for (const auto& [count, word] : {std::pair(added.size(), "added"), std::pair(removed.size(), "removed"),
                                    std::pair(changed.size(), "changed"), std::pair(unchanged, "unchanged")}) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, word));
  }
  return "operators: " + (parts.empty() ? "none" : join(parts, ", "));
}

ModelDiff diffModels(const Model& before, const Model& after, const std::stop_token& stop) {
  return diffBy(MatchBy::Structure, before, after, stop);
}

ModelDiff diffAlignedModels(const Model& before, const Model& after, const std::stop_token& stop) {
  return diffBy(MatchBy::Id, before, after, stop);
}

}  // namespace passlens
