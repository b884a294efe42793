// Spoils the calls of the sweep at random. Every operator must then give a result or an Error, and never crash, and
// `cpu` must give the same integers as `reference`.
// The environment variable PASSLENS_FUZZ_TRIALS asks for more trials, which pays with a sanitizer.
#include <QDir>
#include <QTest>
#include <map>
#include <random>

#include "core/formats/ModelFile.h"
#include "core/ir/Operation.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/Evaluate.h"
#include "runtime/RandomTensor.h"
#include "runtime/agreement/Tolerance.h"
#include "runtime/backends/reference/KernelTable.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/RandomCalls.h"
#include "tests/support/SweepCases.h"

using namespace passlens;

namespace {

constexpr std::int64_t kMostElements = 20000;

std::map<OpKind, std::vector<OpCall>> sweepCalls() {
  std::map<OpKind, std::vector<OpCall>> calls;
  for (const QFileInfo& file : QDir(test::sourcePath("tests/data/sweep").c_str()).entryInfoList({"*.zip"})) {
    for (const auto& [name, sweepCase] : test::readCases(file.filePath().toStdString())) {
      const Model model = readModel(sweepCase.model);
      for (const Module& module : model.modules()) {
        for (const InstrId instr : module.program()) {
          const OpCall call = callOf(module, matchOperation(module, instr).value());
          if (runtime::reference::referenceKernels().has(call.kind)) calls[call.kind].push_back(call);
        }
      }
    }
  }
  return calls;
}

class Spoiler {
public:
  explicit Spoiler(OpKind seed) : random_(static_cast<unsigned>(seed)) {}

  template <class List>
  auto& anyOf(List& list) {
    return list[random_() % std::size(list)];
  }

  /// Also gives every input bytes that suit its spec, in memory of exactly their size.
  OpCall spoil(OpCall call) {
    memory_.clear();
    for (int changes = random_() % 3; changes > 0; --changes) change(call);
    for (TensorRef& input : call.inputs) {
      if (input) supply(input);
    }
    return call;
  }

private:
  std::int64_t extent() { return random_() % 6; }

  std::int64_t number() {
    static constexpr std::int64_t kExtremes[] = {INT32_MIN, INT32_MAX, INT32_MAX / 2, 65536, -65536, 33};
    return random_() % 5 == 0 ? anyOf(kExtremes) : static_cast<std::int64_t>(random_() % 11) - 4;
  }

  void change(OpCall& call) {
    std::vector<TensorRef>& side = call.outputs.empty() || random_() % 6 != 0 ? call.inputs : call.outputs;
    if (side.empty()) return;
    TensorRef& tensor = anyOf(side);
    switch (random_() % 8) {
      case 0:
        return changeList(tensor.shape, extent());
      case 1:
        // The same change to all operands gets past more checks.
        if (!tensor.shape.empty()) replaceEverywhere(call, std::int64_t{anyOf(tensor.shape)}, extent());
        return;
      case 2:
        tensor.type = elementTypeWithCode(random_() % 23).value();
        tensor.hasBytes = false;
        tensor.sparsity = nullptr;
        return;
      case 3:
        if (random_() % 2 == 0) return side.resize(side.size() + (random_() % 2 == 0 ? 1 : -1), TensorRef(tensor));
        tensor = {};
        return;
      case 4:
        tensor.quantization = std::make_shared<Quantization>(Quantization{{0.25F * number()}, {number()}});
        return;
      case 5:
        return changeValue(tensor);
      default:
        return changeAttribute(call.attributes);
    }
  }

  static void replaceEverywhere(OpCall& call, std::int64_t from, std::int64_t to) {
    for (TensorRef& input : call.inputs) std::ranges::replace(input.shape, from, to);
  }

  void changeList(std::vector<std::int64_t>& list, std::int64_t value) {
    if (list.empty() || random_() % 4 == 0) return list.push_back(value);
    if (random_() % 3 == 0) return list.pop_back();
    anyOf(list) = value;
  }

  void changeValue(TensorRef& tensor) {
    if (!tensor || !isNumeric(tensor.type) || tensor.sparsity) return;
    supply(tensor);
    if (tensor.count() == 0) return;
    static constexpr double kExtremes[] = {NAN, INFINITY, -INFINITY};
    const double value = random_() % 8 == 0 ? anyOf(kExtremes) : number();
    storeValue(tensor.type, tensor.bytes.data(), random_() % tensor.count(), value);
  }

