// For tuning kernels: the least time that each instruction of a model takes over many runs. Unlike a median, that holds
// steady on a busy machine.
//
//   KernelBench MODEL [THREADS [SECONDS]]
#include <chrono>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "core/formats/ModelFile.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/Statistics.h"
#include "engine/inputs/RandomInputs.h"
#include "engine/session/Session.h"
#include "engine/timeline/Timeline.h"
#include "runtime/executor/Executor.h"

namespace {

using namespace passlens;

template <class Work>
double millisecondsOf(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

struct Timing {
  double milliseconds = INFINITY;
  std::string kernel;
};

void printTiming(const Module& module, InstrId instr, const Timing& timing) {
  std::string operands;
  for (const ObjectId object : objectsRead(module, instr)) operands += specText(module[object]) + " ";
  for (const ObjectId object : objectsWritten(module, instr)) operands += "-> " + specText(module[object]);
  fmt::print("{:9.4f} ms {:6.1f} GMAC/s  {:20} {:32} {}\n", timing.milliseconds,
             static_cast<double>(macsOf(module, instr)) / timing.milliseconds / 1e6, instrName(module, instr),
             timing.kernel, operands);
}

void benchmark(const char* path, int threads, double seconds) {
  const Model model = loadModel(path);
  const engine::RunOptions options{.threads = threads};
  const std::vector<Tensor> inputs = engine::randomInputsFor(model, {.entry = options.entry});
  const Model lowered = engine::runPipeline(model, "default", engine::pipelineOptionsFor(options, inputs)).result();

  std::optional<runtime::Executor> executor;
  const double preparing =
      millisecondsOf([&] { executor.emplace(lowered, options.entry, runtime::ExecutorOptions{{threads}}); });
  executor->setInputs(inputs);

  std::map<Location, Timing> timings;
  const runtime::StepObserver observer = [&](const runtime::StepEvent& step) {
    Timing& timing = timings[step.instr];
    timing.milliseconds = std::min(timing.milliseconds, 1e3 * step.seconds);
    if (step.kernel && timing.kernel.empty()) timing.kernel = step.kernel->description();
  };
  double fastest = INFINITY;
  for (double spent = 0; spent < 1e3 * seconds;) {
    const double run = millisecondsOf([&] { executor->run(); });
    fastest = std::min(fastest, run);
    spent += run + millisecondsOf([&] { executor->run({}, observer); });
  }

  double sum = 0;
  for (const auto& [where, timing] : timings) {
    printTiming(lowered[where.module], where.entity.as<Instr>(), timing);
    sum += timing.milliseconds;
  }
  fmt::print("sum {:.4f} ms, fastest run {:.4f} ms, preparation {:.2f} ms\n", sum, fastest, preparing);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("usage: KernelBench MODEL [THREADS [SECONDS]]");
  benchmark(argv[1], argc > 2 ? std::stoi(argv[2]) : 1, argc > 3 ? std::stod(argv[3]) : 1);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
