#include <QtTest>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/session/SessionCache.h"
#include "engine/timeline/Timeline.h"
#include "runtime/phases/HostBackend.h"
#include "tests/support/Models.h"
#include "tests/support/RandomGraph.h"

using namespace passlens;
using namespace passlens::engine;

namespace {

/// The reference kernels, with a count of how often each step towards a run is taken.
class Counting final : public runtime::HostBackend {
public:
  static inline int questions = 0;
  static inline int preparations = 0;

  std::optional<std::string> decline(const OpCall& /*call*/) const override {
    ++questions;
    return std::nullopt;
  }
  std::unique_ptr<runtime::Kernel> prepareOwn(const OpCall& call) override {
    ++preparations;
    return runtime::preparePlainKernel(call);
  }
};

constexpr std::string_view kPair = "input %x: f32[?] %a: f32[?] = Abs(%x) %y: f32[?] = Neg(%a) output %y";

std::vector<Tensor> floats(const std::vector<float>& values) {
  return {makeTensor(ElementType::Float32, {std::ssize(values)}, values)};
}

}  // namespace

class SessionTest : public QObject {
  Q_OBJECT

private slots:
  void initTestCase() {
    const auto make = [](const runtime::BackendOptions&) -> std::unique_ptr<runtime::Backend> {
      return std::make_unique<Counting>();
    };
    counting_ = runtime::registerBackend({{"counting"}, make});
  }
  void init() { Counting::questions = Counting::preparations = 0; }

  void aSecondRunPreparesNothing() {
    const Model model = test::parseSound(kPair);
    SessionCache cache;
    RunOptions options{.backend = counting_};
    cache.run(model, floats({1, -2}), options);
    QCOMPARE(Counting::preparations, 2);
    const int questions = Counting::questions;

    options.profile = true;
    options.watch = {{{0}, test::objectNamed(model[{0}], "a")}};
    const RunResult second = cache.run(model, floats({-3, 4}), options);
    QCOMPARE(previewText(*second.outputs[0], 2), "[-3.0, -4.0]");
    QCOMPARE(previewText(second.watched.at(options.watch[0]), 2), "[3.0, 4.0]");
    QCOMPARE(Counting::preparations, 2);
    QCOMPARE(Counting::questions, questions);
  }

  void anotherStageShapeOrOptionIsPreparedAnew() {
    const Model model = test::parseSound(kPair);
    SessionCache cache;
    cache.run(model, floats({1}), {.backend = counting_});
    QCOMPARE(cache.run(model, floats({1, 2, 3}), {.backend = counting_}).outputs[0]->count(), 3);
    QCOMPARE(Counting::preparations, 4);
    cache.run(model, floats({1, 2, 3}), {.backend = counting_, .threads = 2});
    QCOMPARE(Counting::preparations, 6);

    Rewriter rewriter(model, "");
    Change change = rewriter.begin({{0}}, "");
    change.update(mainOp(model[{0}], std::get<Eval>(model[{0}][InstrId{1}].body)),
                  [](Op& op) { op.kind = OpKind::Square; });
    change.commit();
    const RunResult changed = cache.run(rewriter.model(), floats({1, 2, 3}), {.backend = counting_, .threads = 2});
    QCOMPARE(previewText(*changed.outputs[0], 3), "[1.0, 4.0, 9.0]");
  }

  void aKeptSessionStartsEachMeasurementAfresh() {
    const Model model = test::parseSound(R"(
      input %x: f32[1,1]
      object %one: f32[1,1] = [1]
      object %zero: f32[1] = [0]
      object %sum: f32[1,1] variable
      %y: f32[1,1] = RNN(%x, %one, %one, %zero, %sum)
      output %y)");
    const std::array inputs{makeTensor<float>(ElementType::Float32, {1, 1}, {2})};
    SessionCache cache;
    for (int round = 0; round < 2; ++round)
      QCOMPARE(cache.run(model, inputs, {.repeat = 3, .keepState = true}).outputs[0]->as<float>()[0], 6.F);
  }

  void aSessionOutlivesAFailedOrCancelledRun() {
    const Model model =
        test::parseSound("input %i: i32[1] object %t: f32[2] = [5, 7] %y: f32[1] = Gather(%t, %i) output %y");
    const auto index = [](int value) { return std::array{makeTensor(ElementType::Int32, {1}, std::vector{value})}; };
    SessionCache cache;
    std::stop_source stopped;
    stopped.request_stop();
    QVERIFY_THROWS_EXCEPTION(Cancelled, cache.run(model, index(0), {}, stopped.get_token()));
    QVERIFY_THROWS_EXCEPTION(InvalidInput, cache.run(model, index(2), {}));
    QCOMPARE(cache.run(model, index(1), {}).outputs[0]->as<float>()[0], 7.F);
  }

  void aKeptSessionGivesWhatAFreshOneDoes() {
    for (int seed = 0; seed < 12; ++seed) {
      const Model stage =
          runPipeline(test::parseSound(test::randomGraph(seed, 12)), seed % 2 ? "default" : "none").result();
      const std::vector<ObjectId> objects = stage[{0}].all<Object>();
      SessionCache cache;
      for (std::uint64_t round = 0; round < 4; ++round) {
        const Object& object = stage[{0}][objects[(seed + 5 * round) % objects.size()]];
        const RunOptions options{.watch = {{{0}, objects[(seed + 7 * round) % objects.size()]}, {{0}, object.bag}}};
        const std::vector<Tensor> inputs = randomInputsFor(stage, {}, {round});
        const RunResult kept = cache.run(stage, inputs, options);
        const RunResult fresh = runStage(stage, inputs, options);
        QVERIFY(std::ranges::equal(kept.outputs, fresh.outputs,
                                   [](const auto& a, const auto& b) { return a->data == b->data; }));
        QVERIFY(std::ranges::equal(kept.watched, fresh.watched,
                                   [](const auto& a, const auto& b) { return a.second.data == b.second.data; }));
      }
    }
  }

  void aSingleRunPacksHugeWeightsInPartsAndGivesTheSameBits() {
    const Model model = test::parseSound(R"(
      input %x: f32[3,8200]
      input %w: f32[8203,8200]
      input %b: f32[8203]
      %y: f32[3,8203] = BiasAdd(FullyConnected(%x, %w), %b)
      output %y)");
    const std::vector<Tensor> inputs = randomInputsFor(model);
    const RunResult once = runStage(model, inputs, {.threads = 2});
    const RunResult repeated = runStage(model, inputs, {.threads = 2, .repeat = 2});
    QVERIFY(once.outputs[0]->data == repeated.outputs[0]->data);
    QVERIFY(once.memory.total() + (200 << 20) < repeated.memory.total());
  }

  void aLargeOutputOutlivesItsSingleRun() {
    const Model model = test::parseSound("input %x: f32[5000000] %y: f32[5000000] = Neg(%x) output %y");
    Session session(model, {}, {.runsOnce = true});
    const OutputValues first = session.run({0}, randomInputsFor(model), true, {});
    session.run({0}, randomInputsFor(model, {}, {7}), true, {});
    QVERIFY(first[0]->data == runStage(model, randomInputsFor(model), {.repeat = 2}).outputs[0]->data);
  }

private:
  BackendId counting_;
};

QTEST_APPLESS_MAIN(SessionTest)
#include "SessionTest.moc"
