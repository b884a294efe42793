// Small files that ask for huge amounts of memory or time, graphs that are very deep, and odd-models.cases.
//
// A case there starts with a line `== title`. With a line `// refused: TEXT`, each way of running it must end in an
// error that contains TEXT. Without one, each must give outputs.
#include <QtTest>

#include <model_generated.h>

#include "core/formats/Archive.h"
#include "core/formats/Containers.h"
#include "core/formats/Exporter.h"
#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/formats/Npy.h"
#include "core/ir/Data.h"
#include "core/support/Error.h"
#include "core/text/Printer.h"
#include "engine/timeline/Timeline.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/Zip.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;
using test::errorOf;

namespace {

/// `format` once for each number from 0, which is {0}; {1} is the next number.
std::string repeated(int count, std::string_view format) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(format), i, i + 1);
  return text;
}

/// A file whose list of tensors names one table again and again.
struct SharedTensor {
  std::size_t times = 1;
  std::size_t rank = 1;
  std::size_t nameBytes = 0;
  std::size_t outputs = 0;

  Model read() const {
    flatbuffers::FlatBufferBuilder b;
    const std::vector<std::int32_t> shape(rank, 1);
    const std::string name(nameBytes, 'n');
    const std::vector tensors(times, wire::CreateTensorDirect(b, &shape, {}, 0, name.c_str()));
    const std::vector<std::int32_t> results(outputs);
    const std::vector graphs{wire::CreateSubGraphDirect(b, &tensors, nullptr, &results)};
    b.Finish(wire::CreateModelDirect(b, 3, nullptr, &graphs), "TFL3");
    return readModel(Bytes::copyOf(std::span(b.GetBufferPointer(), b.GetSize())));
  }
};

/// Each module but the last calls the next one, `times` in a row.
std::string nestedCalls(int depth, int times) {
  std::string text;
  for (int callee = 1; callee <= depth; ++callee) {
    const std::string call = fmt::format("%t{{1}}: f32[] = Call{{{{subgraph={}}}}}(%t{{0}}) ", callee);
    text += fmt::format("module {{ input %t0: f32[] {} output %t{} }}\n", repeated(times, call), times);
  }
  return text + "module { input %x: f32[] %y: f32[] = Neg(%x) output %y }";
}

std::string runError(const Model& model) {
  return errorOf([&] { runStage(model, randomInputsFor(model), {.backend = test::kReference}); });
}

}  // namespace

class LimitsTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;

  std::string zipOf(const std::map<std::string, std::string_view>& entries) const {
    const std::string path = scratch_.filePath("draft.zip").toStdString();
    test::writeZip(path, entries);
    return std::string(readFile(path).text());
  }

