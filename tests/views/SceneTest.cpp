#include <QDir>
#include <QImage>
#include <QPainter>
#include <QProcess>
#include <QSvgRenderer>
#include <QTemporaryDir>
#include <QTest>
#include <QXmlStreamReader>
#include <random>

#include "core/diff/StatisticsTracker.h"
#include "core/formats/ModelFile.h"
#include "core/ir/Editor.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/TorchModel.h"
#include "views/QtPaths.h"
#include "views/Theme.h"
#include "views/graph/CardSearch.h"
#include "views/graph/GraphExport.h"
#include "views/graph/SceneQueries.h"

using namespace passlens;
using namespace passlens::views;

namespace {

constexpr ModuleId kMain{0};
constexpr std::array kViews{GraphView::Op, GraphView::Object, GraphView::Bag, GraphView::Lowering};
const TensorSpec kRow{ElementType::Float32, {1, 8}};

/// Builds a one-module model an instruction at a time.
struct Sketch {
  ModelBuilder builder{1};
  Editor editor = builder.edit(kMain);
  BlockId block = editor.appendBlock();
  std::int32_t operators = 0;

  ObjectId input(const std::string& name = "x") {
    const ObjectId object = editor.addTemporary(kRow, name);
    editor.add(Input{editor.module()[object]});
    return object;
  }

  ObjectId apply(OpKind kind, std::vector<ObjectId> inputs, ObjectId result = {}) {
    if (!result) result = editor.addTemporary(kRow, "t" + std::to_string(operators));
    editor.append(block,
                  editor.addEval({.kind = kind, .inputs = std::move(inputs), .outputs = {result}}, {operators++}));
    return result;
  }

  ObjectId viewOf(ObjectId object) { return editor.add(Object(editor.module()[object])); }

