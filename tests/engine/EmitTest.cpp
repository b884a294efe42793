// Emits models as C++, builds them with warnings as errors under ASan and UBSan, and holds them to `reference`.
#include <QDir>
#include <QtTest>
#include <random>

#include <fmt/format.h>

#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/support/Text.h"
#include "engine/emit/Project.h"
#include "engine/inputs/RandomInputs.h"
#include "engine/outside/Process.h"
#include "engine/session/Session.h"
#include "engine/target/Runner.h"
#include "runtime/agreement/Tolerance.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/SweepCases.h"

using namespace passlens;
using namespace passlens::engine;

namespace {

/// Many models in one program, since most of a build's time goes into the headers.
class Bundle {
public:
  /// Its state is carried through the runs, and then reset for the first of them once more.
  void add(const std::string& title, const Model& model, const emitter::Program& program,
           std::vector<std::vector<Tensor>> runs) {
    const std::string name = fmt::format("m{}", count_++);
    emitter::saveProject(emitter::projectFilesOf(program, name), folder_.path());
    source_ += fmt::format("#include \"{0}.cpp\"\n#include \"{0}_data.cpp\"\n", name);
    // The arena is on the heap so that ASan sees its exact ends, and is filled with what no result should depend on.
    calls_ += fmt::format(
        "{{ using namespace {}; void* arena = std::memset(std::malloc(kArenaBytes), 0x5A, kArenaBytes);\n", name);
    Session session(model, {.backend = test::kReference});
    const std::size_t restart = runs.size();
    runs.push_back(runs.front());
    for (std::size_t run = 0; run < runs.size(); ++run) {
      if (run % restart == 0) calls_ += "reset(arena);\n";
      for (const Tensor& input : runs[run]) inputs_ += input.data.text().substr(0, bytesIn(input));
      calls_ += "step(kInputs, run, kOutputs, arena);\n";
      for (const std::optional<Tensor>& output : session.run({0}, runs[run], run % restart == 0, {}))
        expected_.emplace_back(title, *output);
    }
    calls_ += "std::free(arena); }\n";
  }

