// Every tuned kernel against the reference kernel, on seeded random calls, in each instruction set of this machine.
#include <QScopeGuard>
#include <QTest>
#include <cmath>
#include <thread>

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/support/Error.h"
#include "runtime/Evaluate.h"
#include "runtime/agreement/Tolerance.h"
#include "runtime/backends/cpu/CpuBackend.h"
#include "runtime/backends/cpu/InstructionSets.h"
#include "runtime/backends/cpu/ThreadPool.h"
#include "runtime/executor/Executor.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/RandomCalls.h"

using namespace passlens;
using namespace passlens::runtime;
using namespace passlens::test::calls;

namespace {

std::vector<Attribute> sliding(Integer stride) {
  return {{"padding", Symbol{"SAME"}}, {"stride_h", stride}, {"stride_w", stride}};
}

OpCall winogradConvolution(Dice& dice) {
  const Shape image{dice.between(1, 2), dice.between(20, 28), dice.between(20, 28), dice.between(32, 60)};
  const Integer channels = dice.between(32, 70);
  return callOf(
      OpKind::Conv2D,
      {dice.data(Float32, image), dice.data(Float32, {channels, 3, 3, image[3]}, true),
       dice.data(Float32, {channels}, true)},
      dice.result(Float32),
      {{"padding", Symbol{dice.among({"SAME", "VALID"})}}, {"stride_h", Integer{1}}, {"stride_w", Integer{1}}},
      dice.among({Activation::None, Activation::ReLU}));
}

TensorRef blockwiseWeights(Dice& dice, ElementType type, Integer channels) {
  const Integer size = dice.among({8, 24, 32, 32, 64, 512});
  const Integer blocks = dice.between(1, 5);
  TensorRef weights = dice.data(type, {channels, blocks * size}, true);
  weights.quantization = std::make_shared<Quantization>(Quantization{.blocks = BlockQuantization{}});
  weights.blocks = std::make_shared<BlockScales>(BlockScales{
      dice.data(dice.among({Float16, Float32}), {channels, blocks}).toTensor(), {}, static_cast<std::int32_t>(size)});
  return weights;
}

OpCall blockwiseProduct(Dice& dice) {
  const Integer channels = dice.channels();
  const TensorRef weights = blockwiseWeights(dice, Int4, channels);
  const Integer rows = dice.among({1, 1, 2, 3, 6, 9, 17, 200});
  // The reference rounds each term of a long sum, which adds up to too much for a result that is clamped to 1.
  const Activation activation = weights.dim(1) > 320 ? Activation::ReLU : dice.activation();
  return callOf(OpKind::FullyConnected,
                {dice.data(Float32, {rows, weights.dim(1)}), weights, dice.bias(Float32, channels)},
                dice.result(Float32), {}, activation);
}

/// Constant weights of another type, with the shape and scales of some int8 ones.
TensorRef retyped(Dice& dice, const TensorRef& weights, ElementType type) {
  TensorRef tensor = dice.data(type, weights.shape, true);
  tensor.quantization = weights.quantization;
  return tensor;
}

OpCall embeddingLookup(Dice& dice) {
  const Integer rows = dice.between(1, 9);
  TensorRef table = dice.weights(dice.among({Float32, Int8, Int8}), {rows, 2 * dice.channels()}, 0);
  if (table.isQuantized() && dice.oneIn(2)) table = retyped(dice, table, Int4);
  if (dice.oneIn(3)) table = blockwiseWeights(dice, dice.among({Int4, Int8}), rows);
  std::vector<Integer> ids(dice.between(1, 12));
  std::ranges::generate(ids, [&] { return dice.between(0, rows - 1); });
  OpCall call = callOf(OpKind::EmbeddingLookup, {Dice::integers(ids), table}, dice.result(Float32));
  call.inputs[0].constant = dice.oneIn(5);
  return call;
}

OpCall hybridBatchProduct(Dice& dice) {
  OpCall call = batchMatMul(dice);
  while (call.output().type != Float32) call = batchMatMul(dice);
  const int columnAxis = call.input(1).rank() - (call.attributes.flag("adj_y") ? 2 : 1);
  call.inputs[1] = dice.weights(Int8, call.input(1).shape, columnAxis);
  call.attributes = call.attributes.with("asymmetric_quantize_inputs", dice.oneIn(2));
  return call;
}

OpCall lstm(Dice& dice) {
  const ElementType type = dice.among({Float32, Int8});
  const Integer batches = dice.between(1, 3);
  const Integer depth = dice.channels();
  const Integer cells = dice.between(1, 40);
  const bool timeMajor = dice.oneIn(2);
  Shape sequence{dice.between(1, 4), depth};
  sequence.insert(sequence.begin() + timeMajor, batches);
  const auto symmetric = [&](TensorRef tensor, float scale) {
    if (type == Int8) tensor.quantization = std::make_shared<Quantization>(Quantization{{scale}, {0}});
    return tensor;
  };

  std::vector<TensorRef> inputs(24);
  inputs[0] = dice.data(type, sequence);
  for (int gate = 0; gate < 4; ++gate) {
    inputs[1 + gate] = symmetric(dice.data(type, {cells, depth}, true), dice.scale(0.002F));
    inputs[5 + gate] = symmetric(dice.data(type, {cells, cells}, true), dice.scale(0.002F));
    while (!inputs[12 + gate]) inputs[12 + gate] = dice.bias(type, cells);
  }
  TensorRef& hidden = inputs[18] = dice.data(type, {batches, cells});
  TensorRef& cell = inputs[19] =
      symmetric(dice.data(type == Int8 ? Int16 : type, {batches, cells}), dice.among({0x1p-11F, 0x1p-15F}));
  hidden.constant = cell.constant = false;
  OpCall call = callOf(OpKind::UnidirectionalSequenceLSTM, inputs, like(hidden),
                       {{"fused_activation_function", Symbol{"TANH"}},
                        {"time_major", timeMajor},
                        {"cell_clip", dice.among({0.0F, 0.5F, 10.0F})}});
  call.intermediates.resize(5, like(hidden));
  return call;
}

/// The tensor as int16 over the same range, with values that are random or all at one end of it.
TensorRef widened(Dice& dice, const TensorRef& tensor, bool isCentred) {
  const Integer zeroPoint = isCentred || !dice.oneIn(5) ? 0 : dice.between(INT16_MIN, INT16_MAX);
  const auto quantization = std::make_shared<Quantization>(Quantization{{tensor.scale() / 256}, {zeroPoint}});
  if (!tensor.hasBytes) return {{Int16, {}, quantization}, true};
  std::vector<std::int16_t> values(tensor.count(), dice.among({INT16_MIN, INT16_MAX}));
  if (!dice.oneIn(6)) std::ranges::generate(values, [&] { return dice.between(INT16_MIN, INT16_MAX); });
  TensorRef wide = TensorRef::constantOf(makeTensor(Int16, tensor.shape, values));
  wide.quantization = quantization;
  wide.constant = tensor.constant;
  return wide;
}

/// Draws until the result is of bytes.
OpCall callOnBytes(Dice& dice, Draw& draw) {
  OpCall call = draw(dice);
  while (bitsOf(call.output().type) != 8) call = draw(dice);
  return call;
}

/// The same calls with int16 in place of all bytes.
std::function<OpCall(Dice&)> withWords(Draw& draw) {
  return [&draw](Dice& dice) {
    OpCall call = callOnBytes(dice, draw);
    for (std::vector<TensorRef>* tensors : {&call.inputs, &call.outputs}) {
      for (TensorRef& tensor : *tensors) {
        if (tensor.isQuantized()) tensor = widened(dice, tensor, false);
      }
    }
    return call;
  };
}

/// The same products with int16 activations, at times int16 weights, and either width of bias.
std::function<OpCall(Dice&)> withWordActivations(Draw& draw) {
  return [&draw](Dice& dice) {
    OpCall call = callOnBytes(dice, draw);
    const std::size_t first = call.kind == OpKind::TransposeConv ? 2 : 0;
    call.inputs[first] = widened(dice, call.input(first), true);
    call.outputs[0] = widened(dice, call.output(), false);
    if (dice.oneIn(call.kind == OpKind::BatchMatMul ? 2 : 8)) call.inputs[1] = widened(dice, call.input(1), true);
    if (const std::size_t slot = first == 0 ? 2 : 3; call.input(slot) && !dice.oneIn(3)) {
      std::vector<Integer> values = call.input(slot).integers();
      for (Integer& value : values) value *= 256;
      call.inputs[slot] = TensorRef::constantOf(makeTensor(Int64, call.input(slot).shape, values));
    }
    return call;
  };
}

OpCall productWithInt4Weights(Dice& dice) {
  Draw& draw = *dice.among<Draw*>(
      {convolution, depthwiseConvolution, transposedConvolution, fullyConnected, hybridBatchProduct});
  const bool hasWords = &draw != hybridBatchProduct && dice.oneIn(3);
  OpCall call;
  while (call.input(1).type != Int8) call = hasWords ? withWordActivations(draw)(dice) : draw(dice);
  call.inputs[1] = retyped(dice, call.input(1), Int4);
  return call;
}

OpCall byteDifferenceOrExtreme(Dice& dice) {
  const OpCall call = callOnBytes(dice, binary);
  return callOf(dice.among({OpKind::SquaredDifference, OpKind::SquaredDifference, OpKind::Minimum}), call.inputs,
                call.output());
}

/// Gives a kernel dirty memory, as an arena does, and checks that it leaves alone what lies after that.
class Fenced final : public Kernel {
public:
  explicit Fenced(std::unique_ptr<Kernel> kernel) : kernel_(std::move(kernel)) {}

