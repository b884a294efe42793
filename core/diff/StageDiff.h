#pragma once

#include <map>

#include "core/ir/Model.h"

namespace passlens {

class Rewrite;

enum class DiffKind : std::uint8_t { Added, Removed, Changed };

/// What differs between two stages of one model. An instruction also counts as changed if an op in its tree did.
using StageDiff = std::map<Location, DiffKind>;

/// Takes time in proportion to the change, because stages share the rest.
StageDiff diffStages(const Model& before, const Model& after);

struct DiffLine {
  char mark = ' ';  ///< '-' for the earlier stage, '+' for the later one, '@' for a module's heading.
  Location where;
  std::string text;
};

/// The text form of what differs: per module its instructions in program order, then the other entities.
std::vector<DiffLine> diffLines(const Model& before, const Model& after, const StageDiff& diff);

std::string diffText(const Model& before, const Model& after);

/// The same for each of the rewrites that follow `start`, in time that does not grow with the model.
std::vector<std::string> diffTexts(const Model& start, std::span<const Rewrite> rewrites);

}  // namespace passlens
