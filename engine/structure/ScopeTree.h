// A module's operators as the hierarchy in which its author thinks of them: layers, the modules within those, and
// idioms. Where the names tell too little, it is made up from what repeats.
#pragma once

#include <span>

#include "core/ir/Module.h"

namespace passlens::engine {

struct ScopeNode {
  int parent = -1;
  int depth = 0;
  int end = 0;  ///< The scopes within it are numbered from its own number up to this.
  std::vector<int> children;
  std::string path;   ///< Printable, and unique in its tree: `encoder.layer.3`, `encoder.layer.3.attention › RoPE`.
  std::string title;  ///< What tells it from the others of its parent: `layer.3`.
  std::string kind;   ///< The module's class, the idiom, or how many alike it holds. It may be empty.
  bool isIdiom = false;
  /// It holds most of the module and little enough to be shown at once, so folding it would only hide everything.
  bool isAlwaysOpen = false;
};

/// Made once, from the module as it was opened. It then serves every later stage, so scopes stay while passes fuse and
/// rename what is in them.
class ScopeTree {
public:
  /// The module may be malformed.
  explicit ScopeTree(const Module& module);

  /// The whole module is number 0, and has no path. A scope comes before those within it, and else they are in program
  /// order.
  std::span<const ScopeNode> scopes() const { return scopes_; }
  const ScopeNode& operator[](int scope) const { return scopes_[scope]; }

  /// By id: the innermost scope of each instruction of a stage. One that a pass has made goes where the operator that
  /// it came from was, or else with what it reads.
  std::vector<int> scopesIn(const Module& stage) const;

private:
  std::vector<ScopeNode> scopes_;
  std::vector<int> byInstr_;
  std::vector<int> byOrigin_;
};

/// Whether its operators are better seen folded at first: there are very many, or PyTorch's modules name them.
bool isBetterFolded(const Module& module);

}  // namespace passlens::engine
