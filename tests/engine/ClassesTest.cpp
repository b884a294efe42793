// Which outputs are class scores, and which names their classes get.
#include <QtTest>
#include <random>

#include <fmt/core.h>

#include "core/formats/Labels.h"
#include "core/support/Text.h"
#include "engine/inputs/ClassScores.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace std::string_literals;

namespace {

/// The names with "|" between them, or why there are none.
std::string namesIn(std::string_view file, std::size_t classes) {
  const ClassNames found = classNames(parseLabels(file), classes);
  return found.names.empty() ? found.misfit : join(found.names, "|");
}

/// %pooled is f32[1,6], and %linear has `width` elements.
Model network(int width, const std::string& tail) {
  return test::parseSound(fmt::format(R"ir(
    input %x: f32[1,4,4,6] object %axes: i32[2] = [1, 2] object %w: f32[{0},6] = [1, ...] object %c: f32[1] = [2]
    %pooled: f32[1,6] = Mean(%x, %axes)
    %linear: f32[1,{0}] = FullyConnected(%pooled, %w, _)
    {1})ir",
                                      width, tail));
}

}  // namespace

class ClassesTest : public QObject {
  Q_OBJECT

private slots:
  void classifiersHoldScores() {
    for (const char* tail :
         {"output %linear", "%y: f32[1,10] = Softmax(%linear) output %y", "%y: f32[1,10] = Logistic(%linear) output %y",
          "%y: f32[1,10] = Div(%linear, %c) output %y", "%y: f32[10] = Squeeze(%linear) output %y",
          "%y: i8[1,10] quant(scale=[1], zero_point=[0]) = Quantize(%linear) output %y",
          "%y: i8[1,10] quant(scale=[0.00390625], zero_point=[-128]) = Custom{custom_code=\"npu\"}(%x) output %y"}) {
      QVERIFY2(holdsClassScores(network(10, tail), {0}, 0), tail);
    }
    QVERIFY(holdsClassScores(network(128, "%y: f32[1,128] = Softmax(%linear) output %y"), {0}, 0));
    QVERIFY(holdsClassScores(network(128, "output %logits: f32[1,128] on %linear"), {0}, 0));
  }

  void otherRowsDoNot() {
    for (const char* tail :
         {"output %pooled", "output %x", "%y: f32[1,10] = L2Normalization(%linear) output %y",
          "%y: f32[1,10] = ReLU(%linear) output %y", "output %embedding: f32[1,10] on %linear",
          "%r: f32[1,10] = Rsqrt(%linear) %n: f32[1,10] = Mul(%linear, %r) %y: f32[1,10] = Add(%n, %c) output %y"}) {
      QVERIFY2(!holdsClassScores(network(10, tail), {0}, 0), tail);
    }
    for (const int width : {1, 128, 136, 768}) QVERIFY(!holdsClassScores(network(width, "output %linear"), {0}, 0));
    QVERIFY(!holdsClassScores(test::parseSound("input %x: f32[1,5] object %w: f32[5,5] = [1, ...]"
                                               "%y: f32[1,5] = FullyConnected(%x, %w, _) output %y"),
                              {0}, 0));
  }

  void labelsSettleWhatTheGraphLeavesOpenButNotSlots() {
    QVERIFY(holdsClassScores(network(10, "output %pooled"), {0}, 0, true));
    const Model best = network(10, "object %k: i32[] = [3] %v: f32[1,3], %i: i32[1,3] = TopKV2(%linear, %k) output %v");
    QVERIFY(!holdsClassScores(best, {0}, 0, true));
  }

