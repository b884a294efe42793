#include "engine/session/Probes.h"

#include <algorithm>
#include <set>

#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/lowering/LoweringPasses.h"
#include "passes/lowering/PhaseConstruction.h"

namespace passlens::engine {
namespace {

/// Nothing if the module lacks the object or the bag.
std::optional<View> viewOf(const Module& module, EntityRef tensor) {
  if (const Object* object = module.find(tensor.as<Object>()))
    return module.find(object->bag) ? std::optional<View>(*object) : std::nullopt;
  return module.find(tensor.as<Bag>()) ? std::optional(wholeView(module, tensor.as<Bag>())) : std::nullopt;
}

class ProbePlacer {
public:
  ProbePlacer(const Model& plan, bool keepsFusedGroups) : rewriter_(plan, ""), keepsFusedGroups_(keepsFusedGroups) {}

  void add(const Model& stage, const Location& watched) {
    const Module& module = rewriter_.model()[watched.module];
    // Lowering drops a constant once it has expanded it.
    const Module& holder = module.contains(watched.entity) ? module : stage[watched.module];
    const std::optional<View> view = viewOf(holder, watched.entity);
    if (const std::optional<Tensor> value = view ? constantValue(holder, *view) : std::nullopt) {
      probes_.constants[watched] = *value;
      return;
    }
    if (!view || &holder != &module) return;

    const ObjectId object =
        watched.entity.as<Object>() ? watched.entity.as<Object>() : wholeObjectOf(module, view->bag);
    const InstrId defined = object ? producer(module, object) : InstrId{};
    const InstrId writer = module.position(defined) ? defined : lastWriterOf(module, view->bag);
    if (!writer && !isInput(module, view->bag)) return;
    if (writer && module[writer].group && module[writer].group != writer) {
      if (keepsFusedGroups_) return;
      takeGroupApart(module, module[writer].group, watched.entity);
    }
    const bool isResult = writer && writer == defined;
    probes_.watchedBy.emplace(Location{module.id(), isResult ? object : addPermute(module, object, *view, writer)},
                              watched);
  }

  Probes finish() && {
    // A Permute after an upload or a download may not fit into that one's phase.
    if (hasPermutes_ && !std::ranges::all_of(rewriter_.model().modules(), passes::hasItsPhases)) {
      const passes::PipelineOptions options;
      passes::PassContext context{rewriter_, options};
      passes::applyPass(passes::phaseConstruction(), context);
    }
    probes_.plan = rewriter_.model();
    return std::move(probes_);
  }

private:
  InstrId lastWriterOf(const Module& module, BagId bag) {
    const ProgramOrder& order = orders_.try_emplace(module.id(), module).first->second;
    const std::vector<InstrId> writers = updaters(module, bag);
    const auto last = std::ranges::max_element(writers, {}, [&](InstrId writer) { return order[writer]; });
    return last != writers.end() && order[*last].valid() ? *last : InstrId{};
  }

  void takeGroupApart(const Module& module, InstrId last, EntityRef watched) {
    probes_.departures.push_back({Severity::Warning,
                                  {module.id(), last},
                                  fmt::format("{}: its fused group runs one by one, since {} is watched",
                                              describe(module, last), describe(module, watched))});
    Change change = rewriter_.begin({module.id()}, "");
    for (InstrId member = last; member && module[member].group == last; member = module.position(member)->previous)
      change.update(member, [](Instr& instr) { instr.group = {}; });
    change.commit();
  }

  /// Right after the bag's last writer, while its place in the arena is still its own. Gives the Permute's result.
  ObjectId addPermute(const Module& module, ObjectId object, const View& view, InstrId writer) {
    Change change = rewriter_.begin({module.id()}, "");
    const ObjectId source = object ? object : change.add(Object{view});
    const ObjectId probe = change.addTemporary(view, "");
    const InstrId permute = change.add(Instr{Copy{source, probe}, {}, kBuiltinBackend});
    if (writer) {
      change.insertAfter(writer, permute);
    } else {
      change.prepend(module.blocks().empty() ? change.appendBlock() : module.blocks().front(), permute);
    }
    change.commit();
    hasPermutes_ = true;
    return probe;
  }

  Rewriter rewriter_;
  bool keepsFusedGroups_;
  bool hasPermutes_ = false;
  std::map<ModuleId, ProgramOrder> orders_;
  Probes probes_;
};

}  // namespace

std::vector<Location> Probes::shownObjects() const {
  std::vector<Location> objects;
  for (const auto& [shown, watched] : watchedBy) {
    if (objects.empty() || objects.back() != shown) objects.push_back(shown);
  }
  return objects;
}

Probes addProbes(const Model& stage, const Model& plan, std::span<const Location> watch, bool keepsFusedGroups) {
  ProbePlacer placer(plan, keepsFusedGroups);
  for (const Location& watched : std::set(watch.begin(), watch.end())) placer.add(stage, watched);
  return std::move(placer).finish();
}

}  // namespace passlens::engine
