#include "passes/quantize/Backpropagation.h"

#include <random>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "passes/quantize/Ranges.h"
#include "runtime/agreement/MagnitudeGroups.h"
#include "runtime/agreement/Tolerance.h"

namespace passlens::passes::quantize {
namespace {

/// The tensor of which this one is only another, static shape. None if there is none.
ObjectId reshapedFrom(const Module& module, ObjectId object) {
  const std::optional<Operation> source = matchOperation(module, producer(module, object));
  const bool reshapes =
      source && source->kind == OpKind::Reshape && module[object].isStatic() && !isOutput(module, module[object].bag);
  return reshapes ? source->input(0) : ObjectId{};
}

Tensor randomSigns(const Shape& shape, float magnitude, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  DraftTensor signs(shape);
  for (float& each : signs.elements()) each = random() & 1 ? magnitude : -magnitude;
  return std::move(signs).finish();
}

double meanSquareOf(const Tensor& tensor) {
  double sum = 0;
  for (const float value : tensor.as<float>()) sum += std::abs(value) < kHugeValue ? 1.0 * value * value : 0;
  return sum / std::max<std::int64_t>(tensor.count(), 1);
}

/// What flows backwards into one tensor. Integers have no gradient, only an influence: the squared error of the outputs
/// if they are as wrong as they are large.
struct Flow {
  std::optional<Tensor> gradient;
  double influence = 0;
};

class Backpropagation {
public:
  Backpropagation(const Model& model, Tape tape, std::uint64_t seed, Calculator& calculator, GradientVisitor& visitor)
      : model_(model), tape_(std::move(tape)), seed_(seed), calculator_(calculator), visitor_(visitor) {}

  std::optional<Tensor> valueOf(const Module& module, ObjectId object) const {
    if (!object) return std::nullopt;
    if (isConstant(module, object)) return constantValue(module, module[object]);
    if (const auto found = tape_.find({module.id(), object}); found != tape_.end()) return found->second;
    std::optional<Tensor> value = valueOf(module, reshapedFrom(module, object));
    if (value) value->shape = module[object].shape;
    return value;
  }

  /// From the flows into a module's outputs to those into its inputs.
  std::vector<Flow> throughModule(const Module& module, const std::vector<Flow>& intoOutputs, bool isEntry = false) {
    Flows flows;
    for (const OutputId output : isEntry ? module.outputs() : OutputList())
      addFlowIntoLogits(module, flows, wholeObjectOf(module, module[output].bag));
    for (std::size_t i = 0; i < std::min(intoOutputs.size(), module.outputs().size()); ++i)
      addFlow(module, flows, wholeObjectOf(module, module[module.outputs()[i]].bag), intoOutputs[i]);
    const std::vector<InstrId> program = module.program();
    for (auto instr = program.rbegin(); instr != program.rend(); ++instr) {
      throwIfStopped(calculator_.stop());
      if (const std::optional<Operation> operation = matchOperation(module, *instr))
        throughOperator(module, flows, *instr, *operation);
    }
    std::vector<Flow> intoInputs;
    for (const InputId input : module.inputs())
      intoInputs.push_back(takeFlow(module, flows, wholeObjectOf(module, module[input].bag)));
    return intoInputs;
  }

private:
  using Flows = std::map<ObjectId, Flow>;

  static bool holdsFloats(const std::optional<Tensor>& value) {
    return value && value->type == ElementType::Float32 && value->count() > 0;
  }

  double influenceOf(const Module& module, ObjectId object, const Flow& flow) const {
    if (!flow.gradient) return flow.influence;
    return meanSquareOf(*flow.gradient) * flow.gradient->count() * meanSquareOf(*valueOf(module, object));
  }

  void addFlow(const Module& module, Flows& flows, ObjectId object, Flow flow) {
    if (!object || isConstant(module, object)) return;
    const std::optional<Tensor> value = valueOf(module, object);
    Flow& sum = flows[object];
    if (!holdsFloats(value)) {
      sum.influence = std::max(sum.influence, flow.influence);
      return;
    }
    if (!flow.gradient || flow.gradient->count() != value->count()) {
      const double energy = meanSquareOf(*value) * value->count();
      if (flow.influence == 0 || energy == 0) return;
      flow.gradient = randomSigns(value->shape, std::sqrt(flow.influence / energy), ++seed_);
    }
    flow.gradient->shape = value->shape;
    sum.gradient =
        sum.gradient ? tensorOf(value->shape, elementsOf(*sum.gradient) + elementsOf(*flow.gradient)) : *flow.gradient;
  }

