// Alters the text of lowered models, and sees that the run follows it.
#include <QtTest>

#include "core/ir/GlobalData.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "core/text/Parser.h"
#include "core/text/Printer.h"
#include "engine/timeline/Timeline.h"
#include "runtime/executor/Executor.h"
#include "runtime/phases/HostBackend.h"
#include "tests/support/Models.h"
#include "tests/support/Vulkan.h"

using namespace passlens;
using namespace passlens::engine;

namespace {

std::string planText(std::string_view model, const passes::PipelineOptions& options = {}) {
  return printModel(runPipeline(test::parseSound(model), "lower", options).result());
}

/// Throws unless the pattern is there, so that no test passes on an edit that it did not make.
std::string edited(const std::string& text, const QString& pattern, const QString& replacement) {
  const std::string result =
      QString::fromStdString(text).replace(QRegularExpression(pattern), replacement).toStdString();
  require(result != text, "{} is not in {}", pattern.toStdString(), text);
  return result;
}

RunResult profileOf(const std::string& text, const std::vector<Location>& watch = {}) {
  const Model model = parseModel(text);
  return runStage(model, randomInputsFor(model), {.profile = true, .watch = watch});
}

std::string kernelsOf(const RunResult& result) {
  return join(result.profile, "; ", [](const InstrProfile& row) {
    const bool inStrips = row.kernel.find("in strips") != std::string::npos;
    return inStrips ? "strips" : row.kernel == "plain loops" ? "plain" : "tuned";
  });
}

std::string departuresOf(const RunResult& result) {
  return join(result.departures, "\n", [](const Diagnostic& each) { return each.message; });
}

constexpr std::string_view kChain = R"(
  input %x: f32[65536]
  %a: f32[65536] = Mul(%x, %x)
  %b: f32[65536] = Add(%a, %x)
  %c: f32[65536] = Abs(%b)
  %y: f32[65536] = Mul(%c, %x)
  output %y)";

constexpr std::string_view kTwoConstants = R"(
  input %x: f32[2]
  object %first: f32[2] = [1, 2]
  object %second: f32[2] = [10, 20]
  %y: f32[2] = Maximum(%x, %first)
  %z: f32[2] = Maximum(%x, %second)
  output %y
  output %z)";

/// All that a further back end takes. It runs only Neg, and adds 100 so that its work can be told.
class Offsetting final : public runtime::HostBackend {
public:
  std::optional<std::string> decline(const OpCall& call) const override {
    return call.kind == OpKind::Neg ? std::nullopt : std::optional("it runs only Neg");
  }
  std::unique_ptr<runtime::Kernel> prepareOwn(const OpCall& /*call*/) override { return std::make_unique<Negation>(); }

private:
  struct Negation final : runtime::Kernel {
    void run(const OpCall& call, runtime::RunContext& /*context*/) override {
      for (std::int64_t i = 0; i < call.output().count(); ++i)
        call.output().data<float>()[i] = 100 - call.input(0).data<float>()[i];
    }
    std::string description() const override { return "offset negation"; }
  };
};

/// Notes the phases that it is handed, and has the reference back end run them.
class Recording final : public runtime::Backend {
public:
  static inline std::vector<std::string> phases;

  std::optional<std::string> decline(const OpCall& call) const override { return inner_->decline(call); }
  std::unique_ptr<runtime::Kernel> prepare(const OpCall& call) override { return inner_->prepare(call); }
  std::unique_ptr<runtime::CompiledPhase> compile(const runtime::Phase& phase) override {
    phases.push_back(join(phase.instrs, " ", [](InstrId instr) { return label(instr); }));
    return inner_->compile(phase);
  }

private:
  std::unique_ptr<Backend> inner_ = runtime::makeBackend(test::kReference);
};

template <class Concrete>
std::unique_ptr<runtime::Backend> make(const runtime::BackendOptions& /*options*/) {
  return std::make_unique<Concrete>();
}

}  // namespace

