// BatchToSpaceND(Conv(SpaceToBatchND(x))) is how TensorFlow spells a dilated convolution, and becomes one.
#include "core/ops/OperatorTable.h"
#include "core/ops/Window.h"
#include "core/support/Error.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {
namespace {

std::optional<std::string> findObstacle(const Module& module, const Operation& spread, const Operation& convolution,
                                        const Operation& gather) {
  for (const Operation* step : {&spread, &convolution}) {
    if (const auto need = otherNeed(module, step->outputs[0]))
      return fmt::format("the result of {} {}", nameOf(step->kind), *need);
  }
  for (const char* step : {"stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor"}) {
    if (convolution.attributes.integer(step) != 1 || convolution.attributes.text("padding") != "VALID")
      return "the convolution has a stride, dilation or padding of its own";
  }
  if (!sameQuantization(module[spread.input(0)], module[spread.outputs[0]]) ||
      !sameQuantization(module[gather.input(0)], module[gather.outputs[0]])) {
    return "the quantisation changes on the way";
  }
  if (isFloat(module[convolution.input(0)].type) && !isFloat(module[convolution.input(1)].type))
    return "a hybrid convolution quantises each batch apart, and would round differently";
  if (!isSteady(module, spread.input(0))) return "it reads a variable, which may change in between";
  if (!ownsItsBag(module, gather.outputs[0])) return "its result shares its bag with other views";
  return std::nullopt;
}

class FuseDilation final : public OperationPass {
public:
  FuseDilation()
      : OperationPass(
            {"fuse-dilation", "Turns a convolution between SpaceToBatchND and BatchToSpaceND into a dilated one.",
             Exactness::WithinRounding},
            {OpKind::BatchToSpaceND}) {}

  void callback(const Site<Instr>& site, const Operation& gather) const override {
    const Module& module = site.module;
    const std::optional<Producer> middle = producerOf(module, gather.input(0));
    if (!middle || (middle->operation.kind != OpKind::Conv2D && middle->operation.kind != OpKind::DepthwiseConv2D))
      return;
    Operation fused = middle->operation;
    const std::optional<Producer> spread = producerOf(module, fused.input(0));
    if (!spread || spread->operation.kind != OpKind::SpaceToBatchND) return;
    if (const auto obstacle = findObstacle(module, spread->operation, fused, gather)) return site.decline(*obstacle);

    const auto argument = [&](ObjectId object) { return constantIntegers(module, object).value_or(Shape()); };
    const Shape block = argument(gather.input(1));
    const Shape crops = argument(gather.input(2));
    Shape padding = argument(spread->operation.input(2));
    const Object& filter = module[fused.input(1)];
    if (block.size() != 2 || crops.size() != 4 || padding.size() != 4 || filter.rank() != 4 || !filter.isStatic())
      return site.decline("the blocks, paddings or crops are not constant");
    if (block != argument(spread->operation.input(1))) return site.decline("the two block shapes differ");

    Shape same;
    for (const std::size_t axis : {0, 1}) {
      const AxisSweep sweep = sweepAxis(1, filter.shape[1 + axis], 1, block[axis], true);
      same.insert(same.end(), {sweep.before, sweep.after});
    }
    for (std::size_t side = 0; side < padding.size(); ++side) padding[side] -= crops[side];
    if (padding != same && padding != Shape(4))
      return site.decline(fmt::format("the padding {} is neither SAME nor VALID", shapeText(padding)));

    Change change = site.begin("the convolution is dilated by " + shapeText(block));
    fused.inputs[0] = spread->operation.input(0);
    fused.attributes = fused.attributes.with("padding", Symbol{padding == same ? "SAME" : "VALID"})
                           .with("dilation_h_factor", block[0])
                           .with("dilation_w_factor", block[1]);
    absorb(change, middle->instr, fused, site.id);
    eraseIfUnread(change, spread->instr, middle->instr);
    change.commit();
  }
};

}  // namespace

const Pass& fuseDilation() { return instanceOf<FuseDilation>(); }

}  // namespace passlens::passes
