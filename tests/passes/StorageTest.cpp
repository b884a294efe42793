// Properties of the storage passes on random moves and on random graphs that do little but move data.
#include <QtTest>
#include <algorithm>
#include <numeric>
#include <random>

#include "core/ir/Lifetimes.h"
#include "core/ops/shapes/Views.h"
#include "engine/timeline/Timeline.h"
#include "passes/storage/ShuffleMoves.h"
#include "passes/storage/Storage.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;

namespace {

class Dice {
public:
  explicit Dice(int seed) : engine_(seed) {}

  std::int64_t below(std::size_t bound) { return static_cast<std::int64_t>(engine_() % bound); }

  Shape permutation(std::size_t rank) {
    Shape axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    for (std::size_t i = rank; i > 1; --i) std::swap(axes[i - 1], axes[below(i)]);
    return axes;
  }

  Shape shapeOf(std::int64_t count) {
    Shape shape(1 + below(4), 1);
    for (std::int64_t factor = 2; count > 1; ++factor) {
      for (; count % factor == 0; count /= factor) shape[below(shape.size())] *= factor;
    }
    return shape;
  }

  /// A transpose of so many elements, with some axes then cut short, thinned out or reversed.
  shapes::View viewOf(std::int64_t count) {
    const Shape whole = shapeOf(count);
    shapes::View view = shapes::permutedView(whole, permutation(whole.size()));
    for (std::size_t axis = 0; axis < whole.size(); ++axis) {
      if (below(3)) continue;
      const std::int64_t begin = below(view.shape[axis]);
      const std::int64_t step = std::array{1, 2, -1}[below(3)];
      view.layout.offset += begin * view.layout.strides[axis];
      view.layout.strides[axis] *= step;
      view.shape[axis] = 1 + below(step < 0 ? begin + 1 : (view.shape[axis] - 1 - begin) / step + 1);
    }
    return view;
  }

private:
  std::mt19937_64 engine_;
};

using Values = std::vector<std::int32_t>;

/// Elements that the move does not set are -1.
Values applied(const Shuffle::Move& move, const Values& source, std::size_t size) {
  Values dense(elementCount(move.extents));
  Values target(size, -1);
  const auto bytes = [](Values& values) { return std::as_writable_bytes(std::span(values)).data(); };
  gather(move.from, move.extents, sizeof(std::int32_t), std::as_bytes(std::span(source)).data(), bytes(dense));
  scatter(move.into, move.extents, sizeof(std::int32_t), bytes(dense), bytes(target));
  return target;
}

class MovingGraph {
public:
  explicit MovingGraph(int seed) : dice_(seed), type_(seed % 3 ? "f32" : "i8") {}

  std::string write() {
    values_.push_back({"%x", dice_.shapeOf(96)});
    text_ = fmt::format("input %x: {}\n", spec(values_[0].shape));
    while (values_.size() < 24) step(dice_.below(3) ? values_.back() : anyValue());
    return text_ +
           fmt::format("output {}\noutput {}\noutput {}\n", values_.back().label, anyValue().label, anyValue().label);
  }

private:
  struct Value {
    std::string label;
    Shape shape;
  };

  Value anyValue() { return values_[dice_.below(values_.size())]; }
  std::string spec(const Shape& shape) const {
    return type_ + shapeText(shape) + (type_ == "i8" ? " quant(scale=[0.5], zero_point=[-100])" : "");
  }

  std::string integers(const Shape& values) {
    std::string label = fmt::format("%c{}", text_.size());
    text_ += fmt::format("object {}: i32[{}] = {}\n", label, values.size(), shapeText(values));
    return label;
  }

  Value define(const Shape& shape, const std::string& op, std::int64_t results = 1) {
    for (std::int64_t i = 0; i < results; ++i) {
      values_.push_back({fmt::format("%v{}", values_.size()), shape});
      text_ += fmt::format("{}{}: {}", i ? ", " : "", values_.back().label, spec(shape));
    }
    text_ += " = " + op + "\n";
    return values_.back();
  }

  Value compute(const Value& x) {
    return define(x.shape, fmt::format("{}({})", dice_.below(2) ? "ReLU" : "ReLU6", x.label));
  }

