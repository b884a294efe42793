// Fills a Choices from the estimates of error, the time model and the stage's structure.
#include <map>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "engine/quantize/Choices.h"
#include "engine/quantize/TimeModel.h"
#include "passes/fitting/Retyping.h"
#include "passes/quantize/Layer.h"

namespace passlens::engine::quantize {
namespace {

/// About what a conversion and its result take in a file, without the result's name.
constexpr double kConversionBytes = 150;
/// The scale and zero point of an integer result.
constexpr double kGridBytes = 48;

Precision precisionAt(InterfaceType type) {
  if (type == InterfaceType::Int16) return Precision::Int16;
  return type == InterfaceType::Int8 || type == InterfaceType::UInt8 ? Precision::Int8 : Precision::Float32;
}

class ChoiceLister {
public:
  ChoiceLister(const Model& stage, const passes::quantize::Estimator& estimator, const Recipe& recipe,
               Activations activations)
      : estimator_(estimator), recipe_(recipe), activations_(activations), choices_{stage, recipe.target} {}

  Choices list(const std::stop_token& stop) && {
    for (const Module& module : choices_.stage.modules()) addNodes(module);
    estimator_.forEach(choices_.nodes.size(), [&](std::size_t index) {
      throwIfStopped(stop);
      if (choices_.nodes[index].instr.entity) addOptions(choices_.nodes[index]);
    });
    tieSharers();
    double floatTime = 1;
    for (const Node& node : choices_.nodes) floatTime += node.options.front().cost.time;
    for (Node& node : choices_.nodes) {
      for (Option& option : node.options) option.cost.time /= floatTime;
    }
    for (auto& ofTensor : choices_.conversions) {
      for (Cost& cost : ofTensor) cost.time /= floatTime;
    }
    return std::move(choices_);
  }

private:
  double elementsOf(const Module& module, ObjectId tensor) const {
    const double seen = estimator_.elementsOf(module.id(), tensor);
    return seen > 0 ? seen
                    : static_cast<double>(std::max<std::int64_t>(elementCount(module[tensor].nominalShape()), 0));
  }

  static bool isActivation(const Module& module, ObjectId object) {
    return object && module[object].type == ElementType::Float32 && !isConstant(module, object);
  }

  std::vector<std::size_t> tensorsAmong(const Module& module, const std::vector<ObjectId>& objects) {
    std::vector<std::size_t> tensors;
    for (const ObjectId object : objects) {
      if (!isActivation(module, object)) continue;
      const auto [entry, isNew] = tensorIndices_.try_emplace({module.id(), object}, choices_.conversions.size());
      tensors.push_back(entry->second);
      if (!isNew) continue;
      const Cost moving{0, kConversionBytes + static_cast<double>(module[object].name.size()),
                        timeToConvert(elementsOf(module, object), recipe_.target)};
      auto& costs = choices_.conversions.emplace_back(std::array{moving, moving, moving});
      costs[domainOf(Precision::Int16)].error = estimator_.conversionError(module.id(), object, ElementType::Int16);
      costs[domainOf(Precision::Int8)].error = estimator_.conversionError(module.id(), object, ElementType::Int8);
    }
    return tensors;
  }

  void addNodes(const Module& module) {
    const bool isEntry = passes::isCalledOnlyByUser(choices_.stage, module);
    const auto addBoundary = [&](BagId bag, InterfaceType type, bool isInput) {
      const ObjectId object = wholeObjectOf(module, bag);
      Node& node = choices_.nodes.emplace_back(Location{module.id()});
      (isInput ? node.writes : node.reads) = tensorsAmong(module, {object});
      node.options = {{isEntry ? precisionAt(type) : Precision::Float32}};
      const std::size_t domain = domainOf(node.options[0].precision);
      if (!node.writes.empty()) node.options[0].cost.error = choices_.conversions[node.writes[0]][domain].error;
    };
    for (const InputId input : module.inputs()) addBoundary(module[input].bag, recipe_.inputs, true);
    for (const InstrId instr : module.program()) {
      const std::optional<Operation> operation = matchOperation(module, instr);
      if (!operation) continue;
      Node node{{module.id(), instr},
                {},
                tensorsAmong(module, operation->inputs),
                tensorsAmong(module, operation->outputs),
                passes::quantize::layerOf(module, *operation).has_value()};
      choices_.macs += workOf(module, *operation).macs;
      if (!node.reads.empty() || !node.writes.empty()) choices_.nodes.push_back(std::move(node));
    }
    for (const OutputId output : module.outputs()) addBoundary(module[output].bag, recipe_.outputs, false);
  }

