#include "runtime/backends/vulkan/VulkanBackend.h"

#include <algorithm>
#include <chrono>

#include "core/support/Error.h"
#include "runtime/backends/vulkan/Devices.h"
#include "runtime/backends/vulkan/VulkanKernel.h"
#include "runtime/backends/vulkan/VulkanModule.h"
#include "runtime/backends/vulkan/plans/Groups.h"

namespace passlens::runtime::vulkan {
namespace {

constexpr int kTimedRuns = 3;

class VulkanBackend final : public Accelerator {
public:
  VulkanBackend(const Adapter& adapter, const Traits& traits) : adapter_(adapter), traits_(traits) {}

  std::optional<std::string> decline(const OpCall& call) const override {
    try {
      planCall(call, traits_);
    } catch (const Error& error) {
      return error.what();
    }
    return std::nullopt;
  }

  std::unique_ptr<Kernel> prepare(const OpCall& call) override { return makeKernel(adapter_, planCall(call, traits_)); }

  std::vector<PackedOperand> pack(const OpCall& call) override {
    std::vector<PackedOperand> operands;
    for (const Packing& packing : planCall(call, traits_).packings)
      operands.push_back({packing.name, packing.make(), packing.replaces});
    return operands;
  }

  KernelReport report(const OpCall& call) override {
    const Plan plan = planCall(call, traits_);
    const std::unique_ptr<Kernel> kernel = makeKernel(adapter_, plan);
    return {kernel->description(), kernel->geometry(), shaderSourceOf(plan), 0, kernel->packedBytes()};
  }

  const FusionRules* fusionRules() const override { return &groupRules(); }

  std::optional<std::string> declineGroup(const Module& module, std::span<const InstrId> members) override {
    try {
      planGroup(module, members, traits_);
    } catch (const Error& error) {
      return error.what();
    }
    return std::nullopt;
  }

  /// The quickest of a few uploads, including the submission and the wait.
  double transferSeconds(std::uint64_t bytes) override {
    using Clock = std::chrono::steady_clock;
    Program program(openDevice(adapter_));
    const std::span<std::byte> staged = program.upload(program.temporary(bytes));
    const Buffer host(bytes);
    Clock::duration least = Clock::duration::max();
    for (int run = 0; run < kTimedRuns; ++run) {
      const Clock::time_point start = Clock::now();
      std::ranges::copy(host.as(), staged.begin());
      program.run();
      least = std::min(least, Clock::now() - start);
    }
    return std::chrono::duration<double>(least).count();
  }

  std::unique_ptr<DeviceModule> load(const Module& module, BackendId self) override {
    if (!device_) {
      device_ = openDevice(adapter_);
      constants_.emplace(device_);
    }
    return loadModule(module, self, adapter_, device_, traits_, *constants_);
  }

private:
  const Adapter& adapter_;
  Traits traits_;
  std::shared_ptr<Device> device_;
  std::optional<ConstantStore> constants_;
};

}  // namespace

std::unique_ptr<Backend> makeVulkanBackend(const BackendOptions& options, const std::optional<Traits>& traits) {
  const Adapter& adapter = chooseAdapter(options.gpu);
  Traits own = traitsOf(adapter);
  own.float16 = options.float16;
  return std::make_unique<VulkanBackend>(adapter, traits.value_or(own));
}

BackendRegistration registration() {
  return {.info = {"vulkan", MemorySpace::Device, 0xc4620a},
          .make = [](const BackendOptions& options) { return makeVulkanBackend(options); },
          .aliases = {"acl_cl", "gpu", "gpu_cl"},
          .listDevices = listDevices,
          .chosenDevice = chosenDevice};
}

}  // namespace passlens::runtime::vulkan
