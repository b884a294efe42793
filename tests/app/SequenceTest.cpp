// Carried outputs, prompts, and the checks that follow them.
#include <QtTest>
#include <limits>

#include "core/support/Error.h"
#include "engine/sequence/Generator.h"
#include "engine/timeline/Timeline.h"
#include "runtime/RandomTensor.h"
#include "tests/app/BatchDriver.h"
#include "tests/support/Models.h"
#include "tests/support/TinyLanguageModel.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::test;

namespace {

using Ids = std::vector<std::int64_t>;

constexpr float kHidden = std::numeric_limits<float>::lowest();

std::vector<Tensor> randomInputsOf(const Module& module, std::uint64_t seed) {
  std::vector<Tensor> inputs;
  for (const InputId input : module.inputs()) inputs.push_back(runtime::randomTensor(module[input], seed++));
  return inputs;
}

/// Token by token on the reference back end, with the caches passed on by hand.
Ids decodeByHand(const Model& model, Ids tokens, std::size_t count, int context) {
  const std::size_t given = tokens.size();
  const Tensor empty = makeTensor(ElementType::Float32, {1, 1, context, 8}, std::vector<float>(context * 8));
  std::vector<Tensor> inputs(5, empty);
  std::vector<float> mask(context, kHidden);
  Session session(model, {.backend = kReference});
  for (std::int32_t at = 0; tokens.size() < given + count; ++at) {
    mask[at] = 0;
    inputs[0] = makeTensor<std::int32_t>(ElementType::Int32, {1, 1}, {static_cast<std::int32_t>(tokens[at])});
    inputs[1] = makeTensor<std::int32_t>(ElementType::Int32, {1}, {at});
    inputs[2] = makeTensor(ElementType::Float32, {1, 1, 1, context}, mask);
    const OutputValues outputs = session.run({0}, inputs, true, {});
    inputs[3] = *outputs[0];
    inputs[4] = *outputs[1];
    const std::span<const float> logits = outputs[2]->as<float>();
    if (at + 1 == std::ssize(tokens)) tokens.push_back(std::ranges::max_element(logits) - logits.begin());
  }
  return {tokens.begin() + given, tokens.end()};
}

/// A module of f32[4] tensors, whose outputs come back as its inputs a and b.
std::string carrying(const std::string& body) {
  return "coco 1 signature \"step\" module 0 (\"a\" in0, \"b\" in1) -> (\"a\" out0, \"b\" out1)\n"
         "module { input %a: f32[4] input %b: f32[4] object %at: i32[1] = [1] object %two: i32[1] = [2] " +
         body + " }";
}

}  // namespace

class SequenceTest : public QObject, BatchDriver {
  Q_OBJECT

private slots:
  void carriesAsIfByHand_data() {
    QTest::addColumn<QString>("body");
    QTest::addColumn<bool>("isInPlace");
    const QString update = "%w: f32[2] = Slice(%b, %two, %two) %x: f32[4] = DynamicUpdateSlice(%a, %w, %at) ";
    const QString outputs = " output %x output %y";
    QTest::newRow("a window") << update + "%y: f32[4] = Add(%x, %b)" + outputs << true;
    QTest::newRow("the old value is read later") << update + "%y: f32[4] = Sub(%x, %a)" + outputs << false;
    QTest::newRow("the old value is an output") << update + "output %x output %a" << false;
    QTest::newRow("the old value is done with") << "%y: f32[4] = Sin(%a) %x: f32[4] = Add(%y, %b)" + outputs << true;
    QTest::newRow("a reversal") << "object %axis: i32[1] = [0] %x: f32[4] = ReverseV2(%a, %axis) "
                                   "%y: f32[4] = Add(%x, %b)" +
                                       outputs
                                << false;
    QTest::newRow("a swap") << "output %b output %a" << false;
    QTest::newRow("one result for both") << "%x: f32[4] = Add(%a, %b) output %x output %x" << false;
  }
  void carriesAsIfByHand() {
    QFETCH(QString, body);
    QFETCH(bool, isInPlace);
    const Model model = parseSound(carrying(body.toStdString()));
    const std::vector<Tensor> first = randomInputsOf(model[{0}], 1);
    for (const BackendId backend : {kReference, kCpu}) {
      std::vector<Tensor> expected = first;
      for (int run = 0; run < 5; ++run) {
        const OutputValues outputs = runStage(model, expected, {.backend = backend}).outputs;
        expected = {*outputs[0], *outputs[1]};
      }
      const RunOptions options{.backend = backend, .repeat = 5, .keepState = true, .carry = true};
      Session session(model, options);
      for (int again = 0; again < 2; ++again) {
        const RunResult result = session.measure(first, options);
        QVERIFY(result.outputs[0]->data == expected[0].data && result.outputs[1]->data == expected[1].data);
        QCOMPARE(result.carried.at("a"), isInPlace);
      }
    }
  }

