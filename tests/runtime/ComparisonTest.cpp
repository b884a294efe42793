// The measure behind every verdict: large elements hide no others, and rounding raises no alarm.
#include <QtTest>
#include <random>

#include "core/tensor/TensorValues.h"
#include "engine/measures/Measures.h"
#include "runtime/agreement/MagnitudeGroups.h"
#include "runtime/agreement/Tolerance.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace passlens::runtime;

namespace {

using Values = std::vector<double>;

Tensor floats(const Shape& shape, const Values& values) {
  return fromRealValues({ElementType::Float32, shape}, values);
}

bool differ(const Values& found, const Values& expected, const Tolerance& tolerance = {}) {
  const Shape shape{std::ssize(found)};
  return findMismatch(floats(shape, found), floats(shape, expected), tolerance).has_value();
}

double lowestSqnr(const Tensor& expected, const Tensor& found) {
  engine::compare::GroupedError error;
  error.add(expected, found);
  return error.lowestSqnr();
}

Tensor quantised(ElementType type, float scale, const Values& values) {
  const auto quantization = std::make_shared<Quantization>(Quantization{.scales = {scale}, .zeroPoints = {0}});
  return fromRealValues({type, {std::ssize(values)}, quantization}, values);
}

/// A tensor in which some elements are far larger than the rest.
struct Mixture {
  Shape shape;
  std::function<bool(std::int64_t)> isLarge;
  double large;
  bool isMask;
};

const std::array kMixtures{
    Mixture{{1, 6}, [](std::int64_t i) { return i == 0; }, -1e9, true},
    Mixture{{1, 400}, [](std::int64_t i) { return i % 37 != 5; }, -1e9, true},
    Mixture{{20, 20}, [](std::int64_t i) { return i % 20 > i / 20; }, -1e4, true},
    Mixture{{1, 64, 7}, [](std::int64_t i) { return i % 7 < 4; }, 320, false},
    Mixture{{1, 100, 17}, [](std::int64_t i) { return i % 17 != 4; }, 128, false},
    Mixture{{1, 5, 100}, [](std::int64_t i) { return i < 400; }, 640, false},
    Mixture{{1, 500}, [](std::int64_t i) { return i < 400; }, 640, false},
};

}  // namespace

class ComparisonTest : public QObject {
  Q_OBJECT

private Q_SLOTS:
  void largeElementsHideNoOthers() {
    for (std::uint64_t seed = 0; seed < 40 * kMixtures.size(); ++seed) {
      const auto& [shape, isLarge, large, isMask] = kMixtures[seed % kMixtures.size()];
      std::mt19937_64 engine(seed);
      const auto uniform = [&] { return static_cast<double>(engine() >> 11) * 0x1p-53; };
      Values expected;
      Values rounded;
      Values wrong;
      for (std::int64_t i = 0; i < elementCount(shape); ++i) {
        expected.push_back(!isLarge(i) ? uniform() : isMask ? large + uniform() : large * uniform());
        rounded.push_back(expected.back() + (uniform() - 0.5) * 2e-6 * (isLarge(i) && !isMask ? large : 1));
        wrong.push_back(rounded.back() + (isLarge(i) ? 0 : i % 2 ? 0.03 : -0.03));
      }
      const Tensor wanted = floats(shape, expected);
      VERIFY_EMPTY(findMismatch(floats(shape, rounded), wanted).value_or(""));
      QVERIFY2(findMismatch(floats(shape, wrong), wanted), qPrintable(QString::number(seed)));
      QVERIFY(lowestSqnr(wanted, floats(shape, rounded)) > 90);
      QVERIFY2(lowestSqnr(wanted, floats(shape, wrong)) < 30, qPrintable(QString::number(seed)));
    }
  }

  /// Some elements always lie near zero by chance, and carry the rounding of their terms.
  void valuesThatTailOffAreOneGroup() {
    for (std::uint64_t seed = 0; seed < 600; ++seed) {
      std::mt19937_64 engine(seed);
      std::normal_distribution<double> normal;
      const Shape shape{1 + std::int64_t(seed % 7), 2 + std::int64_t(seed % 61)};
      const double size = std::pow(10, int(seed % 13) - 8);
      Values expected;
      Values rounded;
      for (std::int64_t i = 0; i < elementCount(shape); ++i) {
        expected.push_back(size * normal(engine));
        rounded.push_back(expected.back() + 1e-6 * size * normal(engine));
      }
      QCOMPARE(MagnitudeGroups(floats(shape, expected)).count(), 1U);
      VERIFY_EMPTY(findMismatch(floats(shape, rounded), floats(shape, expected)).value_or(""));
    }
  }

