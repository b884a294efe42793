// GatherND(x, indices) becomes a Gather of rows of x, with one flat index for each. Constant indices that name a run of
// neighbouring rows need only a Slice, and those that name all rows in order only a Reshape.
#include <algorithm>

#include "core/support/Error.h"
#include "passes/fitting/LowRankMoves.h"

namespace passlens::passes {
namespace {

constexpr auto kGatherNdParameters = std::to_array<PassParameter>(
    {{"only_runs", PassParameter::Type::Flag, "false", "Replace only those that become a Reshape or a Slice."}});

/// Nothing if a coordinate lies outside the grid.
std::optional<Shape> flatIndices(const Shape& coordinates, const Shape& grid) {
  Shape flat(coordinates.size() / grid.size());
  for (std::size_t i = 0; i < coordinates.size(); ++i) {
    const std::int64_t extent = grid[i % grid.size()];
    if (coordinates[i] < 0 || coordinates[i] >= extent) return std::nullopt;
    flat[i / grid.size()] = flat[i / grid.size()] * extent + coordinates[i];
  }
  return flat;
}

/// The same arithmetic in operators, for int32 coordinates that are computed at run time.
ObjectId emitFlatIndices(Builder& builder, ObjectId coordinates, const Shape& grid) {
  const Shape table{builder.module()[coordinates].count() / std::ssize(grid), std::ssize(grid)};
  const Shape list{table[0]};
  ObjectId flat;
  for (std::int64_t axis = 0; axis < table[1]; ++axis) {
    const ObjectId column = builder.reshape(emitSlice(builder, coordinates, table, 1, axis, 1), list);
    if (flat) flat = builder.emitLike(flat, operationOf(OpKind::Mul, {flat, builder.integers({grid[axis]})}), list);
    flat = flat ? builder.emitLike(flat, operationOf(OpKind::Add, {flat, column}), list) : column;
  }
  return flat;
}

class ReplaceGatherNd final : public OperationPass {
public:
  ReplaceGatherNd()
      : OperationPass({"replace-gather-nd", "Turns a GatherND into a Reshape, a Slice or a Gather.", Exactness::Exact,
                       kGatherNdParameters},
                      {OpKind::GatherND}) {}

  void callback(const Site<Instr>& site, const Operation& gather) const override {
    const Module& module = site.module;
    if (const auto obstacle = obstacleToReshaping(module, gather)) return site.decline(*obstacle);
    const Object& data = module[gather.input(0)];
    const Object& indices = module[gather.input(1)];
    if (indices.rank() == 0 || indices.shape.back() > data.rank()) return;
    const Shape grid(data.shape.begin(), data.shape.begin() + indices.shape.back());
    const Shape rows{elementCount(grid), data.count() / elementCount(grid)};
    const std::int64_t count = indices.count() / std::ssize(grid);

    const std::optional<Shape> coordinates = constantIntegers(module, gather.input(1));
    const std::optional<Shape> flat = coordinates ? flatIndices(*coordinates, grid) : std::nullopt;
    if (coordinates && !flat) return site.decline("an index is out of range");
    const bool isRun =
        flat && std::ranges::adjacent_find(*flat, [](auto a, auto b) { return a + 1 != b; }) == flat->end();
    if (!isRun && site.context.arguments.flag("only_runs"))
      return site.decline("its indices are no constant run of neighbouring rows, so it would need a Gather");
    if (!flat && indices.type != ElementType::Int32)
      return site.decline("its indices are computed, and are not int32; run int64-to-int32 first");
    if (rows[0] > INT32_MAX) return site.decline("a flat index would not fit 32 bits");

    Change change = site.begin(!isRun             ? "one flat index can stand for each list of coordinates"
                               : count == rows[0] ? "the indices name every element in order"
                                                  : "the indices name a run of neighbouring elements");
    Builder builder(change, site.id);
    if (isRun) {
      builder.finishWith({emitSlice(builder, gather.input(0), rows, 0, flat->front(), count)});
    } else {
      const ObjectId list = flat ? builder.integers(*flat) : emitFlatIndices(builder, gather.input(1), grid);
      const ObjectId table = builder.reshape(gather.input(0), rows);
      builder.finishWith(
          {builder.emitLike(gather.outputs[0], operationOf(OpKind::Gather, {table, list}), {count, rows[1]})});
    }
    change.commit();
  }
};

}  // namespace

const Pass& replaceGatherNd() { return instanceOf<ReplaceGatherNd>(); }

}  // namespace passlens::passes
