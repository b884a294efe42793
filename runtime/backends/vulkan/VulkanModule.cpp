// Records a phase's lowered instructions into one command buffer.
#include "runtime/backends/vulkan/VulkanModule.h"

#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ir/Statistics.h"
#include "core/support/Error.h"

namespace passlens::runtime::vulkan {
namespace {

struct VulkanRecording final : Recording {
  VulkanRecording(const std::shared_ptr<Device>& device, std::size_t timers) : program(device, timers), timed(timers) {}

  void run() override {
    program.run();
    if (!timed) return;
    const std::vector<Program::Interval> intervals = program.intervals();
    for (std::size_t i = 0; i < steps.size(); ++i) {
      steps[i].outcome.start = intervals[i].start;
      steps[i].outcome.seconds = intervals[i].seconds;
    }
  }

  Program program;
  bool timed;
};

class VulkanModule final : public DeviceModule {
public:
  VulkanModule(const Module& module, BackendId self, const std::shared_ptr<Device>& device, const Traits& traits,
               ConstantStore& constants)
      : module_(module),
        device_(device),
        traits_(traits),
        constants_(constants),
        memory_(device, Placement::Device),
        arena_(memory_.allocate(arenaBytes(module, self))) {
    // As on the host, an element that no Shuffle sets reads as zero.
    Program zeroing(device);
    zeroing.clear(arena_);
    zeroing.run();
  }

  std::unique_ptr<Recording> record(std::span<const InstrId> instrs, const Wanted& wanted) override {
    auto recording = std::make_unique<VulkanRecording>(device_, wanted ? instrs.size() : 0);
    Program& program = recording->program;
    for (const InstrId instr : instrs) {
      DeviceStep& step = recording->steps.emplace_back();
      try {
        if (wanted) program.startTimer();
        add(program, instr, step);
        if (!wanted) continue;
        program.stopTimer();
        watch(program, instr, wanted, step);
      } catch (const Error&) {
        rethrowWithContext(describe(module_, instr));
      }
    }
    constants_.flush();
    return recording;
  }

private:
  Region regionOf(BagId id) {
    const Bag& bag = module_[id];
    if (bag.isConstant() && !bag.sparsity) return constants_.place(bag.data, bag.dataOffset);
    if (!isOnDevice(bag)) unsupported("it is not lowered: {} is not on the device", describe(module_, id));
    return arena_.slice(bag.slot->offset, *bag.bytes());
  }

  /// Nothing unless the elements of the view are contiguous.
  std::optional<Region> contiguousRegionOf(const View& view) {
    if (coversBag(module_, view)) return regionOf(view.bag);
    const std::int64_t first = view.count() == 0 ? 0 : view.layout.contiguousOffset(view.shape);
    if (first < 0) return std::nullopt;
    return regionOf(view.bag).slice(first * bytesOf(view.type), view.count() * bytesOf(view.type));
  }

  void move(Program& program, const Region& from, const Region& into, const Shuffle::Move& move, ElementType type) {
    const Plan plan = planCopy(move.from, move.into, move.extents, type, traits_);
    program.add(plan, [&](const Source& source) {
      if (source.kind == Source::Kind::Packed) return constants_.place(plan.packings[source.index].make());
      return source.kind == Source::Kind::Input ? from : into;
    });
  }

  std::span<std::byte> upload(Program& program, const View& into) {
    // A plain copy will not do if the elements must be scattered, or rounded to 16 bits.
    const std::optional<Region> region = contiguousRegionOf(into);
    if (region && !traits_.rounds(into.type)) return program.upload(*region);
    const Region dense = program.temporary(into.count() * bytesOf(into.type));
    const std::span<std::byte> staged = program.upload(dense);
    move(program, dense, regionOf(into.bag), {into.shape, into.layout, {}}, into.type);
    return staged;
  }

  std::span<std::byte> download(Program& program, const View& from) {
    if (const std::optional<Region> region = contiguousRegionOf(from)) return program.download(*region);
    const Region dense = program.temporary(from.count() * bytesOf(from.type));
    move(program, regionOf(from.bag), dense, {from.shape, {}, from.layout}, from.type);
    return program.download(dense);
  }