  void step(Value x) {  // NOLINT(performance-unnecessary-value-param): the list that it comes from grows.
    Shape shape = x.shape;
    const std::int64_t axis = dice_.below(2) ? 0 : dice_.below(shape.size());
    const std::int64_t choice = dice_.below(elementCount(shape) > 300 ? 5 : 7);
    if (choice == 0) {
      compute(x);
    } else if (choice == 1) {
      shape = dice_.shapeOf(elementCount(shape));
      define(shape, fmt::format("Reshape({}, {})", x.label, integers(shape)));
    } else if (choice == 2) {
      const Shape axes = dice_.permutation(shape.size());
      define(shapes::permutedView(shape, axes).shape, fmt::format("Transpose({}, {})", x.label, integers(axes)));
    } else if (choice == 3) {
      Shape begin(shape.size());
      begin[axis] = dice_.below((shape[axis] + 1) / 2);
      shape[axis] -= begin[axis];
      define(shape, fmt::format("Slice({}, {}, {})", x.label, integers(begin), integers(shape)));
    } else if (choice == 4) {
      const std::int64_t parts = shape[axis] % 2 ? 1 : 2;
      shape[axis] /= parts;
      define(shape, fmt::format("Split{{num_splits={}}}({}, {})", parts, integers({axis}), x.label), parts);
    } else {
      const std::string first = dice_.below(2) ? x.label : compute(x).label;
      const std::string second = compute(x).label;
      const bool packs = choice == 5 && shape.size() < 4;
      if (packs) shape.insert(shape.begin() + axis, 1);
      shape[axis] *= 2;
      define(shape, fmt::format("{}axis={}}}({}, {})", packs ? "Pack{values_count=2, " : "Concatenation{", axis, first,
                                second));
    }
  }

  Dice dice_;
  std::string type_;
  std::string text_;
  std::vector<Value> values_;
};

std::uint64_t peakBytes(const Model& model) {
  std::vector<std::uint64_t> live(model[{0}].program().size() + 1);
  for (const Lifetime& lifetime : arenaLifetimes(model[{0}])) {
    for (std::size_t step = lifetime.first; step <= lifetime.last; ++step) live[step] += lifetime.bytes;
  }
  return std::ranges::max(live);
}

bool suitsKernels(const Module& module) {
  const auto isUnfit = [](const Object& object) {
    const std::int64_t first = object.layout.contiguousOffset(object.shape);
    return first < 0 || first * bytesOf(object.type) % 16 != 0;
  };
  return std::ranges::all_of(module.program(),
                             [&](InstrId instr) { return objectsWhere(module, instr, isUnfit).empty(); });
}

}  // namespace

class StorageTest : public QObject {
  Q_OBJECT

private slots:
  void aComposedMoveDoesWhatBothDo() {
    constexpr std::int64_t kSize = 72;
    Values numbers(kSize);
    std::iota(numbers.begin(), numbers.end(), 0);
    int composedCount = 0;
    for (int seed = 0; seed < 20000; ++seed) {
      Dice dice(seed);
      const shapes::View view = dice.viewOf(kSize);
      const bool scatters = seed % 2;
      const Shuffle::Move first{view.shape, scatters ? Layout{view.layout} : Layout{},
                                scatters ? Layout{} : Layout{view.layout}};
      const shapes::View next = dice.viewOf(scatters ? kSize : elementCount(view.shape));
      const Shuffle::Move second{next.shape, {}, {next.layout}};
      const Values between = applied(first, numbers, kSize);
      QCOMPARE(applied(simplified(first), numbers, kSize), between);
      const std::optional<Shuffle::Move> both = composed(first, second);
      if (!both) continue;
      ++composedCount;
      QVERIFY(both->from.fits(both->extents, kSize));
      QCOMPARE(applied(*both, numbers, kSize), applied(second, between, kSize));
    }
    QVERIFY(composedCount > 5000);
  }

  void storageKeepsValuesAndSuitsKernels_data() {
    QTest::addColumn<int>("seed");
    const int count = std::max(200, qEnvironmentVariableIntValue("PASSLENS_SEEDS"));
    for (int seed = 0; seed < count; ++seed) QTest::addRow("%d", seed) << seed;
  }

  void storageKeepsValuesAndSuitsKernels() {
    try {
      QFETCH(int, seed);
      const Model model = test::parseSound(MovingGraph(seed).write());
      const Timeline timeline = runPipeline(model, "storage", {}, Verification::EveryPass);
      QVERIFY(suitsKernels(timeline.result()[{0}]));
      QVERIFY(timeline.stages.back().journal.rewrites.empty());
      for (std::size_t i = 1; i < timeline.stages.size(); ++i) {
        const Stage& stage = timeline.stages[i];
        if (stage.pass == "object-hoisting") QVERIFY(peakBytes(stage.model) <= peakBytes(timeline.stages[i - 1].model));
      }
      VERIFY_EMPTY(test::outputDifference(model, timeline.result(), 0, {.backend = test::kCpu}));
      const Timeline mixed =
          runPipeline(timeline.result(), "sort-operators,optimize,enco,storage", {}, Verification::EveryPass);
      VERIFY_EMPTY(test::outputDifference(model, mixed.result(), 0));
    } catch (const std::exception& error) {
      QFAIL(error.what());
    }
  }
};

QTEST_APPLESS_MAIN(StorageTest)
#include "StorageTest.moc"
