// Scheduling, memory planning and the execution of what they plan.
#include <QtTest>
#include <random>
#include <thread>

#include "core/ir/GlobalData.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/session/KernelComparison.h"
#include "engine/session/PartitionFile.h"
#include "engine/timeline/Stepping.h"
#include "engine/timeline/Timeline.h"
#include "passes/lowering/Heft.h"
#include "passes/storage/RangeMaximum.h"
#include "runtime/agreement/Tolerance.h"
#include "runtime/backends/vulkan/Devices.h"
#include "runtime/memory/MemoryPlanner.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/RandomGraph.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;
using runtime::PlannerKind;

namespace {

constexpr std::array kPlanners{PlannerKind::Bump, PlannerKind::FirstFit, PlannerKind::Wic};

constexpr std::string_view kChain = R"ir(
  input %x: f32[1,8]
  %a: f32[1,8] = Tanh(%x) from(0)
  %b: f32[1,8] = Abs(%a) from(1)
  %c: f32[1,8] = Tanh(%b) from(2)
  %y: f32[1,8] = Neg(%c) from(3)
  output %y)ir";

bool hasVulkan() { return test::errorOf(runtime::vulkan::listDevices).empty(); }

/// A bag whose use back ends are not exactly those of its readers, if there is one.
std::string findStaleUses(const Module& module) {
  std::vector<BackendSet> uses(module.idLimit<Bag>());
  for (const OutputId output : module.outputs()) uses[module[output].bag.value].add(kBuiltinBackend);
  for (const InstrId instr : module.program()) {
    for (const BagId bag : bagsRead(module, instr)) uses[bag.value].add(module[instr].backend.value());
  }
  for (const BagId bag : module.all<Bag>()) {
    const BackendSet stored = module[bag].lowerInfo.value_or(OperandLowerInfo()).use_backends();
    if (stored != uses[bag.value])
      return fmt::format("{} has ({}), not ({})", describe(module, bag), stored.text(), uses[bag.value].text());
  }
  return {};
}

std::jthread cancelSoon(std::stop_source& source) {
  return std::jthread([&source] {
    QThread::msleep(50);
    source.request_stop();
  });
}

std::string placementOf(const Model& model, const PipelineOptions& options) {
  const Timeline timeline = runPipeline(model, "onert", options, Verification::EveryPass);
  const Module& module = timeline.result()[{0}];
  return join(module.program(), " ", [&](InstrId id) {
    return fmt::format("{}:{}", instrName(module, id), nameOf(module[id].backend.value()));
  });
}

}  // namespace

class LoweringTest : public QObject {
  Q_OBJECT

private slots:
  void initTestCase() { qputenv("PASSLENS_VULKAN_VALIDATE", "1"); }
  void cleanup() {
    if (hasVulkan()) VERIFY_EMPTY(join(runtime::vulkan::takeValidationMessages(), "\n"));
  }

  void thePlannersGiveOnertsWorkedExample() {
    const std::vector<Lifetime> lifetimes{{{0}, 0, 1, 640}, {{1}, 1, 2, 1280}, {{2}, 2, 2, 1920}};
    QCOMPARE(planArena(lifetimes, PlannerKind::Bump), (std::vector<std::uint64_t>{0, 640, 1920}));
    QCOMPARE(planArena(lifetimes, PlannerKind::FirstFit), (std::vector<std::uint64_t>{0, 640, 1920}));
    QCOMPARE(planArena(lifetimes, PlannerKind::Wic), (std::vector<std::uint64_t>{0, 1920, 0}));
    QCOMPARE(peakLiveBytes(lifetimes), 3200);
  }

