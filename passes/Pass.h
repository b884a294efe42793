#pragma once

#include <stop_token>

#include "core/ir/Rewriter.h"
#include "passes/PipelineOptions.h"
#include "passes/Registry.h"

namespace passlens::passes {

struct PassContext {
  Rewriter& rewriter;
  const PipelineOptions& options;
  std::stop_token stop;

  const Model& model() const { return rewriter.model(); }
};

/// A pass has no state of its own, so one instance serves every run and thread.
class Pass {
public:
  explicit Pass(const PassInfo& info) : info_(info) {}
  virtual ~Pass() = default;

  std::string_view id() const { return info_.id; }
  const PassInfo& info() const { return info_; }

  virtual void run(PassContext& context) const = 0;

  /// Whether it keeps back ends and lower info right. Otherwise they are dropped from the modules that it changes.
  virtual bool keepsLowering() const { return false; }
  /// Likewise for phases, arena offsets and GlobalData.
  virtual bool keepsPlan() const { return false; }
  /// Whether it may run on a model with errors, in order to mend them.
  virtual bool repairs() const { return false; }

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
void applyPass(const Pass& pass, PassContext& context);

/// Takes phases, arena offsets and GlobalData offsets off a module.
void dropPlan(Editor& editor);
/// Takes back ends and lower info off too.
void dropLowering(Editor& editor);
Model withoutLowering(const Model& model);

}  // namespace passlens::passes
