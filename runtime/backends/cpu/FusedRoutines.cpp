#include "runtime/backends/cpu/FusedRoutines.h"

#include "core/support/Error.h"
#include "runtime/backends/cpu/AttentionStrips.h"
#include "runtime/backends/cpu/InstructionSets.h"
#include "runtime/backends/cpu/Quantized.h"
#include "runtime/backends/cpu/Strips.h"
#include "runtime/backends/cpu/Tuners.h"

namespace passlens::runtime::cpu {
namespace {

std::optional<std::string> obstacleToAdding(const OpCall& product, const OpCall& sum) {
  if (sum.kind != OpKind::Add || (product.kind != OpKind::Conv2D && product.kind != OpKind::FullyConnected))
    return "only a Conv2D or a FullyConnected can add as it stores";
  if (!isFloat32(product.input(1)) || !isFloat32(product.output()) || !isFloat32(sum.output()))
    return "only float32 products can add as they store";
  if (product.activation != Activation::None) return "the product's own activation comes before the sum";
  const auto isWhole = [&](const TensorRef& input) { return input.count() == sum.output().count(); };
  if (!std::ranges::all_of(sum.inputs, isWhole)) return "the sum broadcasts an operand";
  return std::nullopt;
}

class StripRules final : public FusionRules {
public:
  bool isElementwise(OpKind kind) const override { return cpu::isElementwise(kind); }

  std::optional<std::string> obstacleToAdding(const OpCall& product, const OpCall& sum) const override {
    return cpu::obstacleToAdding(product, sum);
  }

  bool runsInStrips(const OpCall& call) const override {
    constexpr std::int64_t kLeastRows = 8;
    Trial trial(defaultInstructionSet());
    const std::unique_ptr<TunedKernel> kernel = TunedKernel::make(call, trial.machine());
    return kernel && kernel->routine().byRows && kernel->routine().byRows->rows >= kLeastRows;
  }

  bool readsInOrder(const OpCall& call, std::size_t slot) const override { return Reach::of(call, slot).has_value(); }

  bool streamsWeights(const OpCall& call) const override {
    const TensorRef& weights = call.input(1);
    return call.kind == OpKind::FullyConnected && isFloat32(call.input(0)) && !isFloat(weights.type) &&
           call.input(0).count() / weights.dim(-1) >= 2 * kLeastStreamedRows;
  }

  bool attendsInPlace(const Module& module, std::span<const InstrId> members) const override {
    const std::optional<std::vector<FusedCall>> calls = fusedCallsOf(module, members);
    return calls && fuseAttention(*calls, Trial(defaultInstructionSet()).machine());
  }
};

/// The slot in which the next call reads a call's result, if nothing else does.
std::optional<std::size_t> slotOfOnlyReader(std::span<const FusedCall> calls, std::size_t index) {
  if (index + 1 == calls.size()) return std::nullopt;
  std::size_t reads = 0;
  for (const FusedCall& reader : calls) reads += std::ranges::count(reader.sources, index);
  const auto& sources = calls[index + 1].sources;
  const auto found = std::ranges::find(sources, index);
  return reads == 1 && found != sources.end() ? std::optional(found - sources.begin()) : std::nullopt;
}

/// Whether they are second(first(x), x), as the Logistic and the Mul of a SiLU are.
bool areFunctionOfOneValue(const FusedCall& first, const FusedCall& second, std::size_t slot) {
  if (!isElementwise(first.call.kind) || !isElementwise(second.call.kind) || first.call.inputs.size() != 1 ||
      second.call.inputs.size() != 2)
    return false;
  if (first.sources[0] || second.sources[1 - slot]) return first.sources[0] == second.sources[1 - slot];
  const std::byte* address = addressOf(first.call.input(0));
  return address && address == addressOf(second.call.input(1 - slot));
}

void takeOverSum(FusedCall& product, const FusedCall& sum, std::size_t otherSlot) {
  product.call.inputs.resize(kAddendSlot);
  product.sources.resize(kAddendSlot);
  product.call.inputs.push_back(sum.call.inputs[otherSlot]);
  product.sources.push_back(sum.sources[otherSlot]);
  product.call.activation = sum.call.activation;
  product.call.outputs[0].bytes = sum.call.output().bytes;
}

class FusedRoutines final : public FusedKernel {
public:
  explicit FusedRoutines(std::vector<FusedCall> calls) : calls_(std::move(calls)) {}

