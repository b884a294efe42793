#include <QTest>
#include <random>
#include <set>

#include "core/formats/ModelFile.h"
#include "core/ir/Queries.h"
#include "core/ir/Statistics.h"
#include "core/support/Text.h"
#include "engine/session/SteadyProfile.h"
#include "engine/structure/ScopeFigures.h"
#include "engine/timeline/Timeline.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/TorchModel.h"

using namespace passlens;
using namespace passlens::engine;

namespace {

constexpr ModuleId kMain{0};

/// "title:kind(children)", below the whole module.
std::string shapeOf(const ScopeTree& tree, int scope = 0) {
  return join(tree[scope].children, " ", [&](int child) {
    const ScopeNode& node = tree[child];
    return node.title + (node.isIdiom && node.kind != node.title ? ':' + node.kind : "") +
           (node.children.empty() ? "" : '(' + shapeOf(tree, child) + ')');
  });
}

std::string scopeOfResult(const Model& model, std::string_view name) {
  const ScopeTree tree(model[kMain]);
  return tree[tree.scopesIn(model[kMain])[producer(model[kMain], test::objectNamed(model[kMain], name)).value]].path;
}

/// A chain of operators whose results have these names.
Model chainNamed(const std::vector<std::string>& names) {
  std::string text = "input %v0: f32[4]\n";
  for (int index = 0; const std::string& name : names) {
    text += fmt::format("%v{} {}: f32[4] = Tanh(%v{})\n", index + 1, quote(name), index);
    ++index;
  }
  return test::parse(text + fmt::format("output %v{}", names.size()));
}

/// Kinds of operator and names at random, wired mostly to what is near.
Model randomlyNamedModel(unsigned seed) {
  std::mt19937 random(seed);
  const std::array kinds{"Mul", "Add", "Sub", "Mean", "Rsqrt", "Softmax", "BatchMatMul", "Logistic", "Concatenation"};
  const std::array steps{"m.Layer_0", "m.Layer_1", "m.Block_0", "m.Linear_q", "m.Sequential_s", "b_1", "b_2", "x", ""};
  std::string text = "input %v0: f32[4]\n";
  const unsigned count = 1 + random() % 150;
  for (unsigned index = 0; index < count; ++index) {
    std::string name = "m.Net";
    for (unsigned step = seed % 4 ? random() % 5 : 0; step > 0; --step)
      name += std::string(random() % 8 ? "/" : ";;m.Net/") + steps[random() % steps.size()];
    const auto operand = [&] { return fmt::format("%v{}", index - random() % std::min(index + 1, 3U)); };
    text += fmt::format("%v{} {}: f32[4] = {}({})\n", index + 1, quote(name + (seed % 2 ? ";" : "")),
                        kinds[random() % kinds.size()], random() % 2 ? operand() : operand() + ", " + operand());
  }
  return test::parse(text + fmt::format("output %v{}", count));
}

const std::vector<std::pair<std::string, std::string>> kIdioms{
    {"LayerNorm",
     R"(%m: f32[2,1] = Mean(%x, %axis) %d: f32[2,4] = SquaredDifference(%x, %m) %v: f32[2,1] = Mean(%d, %axis)
        %e: f32[2,1] = Add(%v, %c) %r: f32[2,1] = Rsqrt(%e) %s: f32[2,4] = Sub(%x, %m) %y: f32[2,4] = Mul(%s, %r))"},
    {"LayerNorm", R"(%m: f32[2,1] = Mean(%x, %axis) %s: f32[2,4] = Sub(%x, %m) %d: f32[2,4] = Square(%s)
        %v: f32[2,1] = Mean(%d, %axis) %r: f32[2,1] = Sqrt(%v) %n: f32[2,4] = Div(%s, %r) %y: f32[2,4] = Add(%n, %c))"},
    {"RMSNorm", R"(%d: f32[2,4] = Mul(%x, %x) %t: f32[2,1] = Sum(%d, %axis) %v: f32[2,1] = Mul(%t, %c)
        %r: f32[2,1] = Rsqrt(%v) %y: f32[2,4] = Mul(%x, %r))"},
    {"SiLU", "%g: f32[2,4] = Logistic(%x) %y: f32[2,4] = Mul(%g, %x)"},
    {"Squeeze-excite(SiLU)", R"(%m: f32[2,1] = Mean(%x, %axis) %a: f32[2,1] = FullyConnected(%m, %c)
        %g: f32[2,1] = Logistic(%a) %s: f32[2,1] = Mul(%a, %g) %b: f32[2,1] = FullyConnected(%s, %c)
        %h: f32[2,1] = Logistic(%b) %y: f32[2,4] = Mul(%x, %h))"},
    {"RoPE", R"(%a: f32[2,2], %b: f32[2,2] = Split(%axis, %x) %ac: f32[2,2] = Mul(%a, %c) %bs: f32[2,2] = Mul(%b, %c)
        %bc: f32[2,2] = Mul(%b, %c) %as: f32[2,2] = Mul(%a, %c) %p: f32[2,2] = Sub(%ac, %bs) %q: f32[2,2] = Add(%bc, %as)
        %y: f32[2,4] = Concatenation(%p, %q))"},
    {"Attention", R"(%t: f32[4,2] = Transpose(%x, %axis) %s: f32[2,2] = BatchMatMul(%x, %t) %m: f32[2,2] = Mul(%s, %c)
        %p: f32[2,2] = Softmax(%m) %y: f32[2,4] = BatchMatMul(%p, %x))"},
    {"", "%t: f32[2,4] = Tanh(%x) %g: f32[2,4] = Logistic(%t) %y: f32[2,4] = Mul(%g, %x)"},
    {"", "%v: f32[2,1] = Mean(%x, %axis) %r: f32[2,1] = Rsqrt(%v) %y: f32[2,4] = Mul(%x, %r)"}};

}  // namespace

