#pragma once

#include <stop_token>

#include "core/ir/Rewriter.h"
#include "passes/PassArguments.h"
#include "passes/PipelineOptions.h"
#include "passes/Samples.h"

namespace passlens::passes {

/// What a pass may do to results. A lossy pass runs only when it is named.
enum class Exactness { Exact, WithinRounding, Lossy };
std::string_view nameOf(Exactness exactness);

struct PassInfo {
  std::string_view id;
  std::string_view summary;
  Exactness exactness;
  std::span<const PassParameter> parameters = {};  ///< They must last as long as the pass.
};

struct PassContext {
  Rewriter& rewriter;
  const PipelineOptions& options;
  std::stop_token stop;
  const SampleRunner* samples = nullptr;  ///< Null only where PassLens applies one of its own passes by itself.
  PassArguments arguments = {};           ///< Of the pass that is running.

  const Model& model() const { return rewriter.model(); }
};

/// What a pipeline runs, under onert's name: a pass, or a pass together with its arguments.
class IPass {
public:
  virtual ~IPass() = default;

  virtual const PassInfo& info() const = 0;
  std::string_view id() const { return info().id; }
  /// What applyPass() puts into the context.
  virtual PassArguments arguments() const = 0;

  virtual void run(PassContext& context) const = 0;

  /// Whether it keeps back ends and lower info right. Otherwise they are dropped from the modules that it changes.
  virtual bool keepsLowering() const = 0;
  /// Likewise for phases, fused groups, arena offsets and GlobalData.
  virtual bool keepsPlan() const = 0;
  /// Whether it may run on a model with errors, in order to mend them.
  virtual bool repairs() const = 0;
};

/// The base of all passes. A pass has no state of its own, so one instance serves every run and thread.
class Pass : public IPass {
public:
  explicit Pass(const PassInfo& info) : info_(info) {}

  const PassInfo& info() const final { return info_; }
  PassArguments arguments() const final { return PassArguments(info_.parameters); }

  bool keepsLowering() const override { return false; }
  bool keepsPlan() const override { return false; }
  bool repairs() const override { return false; }

private:
  PassInfo info_;
};

/// The entity that a pass is looking at.
template <class Entity>
struct Site {
  PassContext& context;
  const Module& module;
  Id<Entity> id;

  [[nodiscard]] Change begin(std::string reason) const {
    return context.rewriter.begin({module.id(), id}, std::move(reason));
  }
  void decline(std::string reason) const { context.rewriter.decline({module.id(), id}, std::move(reason)); }
};

/// Visits each bag of each module in order of creation. Those that are added meanwhile are not visited.
class OperandPass : public Pass {
public:
  using Pass::Pass;
  void run(PassContext& context) const override;

protected:
  virtual bool wants(const Bag& /*bag*/) const { return true; }
  virtual void callback(const Site<Bag>& site) const = 0;
};

/// Visits each Eval that is one operator, in program order. Those that are added meanwhile are not visited.
class OperationPass : public Pass {
public:
  /// With `kinds`, it visits only those operators.
  explicit OperationPass(const PassInfo& info, std::vector<OpKind> kinds = {}) : Pass(info), kinds_(std::move(kinds)) {}
  void run(PassContext& context) const override;

protected:
  virtual bool wants(const Instr& /*instr*/) const { return true; }
  virtual void callback(const Site<Instr>& site, const Operation& operation) const = 0;

private:
  std::vector<OpKind> kinds_;
};

/// For passes that run after scheduling and keep its facts right themselves. It visits only bags with lower info.
class LoweredOperandPass : public OperandPass {
public:
  using OperandPass::OperandPass;
  bool keepsLowering() const final { return true; }

protected:
  bool wants(const Bag& bag) const final { return bag.lowerInfo.has_value(); }
};

/// Likewise; it visits only operations that have a back end.
class LoweredOperationPass : public OperationPass {
public:
  using OperationPass::OperationPass;
  bool keepsLowering() const final { return true; }

protected:
  bool wants(const Instr& instr) const final { return instr.backend.has_value(); }
};

/// The one instance of a pass, for its entry in its folder's list.
template <class Concrete>
const Pass& instanceOf() {
  static const Concrete kPass;
  return kPass;
}

/// Runs a pass, and drops the lowering facts that it outdates.
void applyPass(const IPass& pass, PassContext& context);

/// Asks for the Eval to be fused with its neighbours of the same number. See core/ir/FusedGroups.h.
void proposeFusion(Editor& editor, InstrId eval, std::int64_t number);

/// Takes phases, arena offsets and GlobalData offsets off a module. Its fused groups become proposals again.
void dropPlan(Editor& editor);
/// Takes back ends and lower info off too.
void dropLowering(Editor& editor);
Model withoutLowering(const Model& model);

}  // namespace passlens::passes
