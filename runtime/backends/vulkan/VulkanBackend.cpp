#include "runtime/backends/vulkan/VulkanBackend.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <sstream>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "runtime/backends/vulkan/Devices.h"
#include "runtime/backends/vulkan/EmbeddedShaders.h"
#include "runtime/backends/vulkan/VulkanModule.h"

namespace passlens::runtime::vulkan {
namespace {

constexpr int kTimedRuns = 3;

/// A shader's text, with each #include replaced by the file that it names.
std::string sourceOf(std::string_view file) {
  constexpr std::string_view kInclude = "#include \"";
  std::istringstream lines{std::string(shaderText(file))};
  std::string source;
  for (std::string line; std::getline(lines, line);) {
    source += line.starts_with(kInclude) ? sourceOf(line.substr(kInclude.size(), line.rfind('"') - kInclude.size()))
                                         : line + '\n';
  }
  return source;
}

/// Runs one call on tensors in host memory: it uploads the inputs, runs the plan and downloads the outputs.
class SingleCallProgram {
public:
  SingleCallProgram(const std::shared_ptr<Device>& device, const Plan& plan, const OpCall& call)
      : constants_(device), program_(device) {
    std::map<std::pair<Source::Kind, std::size_t>, Region> regions;
    for (const Dispatch& dispatch : plan.dispatches) {
      for (const auto [kind, index] : dispatch.sources) {
        if (!regions.contains({kind, index})) regions[{kind, index}] = regionFor(plan, call, {kind, index});
      }
    }
    constants_.flush();
    program_.add(plan, [&](const Source& source) { return regions.at({source.kind, source.index}); });
    for (const auto& [source, region] : regions) {
      if (source.first == Source::Kind::Output) outputs_[source.second] = program_.download(region);
    }
  }

  void run(const OpCall& call) {
    for (const auto& [slot, staged] : inputs_) {
      if (call.input(slot).hasBytes) std::copy_n(call.input(slot).bytes.begin(), staged.size(), staged.begin());
    }
    program_.run();
    for (const auto& [slot, staged] : outputs_) {
      if (call.output(slot).hasBytes) std::ranges::copy(staged, call.output(slot).bytes.begin());
    }
  }

private:
  Region regionFor(const Plan& plan, const OpCall& call, const Source& source) {
    if (source.kind == Source::Kind::Packed) return constants_.place(plan.packings[source.index].make());
    if (source.kind != Source::Kind::Input && source.kind != Source::Kind::Output) return {};
    const TensorRef& tensor = (source.kind == Source::Kind::Input ? call.inputs : call.outputs)[source.index];
    if (tensor.constant) return constants_.place(tensor.toTensor().data);
    const Region region = program_.temporary(tensor.count() * bytesOf(tensor.type));
    if (source.kind == Source::Kind::Input)
      std::ranges::fill(inputs_[source.index] = program_.upload(region), std::byte{});
    return region;
  }

  ConstantStore constants_;
  Program program_;
  std::map<std::size_t, std::span<std::byte>> inputs_, outputs_;
};

/// Compiles its shaders on its first run. Within a module it only describes an instruction and is never run, since the
/// phase's command buffer does the work.
class VulkanKernel final : public Kernel {
public:
  VulkanKernel(const Adapter& adapter, Plan plan) : adapter_(adapter), plan_(std::move(plan)) {}

  void run(const OpCall& call, RunContext& /*context*/) override {
    if (!program_) program_.emplace(openDevice(adapter_), plan_, call);
    program_->run(call);
  }

  std::size_t packedBytes() const override {
    std::size_t bytes = 0;
    for (const Packing& packing : plan_.packings) bytes += packing.bytes;
    return bytes;
  }

  std::string geometry() const override {
    if (plan_.dispatches.empty()) return {};
    return fmt::format("{}{}{} workgroups of {}", plan_.tile, plan_.tile.empty() ? "" : "; ",
                       join(plan_.dispatches, " + ", [](const Dispatch& each) { return std::to_string(each.groups); }),
                       plan_.dispatches.front().constants.at("groupSize"));
  }

  std::string description() const override {
    if (plan_.dispatches.empty()) return plan_.description;
    return fmt::format("{}, shader {}", plan_.description, plan_.dispatches.front().shader);
  }

  std::string source() const {
    if (plan_.dispatches.empty()) return {};
    const Dispatch& first = plan_.dispatches.front();
    std::string header = fmt::format("// {}, with these constants:\n", first.shader);
    for (const auto& [name, value] : first.constants) header += fmt::format("//   {} = {}\n", name, value);
    return header + sourceOf(shaderNamed(first.shader).file);
  }

private:
  const Adapter& adapter_;
  Plan plan_;
  std::optional<SingleCallProgram> program_;
};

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

  std::unique_ptr<Kernel> prepare(const OpCall& call) override {
    return std::make_unique<VulkanKernel>(adapter_, planCall(call, traits_));
  }

  std::vector<PackedOperand> pack(const OpCall& call) override {
    std::vector<PackedOperand> operands;
    for (const Packing& packing : planCall(call, traits_).packings)
      operands.push_back({packing.name, packing.make(), packing.replaces});
    return operands;
  }

  KernelReport report(const OpCall& call) override {
    const VulkanKernel kernel(adapter_, planCall(call, traits_));
    return {kernel.description(), kernel.geometry(), kernel.source(), 0, kernel.packedBytes()};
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
    return loadModule(module, self, device_, traits_, *constants_);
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