  Model finish(ObjectId output) {
    editor.add(Output{editor.module()[output]});
    return std::move(builder).finish();
  }
};

/// x, Mul by a dequantised constant, Add of x, Tanh.
Model smallModel(const std::string& inputName = "x") {
  Sketch sketch;
  const ObjectId x = sketch.input(inputName);
  const Tensor halves = makeTensor(ElementType::Float16, {1, 8}, std::vector<std::uint16_t>(8));
  const ObjectId weights =
      sketch.apply(OpKind::Dequantize, {sketch.editor.addConstant(halves, "w", ObjectKind::Tensor)});
  return sketch.finish(
      sketch.apply(OpKind::Tanh, {sketch.apply(OpKind::Add, {sketch.apply(OpKind::Mul, {x, weights}), x})}));
}

QStringList arrowsOf(const Scene& scene) {
  QStringList arrows;
  for (const Arrow& arrow : scene.arrows) {
    const char* line = arrow.ghost ? " .. " : arrow.indirect ? " ~ " : " > ";
    arrows += QString::fromStdString(scene.cards[arrow.from].title + line + scene.cards[arrow.to].title);
  }
  return arrows;
}

QString titlesOf(const Scene& scene, const std::vector<bool>& chosen) {
  QStringList titles;
  for (std::size_t card = 0; card < chosen.size(); ++card) {
    if (chosen[card]) titles += QString::fromStdString(scene.cards[card].title);
  }
  return titles.join(' ');
}

/// All that its cards and arrows say.
QStringList wordsOf(const Scene& scene) {
  const auto markText = [](const Mark& mark) { return mark ? wordFor(*mark) : ""; };
  QStringList lines = arrowsOf(scene);
  for (const Card& card : scene.cards) {
    const std::string rows = join(card.rows, "; ", [&](const CardRow& row) {
      return fmt::format("{} {} {} {}", row.key, row.value, label(row.entity), markText(row.mark));
    });
    lines += qt(fmt::format("{} {} {} {} {} {} {} {} {}", card.title, card.tag, card.badge, card.detail, card.colour,
                            card.phase.value, markText(card.mark), rows, card.keywords));
  }
  return lines;
}

/// Where all its cards, routes, stubs and labels lie, and what the labels say.
QStringList placesOf(const Scene& scene) {
  const auto boxText = [](const QRectF& box) {
    return fmt::format("{} {} {} {}", box.x(), box.y(), box.width(), box.height());
  };
  QStringList lines;
  for (const int card : scene.cardIndex.all())
    lines += qt(label(scene.cards[card].entity) + ' ' + boxText(scene.geometry.boxes[card]));
  for (std::size_t index = 0; const Arrow& arrow : scene.arrows) {
    std::string line = fmt::format("{} {} {}", arrow.from, arrow.to, label(arrow.entity));
    for (const QPointF& point : scene.geometry.routes[index++]) line += fmt::format(" {},{}", point.x(), point.y());
    lines += qt(line);
  }
  for (const layout::Stub& stub : scene.geometry.stubs) lines += qt(boxText(stub.box));
  for (const ArrowLabel& each : scene.labelsBetween(scene.geometry.bounds.top(), scene.geometry.bounds.bottom()))
    lines += qt(each.text + ' ' + boxText(each.box));
  return lines;
}

std::string figuresOf(const ModelStatistics& statistics) {
  return fmt::format("{} {} {} {} {}", statistics.instrs, statistics.macs, statistics.weightBytes,
                     statistics.arenaBytes, statistics.peakBytes);
}

/// Every rewrite forwards, every rewrite backwards, then random rewrites and whole passes.
std::vector<engine::Moment> walkThrough(const engine::Timeline& timeline, std::mt19937& random) {
  std::vector<engine::Moment> steps{{}};
  while (nextRewrite(timeline, steps.back()) != steps.back()) steps.push_back(nextRewrite(timeline, steps.back()));
  std::vector<engine::Moment> visits = steps;
  visits.insert(visits.end(), steps.rbegin(), steps.rend());
  for (int jump = 0; jump < 20; ++jump)
    visits.push_back(random() % 2 ? steps[random() % steps.size()] : engine::Moment{random() % timeline.stages.size()});
  return visits;
}

QByteArray contentsOf(const QString& name) {
  QFile file(name);
  return file.open(QFile::ReadOnly) ? file.readAll() : QByteArray();
}

}  // namespace

class SceneTest : public QObject {
  Q_OBJECT

private slots:
  void whatIsComputedFromConstantsSitsInItsReadersCard() {
    const Scene scene = buildScene(smallModel(), kMain, GraphView::Op);
    QCOMPARE(arrowsOf(scene), QStringList({"x > Mul", "Mul > Add", "x > Add", "Add > Tanh", "Tanh > t3"}));
    const int mul = scene.cardFor(InstrId{1});
    QCOMPARE(scene.cards[mul].rows.at(0).value, "f16 → f32[1×8]");
    QCOMPARE(scene.cardFor(InstrId{0}), mul);
    QCOMPARE(scene.hitAt(metrics::rowRect(scene.cards[mul], scene.geometry.boxes[mul], 0).center(), 1).entity,
             EntityRef(InstrId{0}));
  }

  void everyEntityLeadsToACardInEveryView() {
    const Model model = smallModel();
    for (const GraphView view : kViews) {
      const Scene scene = buildScene(model, kMain, view);
      const auto allHaveCards = [&](const auto& ids) {
        return std::ranges::all_of(ids, [&](EntityRef entity) { return scene.cardFor(entity) >= 0; });
      };
      QVERIFY(allHaveCards(model[kMain].all<Instr>()) && allHaveCards(model[kMain].all<Op>()));
      QVERIFY(allHaveCards(model[kMain].all<Object>()) && allHaveCards(model[kMain].all<Bag>()));
    }
  }