  bool prepare(Machine machine) {
    std::vector<std::optional<Routine>> tables(calls_.size());
    const Machine alone{machine.simd, alone_, machine.weights, machine.isTrial};
    for (std::size_t index = 0; index < calls_.size(); ++index) {
      callOfLink_.push_back(index);
      const std::optional<std::size_t> slot = slotOfOnlyReader(calls_, index);
      if (!slot) continue;
      FusedCall& first = calls_[index];
      const FusedCall& second = calls_[index + 1];
      if (!obstacleToAdding(first.call, second.call)) {
        takeOverSum(first, second, 1 - *slot);
        ++index;
      } else if (areFunctionOfOneValue(first, second, *slot)) {
        tables[index] = tuneAsOneTable(first.call, second.call, *slot, calls_.size() > 2 ? alone : machine);
        index += tables[index].has_value();
      }
    }
    // Within a strip, no routine may share its work out again.
    const bool inStrips = callOfLink_.size() > 1;
    for (std::size_t index = 0; index < calls_.size(); ++index) {
      const OpCall& call = calls_[index].call;
      kernels_.push_back(tables[index] ? std::make_unique<TunedKernel>(*tables[index], call, machine)
                                       : TunedKernel::make(call, inStrips ? alone : machine));
      if (!kernels_.back()) return false;
      std::string& description = kernels_.back()->routine().description;
      if (callOfLink_[linkOf(index)] != index) {
        description = tables[index - 1] ? "part of the table before it" : "added as the product stores";
      } else if (inStrips) {
        description += " in strips";
      }
    }
    return !inStrips || planStrips(machine);
  }

  std::size_t scratchBytes() const override { return strips_ ? strips_->scratchBytes() : kernels_[0]->scratchBytes(); }

  void run(std::byte* scratch, const std::stop_token& stop, std::span<double> weights) override {
    std::byte* output = addressOf(calls_.back().call.output());
    std::vector<double> seconds(weights.empty() ? 0 : callOfLink_.size(), 1e-12);
    if (strips_) {
      strips_->run(output, scratch, {&stop}, seconds);
    } else {
      kernels_[0]->routine().run({kernels_[0]->inputsOf(calls_[0].call), output, scratch, {&stop}});
    }
    throwIfStopped(stop);
    for (std::size_t link = 0; link < seconds.size(); ++link) weights[callOfLink_[link]] = seconds[link];
  }

  const Kernel& kernelOf(std::size_t call) const override { return *kernels_[call]; }

private:
  std::size_t linkOf(std::size_t call) const {
    return std::ranges::upper_bound(callOfLink_, call) - callOfLink_.begin() - 1;
  }

  bool planStrips(Machine machine) {
    std::vector<Link> links;
    for (const std::size_t index : callOfLink_) {
      const auto& [call, sources] = calls_[index];
      const std::optional<RowWork>& work = kernels_[index]->routine().byRows;
      if (!work || call.inputs.size() > StripRunner::kMostInputs) return false;
      const std::span<std::byte* const> inputs = kernels_[index]->inputsOf(call);
      Link& link = links.emplace_back(Link{*work, bytesIn(call.output()) / work->rows, {inputs.begin(), inputs.end()}});
      for (std::size_t slot = 0; slot < sources.size(); ++slot) {
        if (!sources[slot]) continue;
        const std::optional<Reach> reach = Reach::of(call, slot);
        if (!reach) return false;
        const bool liesAlike = isElementwise(call.kind) && isFloat32(call.input(slot)) && isFloat32(call.output()) &&
                               call.input(slot).count() == call.output().count();
        link.sources.push_back({slot, linkOf(*sources[slot]), *reach, liesAlike});
      }
    }
    if (!machine.isTrial) strips_.emplace(machine.pool, std::move(links));
    return true;
  }

  std::vector<FusedCall> calls_;
  std::vector<std::size_t> callOfLink_;  ///< All but those that the call before them took over.
  ThreadPool alone_{1};
  std::vector<std::unique_ptr<TunedKernel>> kernels_;
  std::optional<StripRunner> strips_;
};

}  // namespace

const FusionRules& stripRules() {
  static const StripRules kRules;
  return kRules;
}

std::unique_ptr<FusedKernel> fuseRoutines(std::vector<FusedCall> calls, Machine machine) {
  if (std::unique_ptr<FusedKernel> attention = fuseAttention(calls, machine)) return attention;
  auto fused = std::make_unique<FusedRoutines>(std::move(calls));
  return fused->prepare(machine) ? std::move(fused) : nullptr;
}

}  // namespace passlens::runtime::cpu
