// Gives each kind of operator each precision, for each target, and holds the result against the float operator: on
// PassLens's own back end, and on the real runtime if that is installed.
#include <QtTest>

#include "core/formats/Files.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/quantize/Search.h"
#include "engine/quantize/TargetTrial.h"
#include "engine/target/Runner.h"
#include "engine/target/ShippedForm.h"
#include "tests/support/InstalledTargets.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/QuantizeModels.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::engine::quantize;

namespace {

/// Operators on one f32[1,4,4,4] input: the result's type, the operator, and any constant operands.
const std::vector<std::vector<std::string>> kOfOneInput{
    {"f32[1,4,4,4]", "Abs"},
    {"f32[1,4,4,4]", "ELU"},
    {"f32[1,4,4,4]", "Exp"},
    {"f32[1,4,4,4]", "GELU"},
    {"f32[1,4,4,4]", "HardSwish"},
    {"f32[1,4,4,4]", "LeakyReLU{alpha=0.2}"},
    {"f32[1,4,4,4]", "Logistic"},
    {"f32[1,4,4,4]", "LogSoftmax"},
    {"f32[1,4,4,4]", "L2Normalization"},
    {"f32[1,4,4,4]", "ReLU"},
    {"f32[1,4,4,4]", "PReLU", "f32[4] = [0.1, -0.3, 0.5, 0.25]"},
    {"f32[1,4,4,4]", "ReLU6"},
    {"f32[1,4,4,4]", "ReLU0To1"},
    {"f32[1,4,4,4]", "ReLUN1To1"},
    {"f32[1,4,4,4]", "Softmax{beta=1}"},
    {"f32[1,4,4,4]", "Square"},
    {"f32[1,4,4,4]", "Tanh"},
    {"f32[1,8,8,1]", "DepthToSpace{block_size=2}"},
    {"f32[1,2,2,16]", "SpaceToDepth{block_size=2}"},
    {"f32[4,4,4]", "Squeeze{squeeze_dims=[0]}"},
    {"f32[1,1,4,4,4]", "ExpandDims", "i32[] = [0]"},
    {"f32[16,4]", "Reshape", "i32[2] = [16, 4]"},
    {"f32[1,4,4,4]", "Transpose", "i32[4] = [0, 3, 1, 2]"},
    {"f32[1,4,4,4]", "ReverseV2", "i32[1] = [1]"},
    {"f32[2,4,4,4]", "BroadcastTo", "i32[4] = [2, 4, 4, 4]"},
    {"f32[1,8,4,4]", "Tile", "i32[4] = [1, 2, 1, 1]"},
    {"f32[1,4,4,3]", "Gather{axis=3}", "i32[3] = [2, 0, 2]"},
    {"f32[2,4,4]", "GatherND", "i32[2,2] = [0, 3, 0, 1]"},
    {"f32[1,4,4]", "Mean", "i32[1] = [3]"},
    {"f32[1,4,4]", "Sum", "i32[1] = [3]"},
    {"f32[1,4,4]", "ReduceMax", "i32[1] = [3]"},
    {"f32[1,4,4]", "ReduceMin", "i32[1] = [3]"},
    {"f32[1,6,5,4]", "Pad", "i32[4,2] = [0, 0, 1, 1, 0, 1, 0, 0]"},
    {"f32[1,6,5,4]", "MirrorPad{mode=REFLECT}", "i32[4,2] = [0, 0, 1, 1, 0, 1, 0, 0]"},
    {"f32[1,8,8,4]", "ResizeBilinear", "i32[2] = [8, 8]"},
    {"f32[1,8,8,4]", "ResizeNearestNeighbor", "i32[2] = [8, 8]"},
    {"f32[1,2,3,4]", "Slice", "i32[4] = [0, 1, 0, 0]", "i32[4] = [1, 2, 3, 4]"},
    {"f32[1,2,4,4]", "StridedSlice", "i32[4] = [0, 0, 0, 0]", "i32[4] = [1, 4, 4, 4]", "i32[4] = [1, 2, 1, 1]"},
    {"f32[4,2,2,4]", "SpaceToBatchND", "i32[2] = [2, 2]", "i32[2,2] = [0, 0, 0, 0]"},
    {"f32[1,4,4,4]", "BatchToSpaceND", "i32[2] = [1, 1]", "i32[2,2] = [0, 0, 0, 0]"},
    {"i32[1,4,4]", "ArgMax{output_type=INT32}", "i32[] = [3]"},
    {"i32[1,4,4]", "ArgMin{output_type=INT32}", "i32[] = [3]"},
    {"bool[1,4,4,4]", "Less", "f32[] = [0.25]"},
    {"bool[1,4,4,4]", "LessEqual", "f32[] = [0.25]"},
    {"bool[1,4,4,4]", "Greater", "f32[] = [0.25]"},
    {"bool[1,4,4,4]", "GreaterEqual", "f32[] = [0.25]"},
};

/// Fills in each `f32[...] = random`. The channels differ in size, which shows a runtime that heeds only one scale.
std::string withRandomConstants(QString text) {
  static const QRegularExpression kPlace(R"(f32\[([\d,]+)\] = random)");
  for (auto match = kPlace.match(text); match.hasMatch(); match = kPlace.match(text)) {
    Shape shape;
    for (const QString& extent : match.captured(1).split(',')) shape.push_back(extent.toInt());
    const auto scaleAt = [&](std::int64_t i) {
      return 0.1 * (1 + (shape[0] > 1 ? i * shape[0] / elementCount(shape) : i % shape.back()) % 3);
    };
    text.replace(match.capturedStart(), match.capturedLength(),
                 QString::fromStdString(test::randomConstant(shape, 1, scaleAt)));
  }
  return text.toStdString();
}

std::vector<std::pair<std::string, std::string>> allCases() {
  std::vector<std::pair<std::string, std::string>> cases;
  const QString file = QString::fromStdString(
      "\n" + std::string(readFile(test::sourcePath("tests/data/quantized-operators.cases")).text()));
  for (const QString& one : file.split("\n== ").mid(1))
    cases.emplace_back(one.section('\n', 0, 0).toStdString(), withRandomConstants(one.section('\n', 1)));
  for (const std::vector<std::string>& row : kOfOneInput) {
    std::string text = "input %x: f32[1,4,4,4]\n";
    std::string operands = "%x";
    for (std::size_t i = 2; i < row.size(); ++i) {
      text += fmt::format("object %c{}: {}\n", i, row[i]);
      operands += fmt::format(", %c{}", i);
    }
    cases.emplace_back(row[1] + " to " + row[0],
                       text + fmt::format("%y: {} = {}({})\noutput %y\n", row[0], row[1], operands));
  }
  return cases;
}

/// What rounding to that precision must leave, with room for ranges that 16 inputs do not show in full.
double leastSqnrFor(Precision precision, const Model& model) {
  const Module& module = model.modules().front();
  if (!isFloat(module[module.outputs().front()].type)) return 12;
  return precision == Precision::Int4 ? 15 : precision == Precision::Float16 ? 60 : 24;
}

struct Trial {
  std::string title;
  std::shared_ptr<Workshop> workshop;
  Candidate candidate;
  double leastSqnr;
};

/// Those in which some operator has the precision.
std::vector<Trial> trialsFor(KernelSet target) {
  std::vector<Trial> trials;
  for (const auto& [title, text] : allCases()) {
    const Model model = test::parseSound(text);
    std::shared_ptr<Workshop> workshop;
    const std::string fault = test::errorOf([&] {
      workshop = std::make_shared<Workshop>(test::workshopFor(model, test::uniformRecipe(Precision::Int8, target)));
    });
    if (fault.find("could be quantised") != std::string::npos) continue;
    require(fault.empty(), "{}: {}", title, fault);
    for (const Precision precision : std::span(passes::quantize::kPrecisions).subspan(1)) {
      if (std::ranges::count(workshop->choices().uniform(precision), precision) == 0) continue;
      trials.push_back({fmt::format("{} in {}", title, nameOf(precision)), workshop,
                        workshop->make(test::uniformRecipe(precision, target), {}), leastSqnrFor(precision, model)});
    }
  }
  return trials;
}

}  // namespace

