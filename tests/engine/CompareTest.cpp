#include <QtTest>

#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/formats/Npy.h"
#include "core/ir/Data.h"
#include "core/ir/Rewriter.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "core/text/Printer.h"
#include "engine/compare/Comparison.h"
#include "engine/timeline/Timeline.h"
#include "runtime/RandomTensor.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/RandomGraph.h"
#include "tests/support/Zip.h"

using namespace passlens;
using namespace passlens::engine::compare;
using engine::InputSet;
using test::parseSound;

namespace {

Model sample(const char* name) { return loadModel(test::sourcePath("resources/samples") / name); }

/// One call for each set.
engine::CallPlan planOf(std::size_t sets, const std::function<InputSet(std::size_t)>& load) {
  engine::CallPlan plan{{.inputSets = sets}, {}, [load](const engine::Call& call) { return load(call.set); }};
  for (std::size_t set = 0; set < sets; ++set) plan.calls.push_back({.set = set});
  return plan;
}

engine::CallPlan randomSets(const Model& model, std::size_t count = 1) {
  return planOf(count, [model](std::size_t index) {
    return InputSet{std::to_string(index), engine::randomInputsFor(model, {}, {index})};
  });
}

/// A disc on a plain ground, as the samples were calibrated for.
engine::CallPlan discPicture() {
  std::vector<float> pixels;
  for (int y = 0; y < 48; ++y) {
    for (int x = 0; x < 48; ++x) {
      const float ink = std::clamp(15.F - std::hypot(x - 22.F, y - 25.F), 0.F, 1.F);
      pixels.insert(pixels.end(), {ink - 0.5F, 0.6F * ink - 0.2F, 0.4F - 0.8F * ink});
    }
  }
  return planOf(1,
                [=](std::size_t) { return InputSet{"", {makeTensor(ElementType::Float32, {1, 48, 48, 3}, pixels)}}; });
}

Comparison compared(const Model& a, const Model& b, const runtime::Tolerance& tolerance = {}) {
  return compareSides({a}, {b}, randomSets(a), {tolerance});
}

std::string causesOf(const TensorComparison& tensor) {
  return join(tensor.causes, " ", [](const Cause& cause) { return std::string(nameOf(cause.kind)); });
}

/// "x=x y=z": the names in A and in B.
std::string pairsOf(const Comparison& result) {
  return join(result.tensors, " ",
              [](const TensorComparison& each) { return each.sites[0].name + "=" + each.sites[1].name; });
}

template <class Edit>
Model edited(const Model& model, Edit edit) {
  Rewriter rewriter(model, "");
  Change change = rewriter.begin({ModuleId{0}}, "");
  edit(change);
  change.commit();
  return rewriter.model();
}

/// As if another tool had written it: no entity is shared, and every inner name belongs to another tensor.
Model estranged(const Model& model) {
  return test::parse(printModel(edited(model, [](Change& change) {
    const std::vector<ObjectId> objects = change.module().all<Object>();
    for (std::size_t i = 0; i < objects.size(); ++i)
      change.update(objects[i], [&](Object& object) { object.name = fmt::format("t{}", objects.size() - i); });
  })));
}

void changeValues(Change& change, ObjectId id, const std::function<void(std::vector<double>&)>& edit) {
  const Tensor old = *constantValue(change.module(), change.module()[id]);
  std::vector<double> values = realValues(old);
  edit(values);
  change.update(change.module()[id].bag, [&](Bag& bag) { bag.data = fromRealValues(old, values).data; });
}

void changeQuantization(Change& change, ObjectId id, const std::function<void(Quantization&)>& edit) {
  Quantization quantization = *change.module()[id].quantization;
  edit(quantization);
  change.update(id, [&](Object& object) { object.quantization = std::make_shared<Quantization>(quantization); });
}

Model damaged(const Model& model, std::size_t position, const QString& fault) {
  return edited(model, [&](Change& change) {
    const Operation operation = *matchOperation(change.module(), change.module().program()[position]);
    const double step = change.module()[operation.outputs[0]].scale();
    if (fault == "filter") {
      changeValues(change, operation.inputs[1], [](std::vector<double>& values) {
        for (std::size_t i = 0; i < values.size(); i += 3) values[i] = -values[i];
      });
    } else if (fault == "bias") {
      changeValues(change, operation.inputs[2], [&](std::vector<double>& values) {
        for (double& value : values) value += 30 * step;
      });
    } else if (fault == "scale") {
      changeQuantization(change, operation.outputs[0], [](Quantization& each) { each.scales[0] /= 16; });
    } else {
      changeQuantization(change, operation.outputs[0], [](Quantization& each) { each.zeroPoints[0] = 120; });
    }
  });
}

/// `x` through a quantised tensor and back.
Comparison throughGrid(std::string_view prelude, double scale) {
  const std::string start = fmt::format("input %x: f32[32,4]\n{}\n", prelude);
  return compared(parseSound(start + "output %y"),
                  parseSound(start + fmt::format("%q: i8[32,4] quant(scale=[{}], zero_point=[0]) = Quantize(%y)\n"
                                                 "%z: f32[32,4] = Dequantize(%q)\noutput %z",
                                                 scale)));
}

}  // namespace

