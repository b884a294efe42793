// A runtime that fails seldom says where. So it is given small models that are cut out of the large one.
#pragma once

#include "engine/extract/Excerpt.h"
#include "engine/target/Runner.h"

namespace passlens::engine {

class Cutter {
public:
  /// `inputs` are for `entry`. The cuts get the values that their operators meet when PassLens runs the model on those.
  Cutter(Model shipped, Target target, ModuleId entry, std::vector<Tensor> inputs, std::stop_token stop);

  /// Each selection as a model. Nothing for one that cannot be a model, or that no file can hold.
  std::vector<std::optional<Excerpt>> cut(std::span<const Selection> selections) const;

  /// Runs the cuts on the target. Nothing where there is no cut.
  std::vector<std::optional<RunnerReply>> ask(std::span<const std::optional<Excerpt>> cuts, bool runsThem) const;

  /// One operator, whose operands are constants or inputs just as they are in the model.
  Selection alone(const Location& instr) const;

  /// All operators of the entry as if each were alone, in a few selections within which none reads another's result.
  std::vector<Selection> sideBySide() const;

  /// By bisection, the first operator of the entry such that the model's operators up to it show a fault. No entity if
  /// all of them together do not.
  Location firstFailing(const std::function<bool(const Excerpt&, const RunnerReply&)>& showsFault) const;

private:
  Model model_;
  Target target_;
  ModuleId entry_;
  std::vector<Tensor> inputs_;
  std::stop_token stop_;
};

/// Whether Dequantize or Densify make it from a constant. Runtimes take such a tensor for weights.
bool isExpandedWeight(const Module& module, ObjectId object);

/// Equal for operators that a runtime cannot tell apart, but by the values of their weights.
std::string likenessOf(const Module& module, InstrId instr);

}  // namespace passlens::engine
