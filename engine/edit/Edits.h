// The user's edits, for the window and batch mode alike. Each is a pass of passes/edit with its arguments.
#pragma once

#include "engine/edit/ShapeCheck.h"
#include "engine/inspect/RunRecord.h"
#include "engine/timeline/Timeline.h"

namespace passlens::engine {

struct EditRequest {
  std::string pass;
  std::map<std::string, std::string> arguments;  ///< An empty one counts as not given.

  /// As a pipeline writes it: `rename(from=a,to=b)`. Throws InvalidInput for an argument that the pass does not take.
  std::string step() const;
  bool operator==(const EditRequest&) const = default;
};

struct AppliedEdit {
  Stage stage;
  std::optional<ShapeCheck> check;  ///< For new shapes.

  bool changesModel() const { return !stage.journal.rewrites.empty(); }
  /// What it did, or why it had nothing to do.
  std::string summary() const;
};

/// Throws InvalidInput or Unsupported, with the reason, if the edit is refused. With `checksShapes`, a model with new
/// shapes is run.
AppliedEdit applyEdit(const Model& model, const EditRequest& edit, bool checksShapes = true,
                      const std::stop_token& stop = {});

/// The first stage of the timeline, and so many of its edits.
Timeline upToEdit(const Timeline& timeline, std::size_t edits);

/// `edited` ends with its edits, and `pipeline` starts from the last of them.
Timeline continuedBy(const Timeline& edited, Timeline pipeline);

/// The pipeline alone, as if the edited model had been opened. Checks of values are for this, since edits are meant to
/// change them.
Timeline afterEdits(const Timeline& timeline);

/// The request for the edited model, made to fit a stage before the last edit. An input that only that has is random.
RunRequest requestBeforeEdits(RunRequest request, const Model& edited, const Model& earlier);

}  // namespace passlens::engine
