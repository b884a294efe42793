// What shape analysis makes of variables, and of batch sizes that the model was not made for.
#include <QtTest>

#include "core/ir/Statistics.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "engine/timeline/Timeline.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;
using namespace passlens::test;

namespace {

/// Appends the input to a variable of three rows, and stores `kept`: "%tail", the last three, or "%all".
Model streamingModel(std::string_view kept) {
  return parseSound(fmt::format(R"(
    module {{
      input %x: f32[1,2]
      object %begin: i32[2] = [1, 0]
      object %size: i32[2] = [3, 2]
      = CallOnce{{init_subgraph_index=1}}()
      %ring: resource[] = VarHandle{{shared_name="ring"}}()
      %other: resource[] = VarHandle{{shared_name="other"}}()
      %past: f32[3,2] = ReadVariable(%ring)
      %gain: f32[1] = ReadVariable(%other)
      %all: f32[4,2] = Concatenation{{axis=0}}(%past, %x)
      %tail: f32[3,2] = Slice(%all, %begin, %size)
      = AssignVariable(%ring, {})
      %y: f32[4,2] = Mul(%all, %gain)
      output %y
    }}
    module {{
      object %zeros: f32[3,2] = [0, ...]
      object %two: f32[1] = [2]
      %ring: resource[] = VarHandle{{shared_name="ring"}}()
      %other: resource[] = VarHandle{{shared_name="other"}}()
      = AssignVariable(%ring, %zeros)
      = AssignVariable(%other, %two)
    }})",
                                kept));
}

std::string specOf(const Model& model, std::string_view name) {
  return specText(model[{0}][objectNamed(model[{0}], name)]);
}

Tensor outputAfterTwoSteps(const Model& model) {
  const std::vector inputs{makeTensor<float>(ElementType::Float32, {1, 2}, {1, 3})};
  return runStage(runPipeline(model, "default").result(), inputs, {.repeat = 2, .keepState = true}).outputs[0].value();
}

/// Why `default` refuses a model of these statements, whose input %x is f32[1,2,2,4], at another shape.
std::string refusalAt(const Shape& shape, const std::string& statements) {
  const Model model = parseSound("input %x: f32[1,2,2,4] " + statements + " output %y");
  return errorOf([&] { runPipeline(model, "default", {.inputShapes = {{0, shape}}}).result(); });
}

}  // namespace

class ShapesTest : public QObject {
  Q_OBJECT

private slots:
  void aSubgraphsOwnFaultIsNotBlamedOnThePassThatInlinesIt() {
    const Model model = parse(R"(
      module {
        input %x: f32[2,4]
        %y: f32[2,4] = StablehloComposite{name="mine", decomposition_subgraph_index=1}(%x)
        output %y
      }
      module {
        input %x: f32[2,4]
        object %k: f32[3] = [1, 2, 3]
        %y: f32[2,4] = Add(%x, %k)
        output %y
      })");
    VERIFY_CONTAINS(errorOf([&] { runPipeline(model, "inline-composites").result(); }),
                    "the model does not fit its own shapes: instruction I0 (Add) of subgraph 1");
  }

  void staleShapesAreCorrectedBeforeAnyPassTrustsThem() {
    const auto modelStoring = [](std::string_view shape) {
      return parse(
          fmt::format("input %x: f32[4,3] object %i: i32[2,1] = [3, 1] %y: f32{} = GatherND(%x, %i) output %y", shape));
    };
    const Model stale = modelStoring("[5,7]");
    const Timeline timeline = runPipeline(stale, "replace-gather-nd");
    QCOMPARE(timeline.stages.at(1).pass, "shape-inference");
    QCOMPARE(specOf(timeline.result(), "y"), "f32[2,3]");
    VERIFY_EMPTY(outputDifference(stale, timeline.result(), 0));
    QCOMPARE(runPipeline(stale, "optimize").stages.size(),
             runPipeline(modelStoring("[2,3]"), "optimize").stages.size());
    QCOMPARE(runPipeline(modelStoring("[2,3]"), "replace-gather-nd").stages.size(), 2);
  }