  /// A confident prediction has hardly any gradient, so a few samples may all say that nothing matters. Other inputs
  /// are less clear. The logits of an output therefore count a little by themselves.
  void addFlowIntoLogits(const Module& module, Flows& flows, ObjectId output) {
    constexpr float kErrorPerLogitVariance = 0.02F;
    std::optional<Operation> last = matchOperation(module, producer(module, output));
    while (last && last->kind == OpKind::Reshape) last = matchOperation(module, producer(module, last->input(0)));
    if (!last || (last->kind != OpKind::Softmax && last->kind != OpKind::Logistic)) return;
    if (const std::optional<Tensor> logits = valueOf(module, last->input(0)); holdsFloats(logits)) {
      const float magnitude = std::sqrt(kErrorPerLogitVariance / static_cast<float>(logits->count()));
      addFlow(module, flows, last->input(0), {randomSigns(logits->shape, magnitude, ++seed_)});
    }
  }

  /// All readers of the tensor have added their shares.
  Flow takeFlow(const Module& module, Flows& flows, ObjectId object) {
    Flow flow = std::move(flows[object]);
    flows.erase(object);
    const std::optional<Tensor> value = valueOf(module, object);
    if (!holdsFloats(value)) return flow;
    if (flow.gradient && !std::isfinite(elementsOf(*flow.gradient).square().sum())) {
      const auto elements = elementsOf(*flow.gradient);
      flow.gradient = tensorOf(value->shape, (elements.abs() < 1e15F).select(elements, 0));
    }
    visitor_.visitTensor({module.id(), object}, *value,
                         flow.gradient ? *flow.gradient : DraftTensor(value->shape).finish());
    return flow;
  }

  /// Nothing unless the tape has all its tensors, and the first result has floats.
  std::optional<OpCall> recordedCall(const Module& module, const Operation& operation) const {
    OpCall call{operation.kind, operation.attributes, operation.activation};
    for (const auto& [objects, tensors] :
         {std::pair(&operation.inputs, &call.inputs), std::pair(&operation.outputs, &call.outputs)}) {
      for (const ObjectId object : *objects) {
        const std::optional<Tensor> value = valueOf(module, object);
        if (object && (!value || value->count() == 0)) return std::nullopt;
        tensors->push_back(value ? TensorRef::constantOf(*value) : TensorRef{});
      }
    }
    const bool isFloat = call.output() && call.output().type == ElementType::Float32;
    return isFloat ? std::optional(std::move(call)) : std::nullopt;
  }

  void throughOperator(const Module& module, Flows& flows, InstrId instr, const Operation& operation) {
    std::vector<Flow> intoResults;
    Gradients ofResults;
    for (const ObjectId result : operation.outputs) {
      intoResults.push_back(takeFlow(module, flows, result));
      ofResults.push_back(intoResults.back().gradient);
    }
    if (operation.kind == OpKind::Shape || operation.kind == OpKind::Rank) return;

    std::vector<bool> wanted;
    wanted.reserve(operation.inputs.size());
    for (const ObjectId operand : operation.inputs)
      wanted.push_back(operand && !isConstant(module, operand) && module[operand].type == ElementType::Float32);
    const std::optional<OpCall> call = recordedCall(module, operation);
    const bool hasGradient = std::ranges::any_of(ofResults, &std::optional<Tensor>::has_value);
    std::optional<Gradients> exact;
    if (call && hasGradient && std::ranges::count(wanted, true) > 0)
      exact = operandGradients(*call, ofResults, wanted, calculator_);
    if (call && ofResults[0])
      visitor_.visitOperator({module.id(), instr}, *call, *ofResults[0], exact.value_or(Gradients()));

    std::optional<double> influence;
    const auto influenceOfResults = [&] {
      if (influence) return *influence;
      // What an operator stores is read again in a later run.
      influence = infoOf(operation.kind).category == OpCategory::State && intoResults.empty() ? 1 : 0;
      for (std::size_t slot = 0; slot < intoResults.size(); ++slot)
        *influence += influenceOf(module, operation.outputs[slot], intoResults[slot]);
      return *influence;
    };
    std::vector<Flow> intoOperands(operation.inputs.size());
    for (const ModuleId callee : calledModules(operation.attributes))
      throughCall(model_[callee], intoResults, influenceOfResults(), intoOperands);
    for (std::size_t slot = 0; slot < intoOperands.size(); ++slot) {
      const ObjectId operand = operation.inputs[slot];
      if (!operand || isConstant(module, operand)) continue;
      Flow& flow = intoOperands[slot];
      if (exact) flow.gradient = (*exact)[slot];
      if (!exact || !flow.gradient) flow.influence = influenceOfResults();
      addFlow(module, flows, operand, std::move(flow));
    }
  }