class PlanTest : public QObject {
  Q_OBJECT

private slots:
  void initTestCase() {
    offsetting_ = runtime::registerBackend({{"offsetting"}, make<Offsetting>});
    recording_ = runtime::registerBackend({{"recording"}, make<Recording>});
  }

  void aRegisteredBackEndIsScheduledPrintedAndRun() {
    const std::string text =
        planText("input %x: f32[1] %a: f32[1] = Abs(%x) %y: f32[1] = Neg(%a) output %y", {offsetting_});
    VERIFY_CONTAINS(text, "backend(cpu) because \"offsetting: it runs only Neg\"");
    VERIFY_CONTAINS(text, "backend(offsetting) {");
    const std::array inputs{makeTensor<float>(ElementType::Float32, {1}, {-3})};
    QCOMPARE(runStage(parseModel(text), inputs).outputs[0]->as<float>()[0], 97.F);
    QCOMPARE(runtime::backendChoicesText(), "cpu, reference, vulkan, offsetting or recording");
  }

  void eachBlockIsHandedToItsBackEnd() {
    const std::string whole = planText(kChain, {recording_});
    const RunResult before = profileOf(whole);
    QCOMPARE(join(std::exchange(Recording::phases, {}), " | "), "I0 I1 I2 I3");
    const RunResult after = profileOf(edited(whole, "\n    I1:", "\n  } block backend(recording) {\n    I1:"));
    QCOMPARE(join(Recording::phases, " | "), "I0 | I1 I2 I3");
    QVERIFY(after.outputs[0]->data == before.outputs[0]->data);
  }

  void aPhaseMovedToAnotherBackEndRunsThere() {
    const std::string text = planText("input %x: f32[4] %y: f32[4] = Neg(%x) output %y");
    QCOMPARE(kernelsOf(profileOf(text)), "tuned");
    QCOMPARE(kernelsOf(profileOf(edited(text, "cpu", "reference"))), "plain");
    VERIFY_CONTAINS(test::faultsOf(parseModel(edited(text, "backend\\(cpu\\) \\{", "backend(reference) {"))),
                    "runs on cpu in a phase of reference");
  }

  void aDevicePhaseHoldsItsPermutesAndCanBeSplit() {
    if (const std::optional<std::string> reason = test::startValidatedVulkan()) QSKIP(reason->c_str());
    const std::string whole = planText(kChain, {test::kVulkan});
    const RunResult before = profileOf(whole);
    QCOMPARE(before.lowered[{0}].blocks().size(), 1);
    const RunResult after = profileOf(edited(whole, "\n    I2:", "\n  } block backend(vulkan) {\n    I2:"));
    QCOMPARE(after.lowered[{0}].blocks().size(), 2);
    QVERIFY(after.outputs[0]->data == before.outputs[0]->data);
    QVERIFY(after.memory[MemoryPurpose::Device] >= after.arenaBytes);
    VERIFY_EMPTY(test::validationText());
  }

  void groupsRunAsTheyAreWritten() {
    const std::string text = planText(kChain);
    QVERIFY(text.find("fusion=") == std::string::npos);
    const RunResult whole = profileOf(text);
    QCOMPARE(kernelsOf(whole), "strips; strips; strips; strips");

    const RunResult shorter = profileOf(edited(text, "fused \\{\n( +I0:.*\n +I1:.*\n)", "\\1 fused {\n"));
    QCOMPARE(kernelsOf(shorter), "tuned; tuned; strips; strips");
    const RunResult none = profileOf(edited(text, "fused \\{\n([^}]*)\\}", "\\1"));
    QCOMPARE(kernelsOf(none), "tuned; tuned; tuned; tuned");
    for (const RunResult* each : {&whole, &shorter, &none}) {
      QVERIFY(each->outputs[0]->data == whole.outputs[0]->data);
      VERIFY_EMPTY(departuresOf(*each));
    }
    QVERIFY(whole.arenaBytes < shorter.arenaBytes);
  }