class ScopeTreeTest : public QObject {
  Q_OBJECT

private slots:
  void aLayerIsOneScopeWhateverItsNamesBorrow() {
    const Model model = test::parseSound(test::torchDecoderText(2));
    const std::string inner = "(norm:RMSNorm attention(query key value Attention) SiLU)";
    QCOMPARE(shapeOf(ScopeTree(model[kMain])).c_str(), ("layer(layer.0" + inner + " layer.1" + inner + ')').c_str());
    QCOMPARE(scopeOfResult(model, "kv_cache_k_1_output"), "layer.1.attention");
    QCOMPARE(scopeOfResult(model, "logits"), "");
  }

  void aMergedNameGoesWhereItsNeighboursAre() {
    QCOMPARE(scopeOfResult(chainNamed({"a/x", "a/y", "b/x", "a/z;b/y", "b/z"}), "a/z;b/y"), "b");
  }

  void listsThatTakeTurnsAreNotFolded() {
    const Model model = chainNamed({"m.N/m.Conv_0;", "m.N/m.Norm_0;", "m.N/m.Conv_1;", "m.N/m.Norm_1;"});
    QCOMPARE(shapeOf(ScopeTree(model[kMain])), "conv.0 norm.0 conv.1 norm.1");
    QCOMPARE(scopeOfResult(chainNamed({"m.N;", "m.N/m.Layer_0;", "m.N;1", "m.N/m.Layer_1;"}), "m.N;1"), "layer");
  }

  void idiomsAreFoundByTheirWiring() {
    for (const auto& [expected, body] : kIdioms) {
      const Model model = test::parse("input %x: f32[2,4] object %axis: i32[1] = [1] object %c: f32[1,1] = [2] " +
                                      body + " %z: f32[2,4] = Add(%x, %y) output %z");
      const ScopeTree tree(model[kMain]);
      QCOMPARE(shapeOf(tree).c_str(), expected.c_str());
      // All but the skip connection.
      if (!expected.empty()) QCOMPARE(std::ranges::count(tree.scopesIn(model[kMain]), 0), 1);
    }
    QCOMPARE(shapeOf(ScopeTree(loadModel(test::sourcePath("resources/examples/fuse-rope.coco"))[kMain])), "RoPE");
  }

  void namelessRepeatsBecomeBlocks() {
    std::string text = "input %x0: f32[4]\n";
    for (int block = 0; block < 20; ++block)
      text += fmt::format("%t{0}: f32[4] = Tanh(%x{0}) %x{1}: f32[4] = Add(%x{0}, %t{0})\n", block, block + 1);
    const ScopeTree tree(test::parse(text + "output %x20")[kMain]);
    QCOMPARE(tree.scopes().size(), 22);
    QCOMPARE(tree[1].kind, "× 20");
    QCOMPARE(tree[21].path, "blocks › block 19");
  }

  void figuresCountASharedConstantOnce() {
    const Model model = test::parseSound(R"(input %x: f32[1,2] object %w: f32[2,2] = [1, 2, 3, 4]
        %a "a/1": f32[1,2] = FullyConnected(%x, %w) %b "a/2": f32[1,2] = FullyConnected(%a, %w)
        %c "b/1": f32[1,2] = FullyConnected(%b, %w) %d "b/2": f32[1,2] = Tanh(%c) output %d)");
    const Module& module = model[kMain];
    const ScopeTree tree(module);
    const RunResult run = runStage(model, randomInputsFor(model), {.profile = true});
    const std::map<Location, double> errors{{{kMain, InstrId{0}}, 0.5}, {{kMain, InstrId{1}}, 0.25}};
    const std::vector<Figures> figures = figuresByScope(module, tree, tree.scopesIn(module), {&run, &errors});
    const auto text = [](const Figures& each) {
      return fmt::format("{} {} {} {} {}", each.operators, each.parameters, each.bytes, each.macs,
                         each.worstError.value_or(-1));
    };
    QCOMPARE(join(figures, ", ", text), "4 4 16 12 0.5, 2 4 16 8 0.5, 2 4 16 4 -1");
    QCOMPARE(*figures[0].milliseconds, *figures[1].milliseconds + *figures[2].milliseconds);
    QCOMPARE(join(figuresByKind(module), ", ", [&](const auto& kind) { return kind.first + ' ' + text(kind.second); }),
             "FullyConnected 3 4 16 12 -1, Tanh 1 0 0 0 -1");
  }

