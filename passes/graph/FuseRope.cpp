// x * cos + Concatenation(-upper half of x, lower half of x) * sin becomes RoPE.
#include "passes/graph/Geometry.h"
#include "passes/graph/Pattern.h"

namespace passlens::passes {
namespace {

Pattern rope() {
  using namespace pattern;
  const Pattern turned = op(OpKind::Concatenation, {op(OpKind::Neg, {value("upper")}), value("lower")});
  return value("left") * value("right") + turned.named("turned") * value("sin");
}

/// Only the slices tell which factor is x and which the table.
std::pair<ObjectId, ObjectId> inputAndCosines(const Match& match) {
  const std::optional<Box> lower = boxOf(match.module, match["lower"]);
  if (lower && lower->source == match["right"]) return {match["right"], match["left"]};
  return {match["left"], match["right"]};
}

class FuseRope final : public PatternPass {
public:
  FuseRope()
      : PatternPass({"fuse-rope", "Turns a rotary position embedding that pairs halves into .circle's RoPE.",
                     Exactness::WithinRounding},
                    "these operators spell out a rotary position embedding", rope()) {}

  std::optional<std::string> obstacle(const Match& match) const override {
    const auto [input, cosines] = inputAndCosines(match);
    const Object& x = match.module[input];
    if (x.rank() != 4 || !x.isStatic()) return "RoPE takes four static axes";
    const auto isHalf = [&, source = input](const char* name, std::int64_t first) {
      const std::optional<Box> box = boxOf(match.module, match[name]);
      return box && box->source == source && box->begin == Shape{0, 0, 0, first} &&
             2 * elementCount(box->size) == x.count() && 2 * box->size[3] == x.shape[3];
    };
    if (!isHalf("lower", 0) || !isHalf("upper", x.shape[3] / 2) || match.object("turned").shape != x.shape)
      return "it does not swap the two halves of the last axis of its input";
    for (const Object* table : {&match.module[cosines], &match.object("sin")}) {
      if (!table->isStatic() || table->rank() == 0 || table->shape.back() != x.shape[3] || !broadcastsInto(*table, x))
        return "a table does not fit the input";
    }
    return std::nullopt;
  }

  std::optional<std::string> obstacleToSaving(const Match& match, const PassContext& context) const override {
    if (auto found = needsCircle(OpKind::RoPE, context)) return found;
    const Shape onePosition{1, 1, 1, match.result().shape[3]};
    if (match.object("sin").shape == onePosition && match.module[inputAndCosines(match).second].shape == onePosition)
      return std::nullopt;
    return "ONE's runtimes read the tables as one position, of shape " + shapeText(onePosition);
  }

  Operation replacement(const Match& match, Builder& /*builder*/) const override {
    const auto [input, cosines] = inputAndCosines(match);
    return operationOf(OpKind::RoPE, {input, match["sin"], cosines});
  }
};

}  // namespace

const Pass& fuseRope() { return instanceOf<FuseRope>(); }

}  // namespace passlens::passes
