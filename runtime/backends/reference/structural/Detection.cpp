// Non-max suppression, alone and as part of the detection post-processing.
#include <cmath>
#include <queue>

#include "core/support/Error.h"
#include "runtime/backends/reference/LoopParameters.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/structural/Signature.h"
#include "runtime/backends/reference/structural/StructuralKernels.h"

namespace passlens::runtime::reference::structural {
namespace {

using loops::Box;

Box upright(const Box& box) {
  return {std::min(box.top, box.bottom), std::min(box.left, box.right), std::max(box.top, box.bottom),
          std::max(box.left, box.right)};
}

void clearOutputs(const OpCall& call) {
  for (const TensorRef& output : call.outputs) std::ranges::fill(output.bytes, std::byte{0});
}

struct Candidate {
  std::int32_t box;
  float score;
  std::int32_t comparedWith = 0;  ///< How many of the selected boxes have lowered its score.

  bool operator<(const Candidate& other) const { return score < other.score; }
};

void suppress(const OpCall& call, RunContext& context) {
  const bool soft = call.kind == OpKind::NonMaxSuppressionV5;
  const Box* boxes = call.input(0).data<Box>();
  const float overlapThreshold = *call.input(3).data<float>();
  const float scoreThreshold = *call.input(4).data<float>();
  const float sigma = soft ? *call.input(5).data<float>() : 0;
  clearOutputs(call);

  std::priority_queue<Candidate> queue;
  for (std::int32_t box = 0; box < call.input(1).count(); ++box) {
    if (const float score = call.input(1).data<float>()[box]; score > scoreThreshold) queue.push({box, score});
  }
  const std::int64_t most = std::min<std::int64_t>(call.output().count(), queue.size());
  auto* selected = call.output().data<std::int32_t>();
  std::int32_t& count = *call.outputs.back().data<std::int32_t>();
  while (count < most && !queue.empty()) {
    throwIfStopped(context.stopToken());
    Candidate next = queue.top();
    queue.pop();
    const float oldScore = next.score;
    bool dropped = false;
    for (std::int32_t i = count - 1; i >= next.comparedWith && !dropped && next.score > scoreThreshold; --i) {
      const float overlap = overlapOf(upright(boxes[next.box]), upright(boxes[selected[i]]));
      dropped = overlap >= overlapThreshold;
      if (sigma > 0) next.score *= std::exp(static_cast<float>(-0.5 / sigma) * overlap * overlap);
    }
    if (dropped) continue;
    next.comparedWith = count;
    if (next.score == oldScore) {
      if (soft) call.output(1).data<float>()[count] = next.score;
      selected[count++] = next.box;
    }
    // LiteRT queues a selected box again too, which decides the order of equal scores.
    if (next.score > scoreThreshold) queue.push(next);
  }
}

bool takesRealValues(const OpCall& call) {
  return hasTypes(call, "a", "f") && std::ranges::all_of(call.inputs, [](const TensorRef& input) {
           return isFloat(input.type) || input.isQuantized();
         });
}

void postProcess(const OpCall& call, RunContext& context) {
  const loops::Detector detector = detectorOf(call);
  std::vector<Box> boxes(detector.anchors);
  std::vector<loops::Detection> room(detector.room());
  clearOutputs(call);
  loops::detect(detector, numeric::readReals(call.input(0)), numeric::readReals(call.input(1)),
                numeric::readReals(call.input(2)), boxes.data(), room.data(),
                {call.output(0).data<Box>(), call.output(1).data<float>(), call.output(2).data<float>(),
                 call.output(3).data<float>()},
                [&] { throwIfStopped(context.stopToken()); });
}

}  // namespace

void addDetection(KernelTable& table) {
  table.add(OpKind::NonMaxSuppressionV4, takes<"ffif", "j">, suppress);
  table.add(OpKind::NonMaxSuppressionV5, takes<"ffif", "jfj">, suppress);
  table.add(OpKind::DetectionPostProcess, takesRealValues, postProcess);
}

}  // namespace passlens::runtime::reference::structural
