#include "passes/debugger/Probes.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ir/Rewriter.h"

namespace passlens::passes {
namespace {

std::optional<Tensor> constantAt(const Model& model, const Location& where) {
  const Object* object = model[where.module].find(where.entity.as<Object>());
  return object ? constantValue(model[where.module], *object) : std::nullopt;
}

/// Right after the bag's last writer, while its place in the arena is still its own.
ObjectId addProbe(Editor& editor, ObjectId watched, const ProgramOrder& order) {
  const Module& module = editor.module();
  const std::vector<InstrId> writers = updaters(module, module[watched].bag);
  const auto last = std::ranges::max_element(writers, {}, [&](InstrId writer) { return order[writer]; });
  const bool written = last != writers.end() && order[*last].valid();
  if (!written && !isInput(module, module[watched].bag)) return {};

  const ObjectId probe = editor.addTemporary(module[watched], "");
  const InstrId permute = editor.add(Instr{Copy{watched, probe}, {}, BackendKind::Builtin});
  if (written) {
    editor.insertAfter(*last, permute);
  } else {
    editor.prepend(module.blocks().empty() ? editor.appendBlock() : module.blocks().front(), permute);
  }
  return probe;
}

}  // namespace

runtime::ExecutorOptions Probes::executorOptions(const RunOptions& run, bool runsOnce) const {
  runtime::ExecutorOptions options{run.lowering.device, run.skipUnsupported, std::vector<Location>(), runsOnce};
  options.backend.threads = run.threads;
  for (const auto& [shown, watched] : watchedBy) options.watch->push_back(shown);
  return options;
}

Probes addProbes(const Model& stage, const Model& lowered, std::span<const Location> watch) {
  Probes probes;
  Rewriter rewriter(lowered, "");
  std::map<ModuleId, ProgramOrder> orders;
  for (const Location& where : watch) {
    const Module& module = lowered[where.module];
    const ObjectId id = where.entity.as<Object>();
    if (const std::optional<Tensor> value = constantAt(module.find(id) ? lowered : stage, where)) {
      probes.constants[where] = *value;
    } else if (module.position(producer(module, id))) {
      probes.watchedBy[where] = where;
    } else if (module.find(id) && module[id].bag) {
      Change change = rewriter.begin(where, "");
      const ObjectId probe = addProbe(change, id, orders.try_emplace(where.module, module).first->second);
      if (probe) probes.watchedBy[{where.module, probe}] = where;
      change.commit();
    }
  }
  probes.model = rewriter.model();
  return probes;
}

}  // namespace passlens::passes