  void dataFlowsThroughBagsAndShuffles() {
    Sketch sketch;
    const ObjectId written = sketch.apply(OpKind::Tanh, {sketch.input()});
    const ObjectId absolute = sketch.apply(OpKind::Abs, {sketch.viewOf(written)});
    const ObjectId shuffled = sketch.editor.addTemporary(kRow, "s");
    const Module& module = sketch.editor.module();
    sketch.editor.append(sketch.block, sketch.editor.add(Instr{Shuffle{module[absolute].bag, module[shuffled].bag}}));
    const Model model = sketch.finish(sketch.apply(OpKind::Neg, {shuffled}));
    QCOMPARE(arrowsOf(buildScene(model, kMain, GraphView::Op)),
             QStringList({"x > Tanh", "Tanh ~ Abs", "Abs ~ Shuffle", "Shuffle ~ Neg", "Neg > t2"}));
    for (const GraphView view : kViews) {
      const Scene scene = buildScene(model, kMain, view);
      QCOMPARE(relatives(scene, scene.cardFor(InputId{0}), Direction::Down), std::vector(scene.cards.size(), true));
    }
  }

  void malformedModelsAreDrawn() {
    Sketch sketch;
    const ObjectId looped = sketch.editor.addTemporary({ElementType::Float32, {INT64_MAX, -5}}, "absurd");
    const ObjectId sum = sketch.apply(OpKind::Add, {sketch.input(), looped});
    sketch.apply(OpKind::Tanh, {sum}, looped);
    const Model model = sketch.finish(sketch.apply(OpKind::Mul, {sketch.editor.addTemporary(kRow, "unwritten"), {}}));
    for (const GraphView view : kViews) {
      QCOMPARE(buildScene(model, kMain, view).geometry.stubs.size(), 2);
      QVERIFY(buildScene(Model(), kMain, view).cards.empty());
    }
    const Scene scene = buildScene(model, kMain, GraphView::Op);
    QCOMPARE(scene.cards[scene.cardFor(InstrId{2})].rows.at(0).value, "never written");
  }

  void removedInstructionsStayAsGhosts() {
    const Model before = smallModel();
    Rewriter rewriter(before, "test");
    const InstrId tanh{3};
    const Operation operation = *matchOperation(before[kMain], tanh);
    Change change = rewriter.begin({kMain, tanh}, "skip the Add");
    change.replaceUses(operation.inputs[0], matchOperation(before[kMain], InstrId{1})->outputs[0]);
    change.erase(InstrId{2});
    change.commit();

    const Scene scene =
        buildScene(rewriter.model(), kMain, GraphView::Op, {before, diffStages(before, rewriter.model())});
    QCOMPARE(arrowsOf(scene),
             QStringList({"x > Mul", "Mul > Tanh", "Tanh > t3", "Mul .. Add", "x .. Add", "Add .. Tanh"}));
    QCOMPARE(scene.changed, std::vector({scene.cardFor(InstrId{2}), scene.cardFor(tanh)}));
    QCOMPARE(scene.cards[scene.changed[0]].mark, DiffKind::Removed);
    QCOMPARE(scene.cards[scene.changed[1]].mark, DiffKind::Changed);
  }

  void anOperatorIsMarkedWhenOnlyItsResultChanges() {
    const Model before = smallModel();
    const InstrId add{2};
    const ObjectId sum = matchOperation(before[kMain], add)->outputs[0];
    Object scaled = before[kMain][sum];
    scaled.quantization = std::make_shared<Quantization>(Quantization{{0.5F}, {0}});
    Rewriter rewriter(before, "test");
    Change change = rewriter.begin({kMain, add}, "give it a scale");
    change.set(sum, scaled);
    change.commit();

    const engine::StepDiff diff{before, diffStages(before, rewriter.model())};
    const Scene ops = buildScene(rewriter.model(), kMain, GraphView::Op, diff);
    QCOMPARE(ops.changed, std::vector({ops.cardFor(add)}));
    const Scene objects = buildScene(rewriter.model(), kMain, GraphView::Object, diff);
    QCOMPARE(objects.changed, std::vector({objects.cardFor(sum)}));
  }

