#include "passes/quantize/ChannelGroups.h"

#include <set>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ops/shapes/Axes.h"
#include "passes/fitting/OperatorSets.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes::quantize {
namespace {

bool clampsOnlyAtZero(const Operation& operation) {
  return (operation.activation == Activation::None || operation.activation == Activation::ReLU) &&
         !hasOtherActivation(operation);
}

/// The slots whose factors the operator passes on to its result. None if it is not of that kind.
std::vector<std::size_t> slotsPassedOn(const Module& module, const Operation& operation) {
  using enum OpKind;
  const OpKind kind = operation.kind;
  if (operation.outputs.size() != 1 || !clampsOnlyAtZero(operation)) return {};
  if (kind == Add || kind == Sub) return {0, 1};
  if (kind == Mul) {
    // The other factor is a gate or a constant.
    const auto fills = [&](ObjectId factor) {
      return !isConstant(module, factor) && module[factor].shape == module[operation.outputs[0]].shape;
    };
    return {fills(operation.input(0)) ? 0U : 1U};
  }
  if (kind == Mean || kind == Sum || kind == ReduceMax) {
    const OpCall call = callOf(module, operation);
    if (!call.input(1).hasBytes || call.input(0).rank() == 0 || shapes::listedAxes(call).back()) return {};
    return {0};
  }
  if (kind == PadV2 && operation.input(2)) {
    const std::optional<Tensor> filler = floatConstant(module, operation.input(2));
    if (!filler || (filler->as<float>()[0] != 0 && std::abs(filler->as<float>()[0]) < kHugeValue)) return {};
  }
  if (kind == Pad || kind == PadV2 || kind == MirrorPad) {
    const auto paddings = constantIntegers(module, operation.input(1));
    if (!paddings || paddings->size() < 2 || paddings->back() != 0 || paddings->end()[-2] != 0) return {};
    return {0};
  }
  constexpr std::array kPassers{ReLU,    LeakyReLU, PReLU,      MaxPool2D,      AvgPool2D,
                                Reshape, Squeeze,   ExpandDims, ResizeBilinear, ResizeNearestNeighbor};
  return isAmong(kind, kPassers) ? std::vector<std::size_t>{0} : std::vector<std::size_t>();
}

class GroupFinder {
public:
  GroupFinder(const Module& module, const WeightSharers& sharers) : module_(module), sharers_(sharers) {}

  /// Nothing if the tensor was in an earlier group, or if anything in its group would not keep its result.
  std::optional<ChannelGroup> groupOf(ObjectId first) {
    if (visited_.contains(first) || module_[first].rank() == 0) return std::nullopt;
    ChannelGroup group{module_[first].shape.back()};
    bool holds = group.channels > 1;
    for (pending_ = {first}; !pending_.empty();) {
      const ObjectId tensor = pending_.back();
      pending_.pop_back();
      if (isConstant(module_, tensor)) {
        holds = false;
      } else if (visited_.insert(tensor).second) {
        holds &= add(tensor, group);
      }
    }
    return holds && !group.readers.empty() ? std::optional(std::move(group)) : std::nullopt;
  }

  std::optional<Layer> scalableLayer(InstrId instr, const Operation& operation) const {
    const std::optional<Layer> layer = layerOf(module_, operation);
    const bool isOwn =
        layer && !sharers_.contains({module_.id(), instr}) && isPlainConstant(module_, operation.input(kWeightSlot));
    return isOwn && layer->kind != Layer::Kind::Table ? layer : std::nullopt;
  }

private:
  bool add(ObjectId tensor, ChannelGroup& group) {
    group.tensors.push_back(tensor);
    const Object& object = module_[tensor];
    const std::optional<Producer> writer = producerOf(module_, tensor);
    bool holds = writer && object.type == ElementType::Float32 && !isOutput(module_, object.bag) && object.rank() > 0 &&
                 object.shape.back() == group.channels;
    if (writer && scalableLayer(writer->instr, writer->operation)) {
      group.writers.push_back(writer->instr);
      holds &= clampsOnlyAtZero(writer->operation);
    } else if (writer) {
      const std::vector<std::size_t> slots = slotsPassedOn(module_, writer->operation);
      holds &= !slots.empty();
      for (const std::size_t slot : slots) pending_.push_back(writer->operation.input(slot));
    }
    for (const EntityRef use : consumers(module_, tensor)) holds &= addReader(parent(module_, use), tensor, group);
    return holds;
  }

  bool addReader(InstrId instr, ObjectId tensor, ChannelGroup& group) {
    const std::optional<Operation> reader = matchOperation(module_, instr);
    if (!reader) return false;
    if (const std::optional<Layer> layer = scalableLayer(instr, *reader)) {
      group.readers.push_back(instr);
      return layer->kind != Layer::Kind::Product || layer->depth == group.channels;
    }
    const std::vector<std::size_t> slots = slotsPassedOn(module_, *reader);
    for (std::size_t slot = 0; slot < reader->inputs.size(); ++slot) {
      if (reader->inputs[slot] == tensor && std::ranges::count(slots, slot) == 0) return false;
    }
    pending_.push_back(reader->outputs[0]);
    return true;
  }

  const Module& module_;
  const WeightSharers& sharers_;
  std::set<ObjectId> visited_;
  std::vector<ObjectId> pending_;
};

}  // namespace

std::vector<ChannelGroup> findChannelGroups(const Module& module, const WeightSharers& sharers) {
  std::vector<ChannelGroup> groups;
  GroupFinder finder(module, sharers);
  for (const InstrId instr : module.program()) {
    const std::optional<Operation> operation = matchOperation(module, instr);
    if (!operation || !finder.scalableLayer(instr, *operation)) continue;
    if (std::optional<ChannelGroup> group = finder.groupOf(operation->outputs[0])) groups.push_back(*std::move(group));
  }
  return groups;
}

}  // namespace passlens::passes::quantize
