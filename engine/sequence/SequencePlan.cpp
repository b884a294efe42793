#include "engine/sequence/SequencePlan.h"

#include <mutex>
#include <utility>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/sequence/Generator.h"
#include "runtime/executor/CarriedState.h"

namespace passlens::engine {
namespace {

/// Runs the leading model up to a step, to learn that step's inputs.
class SequenceLeader {
public:
  SequenceLeader(Model model, RunOptions options, CallPlan plain)
      : model_(std::move(model)), options_(std::move(options)), plain_(std::move(plain)) {
    const Scope& scope = plain_.scope;
    options_.carry = true;
    options_.watch.clear();
    if (!scope.sequence.prompt.empty()) generator_.emplace(model_, scope.sequence);
    for (std::size_t step = 0; step < (generator_ ? generator_->steps().size() : scope.stateSteps); ++step) {
      const ModuleId entry = generator_ ? generator_->steps()[step].signature.entry : scope.entry;
      calls_.push_back({entry, 0, {scope.seed, step}, step == 0, step});
    }
  }

  const std::vector<Call>& calls() const { return calls_; }

  InputSet load(std::size_t step) {
    const std::scoped_lock lock(mutex_);
    if (step == 0) return freshInputsOf(0);
    if (!session_) session_.emplace(model_, options_);
    // A run that fails leaves its state half written, so the count is put back only at the end.
    const std::size_t taken = std::exchange(taken_, 0);
    for (std::size_t next = taken > step ? 0 : taken; next < step; ++next) {
      const OutputValues outputs = session_->run(calls_[next].entry, freshInputsOf(next).tensors, next == 0, {});
      if (generator_) generator_->take(next, outputs);
    }
    taken_ = step;
    InputSet set = freshInputsOf(step);
    set.tensors = withCarriedValues(*session_, calls_[step].entry, std::move(set.tensors));
    return set;
  }

private:
  InputSet freshInputsOf(std::size_t step) const {
    return generator_ ? InputSet{"", generator_->inputsOf(step)} : plain_.load(calls_[step]);
  }

  Model model_;
  RunOptions options_;
  CallPlan plain_;
  std::optional<Generator> generator_;
  std::vector<Call> calls_;
  std::mutex mutex_;
  std::optional<Session> session_;
  std::size_t taken_ = 0;  ///< The steps that the session's state has seen.
};

}  // namespace

void requireSomethingToCarry(const Model& model, ModuleId entry) {
  require(!runtime::carriedPortsOf(model, entry).empty(),
          "there is nothing to carry, since no output has the name of an input; edit can rename them");
}

void startCarriedAtZero(const Model& model, ModuleId entry, std::span<InputSource> sources) {
  requireSomethingToCarry(model, entry);
  for (const runtime::CarriedPort& port : runtime::carriedPortsOf(model, entry)) {
    if (port.input && !sources[*port.input].isGiven()) sources[*port.input].fill = 0;
  }
}

ModuleId firstEntryOf(const Model& model, const Sequence& sequence, ModuleId chosen) {
  return sequence.prompt.empty() ? chosen : Generator(model, sequence).steps()[0].signature.entry;
}

CallPlan planSequence(const Model& model, const RunOptions& options, const CallPlan& plain) {
  require(plain.scope.inputSets == 1, "a sequence starts from one set of inputs, but {} are given",
          plain.scope.inputSets);
  const auto leader = std::make_shared<SequenceLeader>(model, options, plain);
  Scope scope = plain.scope;
  require(leader->calls().front().entry == scope.entry, "the prompt does not start in the signature that is chosen");
  scope.coversEverySignature = false;
  if (!scope.sequence.prompt.empty()) scope.isGiven.assign(model[scope.entry].inputs().size(), true);
  return {scope, leader->calls(), [leader](const Call& call) { return leader->load(call.step); }};
}

std::string stepText(const Model& model, const Sequence& sequence, std::size_t step) {
  if (sequence.prompt.empty()) return fmt::format("step {}", step + 1);
  const TokenStep found = Generator(model, sequence).steps()[step];
  return fmt::format("step {} ({} at position {})", step + 1, quote(signatureOf(model, found.signature.entry)),
                     found.position);
}

}  // namespace passlens::engine
