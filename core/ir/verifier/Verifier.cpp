#include "core/ir/Verifier.h"

#include <algorithm>
#include <utility>

#include "core/ir/Casting.h"
#include "core/ir/FileExtras.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ir/verifier/Checks.h"
#include "core/support/Limits.h"
#include "core/support/Text.h"

namespace passlens {
namespace verifier {
namespace {

struct Call {
  OpId op;
  ModuleId callee;
};
using CallGraph = std::vector<std::vector<Call>>;

std::size_t countEdges(const Module& module, EntityRef target, EdgeKind kind) {
  return std::ranges::equal_range(module.entity().edgesTo(target), kind, {}, &Edge::kind).size();
}

bool checkTargetsOf(const Module& module, EntityRef owner, Faults& faults) {
  bool sound = true;
  for (const Edge& edge : edgesFrom(module, owner)) {
    if (module.contains(edge.other)) continue;
    faults.error(owner, "its {} points at {}, which does not exist", nameOf(edge.kind), label(edge.other));
    sound = false;
  }
  return sound;
}

template <class Entity>
bool checkTargets(const Module& module, Faults& faults) {
  bool sound = true;
  for (const Id<Entity> id : module.all<Entity>()) sound &= checkTargetsOf(module, id, faults);
  return sound;
}

bool checkTrees(const Module& module, Faults& faults) {
  bool sound = true;
  for (const OpId op : module.all<Op>()) {
    int depth = 0;
    for (OpId above = op; above && depth <= limits::kTreeDepth; above = up(module, above)) ++depth;
    if (depth > limits::kTreeDepth) {
      faults.error({}, "{} lies more than {} deep in a tree", label(op), limits::kTreeDepth);
      return false;
    }
    if (module.entity().edgesTo(op).size() > 1) {
      faults.error(op, "{} belongs to several trees", label(op));
      sound = false;
    }
  }
  for (const InstrId instr : module.program()) {
    if (const auto* eval = std::get_if<Eval>(&module[instr].body); eval && !eval->root) {
      faults.error(instr, "has no op");
      sound = false;
    }
  }
  return sound;
}

CallGraph collectCalls(const Model& model, std::vector<Diagnostic>& list) {
  CallGraph calls(model.modules().size());
  for (const Module& module : model.modules()) {
    for (const OpId op : module.all<Op>()) {
      for (const ModuleId callee : calledModules(module[op].attributes)) {
        if (callee.value < calls.size()) {
          calls[module.id().value].push_back({op, callee});
        } else {
          Faults(module, list).error(op, "calls subgraph {} of {}", static_cast<int>(callee.value), calls.size());
        }
      }
    }
  }
  return calls;
}

/// Finds how deep each module's calls nest, and reports those that come round again or nest too deep.
class CallDepths {
public:
  CallDepths(const Model& model, const CallGraph& calls, std::vector<Diagnostic>& list)
      : model_(model), calls_(calls), list_(list), depths_(calls.size(), kUnvisited) {}

  int depthOf(ModuleId module, int above) {
    if (depths_[module.value] != kUnvisited) return depths_[module.value];
    depths_[module.value] = kOnPath;
    Faults faults(model_[module], list_);
    int depth = 0;
    OpId reported;
    for (const auto& [op, callee] : calls_[module.value]) {
      const int below = above < limits::kCallDepth ? depthOf(callee, above + 1) : limits::kCallDepth;
      if (below != kOnPath && below != limits::kCallDepth) {
        depth = std::max(depth, below + 1);
      } else if (std::exchange(reported, op) == op) {
        continue;
      } else if (below == kOnPath) {
        faults.error(op, "calls subgraph {}, which it is itself run by; recursion is not allowed", callee.value);
      } else {
        faults.error(op, "subgraph calls nest more than {} deep", limits::kCallDepth);
      }
    }
    return depths_[module.value] = depth;
  }

private:
  static constexpr int kUnvisited = -1;
  static constexpr int kOnPath = -2;