class QuantizedOperatorsTest : public QObject {
  Q_OBJECT

private slots:
  void initTestCase() {
    for (const auto& [name, value] : test::targetsEnvironment()) qputenv(name.c_str(), value.c_str());
  }

  void stayCloseAndBreakNoRule_data() {
    QTest::addColumn<QString>("name");
    for (const char* name : {"litert", "micro", "onert"}) QTest::addRow("%s", name) << name;
  }
  void stayCloseAndBreakNoRule() {
    try {
      QFETCH(QString, name);
      const Target target = targetNamed(name.toStdString());
      const std::vector<Trial> trials = trialsFor(kernelSetOf(target));
      QVERIFY(trials.size() > 10);
      std::string faults;
      for (const auto& [title, workshop, candidate, leastSqnr] : trials) {
        if (candidate.sqnr < leastSqnr) faults += fmt::format("{}: {:.1f} dB\n", title, candidate.sqnr);
        for (const Diagnostic& diagnostic : verify(candidate.model)) faults += title + ": " + diagnostic.message + "\n";
        const Module& module = candidate.model.modules().front();
        const bool isCarriedOut = std::ranges::any_of(module.program(), [&](InstrId instr) {
          return passes::quantize::precisionOf(module, *matchOperation(module, instr)) ==
                 candidate.recipe.rules[0].precision;
        });
        if (!isCarriedOut) faults += title + ": no operator has that precision\n";
      }
      if (test::hasTargets()) faults += faultsOn(target, trials);
      VERIFY_EMPTY(faults);
    } catch (const std::exception& error) {
      QFAIL(error.what());
    }
  }

private:
  static RunnerJob jobFor(const Model& model, const Workshop& workshop, const Target& target) {
    RunnerJob job{shippedForm(model, target)};
    for (std::size_t index = 0; index < workshop.dataset().heldBack.size(); ++index)
      job.calls.push_back({ModuleId{0}, workshop.heldBackInput(model, index), true});
    return job;
  }

