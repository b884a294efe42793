#include "engine/target/ShippedForm.h"

#include <set>

#include "core/formats/Numbering.h"
#include "core/ir/Queries.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "passes/Pass.h"
#include "passes/saving/SaveStage.h"

namespace passlens::engine {
namespace {

void giveDistinctNames(Editor& editor, std::set<std::string>& taken) {
  const Module& module = editor.module();
  for (const ObjectId id : module.all<Object>()) {
    std::string name = module[id].name;
    if (name.empty() || printable(name) != name || trimmed(name) != name) name = "tensor";
    const std::string stem = name;
    for (int round = 0; !taken.insert(name).second; ++round) name = fmt::format("{}_{}_{}", stem, id.value, round);
    if (name == module[id].name) continue;
    editor.update(id, [&](Object& object) { object.name = name; });
    for (const InputId input : inputsOn(module, module[id].bag))
      editor.update(input, [&](Input& claim) { claim.name = name; });
    for (const OutputId output : outputsOn(module, module[id].bag))
      editor.update(output, [&](Output& claim) { claim.name = name; });
  }
}

}  // namespace

FileFormat shippedFormat(const Model& model, const Target& target) {
  const bool readsCircle = target.family == TargetFamily::Onert || target.family == TargetFamily::Own;
  return readsCircle && model.info().format == FileFormat::Circle ? FileFormat::Circle : FileFormat::Tflite;
}

Model shippedForm(const Model& stage, const Target& target, const std::stop_token& stop) {
  throwIfErrors(verify(stage));
  if (stage.modules().empty()) unsupported("the model has no subgraph, so there is nothing to run");
  const FileFormat format = shippedFormat(stage, target);
  const bool isAsOpened = stage.info().format == format && !isRenumbered(stage);
  Rewriter rewriter(isAsOpened ? stage : passes::preparedForSaving(passes::withoutLowering(stage), format, stop).model,
                    "");
  std::set<std::string> taken;
  for (const Module& module : rewriter.model().modules()) {
    Change change = rewriter.begin({module.id()}, "");
    giveDistinctNames(change, taken);
    change.commit();
  }
  return rewriter.model();
}

}  // namespace passlens::engine