  void cardsKeptFromAnotherStepAreAsIfMadeAnew_data() {
    QTest::addColumn<QString>("file");
    const QDir resources(qt(test::sourcePath("resources").string()));
    QTest::newRow("sample") << resources.filePath("samples/shapes_unoptimised.tflite");
    for (const QFileInfo& example : QDir(resources.filePath("examples")).entryInfoList({"*.coco"}))
      QTest::newRow(qPrintable(example.baseName())) << example.filePath();
  }

  void cardsKeptFromAnotherStepAreAsIfMadeAnew() {
    QFETCH(QString, file);
    const Model model = loadModel(toPath(file));
    std::mt19937 random(QFileInfo(file).size());
    const auto timeline =
        std::make_shared<const engine::Timeline>(engine::runPipeline(model, random() % 4 ? "default" : "enco"));
    std::vector<engine::Moment> steps{{}};
    while (nextRewrite(*timeline, steps.back()) != steps.back()) steps.push_back(nextRewrite(*timeline, steps.back()));
    for (const GraphView view : kViews) {
      SharedModuleCards moduleCards;
      for (std::size_t visit = 0; visit < 2 * steps.size(); ++visit) {
        const engine::Snapshot snapshot =
            engine::takeSnapshot(timeline, steps[visit < steps.size() ? visit : random() % steps.size()]);
        // Without its marks, only the stages themselves say what has changed.
        const StageDiff marks = random() % 2 ? snapshot.diff.entities : StageDiff();
        moduleCards = makeModuleCards(snapshot.model, kMain, view, marks, moduleCards, {});
        const SharedModuleCards fresh = makeModuleCards(snapshot.model, kMain, view, marks, nullptr, {});
        QCOMPARE(wordsOf({.cards = moduleCards->cards}), wordsOf({.cards = fresh->cards}));
      }
    }
  }

  void aStepGivesTheSceneAndStatisticsOfAFreshStart_data() { cardsKeptFromAnotherStepAreAsIfMadeAnew_data(); }

  void aStepGivesTheSceneAndStatisticsOfAFreshStart() {
    QFETCH(QString, file);
    std::mt19937 random(QFileInfo(file).size() + 1);
    const auto timeline = std::make_shared<const engine::Timeline>(
        engine::runPipeline(loadModel(toPath(file)), random() % 4 ? "default" : "enco"));
    std::array<SharedModuleCards, kViews.size()> earlier;
    engine::Snapshot shown = engine::takeSnapshot(timeline, {});
    for (const engine::Moment step : walkThrough(*timeline, random)) {
      shown = engine::takeSnapshot(timeline, step, {}, &shown);
      const engine::Snapshot fresh = engine::takeSnapshot(timeline, step);
      QCOMPARE(figuresOf(shown.tracker->statisticsOf(shown.model)), figuresOf(statisticsOf(fresh.model)));
      QVERIFY(shown.tracker->operatorCounts(shown.model, kMain) == operatorCounts(fresh.model[kMain]));
      const bool showsDiff = random() % 4;
      for (std::size_t view = 0; view < kViews.size(); ++view) {
        const Scene stepped = buildScene(shown.model, kMain, kViews[view], showsDiff ? shown.diff : engine::StepDiff(),
                                         {}, {}, earlier[view]);
        const Scene expected =
            buildScene(fresh.model, kMain, kViews[view], showsDiff ? fresh.diff : engine::StepDiff());
        QCOMPARE(wordsOf(stepped), wordsOf(expected));
        QCOMPARE(placesOf(stepped), placesOf(expected));
        earlier[view] = stepped.moduleCards;
      }
    }
  }