  void noPlannerLetsLiveBagsOverlap() {
    std::mt19937_64 engine(4);
    for (int round = 0; round < 60; ++round) {
      std::vector<Lifetime> lifetimes;
      // In the first rounds, so many are live at once that some are set apart.
      const auto [count, span] = round < 3 ? std::pair(700U, 600U) : std::pair(40U, 8U);
      lifetimes.reserve(count);
      for (std::uint32_t i = 0; i < count; ++i)
        lifetimes.push_back({{i}, i / 2, i / 2 + engine() % span, engine() % 4 ? engine() % 1000 : 0});
      const std::vector<std::uint64_t> offsets = planArena(lifetimes, kPlanners[round % 3]);
      for (std::size_t i = 0; i < offsets.size(); ++i) {
        QCOMPARE(offsets[i] % 64, 0);
        for (std::size_t j = 0; j < i; ++j) {
          const std::uint64_t end = std::min(offsets[i] + lifetimes[i].bytes, offsets[j] + lifetimes[j].bytes);
          QVERIFY(lifetimes[j].last < lifetimes[i].first || std::max(offsets[i], offsets[j]) >= end);
        }
      }
    }
  }

  void anIndexBeatsAKindWhichBeatsTheDefault() {
    PipelineOptions options;
    applyOverride("TANH=reference", options.lowering);
    applyOverride("2=cpu", options.lowering);
    QCOMPARE(placementOf(test::parseSound(kChain), options), "Tanh:reference Abs:cpu Tanh:cpu Neg:cpu");
    const auto assignAllTheRest = [&](const Model& model) {
      return test::errorOf([&] { applyOverride("1-16000000=reference", options.lowering, &model); });
    };
    VERIFY_CONTAINS(assignAllTheRest(test::parseSound("input %x: f32[1] %y: f32[1] = Abs(%x) from(1048577) output %y")),
                    "too long");
    VERIFY_CONTAINS(test::errorOf([&] { applyOverride("1-16000000=cpu", options.lowering); }), "too long");
    VERIFY_EMPTY(assignAllTheRest(test::parseSound(kChain)));
    QCOMPARE(options.lowering.byIndex.at({{0}, 2}), test::kReference);
    VERIFY_CONTAINS(test::errorOf([&] { applyOverride("9-3=cpu", options.lowering); }), "no operator index");
    VERIFY_CONTAINS(test::errorOf([&] { applyOverride("Tan=cpu", options.lowering); }), "no operator \"Tan\"");
  }

  void partitionFilesWorkByOpcodeAndByName() {
    PipelineOptions byCode;
    applyPartitionFile(
        "\xef\xbb\xbf[partition]\r\nbackends=cpu,reference\r\ndefault = cpu\r\ncomply=opcode\r\n\r\n[OPCODE]\r\n; "
        "note\r\n_=reference\r\nABS=xnnpack\r\n",
        byCode);
    QCOMPARE(placementOf(test::parseSound(kChain), byCode), "Tanh:reference Abs:cpu Tanh:reference Neg:reference");
    PipelineOptions byName;
    applyPartitionFile("[partition]\ndefault=cpu\ncomply=opname\n[OPNAME]\nc=reference\n[OPCODE]\nABS=reference\n",
                       byName);
    QCOMPARE(placementOf(test::parseSound(kChain), byName), "Tanh:cpu Abs:cpu Tanh:reference Neg:cpu");
    VERIFY_CONTAINS(test::errorOf([&] { applyPartitionFile("[partition]\ndefault=cpu\n[OPCODE]\nABS=npu", byName); }),
                    "line 4: there is no back end \"npu\"");
  }

  void aPartitionFileMayNameItsOwnGroups() {
    const std::string file = "[partition]\nbackends=NPU,host\ndefault=host\n[OPCODE]\nABS=npu\n";
    PipelineOptions spare;
    QCOMPARE(join(applyPartitionFile(file, spare), "; "),
             "the group \"host\" runs on cpu; the group \"NPU\" runs on reference");
    QCOMPARE(placementOf(test::parseSound(kChain), spare), "Tanh:cpu Abs:reference Tanh:cpu Neg:cpu");
    PipelineOptions chosen;
    QCOMPARE(applyPartitionFile(file + "[groups]\nnpu=cpu", chosen).size(), 1);
    QCOMPARE(placementOf(test::parseSound(kChain), chosen), "Tanh:reference Abs:cpu Tanh:reference Neg:reference");
  }