  void aGroupThatBreaksTheRulesIsRefused() {
    const auto faultsOf = [](std::string_view body) {
      return test::faultsOf(test::parse(fmt::format("input %x: f32[4] {} output %y", body)));
    };
    constexpr std::string_view kFirst = "%a: f32[4] = Abs(%x) backend(cpu)";
    constexpr std::string_view kSecond = "%y: f32[4] = Neg(%a) backend(cpu)";
    VERIFY_EMPTY(faultsOf(fmt::format("block backend(cpu) {{ fused {{ {} {} }} }}", kFirst, kSecond)));
    VERIFY_CONTAINS(faultsOf(fmt::format("block backend(cpu) {{ fused {{ {} }} {} }}", kFirst, kSecond)),
                    "from 2 to 32");
    VERIFY_CONTAINS(faultsOf(fmt::format("block {{ fused {{ {} {} }} }}", kFirst, kSecond)),
                    "its block has no back end");
    VERIFY_CONTAINS(faultsOf(fmt::format("block backend(cpu) {{ fused {{ {} plain {} }} }}", kFirst, kSecond)),
                    "plain kernel");
    VERIFY_CONTAINS(faultsOf(fmt::format("block backend(cpu) {{ fused {{ {} {} }} }} output %a", kFirst, kSecond)),
                    "also needed outside the group");
  }

  void aRunSaysWhereItDepartsFromThePlan() {
    const std::string text = planText(kChain);
    const RunResult watched = profileOf(text, {{{0}, test::objectNamed(parseModel(text)[{0}], "b")}});
    QCOMPARE(kernelsOf(watched), "tuned; tuned; tuned; tuned");
    VERIFY_CONTAINS(departuresOf(watched), "its fused group runs one by one, since");

    const RunResult elsewhere = profileOf(edited(text, "cpu", "reference"));
    VERIFY_CONTAINS(departuresOf(elsewhere), "reference cannot run it as one");
  }

  void aProposalThatItsBackEndRefusesIsDeclinedAndDropped() {
    const Timeline timeline = runPipeline(
        test::parseSound("input %x: f32[4] %a: f32[4] = Sin{fusion=1}(%x) %y: f32[4] = Abs{fusion=1}(%a) output %y"),
        "scheduling,phase-construction");
    VERIFY_CONTAINS(timeline.stages.back().journal.declines.at(0).reason, "it is not fused: cpu: ");
    QVERIFY(printModel(timeline.result()).find("fus") == std::string::npos);
  }

  void groupsOutliveAPassThatOutdatesThePlan() {
    const Model planned = parseModel(planText(kChain));
    QCOMPARE(kernelsOf(runStage(passes::withoutLowering(planned), randomInputsFor(planned), {.profile = true})),
             "strips; strips; strips; strips");
  }

  void plainKernelsShowInThePlanAndCanBeAskedFor() {
    const std::string text = planText("input %x: f32[4] %a: f32[4] = Sin(%x) %y: f32[4] = Abs(%a) output %y");
    QCOMPARE(QString::fromStdString(text).count(" plain\n"), 1);
    QCOMPARE(kernelsOf(profileOf(text)), "plain; tuned");
    VERIFY_EMPTY(departuresOf(profileOf(text)));
    QCOMPARE(kernelsOf(profileOf(edited(text, "(Abs.*)\n", "\\1 plain\n"))), "plain; plain");
  }

  void constantsAreReadAtTheirOffsets_data() {
    QTest::addColumn<QString>("backend");
    for (const char* name : {"reference", "cpu", "vulkan"}) QTest::newRow(name) << name;
  }
  void constantsAreReadAtTheirOffsets() {
    QFETCH(QString, backend);
    if (const auto reason = backend == "vulkan" ? test::startValidatedVulkan() : std::nullopt) QSKIP(reason->c_str());
    const std::string text = planText(kTwoConstants, {*backendNamed(backend.toStdString())});
    const std::array zeros{makeTensor<float>(ElementType::Float32, {2}, {0, 0})};

    // An offset that is free is kept, and the blob grows to reach it.
    const RunResult moved = runStage(parseModel(edited(text, "data_offset\\(256\\)", "data_offset(4096)")), zeros);
    QCOMPARE(GlobalData(moved.lowered).size(), 4096 + 8);
    QCOMPARE(previewText(*moved.outputs[1], 2), "[10.0, 20.0]");

    // At the offset of the first constant, the second has that one's values. Only the verifier stands in the way.
    const Model overlaid = parseModel(edited(text, "data_offset\\(256\\)", "data_offset(0)"));
    VERIFY_CONTAINS(test::faultsOf(overlaid), "overlaps other data in GlobalData");
    runtime::Executor executor(overlaid, {0});
    executor.setInputs(zeros);
    executor.run();
    QCOMPARE(previewText(*executor.outputs()[1], 2), "[1.0, 2.0]");
  }