  void addCopy(Program& program, const Copy& copy, bool isPermute, DeviceStep& step) {
    const Object& from = module_[copy.from];
    const Object& into = module_[copy.into];
    if (isPermute && !isOnDevice(module_[from.bag])) {
      step.staged = upload(program, into);
    } else if (isPermute && !isOnDevice(module_[into.bag])) {
      step.staged = download(program, from);
    } else {
      const Region source = regionOf(from.bag);
      // A view of elements smaller than a byte always covers its bag, so the bag is copied as bytes.
      const bool whole = bytesOf(from.type) == 0;
      const Shape extents = whole ? Shape{static_cast<std::int64_t>(source.size)} : from.shape;
      move(program, source, regionOf(into.bag), {extents, into.layout, from.layout},
           whole ? ElementType::UInt8 : from.type);
    }
  }

  /// Uploads what this device packs for an instruction. The plan's own packed operands are used only if they are the
  /// same, since a table from an edited file could send a shader outside its operands.
  std::vector<Region> placePackings(const Instr& instr, const Plan& plan, DeviceStep& step) {
    std::vector<Region> regions;
    bool asPlanned = instr.packed.size() == plan.packings.size();
    for (std::size_t i = 0; i < plan.packings.size(); ++i) {
      const Bytes data = plan.packings[i].make();
      const PackedOperand* planned =
          i < instr.packed.size() && instr.packed[i].data == data ? &instr.packed[i] : nullptr;
      regions.push_back(planned ? constants_.place(planned->data, planned->dataOffset) : constants_.place(data));
      asPlanned = asPlanned && planned;
    }
    if (!asPlanned)
      step.departure = "its operands are packed anew, since the plan's are not those that this device needs";
    return regions;
  }

  void addEval(Program& program, InstrId instr, DeviceStep& step) {
    const Operation operation = matchOperation(module_, instr).value();
    const OpCall call = callOf(module_, operation);
    const Plan plan = planCall(call, traits_);
    const std::vector<Region> packings = placePackings(module_[instr], plan, step);
    const auto find = [&](const Source& source) {
      if (source.kind == Source::Kind::Packed) return packings[source.index];
      const bool isInput = source.kind == Source::Kind::Input;
      const Object& object = module_[(isInput ? operation.inputs : operation.outputs)[source.index]];
      if (isInput && call.inputs[source.index].constant && !coversBag(module_, object))
        return constants_.place(call.inputs[source.index].toTensor().data);
      const std::optional<Region> region = contiguousRegionOf(object);
      if (!region) unsupported("it is not lowered: one of its operands is a strided view");
      return *region;
    };
    program.add(plan, find, describe(module_, instr));
  }

  void add(Program& program, InstrId id, DeviceStep& step) {
    const Instr& instr = module_[id];
    if (const auto* copy = safe_cast<Copy>(&instr)) {
      addCopy(program, *copy, usesHostMemory(*instr.backend), step);
    } else if (const auto* shuffle = safe_cast<Shuffle>(&instr)) {
      const Region from = regionOf(shuffle->from);
      for (const Shuffle::Move& each : shuffle->moves)
        move(program, from, regionOf(shuffle->into), each, module_[shuffle->from].type);
    } else {
      addEval(program, id, step);
    }
  }

  void watch(Program& program, InstrId instr, const Wanted& wanted, DeviceStep& step) {
    for (const ObjectId id : objectsWritten(module_, instr)) {
      if (!wanted(id) || !isOnDevice(module_[module_[id].bag])) continue;
      step.outcome.objects.push_back(id);
      step.outcome.results.push_back({module_[id], true, false, true, download(program, module_[id])});
    }
  }

  const Module& module_;
  std::shared_ptr<Device> device_;
  const Traits& traits_;
  ConstantStore& constants_;
  Pool memory_;
  Region arena_;
};

}  // namespace

std::unique_ptr<DeviceModule> loadModule(const Module& module, BackendId self, const std::shared_ptr<Device>& device,
                                         const Traits& traits, ConstantStore& constants) {
  return std::make_unique<VulkanModule>(module, self, device, traits, constants);
}

}  // namespace passlens::runtime::vulkan
