#include <QtTest>
#include <random>

#include "core/diff/Alignment.h"
#include "core/diff/ModelDiff.h"
#include "core/diff/StageDiff.h"
#include "core/formats/ModelFile.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/Rewriter.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/text/Printer.h"
#include "engine/timeline/Timeline.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/RandomGraph.h"

using namespace passlens;
using test::parseSound;

namespace {

constexpr ModuleId kMain{0};
constexpr int kSeeds = 200;

/// The same graph under other names, with its tensors shuffled and its operators in another valid order.
Model scrambled(const Model& model, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const Module& from = model[kMain];
  ModelBuilder builder(1);
  Editor to = builder.edit(kMain);
  std::vector<ObjectId> objects = from.all<Object>();
  std::ranges::shuffle(objects, random);
  std::map<ObjectId, ObjectId> ids{{{}, {}}};
  for (const ObjectId id : objects) {
    Object object = from[id];
    object.bag = to.add(from[object.bag]);
    object.name = fmt::format("t{}", ids.size());
    ids[id] = to.add(object);
  }
  const auto viewOf = [&](const Arg& claim) -> View { return to.module()[ids[dependent_objects(from, claim.bag)[0]]]; };
  for (const InputId id : from.inputs()) to.add(Input{{viewOf(from[id])}});
  for (const OutputId id : from.outputs()) to.add(Output{{viewOf(from[id])}});

  const BlockId block = to.appendBlock();
  for (std::vector<InstrId> left = from.program(); !left.empty();) {
    std::ranges::shuffle(left, random);
    const auto ready = std::ranges::find_if(left, [&](InstrId instr) {
      return std::ranges::none_of(objectsRead(from, instr),
                                  [&](ObjectId read) { return std::ranges::count(left, producer(from, read)) > 0; });
    });
    Operation operation = matchOperation(from, *ready).value();
    for (std::vector<ObjectId>* list : {&operation.inputs, &operation.outputs}) {
      for (ObjectId& id : *list) id = ids[id];
    }
    to.append(block, to.addEval(operation));
    left.erase(ready);
  }
  return std::move(builder).finish();
}

/// Puts a unary operator between an operator and all readers of its result.
Model withInserted(const Model& model, InstrId after, OpKind kind) {
  Rewriter rewriter(model, "");
  Change change = rewriter.begin({kMain}, "");
  const ObjectId result = objectsWritten(change.module(), after)[0];
  const ObjectId fresh = change.addTemporary(change.module()[result], "inserted");
  change.replaceUses(result, fresh);
  change.insertAfter(after, change.addEval({kind, {}, {result}, {fresh}}));
  change.commit();
  return rewriter.model();
}

std::string textOf(const Model& before, const Model& after) {
  const ModelDiff diff = diffModels(before, after);
  std::string text;
  for (const Location& where : diff.removed) text += "-" + displayName(before[where.module], where.entity) + "\n";
  for (const Location& where : diff.added) text += "+" + displayName(after[where.module], where.entity) + "\n";
  for (const ChangedOperator& each : diff.changed) {
    text += displayName(before[each.before.module], each.before.entity) + " " +
            join(each.differences, "; ", std::mem_fn(&Difference::text)) + "\n";
  }
  for (const std::string& change : diff.interface) text += change + "\n";
  return text;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

const std::string kSmall = R"(
  input %x: i8[1,4,4,2] quant(scale=[0.5], zero_point=[0])
  object %w: kernel i8[6,1,1,2] quant(scale=[0.25], zero_point=[0]) = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
  %a: i8[1,4,4,6] quant(scale=[1], zero_point=[3]) = Conv2D{padding=SAME, stride_h=1, stride_w=1}(%x, %w)
  %b: i8[1,4,4,6] quant(scale=[2], zero_point=[0]) = ReLU(%a)
  %c: i8[1,4,4,6] quant(scale=[2], zero_point=[0]) = Sub(%b, %a)
  output %c
)";

std::string withBranches(int thenIndex, int elseIndex, std::string_view first, std::string_view second) {
  return fmt::format(R"(
    module {{
      input %c: bool[1]
      input %x: f32[2]
      %y: f32[2] = If{{then_subgraph_index={}, else_subgraph_index={}}}(%c, %x)
      output %y
    }}
    module {{ input %x: f32[2]
      %y: f32[2] = {}(%x)
      output %y }}
    module {{ input %x: f32[2]
      %y: f32[2] = {}(%x)
      output %y }})",
                     thenIndex, elseIndex, first, second);
}

}  // namespace

