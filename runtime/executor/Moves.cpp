#include "runtime/executor/Moves.h"

#include "core/ir/Casting.h"
#include "runtime/cpu/InstructionSets.h"
#include "runtime/cpu/Strides.h"

namespace passlens::runtime {
namespace {

/// Moves with the cpu back end's vector code. Empty for a layout that is a list of runs.
PlannedMove stridedMove(const Shuffle::Move& move, const std::byte* source, std::byte* target, std::size_t width) {
  const Layout::Strided dense{0, denseStrides(move.extents)};
  const auto* read = move.from.isDense() ? &dense : std::get_if<Layout::Strided>(&move.from.form);
  const auto* written = move.into.isDense() ? &dense : std::get_if<Layout::Strided>(&move.into.form);
  if (!read || !written || elementCount(move.extents) == 0) return {};
  return [copy = cpu::StridedCopy(move.extents, read->strides, written->strides, width),
          &simd = cpu::defaultInstructionSet(), from = source + read->offset * width,
          to = target + written->offset * width] {
    thread_local cpu::ThreadPool alone(1);
    thread_local cpu::WeightStore unused;
    copy({simd, alone, unused}, from, to);
  };
}

void moveElements(const Shuffle::Move& move, const std::byte* source, std::byte* target, std::size_t width) {
  if (const std::int64_t first = move.into.contiguousOffset(move.extents); first >= 0)
    return gather(move.from, move.extents, width, source, target + first * width);
  if (const std::int64_t first = move.from.contiguousOffset(move.extents); first >= 0)
    return scatter(move.into, move.extents, width, source + first * width, target);
  const Buffer dense(elementCount(move.extents) * width);
  gather(move.from, move.extents, width, source, dense.data());
  scatter(move.into, move.extents, width, dense.data(), target);
}

PlannedMove planMove(const Module& module, BagId from, BagId into, const Shuffle::Move& move, ModuleMemory& memory) {
  const std::size_t width = bytesOf(module[from].type);
  const std::byte* source = memory.memoryOf(from).data();
  std::byte* target = memory.memoryOf(into).data();
  // The tuned copy reads past the end of its source, for which constants have no slack.
  PlannedMove tuned = width <= 8 && !module[from].isConstant() ? stridedMove(move, source, target, width) : nullptr;
  if (tuned) return tuned;
  return [=] { moveElements(move, source, target, width); };
}

}  // namespace

std::vector<PlannedMove> planMoves(const Module& module, InstrId instr, ModuleMemory& memory) {
  if (const auto* shuffle = safe_cast<Shuffle>(&module[instr])) {
    std::vector<PlannedMove> moves;
    moves.reserve(shuffle->moves.size());
    for (const Shuffle::Move& move : shuffle->moves)
      moves.push_back(planMove(module, shuffle->from, shuffle->into, move, memory));
    return moves;
  }
  const Object& from = module[cast<Copy>(module[instr]).from];
  const Object& into = module[cast<Copy>(module[instr]).into];
  if (memory.isFixed(from.bag) && memory.isFixed(into.bag) && bytesOf(from.type) && from.shape == into.shape)
    return {planMove(module, from.bag, into.bag, {from.shape, into.layout, from.layout}, memory)};
  return {[&] { memory.write(into, memory.read(from)); }};
}

}  // namespace passlens::runtime
