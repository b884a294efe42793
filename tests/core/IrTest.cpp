// Entities, edges, layouts, queries, the rewriter and stage diffs.
#include <QtTest>
#include <numeric>
#include <random>

#include "core/diff/StageDiff.h"
#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ir/Rewriter.h"
#include "core/text/Printer.h"
#include "tests/support/Models.h"

using namespace passlens;
using test::objectNamed;

namespace {

constexpr std::string_view kConvolution = R"ir(
  input %x: f32[1,2,2,1]
  object %w: kernel f32[2,1,1,1] = [3, 4]
  object %b: f32[2] = [5, 6]
  I0: %y: f32[1,2,2,2] = ReLU6(BiasAdd(Conv2D{padding=SAME, stride_h=1, stride_w=1}(%x, %w), %b)) from(7)
  object %flat: f32[8] on %y
  I1: %z: f32[8] <- %flat from(8)
  object %out: f32[8]
  I2: %out <~ %z {[8]: dense <- strided(7, [-1])}
  output %out)ir";

}  // namespace

class IrTest : public QObject {
  Q_OBJECT

private slots:
  void namedLayoutsFollowCocosFormulas() {
    const Shape shape{2, 3, 4, 5};
    Object object{{{ElementType::Float32, shape}}, ObjectKind::Feature};
    const auto element = [&] { return cast<FeatureObject>(object).at(1, 4, 2, 3).value; };
    QVERIFY(cast<FeatureObject>(object).shape() == (FeatureShape{2, 5, 3, 4}));
    QCOMPARE(layoutName(object), "BHWC");
    QCOMPARE(element(), ((1 * 3 + 2) * 4 + 3) * 5 + 4);
    object.layout = Layout::channelsFirst(shape);
    QCOMPARE(layoutName(object), "BCHW");
    QCOMPARE(cast<FeatureObject>(object).at(1, 2, 1, 3).value, ((1 * 5 + 2) * 3 + 1) * 4 + 3);
    object.layout = Layout::perChannel(shape);
    QCOMPARE(layoutName(object), "BC");
    QCOMPARE(element(), 1 * 5 + 4);
    object.layout = Layout::generic(object.layout, shape);
    QCOMPARE(layoutName(object), "generic");
    QCOMPARE(element(), 1 * 5 + 4);
    object.kind = ObjectKind::Kernel;
    object.layout = Layout::channelsFirst(shape);
    QCOMPARE(layoutName(object), "NCHW");
  }

  void runsGatherAndScatterAgreeWithAt() {
    std::mt19937_64 engine(1);
    std::vector<std::int32_t> bag(4096);
    std::iota(bag.begin(), bag.end(), 0);
    for (int round = 0; round < 300; ++round) {
      Shape shape(engine() % 5);
      Layout::Strided strided{2048};
      for (std::int64_t& extent : shape) {
        extent = 1 + engine() % 4;
        strided.strides.push_back(static_cast<std::int64_t>(engine() % 25) - 8);
      }
      for (const Layout& layout : {Layout{strided}, Layout::generic({strided}, shape)}) {
        QVERIFY(layout.fits(shape, bag.size()));
        std::vector<std::int32_t> gathered(elementCount(shape));
        gather(layout, shape, 4, reinterpret_cast<const std::byte*>(bag.data()),
               reinterpret_cast<std::byte*>(gathered.data()));
        std::vector<std::int32_t> scattered(bag.size());
        scatter(layout, shape, 4, reinterpret_cast<const std::byte*>(gathered.data()),
                reinterpret_cast<std::byte*>(scattered.data()));
        const std::vector<std::int64_t> steps = denseStrides(shape);
        for (std::size_t flat = 0; flat < gathered.size(); ++flat) {
          Shape index(shape.size());
          for (std::size_t axis = 0; axis < shape.size(); ++axis) index[axis] = flat / steps[axis] % shape[axis];
          QCOMPARE(gathered[flat], layout.at(shape, index).value);
          QCOMPARE(scattered[gathered[flat]], gathered[flat]);
        }
        QVERIFY(!layout.fits(shape, *std::ranges::max_element(gathered)));
      }
    }
  }

