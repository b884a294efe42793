// State that a model keeps outside itself, as a KV cache is: outputs that come back as the inputs of the same names.
#pragma once

#include <functional>
#include <map>

#include "core/ir/Model.h"
#include "runtime/memory/ModuleMemory.h"

namespace passlens::runtime {

/// The names of an entry's inputs and outputs, in the order of its lists: those of its signature, else the tensors'.
struct PortNames {
  std::vector<std::string> inputs, outputs;
};
PortNames portNamesOf(const Model& model, ModuleId entry);

/// A name that some entry of the model has for an input, and some for an output. One entry has it at these positions.
struct CarriedPort {
  std::string name;
  std::optional<std::size_t> input, output;
};
std::vector<CarriedPort> carriedPortsOf(const Model& model, ModuleId entry);

/// Has one buffer for each carried name, which is the memory of every input of that name. An output is computed right
/// there if nothing needs the old value any more. Otherwise it is copied before the next run.
class CarriedState {
public:
  /// Before the module is compiled. Throws InvalidInput if tensors of one name are not alike, and Unsupported for one
  /// of dynamic size.
  void attach(const Model& plan, const Module& entry, ModuleMemory& memory);

  /// Whether the input has a value already. It has one from now on.
  bool claimInput(ModuleId entry, std::size_t position);
  bool carriesOutput(ModuleId entry, std::size_t position) const;

  void beginRun();
  /// `read` gives an output of the entry by its position, unless that was not computed.
  void endRun(ModuleId entry, const std::function<std::optional<Tensor>(std::size_t)>& read);
  void reset();

  std::map<std::string, Tensor> values() const;
  /// For each carried output of the entry, whether it is computed in place.
  std::map<std::string, bool> placementOf(ModuleId entry) const;

private:
  struct Slot {
    TensorSpec spec;
    Buffer buffer;
    bool hasValue = false;
    std::optional<Tensor> pending;  ///< It waits, since other outputs of the last run may still show the old value.
  };
  struct CarriedOutput {
    std::string name;
    bool isInPlace = false;
  };
  struct Ports {
    std::map<std::size_t, std::string> inputs;
    std::map<std::size_t, CarriedOutput> outputs;
  };

  Slot& slotFor(const std::string& name, const Module& module, EntityRef port, const View& view);

  std::map<std::string, Slot> slots_;
  std::map<ModuleId, Ports> ports_;
};

}  // namespace passlens::runtime