  void aLayerThatHoldsOnlyAListKeepsItsName() {
    const Model model = chainNamed({"m.N/m.Block_0/m.LayerA_0;", "m.N/m.Block_0/m.LayerB_1;",
                                    "m.N/m.Block_1/m.LayerA_0;", "m.N/m.Block_1/m.LayerB_1;", "m.N;"});
    const ScopeTree tree(model[kMain]);
    QCOMPARE(tree[2].path, "block.0");
    QCOMPARE(tree[2].kind, "Block");
  }

  void anEpsilonIsNoParameter() {
    const Model model =
        test::parseSound("input %x: f32[2] object %e: f32[] = [0.001] %y: f32[2] = Add(%x, %e) output %y");
    QCOMPARE(figuresByKind(model[kMain]).at(0).second.parameters, 0);
  }

  void trackedFiguresAreThoseWorkedOutAfresh() {
    const Model model = loadModel(test::sourcePath("resources/samples/shapes_unoptimised.tflite"));
    const Timeline timeline = runPipeline(model, "default");
    const ScopeTree tree(model[kMain]);
    const auto text = [](const Figures& each) {
      return fmt::format("{} {} {} {}", each.operators, each.parameters, each.bytes, each.macs);
    };
    CostTracker tracker;
    std::mt19937 random(1);
    for (std::size_t stage = 1; stage < timeline.stages.size(); ++stage) {
      for (int jump = 0; jump < 4; ++jump) {
        const Model shown = timeline.modelAt(stage, random() % (timeline.stages[stage].journal.rewrites.size() + 1));
        const std::vector<int> scopeOf = tree.scopesIn(shown[kMain]);
        QCOMPARE(join(tracker.figuresByScope(shown[kMain], tree, scopeOf), ", ", text),
                 join(figuresByScope(shown[kMain], tree, scopeOf), ", ", text));
      }
    }
  }

  void scopesOutlastThePasses() {
    const Model model = test::parseSound(test::torchDecoderText(3));
    const ScopeTree tree(model[kMain]);
    const Timeline timeline = runPipeline(model, "default");
    const Module& last = timeline.result()[kMain];
    const std::vector<Figures> figures = figuresByScope(last, tree, tree.scopesIn(last));
    QCOMPARE(tree[1].children.size(), 3);
    for (const int layer : tree[1].children) QCOMPARE(figures[layer].macs * 3, statisticsOf(model).macs);
  }

  void anyModuleGivesASoundTree() {
    for (unsigned seed = 0; seed < 300; ++seed) {
      const Model model = randomlyNamedModel(seed);
      const ScopeTree tree(model[kMain]);
      const std::vector<int> scopeOf = tree.scopesIn(model[kMain]);
      const std::vector<Figures> figures = figuresByScope(model[kMain], tree, scopeOf);
      QCOMPARE(figures[0].operators, model[kMain].program().size());
      std::set<std::string> paths;
      for (int number = 0; const ScopeNode& scope : tree.scopes()) {
        QVERIFY2(paths.insert(scope.path).second, scope.path.c_str());
        QVERIFY(number == 0 || (scope.parent < number && scope.end <= tree[scope.parent].end));
        const auto isWithin = [&](int each) { return each >= number && each < scope.end; };
        QCOMPARE(figures[number].operators, std::ranges::count_if(scopeOf, isWithin));
        QVERIFY(figures[number++].operators > 0);
      }
    }
  }

  void aProfileIsTheMedianOfRunsThatHaveSettled() {
    int runs = 0;
    const auto measure = [&](const RunOptions&) {
      const double slow = ++runs <= 4 ? 10 : 1;
      return RunResult{.medianMilliseconds = 3 * slow,
                       .profile = {{{kMain, InstrId{0}}, slow}, {{kMain, InstrId{1}}, 2 * slow, "", slow}}};
    };
    RunResult result = measure({});
    const int counted = steadyProfile(result, {}, measure, std::chrono::hours(1));
    QVERIFY(counted > 7 && counted == runs - 1);
    QCOMPARE(result.medianMilliseconds, 3.0);
    QCOMPARE(result.profile[1].milliseconds, 2.0);
    QCOMPARE(result.profile[1].startMilliseconds, 1.0);
    QCOMPARE(steadyProfile(result, {}, measure, {}), 1);
    QCOMPARE(runs, counted + 1);
  }
};

QTEST_APPLESS_MAIN(ScopeTreeTest)
#include "ScopeTreeTest.moc"