  void aVariableOfOneShapeStaysStatic() {
    const Model model = streamingModel("%tail");
    QCOMPARE(runPipeline(model, "shape-inference").stages.back().journal.rewrites.size(), 0);
    const Model lowered = runPipeline(model, "onert").result();
    QCOMPARE(specOf(lowered, "y"), "f32[4,2]");
    QVERIFY(statisticsOf(lowered).peakBytes >= sizeof(float) * (6 + 8));
    QCOMPARE(realValues(outputAfterTwoSteps(model)), std::vector<double>({0, 0, 0, 0, 2, 6, 2, 6}));
  }

  void aVariableThatGrowsBecomesDynamicAndLeavesTheOthersStatic() {
    const Model model = streamingModel("%all");
    const Model inferred = runPipeline(model, "shape-inference").result();
    QVERIFY(!inferred[{0}][objectNamed(inferred[{0}], "past")].isStatic());
    QCOMPARE(specOf(inferred, "gain"), "f32[1]");
    QCOMPARE(realValues(outputAfterTwoSteps(model)), std::vector<double>({0, 0, 0, 0, 0, 0, 2, 6, 2, 6}));
  }

  void aHandleIsFollowedIntoSubgraphs() {
    const Model model = parseSound(R"(
      module {
        input %x: f32[2]
        input %z: f32[3]
        %u: resource[] = VarHandle{shared_name="u"}()
        %v: resource[] = VarHandle{shared_name="v"}()
        = AssignVariable(%u, %x)
        = AssignVariable(%v, %x)
        %first: f32[2] = ReadVariable(%u)
        = Call{subgraph=1}(%v, %z)
        %second: f32[2] = ReadVariable(%v)
        output %first
        output %second
      }
      module { input %handle: resource[] input %value: f32[3] = AssignVariable(%handle, %value) })");
    const Model inferred = runPipeline(model, "shape-inference").result();
    QCOMPARE(specOf(inferred, "first"), "f32[2]");
    QCOMPARE(specOf(inferred, "second"), "f32[?]");
    VERIFY_EMPTY(outputDifference(model, runPipeline(model, "default").result(), 0));
  }

  void anotherSignatureMayGiveAVariableAnotherShape() {
    const Model model = parseSound(R"(
      module {
        input %x: f32[2]
        %v: resource[] = VarHandle{shared_name="v"}()
        %old: f32[2] = ReadVariable(%v)
        = AssignVariable(%v, %x)
        output %old
      }
      module { input %x: f32[5] %v: resource[] = VarHandle{shared_name="v"}() = AssignVariable(%v, %x) })");
    QCOMPARE(specOf(runPipeline(model, "shape-inference").result(), "old"), "f32[?]");
  }

  void aSliceOfConstantSizeIsPlannedAndFollowsItsBeginning() {
    const Model model = parseSound(R"(
      input %begin: i32[1]
      object %x: f32[4] = [1, 2, 3, 4]
      object %size: i32[1] = [2]
      %part: f32[2] = Slice(%x, %begin, %size)
      %y: f32[2] = Neg(%part)
      output %y)");
    const Model lowered = runPipeline(model, "default").result();
    QVERIFY(statisticsOf(lowered).peakBytes > 0);
    const std::vector inputs{makeTensor<std::int32_t>(ElementType::Int32, {1}, {1})};
    QCOMPARE(realValues(*runStage(lowered, inputs).outputs[0]), std::vector<double>({-2, -3}));
  }