  void heftMovesAChainOnlyIfTheWholeChainGains() {
    const auto schedule = [](std::size_t length) {
      std::vector<HeftTask> tasks;
      tasks.reserve(length);
      for (std::size_t i = 0; i < length; ++i) {
        tasks.push_back({{{test::kCpu, 3}, {test::kVulkan, 1}},
                         {{i ? i - 1 : HeftTask::Need::kCaller, 5}},
                         i + 1 == length ? 5. : 0.});
      }
      return scheduleByHeft(tasks);
    };
    QCOMPARE(schedule(4), std::vector(4, test::kCpu));
    QCOMPARE(schedule(6), std::vector(6, test::kVulkan));
  }

  void aMeasuredScheduleGivesTheSameResults() {
    const Model model = test::parseSound(test::randomGraph(5));
    PipelineOptions options{hasVulkan() ? test::kVulkan : test::kReference};
    options.lowering.scheduler = SchedulerKind::Heft;
    VERIFY_EMPTY(
        test::outputDifference(model, runPipeline(model, "default", options, Verification::EveryPass).result(), 1e-3));
  }

  void aFallbackHasItsReasonAndItsPermutes() {
    if (!hasVulkan()) QSKIP("there is no Vulkan device");
    const Model model =
        test::parseSound("input %x: f32[8] %a: f32[8] = Tanh(%x) %u: f32[?], %i: i32[8] = Unique(%a) output %u");
    QCOMPARE(placementOf(model, {test::kVulkan}), "Permute:builtin Tanh:vulkan Permute:builtin Unique:cpu");
    const Model lowered = runPipeline(model, "onert", {test::kVulkan}).result();
    VERIFY_CONTAINS(lowered[{0}][InstrId{1}].fallbackReason, "vulkan: a shape or size is known only at run time");
    const std::vector<KernelChoice> choices = compareKernels(lowered[{0}], {0});
    VERIFY_CONTAINS(choices.at(2).report.source, "void main");
    VERIFY_CONTAINS(test::errorOf([&] {
                      runStage(model, randomInputsFor(model),
                               {.backend = test::kVulkan, .lowering = {.fallbacks = {}}});
                    }),
                    "(Unique) cannot run");
  }

  void randomBackEndsAndPlannersGiveTheSameResults() {
    std::vector backends{test::kReference, test::kCpu};
    if (hasVulkan()) backends.insert(backends.end(), 2, test::kVulkan);
    for (int seed = 0; seed < std::max(18, qEnvironmentVariableIntValue("PASSLENS_SEEDS")); ++seed) {
      std::mt19937_64 engine(seed);
      const Model model = test::parseSound(test::randomGraph(3000 + seed, 16));
      PipelineOptions options{backends[engine() % backends.size()]};
      options.lowering.planner = kPlanners[seed % 3];
      for (const ObjectId object : model[{0}].all<Object>())
        options.lowering.byName[model[{0}][object].name] = backends[engine() % backends.size()];
      const Timeline timeline = runPipeline(model, seed % 2 ? "default" : "onert", options, Verification::EveryPass);
      // The last stages are each lowered a little further, and all must run.
      for (const std::size_t back : {std::size_t{0}, 1 + engine() % 7}) {
        const Model& stage = back ? timeline.stages[timeline.stages.size() - 1 - back].model : timeline.result();
        const std::string difference =
            test::outputDifference(model, stage, 1e-3, {.backend = options.backend, .lowering = options.lowering});
        QVERIFY2(difference.empty(), fmt::format("seed {}, {} stages back: {}", seed, back, difference).c_str());
      }
    }
  }