  /// Passes keep a model sound. These edits also make cycles, read too early, and fold and unfold chains of constants.
  void randomEditsGiveTheSceneOfAFreshStart() {
    for (unsigned seed = 0; seed < 8; ++seed) {
      std::mt19937 random(seed);
      Sketch sketch;
      const Tensor ones = makeTensor(ElementType::Float32, {1, 8}, std::vector(8, 1.F));
      std::vector<ObjectId> values{sketch.input()};
      const auto anyValue = [&] { return values[random() % values.size()]; };
      for (int index = 0; index < 12; ++index) {
        if (index % 4 == 0) values.push_back(sketch.editor.addConstant(ones, "w", ObjectKind::Tensor));
        if (random() % 4 == 0) values.push_back(sketch.viewOf(anyValue()));
        values.push_back(random() % 3 ? sketch.apply(OpKind::Tanh, {values.back()})
                                      : sketch.apply(OpKind::Add, {anyValue(), anyValue()}));
      }
      Rewriter rewriter(sketch.finish(values.back()), "test");
      std::array<SharedModuleCards, kViews.size()> earlier;
      StatisticsTracker tracker;
      for (int edit = 0; edit < 10; ++edit) {
        const Model before = rewriter.model();
        const std::vector<InstrId> program = before[kMain].program();
        const InstrId instr = program[random() % program.size()];
        const ObjectId object = anyValue();
        const ObjectId other = anyValue();
        Change change = rewriter.begin({kMain, instr}, "a random edit");
        if (edit % 3 == 0) {
          change.erase(instr);
        } else if (edit % 3 == 1) {
          if (object != other) change.replaceUses(object, other);
        } else {
          change.update(object, [&](Object& moved) { moved.bag = before[kMain][other].bag; });
        }
        change.commit();
        const Model model = rewriter.model();
        QCOMPARE(figuresOf(tracker.statisticsOf(model)), figuresOf(statisticsOf(model)));
        for (std::size_t view = 0; view < kViews.size(); ++view) {
          const SharedModuleCards stepped = makeModuleCards(model, kMain, kViews[view], {}, earlier[view], {});
          const SharedModuleCards fresh = makeModuleCards(model, kMain, kViews[view], {}, nullptr, {});
          QCOMPARE(wordsOf({.cards = stepped->cards}), wordsOf({.cards = fresh->cards}));
          const auto facts = [](const Wire& wire) {
            return std::tuple(wire.from, wire.to, wire.carried, wire.indirect);
          };
          QVERIFY(std::ranges::equal(stepped->wired.wiring.wires, fresh->wired.wiring.wires, {}, facts, facts));
          earlier[view] = stepped;
        }
      }
    }
  }

  void labelsDoNotDependOnWhatIsInView() {
    const Model model = loadModel(test::sourcePath("resources/samples/shapes_unoptimised.tflite"));
    const Scene scene = buildScene(model, kMain, GraphView::Op);
    const std::vector<ArrowLabel> all =
        scene.labelsBetween(scene.geometry.bounds.top(), scene.geometry.bounds.bottom());
    QVERIFY(all.size() > 10);
    for (const ArrowLabel& each : all) {
      const double y = each.box.center().y();
      const auto isLevel = [&](const ArrowLabel& other) { return other.box.top() <= y && y <= other.box.bottom(); };
      QCOMPARE(std::ssize(scene.labelsBetween(y, y)), std::ranges::count_if(all, isLevel));
      QCOMPARE(scene.hitAt(each.box.center(), 0).entity, scene.arrows[each.arrow].entity);
    }
  }