  void queriesFollowEveryKindOfEdge() {
    const Model model = test::parseSound(kConvolution);
    const Module& module = model[{0}];
    const ObjectId y = objectNamed(module, "y");
    const ObjectId flat = objectNamed(module, "flat");
    const ObjectId w = objectNamed(module, "w");
    const OpId top = cast<Eval>(module[InstrId{0}]).root;

    QCOMPARE(dependent_objects(module, module[y].bag), (std::vector{y, flat}));
    QCOMPARE(producer(module, y), InstrId{0});
    QVERIFY(!producer(module, flat));
    QCOMPARE(updaters(module, module[flat].bag), std::vector{InstrId{0}});
    QCOMPARE(readers(module, module[y].bag), std::vector<EntityRef>{InstrId{1}});
    QCOMPARE(readers(module, module[objectNamed(module, "z")].bag), std::vector<EntityRef>{InstrId{2}});
    QCOMPARE(updaters(module, module[objectNamed(module, "out")].bag), std::vector{InstrId{2}});
    QVERIFY(readers(module, module[objectNamed(module, "out")].bag).empty());

    const OpId convolution = consumers(module, w).at(0).as<Op>();
    QCOMPARE(module[convolution].kind, OpKind::Conv2D);
    QCOMPARE(module[consumers(module, objectNamed(module, "x")).at(0).as<Op>()].kind, OpKind::Load);
    QCOMPARE(root(module, convolution), top);
    QCOMPARE(up(module, up(module, convolution)), top);
    QCOMPARE(passlens::parent(module, convolution), InstrId{0});
    QCOMPARE(uses(module, top).size(), 3);
    QCOMPARE(PlainWeightContext(module).at(cast<KernelObject>(module[w]), 1, 0, 0, 0), 4.F);

    const Operation operation = *matchOperation(module, {0});
    QCOMPARE(operation.activation, Activation::ReLU6);
    QCOMPARE(operation.input(2), objectNamed(module, "b"));
  }

  void castsTellKindsApart() {
    const Model model = test::parseSound(kConvolution);
    const Module& module = model[{0}];
    QVERIFY(isa<Eval>(module[InstrId{0}]) && isa<Copy>(module[InstrId{1}]) && isa<Shuffle>(module[InstrId{2}]));
    QVERIFY(!safe_cast<Copy>(&module[InstrId{0}]));
    QVERIFY(!safe_cast<Eval>(module.find(InstrId{9})));
    QVERIFY_THROWS_EXCEPTION(std::logic_error, cast<Shuffle>(module[InstrId{0}]));
    QVERIFY(isa<KernelObject>(module[objectNamed(module, "w")]) &&
            !isa<FeatureObject>(module[objectNamed(module, "w")]));
    const Op& clamp = module[cast<Eval>(module[InstrId{0}]).root];
    const BinaryOp sum = cast<BinaryOp>(module[cast<UnaryOp>(clamp).arg()]);
    QCOMPARE(cast<Load>(module[sum.right()]).object(), objectNamed(module, "b"));
  }

  void aFreeInstructionKeepsItsEdges() {
    Rewriter rewriter(test::parseSound(kConvolution), "test");
    const Module& module = rewriter.model()[{0}];
    Change change = rewriter.begin({{0}, InstrId{1}}, "");
    change.detach({1});
    QCOMPARE(module.program(), (std::vector{InstrId{0}, InstrId{2}}));
    QVERIFY(!ProgramOrder(module)[{1}].valid());
    QCOMPARE(producer(module, objectNamed(module, "z")), InstrId{1});
    QVERIFY_THROWS_EXCEPTION(std::logic_error, change.destroy(objectNamed(module, "z")));
  }

