// The document's settings, breakpoints and value checks.
#include <QFileInfo>

#include <fmt/core.h>

#include "app/window/document/Document.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/session/PartitionFile.h"
#include "views/QtPaths.h"

namespace passlens::app {

using views::qt;

namespace {

bool stopsAtMismatch(const std::vector<engine::Breakpoint>& breakpoints) {
  return std::ranges::count(breakpoints, engine::Breakpoint::Kind::Mismatch, &engine::Breakpoint::kind) > 0;
}

}  // namespace

void Document::change(const SettingsChange& apply) {
  Settings wanted = settings_;
  try {
    apply(wanted);
  } catch (const std::exception& error) {
    Q_EMIT failed(error.what());
    return;
  }
  const Settings old = std::exchange(settings_, wanted);
  Q_EMIT settingsChanged();
  if (!timeline_) return;
  if (old.options.backend != wanted.options.backend || old.options.lowering != wanted.options.lowering) {
    runJob_.cancel();
    lastRun_.reset();
    Q_EMIT runChanged();
  }
  if (old.options != wanted.options || old.skippedPasses != wanted.skippedPasses) computeTimeline();
  if (old.base != wanted.base) goTo(step_);
}

void Document::loadPartition(const QString& file) {
  change([&](Settings& settings) {
    clearOverrides(settings);
    try {
      const auto notices = engine::applyPartitionFile(readFile(views::toPath(file)).text(), settings.options);
      if (!notices.empty()) Q_EMIT noted(QString::fromStdString("In the partition file, " + join(notices, "; ")));
    } catch (const InvalidInput&) {
      rethrowWithContext(printable(QFileInfo(file).fileName().toStdString()));
    }
  });
}

void Document::checkValues(const engine::RunRequest& request) {
  findMismatch(request, [this](const engine::ValueCheck& check) {
    if (check.mismatch) return showMismatch(*check.mismatch);
    if (!check.verdict.isSame()) return showNotJudged(check.verdict);
    Q_EMIT noted(
        qt(fmt::format("Values checked: no rewrite moves the outputs, over {}.", check.verdict.coverage.text())));
  });
}

void Document::findMismatch(const engine::RunRequest& request, const MismatchHandler& then) {
  withInputs(debugJob_, request, [=, this](const SharedInputs& inputs) {
    withFreshTimeline([=, this] {
      debugJob_.start([=, timeline = timeline_, options = runOptions(request)](const std::stop_token& stop) {
        engine::Scope scope = engine::scopeFor(options.entry, request.sources);
        scope.sequence = request.sequence;
        engine::ValueCheck check =
            engine::checkValues(engine::afterEdits(*timeline), inputs->tensors(), options, scope, {}, stop);
        if (check.mismatch) check.mismatch->moment.stage += timeline->edits;
        return [then, check] { then(check); };
      });
    });
  });
}

void Document::showMismatch(const engine::ValueMismatch& mismatch) {
  goTo(widenedAtFailure(*timeline_, mismatch.moment));
  std::string message = "The outputs first move at " + engine::momentText(*timeline_, mismatch.moment);
  if (mismatch.tensor.entity) {
    select(mismatch.tensor);
    message += ", starting with " + mismatch.tensorName;
  }
  Q_EMIT failed(qt(message + ": " + mismatch.message));
}

void Document::showNotJudged(const engine::Verdict& verdict) {
  Q_EMIT failed(qt("The values are not judged: " + verdict.reason));
}

void Document::resume(const engine::RunRequest& request) {
  if (!timeline_) return;
  const MismatchHandler toNextBreak = [this](const engine::ValueCheck& check) {
    if (!check.mismatch && !check.verdict.reason.empty()) showNotJudged(check.verdict);
    debugJob_.start([this, mismatch = check.mismatch, timeline = timeline_, from = step_,
                     breakpoints = settings_.breakpoints](const std::stop_token&) {
      const auto moved = mismatch ? std::optional(mismatch->moment) : std::nullopt;
      return [this, mismatch, moved, hit = engine::nextBreak(*timeline, from, breakpoints, moved)] {
        if (hit && hit->moment == moved) return showMismatch(*mismatch);
        goTo(hit ? widenedAtFailure(*timeline_, hit->moment) : engine::Moment{SIZE_MAX});
        Q_EMIT noted(hit ? qt("Stopped at " + engine::momentText(*timeline_, hit->moment) + ": " + hit->why)
                         : "No breakpoint was hit; this is the last stage.");
      };
    });
  };
  if (stopsAtMismatch(settings_.breakpoints)) return findMismatch(request, toNextBreak);
  withFreshTimeline([toNextBreak] { toNextBreak({}); });
}

}  // namespace passlens::app
