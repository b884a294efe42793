// What a run says of its photograph, for the Run panel and for batch mode alike.
#pragma once

#include "engine/answers/FinishedRun.h"
#include "engine/answers/Meaning.h"
#include "engine/answers/Photograph.h"

namespace passlens::engine {

struct Answer {
  std::string title;
  Meaning meaning;
  std::size_t outputCount = 0;
  std::optional<Photograph> photograph;
  Findings findings;  ///< On the photograph, if there is one.
  /// The classes of a mask, with the share of the picture that each covers, the largest first. If the meaning is none,
  /// the best classes of a classifier.
  std::vector<RankedClass> classes;
  std::vector<std::string> classNames;  ///< Printable. Empty if no labels fit.
  std::string problem;                  ///< Why the outputs cannot be read in that way. There are no findings then.
  std::vector<std::string> notices;

  /// Empty if the class has no name.
  std::string labelOf(std::int64_t index) const;
  /// Its label, or else "class 15".
  std::string titleOf(std::int64_t index) const;
  /// "1 box", "a mask", "17 keypoints, 11 of them sure".
  std::string summary() const;
};

/// One for each run. The correction is for the first, and for others whose outputs have the same shapes; the rest take
/// only its threshold. An answer without findings gets its photograph only if `wantsPhotographs`. Throws InvalidInput
/// for a correction with an unknown setting or value, and for damaged pictures and labels.
std::vector<Answer> answersOf(std::span<const FinishedRun> runs, const Correction& correction, bool wantsPhotographs);

}  // namespace passlens::engine