  Work workOf(const Module& module, const Operation& operation) const {
    Work work{operation.kind};
    for (const ObjectId operand : operation.inputs)
      work.inputElements += isActivation(module, operand) ? elementsOf(module, operand) : 0;
    for (const ObjectId result : operation.outputs)
      work.outputElements += isActivation(module, result) ? elementsOf(module, result) : 0;
    const std::optional<passes::quantize::Layer> layer = passes::quantize::layerOf(module, operation);
    if (layer && layer->kind != passes::quantize::Layer::Kind::Table) {
      work.weights = static_cast<double>(layer->outputs * layer->depth);
      work.macs = work.outputElements * static_cast<double>(layer->depth);
    }
    if (const std::int64_t macs = macsOf(callOf(module, operation)); macs > 0) work.macs = static_cast<double>(macs);
    return work;
  }

  void addOptions(Node& node) const {
    const Module& module = choices_.stage[node.instr.module];
    const Operation operation = matchOperation(module, node.instr.entity.as<Instr>()).value();
    const Work work = workOf(module, operation);
    const bool staysFloat = operation.kind == OpKind::EmbeddingLookup && !recipe_.remedies.contains("quantize-tables");
    for (const Precision precision : passes::quantize::kPrecisions) {
      if (staysFloat && precision != Precision::Float32) break;
      const auto estimate = estimator_.ofOperator(node.instr, precision, recipe_.target);
      if (!estimate) continue;
      const double bytes = estimate->weightBytes + (isStatic(precision) ? kGridBytes * node.writes.size() : 0);
      const double smoothing = estimate->isSmoothed ? timeToConvert(work.inputElements, recipe_.target) : 0;
      node.options.push_back(
          {precision, {estimate->error, bytes, timeFor(work, precision, recipe_.target) + smoothing}});
    }
    const auto hasIntegers = [](const Option& option) { return isStatic(option.precision); };
    const bool mustBeIntegers =
        activations_ == Activations::IntegersOnly && std::ranges::any_of(node.options, hasIntegers);
    for (Option& option : node.options)
      option.isAllowed = hasIntegers(option) ? activations_ != Activations::FloatsOnly : !mustBeIntegers;
  }

  void tieSharers() {
    std::map<Location, std::vector<std::size_t>> byFirst;
    for (std::size_t index = 0; index < choices_.nodes.size(); ++index) {
      const std::span<const Location> sharers = estimator_.sharersOf(choices_.nodes[index].instr);
      if (!sharers.empty()) byFirst[sharers.front()].push_back(index);
    }
    for (const auto& [first, nodes] : byFirst) {
      choices_.sharers.push_back(nodes);
      for (const std::size_t later : std::span(nodes).subspan(1)) {
        for (Option& option : choices_.nodes[later].options) option.cost.bytes = 0;
      }
    }
  }

  const passes::quantize::Estimator& estimator_;
  const Recipe& recipe_;
  Activations activations_;
  Choices choices_;
  std::map<Location, std::size_t> tensorIndices_;
};

}  // namespace

Choices listChoices(const Model& stage, const passes::quantize::Estimator& estimator, const Recipe& recipe,
                    Activations activations, const std::stop_token& stop) {
  return ChoiceLister(stage, estimator, recipe, activations).list(stop);
}

}  // namespace passlens::engine::quantize