  void run(const OpCall& call, RunContext& context) override {
    constexpr std::byte kDirt{0xFF};
    const auto fenceOf = [](std::span<std::byte> bytes) {
      return std::span(bytes.data() + bytes.size(), Buffer::kSlack);
    };
    const std::array written{call.output().bytes, context.scratch()};
    for (const std::span<std::byte> bytes : written) std::fill_n(bytes.data(), bytes.size() + Buffer::kSlack, kDirt);
    kernel_->run(call, context);
    for (const std::span<std::byte> bytes : written) {
      require(std::ranges::count(fenceOf(bytes), kDirt) == Buffer::kSlack, "{} wrote past the end", description());
    }
  }
  std::size_t scratchBytes() const override { return kernel_->scratchBytes(); }
  std::string description() const override { return kernel_->description(); }

private:
  std::unique_ptr<Kernel> kernel_;
};

/// Notes what the kernel that it prepared last does.
class Witness final : public Backend {
public:
  Witness(const cpu::Microkernels& set, int threads) : backend_(cpu::makeCpuBackend({threads}, set)) {}

  std::optional<std::string> decline(const OpCall& call) const override { return backend_->decline(call); }
  std::unique_ptr<Kernel> prepare(const OpCall& call) override {
    std::unique_ptr<Kernel> kernel = backend_->prepare(call);
    description_ = kernel->description();
    return std::make_unique<Fenced>(std::move(kernel));
  }
  std::unique_ptr<CompiledPhase> compile(const Phase& phase) override { return backend_->compile(phase); }
  const std::string& description() const { return description_; }

private:
  std::unique_ptr<Backend> backend_;
  std::string description_;
};

/// A copy that cannot be read beyond, like a constant at the end of a mapped file.
Bytes beforeAGap(std::span<const std::byte> bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t room = alignUp(bytes.size(), page);
  void* pages = mmap(nullptr, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(pages != MAP_FAILED, "there is no memory for a constant");
  std::byte* gap = static_cast<std::byte*>(pages) + room;
  require(mprotect(gap, page, PROT_NONE) == 0, "the gap cannot be protected");
  std::ranges::copy_backward(bytes, gap);
  return {{gap - bytes.size(), [=](const std::byte*) { munmap(pages, room + page); }}, bytes.size()};
}

/// Runs the call on copies of what is not constant, since it may update its variables.
Tensor resultOf(OpCall call, Backend& backend) {
  for (TensorRef& input : call.inputs) {
    if (!input || input.constant) continue;
    input = TensorRef::constantOf(input.toTensor());
    input.constant = false;
  }
  return evaluate(call, backend).front();
}

/// Most of the calls must get a kernel with `expected` in its description, or the comparison would prove nothing. Only
/// tuned kernels have a comma there, before their instruction set. PASSLENS_TEST_EFFORT multiplies the calls.
void compareWithReference(const std::function<OpCall(Dice&)>& draw, int calls, std::string_view expected = ", ") {
  const std::unique_ptr<Backend> reference = makeBackend(test::kReference);
  std::vector<Witness> backends;
  for (const cpu::Microkernels& set : cpu::instructionSets()) {
    for (const int threads : {1, 3}) backends.emplace_back(set, threads);
  }
  calls *= std::max(1, qEnvironmentVariableIntValue("PASSLENS_TEST_EFFORT"));
  std::size_t tuned = 0;
  for (int seed = 0; seed < calls; ++seed) {
    Dice dice(seed);
    OpCall call = draw(dice);
    for (TensorRef& input : call.inputs) {
      if (!input.constant) continue;
      input.owner = beforeAGap(input.bytes);
      input.bytes = {const_cast<std::byte*>(input.owner.data()), input.owner.size()};
    }
    try {
      const Tensor wanted = resultOf(call, *reference);
      for (Witness& backend : backends) {
        if (const auto mismatch = findMismatch(resultOf(call, backend), wanted))
          invalid("{}: {}", backend.description(), *mismatch);
        tuned += backend.description().find(expected) != std::string::npos;
      }
    } catch (const Error& error) {
      QFAIL(fmt::format("seed {}, {}: {}", seed, callText(call), error.what()).c_str());
    }
  }
  QVERIFY2(tuned >= 0.7 * calls * backends.size(), fmt::format("only {} runs were tuned", tuned).c_str());
}

}  // namespace

class CpuBackendTest : public QObject {
  Q_OBJECT

private slots:
  void convolutions() { compareWithReference(convolution, 250); }
  void winogradConvolutions() { compareWithReference(winogradConvolution, 12, "Winograd"); }
  void depthwiseConvolutions() { compareWithReference(depthwiseConvolution, 300); }
  void transposedConvolutions() { compareWithReference(transposedConvolution, 150); }
  void fullyConnectedProducts() { compareWithReference(fullyConnected, 200); }
  void blockwiseProducts() { compareWithReference(blockwiseProduct, 100, "blockwise"); }
  void batchProducts() { compareWithReference(batchMatMul, 150); }
  void hybridBatchProducts() { compareWithReference(hybridBatchProduct, 100, "hybrid"); }
  void productsWithInt4Weights() { compareWithReference(productWithInt4Weights, 200); }
  void embeddingLookups() { compareWithReference(embeddingLookup, 150); }
  void byteDifferencesAndExtremes() { compareWithReference(byteDifferenceOrExtreme, 200); }
  void lstms() { compareWithReference(lstm, 100); }
  void pools() { compareWithReference(pool, 200); }
  void resizes() { compareWithReference(resize, 150); }
  void gatesOfManyShortRows() {
    compareWithReference(
        [](Dice& dice) {
          const auto channels = dice.among({8, 12, 24, 32, 40, 96});
          std::vector operands{dice.data(Int8, {2, dice.between(30, 90), channels}), dice.data(Int8, {2, 1, channels})};
          if (dice.oneIn(2)) std::swap(operands[0], operands[1]);
          return callOf(dice.among({OpKind::Mul, OpKind::Sub}), operands, dice.result(Int8, 0.04F));
        },
        60);
  }
  void binaryFunctions() { compareWithReference(binary, 600); }
  void unaryFunctions() { compareWithReference(unary, 400); }
  void conversions() { compareWithReference(conversion, 150); }
  void reductions() { compareWithReference(reduction, 300); }
  void softmaxes() { compareWithReference(softmax, 100); }
  void movements() { compareWithReference(movement, 400); }