  void saysWhatCannotBeCarried() {
    const QString shrinking = write("a.coco", carrying("%x: f32[2] = Slice(%a, %at, %two) output %x output %b"));
    VERIFY_CONTAINS(batch({"run", shrinking, "--carry"}).err, "cannot carry \"a\": it is f32[4], but");
    const Outcome plain = batch({"run", sample("shapes_float.tflite"), "--carry"});
    QCOMPARE(plain.status, 2);
    VERIFY_CONTAINS(plain.err, "nothing to carry");
  }

  void generatesAsIfTokenByToken() {
    std::mt19937 random(1);
    std::set<std::int64_t> seen;
    // In the short cache, a padded prefill would reach past the end.
    for (const TinyLanguageModel& tiny : {TinyLanguageModel{}, {.prefills = {}}, {.prefills = {12}, .context = 22}}) {
      const Model model = parseSound(tiny.text());
      const Model stage = runPipeline(model, "default").result();
      Session session(stage, optionsForGenerating(stage, {}));
      for (const int length : {1, 2, 5, 9, 14, 17}) {
        Sequence sequence{.prompt = Ids(length), .newTokens = 6};
        for (std::int64_t& token : sequence.prompt) token = random() % TinyLanguageModel::kVocabulary;
        const Generation generation = generate(session, stage, sequence);
        QCOMPARE(generation.tokens, decodeByHand(model, sequence.prompt, 6, tiny.context));
        if (length == 14) QCOMPARE(generation.steps, std::size_t{6} + (tiny.prefills.empty() ? 13 : 2));
        seen.insert(generation.tokens.begin(), generation.tokens.end());
      }
    }
    QVERIFY(seen.size() > 5);
  }

  void runsAPrompt() {
    const std::string text = TinyLanguageModel().text();
    const QString model = write("lm.coco", text);
    const Json json =
        batch({"run", model, "--tokens", "[3, 1, 4, 1, 5]", "--new-tokens", "4", "--profile", "--json"}).json();
    QCOMPARE(json["generation"]["tokens"].get<Ids>(), decodeByHand(parseSound(text), {3, 1, 4, 1, 5}, 4, 1024));
    QCOMPARE(json["carried"].size(), std::size_t{2});
    QVERIFY(json["carried"][0]["in_place"].get<bool>() && json["carried"][1]["in_place"].get<bool>());

    VERIFY_CONTAINS(batch({"run", model, "--tokens", "16"}).err, "no token 16; its ids are 0 to 15");
    VERIFY_CONTAINS(batch({"run", model, "--tokens", "Hello"}).err, "is no token id");
    VERIFY_CONTAINS(batch({"run", model, "--tokens", "1,2", "--new-tokens", "1024"}).err, "cache of 1024");
    VERIFY_CONTAINS(batch({"run", sample("shapes_float.tflite"), "--tokens", "1"}).err, "no signature \"decode\"");
    const QString local =
        write("local.coco", QString(text.c_str()).replace("\"mask\"", "\"mask_local\"").toStdString());
    VERIFY_CONTAINS(batch({"run", local, "--tokens", "1"}).err,
                    "\"mask_local\" of its signature \"decode\" is none of");
  }

  void namesTheFirstStepThatDeparts() {
    const QString model = write("lm.coco", TinyLanguageModel().text());
    const QStringList prompt{"--tokens", "3,1,4,1,5", "--new-tokens", "6", "--json"};
    const Json same = batch(QStringList{"compare", model, "--against", "reference"} + prompt).json();
    QCOMPARE(same["verdict"].get<std::string>(), "same");
    QCOMPARE(same["coverage"]["steps"].get<int>(), 7);
    QCOMPARE(batch(QStringList{"bisect", model} + prompt).status, 0);

    for (const auto& [position, step] :
         {std::pair(2, "step 1 (\"prefill_4\" at position 0)"), std::pair(7, "step 5 (\"decode\" at position 7)")}) {
      const QString spoilt = write("spoilt.coco", TinyLanguageModel{.spoiltPosition = position}.text());
      const std::string departure = std::string(step) + " is the first to depart, at operator 1 (Gather)";
      const Json compared = batch(QStringList{"compare", model, spoilt} + prompt).json();
      QCOMPARE(compared["reason"].get<std::string>(), departure);
      QCOMPARE(compared["departure"]["step"].get<int>(), position == 2 ? 1 : 5);
      const Json bisected = batch(QStringList{"bisect", model, "--then", spoilt} + prompt).json();
      QCOMPARE(bisected["culprit"]["message"].get<std::string>(), departure);
    }
  }