  void changeAttribute(Attributes& attributes) {
    const std::span<const Attribute> all = attributes.all();
    if (all.empty()) return;
    auto [name, value] = anyOf(all);
    if (auto* flag = std::get_if<bool>(&value)) *flag = !*flag;
    if (auto* integer = std::get_if<std::int64_t>(&value)) *integer = number();
    if (auto* real = std::get_if<float>(&value)) *real = 0.25F * number();
    if (auto* list = std::get_if<std::vector<std::int64_t>>(&value)) changeList(*list, number());
    if (auto* symbol = std::get_if<Symbol>(&value)) symbol->name = random_() % 2 == 0 ? "VALID" : "SAME";
    if (auto* bytes = std::get_if<Bytes>(&value); bytes && !bytes->empty()) {
      std::string text(bytes->text());
      anyOf(text) = static_cast<char>(extent());
      *bytes = Bytes::copyOf(text);
    }
    attributes = attributes.with(name, value);
  }

  void supply(TensorRef& tensor) {
    std::ranges::replace(tensor.shape, kDynamic, 2);
    tensor.ranked = true;
    require(tensor.count() <= kMostElements, "too large to try");
    const bool fits =
        tensor.hasBytes && (tensor.sparsity || byteSize(tensor.type, tensor.count()) == tensor.bytes.size());
    const Bytes content = fits ? Bytes::copyOf(tensor.bytes) : runtime::randomTensor(tensor, random_()).data;
    tensor.bytes = memory_.emplace_back(content.data(), content.data() + content.size());
    tensor.hasBytes = true;
    tensor.constant = false;
  }

  std::mt19937 random_;
  std::vector<std::vector<std::byte>> memory_;
};

/// A valid call may still ask for more work than a test can wait for.
bool isQuick(const OpCall& call) {
  const auto isLarge = [](std::int64_t value) { return value > kMostElements; };
  if (call.kind == OpKind::ReduceWindow && std::ranges::any_of(call.input(2).integers(), isLarge)) return false;
  return std::ranges::none_of(inferShapes(call).value_or(std::vector<Shape>()), isLarge, elementCount);
}

/// Tuned kernels need slack after their inputs, and some of them constants, which are those of the unspoilt `example`.
OpCall forTuning(OpCall call, const OpCall& example) {
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    TensorRef& input = call.inputs[slot];
    input.owner = Bytes::copyOf(input.bytes);
    input.bytes = {const_cast<std::byte*>(input.owner.data()), input.owner.size()};
    input.constant = input && example.input(slot).constant;
  }
  return call;
}

/// Empty unless both back ends compute integers from integers, and differ.
std::string findDisagreement(const OpCall& call, runtime::Backend& backend, const std::vector<Tensor>& wanted) {
  const auto isExact = [](const TensorRef& tensor) { return !tensor || isInteger(tensor.type); };
  const std::vector<Tensor> found = runtime::evaluate(call, backend);
  if (found.empty() || !std::ranges::all_of(call.inputs, isExact) || !isExact(call.output())) return {};
  const std::optional<std::string> mismatch = runtime::findMismatch(found[0], wanted[0]);
  return mismatch ? test::calls::callText(call) + ": " + *mismatch : "";
}

}  // namespace

class SpoiltCallsTest : public QObject {
  Q_OBJECT

private slots:
  void spoiltCallsNeverCrash() {
    const int trials = std::max(400, qEnvironmentVariableIntValue("PASSLENS_FUZZ_TRIALS"));
    const auto backend = runtime::makeBackend(test::kReference);
    const auto cpu = runtime::makeBackend(test::kCpu);
    const auto calls = sweepCalls();
    QVERIFY(calls.size() > 150);
    int results = 0;
    int errors = 0;
    for (const auto& [kind, examples] : calls) {
      Spoiler spoiler(kind);
      for (int trial = 0; trial < trials; ++trial) {
        try {
          const OpCall& example = spoiler.anyOf(examples);
          const OpCall call = spoiler.spoil(example);
          if (!isQuick(call)) continue;
          const OpCall copy = forTuning(call, example);
          const std::vector<Tensor> outputs = runtime::evaluate(call, *backend);
          for (const Tensor& output : outputs) {
            QVERIFY2(byteSize(output.type, output.count()).value_or(output.data.size()) == output.data.size(),
                     signatureText(call).c_str());
          }
          ++results;
          VERIFY_EMPTY(findDisagreement(copy, *cpu, outputs));
        } catch (const Error&) {
          ++errors;
        }
      }
    }
    qInfo("%zu operators gave %d results and %d errors", calls.size(), results, errors);
    QVERIFY(results > errors / 4 && errors > results / 4);
  }
};

QTEST_APPLESS_MAIN(SpoiltCallsTest)
#include "SpoiltCallsTest.moc"
