// What a pass can be given, and what it can change beyond one module.
#include <QtTest>

#include "core/diff/StageDiff.h"
#include "core/formats/ModelFile.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "core/text/Printer.h"
#include "engine/bisect/ValueCheck.h"
#include "engine/timeline/Timeline.h"
#include "passes/pipelines/AddedPasses.h"
#include "passes/pipelines/Registry.h"
#include "passes/saving/SaveStage.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;

namespace {

using Type = PassParameter::Type;

constexpr auto kEchoParameters = std::to_array<PassParameter>({{"count", Type::Integer, "3", ""},
                                                               {"share", Type::Number, "0.5", ""},
                                                               {"loud", Type::Flag, "false", ""},
                                                               {"name", Type::Text, "", ""}});

/// Declines with its arguments as the reason.
class Echo final : public Pass {
public:
  Echo() : Pass({"echo", "", Exactness::Exact, kEchoParameters}) {}
  void run(PassContext& context) const override {
    const PassArguments& given = context.arguments;
    context.rewriter.decline({{0}, InstrId{0}},
                             fmt::format("{} {} {} <{}>", given.integer("count"), given.number("share"),
                                         given.flag("loud"), given.text("name")));
  }
};

/// Declines with the greatest value that each sample gives the first result.
class SeeSamples final : public Pass {
public:
  SeeSamples() : Pass({"see-samples", "", Exactness::Exact}) {}
  void run(PassContext& context) const override {
    std::string seen = context.samples->areGiven() ? "given" : "random";
    const std::array watch{Location{{0}, test::objectNamed(context.model()[{0}], "a")}};
    context.samples->observe(context.model(), watch, [&](std::size_t sample, const Location&, const TensorRef& value) {
      seen += fmt::format(" {}:{}", sample, std::ranges::max(realValues(value.toTensor())));
    });
    context.rewriter.decline({{0}, InstrId{0}}, seen);
  }
};

/// Adds a module that negates, as a second signature.
class AddSignature final : public Pass {
public:
  explicit AddSignature(bool commits = true) : Pass({"add-signature", "", Exactness::Exact}), commits_(commits) {}
  void run(PassContext& context) const override {
    const Module& first = context.model()[{0}];
    Change change = context.rewriter.begin({first.id()}, "it is asked for");
    Editor added = change.addModule();
    const ObjectId x = added.addTemporary({ElementType::Float32, {2}}, "x");
    const ObjectId y = added.addTemporary({ElementType::Float32, {2}}, "y");
    added.append(added.appendBlock(), added.addEval({.kind = OpKind::Neg, .inputs = {x}, .outputs = {y}}));
    const InputId input = added.add(Input{{added.module()[x]}});
    const OutputId output = added.add(Output{{added.module()[y]}});
    change.setSignatures({{"main", first.id(), {{"x", first.inputs()[0]}}, {{"y", first.outputs()[0]}}},
                          {"negate", added.module().id(), {{"x", input}}, {{"y", output}}}});
    if (commits_) change.commit();
  }

private:
  bool commits_;
};

constexpr std::string_view kModel = "input %x: f32[2] %a: f32[2] = Abs(%x) %y: f32[2] = Sqrt(%a) output %y";

std::string declineOf(std::string_view pipeline, const PipelineOptions& options = {}) {
  const Timeline timeline = runPipeline(test::parseSound(kModel), pipeline, options);
  timeline.result();
  return timeline.stages.back().journal.declines.at(0).reason;
}

}  // namespace

class PassInterfaceTest : public QObject {
  Q_OBJECT

private slots:
  void initTestCase() {
    addPass(instanceOf<Echo>());
    addPass(instanceOf<SeeSamples>());
    addPass(instanceOf<AddSignature>());
  }

  void argumentsReachThePass() {
    QCOMPARE(declineOf("echo"), "3 0.5 false <>");
    QCOMPARE(declineOf("echo()"), "3 0.5 false <>");
    QCOMPARE(declineOf("remove-dead, echo( loud = true, count=-7,share=1e-3 )"), "-7 0.001 true <>");
    QCOMPARE(declineOf("echo(name=\"a, (b) \\\"c\\\" \\\\\")"), "3 0.5 false <a, (b) \"c\" \\>");
    QCOMPARE(declineOf("echo(count=1),echo"), "3 0.5 false <>");
  }

  void anExpandedPipelineReadsBackTheSame() {
    QRandomGenerator dice(1);
    for (int round = 0; round < 200; ++round) {
      std::string name;
      for (int length = dice.bounded(6); length > 0; --length) name += "a ,()=\"\\\t\xc3:@"[dice.bounded(12)];
      PassArguments arguments(kEchoParameters);
      arguments.set("name", name);
      const std::vector<std::string> steps = expandPipeline("echo" + arguments.spelling() + " none remove-dead");
      QCOMPARE(expandPipeline(join(steps, ",")), steps);
      QCOMPARE(passIdOf(steps[0]), "echo");
      QCOMPARE(parsePipeline(steps[0]).at(0).arguments().text("name"), name);
    }
  }