  void int16Convolutions() { compareWithReference(withWordActivations(convolution), 150); }
  void int16DepthwiseConvolutions() { compareWithReference(withWordActivations(depthwiseConvolution), 200); }
  void int16TransposedConvolutions() { compareWithReference(withWordActivations(transposedConvolution), 60); }
  void int16FullyConnectedProducts() { compareWithReference(withWordActivations(fullyConnected), 150); }
  void int16BatchProducts() { compareWithReference(withWordActivations(batchMatMul), 100); }
  void int16Pools() { compareWithReference(withWords(pool), 150); }
  void int16BinaryFunctions() { compareWithReference(withWords(binary), 400); }
  void int16DifferencesAndExtremes() { compareWithReference(withWords(byteDifferenceOrExtreme), 150); }
  void int16UnaryFunctions() { compareWithReference(withWords(unary), 40); }
  void int16Reductions() { compareWithReference(withWords(reduction), 200); }

  void byteSoftmaxes() {
    const auto draw = [](Dice& dice) {
      const Shape shape = dice.oneIn(6) ? Shape{2, dice.among({600, 2100, 9000})} : dice.shape(1);
      const TensorRef scores = dice.data(dice.among({Int8, UInt8}), shape);
      return callOf(OpKind::Softmax, {scores}, dice.result(dice.among({Int8, UInt8})),
                    {{"beta", dice.among({1.0F, 0.01F, 9.0F})}});
    };
    compareWithReference(draw, 200);
  }