  /// A line for each fault.
  std::string faults() const {
    const std::string program = folder_.path() / "bundle";
    writeFile(program + ".in", inputs_);
    writeFile(program + ".cpp", source_ + R"(#include <cstdio>
      #include <cstdlib>
      template <class Inputs, class Outputs>
      void step(const Inputs& inputs, bool (*run)(void*), const Outputs& outputs, void* arena) {
        for (const auto& each : inputs) if (std::fread(each.data(arena), 1, each.bytes, stdin) != each.bytes) std::abort();
        if (!run(arena)) std::abort();
        for (const auto& each : outputs) std::fwrite(each.data(arena), 1, each.bytes, stdout);
      }
      int main(int, char** argv) { if (!std::freopen(argv[1], "rb", stdin)) return 1;
    )" + calls_ + "}\n");
    const ProcessResult built = runProcess(
        splitCommand("c++ -std=c++17 -Wall -Wextra -Wshadow -Werror -fno-exceptions -fno-rtti -ffp-contract=off "
                     "-fsanitize=address,undefined -fno-sanitize-recover=all -o " +
                     program + " " + program + ".cpp"));
    if (!built.succeeded()) return built.errors.substr(0, 6000);
    const ProcessResult ran = runProcess(std::array{program, program + ".in"});
    if (!ran.succeeded()) return ran.errors.substr(0, 3000);
    std::string text;
    std::string_view rest = ran.output;
    for (const auto& [title, expected] : expected_) {
      const Tensor found{expected, Bytes::copyOf(std::span(rest.substr(0, bytesIn(expected))))};
      rest.remove_prefix(found.data.size());
      if (const auto mismatch = runtime::findMismatch(found, expected)) text += title + ": " + *mismatch + "\n";
    }
    return text;
  }

private:
  ScratchFolder folder_;
  int count_ = 0;
  std::string source_, calls_, inputs_;
  std::vector<std::pair<std::string, Tensor>> expected_;
};

std::vector<std::vector<Tensor>> randomRuns(const Model& model, std::uint64_t count) {
  std::vector<std::vector<Tensor>> runs(count);
  for (std::uint64_t run = 0; run < count; ++run) runs[run] = randomInputsFor(model, {}, {1, run});
  return runs;
}

/// Windows of all kinds, with branches that join again and results that are also outputs.
std::string randomImageNetwork(std::uint32_t seed) {
  std::mt19937 random(seed);
  const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  struct Image {
    int height, width, depth;
    bool operator==(const Image&) const = default;
  };
  const int batch = between(1, 2);
  std::vector<Image> images{{between(9, 30), between(3, 6), between(1, 4)}};
  const auto typeOf = [&](const Image& x) {
    return fmt::format("f32[{},{},{},{}]", batch, x.height, x.width, x.depth);
  };
  std::string text = fmt::format("input %t0: {}\n", typeOf(images[0]));
  for (int next = 1; next <= 12; ++next) {
    const int from = std::max(next - (between(0, 3) == 0 ? 2 : 1), 0);
    const Image x = images[from];
    const int stride = between(0, 4) == 0 ? between(2, 3) : 1;
    const int taps = between(1, 4);
    Image y{(x.height + stride - 1) / stride, x.width, x.depth};
    const std::string window = fmt::format("padding=SAME, stride_h={}, stride_w=1", stride);
    const char* weights = "[0.5, -0.25, 0.125, -0.5, 0.75, -0.375, 0.25, ...]";
    std::string call;
    if (const int kind = between(0, 5); kind == 0) {
      call = fmt::format("MaxPool2D{{{}, filter_height={}, filter_width=2}}(%t{})", window, taps, from);
    } else if (kind == 1) {
      text += fmt::format("object %w{}: f32[1,{},3,{}] = {}\n", next, taps, x.depth, weights);
      call = fmt::format("DepthwiseConv2D{{{}, depth_multiplier=1, dilation_h_factor={}}}(%t{}, %w{})", window,
                         between(1, 2), from, next);
    } else if (kind <= 3) {
      y.depth = between(0, 1) ? x.depth : between(1, 12);
      text += fmt::format("object %w{}: f32[{},{},2,{}] = {}\n", next, y.depth, taps, x.depth, weights);
      call = fmt::format("Conv2D{{{}}}(%t{}, %w{})", window, from, next);
    } else {
      y = x;
      call = kind == 4 ? fmt::format("Tanh(%t{})", from)
                       : fmt::format("Sub(%t{}, %t{})", next - 1,
                                     std::ranges::find(images, y = images.back()) - images.begin());
    }
    images.push_back(y);
    text += fmt::format("%t{}: {} = {}\n", next, typeOf(y), call);
    if (next == 12 || between(0, 14) == 0) text += fmt::format("output %t{}\n", next);
  }
  return text;
}

const std::string kStreaming = R"(coco 1
  module {
    input %x: f32[1,2]
    object %from: i32[2] = [0, 2]
    object %size: i32[2] = [1, 4]
    = CallOnce{init_subgraph_index=1}()
    %handle: resource[] = VarHandle{shared_name="past"}()
    %past: f32[1,4] = ReadVariable(%handle)
    %all: f32[1,6] = Concatenation{axis=1}(%past, %x)
    %kept: f32[1,4] = Slice(%all, %from, %size)
    = AssignVariable(%handle, %kept)
    output %all
  }
  module {
    object %first: f32[1,4] = [1, 2, 3, 4]
    %handle: resource[] = VarHandle{shared_name="past"}()
    = AssignVariable(%handle, %first)
  })";

const std::string kChain = R"(
  input %x: f32[1,64,8,1]
  object %wide: f32[16,3,3,1] = [1, 2, ...]
  object %narrow: f32[1,3,3,16] = [1, 2, ...]
  %a: f32[1,64,8,16] = Conv2D{padding=SAME, stride_h=1, stride_w=1}(%x, %wide)
  %y: f32[1,64,8,1] = Conv2D{padding=SAME, stride_h=1, stride_w=1}(%a, %narrow)
  output %y)";

/// Names that would end a comment or a string, or go on to the next line.
const std::string kOddNames =
    "input %x \"a\\\"*/\\n#error ?\?/\\\\\": f32[2] "
    "%y \"\\xe2\\x80\\xae@name@\\xff\\\\\": f32[2] = Neg(%x) output %y";

Model sampleModel(const char* name) { return loadModel(test::sourcePath(std::string("resources/samples/") + name)); }

}  // namespace

class EmitTest : public QObject {
  Q_OBJECT

private Q_SLOTS:
  void operatorsAgreeWithTheReference() {
    Bundle bundle;
    int emitted = 0;
    for (const QFileInfo& archive : QDir(test::sourcePath("tests/data/sweep").c_str()).entryInfoList({"*.zip"})) {
      for (const auto& [name, sweepCase] : test::readCases(archive.filePath().toStdString())) {
        const Model model = readModel(sweepCase.model);
        const emitter::Program program = emitter::writeProgram(model, pipelineOptionsFor({}, sweepCase.inputs));
        if (!program.refusals.empty()) continue;
        bundle.add(name, model, program, {sweepCase.inputs, sweepCase.inputs});
        ++emitted;
      }
    }
    QVERIFY(emitted > 900);
    VERIFY_EMPTY(bundle.faults());
  }

