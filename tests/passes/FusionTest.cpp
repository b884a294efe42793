// Fused groups on `cpu` against the same operators run one by one, which must give the same bits.
#include <QtTest>
#include <algorithm>

#include "core/formats/Exporter.h"
#include "core/ir/Casting.h"
#include "core/ir/FusedGroups.h"
#include "core/ir/Queries.h"
#include "core/ops/Window.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/text/Parser.h"
#include "core/text/Printer.h"
#include "engine/timeline/Timeline.h"
#include "runtime/backends/cpu/InstructionSets.h"
#include "runtime/backends/cpu/simd/Microkernels.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/RandomCalls.h"
#include "tests/support/RandomGraph.h"
#include "tests/support/Vulkan.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;
using test::calls::Dice;
using test::calls::Integer;

namespace {

/// The text of a chain of the layers that fusion looks for, on tensors that take several strips.
class RandomNetwork {
public:
  explicit RandomNetwork(int seed) : dice_(seed), isQuantized_(seed % 5 == 4) {
    const Integer side = isQuantized_ ? 60 : 30;
    last_ = {"%x", {dice_.between(1, 2), dice_.between(side, 2 * side), dice_.between(side, 2 * side), channels()}};
    text_ = "input %x: " + spec(last_.shape) + "\n";
    for (int layers = 0; layers < 4; ++layers) addLayer();
    text_ += "output " + last_.name + "\n";
  }

  const std::string& text() const { return text_; }

private:
  struct Value {
    std::string name;
    Shape shape;
  };

  Integer channels() { return dice_.between(9, 40); }

  std::string spec(const Shape& shape, double scale = 0.05) const {
    return isQuantized_ ? fmt::format("i8{} quant(scale=[{}], zero_point=[0])", shapeText(shape), scale)
                        : "f32" + shapeText(shape);
  }

  /// Its values repeat with a prime period, which no extent shares.
  std::string constant(const Shape& shape) {
    const std::string name = fmt::format("%c{}", text_.size());
    text_ += fmt::format("object {}: {} = [", name, spec(shape, 0.003));
    for (Integer i = 0; i < std::min<Integer>(elementCount(shape), 43); ++i)
      text_ += fmt::format("{}, ", static_cast<double>(dice_.between(-100, 100)) / (isQuantized_ ? 1 : 400));
    text_ += "...]\n";
    return name;
  }

  Value compute(const Shape& shape, const std::string& expression) {
    last_ = {fmt::format("%v{}", text_.size()), shape};
    text_ += fmt::format("{}: {} = {}\n", last_.name, spec(shape), expression);
    return last_;
  }

  Value apply(std::string_view op, const std::string& operands) {
    return compute(last_.shape, fmt::format("{}({})", op, operands));
  }

  void sweep(std::string_view op, Integer window, Integer stride, Integer outputs, bool same = true) {
    const Integer dilation = op == "DepthwiseConv2D" && stride == 1 && dice_.oneIn(4) ? 2 : 1;
    const Shape& from = last_.shape;
    same |= std::min(from[1], from[2]) < 16;
    const Shape shape{from[0], sweepAxis(from[1], window, stride, dilation, same).positions,
                      sweepAxis(from[2], window, stride, dilation, same).positions, outputs};
    std::string options = fmt::format("padding={0}, stride_h={1}, stride_w={1}, ", same ? "SAME" : "VALID", stride);
    std::string operands = last_.name;
    if (op == "MaxPool2D") {
      options += fmt::format("filter_height={0}, filter_width={0}", window);
    } else {
      options += fmt::format("dilation_h_factor={0}, dilation_w_factor={0}", dilation);
      operands += ", " + constant({op == "Conv2D" ? outputs : 1, window, window, from[3]});
    }
    compute(shape, fmt::format("{}{{{}}}({})", op, options, operands));
  }

  void activate() {
    const std::string x = last_.name;
    if (dice_.oneIn(3)) return;
    if (dice_.oneIn(3)) {
      apply(dice_.among({"HardSwish", "ReLU"}), x);
    } else if (!isQuantized_ && dice_.oneIn(2)) {
      apply("PReLU", x + ", " + constant({last_.shape[3]}));
    } else {
      apply("Mul", x + ", " + apply("Logistic", x).name);
    }
  }

  void addBlock() {
    const Value skip = last_;
    if (!dice_.oneIn(3)) sweep("Conv2D", dice_.among({1, 1, 3}), dice_.among({1, 1, 1, 2}), channels());
    activate();
    sweep("DepthwiseConv2D", dice_.among({3, 4, 5}), dice_.among({1, 1, 2}), last_.shape[3], !dice_.oneIn(4));
    activate();
    sweep("Conv2D", 1, 1, skip.shape[3]);
    if (last_.shape == skip.shape) compute(skip.shape, fmt::format("ReLU(Add({}, {}))", skip.name, last_.name));
  }