  void followsCarriedState() {
    const auto counter = [&](const char* name, const char* limit) {
      return write(name, carrying(fmt::format("object %one: f32[] = [1] object %limit: f32[] = [{}] "
                                              "%n: f32[4] = Add(%a, %one) %x: f32[4] = Minimum(%n, %limit) "
                                              "output %x output %b",
                                              limit)));
    };
    const QStringList both{"compare", counter("a.coco", "100"), counter("b.coco", "3")};
    QCOMPARE(batch(both).status, 0);
    VERIFY_CONTAINS(batch(both + QStringList{"--carry"}).out, "step 4 is the first to depart, at operator 1 (Minimum)");
    VERIFY_CONTAINS(batch({"run", both[1], "--carry", "--repeat", "7"}).out, "[7.0, 7.0, 7.0, 7.0]");
  }

  void signaturesShareTheirPackedWeights() {
    const auto module = [](int rows) {
      return fmt::format(
          "module {{ input %x: f32[{0},256] object %w: f32[48,256] = [1, 2, 3, ...] "
          "%y: f32[{0},48] = FullyConnected(%x, %w, _) output %y }}",
          rows);
    };
    const Model model = parseSound("coco 1 " + module(2) + module(5));
    Session session(model, {});
    const auto packedBytes = [&] {
      return session.measure(randomInputsOf(model[{0}], 1), {}).memory[MemoryPurpose::Kernels];
    };
    const std::uint64_t alone = packedBytes();
    const std::vector<Tensor> inputs = randomInputsOf(model[{1}], 2);
    QVERIFY(session.run({1}, inputs, true, {})[0]->data == runStage(model, inputs, {.entry = {1}}).outputs[0]->data);
    QVERIFY(alone >= 48 * 256 * 4);
    QCOMPARE(packedBytes(), alone);
  }

  void hiddenKeysAreNotReadAndChangeNoBit() {
    std::mt19937 random(1);
    for (int seed = 0; seed < 12; ++seed) {
      const int queries = seed % 3 == 0 ? 53 : 8;
      const int keys = 600 + seed;
      const bool transposed = seed % 2;
      const Model model = parseSound(fmt::format(
          "input %q: f32[2,{0},12] input %k: f32[2,{1},12] input %v: f32[2,{2}] input %mask: f32[{0},{1}] "
          "object %scale: f32[] = [0.3] %s: f32[2,{0},{1}] = BatchMatMul{{adj_y=true}}(%q, %k) "
          "%t: f32[2,{0},{1}] = Mul(%s, %scale) %m: f32[2,{0},{1}] = Add(%mask, %t) "
          "%p: f32[2,{0},{1}] = Softmax{{beta=1.0}}(%m) %y: f32[2,{0},5] = BatchMatMul{{adj_y={3}}}(%p, %v) output %y",
          queries, keys, fmt::format(fmt::runtime(transposed ? "5,{}" : "{},5"), keys), transposed));
      Session fused(runPipeline(model, "default").result(), {.threads = 1 + seed / 6});
      std::vector<Tensor> inputs = randomInputsOf(model[{0}], seed);
      // With 0, one query is shown no key at all.
      for (const int shown : {0, 64, 300, keys, 65, 1}) {
        std::vector<float> mask(queries * keys, kHidden);
        for (int query = 0; query < queries; ++query)
          std::fill_n(&mask[query * keys], query == 3 ? shown : 1 + random() % std::max(shown, 1), 0.25F);
        inputs[3] = makeTensor(ElementType::Float32, {queries, keys}, mask);
        QVERIFY(fused.run({0}, inputs, true, {})[0]->data == runStage(model, inputs).outputs[0]->data);
      }
      const Tensor expected = *fused.run({0}, inputs, true, {})[0];
      std::vector<float> values(inputs[2].as<float>().begin(), inputs[2].as<float>().end());
      values.back() = std::numeric_limits<float>::quiet_NaN();
      inputs[2].data = Bytes::copyOf(values);
      QVERIFY(fused.run({0}, inputs, true, {})[0]->data == expected.data);
    }
  }
};

QTEST_GUILESS_MAIN(SequenceTest)
#include "SequenceTest.moc"