class DiffTest : public QObject {
  Q_OBJECT

private slots:
  void namesEachKindOfChange_data() {
    QTest::addColumn<QString>("from");
    QTest::addColumn<QString>("to");
    QTest::addColumn<QString>("expected");
    QTest::newRow("attribute") << "SAME" << "VALID" << "Conv2D padding: SAME -> VALID\n";
    QTest::newRow("weights") << "11, 12" << "11, 8"
                             << "Conv2D filter: 1 of 12 values differ, by up to 1 (15.7% overall)\n";
    QTest::newRow("a result, told once")
        << "zero_point=[3]" << "zero_point=[4]"
        << "Conv2D result quantisation: scale 1.0, zero point 3 -> scale 1.0, zero point 4\n";
    QTest::newRow("wiring") << "Sub(%b, %a)" << "Sub(%b, %b)"
                            << "Sub rhs: from instruction I0 (Conv2D) -> from instruction I1 (ReLU)\n";
    QTest::newRow("operator") << "ReLU(" << "ReLU6(" << "-ReLU\n+ReLU6\n";
    QTest::newRow("input") << "scale=[0.5]" << "scale=[0.75]"
                           << "input 0 \"x\": quantisation: scale 0.5, zero point 0 -> scale 0.75, zero point 0\n";
    QTest::newRow("output") << "output %c" << "output %a\noutput %c"
                            << "output 0 \"c\": moved to position 1\noutput 0 \"a\": added, i8[1,4,4,6]\n";
  }

  void namesEachKindOfChange() {
    QFETCH(QString, from);
    QFETCH(QString, to);
    const Model changed = parseSound(replaced(kSmall, from.toStdString(), to.toStdString()));
    QTEST(QString::fromStdString(textOf(parseSound(kSmall), changed)), "expected");
  }

  void bothFormatsOfASampleAgree() {
    const ModelDiff diff = diffModels(loadModel(test::sourcePath("resources/samples/shapes_int8.tflite")),
                                      loadModel(test::sourcePath("resources/samples/shapes_int8.circle")));
    QVERIFY(diff.empty() && diff.unchanged > 5);
    QCOMPARE(diff.notes.at(0), "format: tflite -> circle");
  }

  void subgraphsArePairedThroughTheirCallers() {
    const Model model = parseSound(withBranches(1, 2, "Tanh", "Abs"));
    VERIFY_EMPTY(textOf(model, parseSound(withBranches(2, 1, "Abs", "Tanh"))));
    QCOMPARE(textOf(model, parseSound(withBranches(2, 1, "Neg", "Tanh"))), "-Abs\n+Neg\n");
  }

  void aScrambledCopyHasOnlyRenames() {
    for (int seed = 0; seed < kSeeds; ++seed) {
      const Model model = parseSound(test::randomGraph(seed));
      const Model copy = scrambled(model, seed);
      VERIFY_EMPTY(textOf(model, copy));
      QVERIFY(diffModels(model, copy).renamed.size() > 10);
      VERIFY_EMPTY(diffText(model, alignedWith(model, copy)));
    }
  }

  void oneInsertedOperatorIsAllThatIsReported() {
    for (int seed = 0; seed < kSeeds; ++seed) {
      const Model model = parseSound(test::randomGraph(seed));
      const std::vector<InstrId> program = model[kMain].program();
      const OpKind kind = seed % 2 ? OpKind::ReLU : OpKind::Floor;  // The graphs have ReLUs of their own.
      const Model grown = scrambled(withInserted(model, program[seed % program.size()], kind), seed);
      const std::string name = seed % 2 ? "ReLU" : "Floor";
      const std::string found = textOf(model, grown) + textOf(grown, model);
      QVERIFY2(found == fmt::format("+{0}\n-{0}\n", name), fmt::format("seed {}: {}", seed, found).c_str());
    }
  }

