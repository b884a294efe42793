// What the passes that propose fused groups share. See core/ir/FusedGroups.h for what a group is.
#pragma once

#include <functional>

#include "core/ir/Queries.h"
#include "passes/Walks.h"
#include "runtime/FusionRules.h"

namespace passlens::passes {

/// A fused group, or an Eval that is in none.
struct Unit {
  std::vector<InstrId> instrs;  ///< In program order.
  std::vector<OpCall> calls;

  const OpCall& last() const { return calls.back(); }
  bool has(OpKind kind) const;
};

/// A group that grows from its last instruction towards those that feed it.
class Grouping {
public:
  enum class Verdict { Leave, Take, TakeWithItsFeeders };

  /// The site must be an operator that is last in its unit.
  Grouping(const Site<Instr>& site, const ProgramOrder& order, const runtime::FusionRules& rules);

  const Site<Instr>& site() const { return site_; }
  /// Those of the preferred back end.
  const runtime::FusionRules& rules() const { return rules_; }
  /// The site's, and then those that were taken, from the latest to the earliest.
  std::span<const Unit> units() const { return units_; }
  bool has(OpKind kind) const;
  /// In the order in which they would run, were the feeder taken.
  std::vector<InstrId> membersWith(const Unit& feeder) const;

  /// Offers each unit that feeds the group, the latest first. One that is wanted is still left if others need its
  /// result, or if `obstacle` names one.
  void grow(const std::function<Verdict(const Unit&)>& wants,
            const std::function<std::optional<std::string>(const Unit&)>& obstacle);
  /// The same for a group that is to run in strips.
  void growStrips(const std::function<Verdict(const Unit&)>& wants);

  /// Says why the first unit that was wanted was left, if one was.
  void decline() const;
  /// Makes the members neighbours and gives them one number. Declines if nothing was taken.
  void commit(std::string reason) const;

private:
  std::optional<std::string> obstacleToStrips(const Unit& feeder) const;

  Site<Instr> site_;
  const ProgramOrder& order_;
  const runtime::FusionRules& rules_;
  std::vector<Unit> units_;
  std::vector<InstrId> members_;
  std::optional<std::string> refusal_;
};

/// Offers each operator that ends a unit, if the preferred back end runs fused groups.
class FusionPass : public Pass {
public:
  FusionPass(const PassInfo& info, Direction direction) : Pass(info), direction_(direction) {}
  void run(PassContext& context) const override;

protected:
  /// A quick first look at the operator that would end the group.
  virtual bool wants(OpKind kind, const Object& result, const runtime::FusionRules& rules) const = 0;
  virtual void fuse(Grouping& grouping) const = 0;

private:
  Direction direction_;
};

/// A smaller tensor stays in the first level of cache anyway.
constexpr std::int64_t kLeastStreamedBytes = 32 << 10;

}  // namespace passlens::passes
