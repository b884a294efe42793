// BroadcastTo(x) becomes Tile(x). GPUs tile only floats, so other types use a Gather of index 0 again and again.
// For runtimes that have neither, it becomes Concatenation(x, x, ...).
#include "passes/fitting/LowRankMoves.h"

namespace passlens::passes {
namespace {

constexpr auto kBroadcastParameters = std::to_array<PassParameter>(
    {{"concatenate", PassParameter::Type::Flag, "false", "Use Concatenation in place of Tile and Gather."}});

/// TFLite Micro's limit.
constexpr std::int64_t kMostConcatenated = 10;

ObjectId emitConcatenatedCopies(Builder& builder, ObjectId source, std::int64_t axis, std::int64_t copies) {
  std::vector<ObjectId> parts(copies > kMostConcatenated ? copies % 2 : copies, source);
  if (copies > kMostConcatenated)
    parts.insert(parts.end(), 2, emitConcatenatedCopies(builder, source, axis, copies / 2));
  Shape shape = builder.module()[source].shape;
  shape[axis] = copies;
  return builder.emitLike(source, operationOf(OpKind::Concatenation, parts, {{"axis", axis}}), shape);
}

ObjectId emitGatheredCopies(Builder& builder, ObjectId source, std::int64_t axis, std::int64_t copies) {
  Shape shape = builder.module()[source].shape;
  shape[axis] = copies;
  return builder.emitLike(
      source, operationOf(OpKind::Gather, {source, builder.integers(Shape(copies, 0))}, {{"axis", axis}}), shape);
}

class ReplaceBroadcasts final : public OperationPass {
public:
  ReplaceBroadcasts()
      : OperationPass({"replace-broadcasts", "Turns a BroadcastTo into a Tile, Gathers or Concatenations.",
                       Exactness::Exact, kBroadcastParameters},
                      {OpKind::BroadcastTo}) {}

  void callback(const Site<Instr>& site, const Operation& broadcast) const override {
    const Module& module = site.module;
    if (const auto obstacle = obstacleToReshaping(module, broadcast)) return site.decline(*obstacle);
    const Object& result = module[broadcast.outputs[0]];
    if (!sameQuantization(module[broadcast.input(0)], result))
      return site.decline("its result is quantised differently from its input");
    const Shape from = paddedToRank(module[broadcast.input(0)].shape, result.shape.size());
    Shape copies;
    for (int axis = 0; axis < result.rank(); ++axis) copies.push_back(result.shape[axis] / from[axis]);
    const bool concatenates = site.context.arguments.flag("concatenate");

    Change change = site.begin("a broadcast only repeats its input");
    Builder builder(change, site.id);
    ObjectId value = builder.reshape(broadcast.input(0), from);
    if (!concatenates && result.type == ElementType::Float32 && from != result.shape) {
      value = builder.emit(OpKind::Tile, {value, builder.integers(copies)}, result.shape);
    } else {
      for (int axis = result.rank() - 1; axis >= 0; --axis) {
        if (copies[axis] > 1)
          value = (concatenates ? emitConcatenatedCopies : emitGatheredCopies)(builder, value, axis, copies[axis]);
      }
    }
    builder.finishWith({value});
    change.commit();
  }
};

}  // namespace

const Pass& replaceBroadcasts() { return instanceOf<ReplaceBroadcasts>(); }

}  // namespace passlens::passes