  void everyObjectOfALoweredStageCanBeWatched() {
    std::vector backends{test::kCpu};
    if (hasVulkan()) backends.push_back(test::kVulkan);
    for (int seed = 0; seed < 10; ++seed) {
      const Model model = test::parseSound(test::randomGraph(6000 + seed, 12));
      RunOptions options{.backend = backends[seed % backends.size()]};
      const Model lowered = runPipeline(model, "storage,plan", {options.backend}).result();
      for (const ObjectId id : model[{0}].all<Object>()) {
        if (lowered[{0}].find(id)) options.watch.push_back({{0}, id});
      }
      const std::vector<Tensor> inputs = randomInputsFor(model);
      const RunResult expected = runStage(model, inputs, {.backend = test::kReference, .watch = options.watch});
      const RunResult found = runStage(lowered, inputs, options);
      for (const Location& where : options.watch) {
        VERIFY_EMPTY(runtime::findMismatch(found.watched.at(where), expected.watched.at(where), {1e-3}).value_or(""));
      }
      QVERIFY(found.outputs[0]->data == runStage(lowered, inputs, {.backend = options.backend}).outputs[0]->data);
    }
  }

  void globalDataHoldsWhatItsOffsetsSay() {
    const Model lowered =
        runPipeline(
            test::parseSound("input %x: f32[1,2] object %k: f32[2] = [1, 2] %y: f32[1,2] = Pow(%x, %k) output %y"),
            "onert")
            .result();
    const Buffer blob = GlobalData(lowered).assemble();
    const Module& module = lowered[{0}];
    QCOMPARE(blob.as<float>()[*module[module[test::objectNamed(module, "k")].bag].dataOffset / 4 + 1], 2.F);
    const ArgOffsets offsets = *module[OutputId{0}].offsets;
    QCOMPARE(blob.as<char>().data() + offsets.nameOffset, "y");
    QCOMPARE(blob.as<std::uint32_t>()[offsets.dimsOffset / 4 + 1], 2);
  }

  void anInputOfAnotherSizeOverridesStaticShapes() {
    const Model model =
        test::parseSound("input %x: f32[2] %n: i32[1] = Shape{out_type=INT32}(%x) %m: i32[1] = Neg(%n) output %m");
    const std::vector inputs{makeTensor<float>(ElementType::Float32, {3}, {1, 2, 3})};
    VERIFY_CONTAINS(test::errorOf([&] { runStage(model, inputs); }), "expected f32[2], found f32[3]");
    QCOMPARE(
        previewText(
            *runStage(runPipeline(model, "default", pipelineOptionsFor({}, inputs)).result(), inputs).outputs[0], 9),
        "[-3]");
  }

  void anInputOfAnotherSizeOutdatesTheStaticExtentsOfDynamicTensors() {
    const Model model = test::parseSound(R"ir(
      input %x: f32[1,2]
      input %wanted: i32[1]
      %rows: i32[?], %places: i32[1] = Unique{idx_out_type=INT32}(%wanted)
      %picked: f32[?,2] = Gather(%x, %rows)
      %y: f32[1,?,2] = Pack{values_count=1}(%picked)
      output %y)ir");
    const std::vector inputs{makeTensor<float>(ElementType::Float32, {1, 4}, {1, 2, 3, 4}),
                             makeTensor<std::int32_t>(ElementType::Int32, {1}, {0})};
    const Model stage = runPipeline(model, "default", pipelineOptionsFor({}, inputs)).result();
    QCOMPARE(runStage(stage, inputs).outputs[0]->shape, (Shape{1, 1, 4}));
  }

  void whatDoesNotDependOnAnUnsupportedOperatorCanRun() {
    const Model model = test::parseSound(R"ir(
      input %x: f32[2]
      %blob: f32[2] = Custom{custom_code="edgetpu"}(%x) from(0)
      %late: f32[2] = Abs(%blob)
      %fine: f32[2] = Neg(%x)
      output %late
      output %fine)ir");
    const std::vector inputs{makeTensor<float>(ElementType::Float32, {2}, {1, 2})};
    QVERIFY_THROWS_EXCEPTION(Unsupported, runStage(model, inputs));
    const RunResult result = runStage(model, inputs, {.skipUnsupported = true});
    VERIFY_CONTAINS(result.unsupported.at(0).message, "operator 0 (edgetpu) cannot run");
    QVERIFY(!result.outputs[0]);
    QCOMPARE(previewText(*result.outputs[1], 9), "[-1.0, -2.0]");
  }

