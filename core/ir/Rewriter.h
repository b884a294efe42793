#pragma once

#include "core/ir/Editor.h"

namespace passlens {

/// One committed transaction: the unit of the journal.
class Rewrite {
public:
  std::string pass;
  std::string reason;
  Location anchor;  ///< The entity that the pass matched, as it was before.
  Origins anchorOrigins;
  std::vector<EntityRef> added;
  std::vector<EntityRef> removed;
  std::vector<EntityRef> changed;  ///< Also lists instructions that moved to another block.

  /// Turns the stage just before this rewrite into the stage just after it, and back.
  void redo(Model& model) const;
  void undo(Model& model) const;

  /// Whether it came from Rewriter::replace(), and so may reach beyond the anchor's module.
  bool replacesModel() const { return beforeAndAfter_ != nullptr; }
  /// Whether it does more than edit the anchor's module: it sets ModelInfo, adds modules or replaces the model.
  bool reachesBeyondModule() const { return replacesModel() || infoAfter_ || !addedModules_.empty(); }

private:
  friend class Change;
  friend class Rewriter;
  std::vector<AnyEdit> edits_;
  std::shared_ptr<const ModelInfo> infoBefore_, infoAfter_;  ///< Null unless it sets signatures or metadata.
  std::vector<Module> addedModules_;
  std::shared_ptr<const std::pair<Model, Model>> beforeAndAfter_;
};

/// A near match that a pass left alone.
struct Decline {
  Location where;
  std::string reason;
};

struct Journal {
  std::vector<Rewrite> rewrites;
  std::vector<Decline> declines;
};

class Rewriter;

/// An open transaction. Its edits show at once, and are rolled back unless it is committed.
/// New bags, objects and instructions without origins inherit those of the removed ones, or else the anchor's.
class Change : public Editor {
public:
  ~Change();

  /// Replaces the model's signatures. A change that adds or destroys an input or output keeps them right with this.
  void setSignatures(std::vector<Signature> signatures);
  /// Replaces the model's metadata entries.
  void setMetadata(std::vector<Metadata> metadata);
  /// Appends an empty module to the model. Fill it through the result, before this change ends.
  [[nodiscard]] Editor addModule();

  /// A transaction that changed nothing leaves no record. One that the rewriter's gate refuses is rolled back and
  /// recorded as declined.
  void commit();

private:
  friend class Rewriter;
  Change(Rewriter& rewriter, Module& module, EntityRef anchor, std::string reason);
  template <class Entity>
  void inheritOrigins();
  void setInfo(ModelInfo info);
  void rollBack();

  Rewriter* rewriter_;
  Rewrite rewrite_;
  bool open_ = true;
};

/// The only way to get from one stage of a model to another.
class Rewriter {
public:
  /// So many modules can be added to a model in one pass.
  static constexpr std::size_t kMostAddedModules = 1024;

  Rewriter(Model start, std::string pass);

  /// The current state. References to its modules and entities stay valid while the rewriter lives.
  const Model& model() const { return model_; }

  /// Only one transaction can be open at a time.
  [[nodiscard]] Change begin(const Location& anchor, std::string reason);

  /// Puts a model that was made elsewhere in place of the current one, as one rewrite that `record` describes. Entities
  /// that both have must agree in their ids. References into the current model end here.
  void replace(Model after, Rewrite record);

  /// A later reason for the same entity replaces an earlier one.
  void decline(const Location& where, std::string reason);

  /// Sees each rewrite as it is committed, with the model after it. It may throw, or give a reason to refuse it.
  using Gate = std::function<std::optional<std::string>(const Rewrite&, const Model&)>;
  void setGate(Gate gate) { gate_ = std::move(gate); }

  std::size_t rewriteCount() const { return journal_.rewrites.size(); }

  /// Leaves out the declines of entities that were removed after all.
  Journal takeJournal();

private:
  friend class Change;

  Model model_;
  std::string pass_;
  Journal journal_;
  Gate gate_;
  std::vector<AnyEdit> retired_;  ///< Rows that no stage holds but that the pass may still refer to.
  std::vector<std::shared_ptr<const ModelInfo>> retiredInfos_;  ///< Likewise.
  bool changeOpen_ = false;
};

}  // namespace passlens
