// Records a phase's lowered instructions into command buffers.
#include "runtime/backends/vulkan/VulkanModule.h"

#include "core/ir/Casting.h"
#include "core/ir/FusedGroups.h"
#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ir/Statistics.h"
#include "core/support/Error.h"
#include "runtime/backends/vulkan/VulkanKernel.h"
#include "runtime/backends/vulkan/plans/Groups.h"

namespace passlens::runtime::vulkan {
namespace {

struct VulkanRecording final : Recording {
  VulkanRecording(const std::shared_ptr<Device>& device, bool timed) : program(device), timed(timed) {}

  void run(const std::stop_token& stop) override {
    program.run(stop);
    if (!timed) return;
    // The members of a fused group have one timer, and equal shares of its time.
    auto step = steps.begin();
    auto members = membersPerTimer.begin();
    for (const auto [start, seconds] : program.intervals()) {
      const std::size_t count = *members++;
      for (std::size_t i = 0; i < count; ++i, ++step) {
        step->outcome.seconds = seconds / static_cast<double>(count);
        step->outcome.start = start + static_cast<double>(i) * step->outcome.seconds;
      }
    }
  }

  Program program;
  bool timed;
  std::vector<std::size_t> membersPerTimer;
};

class VulkanModule final : public DeviceModule {
public:
  VulkanModule(const Module& module, BackendId self, const Adapter& adapter, const std::shared_ptr<Device>& device,
               const Traits& traits, ConstantStore& constants)
      : module_(module),
        adapter_(adapter),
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

  std::unique_ptr<Recording> record(std::span<const InstrId> instrs, const Wanted& wanted,
                                    const std::stop_token& stop) override {
    auto recording = std::make_unique<VulkanRecording>(device_, static_cast<bool>(wanted));
    Program& program = recording->program;
    recording->steps.resize(instrs.size());
    const std::vector<FusedGroup> groups = fusedGroups(module_, instrs);
    auto group = groups.begin();
    for (std::size_t first = 0, count = 0; first < instrs.size(); first += count) {
      std::optional<Plan> fused;
      count = 1;
      if (group != groups.end() && group->first == first) {
        fused = planFused(instrs.subspan(first, group->count), recording->steps[first + group->count - 1]);
        if (fused) count = group->count;
        ++group;
      }
      const std::span<const InstrId> members = instrs.subspan(first, count);
      const std::span<DeviceStep> steps = std::span(recording->steps).subspan(first, count);
      try {
        if (wanted) program.startTimer();
        fused ? addGroup(program, members, *fused, steps) : add(program, members[0], steps[0]);
        if (!wanted) continue;
        program.stopTimer();
        recording->membersPerTimer.push_back(count);
        watch(program, members.back(), wanted, steps.back());
      } catch (const Error&) {
        rethrowWithContext(describe(module_, members.back()));
      }
    }
    constants_.flush();
    program.finish(stop);
    savePipelines(*device_);
    return recording;
  }

private:
  /// Nothing if the members must run one by one.
  std::optional<Plan> planFused(std::span<const InstrId> members, DeviceStep& last) const {
    // A group whose last member is skipped has nothing to run as one for.
    if (module_[members.back()].group != members.back()) return std::nullopt;
    try {
      return planGroup(module_, members, traits_);
    } catch (const Error& error) {
      last.departure = fmt::format("its fused group runs one by one, since {}", error.what());
      return std::nullopt;
    }
  }

  void addGroup(Program& program, std::span<const InstrId> members, const Plan& plan, std::span<DeviceStep> steps) {
    addPlan(program, members, plan, steps[0]);
    const std::shared_ptr<const Kernel> kernel = makeKernel(adapter_, plan);
    for (DeviceStep& step : steps) step.groupKernel = kernel;
  }

  Region regionOf(BagId id) {
    const Bag& bag = module_[id];
    if (bag.isConstant() && !bag.sparsity) return constants_.place(bag.data, bag.dataOffset);
    if (!isOnDevice(bag)) unsupported("it is not lowered: {} is not on the device", describe(module_, id));
    if (bag.slot) return arena_.slice(bag.slot->offset, *bag.bytes());
    const auto [place, isNew] = unplanned_.try_emplace(id);
    if (isNew) place->second = memory_.allocate(*bag.bytes());
    return place->second;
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

  void addPlan(Program& program, std::span<const InstrId> members, const Plan& plan, DeviceStep& step) {
    const std::vector<Region> packings = placePackings(module_[members[0]], plan, step);
    std::map<std::pair<std::size_t, std::size_t>, Region> gathered;  // By member and slot.
    const auto find = [&](const Source& source) {
      if (source.kind == Source::Kind::Packed) return packings[source.index];
      const Operation operation = matchOperation(module_, members[source.member]).value();
      const bool isInput = source.kind == Source::Kind::Input;
      const Object& object = module_[(isInput ? operation.inputs : operation.outputs)[source.index]];
      if (isInput && module_[object.bag].isConstant() && !coversBag(module_, object)) {
        const auto [place, isNew] = gathered.try_emplace({source.member, source.index});
        if (isNew) place->second = constants_.place(callOf(module_, operation).inputs[source.index].toTensor().data);
        return place->second;
      }
      const std::optional<Region> region = contiguousRegionOf(object);
      if (!region) unsupported("it is not lowered: one of its operands is a strided view");
      return *region;
    };
    program.add(plan, find, describe(module_, members.back()));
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
      addPlan(program, {&id, 1}, planCall(callOf(module_, matchOperation(module_, id).value()), traits_), step);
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
  const Adapter& adapter_;
  std::shared_ptr<Device> device_;
  const Traits& traits_;
  ConstantStore& constants_;
  Pool memory_;
  Region arena_;
  std::map<BagId, Region> unplanned_;  ///< What a fused group passes on, if that runs one by one.
};

}  // namespace

std::unique_ptr<DeviceModule> loadModule(const Module& module, BackendId self, const Adapter& adapter,
                                         const std::shared_ptr<Device>& device, const Traits& traits,
                                         ConstantStore& constants) {
  return std::make_unique<VulkanModule>(module, self, adapter, device, traits, constants);
}

}  // namespace passlens::runtime::vulkan
