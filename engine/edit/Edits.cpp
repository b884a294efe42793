#include "engine/edit/Edits.h"

#include <algorithm>

#include "core/support/Error.h"
#include "passes/edit/EditPasses.h"
#include "passes/pipelines/Registry.h"

namespace passlens::engine {

std::string EditRequest::step() const try {
  passes::PassArguments given = passes::passNamed(pass).arguments();
  for (const auto& [name, value] : arguments) {
    if (!value.empty()) given.set(name, value);
  }
  return pass + given.spelling();
} catch (const InvalidInput&) {
  rethrowWithContext(pass);
}

std::string AppliedEdit::summary() const {
  if (changesModel()) return stage.journal.rewrites.front().reason;
  return stage.journal.declines.empty() ? "there is nothing to change" : stage.journal.declines.front().reason;
}

AppliedEdit applyEdit(const Model& model, const EditRequest& edit, bool checksShapes, const std::stop_token& stop) {
  Timeline timeline = runPipeline(model, edit.step(), {}, Verification::FirstAndLast, stop);
  timeline.result();
  AppliedEdit applied{std::move(timeline.stages.back())};
  if (checksShapes && applied.changesModel() && edit.pass == passes::setShapes().id()) {
    const ModuleId entry = applied.stage.journal.rewrites.front().anchor.module;
    applied.check = checkNewShapes(model, applied.stage.model, entry, stop);
  }
  return applied;
}

Timeline upToEdit(const Timeline& timeline, std::size_t edits) {
  return {.stages = {timeline.stages.begin(), timeline.stages.begin() + edits + 1}, .edits = edits};
}

Timeline continuedBy(const Timeline& edited, Timeline pipeline) {
  if (edited.edits == 0) return pipeline;
  pipeline.stages.erase(pipeline.stages.begin());
  pipeline.stages.insert(pipeline.stages.begin(), edited.stages.begin(), edited.stages.begin() + edited.edits + 1);
  pipeline.edits = edited.edits;
  return pipeline;
}

Timeline afterEdits(const Timeline& timeline) {
  Timeline rest{{timeline.stages.begin() + timeline.edits, timeline.stages.end()}, timeline.error};
  rest.stages[0] = {.model = timeline.source(), .diagnostics = rest.stages[0].diagnostics};
  return rest;
}

RunRequest requestBeforeEdits(RunRequest request, const Model& edited, const Model& earlier) {
  const Module& now = edited[request.options.entry];
  const std::vector<Signature>& signatures = earlier.info().signatures;
  const auto signature = std::ranges::find(signatures, signatureOf(edited, now.id()), &Signature::key);
  const Module& then = earlier[signature == signatures.end() ? now.id() : signature->module];
  const InputSource random{.seed = request.sources.empty() ? 0 : request.sources.front().seed};
  std::vector<InputSource> sources;
  for (const InputId input : then.inputs()) {
    // Ids hold within a module, and keeping one signature moves it to another.
    const auto same = std::ranges::find_if(now.inputs(), [&](InputId other) {
      return then.id() == now.id() ? other == input : now[other].name == then[input].name;
    });
    sources.push_back(same == now.inputs().end() ? random : request.sources.at(same - now.inputs().begin()));
  }
  request.options.entry = then.id();
  request.sources = std::move(sources);
  return request;
}

}  // namespace passlens::engine
