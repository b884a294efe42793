// A Copy, Sqrt, Add, Sub, Mul or Div of float constants makes its destination a constant, and becomes free.
#include <algorithm>

#include "core/ir/Data.h"
#include "core/support/Text.h"
#include "passes/graph/ConstantEvaluation.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

constexpr std::array kFolded{OpKind::Sqrt, OpKind::Add, OpKind::Sub, OpKind::Mul, OpKind::Div};

/// Folding a broadcast stores each value many times.
constexpr std::uint64_t kMostGrowth = std::uint64_t{64} * 1024;

std::optional<std::string> obstacleToFolding(const Module& module, const Object& result, std::uint64_t bytesRead) {
  const Bag& bag = module[result.bag];
  if (isOutput(module, result.bag)) return "its result is a model output";
  if (bag.role != BagRole::Temporary || !result.isStatic() || result.count() != bag.size ||
      updaters(module, result.bag).size() > 1) {
    return "it does not fill a temporary of known size on its own";
  }
  if (*bag.bytes() > bytesRead + kMostGrowth) return "the model would grow by " + sizeText(*bag.bytes() - bytesRead);
  return std::nullopt;
}

Tensor valueOf(const Module& module, const std::optional<Operation>& operation, std::span<const ObjectId> operands) {
  if (!operation) return constantValue(module, module[operands[0]]).value();
  OpCall call = callOf(module, *operation);
  for (std::size_t slot = 0; slot < operands.size(); ++slot) {
    call.inputs[slot] = TensorRef::constantOf(constantValue(module, module[operands[slot]]).value());
  }
  return computeNow(call, {}).at(0);  // Elementwise arithmetic is never slow.
}

void fold(const Site<Instr>& site) {
  const Module& module = site.module;
  const std::optional<Operation> operation = matchOneOf(site, kFolded);
  if (!operation && !isa<Copy>(module[site.id])) return;
  const std::vector<ObjectId> operands = objectsRead(module, site.id);
  const std::vector<ObjectId> results = objectsWritten(module, site.id);
  std::uint64_t bytesRead = 0;
  for (const ObjectId operand : operands) {
    const std::span<const float> weights = PlainWeightContext(module).weight(module[operand].bag);
    if (weights.empty()) return;
    bytesRead += weights.size_bytes();
  }
  if (results.empty() || module[results[0]].type != ElementType::Float32) return;
  const Object& result = module[results[0]];
  if (const auto obstacle = obstacleToFolding(module, result, bytesRead)) return site.decline(*obstacle);

  Tensor value;
  try {
    value = valueOf(module, operation, operands);
  } catch (const Error& error) {
    return site.decline(fmt::format("it cannot be computed: {}", error.what()));
  }
  if (value.shape != result.shape) return site.decline("its result is not stored in the shape that it has");
  Buffer data(value.data.size());
  scatter(result.layout, result.shape, sizeof(float), value.data.data(), data.data());

  Change change = site.begin(fmt::format("all that {} reads is constant", instrName(module, site.id)));
  change.update(result.bag, [&](Bag& bag) {
    bag.role = BagRole::Constant;
    bag.data = std::move(data).freeze();
  });
  change.detach(site.id);
  change.commit();
}

class ConstantFolding final : public Pass {
public:
  ConstantFolding()
      : Pass({"constant-folding", "Computes Copies and arithmetic of float constants, as enco does.",
              Exactness::WithinRounding}) {}

  void run(PassContext& context) const override { forEachInstr(context, fold); }
};

}  // namespace

const Pass& constantFolding() { return instanceOf<ConstantFolding>(); }

}  // namespace passlens::passes