  void addNorm() {
    const Value x = last_;
    const Shape perRow{x.shape[0], x.shape[1], x.shape[2], 1};
    const std::string axis = fmt::format("%a{}", text_.size());
    text_ += "object " + axis + ": i32[1] = [3]\n";
    const auto meanOf = [&](const Value& value) {
      return compute(perRow, fmt::format("Mean{{keep_dims=true}}({}, {})", value.name, axis)).name;
    };
    const Value centred = compute(x.shape, fmt::format("Sub({}, {})", x.name, meanOf(x)));
    const Value scale = apply("Logistic", meanOf(apply("Square", centred.name)));
    compute(x.shape, fmt::format("Mul({}, {})", scale.name, centred.name));
  }

  void addAttention() {
    const Value x = last_;
    const Shape scores{x.shape[0], x.shape[1], x.shape[2], x.shape[2]};
    const Value product = compute(scores, fmt::format("BatchMatMul{{adj_y=true}}({0}, {0})", x.name));
    const Value masked = apply("Add", product.name + ", " + constant({x.shape[2], x.shape[2]}));
    compute(x.shape, fmt::format("BatchMatMul({}, {})", apply("Softmax{beta=1.0}", masked.name).name, x.name));
  }

  void addLayer() {
    const Value skip = last_;
    switch (dice_.between(0, isQuantized_ ? 3 : 5)) {
      case 0:
        sweep("MaxPool2D", 3, dice_.among({1, 2}), skip.shape[3]);
        return activate();
      case 1:
        sweep("Conv2D", 3, 1, skip.shape[3]);
        apply("Add", last_.name + ", " + skip.name);
        return activate();
      case 4:
        return addNorm();
      case 5:
        return addAttention();
      default:
        return addBlock();
    }
  }

  Dice dice_;
  bool isQuantized_;
  std::string text_;
  Value last_;
};

void addSeeds(int count) {
  QTest::addColumn<int>("seed");
  for (int seed = 0; seed < std::max(count, qEnvironmentVariableIntValue("PASSLENS_SEEDS")); ++seed)
    QTest::addRow("%d", seed) << seed;
}

bool sameBits(const RunResult& a, const RunResult& b) {
  return std::ranges::equal(a.outputs, b.outputs, [](const auto& x, const auto& y) { return x->data == y->data; });
}

std::size_t countKernels(const RunResult& result, std::string_view part) {
  return std::ranges::count_if(result.profile,
                               [&](const InstrProfile& row) { return row.kernel.find(part) != std::string::npos; });
}

/// As someone might who edits the text form: the operators get numbers with no regard to what can be fused.
Model numberedBlindly(const Model& model, int seed) {
  Dice dice(seed);
  Rewriter rewriter(model, "");
  const Module& module = rewriter.model()[{0}];
  Change change = rewriter.begin({module.id()}, "");
  std::int64_t number = 0;
  for (const InstrId instr : module.program()) {
    number += dice.oneIn(3);
    if (const auto* eval = safe_cast<Eval>(&module[instr]))
      change.update(mainOp(module, *eval),
                    [&](Op& op) { op.attributes = op.attributes.with(kFusionAttribute, number); });
  }
  change.commit();
  return rewriter.model();
}

constexpr std::string_view kBlock = R"(
  input %x: f32[1,32,32,8]
  object %expand: kernel f32[24,1,1,8] = [0.5, -1, 0.25, 2, -0.75, 1, 0.1, ...]
  object %filter: kernel f32[1,3,3,24] = [0.5, -1, 0.25, 2, -0.75, ...]
  object %project: kernel f32[8,1,1,24] = [0.5, -1, 0.25, 2, -0.75, 1, 0.1, ...]
  %wide: f32[1,32,32,24] = ReLU6(Conv2D{stride_h=1, stride_w=1}(%x, %expand))
  %filtered: f32[1,32,32,24] = DepthwiseConv2D{stride_h=1, stride_w=1, depth_multiplier=1}(%wide, %filter)
  %narrow: f32[1,32,32,8] = Conv2D{stride_h=1, stride_w=1}(%filtered, %project)
  %y: f32[1,32,32,8] = Add(%x, %narrow)
  output %y)";

}  // namespace

class FusionTest : public QObject {
  Q_OBJECT

private slots:
  void cleanup() { qunsetenv("PASSLENS_CPU"); }

  void fusingChangesNoBit_data() { addSeeds(40); }
  void fusingChangesNoBit() {
    try {
      QFETCH(int, seed);
      const auto& sets = runtime::cpu::instructionSets();
      qputenv("PASSLENS_CPU", sets[seed % sets.size()].name);
      const Model model = test::parseSound(RandomNetwork(seed).text());
      const Model fused = runPipeline(model, "fusion,plan", {}, Verification::EveryPass).result();
      const std::vector<Tensor> inputs = randomInputsFor(model);
      const RunResult apart = runStage(model, inputs);

      std::size_t members = 0;
      for (const FusedGroup& group : fusedGroups(fused[{0}], fused[{0}].program())) members += group.count;
      for (const auto& [threads, repeat] : {std::pair(1, 1), std::pair(2, 2), std::pair(5, 1)}) {
        const RunResult together = runStage(fused, inputs, {.threads = threads, .repeat = repeat, .profile = true});
        QVERIFY(sameBits(together, apart));
        // No group quietly runs one by one. A product that only adds, or a lone table, goes by its usual name.
        const std::size_t takenOver =
            countKernels(together, "as the product stores") + countKernels(together, "table before it");
        QVERIFY(countKernels(together, "in strips") + 2 * takenOver >= members);
        fusedKernels_ += countKernels(together, "in strips");
      }
    } catch (const std::exception& error) {
      QFAIL(error.what());
    }
  }