  const Model& model_;
  const CallGraph& calls_;
  std::vector<Diagnostic>& list_;
  std::vector<int> depths_;
};

void checkSignatures(const Model& model, std::vector<Diagnostic>& list) {
  for (const Signature& signature : model.info().signatures) {
    const auto exists = [&](const auto& entry) { return model.contains({signature.module, entry.arg}); };
    if (signature.module.value >= model.modules().size() || !std::ranges::all_of(signature.inputs, exists) ||
        !std::ranges::all_of(signature.outputs, exists)) {
      list.push_back(
          {Severity::Error, {}, "signature " + quote(signature.key) + ": names something that does not exist"});
    }
  }
}

/// A zip is found by its last bytes, so one that has lost them is left among the unexplained bytes after the model.
void checkArchive(const ModelInfo& info, std::vector<Diagnostic>& list) {
  const std::vector<Trailer>& trailers = extrasOf(info).trailers;
  if (!info.archive.empty() || trailers.empty()) return;
  const std::string_view bytes = trailers.back().data.text();
  const std::string_view start = bytes.substr(std::min(bytes.find_first_not_of('\0'), bytes.size()), 4);
  if (start.size() >= 2 && std::string_view("PK\3\4").starts_with(start)) {
    list.push_back({Severity::Error,
                    {},
                    "the zip that is appended to the model is cut short or damaged, so its labels and other files "
                    "cannot be read"});
  }
}

}  // namespace

void Faults::add(Severity severity, EntityRef entity, std::string_view text) {
  list_->push_back({severity, {module_->id(), entity}, fmt::format("{}: {}", describe(*module_, entity), text)});
}

bool isEthosU(const Module& module, InstrId instr) {
  const auto* eval = safe_cast<Eval>(module.find(instr));
  const Op* op = eval ? module.find(eval->root) : nullptr;
  return op && op->kind == OpKind::Custom && op->attributes.text("custom_code") == "ethos-u";
}

bool checkEdges(const Module& module, Faults& faults) {
  if (!checkTrees(module, faults)) return false;
  for (const ObjectId object : module.all<Object>()) {
    if (const std::size_t defs = countEdges(module, object, EdgeKind::Def);
        defs > 1 && !std::ranges::all_of(module.entity().edgesTo(object), [&](const Edge& edge) {
          return edge.kind != EdgeKind::Def || isEthosU(module, edge.other.as<Instr>());
        })) {
      faults.error(object, "is the result of {} operators", defs);
    }
    if (!module[object].bag && !module.entity().edgesTo(object).empty()) {
      const auto isLinked = [&](const Edge& edge) { return module.position(parent(module, edge.other)) != nullptr; };
      if (std::ranges::none_of(module.entity().edgesTo(object), isLinked)) continue;
      faults.error(object, "is read or written, but has no bag");
      return false;
    }
  }
  const std::array sound{checkTargets<Object>(module, faults), checkTargets<Op>(module, faults),
                         checkTargets<Instr>(module, faults), checkTargets<Input>(module, faults),
                         checkTargets<Output>(module, faults)};
  return std::ranges::count(sound, false) == 0;
}

}  // namespace verifier

std::vector<Diagnostic> verify(const Model& model) {
  using namespace verifier;
  std::vector<Diagnostic> list = model.info().readFaults;
  std::vector<Diagnostic> callFaults;
  const CallGraph calls = collectCalls(model, callFaults);
  std::vector<bool> called(calls.size());
  for (const std::vector<Call>& ofModule : calls) {
    for (const Call& call : ofModule) called[call.callee.value] = true;
  }

  CallDepths depths(model, calls, callFaults);
  for (const Module& module : model.modules()) {
    Faults faults(module, list);
    depths.depthOf(module.id(), 0);
    const std::size_t earlier = list.size();
    if (!checkEdges(module, faults)) continue;
    checkStorage(module, faults);
    checkInstrs(module, called[module.id().value], faults);
    checkWriteOrder(module, faults);
    checkLowering(module, faults);
    if (!hasErrors(std::span(list).subspan(earlier))) checkRuntimeRules(model, module, faults);
  }
  list.insert(list.end(), callFaults.begin(), callFaults.end());
  checkSignatures(model, list);
  checkArchive(model.info(), list);
  checkGlobalData(model, list);
  return list;
}

std::vector<Diagnostic> verifyEntities(const Module& module, std::span<const EntityRef> entities) {
  using namespace verifier;
  std::vector<Diagnostic> list;
  Faults faults(module, list);
  for (const EntityRef entity : entities) checkTargetsOf(module, entity, faults);
  if (!list.empty()) return list;
  for (const EntityRef entity : entities) {
    checkStorageOf(module, entity, faults);
    if (module.position(entity.as<Instr>())) checkInstr(module, entity.as<Instr>(), faults);
  }
  return list;
}

}  // namespace passlens
