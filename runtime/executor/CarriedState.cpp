#include "runtime/executor/CarriedState.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/MemoryTally.h"
#include "core/support/Text.h"

namespace passlens::runtime {
namespace {

template <class Claim>
std::vector<std::string> namesOfPorts(const Module& module, const std::vector<Id<Claim>>& ports,
                                      const std::vector<Signature::Entry<Claim>>& signature) {
  std::vector<std::string> names;
  for (const Id<Claim> port : ports) {
    const auto listed = std::ranges::find(signature, port, &Signature::Entry<Claim>::arg);
    names.push_back(listed == signature.end() ? module[port].name : listed->name);
  }
  return names;
}

/// Whether the instruction only writes a window into this bag's value, so that its result may be the bag's own memory.
bool updatesWindowOf(const Module& module, InstrId instr, BagId bag) {
  const std::optional<Operation> operation = matchOperation(module, instr);
  const auto isOnBag = [&](ObjectId input) { return input && module[input].bag == bag; };
  return operation && operation->kind == OpKind::DynamicUpdateSlice && isOnBag(operation->input(0)) &&
         std::ranges::count_if(operation->inputs, isOnBag) == 1 && coversBag(module, module[operation->input(0)]);
}

/// `old` is the bag that has the value from before the run, if the module takes that.
bool canOverwrite(const Module& module, const ProgramOrder& order, const Output& output, BagId old) {
  const std::vector<InstrId> writers = updaters(module, output.bag);
  if (writers.size() != 1 || !coversBag(module, output) || module[output.bag].role != BagRole::Temporary ||
      isInput(module, output.bag) || outputsOn(module, output.bag).size() != 1) {
    return false;
  }
  const InstrId writer = writers[0];
  const auto fillsBag = [&](ObjectId id) { return module[id].bag == output.bag && coversBag(module, module[id]); };
  if (std::ranges::none_of(objectsWritten(module, writer), fillsBag)) return false;
  if (!old) return true;
  // The members of a fused group take turns, so a later one writes before an earlier one has read all.
  return !isOutput(module, old) && std::ranges::all_of(readers(module, old), [&](EntityRef reader) {
    const InstrId instr = parent(module, reader);
    if (instr == writer) return updatesWindowOf(module, writer, old);
    return order[instr] < order[writer] &&
           !(instr && module[writer].group && module[instr].group == module[writer].group);
  });
}

}  // namespace

PortNames portNamesOf(const Model& model, ModuleId entry) {
  const auto found = std::ranges::find(model.info().signatures, entry, &Signature::module);
  const Signature signature = found == model.info().signatures.end() ? Signature() : *found;
  const Module& module = model[entry];
  return {namesOfPorts(module, module.inputs(), signature.inputs),
          namesOfPorts(module, module.outputs(), signature.outputs)};
}

std::vector<CarriedPort> carriedPortsOf(const Model& model, ModuleId entry) {
  std::set<ModuleId> entries{entry};
  for (const Signature& signature : model.info().signatures) entries.insert(signature.module);
  std::set<std::string> taken, given;
  for (const ModuleId each : entries) {
    const PortNames names = portNamesOf(model, each);
    taken.insert(names.inputs.begin(), names.inputs.end());
    given.insert(names.outputs.begin(), names.outputs.end());
  }

  const PortNames own = portNamesOf(model, entry);
  std::vector<CarriedPort> ports;
  for (const std::string& name : taken) {
    if (name.empty() || !given.contains(name)) continue;
    const auto positionIn = [&](const std::vector<std::string>& names) -> std::optional<std::size_t> {
      require(std::ranges::count(names, name) <= 1, "cannot carry {}, since several tensors have that name",
              quote(name));
      const auto found = std::ranges::find(names, name);
      return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
    };
    CarriedPort port{name, positionIn(own.inputs), positionIn(own.outputs)};
    if (port.input || port.output) ports.push_back(std::move(port));
  }
  return ports;
}

CarriedState::Slot& CarriedState::slotFor(const std::string& name, const Module& module, EntityRef port,
                                          const View& view) {
  if (!view.isStatic() || bytesOf(view.type) == 0) {
    unsupported("cannot carry {}: {} is {}, and only whole bytes in a fixed shape can be carried", quote(name),
                describe(module, port), specText(view));
  }
  if (!slots_.contains(name)) {
    const MemoryTally::Scope counted(MemoryPurpose::Tensors);
    slots_.emplace(name, Slot{view, Buffer(bytesIn(view))});
  }
  Slot& slot = slots_.at(name);
  require(slot.spec.type == view.type && slot.spec.shape == view.shape, "cannot carry {}: it is {}, but {} is {}",
          quote(name), specText(slot.spec), describe(module, port), specText(view));
  require(!view.isQuantized() || sameQuantization(slot.spec, view),
          "cannot carry {}: {} has another scale or zero point than the other tensors of that name", quote(name),
          describe(module, port));
  return slot;
}

void CarriedState::attach(const Model& plan, const Module& entry, ModuleMemory& memory) {
  const ProgramOrder order(entry);
  Ports ports;
  for (const auto& [name, input, output] : carriedPortsOf(plan, entry.id())) {
    BagId old;
    if (input) {
      const InputId id = entry.inputs()[*input];
      old = entry[id].bag;
      const Slot& slot = slotFor(name, entry, id, entry[id]);
      if (!coversBag(entry, entry[id]) || entry[old].isConstant())
        unsupported("cannot carry {}: {} has no memory of its own", quote(name), describe(entry, id));
      memory.share(old, slot.buffer);
      ports.inputs[*input] = name;
    }
    if (!output) continue;
    const OutputId id = entry.outputs()[*output];
    const Slot& slot = slotFor(name, entry, id, entry[id]);
    const bool overwrites = canOverwrite(entry, order, entry[id], old);
    if (overwrites) memory.share(entry[id].bag, slot.buffer);
    ports.outputs[*output] = {name, overwrites || (entry[id].bag == old && coversBag(entry, entry[id]))};
  }
  ports_[entry.id()] = std::move(ports);
}

bool CarriedState::claimInput(ModuleId entry, std::size_t position) {
  const auto ports = ports_.find(entry);
  return ports != ports_.end() && ports->second.inputs.contains(position) &&
         std::exchange(slots_.at(ports->second.inputs.at(position)).hasValue, true);
}

bool CarriedState::carriesOutput(ModuleId entry, std::size_t position) const {
  return ports_.contains(entry) && ports_.at(entry).outputs.contains(position);
}

void CarriedState::beginRun() {
  for (auto& [name, slot] : slots_) {
    if (slot.pending) std::ranges::copy(slot.pending->as<std::byte>().first(slot.buffer.size()), slot.buffer.data());
    slot.pending.reset();
  }
}

void CarriedState::endRun(ModuleId entry, const std::function<std::optional<Tensor>(std::size_t)>& read) {
  if (!ports_.contains(entry)) return;
  for (const auto& [position, output] : ports_.at(entry).outputs) {
    Slot& slot = slots_.at(output.name);
    if (!output.isInPlace) slot.pending = read(position);
    slot.hasValue = true;
  }
}

void CarriedState::reset() {
  for (auto& [name, slot] : slots_) {
    slot.hasValue = false;
    slot.pending.reset();
  }
}

std::map<std::string, Tensor> CarriedState::values() const {
  std::map<std::string, Tensor> values;
  for (const auto& [name, slot] : slots_) {
    if (slot.hasValue) values[name] = slot.pending ? *slot.pending : Tensor{slot.spec, Bytes::copyOf(slot.buffer.as())};
  }
  return values;
}

std::map<std::string, bool> CarriedState::placementOf(ModuleId entry) const {
  std::map<std::string, bool> placement;
  if (!ports_.contains(entry)) return placement;
  for (const auto& [position, output] : ports_.at(entry).outputs) placement[output.name] = output.isInPlace;
  return placement;
}

}  // namespace passlens::runtime
