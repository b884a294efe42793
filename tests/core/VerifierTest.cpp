#include <QtTest>

#include "core/ir/Verifier.h"
#include "tests/support/Models.h"

using namespace passlens;

class VerifierTest : public QObject {
  Q_OBJECT

private slots:
  void namesTheEntityAndTheCause_data() {
    QTest::addColumn<QString>("text");
    QTest::addColumn<QString>("fault");
    QTest::addColumn<bool>("isError");
    const auto row = [](const char* name, const char* text, const char* fault, bool isError = true) {
      QTest::newRow(name) << QString("input %x: f32[4]\n") + text << fault << isError;
    };
    row("wrong output shape", "%y: f32[3] = Abs(%x) output %y",
        "(Abs): its output shape is [4], but object %1 \"y\" is stored as [3]", false);
    row("shapes that do not fit", "input %v: f32[3] %y: f32[4] = Add(%x, %v) output %y", "instruction I0 (Add): ");
    row("missing operand", "%y: f32[4] = Add(%x) output %y", "its input 1 (rhs) is missing");
    row("too many operands", "%y: f32[4] = Abs(%x, %x) output %y", "takes at most 1");
    row("two Defs", "%y: f32[4] = Abs(%x) %y = Neg(%x) output %y", "\"y\": is the result of 2 operators");
    row("written twice", "%y: f32[4] = Abs(%x) %z: f32[4] on %y = Neg(%x) output %y",
        "(Neg): writes elements of object %2 \"z\" a second time");
    row("overlapping parts", "bag B5: f32[6] %a: f32[4] on B5 = Abs(%x) %b: f32[4] on B5 strided(2, [1]) = Neg(%x)",
        "a second time");
    row("a broadcast result", "bag B5: f32[1] %a: f32[4] on B5 strided(0, [0]) = Abs(%x)", "a second time");
    row("a gap",
        "bag B5: f32[9] %a: f32[4] on B5 = Abs(%x) %b: f32[4] on B5 strided(5, [1]) = Neg(%x) output %all: f32[9] on "
        "B5",
        "never written in full");
    row("never written", "object %t: f32[4] %y: f32[4] = Abs(%t) output %y",
        "reads object %1 \"t\", which is no input or constant");
    row("out of order", "object %t: f32[4] %y: f32[4] = Abs(%t) %t = Neg(%x) output %y", "(Abs): is out of order");
    row("a cycle", "object %t: f32[4] %y: f32[4] = Add(%x, %t) %t = Neg(%y) output %y", "is part of a cycle");
    row("writing an input", "%y: f32[4] on %x = Abs(%x)", "which is an input");
    row("writing a constant", "object %c: f32[4] = [1, ...] %c <- %x", "which is a constant");
    row("a view past its bag", "object %v: f32[4] on %x strided(1, [1])", "its layout does not map");
    row("a view of another type", "object %v: i32[4] on %x", "has type i32, but its bag holds f32");
    row("part of an int4 bag", "object %n: i4[4] = [1, ...] object %v: i4[2] on %n", "only whole views");
    row("short data", "object %c: f32[3,5] = x\"00000000\"", "has 4 bytes of data, but f32[3,5] needs 60");
    row("bad strings", "object %c: string[1] = x\"01000000ff0000000c000000\"", "lies outside the data");
    row("bad sparsity", "object %c: f32[2] = x\"00000000\" sparse(order=[0], blocks=[], compressed 0 [0,1] [2])",
        "out of range");
    row("negative extent", "object %n: f32[3,-5]", "negative extent");
    row("absurd shape", "object %n: f32[2147483647,2147483647,2147483647]", "has more than");
    row("too few scales", "object %q: i8[3,2] quant(scale=[1,2], zero_point=[0,0])",
        "has 2 scales for the 3 indices of axis 0");
    row("a bias with its filter's axis", "object %q: i32[2] quant(scale=[1,2], zero_point=[0,0], axis=3)",
        "quantized_dimension is 3", false);
    row("a requantising Copy", "input %q: i8[1] quant(scale=[1], zero_point=[0]) %r: i8[1] <- %q", "never requantises");
    row("a Shuffle past its bag", "object %y: f32[4] %y <~ %x {[4]: dense <- strided(1, [1])}",
        "reaches outside a bag");
    row("no such subgraph", "%y: f32[4] = Call{subgraph=3}(%x)", "calls subgraph 3 of 1");
    row("recursion", "%y: f32[4] = Call{subgraph=0}(%x)", "recursion");
    row("a stranger in a phase", "block backend(cpu) { %y: f32[4] = Abs(%x) backend(reference) }",
        "runs on reference in a phase of cpu");
    row("stale lower info", "bag B5: f32[4] def(vulkan) use() %y: f32[4] on B5 = Abs(%x) backend(cpu)",
        "its def back ends lack cpu");
    row("live bags overlap",
        "bag B5: f32[4] arena(cpu, 0) bag B6: f32[4] arena(cpu, 0) %a: f32[4] on B5 = Abs(%x) %b: f32[4] on B6 = "
        "Neg(%a)",
        "while both are live");
    row("GlobalData overlaps", "bag B5: f32[1] = [1] data_offset(0) bag B6: f32[1] = [2] data_offset(0)",
        "overlaps other data");
  }

  void namesTheEntityAndTheCause() {
    QFETCH(QString, text);
    QFETCH(QString, fault);
    QFETCH(bool, isError);
    const Model model = test::parse(text.toStdString());
    VERIFY_CONTAINS(test::faultsOf(model), fault.toStdString());
    const std::vector<Diagnostic> diagnostics = verify(model);
    QCOMPARE(hasErrors(diagnostics), isError);
    for (const Diagnostic& diagnostic : diagnostics) QVERIFY(model.contains(diagnostic.where));
  }

  void reportsAllFaultsAtOnce() {
    QCOMPARE(verify(test::parse("object %a: f32[2] = x\"00\" object %b: f32[-3] object %c: f32[1] output %c")).size(),
             3);
  }

  void acceptsPartsThatTogetherFillABag() {
    VERIFY_EMPTY(test::faultsOf(test::parse(R"ir(
      input %x: f32[2,3]
      bag B5: f32[12]
      %even: f32[2,3] on B5 strided(0, [2,4]) = Abs(%x)
      %odd: f32[2,3] on B5 strided(11, [-6,-2]) = Neg(%x)
      output %all: f32[12] on B5)ir")));
  }

  void judgesLaterOperatorsByTrueShapesAndNotByHints() {
    const Model model = test::parse(R"ir(
      input %x: f32[1,2,2,1]
      %hinted: f32[] = Abs(%x)
      %y: f32[1,1,1,1] = MaxPool2D{padding=VALID, stride_h=1, stride_w=1, filter_height=2, filter_width=2}(%hinted)
      output %y)ir");
    QCOMPARE(verify(model).size(), 1);
    QVERIFY(!hasErrors(verify(model)));
  }
};

QTEST_APPLESS_MAIN(VerifierTest)
#include "VerifierTest.moc"