  /// The module's inputs are the operator's last operands. A loop's condition has other outputs than the operator.
  void throughCall(const Module& callee, std::vector<Flow> intoResults, double influence,
                   std::vector<Flow>& intoOperands) {
    const bool returnsResults = callee.outputs().size() == intoResults.size() && !intoResults.empty() &&
                                callee[callee.outputs()[0]].type != ElementType::Bool;
    if (!returnsResults) intoResults.assign(callee.outputs().size(), {std::nullopt, influence});
    const std::vector<Flow> intoInputs = throughModule(callee, intoResults);
    if (!returnsResults || intoInputs.size() > intoOperands.size()) return;
    for (std::size_t i = 0; i < intoInputs.size(); ++i) {
      if (intoInputs[i].gradient) intoOperands[intoOperands.size() - intoInputs.size() + i] = intoInputs[i];
    }
  }

  const Model& model_;
  Tape tape_;
  std::uint64_t seed_;
  Calculator& calculator_;
  GradientVisitor& visitor_;
};

}  // namespace

std::vector<Location> tensorsToRecord(const Model& model) {
  std::vector<Location> tensors;
  for (const Module& module : model.modules()) {
    for (const ObjectId id : module.all<Object>()) {
      const Object& object = module[id];
      if (object.bag && isNumeric(object.type) && !module[object.bag].isConstant() && !reshapedFrom(module, id))
        tensors.push_back({module.id(), id});
    }
  }
  return tensors;
}

void OutputEnergies::add(const Location& output, const Tensor& value) {
  const runtime::MagnitudeGroups groups(value);
  Energy& energy = energies_[output];
  energy.ofGroups.resize(std::max(energy.ofGroups.size(), groups.count()));
  ++energy.samples;
  for (std::int64_t i = 0; i < value.count(); ++i) {
    if (const double element = value.as<float>()[i]; std::isfinite(element))
      energy.ofGroups[groups.of(i)] += element * element;
  }
}

Tensor OutputEnergies::gradientFor(const Location& output, const Tensor& value, std::uint64_t seed) const {
  OutputEnergies own;
  if (!energies_.contains(output)) own.add(output, value);
  const Energy& energy = (own.energies_.empty() ? *this : own).energies_.at(output);
  const runtime::MagnitudeGroups groups(value);
  Row gradient = elementsOf(randomSigns(value.shape, 1, seed));
  for (std::int64_t i = 0; i < value.count(); ++i) {
    // Values as small as rounding errors, as of a dead channel, do not count apart.
    const std::size_t group = groups.peak(groups.of(i)) < 10 * runtime::kUsualAbsolute ? 0 : groups.of(i);
    const double ofGroup = energy.ofGroups[std::min(group, energy.ofGroups.size() - 1)];
    gradient[i] *= ofGroup > 0 ? static_cast<float>(std::sqrt(energy.samples / ofGroup)) : 1;
  }
  return tensorOf(value.shape, gradient);
}

void backpropagate(const Model& model, ModuleId entry, Tape tape, const OutputEnergies& energies, std::uint64_t seed,
                   Calculator& calculator, GradientVisitor& visitor) {
  seed <<= 32;
  Backpropagation backpropagation(model, std::move(tape), seed + (1U << 16), calculator, visitor);
  const Module& module = model[entry];
  std::vector<Flow> intoOutputs;
  for (const OutputId output : module.outputs()) {
    const ObjectId object = wholeObjectOf(module, module[output].bag);
    const std::optional<Tensor> value = backpropagation.valueOf(module, object);
    Flow& flow = intoOutputs.emplace_back(std::nullopt, 1);
    if (value && value->type == ElementType::Float32 && value->count() > 0)
      flow.gradient = energies.gradientFor({entry, object}, *value, ++seed);
  }
  backpropagation.throughModule(module, intoOutputs, true);
}

}  // namespace passlens::passes::quantize