  void theLoweringViewNamesPlainKernelsAndFusedGroups() {
    const InstrId mul{1}, add{2}, tanh{3};
    Rewriter rewriter(smallModel(), "test");
    Change change = rewriter.begin({kMain, mul}, "plan it");
    for (const InstrId member : {mul, add}) change.update(member, [&](Instr& instr) { instr.group = add; });
    change.update(tanh, [](Instr& instr) { instr.plainKernel = true; });
    change.commit();
    const Scene scene = buildScene(rewriter.model(), kMain, GraphView::Lowering);
    const auto rowOf = [&](InstrId instr, std::string_view key) {
      const std::vector<CardRow>& rows = scene.cards[scene.cardFor(instr)].rows;
      const auto row = std::ranges::find(rows, key, &CardRow::key);
      return row == rows.end() ? QString() : qt(row->value);
    };
    QCOMPARE(rowOf(mul, "fused into"), "Add #2");
    QCOMPARE(rowOf(mul, "arena"), "none, stays in the group");
    QCOMPARE(rowOf(add, "fused"), "with those above");
    QCOMPARE(rowOf(tanh, "kernel"), "plain, not tuned");
    QCOMPARE(titlesOf(scene, findMatches(scene, "plain kernel").byCard), "Tanh");
  }

  void aStepMakesOnlyTheCardsAroundItsChange() {
    Sketch sketch;
    ObjectId value = sketch.input();
    for (int link = 0; link < 50; ++link) value = sketch.apply(OpKind::Tanh, {value});
    const Model before = sketch.finish(value);
    const Operation skipped = *matchOperation(before[kMain], InstrId{20});
    Rewriter rewriter(before, "test");
    Change change = rewriter.begin({kMain, InstrId{20}}, "skip it");
    change.replaceUses(skipped.outputs[0], skipped.inputs[0]);
    change.erase(InstrId{20});
    change.commit();

    const engine::StepDiff diff{before, diffStages(before, rewriter.model())};
    const Scene first = buildScene(before, kMain, GraphView::Op);
    const Scene second = buildScene(rewriter.model(), kMain, GraphView::Op, diff, {}, {}, first.moduleCards);
    QCOMPARE(wordsOf(second), wordsOf(buildScene(rewriter.model(), kMain, GraphView::Op, diff)));
    const auto isNew = [&](const Card* card) { return std::ranges::count(first.cards.pointers, card) == 0; };
    QVERIFY(std::ranges::count_if(second.cards.pointers, isNew) <= 5);
    QCOMPARE(buildScene(before, kMain, GraphView::Op, {}, {ScopeFolds::By::Repeats}, {}, first.moduleCards).moduleCards,
             first.moduleCards);
  }

