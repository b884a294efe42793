// Lays out GlobalData: constants, then what back ends pack, then the names and extents of inputs and outputs.
// Equal bytes are stored once, and a constant that every reader takes in packed form is left out.
#include <map>

#include "core/ir/GlobalData.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/Pass.h"
#include "passes/graph/SampleHash.h"
#include "runtime/Backend.h"

namespace passlens::passes {
namespace {

class BlobLayout {
public:
  std::uint64_t size() const { return size_; }

  std::uint64_t place(const Bytes& data, std::uint64_t alignment) {
    // Only bytes that start as others do, yet differ from them, are hashed in full.
    auto& sampled = placed_[sampleHash(data)];
    auto& alike = sampled.empty() || sampled.front().first == data ? sampled : placed_[data.hash()];
    for (const auto& [other, offset] : alike) {
      if (offset % alignment == 0 && other == data) return offset;
    }
    const std::uint64_t offset = alignUp(size_, alignment);
    alike.emplace_back(data, offset);
    size_ = offset + data.size();
    return offset;
  }

private:
  std::uint64_t size_ = 0;
  std::map<std::uint64_t, std::vector<std::pair<Bytes, std::uint64_t>>> placed_;
};

class Generator {
public:
  explicit Generator(PassContext& context) : context_(context) {}

  void layOut(const Module& module) {
    std::map<InstrId, std::vector<PackedOperand>> packs;
    std::vector<bool> isRead(module.idLimit<Bag>());
    for (const OutputId output : module.outputs()) isRead[module[output].bag.value] = true;
    for (const InstrId instr : module.program()) {
      throwIfStopped(context_.stop);
      const std::optional<BackendId> backend = module[instr].backend;
      const bool onDevice = backend && !usesHostMemory(*backend);
      std::optional<Operation> operation = onDevice ? matchOperation(module, instr) : std::nullopt;
      if (!operation) {
        for (const BagId bag : bagsRead(module, instr)) isRead[bag.value] = true;
        continue;
      }
      std::unique_ptr<runtime::Backend>& device = devices_[*backend];
      if (!device) device = runtime::makeBackend(*backend, context_.options.lowering.device);
      for (const PackedOperand& operand : packs[instr] = device->pack(callOf(module, *operation))) {
        for (const std::int32_t slot : operand.replaces) {
          if (operation->input(slot)) operation->inputs[slot] = {};
        }
      }
      for (const ObjectId input : operation->inputs) {
        if (input) isRead[module[input].bag.value] = true;
      }
    }

    std::vector<std::optional<std::uint64_t>> offsets(isRead.size());
    for (const BagId id : module.all<Bag>()) {
      if (module[id].isConstant() && isRead[id.value])
        offsets[id.value] = blob_.place(module[id].data, kGlobalDataAlignment);
    }
    for (auto& [instr, operands] : packs) {
      for (PackedOperand& operand : operands) operand.dataOffset = blob_.place(operand.data, kGlobalDataAlignment);
    }

    Change change =
        context_.rewriter.begin({module.id()}, "the constants take " + sizeText(blob_.size()) + " of GlobalData");
    for (const BagId id : module.all<Bag>()) {
      if (module[id].dataOffset != offsets[id.value])
        change.update(id, [&](Bag& bag) { bag.dataOffset = offsets[id.value]; });
    }
    for (const auto& pack : packs) {
      if (module[pack.first].packed != pack.second)
        change.update(pack.first, [&](Instr& instr) { instr.packed = pack.second; });
    }
    placeArgs(change, module.inputs());
    placeArgs(change, module.outputs());
    change.commit();
  }

private:
  template <class Claim>
  void placeArgs(Editor& editor, const std::vector<Id<Claim>>& ids) {
    for (const Id<Claim> id : ids) {
      const Arg& arg = editor.module()[id];
      const ArgOffsets offsets{blob_.place(nameBytes(arg), 1), blob_.place(dimsBytes(arg), sizeof(std::uint32_t))};
      if (arg.offsets != offsets) editor.update(id, [&](Arg& changed) { changed.offsets = offsets; });
    }
  }

  PassContext& context_;
  BlobLayout blob_;
  std::map<BackendId, std::unique_ptr<runtime::Backend>> devices_;
};

class GlobalDataGeneration final : public Pass {
public:
  GlobalDataGeneration()
      : Pass({"global-data-generation", "Lays out all constant data in one aligned blob, with equal bytes stored once.",
              Exactness::Exact}) {}
  bool keepsLowering() const override { return true; }
  bool keepsPlan() const override { return true; }

  void run(PassContext& context) const override {
    Generator generator(context);
    for (const Module& module : context.model().modules()) generator.layOut(module);
  }
};

}  // namespace

const Pass& globalDataGeneration() { return instanceOf<GlobalDataGeneration>(); }

}  // namespace passlens::passes
