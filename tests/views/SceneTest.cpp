#include <QImage>
#include <QProcess>
#include <QTemporaryDir>
#include <QTest>
#include <QXmlStreamReader>

#include "core/ir/Editor.h"
#include "core/support/Error.h"
#include "views/Paths.h"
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
    const auto folded = [&](const Folding& folding) { return buildScene(model, kMain, GraphView::Op, {}, folding); };
    const auto titles = [](const Scene& scene) { return titlesOf(scene, std::vector(scene.cards.size(), true)); };

    const Scene repeats = folded({Folding::By::Repeats});
    QCOMPARE(arrowsOf(repeats),
             QStringList({"x > Tanh", "x > Add", "Tanh > Add", "Add > × 3 more", "× 3 more > Neg", "Neg > t8"}));
    QCOMPARE(titlesOf(repeats, findCards(repeats, "#5")), "× 3 more");
    QCOMPARE(titles(folded({Folding::By::Repeats, {repeats.cards[repeats.cardFor(InstrId{5})].fold}})),
             titles(folded({})));
    QCOMPARE(titles(folded({Folding::By::Scope})), "x a b c d Neg t8");
    QCOMPARE(titles(folded({Folding::By::Scope, {"net/c/"}})), "x a b Tanh Add d Neg t8");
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
    QTEST(titlesOf(scene, findCards(scene, query)), "titles");
  }

  void exportsKeepNamesAsText() {
    const std::string name = "<b>\"a\\&;";
    const Model model = smallModel(name);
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
      QVERIFY2(text.contains(QString::fromStdString(name)) && text.contains("Tanh"), file);
    }
    QVERIFY_THROWS_EXCEPTION(InvalidInput, exportGraph(model, kMain, GraphView::Op, toPath(folder.filePath("g.bmp"))));
  }
};

QTEST_MAIN(SceneTest)
#include "SceneTest.moc"
