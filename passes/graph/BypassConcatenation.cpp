// A slice that lies within one input of a Concatenation reads that input, and goes if it takes all of it.
#include "core/ops/shapes/Axes.h"
#include "passes/graph/Builder.h"
#include "passes/graph/Geometry.h"

namespace passlens::passes {
namespace {

class BypassConcatenation final : public OperationPass {
public:
  BypassConcatenation()
      : OperationPass({"bypass-concatenation", "Lets a slice of a concatenation read the one input that it lies in.",
                       Exactness::Exact},
                      {OpKind::Slice, OpKind::StridedSlice}) {}

  void callback(const Site<Instr>& site, const Operation& slice) const override {
    const Module& module = site.module;
    const std::optional<Producer> join = producerOf(module, slice.input(0));
    if (!join || join->operation.kind != OpKind::Concatenation) return;
    const ObjectId result = slice.outputs[0];
    std::optional<Box> box = boxOf(module, result);
    if (!box) return site.decline("it is not a static block of neighbouring elements");
    if (hasOtherActivation(join->operation)) return site.decline("the concatenation applies an activation");

    const int axis = shapes::resolveAxis(join->operation.attributes.integer("axis"), std::ssize(box->size));
    ObjectId part;
    for (const ObjectId input : join->operation.inputs) {
      if (!module[input].isStatic()) return site.decline("it is not a static block of neighbouring elements");
      if (module[input].rank() == 0) return site.decline("the concatenation joins scalars");
      part = input;
      if (box->begin[axis] < module[part].shape.at(axis)) break;
      box->begin[axis] -= module[part].shape[axis];
    }
    if (box->begin[axis] + box->size[axis] > module[part].shape[axis])
      return site.decline("it straddles several inputs of the concatenation");
    if (!sameQuantization(module[part], module[box->source])) return site.decline("the concatenation requantises");
    if (!isSteady(module, part)) return site.decline("it reads a variable, which may change in between");

    const bool goes = box->size == module[part].shape && !obstacleToSkipping(module, part, result);
    Change change = site.begin(goes ? "it gives back one input of the concatenation"
                                    : "it lies within one input of the concatenation");
    Builder builder(change, site.id);
    builder.finish(operationOf(OpKind::Slice, {part, builder.integers(box->begin), builder.integers(box->size)}));
    eraseIfUnread(change, join->instr, site.id);
    if (goes) skip(change, site.id, part, result);
    change.commit();
  }
};

}  // namespace

const Pass& bypassConcatenation() { return instanceOf<BypassConcatenation>(); }

}  // namespace passlens::passes