  void stateIsResetUnlessItIsKept() {
    const Model model = test::parseSound(R"ir(
      input %x: f32[1,1]
      object %one: f32[1,1] = [1]
      object %zero: f32[1] = [0]
      object %sum: f32[1,1] variable
      %y: f32[1,1] = RNN(%x, %one, %one, %zero, %sum)
      output %y)ir");
    const std::vector inputs{makeTensor<float>(ElementType::Float32, {1, 1}, {2})};
    QCOMPARE(runStage(model, inputs, {.repeat = 3}).outputs[0]->as<float>()[0], 2.F);
    QCOMPARE(runStage(model, inputs, {.repeat = 3, .keepState = true}).outputs[0]->as<float>()[0], 6.F);
  }

  void lowerInfoStaysExactEvenIfRewritesAreSwitchedOff() {
    for (int seed = 0; seed < 60; ++seed) {
      PipelineOptions options;
      if (seed % 4 == 3 && hasVulkan()) options.backend = backendNamed("vulkan").value();
      options.lowering.byKind = {{"Add", test::kReference}, {"Conv2D", test::kReference}};
      const Model model = test::parseSound(test::randomGraph(seed));
      const std::string_view pipeline = seed % 2 ? "default" : "onert,trainable-constant-insertion";
      for (const Stage& stage : runPipeline(model, pipeline, options).stages) {
        const bool mayBeLeftOut = stage.pass.starts_with("permutation-") && usesHostMemory(options.backend);
        for (std::size_t i = seed % 4; mayBeLeftOut && i < stage.journal.rewrites.size(); i += 4)
          options.disabledRewrites.insert(keyOf(stage.journal.rewrites[i]));
      }
      const Timeline timeline = runPipeline(model, pipeline, options);
      timeline.result();
      const auto scheduled = std::ranges::find(timeline.stages, "scheduling", &Stage::pass);
      QVERIFY(scheduled != timeline.stages.end());
      for (auto stage = scheduled; stage != timeline.stages.end(); ++stage)
        VERIFY_EMPTY(findStaleUses(stage->model[{0}]));
    }
  }

  void aRangeMaximumAgreesWithAPlainList() {
    std::mt19937 random(1);
    for (const std::size_t size : {1, 2, 7, 64, 100}) {
      std::vector<std::int64_t> values(size);
      std::ranges::generate(values, [&] { return random() % 50; });
      RangeMaximum tree(values);
      for (int turn = 0; turn < 500; ++turn) {
        const std::size_t begin = random() % size;
        const std::span range(&values[begin], 1 + random() % (size - begin));
        QCOMPARE(tree.maximum(begin, begin + range.size()), std::ranges::max(range));
        const std::int64_t amount = static_cast<std::int64_t>(random() % 21) - 10;
        tree.add(begin, begin + range.size(), amount);
        for (std::int64_t& value : range) value += amount;
      }
    }
  }

  void aSlowFoldCanBeCancelled() {
    const Model model = test::parseSound(R"ir(
      object %x: f32[1,1024,1024,1] = [1, ...]
      %m: f32[1,1024,1024,1] = MaxPool2D{padding=SAME, stride_h=1, stride_w=1, filter_height=1024, filter_width=1024}(%x)
      %y: f32[1,1024,1024,1] = Abs(%m)
      output %y)ir");
    std::stop_source source;
    const std::jthread canceller = cancelSoon(source);
    QVERIFY_THROWS_EXCEPTION(Cancelled, runPipeline(model, "fold-constants", {}, {}, source.get_token()));
  }

  void anEndlessLoopCanBeCancelled() {
    const Model model = test::parseSound(R"ir(
      module { input %x: bool[] %y: bool[] = While{cond_subgraph_index=1, body_subgraph_index=1}(%x) output %y }
      module { input %x: bool[] output %x })ir");
    const std::vector inputs{makeTensor<std::uint8_t>(ElementType::Bool, {}, {1})};
    std::stop_source source;
    const std::jthread canceller = cancelSoon(source);
    QVERIFY_THROWS_EXCEPTION(Cancelled, runStage(model, inputs, {}, source.get_token()));
  }
};

QTEST_APPLESS_MAIN(LoweringTest)
#include "LoweringTest.moc"
