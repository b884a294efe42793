// PassBench MODEL...: the time of the default pipeline, and of checking values after each of its rewrites.
#include <chrono>

#include "core/formats/ModelFile.h"
#include "core/support/Error.h"
#include "engine/bisect/ValueCheck.h"
#include "passes/Pass.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;

namespace {

template <class Work>
double secondsOf(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void measure(const char* path) {
  const Model model = loadModel(path);
  Timeline timeline;
  const double checked = secondsOf([&] { runPipeline(model, "default", {}, Verification::EveryPass); });
  const double plain = secondsOf([&] { timeline = runPipeline(model, "default"); });
  std::vector<Moment> moments;
  for (std::size_t stage = 1; stage < timeline.stages.size(); ++stage) {
    for (std::size_t done = 1; done <= timeline.stages[stage].journal.rewrites.size(); ++done)
      moments.push_back({stage, done});
  }
  fmt::print("{}: {} operators, {} rewrites\n  default {:.3f} s; verifying every rewrite and pass {:.3f} s\n", path,
             model[{0}].program().size(), moments.size(), plain, checked);
  if (moments.size() > 20'000) return;

  // Running the whole model after each rewrite is timed on an even sample of them.
  constexpr std::size_t kSamples = 40;
  const std::vector<Tensor> inputs = randomInputsFor(model);
  const double incremental =
      secondsOf([&] { require(checkValues(timeline, inputs, {}, {}, {1e-3}).verdict.isSame(), "the values moved"); });
  double whole = 0;
  double inference = 0;
  for (std::size_t sample = 0; sample < kSamples; ++sample) {
    const Moment& moment = moments[sample * moments.size() / kSamples];
    const Model state = withoutLowering(timeline.modelAt(moment.stage, moment.rewrite));
    whole += secondsOf([&] { inference += runStage(state, inputs).medianMilliseconds / 1e3; });
  }
  const double scale = static_cast<double>(moments.size()) / kSamples;
  fmt::print("  value check {:.3f} s; a whole run after each rewrite {:.3f} s, of which inference {:.3f} s\n",
             incremental, whole * scale, inference * scale);
}

}  // namespace

int main(int argc, char** argv) {
  for (const char* path : std::span(argv, argc).subspan(1)) measure(path);
}
