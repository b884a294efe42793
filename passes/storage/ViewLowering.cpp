// y = Transpose(x) becomes y <- v, where v is a strided view of x's bag, and so do the slices. y = Reshape(x) becomes a
// Shuffle that keeps the order.
#include <algorithm>

#include "core/ops/shapes/Views.h"
#include "passes/graph/Geometry.h"
#include "passes/storage/SettledShapes.h"
#include "passes/storage/ShuffleMoves.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

constexpr std::array kSelections{OpKind::Transpose, OpKind::Slice,  OpKind::StridedSlice,
                                 OpKind::Split,     OpKind::SplitV, OpKind::Unpack};

/// Whether a move writes the bag, perhaps with reshapes in between.
bool followsMove(const Module& module, BagId bag) {
  for (std::vector<InstrId> writers = updaters(module, bag); writers.size() == 1 && module.position(writers[0]);) {
    const auto* shuffle = safe_cast<Shuffle>(&module[writers[0]]);
    if (!shuffle || !stretchOf(*shuffle)) return !isa<Eval>(module[writers[0]]);
    writers = updaters(module, shuffle->from);
  }
  return false;
}

/// Whether only a move reads the object, perhaps with reshapes in between.
bool precedesMove(const Module& module, ObjectId object) {
  for (std::vector<EntityRef> users = consumers(module, object); users.size() == 1;) {
    const std::optional<Operation> next = matchOperation(module, parent(module, users[0]));
    if (!next || !module.position(parent(module, users[0]))) return false;
    if (std::ranges::count(kReshapes, next->kind) == 0) return std::ranges::count(kSelections, next->kind) > 0;
    users = consumers(module, next->outputs[0]);
  }
  return false;
}

bool isBetterAsKernel(const Module& module, const Operation& operation, const shapes::View& view) {
  const Object& result = module[operation.outputs[0]];
  const Shuffle::Move move{view.shape, {}, {view.layout}};
  return operation.outputs.size() == 1 && move.from.contiguousOffset(move.extents) < 0 &&
         isWorthThreads(move, result.type) && !precedesMove(module, operation.outputs[0]) &&
         !followsMove(module, module[operation.input(shapes::viewedSlot(operation.kind))].bag);
}

void dropParameters(Editor& editor, Operation operation) {
  std::erase(operation.inputs, operation.input(shapes::viewedSlot(operation.kind)));
  dropUnused(editor, operation.inputs);
}

void lowerReshape(const Site<Instr>& site, const Operation& reshape, const Object& source) {
  Change change = site.begin(fmt::format("{} keeps the elements in their order", instrName(site.module, site.id)));
  setBody(change, site.id, reshaping(source, site.module[reshape.outputs[0]]));
  dropParameters(change, reshape);
  change.commit();
}

void lowerSelection(const Site<Instr>& site, const Operation& operation, const Object& source) {
  const Module& module = site.module;
  const OpCall call = callOf(module, operation);
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    if (slot != shapes::viewedSlot(call.kind) && !call.inputs[slot].constant)
      return site.decline("which elements it takes is not constant");
  }
  const std::vector<shapes::View> views = shapes::viewsOf(call);
  if (isBetterAsKernel(module, operation, views[0])) {
    return site.decline("there is no move to compose it with, and its kernel shares one this large among threads");
  }

  Change change = site.begin(fmt::format("{} only picks elements of its input by strides", instrName(module, site.id)));
  std::vector<Copy> copies;
  for (std::size_t slot = 0; slot < views.size(); ++slot) {
    Object view = module[operation.outputs[slot]];
    view.name.clear();
    view.bag = source.bag;
    view.layout = shifted({views[slot].layout}, view.shape, source.layout.contiguousOffset(source.shape));
    copies.push_back({change.add(std::move(view)), operation.outputs[slot]});
  }
  setBody(change, site.id, copies[0]);
  for (; copies.size() > 1; copies.pop_back()) change.insertAfter(site.id, change.add(Instr{copies.back()}));
  dropParameters(change, operation);
  change.commit();
}

void lowerView(const Site<Instr>& site, SettledShapes& settled) {
  const std::optional<Operation> reshape = matchOneOf(site, kReshapes);
  const std::optional<Operation> operation = reshape ? reshape : matchOneOf(site, kSelections);
  if (!operation) return;
  const ObjectId input = operation->input(shapes::viewedSlot(operation->kind));
  if (const auto obstacle = settled.obstacle(site.module, {&input, 1}, operation->outputs))
    return site.decline(*obstacle);
  const Object& source = site.module[input];
  if (source.layout.contiguousOffset(source.shape) < 0) return site.decline("its input is a strided view already");
  (reshape ? lowerReshape : lowerSelection)(site, *operation, source);
}

class ViewLowering final : public Pass {
public:
  ViewLowering()
      : Pass({"view-lowering",
              "Turns static reshapes into Shuffles, and transposes and slices into Copies of strided views.",
              Exactness::Exact}) {}

  void run(PassContext& context) const override {
    SettledShapes settled(context);
    forEachInstr(context, [&](const Site<Instr>& site) { lowerView(site, settled); });
  }
};

}  // namespace

const Pass& viewLowering() { return instanceOf<ViewLowering>(); }

}  // namespace passlens::passes
