#include <QtTest>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/bisect/Slice.h"
#include "engine/bisect/ValueCheck.h"
#include "engine/timeline/Timeline.h"
#include "passes/pipelines/Registry.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/RandomGraph.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;

namespace {

constexpr std::string_view kTwoLayers = R"ir(
  input %x: f32[1,2]
  object %w: f32[2,2] = [1, -2, 3, 4]
  object %s: f32[2] = [2, -3]
  %a: f32[1,2] = FullyConnected(%x, %w) from(0)
  %b: f32[1,2] = Mul(%a, %s) from(1)
  %c: f32[1,2] = ReLU(%b) from(2)
  %d: f32[1,2] = FullyConnected(%c, %w) from(3)
  %e: f32[1,2] = Add(%d, %s) from(4)
  %y: f32[1,2] = ReLU6(%e) from(5)
  output %y
  output %e)ir";

constexpr std::string_view kFusions = "fuse-scale-and-shift,fuse-activation";

class ScriptedPass final : public OperationPass {
public:
  using Script = std::function<void(const Site<Instr>&, const Operation&)>;
  explicit ScriptedPass(Script script)
      : OperationPass({"scripted", "", Exactness::Exact}), script_(std::move(script)) {}
  void callback(const Site<Instr>& site, const Operation& operation) const override { script_(site, operation); }

private:
  Script script_;
};

Timeline runScript(const Model& model, ScriptedPass::Script script) {
  const ScriptedPass pass(std::move(script));
  const std::array<const IPass*, 2> passes{&pass, &passNamed("remove-dead")};
  return runPasses(model, passes, {}, Verification::EveryPass);
}

void replace(const Site<Instr>& site, const Operation& operation) {
  Change change = site.begin("scripted");
  change.setOperation(site.id, operation);
  change.commit();
}

}  // namespace

class DebuggerTest : public QObject {
  Q_OBJECT

private slots:
  void aSliceIsAsSmallAsItsInstructions() {
    const Model model = test::parse(R"(
      input %x: f32[2]
      %a: f32[2] = StablehloSort{comparator_subgraph_index=1}(%x)
      %b: f32[2] = Tanh(%a)
      %c: f32[2] = Abs(%b)
      output %c)");
    const Module& module = model.modules()[0];
    const engine::Slice slice = engine::sliceOf(module, std::array{InstrId{2}, InstrId{1}});
    QCOMPARE(test::operatorsOf(slice.model), "Tanh Abs");
    QCOMPARE(slice.model.modules()[0].idLimit<Bag>(), 3);
    QVERIFY(slice.inputs == std::vector{module[test::objectNamed(module, "a")].bag});
    VERIFY_CONTAINS(test::errorOf([&] { engine::sliceOf(module, std::array{InstrId{0}}); }), "calls a subgraph");
  }

  void aBrokenRewriteStopsTheTimelineWithItsStateOnView() {
    const Timeline timeline = runScript(test::parseSound(kTwoLayers), [](const Site<Instr>& site, Operation operation) {
      if (operation.kind == OpKind::ReLU) operation.inputs.clear();
      replace(site, operation);
    });
    QCOMPARE(timeline.stages.size(), 2);
    const Stage& stage = timeline.stages.back();
    QCOMPARE(stage.journal.rewrites.size(), 3);
    VERIFY_CONTAINS(stage.failure,
                    "after its rewrite 3, the model is not sound: operator 2 (ReLU): its input 0 (input) is missing");
    QVERIFY(hasErrors(stage.diagnostics));
    const std::array fault{Breakpoint{Breakpoint::Kind::Fault}};
    QCOMPARE(nextBreak(timeline, {}, fault)->moment, (Moment{1, 3}));
  }

  void aFaultThatOnlyTheWholeModelShowsStopsItAfterThePass() {
    const Timeline timeline =
        runScript(test::parseSound(kTwoLayers), [](const Site<Instr>& site, const Operation& operation) {
          Change change = site.begin("scripted");
          if (operation.kind == OpKind::Mul) change.erase(site.id);
          change.commit();
        });
    VERIFY_CONTAINS(timeline.stages.back().failure, "after scripted, the model is not sound");
    QCOMPARE(timeline.stages.size(), 2);
  }

  void aPassThatThrowsKeepsItsFinishedRewrites() {
    const Timeline timeline =
        runScript(test::parseSound(kTwoLayers), [](const Site<Instr>& site, const Operation& operation) {
          if (operation.kind != OpKind::Add) return replace(site, operation);
          Change change = site.begin("half done");
          change.erase(site.id);
          throw std::runtime_error("out of ideas");
        });
    QCOMPARE(timeline.stages.back().failure, "scripted failed: out of ideas");
    QCOMPARE(timeline.stages.back().journal.rewrites.size(), 4);
    VERIFY_EMPTY(test::faultsOf(timeline.stages.back().model));
  }

  void aPassThatNeverSettlesIsStopped() {
    const Timeline timeline =
        runScript(test::parseSound(kTwoLayers), [](const Site<Instr>& site, const Operation& operation) {
          while (true) replace(site, operation);
        });
    VERIFY_CONTAINS(timeline.stages.back().failure, "does not settle");
  }

  void aSwitchedOffRewriteStaysOffWhenThePipelineChanges() {
    const Model model = test::parseSound(kTwoLayers);
    PipelineOptions options;
    options.disabledRewrites.insert(keyOf(rewriteAt(runPipeline(model, kFusions), {1, 1})));
    const Timeline timeline = runPipeline(model, "fuse-activation,fuse-scale-and-shift", {});
    QCOMPARE(test::operatorsOf(timeline.result()), "FullyConnected+ReLU FullyConnected ReLU6");
    const Timeline without = runPipeline(model, fmt::format("remove-dead,{}", kFusions), options);
    QCOMPARE(test::operatorsOf(without.result()), "FullyConnected Mul+ReLU FullyConnected ReLU6");
    QCOMPARE(without.stages[2].journal.declines.at(0).reason, "this rewrite is switched off");
  }