class CompareTest : public QObject {
  Q_OBJECT

  const Model float_ = sample("shapes_float.tflite");
  const Model int8_ = sample("shapes_int8.tflite");

  static std::filesystem::path dumpOf(const Model& model, const QTemporaryDir& folder,
                                      const std::function<std::string(const Object&, ObjectId, Tensor&)>& nameOf) {
    engine::RunOptions options;
    for (const InstrId instr : model[{0}].program())
      options.watch.push_back({{0}, matchOperation(model[{0}], instr)->outputs[0]});
    const std::filesystem::path path = folder.path().toStdString();
    for (auto [where, value] : engine::runStage(model, engine::randomInputsFor(model), options).watched) {
      const ObjectId id = where.entity.as<Object>();
      const std::filesystem::path file = path / nameOf(model[{0}][id], id, value);
      create_directories(file.parent_path());
      writeFile(file, file.extension() == ".npy" ? writeNpy(value) : std::string(value.data.text()));
    }
    return path;
  }

private Q_SLOTS:
  void measuresFollowTheirDefinitions() {
    ErrorMeasure error;
    error.add(std::array{3.0, 0.0}, std::array{3.0, 0.5});
    error.add(std::array{4.0, NAN + 0.0, INFINITY + 0.0}, std::array{4.0, NAN + 0.0, INFINITY + 0.0});
    QCOMPARE(error.maxError(), 0.5);
    QCOMPARE(error.sqnr(), 20.0);
    QCOMPARE(error.cosine(), 25 / (5 * std::sqrt(25.25)));

    error.add(std::array{1.0}, std::array{NAN + 0.0});
    QCOMPARE(error.notFinite(), 1U);
    QVERIFY(error.maxError() == INFINITY && error.sqnr() == -INFINITY && error.cosine() == 0);
  }