  /// A runtime that lacks an operator that stays float, or gets it wrong, is not the quantiser's fault.
  static std::string faultsOn(const Target& target, const std::vector<Trial>& trials) {
    std::vector<RunnerJob> jobs;
    for (const Trial& trial : trials) {
      jobs.push_back(jobFor(trial.candidate.model, *trial.workshop, target));
      jobs.push_back(jobFor(trial.workshop->source(), *trial.workshop, target));
    }
    const std::vector<RunnerReply> replies = askRunner(target, jobs).replies;
    std::string faults;
    for (std::size_t i = 0; i < trials.size(); ++i) {
      const auto sqnrOf = [&](const RunnerReply& reply) {
        return reply.end == RunnerReply::End::Done ? lowestSqnrOf(trials[i].workshop->judge(reply.outputs)) : -INFINITY;
      };
      const bool isExcused = hasFloatOperator(trials[i]) && sqnrOf(replies[2 * i + 1]) < 60;
      if (sqnrOf(replies[2 * i]) < trials[i].leastSqnr && !isExcused) {
        faults += fmt::format("{}: {:.1f} dB on {} {}\n", trials[i].title, sqnrOf(replies[2 * i]), target.name,
                              replies[2 * i].failure);
      }
    }
    return faults;
  }

  static bool hasFloatOperator(const Trial& trial) {
    const Module& module = trial.candidate.model.modules().front();
    return std::ranges::any_of(module.program(), [&](InstrId instr) {
      return passes::quantize::computesFloats(module, *matchOperation(module, instr));
    });
  }
};

QTEST_GUILESS_MAIN(QuantizedOperatorsTest)
#include "QuantizedOperatorsTest.moc"