private slots:
  void anOddModelRunsOrIsRefused_data() {
    QTest::addColumn<QString>("text");
    const std::string cases(readFile(test::sourcePath("tests/passes/odd-models.cases")).text());
    for (const QString& one : QString::fromStdString("\n" + cases).split("\n== ").mid(1))
      QTest::newRow(qPrintable(one.section('\n', 0, 0))) << one.section('\n', 1);
  }

  void anOddModelRunsOrIsRefused() {
    QFETCH(QString, text);
    const std::string refusal = QRegularExpression("// refused: (.*)").match(text).captured(1).toStdString();
    for (const std::string_view pipeline : {"none", "default", "enco", "onert"}) {
      const std::string error = errorOf([&] {
        const Model stage = runPipeline(test::parse(text.toStdString()), pipeline).result();
        printModel(stage);
        runStage(stage, randomInputsFor(stage), {.backend = pipeline == "none" ? test::kReference : test::kCpu});
      });
      if (refusal.empty()) VERIFY_EMPTY(error);
      VERIFY_CONTAINS(error, refusal);
      QVERIFY2(error.find("the model is not sound") == std::string::npos, "a pass is blamed for the model's own fault");
    }
  }

  void aFileCannotRepeatItsPartsWithoutEnd() {
    QCOMPARE((SharedTensor{.times = 100, .nameBytes = 1000}.read()[{0}].idLimit<Object>()), 100);
    VERIFY_CONTAINS(errorOf([] { SharedTensor{.times = 10'000, .nameBytes = 1 << 20}.read(); }), "repeats its parts");
    VERIFY_CONTAINS(errorOf([] { SharedTensor{.outputs = 70'000}.read(); }), "70000 outputs; the limit is 65536");
    const std::string word(100, 'w');
    VERIFY_CONTAINS(errorOf([&] { test::parse("object %s: string[60000000] = [\"" + word + "\", ...]"); }),
                    "repeats its parts");
    VERIFY_CONTAINS(errorOf([] { test::parse(repeated(9, "module {{ bag B16000000: f32[1] }}")); }),
                    "repeats its parts");
  }

  void everyReaderLimitsTheRank() {
    VERIFY_EMPTY(test::faultsOf(SharedTensor{.rank = 32}.read()));
    QCOMPARE(test::faultsOf(SharedTensor{.rank = 33}.read()), "tensor 0: has rank 33; the limit is 32");
    VERIFY_CONTAINS(errorOf([] { test::parse("input %x: f32[" + repeated(32, "1,") + "1]"); }), "has rank 33");
    const std::string array = writeNpy(makeTensor<float>(ElementType::Float32, Shape(33, 1), {1}));
    VERIFY_CONTAINS(errorOf([&] { readNpy(Bytes::copyOf(array)); }), "has rank 33");
  }

  void theTextFormLimitsLayoutsAndAttributes() {
    VERIFY_CONTAINS(errorOf([] { test::parse("input %x: f32[1] strided(0, [-9223372036854775808])"); }),
                    "too large for a layout");
    VERIFY_CONTAINS(errorOf([] { test::parse("= Custom{" + repeated(300, "a{0}=1,") + "z=1}()"); }), "256 attributes");
  }

  void aMessageQuotesOnlyTheStartOfALongName() {
    const std::string fault = test::faultsOf(SharedTensor{.nameBytes = 100'000, .outputs = 1}.read());
    VERIFY_CONTAINS(fault, "nnn...\": is never written");
    QVERIFY(fault.size() < 1100);
  }

  void zipsInsideAZipShareOneLimit() {
    const auto errorIn = [](const std::string& zip) { return errorOf([&] { modelsInFile(Bytes::copyOf(zip)); }); };
    const std::string inner = zipOf({{"a.tflite", "a"}});
    std::map<std::string, std::string_view> entries{{"0.task", inner}, {"1.task", inner}};
    std::string twoOfThreeGibibytes = zipOf(entries);
    // In the directory, the highest byte of an entry's size lies 19 bytes before its name.
    for (const auto& [name, content] : entries) twoOfThreeGibibytes[twoOfThreeGibibytes.rfind(name) - 19] = '\xc0';
    VERIFY_CONTAINS(errorIn(twoOfThreeGibibytes), "the zips inside it unpack to more than 4.3 GB");
    for (int i = 0; i < 65; ++i) entries[fmt::format("{}.task", i)] = inner;
    VERIFY_CONTAINS(errorIn(zipOf(entries)), "more than 64 further zips");
    VERIFY_CONTAINS(errorIn(zipOf({{"metadata/MANIFEST", std::string(limits::kUnpackedTextBytes + 1, ' ')}})),
                    "the limit is 16.8 MB");
  }

  void viewsOfBillionsOfPiecesAreNotListed() {
    const Model model = test::parse(R"(
      input %x: f32[4000000000]
      bag B1: f32[8000000000]
      %even: f32[4000000000] on B1 strided(0, [2]) <- %x
      %odd: f32[4000000000] on B1 strided(1, [2]) <- %x
      output out0: f32[8000000000] on B1)");
    VERIFY_EMPTY(test::faultsOf(model));
  }

  void anEmptySparseTensorHasNothingToWalk() {
    const Model model =
        test::parseSound(R"(object %c: f32[60000000000,0] = x"" sparse(order=[0,1], blocks=[], dense 1, dense 0))");
    QCOMPARE(constantValue(model[{0}], model[{0}][ObjectId{0}])->data.size(), 0);
  }

  void aHugeResultIsNeitherFoldedNorComputed() {
    const Model model = test::parseSound(R"(
      object %shape: i32[2] = [100000, 100000]
      object %one: f32[] = [1]
      %y: f32[1,1] = Fill(%shape, %one)
      %z: f32[1,1] = Abs(%y)
      output %z)");
    const Timeline timeline = runPipeline(model, "fold-constants");
    VERIFY_CONTAINS(timeline.stages.back().journal.declines.at(0).reason, "would grow by 40.0 GB");
    VERIFY_CONTAINS(runError(model), "the limit for a tensor or an arena is");
  }

  void endlessLoopsAndCallsThatMultiplyAreStopped() {
    const Model endless = test::parse(R"(
      module { input %x: bool[] %y: bool[] = While{cond_subgraph_index=1, body_subgraph_index=2}(%x) output %y }
      module { input %x: bool[] object %yes: bool[] = [true] output %yes }
      module { input %x: bool[] output %x })");
    VERIFY_CONTAINS(runError(endless), "has not ended after 4194304 turns");
    VERIFY_EMPTY(runError(test::parse(nestedCalls(10, 2))));
    VERIFY_CONTAINS(runError(test::parse(nestedCalls(40, 2))), "has not ended after 4194304 turns");
  }

  void nestingHasALimit() {
    VERIFY_EMPTY(runError(test::parse(nestedCalls(64, 1))));
    VERIFY_CONTAINS(runError(test::parse(nestedCalls(5000, 1))), "nest more than 64 deep");
    const auto tree = [](int depth) {
      return test::parse("input %x: f32[2] %y: f32[2] = " + repeated(depth, "Neg(") + "%x" + repeated(depth, ")") +
                         " output %y");
    };
    VERIFY_EMPTY(runError(runPipeline(tree(255), "default").result()));
    VERIFY_CONTAINS(errorOf([&] { tree(100'000); }), "a tree may be 256 deep");
  }

  /// On a stack of 256 kB, which a recursion along 10,000 operators would overflow.
  void noRecursionFollowsAChain() {
    std::string difference = "it did not finish";
    const std::unique_ptr<QThread> thread(QThread::create([&] {
      const Model chain =
          test::parse("input %t0: f32[2]" + repeated(10'000, " %t{1}: f32[2] = Neg(%t{0})") + " output %t10000");
      const Model reread = readModel(Bytes::copyOf(printModel(runPipeline(chain, "sort-operators,default").result())));
      exportModel(chain, FileFormat::Tflite);
      difference = test::outputDifference(runPipeline(chain, "enco").result(), reread, 0, {});
    }));
    thread->setStackSize(256 << 10);
    thread->start();
    thread->wait();
    VERIFY_EMPTY(difference);
  }
};

QTEST_APPLESS_MAIN(LimitsTest)
#include "LimitsTest.moc"