  void anEmbeddingLookupRefusesAnIndexBeyondItsTable() {
    Dice dice(0);
    const OpCall call =
        callOf(OpKind::EmbeddingLookup, {Dice::integers({3}), dice.weights(Int8, {3, 8}, 0)}, dice.result(Float32));
    QVERIFY_THROWS_EXCEPTION(InvalidInput, evaluate(call, *cpu::makeCpuBackend({})));
  }

  void int16Softmaxes() {
    const auto draw = [](Dice& dice) {
      const TensorRef scores = widened(dice, dice.data(Int8, dice.shape(1)), true);
      return callOf(OpKind::Softmax, {scores}, like(scores), {{"beta", dice.among({1.0F, 0.3F, 9.0F})}});
    };
    compareWithReference(draw, 60);
  }

  void int16Conversions() {
    const auto draw = [](Dice& dice) {
      OpCall call = conversion(dice);
      if (call.kind == OpKind::Cast) call.kind = OpKind::Dequantize;
      const bool widensInput = call.input(0).isQuantized() && (!call.output().isQuantized() || !dice.oneIn(3));
      if (widensInput) call.inputs[0] = widened(dice, call.input(0), false);
      if (call.output().isQuantized() && (!widensInput || dice.oneIn(2)))
        call.outputs[0] = widened(dice, call.output(), false);
      return call;
    };
    compareWithReference(draw, 200);
  }

