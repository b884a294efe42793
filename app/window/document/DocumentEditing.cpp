// The document's edits, and saving. Edits that are not saved go only if the user says so.
#include <QFileInfo>

#include "app/window/document/Document.h"
#include "core/support/Error.h"
#include "engine/edit/SavableStage.h"
#include "passes/saving/SaveStage.h"
#include "views/QtPaths.h"
#include "views/text/Wording.h"

namespace passlens::app {
namespace {

engine::SharedSnapshot lastEditOf(engine::Timeline edited) {
  const engine::Moment last{edited.edits};
  return std::make_shared<const engine::Snapshot>(
      engine::takeSnapshot(std::make_shared<const engine::Timeline>(std::move(edited)), last));
}

engine::SharedSnapshot stageToSave(const std::shared_ptr<const engine::Timeline>& timeline, std::size_t stage) {
  return std::make_shared<const engine::Snapshot>(engine::Snapshot{timeline, {stage}, timeline->stages[stage].model});
}

}  // namespace

void Document::edit(const engine::EditRequest& request, bool checksShapes) {
  startEdit(request, checksShapes, [this] { undoneEdits_.clear(); });
}

void Document::redoEdit() {
  if (!undoneEdits_.empty()) startEdit(undoneEdits_.back(), false, [this] { undoneEdits_.pop_back(); });
}

void Document::startEdit(const engine::EditRequest& request, bool checksShapes, const std::function<void()>& record) {
  if (!timeline_ || !canEdit()) {
    Q_EMIT editRefused("The model is still being opened, edited or saved.");
    return;
  }
  editJob_.start([=, this, timeline = timeline_](const std::stop_token& stop) {
    using Outcome = engine::ShapeCheck::Outcome;
    const engine::AppliedEdit applied = engine::applyEdit(timeline->source(), request, checksShapes, stop);
    require(applied.changesModel(), "Nothing changes: {}", applied.summary());
    if (applied.check && applied.check->outcome == Outcome::Failed)
      invalid("The check failed: {}", applied.check->text);
    engine::Timeline edited = engine::upToEdit(*timeline, timeline->edits);
    edited.stages.push_back(applied.stage);
    ++edited.edits;
    return [=, this, check = applied.check, snapshot = lastEditOf(std::move(edited))] {
      edits_.push_back(request);
      record();
      adoptEdits(snapshot);
      if (check && check->outcome == Outcome::Passed) Q_EMIT noted(views::qt("Checked: " + check->text));
      if (check && check->outcome == Outcome::NotJudged)
        Q_EMIT failed(views::qt("The new shapes are not checked: " + check->text));
    };
  });
}

void Document::undoEdit() {
  if (edits_.empty() || !canEdit()) return;
  const auto record = [this] {
    undoneEdits_.push_back(edits_.back());
    edits_.pop_back();
  };
  // A mapped file has changed, and the edits did not fit it.
  if (!timeline_) return record(), reload();
  editJob_.start([this, record, timeline = timeline_, left = edits_.size() - 1](const std::stop_token&) {
    return [this, record, snapshot = lastEditOf(engine::upToEdit(*timeline, left))] {
      record();
      adoptEdits(snapshot);
    };
  });
}

void Document::adoptEdits(const engine::SharedSnapshot& snapshot) {
  const bool keepsModules = snapshot_->model.modules().size() == snapshot->model.modules().size();
  const Location selected = keepsModules ? selection() : Location{ModuleId{0}};
  reset();
  timeline_ = snapshot->timeline;
  snapshot_ = snapshot;
  step_ = snapshot->step;
  history_ = {selected};
  settings_.base.reset();
  Q_EMIT snapshotChanged();
  Q_EMIT runChanged();
  Q_EMIT editsChanged();
  computeTimeline();  // Only now are the inputs that the user has chosen those of the edited model.
}

bool Document::mayLoseEdits(const std::function<void()>& retry) const {
  return !hasUnsavedEdits() || !editsQuestion_ || editsQuestion_(retry);
}

void Document::saveStage(const QString& file) {
  if (snapshot_) save(snapshot_, file, {});
}

void Document::saveEdits(const QString& file, const std::function<void()>& then) {
  if (timeline_) save(stageToSave(timeline_, timeline_->edits), file, then);
}

void Document::save(const engine::SharedSnapshot& stage, const QString& file, const std::function<void()>& then) {
  if (saveJob_.isBusy()) {
    Q_EMIT failed("Another file is still being saved. Wait for it, or cancel it, and save again.");
    return;
  }
  editJob_.cancel();
  saveJob_.start([=, this, edits = edits_](const std::stop_token& stop) -> views::Job::Finish {
    const std::filesystem::path path = views::toPath(file);
    try {
      const std::vector<std::string> notices = passes::saveStage(stage->model, path, stop);
      return [=, this] {
        // Another model may have been opened meanwhile.
        if (timeline_ && timeline_->stages[0].model.sharesOriginWith(stage->timeline->stages[0].model))
          noteSaved(file, std::span(edits).first(std::min(edits.size(), stage->step.stage)));
        Q_EMIT noted("Saved " + file);
        if (!notices.empty()) Q_EMIT failed(views::qt("Saved, but: " + join(notices, "; ")));
        if (then) then();
      };
    } catch (const Unsupported&) {
      const std::optional<engine::SavableStage> savable =
          engine::lastSavableStage(*stage->timeline, stage->step, path, stop);
      if (!savable) throw;
      return [=, this] {
        Q_EMIT failed(views::qt(views::capitalised(savable->text) + '.'));
        Q_EMIT remedyOffered("Save that stage",
                             [=, this] { save(stageToSave(stage->timeline, savable->stage), file, then); });
      };
    }
  });
}

void Document::noteSaved(const QString& file, std::span<const engine::EditRequest> included) {
  if (included.empty()) return;
  savedEdits_.assign(included.begin(), included.end());
  if (QFileInfo(file) == QFileInfo(file_)) {
    // They are in the file now, and the reload that follows must not make them again.
    edits_.erase(edits_.begin(), edits_.begin() + std::ssize(included));
    savedEdits_.clear();
    load(file_, member_, Opening::Again);
  }
  Q_EMIT editsSaved();
}

}  // namespace passlens::app