  void aHistogramKeepsEveryValueAsItWidens() {
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
      PairedHistogram histogram({0, 1}, nullptr);
      std::vector<double> all;
      for (int round = 0; round < 6; ++round) {
        std::vector<double> values = realValues(runtime::randomTensor({ElementType::Float32, {50}}, seed * 6 + round));
        for (double& value : values) value *= std::pow(5, round);
        Range range;
        range.add(values);
        histogram.add(1, values, range);
        all.insert(all.end(), values.begin(), values.end());
      }
      for (int bin = 0; bin < PairedHistogram::kBins; ++bin) {
        const auto isIn = [&](double value) { return value >= histogram.edge(bin) && value < histogram.edge(bin + 1); };
        QCOMPARE(histogram.counts(1)[bin], std::ranges::count_if(all, isIn));
      }
    }
  }

  void ownErrorIsApartFromInherited() {
    const auto chain = [](const char* factor) {
      return parseSound(
          fmt::format("input %x: f32[64]\nobject %k: f32[] = [{}]\n%m: f32[64] = Mul(%x, %k)\n"
                      "%y: f32[64] = Neg(%m)\noutput %y",
                      factor));
    };
    const Comparison result = compared(chain("2.0"), chain("2.2"));
    QCOMPARE(result.ranking, std::vector<std::size_t>{1});
    QVERIFY(std::abs(result.tensors[1].own.sqnr() - 20) < 1e-3);
    QCOMPARE(result.tensors[1].inherited.maxError(), 0);
    QCOMPARE(result.tensors[1].causes.at(0).text, "the values of its rhs are 1.1 times the reference's");
    QCOMPARE(result.tensors[2].own.maxError(), 0);
    QVERIFY(std::abs(result.tensors[2].inherited.sqnr() - 20) < 1e-3);
  }

  void pairsAcrossFusionAndQuantisation() {
    const Comparison result = compared(sample("shapes_unoptimised.tflite"), int8_);
    QCOMPARE(pairsOf(result),
             "image=image stem=stem down=down to_nhwc=mix expand=expand spatial=spatial project/normed=project "
             "residual=residual head=head flatten=pool logits=logits scores=scores");
    QCOMPARE(result.tensors[1].sites[0].operatorName, "Conv2D");
    QCOMPARE(result.tensors[1].sites[0].instrs.size(), 5U);
  }

  void pairsSwappedOperandsAndInputs() {
    const std::string inputs[] = {"input %p \"p\": f32[16]\n", "input %q \"q\": f32[16]\n"};
    const std::string work = "%s \"s\": f32[16] = Sin(%p)\n%c \"c\": f32[16] = Sin(%q)\n";
    const Comparison result =
        compared(parseSound(inputs[0] + inputs[1] + work + "%y \"y\": f32[16] = Add(%s, %c)\noutput %y"),
                 parseSound(inputs[1] + inputs[0] + work + "%y \"y\": f32[16] = Add(%c, %s)\noutput %y"));
    QCOMPARE(pairsOf(result), "p=p q=q s=s c=c y=y");
    QVERIFY(result.ranking.empty());
  }

  void putsTheDamagedOperatorFirst_data() {
    QTest::addColumn<QString>("fault");
    for (const char* fault : {"filter", "bias", "scale", "zero point"}) QTest::newRow(fault) << fault;
  }
  void putsTheDamagedOperatorFirst() {
    QFETCH(QString, fault);
    const Model unoptimised = sample("shapes_unoptimised.tflite");
    const std::map<int, int> inUnoptimised{{0, 2}, {1, 9}, {2, 13}, {3, 19}, {4, 23}, {5, 27}, {7, 32}, {9, 40}};
    for (const auto& [position, there] : inUnoptimised) {
      const Model broken = estranged(damaged(int8_, position, fault));
      for (const auto& [a, b] : {std::pair(&float_, &broken), {&int8_, &broken}, {&broken, &float_}}) {
        const Comparison result = compareSides({*a}, {*b}, discPicture());
        QCOMPARE(result.tensors.size(), 12U);
        QCOMPARE(*result.worst()->sites[0].index, position);
        QVERIFY(!result.worst()->causes.empty());
      }

      QCOMPARE(*compareSides({unoptimised}, {broken}, discPicture()).worst()->sites[0].index, there);
    }
  }

  /// A wrong pair would show as an error.
  void optimisedGraphsHaveNoErrorOfTheirOwn() {
    const int seeds = std::max(qEnvironmentVariableIntValue("PASSLENS_SEEDS"), 100);
    const runtime::Tolerance kRounding{1e-3, 1e-5};
    std::size_t paired = 0;
    std::size_t activations = 0;
    for (int seed = 0; seed < seeds; ++seed) {
      const Model model = parseSound(test::randomGraph(seed));
      const Model optimised = engine::runPipeline(model, "optimize").result();
      const Comparison apart = compared(estranged(optimised), model, kRounding);
      paired += apart.tensors.size();
      activations += apart.activations[0];
      for (const Comparison& result :
           {apart, compared(model, engine::runPipeline(model, "default").result(), kRounding),
            compared(model, estranged(model), kRounding)}) {
        QVERIFY2(!result.verdict.isDifferent(), fmt::format("seed {}: {}", seed, result.verdict.reason).c_str());
      }
    }
    QVERIFY2(paired >= 0.9 * activations, fmt::format("{} of {}", paired, activations).c_str());
  }

  void namesTheFaultsOfARange() {
    const char* negated = "%y: f32[32,4] = Neg(%x)";
    QCOMPARE(causesOf(*throughGrid(negated, 1.0 / 127).worst()), "");
    QCOMPARE(causesOf(*throughGrid(negated, 0.002).worst()), "clipping");
    const Comparison coarse = throughGrid(negated, 0.25);
    QCOMPARE(causesOf(*coarse.worst()), "few-levels");
    QVERIFY(std::abs(*coarse.worst()->inSteps(coarse.worst()->own) - 0.5) < 0.02);
    const char* uneven = "object %k: f32[4] = [100, 1, 1, 1]\n%y: f32[32,4] = Mul(%x, %k)";
    QCOMPARE(causesOf(*throughGrid(uneven, 0.8).worst()), "shared-scale");
    const char* joined =
        "object %k: f32[] = [100]\nobject %half: i32[1] = [0]\n%a: f32[16,4], %b: f32[16,4] = "
        "Split{num_splits=2}(%half, %x)\n"
        "%m: f32[16,4] = Mul(%a, %k)\n%y: f32[32,4] = Concatenation{axis=0}(%m, %b)";
    const auto concatenated = throughGrid(joined, 0.8);
    VERIFY_CONTAINS(concatenated.worst()->causes.at(0).text, "it joins a tensor that reaches");
  }

  void namesOverflowAndTheFirstNaN() {
    const auto model = [](const char* narrow) {
      return parseSound(
          fmt::format("input %x: f32[64]\nobject %k: f32[] = [1e6]\n%m: f32[64] = Mul(%x, %k)\n"
                      "%h: {}[64] = Cast(%m)\n%w: f32[64] = Cast(%h)\n%y: f32[64] = Sub(%w, %w)\noutput %y",
                      narrow));
    };
    const Comparison result = compared(model("f32"), model("f16"));
    QCOMPARE(causesOf(*result.worst()), "float16-overflow");
    QCOMPARE(result.tensors.back().own.maxError(), 0);
    VERIFY_CONTAINS(result.tensors.back().causes.at(0).text, "the first NaN of B");
  }

  void namesAChangedAttribute() {
    const auto model = [](const char* alpha) {
      return parseSound(fmt::format("input %x: f32[64]\n%y: f32[64] = LeakyReLU{{alpha={}}}(%x)\noutput %y", alpha));
    };
    QCOMPARE(compared(model("0.1"), model("0.2")).worst()->causes.at(0).text, "its alpha is 0.1 in A and 0.2 in B");
  }

  void addsUpInputSetsOfSeveralShapes() {
    const auto model = [](const char* op) {
      return parseSound(fmt::format("input %x: f32[?]\n%y: f32[?] = {}(%x)\noutput %y", op));
    };
    const std::vector<std::vector<float>> values{{1, 2}, {1, -5, 2}, {3, -1}};
    std::size_t done = 0;
    const engine::CallPlan sets = planOf(3, [&](std::size_t i) {
      return InputSet{std::to_string(i), {makeTensor(ElementType::Float32, {std::ssize(values[i])}, values[i])}};
    });
    const Comparison result =
        compareSides({model("Abs")}, {model("ReLU")}, sets, {}, {}, [&](std::size_t now) { done = now; });
    QCOMPARE(done, 3U);
    QCOMPARE(result.worst()->own.count(), 7U);
    QCOMPARE(result.outputs[0].error.maxError(), 5);
    QVERIFY(!result.outputs[0].sameTopClass);  // These are no class scores.
    QCOMPARE(result.outputs[0].worstInput, "1");
  }

  /// The sides wait for each other once they are far ahead.
  void keepsInStepOverLargeTensorsInAnotherOrder() {
    const std::string input = "input %x: f32[1500000]\n";
    const std::string left = "%a: f32[1500000] = Neg(%x)\n%b: f32[1500000] = Abs(%a)\n%c: f32[1500000] = Neg(%b)\n";
    const std::string right = "%d: f32[1500000] = Square(%x)\n%e: f32[1500000] = Neg(%d)\n%f: f32[1500000] = Abs(%e)\n";
    const std::string end = "%y: f32[1500000] = Sub(%c, %f)\noutput %y";
    const Comparison result =
        compared(parseSound(input + left + right + end), parseSound(input + right + left + end), {0, 0});
    QCOMPARE(result.tensors.size(), 8U);
    QVERIFY(result.verdict.isSame());
  }

  void canBeCancelled() {
    std::stop_source stop;
    const auto run = [&] {
      compareSides({float_}, {int8_}, randomSets(float_, 3), {}, stop.get_token(),
                   [&](std::size_t) { stop.request_stop(); });
    };
    QCOMPARE(test::errorOf(run), "cancelled");
  }

  void refusesModelsOfOtherInputs() {
    const Model other = parseSound("input %x: f32[7]\n%y: f32[7] = Neg(%x)\noutput %y");
    VERIFY_CONTAINS(test::errorOf([&] { compared(float_, other); }), "the models take different inputs");
  }

  void findsTheCulpritInADump() {
    const Model broken = damaged(int8_, 4, "filter");
    const std::vector<std::function<std::string(const Object&, ObjectId, Tensor&)>> namings{
        [](const Object& object, ObjectId, Tensor&) { return object.name + ".npy"; },
        [](const Object&, ObjectId id, Tensor&) { return fmt::format("{:03}.bin", id.value); },
        [](const Object&, ObjectId id, Tensor& value) {
          value = converted(value, {ElementType::Float32});
          if (value.rank() == 4) {
            Buffer turned(value.data.size());
            scatter(Layout::channelsFirst(value.shape), value.shape, 4, value.data.data(), turned.data());
            const Shape& s = value.shape;
            // A cube would not show that it was turned.
            if (s[1] != s[3]) value = {{value.type, {s[0], s[3], s[1], s[2]}}, std::move(turned).freeze()};
          }
          return fmt::format("tensor_0_{}.npy", id.value);
        }};
    for (const auto& naming : namings) {
      const QTemporaryDir folder;
      const Comparison result = compareWithDump({int8_}, dumpOf(broken, folder, naming), randomSets(int8_));
      QCOMPARE(result.tensors.size(), 11U);
      QCOMPARE(result.worst()->sites[0].index, 4);
      for (const TensorComparison& tensor : result.tensors) QCOMPARE(tensor.hasOwnError, &tensor == result.worst());
    }
  }

  void aDumpMayBeAnArchive() {
    const Model model =
        parseSound("input %x \"7\": f32[2]\n%y \"0\": f32[2] = Neg(%x)\n%z \"z\": f32[2] = Abs(%y)\noutput %z");
    const auto array = [](float value) {
      return writeNpy(makeTensor(ElementType::Float32, {2}, std::vector{value, value}));
    };
    const QTemporaryDir folder;
    const std::filesystem::path file = folder.filePath("dump.npz").toStdString();
    test::writeZip(file, {{"7.npy", array(1)}, {"0.npy", array(-2)}, {"z.npy", array(2)}});
    const auto ones = planOf(1, [&](std::size_t) { return InputSet{"", {readNpy(Bytes::copyOf(array(1)))}}; });
    const Comparison result = compareWithDump({model}, file, ones);
    QCOMPARE(pairsOf(result), "7=7.npy 0=0.npy z=z.npy");
    QCOMPARE(result.ranking, std::vector<std::size_t>{1});
  }

  void aDumpMayRespellNames() {
    const Model model =
        parseSound("input %x: f32[8]\n%a \"net/a:0\": f32[8] = Neg(%x)\n%b \"net/b;c\": f32[8] = Abs(%a)\noutput %b");
    const QTemporaryDir folder;
    const auto path = dumpOf(model, folder, [](const Object& object, ObjectId, Tensor&) {
      return object.name == "net/a:0" ? "net/a_0.npy" : "net__b-c.npy";
    });
    writeFile(path / "other.npy", "");
    const Comparison result = compareWithDump({model}, path, randomSets(model));
    QCOMPARE(pairsOf(result), "net/a:0=net/a_0.npy net/b;c=net__b-c.npy");
    VERIFY_CONTAINS(result.notices.at(0), "\"other.npy\"");

    writeFile(path / "net/a_0.npy", writeNpy(makeTensor(ElementType::Float32, {1}, std::vector{1.F})));
    QCOMPARE(causesOf(*compareWithDump({model}, path, randomSets(model)).worst()), "size");
    writeFile(path / "net/a_0.npy", "junk");
    VERIFY_CONTAINS(test::errorOf([&] { compareWithDump({model}, path, randomSets(model)); }), "net/a_0.npy: ");
  }

  void givesTheSameOutputErrorWhicheverSideIsFirst() {
    QCOMPARE(compareSides({int8_}, {int8_}, discPicture()).outputs[0].error.maxError(), 0);
    const double sqnr = compareSides({float_}, {int8_}, discPicture()).outputs[0].error.sqnr();
    QCOMPARE(sqnr, compareSides({int8_}, {float_}, discPicture()).outputs[0].error.sqnr());
    QVERIFY(sqnr > 10 && sqnr < INFINITY);
  }
};

QTEST_GUILESS_MAIN(CompareTest)
#include "CompareTest.moc"
