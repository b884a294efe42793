// The time that models take on a Vulkan device, as a whole and kernel by kernel.
#include <algorithm>
#include <map>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "core/formats/ModelFile.h"
#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/support/Text.h"
#include "engine/inputs/RandomInputs.h"
#include "engine/session/Session.h"
#include "engine/timeline/Timeline.h"
#include "runtime/backends/vulkan/Devices.h"
#include "runtime/executor/Executor.h"
#include "tests/support/Backends.h"

namespace {

using namespace passlens;

struct KernelTimes {
  Location instr;
  std::string kernel;
  std::vector<double> milliseconds;
};

double medianOf(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// In order of first execution, from timestamps.
std::vector<KernelTimes> timeKernels(const Model& lowered, std::span<const Tensor> inputs,
                                     const engine::RunOptions& options) {
  runtime::Executor executor(lowered, options.entry, {options.lowering.device});
  executor.setInputs(inputs);
  std::vector<KernelTimes> kernels;
  std::map<Location, std::size_t> rows;
  for (int run = 0; run < options.repeat; ++run) {
    executor.run({}, [&](const runtime::StepEvent& step) {
      const auto [row, isNew] = rows.emplace(step.instr, kernels.size());
      if (isNew)
        kernels.push_back({step.instr, step.kernel ? step.kernel->description() + "; " + step.kernel->geometry() : ""});
      kernels[row->second].milliseconds.resize(run + 1);
      kernels[row->second].milliseconds[run] += 1e3 * step.seconds;
    });
  }
  return kernels;
}

void benchmark(const std::string& path, const engine::RunOptions& options, bool listKernels) {
  const Model model = loadModel(path);
  const std::vector<Tensor> inputs = engine::randomInputsFor(model, {.entry = options.entry});
  const engine::RunResult run = engine::runStage(
      engine::runPipeline(model, "default", engine::pipelineOptionsFor(options, inputs)).result(), inputs, options);

  double onDevice = 0;
  for (const auto& [where, kernel, times] : timeKernels(run.lowered, inputs, options)) {
    const Module& module = run.lowered[where.module];
    const InstrId instr = where.entity.as<Instr>();
    const double median = medianOf(times);
    if (module[instr].backend == test::kVulkan) onDevice += median;
    if (!listKernels) continue;
    fmt::print("  {:10.4f} ms {:>8} MACs  {:8} {:32} {}\n", median, countText(macsOf(module, instr)),
               nameOf(*module[instr].backend), describe(module, instr), kernel);
  }
  fmt::print("{}: {:.4f} ms a run, {:.4f} ms in shaders; {}\n", printable(path), run.medianMilliseconds, onDevice,
             join(run.placement, ", ",
                  [](const auto& entry) { return fmt::format("{} on {}", entry.second, nameOf(entry.first)); }));
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> models;
  engine::RunOptions options{.backend = test::kVulkan, .repeat = 200};
  bool listKernels = false;
  CLI::App parser("Times models on a Vulkan device. Every figure is a median.");
  parser.add_option("models", models)->required();
  parser.add_option("--gpu", options.lowering.device.gpu, "The device's position, or part of its name");
  parser.add_option("--repeat", options.repeat)->check(CLI::PositiveNumber)->capture_default_str();
  parser.add_flag("--float16", options.lowering.device.float16, "Multiply in 16 bits");
  parser.add_flag("--kernels", listKernels, "List every instruction");
  CLI11_PARSE(parser, argc, argv);

  try {
    const runtime::DeviceInfo device = runtime::vulkan::chosenDevice(options.lowering.device.gpu);
    fmt::print("{} ({}), {}{}\n", device.name, device.type, device.driver,
               device.software ? "; these are not a GPU's times" : "");
    for (const std::string& path : models) benchmark(path, options, listKernels);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
  return 0;
}
