#include "runtime/backends/vulkan/VulkanKernel.h"

#include <algorithm>
#include <sstream>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "runtime/backends/vulkan/EmbeddedShaders.h"
#include "runtime/backends/vulkan/device/ConstantStore.h"

namespace passlens::runtime::vulkan {
namespace {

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
      for (const Source& source : dispatch.sources) {
        const std::pair key(source.kind, source.index);
        if (!regions.contains(key)) regions[key] = regionFor(plan, call, source);
      }
    }
    constants_.flush();
    program_.add(plan, [&](const Source& source) { return regions.at({source.kind, source.index}); });
    for (const auto& [source, region] : regions) {
      if (source.first == Source::Kind::Output) outputs_[source.second] = program_.download(region);
    }
  }

  void run(const OpCall& call, const std::stop_token& stop) {
    for (const auto& [slot, staged] : inputs_) {
      if (call.input(slot).hasBytes) std::copy_n(call.input(slot).bytes.begin(), staged.size(), staged.begin());
    }
    program_.run(stop);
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
    const Region region = program_.temporary(*byteSize(tensor.type, tensor.count()));
    if (source.kind == Source::Kind::Input)
      std::ranges::fill(inputs_[source.index] = program_.upload(region), std::byte{});
    return region;
  }

  ConstantStore constants_;
  Program program_;
  std::map<std::size_t, std::span<std::byte>> inputs_, outputs_;
};

class VulkanKernel final : public Kernel {
public:
  VulkanKernel(const Adapter& adapter, Plan plan) : adapter_(adapter), plan_(std::move(plan)) {}

  void run(const OpCall& call, RunContext& context) override {
    if (!program_) program_.emplace(openDevice(adapter_), plan_, call);
    program_->run(call, context.stopToken());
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
    return fmt::format("{}, shader {}", plan_.description, plan_.dispatches.back().shader);
  }

private:
  const Adapter& adapter_;
  Plan plan_;
  std::optional<SingleCallProgram> program_;
};

}  // namespace

std::unique_ptr<Kernel> makeKernel(const Adapter& adapter, Plan plan) {
  return std::make_unique<VulkanKernel>(adapter, std::move(plan));
}

std::string shaderSourceOf(const Plan& plan) {
  if (plan.dispatches.empty()) return {};
  const Dispatch& last = plan.dispatches.back();
  std::string header = fmt::format("// {}, with these constants:\n", last.shader);
  for (const auto& [name, value] : last.constants) header += fmt::format("//   {} = {}\n", name, value);
  return header + sourceOf(shaderNamed(last.shader).file);
}

}  // namespace passlens::runtime::vulkan