  void replacingABagMovesItsEdgesButNotItsClaims() {
    Rewriter rewriter(test::parseSound(kConvolution), "test");
    const Module& module = rewriter.model()[{0}];
    const BagId z = module[objectNamed(module, "z")].bag;
    const BagId x = module[objectNamed(module, "x")].bag;
    Change change = rewriter.begin({{0}}, "");
    const BagId spare = change.add(Bag{ElementType::Float32, 8});
    change.replaceWith(z, z);
    change.replaceWith(z, spare);
    QVERIFY(module.entity().edgesTo(z).empty());
    QCOMPARE(cast<Shuffle>(module[InstrId{2}]).from, spare);
    QVERIFY_THROWS_EXCEPTION(std::logic_error, change.replaceWith(x, z));
    change.replaceAllDepsWith(x, z);
    QVERIFY(isInput(module, x) && dependent_objects(module, x).empty());
  }

  void programOrderSurvivesRandomMovesAndTheirUndoing() {
    std::mt19937_64 engine(2);
    std::string text = "input %x: f32[1]\n";
    for (int i = 0; i < 12; ++i) text += QString("%t%1: f32[1] = Abs(%x)\n").arg(i).toStdString();
    const Model start = test::parseSound(text);
    Rewriter rewriter(start, "test");
    std::vector<InstrId> expected = start[{0}].program();
    for (int round = 0; round < 300; ++round) {
      const InstrId moved = expected[engine() % expected.size()];
      std::erase(expected, moved);
      const std::size_t place = engine() % (expected.size() + 1);
      Change change = rewriter.begin({{0}, moved}, "");
      if (round % 2 && place == 0) {
        change.prepend({0}, moved);
      } else if (round % 2) {
        change.insertAfter(expected[place - 1], moved);
      } else if (place == expected.size()) {
        change.append({0}, moved);
      } else {
        change.insertBefore(expected[place], moved);
      }
      change.commit();
      expected.insert(expected.begin() + place, moved);
      QCOMPARE(rewriter.model()[{0}].program(), expected);
    }
    Model undone = rewriter.model();
    const Journal journal = rewriter.takeJournal();
    for (auto rewrite = journal.rewrites.rbegin(); rewrite != journal.rewrites.rend(); ++rewrite) rewrite->undo(undone);
    QCOMPARE(printModel(undone), printModel(start));
  }

  void aRewriteRecordsWhatItDidAndLeavesEarlierStagesAlone() {
    const Model before = test::parseSound(kConvolution);
    const std::string printed = printModel(before);
    Rewriter rewriter(before, "test");
    const Module& module = rewriter.model()[{0}];
    Change change = rewriter.begin({{0}, InstrId{1}}, "why");
    const InstrId added = change.addEval({OpKind::Neg, {}, {objectNamed(module, "flat")}, {objectNamed(module, "z")}});
    change.insertBefore({1}, added);
    change.erase({1});
    change.commit();

    const Rewrite rewrite = rewriter.takeJournal().rewrites.at(0);
    QCOMPARE(rewrite.pass + " " + rewrite.reason, "test why");
    QCOMPARE(rewrite.removed, std::vector<EntityRef>{InstrId{1}});
    QCOMPARE(rewrite.added.back(), EntityRef(added));
    QVERIFY(rewrite.changed.empty());
    QCOMPARE(module[added].origins, Origins{8});
    QCOMPARE(printModel(before), printed);
    const BagId weights = module[objectNamed(module, "w")].bag;
    QCOMPARE(&module[weights], &before[{0}][weights]);
    QCOMPARE(diffText(before, rewriter.model()),
             "@ module 0 \"\"\n- I1: %5 <- %4 from(8)\n+ I3: %5 = Neg(%4) from(8)\n");
    QCOMPARE(diffStages(rewriter.model(), before).at({{0}, added}), DiffKind::Removed);
  }

  void anAbandonedChangeRollsBackButItsIdsAreNotReused() {
    const Model before = test::parseSound(kConvolution);
    Rewriter rewriter(before, "test");
    BagId abandoned;
    {
      Change change = rewriter.begin({{0}}, "");
      abandoned = change.add(Bag{});
      change.erase({0});
    }
    QCOMPARE(printModel(rewriter.model()), printModel(before));
    QCOMPARE(rewriter.rewriteCount(), 0);
    QVERIFY(rewriter.begin({{0}}, "").add(Bag{}) > abandoned);
  }
};

QTEST_APPLESS_MAIN(IrTest)
#include "IrTest.moc"
