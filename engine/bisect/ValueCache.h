#pragma once

#include <set>

#include "core/ir/Rewriter.h"
#include "engine/session/Session.h"
#include "runtime/agreement/Tolerance.h"

namespace passlens::engine {

/// The values of all bags of the entry module, kept from rewrite to rewrite, so that most rewrites can be cleared by
/// running only the instructions that they touched.
class ValueCache {
public:
  /// Runs the whole stage.
  ValueCache(const Model& stage, std::span<const Tensor> inputs, RunOptions options, std::stop_token stop);

  const std::vector<std::optional<Tensor>>& outputs() const { return outputs_; }
  /// For each output that a softmax or logistic gives, what went into that.
  const std::vector<std::optional<Tensor>>& logits() const { return logits_; }

  /// Runs what the rewrite touched, on cached values. True if every bag that was there before keeps its value within
  /// the tolerance, so that the outputs do too. If false, the cache is of no more use.
  bool absorbs(const Rewrite& rewrite, const Model& before, const Model& after, const runtime::Tolerance& tolerance);

  /// The first object in program order whose value is not the one that `earlier` has for the same bag.
  ObjectId firstDifference(const ValueCache& earlier, const Module& module, const runtime::Tolerance& tolerance) const;

private:
  std::optional<std::vector<InstrId>> touchedInstrs(const Rewrite& rewrite, const Module& before,
                                                    const Module& after) const;
  bool keepsValue(const Module& before, const Module& after, OutputId output) const;
  bool rerun(const Module& module, std::span<const InstrId> instrs, const runtime::Tolerance& tolerance);

  RunOptions options_;
  std::stop_token stop_;
  std::set<ModuleId> reached_;  ///< The modules that a run may enter.
  std::map<BagId, Tensor> values_;
  std::vector<std::optional<Tensor>> outputs_;
  std::vector<std::optional<Tensor>> logits_;
};

}  // namespace passlens::engine