  void alteredWeightsAreReportedAtExactlyTheirReaders() {
    for (int seed = 0; seed < kSeeds; ++seed) {
      const Model model = parseSound(test::randomGraph(seed));
      const Module& module = model[kMain];
      std::vector<BagId> weights = module.all<Bag>();
      std::erase_if(weights,
                    [&](BagId id) { return !module[id].isConstant() || module[id].type != ElementType::Float32; });
      if (weights.empty()) continue;
      const BagId altered = weights[seed % weights.size()];
      std::vector values(module[altered].data.as<float>().begin(), module[altered].data.as<float>().end());
      values.back() += 64;
      Rewriter rewriter(model, "");
      Change change = rewriter.begin({kMain}, "");
      change.update(altered, [&](Bag& bag) { bag.data = Bytes::copyOf(values); });
      change.commit();

      std::set<InstrId> expected;
      for (const EntityRef reader : readers(module, altered)) expected.insert(passlens::parent(module, reader));
      const ModelDiff diff = diffModels(model, scrambled(rewriter.model(), seed));
      QVERIFY(diff.added.empty() && diff.removed.empty() && diff.interface.empty());
      QCOMPARE(diff.changed.size(), expected.size());
      for (const ChangedOperator& each : diff.changed) {
        QVERIFY(expected.contains(each.before.entity.as<Instr>()));
        QVERIFY(std::abs(each.differences.at(0).weights.value().largest - 64) < 1e-3);
      }
    }
  }

  /// Between the two edits, nothing above or below an operator tells it from its twins.
  void findsTwoEditsAmongIdenticalLayers() {
    std::string text = "input %v0: f32[4]\nobject %w: f32[4] = [1, 2, 3, 4]\n";
    for (int i = 0; i < 40; ++i) {
      text += fmt::format(
          "%a{0}: f32[4] = Mul(%v{0}, %w)\n%b{0}: f32[4] = Tanh(%a{0})\n%v{1}: f32[4] = Add(%b{0}, %v{0})\n", i, i + 1);
    }
    const Model model = parseSound(text + "output %v40");
    const Model grown = withInserted(withInserted(model, {16}, OpKind::Tanh), {92}, OpKind::Abs);
    QCOMPARE(textOf(model, scrambled(grown, 1)), "+Tanh\n+Abs\n");
  }

  void anAlignedModelIsTheSameModelAndReusesNoId() {
    for (int seed = 0; seed < kSeeds / 5; ++seed) {
      const Model model = parseSound(test::randomGraph(seed));
      const Model other =
          test::parse(printModel(engine::runPipeline(model, seed % 2 ? "optimize" : "default").result()));
      const Model aligned = alignedWith(model, other);
      VERIFY_EMPTY(test::faultsOf(aligned));
      VERIFY_EMPTY(textOf(other, aligned));
      VERIFY_EMPTY(test::outputDifference(other, aligned, 0));
      QVERIFY(aligned[kMain].idLimit<Instr>() >= model[kMain].idLimit<Instr>());
      QCOMPARE(diffAlignedModels(model, aligned).summary(), diffModels(model, other).summary());
    }
  }

  void theDiffOfARewriteIsThatOfItsTwoStages() {
    for (int seed = 0; seed < 8; ++seed) {
      const engine::Timeline timeline =
          engine::runPipeline(parseSound(test::randomGraph(seed)), seed % 2 ? "enco" : "default");
      for (std::size_t stage = 1; stage < timeline.stages.size(); ++stage) {
        const std::vector<Rewrite>& rewrites = timeline.stages[stage].journal.rewrites;
        const std::vector<std::string> texts = diffTexts(timeline.stages[stage - 1].model, rewrites);
        for (std::size_t done = 0; done < rewrites.size(); ++done)
          QCOMPARE(texts.at(done), diffText(timeline.modelAt(stage, done), timeline.modelAt(stage, done + 1)));
      }
    }
  }

  void copesWithEverythingThatAFileCanHold() {
    const Model varied = loadModel(test::sourcePath("tests/core/varied.coco"));
    VERIFY_EMPTY(textOf(varied, varied));
    QCOMPARE(printModel(alignedWith(varied, varied)), printModel(varied));
    const Model branching = parseSound(withBranches(1, 2, "Tanh", "Abs"));
    VERIFY_CONTAINS(diffText(varied, alignedWith(varied, branching)), "@ module 2");
    VERIFY_CONTAINS(diffText(branching, alignedWith(branching, varied)), "@ module 2");
    QCOMPARE(diffModels(branching, Model()).removed.size(), 3);
  }
};

QTEST_APPLESS_MAIN(DiffTest)
#include "DiffTest.moc"