  void theGreatestInt16SumsDoNotOverflow() {
    const auto draw = [](Dice& dice) {
      const Integer depth = dice.among({255, 256, 257, 512, 513, 3000});
      const auto filled = [&](ElementType type, Integer rows, auto value, Integer zeroPoint) {
        Tensor tensor = makeTensor(type, {rows, depth}, std::vector(rows * depth, value));
        tensor.quantization = std::make_shared<Quantization>(Quantization{{1.0F}, {zeroPoint}});
        return TensorRef::constantOf(tensor);
      };
      const bool hasBytes = dice.oneIn(2);
      const TensorRef weights = hasBytes ? filled(Int8, 3, std::int8_t{INT8_MIN}, dice.among({0, INT8_MAX}))
                                         : filled(Int16, 3, dice.among<std::int16_t>({INT16_MIN, INT16_MAX}), 0);
      TensorRef result = like(filled(Int16, 1, std::int16_t{}, 0));
      const auto scale = static_cast<float>(depth * (hasBytes ? 300 : 40000));
      result.quantization = std::make_shared<Quantization>(Quantization{{scale}, {0}});
      return callOf(OpKind::FullyConnected, {filled(Int16, 9, std::int16_t{INT16_MIN}, 0), weights}, result);
    };
    compareWithReference(draw, 40);
  }

  void aBiasOfAnyShapeIsARow() {
    const auto draw = [](Dice& dice) {
      const ElementType type = dice.oneIn(8) ? Int8 : Float32;
      const Integer channels = dice.between(1, 3);
      return callOf(OpKind::BiasAdd, {dice.data(type, {50, channels}), dice.data(type, {channels, 1}, true)},
                    dice.result(type));
    };
    compareWithReference(draw, 100);
  }

  void theMaximumOfMaskedScoresIsFinite() {
    const auto draw = [](Dice& dice) {
      const TensorRef scores = TensorRef::constantOf(makeTensor(Float32, {3, 3}, std::vector(9, -INFINITY)));
      return callOf(OpKind::ReduceMax, {scores, Dice::integers({dice.between(0, 1)})}, like(scores));
    };
    compareWithReference(draw, 6);
  }

  void aFailedRunLeavesNoKernelForOtherShapes() {
    Executor executor(test::parsePhased(R"(
      input %x: f32[1,1,?,1]
      input %size: i32[2]
      %y: f32[1,?,?,1] = ResizeNearestNeighbor(%x, %size) backend(cpu)
      output %y)"),
                      {0});
    const auto resize = [&](const std::vector<float>& row, int width) {
      executor.setInputs(std::array{makeTensor(Float32, {1, 1, std::ssize(row), 1}, row),
                                    makeTensor(Int32, {2}, std::vector{1, width})});
      executor.run();
    };
    resize({1, 2, 3, 4}, 2);
    QVERIFY_THROWS_EXCEPTION(InvalidInput, resize({5, 6}, -1));
    resize({5, 6}, 2);
    QCOMPARE(executor.outputs()[0]->as<float>()[1], 6.0F);
  }