  void theRandomNetworksWereFused() { QVERIFY(fusedKernels_ > 500); }

  void anyNumberingIsSafe_data() { addSeeds(60); }
  void anyNumberingIsSafe() {
    try {
      QFETCH(int, seed);
      const Model model = test::parseSound(seed % 3 == 0 ? RandomNetwork(seed).text() : test::randomGraph(seed));
      const std::vector<Tensor> inputs = randomInputsFor(model);
      QVERIFY(sameBits(runStage(numberedBlindly(model, seed), inputs, {.threads = 3}), runStage(model, inputs)));
    } catch (const std::exception& error) {
      QFAIL(error.what());
    }
  }

  void whatIsPassedOnTakesNoPlaceButCanBeWatched() {
    const Model model = test::parseSound(kBlock);
    const Model fused = runPipeline(model, "default").result();
    const std::vector<Tensor> inputs = randomInputsFor(model);
    const RunResult unwatched = runStage(fused, inputs, {.profile = true});
    QCOMPARE(unwatched.arenaBytes, 0);
    QCOMPARE(countKernels(unwatched, "in strips"), 3);
    QCOMPARE(countKernels(unwatched, "as the product stores"), 1);

    for (const std::string_view name : {"wide", "filtered", "narrow", "y"}) {
      const Location where{{0}, test::objectNamed(model[{0}], name)};
      const RunResult watched = runStage(fused, inputs, {.watch = {where}});
      QVERIFY(sameBits(watched, unwatched));
      QVERIFY(watched.watched.at(where).data == runStage(model, inputs, {.watch = {where}}).watched.at(where).data);
    }
  }

  void aQuantisedSiluIsOneTable() {
    for (const auto& [type, scale] : {std::pair("i8", 0x1p-7), std::pair("i16", 0x1p-15)}) {
      const auto spec = [&](double factor) {
        return fmt::format("{}[64,1024] quant(scale=[{}], zero_point=[0])", type, factor * scale);
      };
      for (const std::string_view factor : {"x", "z"}) {
        const Model model = test::parseSound(fmt::format(R"(
          input %x: {0}
          input %z: {0}
          %gate: {1} = Logistic(%x)
          %y: {2} = Mul(%gate, %{3})
          output %y)",
                                                         spec(6), spec(1), spec(5), factor));
        const std::vector<Tensor> inputs = randomInputsFor(model);
        const RunResult fused =
            runStage(runPipeline(model, "fusion,plan").result(), inputs, {.threads = 2, .profile = true});
        QCOMPARE(countKernels(fused, "table before it"), factor == "x" ? 1 : 0);
        QVERIFY(sameBits(fused, runStage(model, inputs)));
      }
    }
  }

  void aSubnormalResidualIsAddedAlikeWhenWatched() {
    const Model model = test::parseSound(R"(
      input %x: f32[1,2]
      object %w: f32[2,2] = [0, ...]
      %p: f32[1,2] = FullyConnected(%x, %w)
      %y: f32[1,2] = Add(%p, %x)
      output %y)");
    const Model fused = runPipeline(model, "fusion").result();
    const std::vector inputs{makeTensor<float>(ElementType::Float32, {1, 2}, {1e-40F, 1})};
    const Location product{{0}, test::objectNamed(model[{0}], "p")};
    QVERIFY(sameBits(runStage(fused, inputs), runStage(fused, inputs, {.watch = {product}})));
  }

  void aFusedStageRunsElsewhereAndSavesAsBefore() {
    const Model model = test::parseSound(kBlock);
    const Model fused = parseModel(printModel(runPipeline(model, "fusion").result()));
    VERIFY_CONTAINS(printModel(fused), "fusion=3");
    VERIFY_EMPTY(test::outputDifference(model, fused, 0));
    VERIFY_EMPTY(
        test::outputDifference(model, fused, 1e-4, {.lowering = {.byKind = {{"DepthwiseConv2D", test::kReference}}}}));
    const auto saved = [](const Model& stage) {
      return exportModel(parseModel(printModel(stage)), FileFormat::Tflite).parts;
    };
    QVERIFY(saved(fused) == saved(model));
    if (const std::optional<std::string> reason = test::startValidatedVulkan()) QSKIP(reason->c_str());
    VERIFY_EMPTY(test::outputDifference(model, fused, 1e-4, {.backend = test::kVulkan}));
  }

private:
  std::size_t fusedKernels_ = 0;
};

QTEST_APPLESS_MAIN(FusionTest)
#include "FusionTest.moc"