  void aLoopThatWritesToAListKeepsItStatic() {
    const auto loop = [](int skipped) {
      return parseSound(fmt::format(R"(
        module {{
          input %list: f32[3,2]
          object %zero: i32[] = [0]
          %count: i32[], %y: f32[3,2] = While{{cond_subgraph_index=1, body_subgraph_index=2}}(%zero, %list)
          output %y
        }}
        module {{ input %i: i32[] input %list: f32[3,2] object %end: i32[] = [2] %more: bool[] = Less(%i, %end) output %more }}
        module {{
          input %i: i32[]
          input %list: f32[3,2]
          object %one: i32[] = [1]
          object %skipped: i32[] = [{}]
          object %zero: i32[] = [0]
          object %rest: i32[] = [-1]
          object %origin: i32[2] = [0, 0]
          object %all: i32[2] = [-1, -1]
          object %item: f32[1,2] = [7, 8]
          %after: i32[] = Add(%i, %skipped)
          %size: i32[2] = Pack{{values_count=2}}(%i, %rest)
          %begin: i32[2] = Pack{{values_count=2}}(%after, %zero)
          %head: f32[1,2] = Slice(%list, %origin, %size)
          %tail: f32[1,2] = Slice(%list, %begin, %all)
          %written: f32[3,2] = Concatenation(%head, %item, %tail)
          %next: i32[] = Add(%i, %one)
          output %next
          output %written
        }})",
                                    skipped));
    };
    QCOMPARE(specOf(runPipeline(loop(1), "onert").result(), "y"), "f32[3,2]");
    QCOMPARE(specOf(runPipeline(loop(0), "onert").result(), "y"), "f32[?,?]");
    for (const int skipped : {0, 1})
      VERIFY_EMPTY(outputDifference(loop(skipped), runPipeline(loop(skipped), "default").result(), 0));
  }

  void aBatchThatAReshapeWouldFoldIsRefused() {
    const std::string anchors = "object %to: i32[3] = [1, -1, 4] %y: f32[1,4,4] = Reshape(%x, %to) from(7)";
    VERIFY_CONTAINS(refusalAt({2, 2, 2, 4}, anchors), "operator 7 (Reshape)");
    VERIFY_CONTAINS(refusalAt({2, 2, 2, 4}, anchors), "fold the batch");
    VERIFY_CONTAINS(refusalAt({3, 5, 5, 4}, anchors), "fold the batch");
    VERIFY_CONTAINS(refusalAt({2, 2, 2, 4}, "%y: f32[1,16] = Reshape{new_shape=[1, -1]}(%x)"), "fold the batch");
    VERIFY_EMPTY(refusalAt({1, 5, 5, 4}, anchors));
  }

  void aBatchThatASliceWouldCutIsRefused() {
    const auto slice = [](std::string_view batch) {
      return fmt::format(
          "object %begin: i32[4] = [0, ...] object %size: i32[4] = [{}, 2, 2, 1] %y: f32[1,2,2,1] = Slice(%x, %begin, "
          "%size)",
          batch);
    };
    VERIFY_CONTAINS(refusalAt({2, 2, 2, 4}, slice("1")), "drop the other items");
    VERIFY_EMPTY(refusalAt({2, 2, 2, 4}, slice("-1")));
  }

  void aBatchThatAnAcceleratorWasNotCompiledForIsRefused() {
    VERIFY_CONTAINS(refusalAt({2, 2, 2, 4}, R"(%y: f32[1,3] = Custom{custom_code="ethos-u"}(%x))"), "compiled for");
  }

  void aBatchThatComesThroughIsAllowed() {
    VERIFY_EMPTY(refusalAt({2, 2, 2, 4}, "%y: f32[1,16] = Reshape{new_shape=[-1, 16]}(%x)"));
    VERIFY_EMPTY(refusalAt({2, 2, 2, 4}, R"(
      object %w: f32[3,16] = [1, ...]
      %flat: f32[1,16] = Reshape{new_shape=[1, -1]}(%x)
      %y: f32[1,3] = FullyConnected(%flat, %w))"));
  }
};

QTEST_APPLESS_MAIN(ShapesTest)
#include "ShapesTest.moc"