  void aVastDepthwiseRowIsTakenInParts() {
    const auto draw = [](Dice& dice) {
      return callOf(OpKind::DepthwiseConv2D,
                    {dice.data(Float32, {1, 1, 1400, 512}), dice.data(Float32, {1, 1, 900, 512}, true)},
                    dice.result(Float32), sliding(2));
    };
    compareWithReference(draw, 1);
  }

  /// Each of these would take minutes.
  void longOperatorsCanBeCancelled() {
    Dice dice(0);
    const auto zeros = [](const Shape& shape) {
      return TensorRef::constantOf({{Float32, shape}, Buffer(4 * elementCount(shape)).freeze()});
    };
    const Integer length = 1 << 21;
    const TensorRef line = zeros({1, 1, length, 1});
    const TensorRef result = dice.result(Float32);
    std::vector<Attribute> window = sliding(1);
    window.insert(window.end(), {{"filter_height", Integer{1}}, {"filter_width", length}});
    const std::vector calls{
        callOf(OpKind::Conv2D, {line, zeros({1, 1, length / 8, 1})}, result, sliding(1)),
        callOf(OpKind::DepthwiseConv2D, {line, zeros({1, 1, length / 8, 1})}, result, sliding(1)),
        callOf(OpKind::MaxPool2D, {line}, result, window),
        callOf(OpKind::LocalResponseNormalization, {zeros({1, 1, 1, length})}, result, {{"radius", length}}),
        callOf(OpKind::LSHProjection, {zeros({1, 32}), zeros({length * length >> 6, 0})}, dice.result(Int32),
               {{"type", Symbol{"DENSE"}}})};
    const std::unique_ptr<Backend> backend = cpu::makeCpuBackend({.threads = 2});
    for (const OpCall& call : calls) {
      const std::stop_source stop;
      const std::jthread user([&] {
        QTest::qSleep(20);
        stop.request_stop();
      });
      QVERIFY_THROWS_EXCEPTION(Cancelled, evaluate(call, *backend, stop.get_token()));
    }
  }

  void thePoolRunsEveryTaskOnce() {
    cpu::ThreadPool pool(4);
    Dice dice(0);
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> visits(dice.between(0, 40));
      const int threads = static_cast<int>(dice.between(1, 4));
      pool.forEach(std::ssize(visits), threads,
                   [&](Integer task, int thread) { visits[task] += thread < threads ? 1 : 2; });
      QCOMPARE(std::ranges::count(visits, 1), std::ssize(visits));
      // Long enough for the helpers to fall asleep.
      if (round % 500 == 0) QTest::qSleep(5);
    }
  }

  void thePoolDoesWithoutThreadsThatCannotStart() {
    pthread_attr_t usual;
    pthread_attr_t impossible;
    pthread_getattr_default_np(&usual);
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, std::size_t{1} << 60);
    QCOMPARE(pthread_setattr_default_np(&impossible), 0);
    const auto restore = qScopeGuard([&] { pthread_setattr_default_np(&usual); });

    std::vector<int> threadOf(9, -1);
    cpu::ThreadPool(3).forEach(9, 3, [&](Integer task, int thread) { threadOf[task] = thread; });
    QCOMPARE(threadOf, std::vector(9, 0));
  }

  void theEnvironmentChoosesTheInstructionSet() {
    qputenv("PASSLENS_CPU", cpu::instructionSets().front().name);
    QCOMPARE(&cpu::defaultInstructionSet(), &cpu::instructionSets().front());
    qputenv("PASSLENS_CPU", "MMX");
    QVERIFY_THROWS_EXCEPTION(Unsupported, cpu::defaultInstructionSet());
    qunsetenv("PASSLENS_CPU");
    QCOMPARE(&cpu::defaultInstructionSet(), &cpu::instructionSets().back());
  }
};

QTEST_APPLESS_MAIN(CpuBackendTest)
#include "CpuBackendTest.moc"
