#pragma once

#include <set>
#include <string>

namespace passlens::views {

struct Scene;

/// How runs of instructions are put away behind single cards, in the op and lowering views.
struct Folding {
  enum class By { Nothing, Repeats, Scope };

  By by = By::Nothing;
  std::set<std::string> opened;  ///< Values of Card::fold that the user has unfolded.
};

/// Replaces cards and arrows of a scene that is not yet laid out. A card that the diff marks is never put away.
void foldCards(Scene& scene, const Folding& folding);

}  // namespace passlens::views