  void stripsAndOverlapsChangeNoResult() {
    Bundle bundle;
    int inStrips = 0;
    int overwriting = 0;
    for (std::uint32_t seed = 0; seed < 60; ++seed) {
      const Model model = test::parseSound(randomImageNetwork(seed));
      const emitter::Program program = emitter::writeProgram(model, {});
      inStrips += program.instrsInStrips > 0;
      overwriting += program.body.find("overwrites") != std::string::npos;
      bundle.add(fmt::format("seed {}", seed), model, program, randomRuns(model, 1));
    }
    QVERIFY(inStrips > 10 && overwriting > 10);
    const Model streaming = test::parseSound(kStreaming);
    bundle.add("streaming", streaming, emitter::writeProgram(streaming, {}), randomRuns(streaming, 4));
    const Model shapes = sampleModel("shapes_int8.tflite");
    bundle.add("shapes", shapes, emitter::writeProgram(shapes, {}), randomRuns(shapes, 1));
    const Model oddNames = test::parseSound(kOddNames);
    bundle.add("names", oddNames, emitter::writeProgram(oddNames, {}), randomRuns(oddNames, 1));
    VERIFY_EMPTY(bundle.faults());
  }

  void aChainNeedsLittleMoreThanItsInput() {
    const emitter::Program program = emitter::writeProgram(test::parseSound(kChain), {});
    QCOMPARE(program.instrsInStrips, std::size_t{2});
    QCOMPARE(program.arenaBytes, 4 * (64 * 8 + 3 * 8 * 16));
  }

  void onlyTheHeadersInUseAreWritten() {
    const emitter::Program program =
        emitter::writeProgram(test::parseSound("input %x: f32[2] %y: f32[2] = Neg(%x) output %y"), {});
    QCOMPARE(
        join(emitter::projectFilesOf(program, "net"), " ", [](const emitter::ProjectFile& file) { return file.path; }),
        "net.h net.cpp net_data.cpp main.cpp CMakeLists.txt loops/Basics.h loops/FixedPoint.h loops/Unary.h");
    VERIFY_CONTAINS(test::errorOf([&] { emitter::projectFilesOf(program, "a b"); }), "cannot name a namespace");
    QCOMPARE(emitter::projectNameFor("/x/3-d (final).tflite"), "model_3_d_final");

    const ScratchFolder folder;
    emitter::saveProject(emitter::projectFilesOf(program, "net"), folder.path());
    emitter::saveProject(emitter::projectFilesOf(program, "net"), folder.path());
    writeFile(folder.path() / "main.cpp", "int main() {}");
    VERIFY_CONTAINS(
        test::errorOf([&] { emitter::saveProject(emitter::projectFilesOf(program, "other"), folder.path()); }),
        "main.cpp was not written by PassLens");
    QVERIFY(!exists(folder.path() / "other.h"));
  }

  void whatCannotBeEmittedIsListedByOperator() {
    const emitter::Program program = emitter::writeProgram(
        test::parseSound(
            "input %x: f32[2] %a: f32[2] = Sign(%x) %b: f32[2] = LogSoftmax(%a) %y: f32[2] = Sign(%b) output %y"),
        {});
    QCOMPARE(program.refusals.size(), std::size_t{3});
    const std::string message = test::errorOf([&] { throwIfRefused(program); });
    VERIFY_CONTAINS(message, "(Sign) and 1 more: emitted code has no such operator");
    VERIFY_CONTAINS(message, "(LogSoftmax)");
  }

  void hugeTensorsAreNotPlannedRowByRow() {
    const auto emitRows = [](int rows) {
      return emitter::writeProgram(
          test::parseSound(fmt::format(
              "input %x: f32[1,{0},1,1] %y: f32[1,{0},1,1] = MaxPool2D{{padding=SAME, stride_h=1, stride_w=1, "
              "filter_height=3, filter_width=1}}(%x) output %y",
              rows)),
          {});
    };
    QCOMPARE(emitRows(200'000'000).arenaBytes, 1'600'000'000);
    VERIFY_CONTAINS(test::errorOf([&] { emitRows(600'000'000); }), "the limit is 2 GiB");
  }

  void theProgramServesAsATarget() {
    const Model model = test::parseSound(kStreaming);
    const std::vector<std::vector<Tensor>> runs = randomRuns(model, 2);
    const RunnerJob job{model, {{{0}, runs[0], true}, {{0}, runs[1], false}, {{0}, runs[1], true}}};
    const RunnerReply reply = askRunner(targetNamed("cpp"), {&job, 1}).replies.at(0);
    VERIFY_EMPTY(reply.failure);
    Session session(model, {});
    for (std::size_t i = 0; i < job.calls.size(); ++i)
      QVERIFY(reply.outputs[i].at(0)->data ==
              session.run({0}, job.calls[i].inputs, job.calls[i].resetsState, {})[0]->data);
    QVERIFY(reply.figures.at("arena_bytes") > 0);
  }
};

QTEST_GUILESS_MAIN(EmitTest)
#include "EmitTest.moc"
