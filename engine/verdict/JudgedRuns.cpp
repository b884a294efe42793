#include "engine/verdict/JudgedRuns.h"

#include <algorithm>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/session/LeastLowering.h"

namespace passlens::engine {
namespace {

using compare::Side;

RunOptions skippingUnsupported(RunOptions options) {
  options.skipUnsupported = true;
  return options;
}

}  // namespace

MatchedRunner::MatchedRunner(Side planned, Side side, std::size_t callCount)
    : planned_(std::move(planned)),
      side_(std::move(side)),
      session_(side_.model, skippingUnsupported(side_.run),
               {.runsOnce = callCount == 1 && usesHostMemory(side_.run.backend)}) {}

CallResult MatchedRunner::run(const Call& call, std::span<const Tensor> inputs, const std::stop_token& stop) {
  const auto sides = compare::sidesAt(planned_, side_, call.entry);
  if (!sides) invalid("it has no such signature");
  const auto& [planned, side] = *sides;
  const OutputValues outputs =
      session_.run(side.run.entry, compare::inputsFor(side, planned, inputs), call.resetsState, stop);
  CallResult result{compare::inOrderOf(planned, side, outputs)};
  if (std::ranges::count(result.outputs, false, &std::optional<Tensor>::has_value) > 0) {
    const std::vector<Diagnostic> unsupported = findUnsupported(session_.lowered(), side.run.entry);
    result.whyMissing = unsupported.empty() ? "one side lacks it" : unsupported.front().message;
  }
  return result;
}

CallResult MatchedRunner::attempt(const Call& call, std::span<const Tensor> inputs, const std::stop_token& stop) try {
  return run(call, inputs, stop);
} catch (const Cancelled&) {
  throw;
} catch (const Error& error) {
  return {.whyMissing = error.what(), .hasFailed = true};
}

void noteUnmatched(const Side& planned, const Side& other, const CallPlan& plan,
                   const std::array<std::string_view, 2>& names, OutputJudge& judge) {
  const std::array whole{&planned, &other};
  for (std::size_t own = 0; own < 2; ++own) {
    const Side& first = *whole[own];
    for (const ModuleId entry :
         plan.scope.coversEverySignature ? entriesOf(first.model) : std::vector{first.run.entry}) {
      const auto sides = compare::sidesAt(first, *whole[1 - own], entry);
      if (!sides) {
        judge.noteDifference(
            fmt::format("only {} has the signature {}", names[own], quote(signatureOf(first.model, entry))),
            planned.run.entry);
        continue;
      }
      const Module& module = (*sides)[0].entry();
      const auto matches = compare::matchOutputs((*sides)[1], (*sides)[0]);
      const auto lone = std::ranges::find(matches, false, &std::optional<std::size_t>::has_value);
      if (lone == matches.end()) continue;
      const OutputId output = module.outputs()[lone - matches.begin()];
      judge.noteDifference(
          fmt::format("only {} has {}, which is {}", names[own], describe(module, output), specText(module[output])),
          (*sides)[own].run.entry);
    }
  }
}

void judgeRuns(const std::array<Side, 2>& sides, std::size_t reference, const CallPlan& plan, OutputJudge& judge,
               const std::stop_token& stop) {
  MatchedRunner expected(sides[0], sides[reference], plan.calls.size());
  MatchedRunner found(sides[0], sides[1 - reference], plan.calls.size());
  for (const Call& call : plan.calls) {
    const InputSet inputs = plan.load(call);
    const auto run = &call == &plan.calls.front() ? &MatchedRunner::run : &MatchedRunner::attempt;
    const CallResult wanted = (expected.*run)(call, inputs.tensors, stop);
    judge.add(call, inputs.name, wanted, (found.*run)(call, inputs.tensors, stop));
  }
}

}  // namespace passlens::engine