  void aLongNameIsNotCopiedWholeIntoEveryReader() {
    Sketch sketch;
    const Tensor ones = makeTensor(ElementType::Float32, {1, 8}, std::vector(8, 1.F));
    const ObjectId weights = sketch.editor.addConstant(ones, std::string(1 << 20, 'w'), ObjectKind::Tensor);
    const Model model = sketch.finish(sketch.apply(OpKind::Mul, {sketch.input(std::string(1 << 20, 'x')), weights}));
    for (const GraphView view : kViews) QVERIFY(wordsOf(buildScene(model, kMain, view)).join("").size() < 30'000);
  }

  void repeatsAndScopesFoldAndOpen() {
    Sketch sketch;
    ObjectId value = sketch.input();
    for (const std::string block : {"a", "b", "c", "d"}) {
      const ObjectId inner =
          sketch.apply(OpKind::Tanh, {value}, sketch.editor.addTemporary(kRow, "net/" + block + "/tanh"));
      value = sketch.apply(OpKind::Add, {value, inner},
                           sketch.editor.addTemporary(kRow, "net/" + block + "/add;other/name"));
    }
    const Model model = sketch.finish(sketch.apply(OpKind::Neg, {value}));
    const auto folded = [&](const ScopeFolds& folding) { return buildScene(model, kMain, GraphView::Op, {}, folding); };
    const auto titles = [](const Scene& scene) { return titlesOf(scene, std::vector(scene.cards.size(), true)); };

    const Scene repeats = folded({ScopeFolds::By::Repeats});
    QCOMPARE(arrowsOf(repeats),
             QStringList({"x > Tanh", "x > Add", "Tanh > Add", "Add > × 3 more", "× 3 more > Neg", "Neg > t8"}));
    QCOMPARE(titlesOf(repeats, findMatches(repeats, "#5").byCard), "× 3 more");
    QCOMPARE(titles(folded({ScopeFolds::By::Repeats, {repeats.cards[repeats.cardFor(InstrId{5})].fold}})),
             titles(folded({})));
    QCOMPARE(titles(folded({ScopeFolds::By::Scope})), "x a b c d Neg t8");
    QCOMPARE(titles(folded({ScopeFolds::By::Scope, {"c"}})), "x a b Tanh Add d Neg t8");
  }

  void aDecoderOpensLevelByLevel() {
    const Model model = test::parse(test::torchDecoderText(12));
    const auto opened = [&](const std::set<std::string>& folds) {
      return buildScene(model, kMain, GraphView::Op, {}, {ScopeFolds::By::Scope, folds});
    };
    const Scene closed = opened({});
    QCOMPARE(arrowsOf(closed), QStringList({"tokens > layer", "kv_cache_k_* > layer", "layer > Tanh",
                                            "layer > kv_cache_k_*", "Tanh > logits"}));
    const Card& layers = closed.cards[closed.cardFor(InstrId{0})];
    QCOMPARE(layers.badge + ' ' + layers.tag + ' ' + layers.rows.at(0).key, "× 12 192 ops 624 params");

    // Layer 1 is not layer 10 or 11, and the other projections only borrow the query's name.
    QCOMPARE(findMatches(closed, "layer 1").entities.size(), 16);
    QCOMPARE(findMatches(closed, "DecoderLayer_0").entities.size(), 15);
    QCOMPARE(findMatches(closed, "BatchMatMul > Softmax").entities.size(), 24);
    const std::vector<EntityRef> query = findMatches(closed, "layer 3 query").entities;
    QCOMPARE(query, std::vector<EntityRef>{InstrId{3 * 16 + 5}});
    const std::vector<std::string> folds = foldsAround(closed, query[0]);
    const Scene open = opened({folds.begin(), folds.end()});
    QCOMPARE(open.cards[open.cardFor(query[0])].rows.at(0).key, "layer.3.attention.query");
    QCOMPARE(open.bands.size(), 3);
    for (const Band& band : open.bands) QVERIFY(band.box.contains(open.geometry.boxes[open.cardFor(query[0])]));
  }

  void aFoldedStepIsAsIfMadeAnewAndShowsEveryChange() {
    const Model model = test::parse(test::torchDecoderText(3));
    const auto timeline = std::make_shared<const engine::Timeline>(engine::runPipeline(model, "default"));
    const ScopeFolds folding{.by = ScopeFolds::By::Scope, .source = {ScopeSource::treeOf(model[kMain])}};
    std::mt19937 random(1);
    SharedModuleCards earlier;
    for (int visit = 0; visit < 25; ++visit) {
      const engine::Snapshot shown = engine::takeSnapshot(timeline, {visit ? random() % timeline->stages.size() : 0});
      const Scene stepped = buildScene(shown.model, kMain, GraphView::Op, shown.diff, folding, {}, earlier);
      QCOMPARE(wordsOf(stepped), wordsOf(buildScene(shown.model, kMain, GraphView::Op, shown.diff, folding)));
      const Scene unfolded = buildScene(shown.model, kMain, GraphView::Op, shown.diff, {}, {}, stepped.moduleCards);
      QCOMPARE(stepped.changed.size(), unfolded.changed.size());
      QCOMPARE(findMatches(stepped, "f32").entities.size(), findMatches(unfolded, "f32").entities.size());
      earlier = stepped.moduleCards;
    }
  }

  void aCompositeShowsItsOwnName() {
    const Model model = test::parse(
        "input %x: f32[4] %y: f32[4] = StablehloComposite{name=\"odml.rms_norm\", decomposition_subgraph_index=1}(%x) "
        "output %y");
    const Scene scene = buildScene(model, kMain, GraphView::Op);
    QCOMPARE(titlesOf(scene, findMatches(scene, "composite").byCard), "odml.rms_norm");
  }

  void anInputHasItsCallersNameAndACastNoAbsentOptions() {
    const Model model = test::parse(R"(coco 1 signature "run" module 0 ("ids" in0) -> ()
        module { input %x "run_ids:0": i32[2] %y: bool[2] = Cast(%x) output %y })");
    const Scene scene = buildScene(model, {0}, GraphView::Op);
    QCOMPARE(titlesOf(scene, findMatches(scene, "run_ids").byCard), "ids");
    QVERIFY(findMatches(scene, "float32").entities.empty());
  }

  void searchFinds_data() {
    QTest::addColumn<QString>("query");
    QTest::addColumn<QString>("titles");
    QTest::newRow("operator") << "TANH" << "Tanh";
    QTest::newRow("folded operator") << "dequantize" << "Mul";
    QTest::newRow("index") << "#2" << "Add";
    QTest::newRow("all words") << "f16 1x8" << "Mul";
    QTest::newRow("regex") << "/^(add|mul)$/" << "Mul Add";
    QTest::newRow("chain") << "Mul > Add > Tanh" << "Mul Add Tanh";
    QTest::newRow("broken chain") << "Mul > Tanh" << "";
  }

  void searchFinds() {
    QFETCH(QString, query);
    const Scene scene = buildScene(smallModel(), kMain, GraphView::Op);
    QTEST(titlesOf(scene, findMatches(scene, query).byCard), "titles");
  }

  void exportsKeepNamesAsText() {
    const Model model = smallModel("<b>\"a\\N&;]]>\xff\x01");
    const QString name = "<b>\"a\\N&;]]>\\xff\\x01";
    const QTemporaryDir folder;
    for (const char* file : {"g.svg", "g.png", "g.pdf", "g.dot"})
      exportGraph(model, kMain, GraphView::Op, toPath(folder.filePath(file)));
    QVERIFY(!QImage(folder.filePath("g.png")).isNull());
    QVERIFY(contentsOf(folder.filePath("g.pdf")).startsWith("%PDF"));
    QCOMPARE(QProcess::execute("dot", {"-Tsvg", "-O", folder.filePath("g.dot")}), 0);
    for (const char* file : {"g.svg", "g.dot.svg"}) {
      QXmlStreamReader xml(contentsOf(folder.filePath(file)));
      QString text;
      while (!xml.atEnd()) text += xml.readNext() == QXmlStreamReader::Characters ? xml.text().toString() : "";
      QVERIFY(!xml.hasError());
      QVERIFY2(text.contains(name) && text.contains("Tanh"), file);
    }
    QVERIFY_THROWS_EXCEPTION(InvalidInput, exportGraph(model, kMain, GraphView::Op, toPath(folder.filePath("g.bmp"))));
  }

  void anSvgLooksAsThePngDoes() {
    const Scene scene = buildScene(smallModel(), kMain, GraphView::Op);
    const QTemporaryDir folder;
    for (const char* file : {"g.svg", "g.png"}) exportScene(scene, toPath(folder.filePath(file)));
    const QImage png(folder.filePath("g.png"));
    QImage svg(png.size(), png.format());
    QPainter painter(&svg);
    QSvgRenderer(folder.filePath("g.svg")).render(&painter);
    // QtSvg does not read a list of fonts, so the two are compared at a size where glyphs blur.
    const auto blurred = [](const QImage& image) {
      return image.scaled(image.size() / 16, {}, Qt::SmoothTransformation);
    };
    const QImage expected = blurred(png);
    const QImage found = blurred(svg);
    for (int y = 0; y < expected.height(); ++y) {
      for (int x = 0; x < expected.width(); ++x)
        QVERIFY(std::abs(qGray(expected.pixel(x, y)) - qGray(found.pixel(x, y))) < 64);
    }
  }
};

QTEST_MAIN(SceneTest)
#include "SceneTest.moc"
