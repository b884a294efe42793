#include "engine/quantize/TargetTrial.h"

#include "engine/target/Runner.h"

namespace passlens::engine::quantize {

KernelSet kernelSetOf(const Target& target) {
  // clang-format off
  switch (target.family) {
    case TargetFamily::LitertGpu: return KernelSet::LitertGpu;
    case TargetFamily::Cpp: case TargetFamily::Micro: return KernelSet::Micro;
    case TargetFamily::EthosU: return KernelSet::EthosU;
    case TargetFamily::Onert: return KernelSet::Onert;
    default: return KernelSet::Litert;
  }
  // clang-format on
}

TargetTrial tryOnTarget(const Workshop& workshop, const Candidate& candidate, const Target& target,
                        const std::stop_token& stop) {
  const Dataset& dataset = workshop.dataset();
  TargetTrial trial{askTarget(candidate.model, target, dataset.heldBack.front().entry,
                              workshop.heldBackInput(candidate.model, 0), stop)};
  if (!trial.report.runs || !target.computesValues()) return trial;
  RunnerJob job{trial.report.model};
  for (std::size_t index = 0; index < dataset.heldBack.size(); ++index)
    job.calls.push_back(
        {dataset.heldBack[index].entry, workshop.heldBackInput(candidate.model, index), !dataset.carriesState});
  const RunnerReply reply = askRunner(target, {&job, 1}, stop).replies.front();
  if (reply.end == RunnerReply::End::Done) {
    trial.outputs = workshop.judge(reply.outputs);
  } else {
    trial.report.runs = false;
    trial.report.failure = reply.failure;
  }
  return trial;
}

}  // namespace passlens::engine::quantize
