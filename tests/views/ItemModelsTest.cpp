#include <QAbstractItemModelTester>
#include <QTest>

#include "core/formats/ModelFile.h"
#include "engine/inputs/RandomInputs.h"
#include "tests/support/Paths.h"
#include "views/panels/TablePanel.h"
#include "views/panels/TensorView.h"
#include "views/panels/TimelinePanel.h"

using namespace passlens;
using namespace passlens::views;

namespace {

QString rowText(const QAbstractItemModel& model, int row) {
  QStringList cells;
  for (int column = 0; column < model.columnCount(); ++column) cells += model.index(row, column).data().toString();
  return cells.join(' ').trimmed();
}

}  // namespace

class ItemModelsTest : public QObject {
  Q_OBJECT

  std::shared_ptr<const engine::Timeline> timeline_;

private slots:
  void initTestCase() {
    const Model model = loadModel(test::sourcePath("resources/samples/shapes_unoptimised.tflite"));
    timeline_ = std::make_shared<engine::Timeline>(engine::runPipeline(model, "optimize"));
  }

  void theTimelineListsPassesAndTheirRewrites() {
    TimelineModel model;
    const QAbstractItemModelTester tester(&model);
    model.setTimeline(timeline_, false);
    QCOMPARE(model.rowCount(), timeline_->stages.size());
    model.setTimeline(timeline_, true);
    QCOMPARE(model.rowCount(), std::ranges::count(timeline_->stages, false, engine::isIdle));
    const engine::Moment first = nextRewrite(*timeline_, {});
    QCOMPARE(model.stepAt(model.indexOf(first)), first);
    QCOMPARE(model.indexOf(first).data().toString().toStdString(),
             timeline_->stages[first.stage].journal.rewrites[0].reason);
  }

  void steppingBackRetracesEveryRewrite() {
    std::vector<engine::Moment> steps{{}};
    while (nextRewrite(*timeline_, steps.back()) != steps.back())
      steps.push_back(nextRewrite(*timeline_, steps.back()));
    QVERIFY(steps.size() > 5);
    for (std::size_t index = 1; index < steps.size(); ++index) {
      QCOMPARE(previousRewrite(*timeline_, steps[index]), steps[index - 1]);
      QCOMPARE(diffText(engine::takeSnapshot(timeline_, steps[index]).diff.before,
                        engine::takeSnapshot(timeline_, steps[index - 1]).model),
               "");
    }
  }

  void everyTableIsSoundAndSorts() {
    const Model& stage = timeline_->stages[0].model;
    const ModuleId main{0};
    const engine::RunResult run =
        engine::runStage(stage, engine::randomInputsFor(stage, {.entry = main}), {.profile = true});
    TableModel model;
    const QAbstractItemModelTester tester(&model);
    for (const Table& table : {tensorTable(stage, main), bagTable(stage, main), profileTable(run),
                               changeTable(engine::takeSnapshot(timeline_, nextPass(*timeline_, {}))),
                               diagnosticTable({{Severity::Error, {}, "a fault"}}), operatorTable(stage, main)}) {
      model.setTable(std::make_shared<Table>(table));
      QVERIFY(model.rowCount() > 0);
      for (const Table::Row& row : table.rows) QCOMPARE(row.cells.size(), table.columns.size());
    }
    constexpr int kMacs = 3;
    model.sort(kMacs, Qt::DescendingOrder);
    QVERIFY(rowText(model, 0).contains("Conv2D"));
    for (int row = 1; row < model.rowCount(); ++row)
      QVERIFY(model.rowAt(row - 1).cells[kMacs].number >= model.rowAt(row).cells[kMacs].number);
    model.sort(-1, Qt::AscendingOrder);
    QVERIFY(rowText(model, 0).startsWith("#0 "));
  }

  void slicesShowStoredOrRealValues() {
    Tensor tensor =
        makeTensor(ElementType::Int8, {2, 2, 3}, std::vector<std::int8_t>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 127});
    tensor.quantization = std::make_shared<Quantization>(Quantization{{0.5F, 2}, {0, 1}, 0});
    SliceModel model;
    const QAbstractItemModelTester tester(&model);
    model.setSlice(ElementReader(tensor, false), {SliceModel::kFree, 1, SliceModel::kFree});
    QCOMPARE(rowText(model, 0) + ", " + rowText(model, 1), "3 4 5, 9 10 127");
    model.setSlice(ElementReader(tensor, true), {SliceModel::kFree, 0, 1});
    QCOMPARE(rowText(model, 0), "0.5 12");
    QCOMPARE(statisticsOf(ElementReader(tensor, true)).saturated, 1);
    QCOMPARE(statisticsOf(ElementReader(tensor, true)).channelRanges,
             (std::vector<std::pair<double, double>>{{0, 2.5}, {10, 252}}));

    model.setSlice(ElementReader(makeTensor(ElementType::Int32, {12}, std::vector<int>(12, 7))), {SliceModel::kFree});
    QCOMPARE(rowText(model, 1), "7 7");
  }

  void statisticsSetAsideWhatIsNotFinite() {
    const Tensor tensor = makeTensor(ElementType::Float32, {5}, std::vector<float>{0, NAN, 4, INFINITY, 2});
    const TensorStatistics statistics = statisticsOf(ElementReader(tensor, false));
    QCOMPARE(std::tuple(statistics.min, statistics.mean, statistics.max), std::tuple(0.0, 2.0, 4.0));
    QCOMPARE(std::tuple(statistics.nans, statistics.infinities, statistics.zeros), std::tuple(1, 1, 1));
    QCOMPARE(std::ranges::count(statistics.histogram, 1), 3);
  }
};

QTEST_MAIN(ItemModelsTest)
#include "ItemModelsTest.moc"