  void badArgumentsAreNamed_data() {
    QTest::addColumn<QString>("pipeline");
    QTest::addColumn<QString>("message");
    const auto row = [](const char* pipeline, const char* message) { QTest::newRow(pipeline) << pipeline << message; };
    row("echo(cont=1)", "echo: it has no argument \"cont\"; it takes count, share, loud, name");
    row("echo(count=1.5)", "count must be a whole number, not \"1.5\"");
    row("echo(share=nan)", "share must be a number");
    row("echo(loud=yes)", "loud must be true or false");
    row("echo(count=1,count=2)", "count is given twice");
    row("echo(count)", "\"count\" is not of the form KEY=VALUE");
    row("echo(count=1", "lack the closing )");
    row("echo(name=\"a)", "lacks its closing quote");
    row("echo(name=a b)", "in double quotes");
    row("echo (count=1)", "with no space between");
    row("remove-dead(all=true)", "remove-dead: it takes no arguments");
    row("optimize(all=true)", "optimize is a pipeline");
  }
  void badArgumentsAreNamed() {
    QFETCH(QString, pipeline);
    QFETCH(QString, message);
    VERIFY_CONTAINS(test::errorOf([&] { expandPipeline(pipeline.toStdString()); }), message.toStdString());
  }

  void weightsCanBeExceptedFromNarrowing() {
    const Model model = test::parseSound(R"(
      input %x: f32[1,32]
      object %body: f32[64,32] = [1, 2, 3, ...]
      object %head: f32[16,64] = [3, 1, ...]
      %a: f32[1,64] = FullyConnected(%x, %body)
      %y: f32[1,16] = FullyConnected(%a, %head)
      output %y)");
    const auto rewritesOf = [&](std::string_view pipeline) {
      return runPipeline(model, pipeline).stages.back().journal.rewrites.size();
    };
    QCOMPARE(rewritesOf("quantize-weights"), 2);
    QCOMPARE(rewritesOf("quantize-weights(except=head)"), 1);
    QCOMPARE(rewritesOf("weights-to-f16(min_elements=1025)"), 1);
    QCOMPARE(rewritesOf("weights-to-f16(min_elements=1025,except=bo)"), 0);
  }

  void aPassSeesEachSample() {
    PipelineOptions options;
    VERIFY_CONTAINS(declineOf("see-samples"), "random 0:");
    const auto load = [](std::size_t index) {
      return std::vector{makeTensor<float>(ElementType::Float32, {2}, {1, -2 - static_cast<float>(index)})};
    };
    options.samples = std::make_shared<SampleInputs>(SampleInputs{3, load});
    QCOMPARE(declineOf("see-samples", options), "given 0:2 1:3 2:4");
    QCOMPARE(declineOf("lower,see-samples", options), "given 0:2 1:3 2:4");
  }

  void aRewriteAddsAModuleAndASignature() {
    const Model model = test::parseSound(kModel);
    const Timeline timeline = runPipeline(model, "add-signature,default", {}, Verification::EveryPass);
    const Model& added = timeline.stages[1].model;
    QVERIFY(added.sharesOriginWith(model));
    const std::array inputs{makeTensor<float>(ElementType::Float32, {2}, {1, -2})};
    QCOMPARE(previewText(*runStage(timeline.result(), inputs, {.entry = {1}}).outputs[0], 2), "[-1.0, 2.0]");
    QVERIFY(diffStages(model, added).contains({{1}, InstrId{0}}));
    VERIFY_CONTAINS(diffTexts(model, timeline.stages[1].journal.rewrites).at(0), "Neg");

    const Rewrite& rewrite = timeline.stages[1].journal.rewrites.at(0);
    Model stepped = added;
    rewrite.undo(stepped);
    QCOMPARE(printModel(stepped), printModel(model));
    rewrite.redo(stepped);
    QCOMPARE(printModel(stepped), printModel(added));

    const QTemporaryDir folder;
    const std::string path = folder.filePath("two.tflite").toStdString();
    saveStage(added, path);
    const Model saved = loadFile(path).model;
    QCOMPARE(saved.info().signatures.at(1).key, "negate");
    QCOMPARE(previewText(*runStage(saved, inputs, {.entry = {1}}).outputs[0], 2), "[-1.0, 2.0]");

    // The model now answers to a signature that it did not have.
    QCOMPARE(checkValues(timeline, inputs, {}).mismatch.value().moment, (Moment{1, 1}));
  }

  void aChangeThatIsNotCommittedLeavesNeither() {
    const Model model = test::parseSound(kModel);
    const AddSignature hesitant(false);
    const std::array<const IPass*, 1> steps{&hesitant};
    QCOMPARE(printModel(runPasses(model, steps).result()), printModel(model));
  }
};

QTEST_APPLESS_MAIN(PassInterfaceTest)
#include "PassInterfaceTest.moc"