  void probabilitiesAreOneGroup() {
    QCOMPARE(MagnitudeGroups(floats({5}, {0.999, 1e-9, 2e-9, 3e-9, 4e-9})).count(), 1U);
    QCOMPARE(MagnitudeGroups(floats({5}, {999, 1e-3, 2e-3, 3e-3, 4e-3})).count(), 2U);
  }

  void aLoneScoreBesideItsBoxCounts() {
    QVERIFY(differ({300, 200, 100, 50, 0.61}, {300, 200, 100, 50, 0.6}));
    QVERIFY(!differ({300.01, 200, 100, 50, 0.60001}, {300, 200, 100, 50, 0.6}));
  }

  void tinyValuesAreJudgedUnlessTheUserSaysOtherwise() {
    QVERIFY(differ({1e-8, 2e-8}, {-1e-8, -2e-8}));
    QVERIFY(differ({1e-8, 0}, {0, 0}));
    QVERIFY(!differ({1.00001e-8, 2e-8}, {1e-8, 2e-8}));
    QVERIFY(!differ({1e-8, 2e-8}, {-1e-8, -2e-8}, {.absolute = 1e-6}));
    QVERIFY(!differ({1, 0}, {1, 1e-42}));
  }

  void onlyEqualInfinitiesAndPairedNaNsAgree() {
    QVERIFY(!differ({1, NAN, INFINITY}, {1.00001, NAN, INFINITY}));
    QVERIFY(differ({1, 2}, {1, NAN}) && differ({1, NAN}, {1, 2}) && differ({INFINITY}, {-INFINITY}));
  }

  void integersKeepTheirLowBits() {
    const auto wide = [](std::int64_t last) {
      return makeTensor<std::int64_t>(ElementType::Int64, {2}, {std::int64_t{1} << 60, (std::int64_t{1} << 60) + last});
    };
    VERIFY_CONTAINS(findMismatch(wide(1), wide(0), {.relative = 0.1, .steps = std::nullopt}).value_or(""), "off by 1,");
    engine::compare::ErrorMeasure error;
    error.add(wide(0), wide(1));
    QCOMPARE(error.maxError(), 1);
    QVERIFY(std::abs(lowestSqnr(wide(0), wide(1)) - 3.01) < 0.01);
  }

  void quantisedValuesGoByStepsOrByWhatTheyStandFor() {
    const Tensor expected = quantised(ElementType::Int16, 1, {30000, 20000});
    const Tensor found = quantised(ElementType::Int16, 1, {30001, 20000});
    QVERIFY(findMismatch(found, expected) && !findMismatch(found, expected, {.steps = 1}));
    QVERIFY(!findMismatch(found, expected, {.steps = std::nullopt}));
    QVERIFY(findMismatch(quantised(ElementType::Int8, 4, {4, 8}), quantised(ElementType::Int8, 1, {1, 2})));
    QVERIFY(!findMismatch(quantised(ElementType::Int8, 0.5, {1, 2}), floats({2}, {1, 2})));
  }

  void deadChannelsDrawNoLiveValueIntoTheirGroup() {
    std::mt19937 random(1);
    std::normal_distribution<double> normal;
    for (const double smallByChance : {3e-7, 3e-6, 3e-5}) {
      Values expected(384), found(384);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        const double value = normal(random);
        expected[i] = i == 0 ? smallByChance : value + std::copysign(0.05, value);
        found[i] = expected[i] + 1e-3 * normal(random);
      }
      for (const std::size_t dead : {127, 223, 319}) found[dead] = expected[dead] = 1e-32 * normal(random);
      QVERIFY(lowestSqnr(floats({1, 384}, expected), floats({1, 384}, found)) > 55);
    }
  }

  void manyTinyScoresAreStillJudgedApart() {
    Values expected, found;
    for (int box = 1; box <= 50; ++box) {
      expected.insert(expected.end(), {100.0 + box, 200.0 - box, 90.0 + box, 150.0 + box, 1e-7 * box});
      found.insert(found.end(), {100.0 + box, 200.0 - box, 90.0 + box, 150.0 + box, 0.5});
    }
    QVERIFY(lowestSqnr(floats({50, 5}, expected), floats({50, 5}, found)) < 0);
  }
};

QTEST_APPLESS_MAIN(ComparisonTest)
#include "ComparisonTest.moc"