  void temporariesLieAtTheirOffsets() {
    const std::string text = planText("input %x: f32[4] %a: f32[4] = Abs(%x) %y: f32[4] = Neg(%a) output %y");
    QCOMPARE(profileOf(text).memory[MemoryPurpose::Arenas], 16);
    QCOMPARE(profileOf(edited(text, "arena\\(cpu, 0\\)", "arena(cpu, 640)")).memory[MemoryPurpose::Arenas], 656);
  }

  void theMemoryFigureCountsWhatLiesOutsideTheArena() {
    const std::string text = planText(R"(
      input %x: f32[64,256]
      object %w: f32[512,256] = [1, 2, 3, ...]
      %p: f32[64,512] = FullyConnected(%x, %w)
      %y: f32[64,512] = Tanh(%p)
      output %y)");
    const RunResult result = profileOf(text);
    QCOMPARE(result.arenaBytes, 0);
    QCOMPARE(result.memory[MemoryPurpose::Tensors], 4 * 64 * (256 + 512));
    QVERIFY(result.memory[MemoryPurpose::Kernels] >= 4 * 512 * 256);
    QVERIFY(result.memory[MemoryPurpose::Scratch] > 0);
  }

  /// In these files a group is an attribute, and Permutes to a device are phases of their own.
  void plansInTheFirstTextFormStillRun() {
    const RunResult fused = profileOf(R"(coco 1 module 0 {
      input %x: f32[65536]
      block K0 backend(cpu) {
        %a: f32[65536] = Abs{fusion=1}(%x) backend(cpu)
        %y: f32[65536] = Neg{fusion=1}(%a) backend(cpu)
      }
      output %y })");
    QCOMPARE(kernelsOf(fused), "strips; strips");
    if (const std::optional<std::string> reason = test::startValidatedVulkan()) QSKIP(reason->c_str());
    const RunResult onDevice = profileOf(R"(coco 1 module 0 {
      bag B0: f32[4] def(vulkan) use(vulkan) arena(vulkan, 0)
      bag B1: f32[4] def(vulkan) use(builtin) arena(vulkan, 64)
      input %x: f32[4]
      block K0 backend(builtin) { %up: f32[4] on B0 <- %x backend(builtin) }
      block K1 backend(vulkan) { %a: f32[4] on B1 = Abs(%up) backend(vulkan) }
      block K2 backend(builtin) { %y: f32[4] <- %a backend(builtin) }
      output %y })");
    QCOMPARE(onDevice.placement.at(test::kVulkan), 1);
    QVERIFY(std::ranges::all_of(onDevice.outputs[0]->as<float>(), [](float value) { return value > 0; }));
  }

  void theIntrinsicDepthConcatHasAKernel() {
    const Model model = test::parseSound(
        "input %a: f32[1,3,2,2] input %b: f32[1,3,2,5] %y: f32[1,3,2,7] = Concatenation{axis=3}(%a, %b) output %y");
    const Model selected = runPipeline(model, "intrinsic-selection").result();
    VERIFY_CONTAINS(runStage(selected, randomInputsFor(model), {.profile = true}).profile.at(0).kernel, "DepthConcat");
    VERIFY_EMPTY(test::outputDifference(model, selected, 0, {}));
  }

private:
  BackendId offsetting_, recording_;
};

QTEST_APPLESS_MAIN(PlanTest)
#include "PlanTest.moc"
