#pragma once

#include "passes/Claims.h"
#include "passes/Pass.h"

namespace passlens::passes {

inline constexpr PassParameter kSignatureParameter{"signature", PassParameter::Type::Text, "",
                                                   "The signature to edit, in place of the first subgraph."};

/// A copy of the model for one edit to work on. It need be sound only at the end.
class Draft {
public:
  explicit Draft(const PassContext& outer);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const Model& model() const { return rewriter_.model(); }
  /// That of the argument `signature`, or else that of the first entity that was looked up, or else the entry.
  const Module& module() const { return model()[options_.entry]; }
  std::string_view argument(std::string_view name) const { return context_.arguments.text(name); }
  /// Throws InvalidInput if it is empty.
  std::string_view required(std::string_view name) const;
  PassContext& context() { return context_; }
  bool isChanged() const { return rewriter_.rewriteCount() > 0; }

  [[nodiscard]] Change begin() { return rewriter_.begin({options_.entry}, {}); }

  // These throw InvalidInput unless the name fits exactly one.
  ObjectId tensor(std::string_view name);
  InstrId instr(std::string_view name);
  template <class Claim>
  Id<Claim> claim(std::string_view name) const;
  /// Commas part the names, unless the whole text is one.
  std::vector<ObjectId> tensors(std::string_view names);

  /// Throws InvalidInput if operators call the module, since they rely on its inputs and outputs.
  void requireOwnInterface() const;
  void removeDead();
  /// Gives all tensors the shapes that follow from the edit. Throws InvalidInput, naming an operator that cannot.
  void followShapes();
  /// The same for these shapes of the inputs, by position. The other inputs get their nominal ones.
  void fixShapes(std::map<std::size_t, Shape> inputShapes);

private:
  std::vector<Location> find(std::string_view name, EntityKind kind) const;
  EntityRef findOne(std::string_view name, EntityKind kind);

  Rewriter rewriter_;
  PipelineOptions options_;
  PassContext context_;
  bool moduleIsChosen_ = false;
};

/// Records why an edit has nothing to do.
void declineEdit(PassContext& context, const Module& module, std::string reason);

/// An edit is one rewrite, or it fails and changes nothing. Signatures and metadata follow the inputs and outputs by
/// their ids. Without arguments it does nothing.
class EditPass : public Pass {
public:
  EditPass(std::string_view id, std::string_view summary, std::span<const PassParameter> parameters)
      : Pass({id, summary, Exactness::Lossy, parameters}) {}

  void run(PassContext& context) const final;

protected:
  /// Says what it did, or why there was nothing to do. Throws InvalidInput to refuse.
  virtual std::string apply(Draft& draft) const = 0;
};

}  // namespace passlens::passes