  void breakpointsStopAtTheirRewrites() {
    const Timeline timeline = runPipeline(test::parseSound(kTwoLayers), fmt::format("fuse-padding,{}", kFusions));
    const auto stops = [&](std::string_view text) {
      const std::array breakpoints{parseBreakpoint(timeline, text)};
      std::vector<std::string> moments;
      for (auto hit = nextBreak(timeline, {}, breakpoints); hit; hit = nextBreak(timeline, hit->moment, breakpoints)) {
        moments.push_back(momentText(timeline, hit->moment));
      }
      return join(moments, " ");
    };
    QCOMPARE(stops("pass:fuse-padding"), "fuse-padding");
    QCOMPARE(stops("pass:fuse-scale-and-shift"), "fuse-scale-and-shift@1");
    QCOMPARE(stops("entity:#0"), "fuse-scale-and-shift@1 fuse-activation@1");
    QCOMPARE(stops("entity:d"), "fuse-scale-and-shift@2");
    QCOMPARE(stops("operator:ADD"), "fuse-scale-and-shift@2");
    QCOMPARE(stops("fault"), "");
  }

  void anEntityHasAHistoryAndCanBeFollowed() {
    const Timeline timeline = runPipeline(test::parseSound(kTwoLayers), kFusions);
    const auto history = [&](std::string_view name) {
      return join(historyOf(timeline, findEntity(timeline, name)), "\n",
                  [](const HistoryEvent& event) { return event.what + ": " + event.reason; });
    };
    VERIFY_CONTAINS(history("#1"), "removed, into I0 FullyConnected: a per-channel Mul");
    QCOMPARE(history("#5"), "declined: the unclamped result is a model output");
    const Moment end{2, timeline.stages[2].journal.rewrites.size()};
    QCOMPARE(follow(timeline, findEntity(timeline, "#2"), {}, end), findEntity(timeline, "#0"));
    QCOMPARE(follow(timeline, findEntity(timeline, "#3"), end, {}), findEntity(timeline, "#3"));
  }

  void aRepeatedNameIsAmbiguous() {
    const Model model = test::parseSound(R"(input %x: f32[1] %a "t": f32[1] = Abs(%x) %b "t": f32[1] = Neg(%x))");
    VERIFY_CONTAINS(test::errorOf([&] { findEntity(model, "t"); }), "ambiguous; give one of 0:%1, 0:%2");
  }

  // The checker runs only what each rewrite touched. Running every state whole must blame the same rewrite.
  void theValueCheckBlamesTheRewriteThatWholeRunsDo() {
    int caught = 0;
    for (int seed = 0; seed < 40; ++seed) {
      const Model model = test::parseSound(test::randomGraph(4000 + seed));
      int visited = 0;
      const Timeline timeline = runScript(model, [&](const Site<Instr>& site, Operation operation) {
        const bool elementwise = operation.inputs.size() == 1;
        if (++visited > seed % 20 && elementwise) operation.kind = OpKind::Sin;
        replace(site, operation);
      });
      std::optional<Moment> expected;
      for (std::size_t done = 1; done <= timeline.stages[1].journal.rewrites.size() && !expected; ++done) {
        if (!test::outputDifference(model, timeline.modelAt(1, done)).empty()) expected = {1, done};
      }
      const auto found = checkValues(timeline, randomInputsFor(model), {.backend = test::kReference}).mismatch;
      QCOMPARE(found ? std::optional(found->moment) : std::nullopt, expected);
      if (!found) continue;
      ++caught;
      const Module& module = timeline.stages[1].model[{0}];
      QCOMPARE(instrName(module, producer(module, found->tensor.entity.as<Object>())), "Sin");
    }
    QVERIFY(caught > 20);
  }

  void theValueCheckBlamesTheRightOneOfManyRewritesInACalledSubgraph() {
    std::string body = "input %t0: f32[2]";
    for (int i = 0; i < 40; ++i) body += fmt::format(" %t{}: f32[2] = Neg(%t{})", i + 1, i);
    const Model model = test::parseSound(fmt::format(
        "module {{ input %x: f32[2] %y: f32[2] = Call{{subgraph=1}}(%x) output %y }} module {{ {} output %t40 }}",
        body));
    for (std::size_t wrong = 1; wrong <= 40; ++wrong) {
      std::size_t visited = 0;
      const Timeline timeline = runScript(model, [&](const Site<Instr>& site, Operation operation) {
        if (operation.kind != OpKind::Neg) return;
        if (++visited == wrong) operation.kind = OpKind::Sin;
        replace(site, operation);
      });
      QCOMPARE(checkValues(timeline, randomInputsFor(model), {}).mismatch.value().moment, (Moment{1, wrong}));
    }
  }

  void soundPipelinesPassTheValueCheck() {
    for (int seed = 0; seed < 15; ++seed) {
      const Model model = test::parseSound(test::randomGraph(5000 + seed));
      const auto found = checkValues(runPipeline(model, "default"), randomInputsFor(model), {}, {}, {1e-3}).mismatch;
      QVERIFY2(!found, found ? found->message.c_str() : "");
    }
  }
};

QTEST_APPLESS_MAIN(DebuggerTest)
#include "DebuggerTest.moc"
