// ScalingBench [GRAPH [BACKEND [SIZE...]]]: how the processor time of lowering and running grows with a graph's width.
// Each graph has one tensor or operator that meets SIZE others. A name may be `all`.
#include <algorithm>
#include <ctime>

#include "core/support/Error.h"
#include "core/text/Parser.h"
#include "engine/inputs/RandomInputs.h"
#include "engine/session/Session.h"
#include "engine/timeline/Timeline.h"

using namespace passlens;
using namespace passlens::engine;

namespace {

/// `format` once for each number from 0, which is {0}; {1} is the next number.
std::string repeated(int count, std::string_view format, std::string_view separator = "\n") {
  std::string text;
  for (int i = 0; i < count; ++i) {
    text += fmt::format(fmt::runtime(format), i, i + 1);
    text += i + 1 < count ? separator : " ";
  }
  return text;
}

/// An unrolled recurrence over the rows %r0, %r1, ..., which `rows` takes from %x.
std::string recurrence(int size, std::string_view rowType, const std::string& rows) {
  const std::string step = fmt::format("%s{{0}}: {0} = Add(%h{{0}}, %r{{0}}) %h{{1}}: {0} = Tanh(%s{{0}})", rowType);
  return fmt::format("input %x: f32[{0},4] input %h0: {1} {2} {3} output %h{0}", size, rowType, rows,
                     repeated(size, step));
}

std::string unpacking(int size) {
  return fmt::format("{} = Unpack{{num={}}}(%x)\n", repeated(size, "%r{0}: f32[4]", ", "), size);
}

/// Joins as many results of operators, which all read one input.
std::string joining(int size, const std::string& join) {
  return fmt::format("input %x: f32[1,4] {} %y: {}({}) output %y",
                     repeated(size, "object %k{0}: f32[] = [{1}.5] %r{0}: f32[1,4] = Mul(%x, %k{0})"), join,
                     repeated(size, "%r{0}", ", "));
}

struct Graph {
  std::string_view name;
  std::string (*text)(int size);
};

const std::array kGraphs{
    Graph{"unpack", [](int size) { return recurrence(size, "f32[4]", unpacking(size)); }},
    Graph{"outputs",
          [](int size) {
            return fmt::format("input %x: f32[{},4] {} {}", size, unpacking(size), repeated(size, "output %r{0}"));
          }},
    Graph{"slice",
          [](int size) {
            return recurrence(
                size, "f32[1,4]",
                "object %size: i32[2] = [1, 4]\n" + repeated(size,
                                                             "object %b{0}: i32[2] = [{0}, 0] "
                                                             "%r{0}: f32[1,4] = Slice(%x, %b{0}, %size)"));
          }},
    Graph{"strided-slice",
          [](int size) {
            return recurrence(size, "f32[4]",
                              "object %step: i32[2] = [1, 1]\n" +
                                  repeated(size,
                                           "object %b{0}: i32[2] = [{0}, 0] object %e{0}: i32[2] = [{1}, 4] "
                                           "%r{0}: f32[4] = "
                                           "StridedSlice{{shrink_axis_mask=1}}(%x, %b{0}, %e{0}, %step)"));
          }},
    Graph{"gather",
          [](int size) {
            return recurrence(size, "f32[4]",
                              repeated(size, "object %i{0}: i32[] = [{0}] %r{0}: f32[4] = Gather(%x, %i{0})"));
          }},
    Graph{"shared-weights",
          [](int size) {
            return fmt::format("input %h0: f32[1,2] object %w: f32[2,2] = [0.5, 1, -1, 0.5] {} output %h{}",
                               repeated(size,
                                        "%s{0}: f32[1,2] = FullyConnected(%h{0}, %w) "
                                        "%h{1}: f32[1,2] = Logistic(%s{0})"),
                               size);
          }},
    Graph{"pack", [](int size) { return joining(size, fmt::format("f32[{0},1,4] = Pack{{values_count={0}}}", size)); }},
    Graph{"concatenation", [](int size) { return joining(size, fmt::format("f32[{},4] = Concatenation", size)); }},
    Graph{"inputs", [](int size) {
            return fmt::format("{} %y: f32[{},4] = Concatenation({}) output %y",
                               repeated(size, "input %r{0}: f32[1,4]"), size, repeated(size, "%r{0}", ", "));
          }}};

template <class Work>
double processorSecondsOf(Work work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

void measure(const Graph& graph, BackendId backend, int size) {
  const Model model = parseModel("module { " + graph.text(size) + " }");
  const std::vector<Tensor> inputs = randomInputsFor(model);
  const RunOptions options{.backend = backend};
  fmt::print("{:15}{:7}{:6}", graph.name, nameOf(backend), size);
  for (const char* pipeline : {"default", "onert"}) {
    Timeline timeline;
    const double seconds =
        processorSecondsOf([&] { timeline = runPipeline(model, pipeline, pipelineOptionsFor(options, inputs)); });
    timeline.result();
    const Stage& slowest = *std::ranges::max_element(timeline.stages, {}, &Stage::seconds);
    fmt::print("  {} {:6.3f} s {:31}", pipeline, seconds, "(" + slowest.pass + ")");
  }
  fmt::print("  run {:6.3f} s\n", processorSecondsOf([&] { runStage(model, inputs, options); }));
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) try {
  const auto isChosen = [&](int place, std::string_view name) {
    return argc <= place || argv[place] == name || argv[place] == std::string_view("all");
  };
  std::vector<int> sizes;
  for (int i = 3; i < argc; ++i) sizes.push_back(std::stoi(argv[i]));
  if (sizes.empty()) sizes = {1'000, 10'000, 50'000};
  for (const Graph& graph : kGraphs) {
    for (const BackendId backend : runtime::choosableBackends()) {
      if (backend == runtime::referenceBackend() || !isChosen(1, graph.name) || !isChosen(2, nameOf(backend))) {
        continue;
      }
      for (const int size : sizes) measure(graph, backend, size);
    }
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "\n{}\n", error.what());
  return 1;
}