  void everyFormOfALabelFileGivesTheSameNames() {
    for (const std::string& file :
         {"a\nb b\nc"s,
          "\xef\xbb\xbf"
          "a\r\nb b\r\nc\r\n"s,
          "a\rb b\rc\r"s, "\n a\n\nb b \n\nc\n\n"s,
          "\xff\xfe"
          "a\0\n\0b\0 \0b\0\n\0c\0"s,
          "\xfe\xff\0a\0\n\0b\0 \0b\0\n\0c"s, "2 c\n1 b b\n0 a"s, "0: a\n2: c\n1: b b"s, "id,name\n1,b b\n0,a\n2,c"s,
          "1. a\n2. b b\n3. c"s, "3\tc\n1\ta\n2\tb b"s, "c,2\na,0\nb b,1"s, "{0: 'a',\n 1: 'b b',\n 2: 'c'}"s,
          "\"a\";;\n\"b b\";;\n\"c\";;\n;;"s, "background\na\nb b\nc"s, "0 - a\n1 - b b\n2 - c"s}) {
      QCOMPARE(namesIn(file, 3), "a|b b|c");
    }
  }

  void numbersMayBeNames() {
    QCOMPARE(namesIn("2\n0\n1", 3), "2|0|1");
    QCOMPARE(namesIn("50 euros\n5 cents\n20 pence", 3), "50 euros|5 cents|20 pence");
    QCOMPARE(namesIn("1 star\n2 stars\n3 stars\n4 stars", 4), "1 star|2 stars|3 stars|4 stars");
    QCOMPARE(namesIn("fist\n1 finger\n2 fingers", 3), "fist|1 finger|2 fingers");
  }

  void aClassMayHaveNoName() {
    QCOMPARE(namesIn("a\n\nc", 3), "a||c");
    QCOMPARE(namesIn("0 a\n2 c", 3), "a||c");
  }

  void aFileThatDoesNotFitSaysWhy() {
    QCOMPARE(namesIn("a\nb\nc\nunknown", 3), "has 4 labels, but the output has 3 scores");
    QCOMPARE(namesIn("a\nb", 3), "has 2 labels, but the output has 3 scores");
    QCOMPARE(namesIn("1 a\n2 b", 3), "has 2 labels, but the output has 3 scores");
    QCOMPARE(namesIn("background\na\nb\nunknown", 3), "has 4 labels, but the output has 3 scores");
    QCOMPARE(namesIn("1 b\n0 a\n1 c", 3), "has two labels with the number 1");
    QCOMPARE(namesIn("0 a\n1 b\n4000000000 c", 3), "names class 4000000000, but the output has 3 scores");
    VERIFY_CONTAINS(test::errorOf([] { parseLabels("a\0\n\0"s); }), "not text");
    VERIFY_CONTAINS(test::errorOf([] {
                      parseLabels(
                          "\xff\xfe"
                          "a\0b"s);
                    }),
                    "cut short");
  }

  void imageNetHasABackgroundOrNone() {
    std::vector<std::string> lines(1000, "other animal");
    lines[0] = "tench";
    QCOMPARE(classNames(lines, 1001).names.at(1), "tench");
    lines.insert(lines.begin(), "background");
    QCOMPARE(classNames(lines, 1000).names.at(0), "tench");
    QVERIFY(classNames(std::span(lines).first(1000), 1001).names.empty());
    lines.emplace_back("one too many");
    QVERIFY(classNames(lines, 1001).names.empty());
  }

  void aLostOrAddedLineNeverGivesAWrongName() {
    std::mt19937 random(1);
    for (int turn = 0; turn < 500; ++turn) {
      const std::size_t classes = 3 + random() % 20;
      const bool numbered = random() % 2;
      std::vector<std::string> lines;
      lines.reserve(classes);
      for (std::size_t i = 0; i < classes; ++i)
        lines.push_back(fmt::format("{}name{}", numbered ? fmt::format("{} ", i) : "", i));
      if (numbered) std::ranges::shuffle(lines, random);
      const auto place = lines.begin() + random() % classes;
      random() % 2 ? lines.erase(place) : lines.insert(place, "extra");
      const std::vector<std::string> names = classNames(lines, classes).names;
      for (std::size_t i = 0; i < names.size(); ++i) QVERIFY(names[i].empty() || names[i] == fmt::format("name{}", i));
    }
  }
};

QTEST_APPLESS_MAIN(ClassesTest)
#include "ClassesTest.moc"
