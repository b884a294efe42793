#include "engine/compare/CompareRequest.h"

#include <algorithm>

#include "core/ir/Naming.h"
#include "engine/sequence/SequencePlan.h"

namespace passlens::engine::compare {
namespace {

void noteRandomInputs(const CompareRequest& request, const Scope& scope, Comparison& result) {
  const Module& entry = request.a.entry();
  const std::size_t open = std::ranges::count(scope.isGiven, false);
  if (open == 0) return;
  if (!request.dump.empty()) {
    result.notices.emplace_back("inputs that the dump lacks are random; give those that it was made with");
  } else if (open < entry.inputs().size()) {
    for (std::size_t i = 0; i < entry.inputs().size(); ++i) {
      if (!scope.isGiven[i])
        result.notices.push_back(describe(entry, entry.inputs()[i]) + " is not given, so it is random");
    }
  } else if (result.outputsDiffer &&
             std::ranges::any_of(result.tensors, [](const auto& tensor) { return tensor.step.has_value(); })) {
    result.notices.emplace_back("the inputs are random; only real ones tell whether the quantised ranges suit");
  }
}

}  // namespace

CallPlan CompareRequest::plan() const {
  return b || elsewhere ? planOf(a, b.value_or(a), inputs) : planOf(a, dump, inputs);
}

CompareReport runComparison(CompareRequest request, const std::stop_token& stop, const Progress& progress) {
  if (const ModuleId first = firstEntryOf(request.a.model, request.inputs.sequence, request.a.run.entry);
      first != request.a.run.entry) {
    request.a.run.entry = first;
    request.inputs.sources.assign(request.a.entry().inputs().size(), {});
    if (request.b) request.b = alignedSide(request.a, *request.b);
  }
  const CallPlan plan = request.plan();
  Comparison result = request.elsewhere ? request.elsewhere(request.a, plan, request.criterion, stop)
                      : request.b       ? compareSides(request.a, *request.b, plan, request.criterion, stop, progress)
                                  : compareWithDump(request.a, request.dump, plan, request.criterion, stop, progress);
  noteRandomInputs(request, plan.scope, result);
  request.a.run.entry = result.entries[0];
  if (request.b) request.b->run.entry = result.entries[1];
  return {std::move(request), std::move(result)};
}

}  // namespace passlens::engine::compare
