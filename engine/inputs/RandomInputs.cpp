#include "engine/inputs/RandomInputs.h"

#include <numeric>
#include <random>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "engine/inputs/IntegerUses.h"
#include "runtime/RandomTensor.h"

namespace passlens::engine {
namespace {

/// Visits each of `rows` rows once before any comes again. The two ends come first, where faults are likeliest.
class RowOrder {
public:
  RowOrder(std::uint64_t rows, std::uint64_t start) : rows_(rows), inner_(rows > 2 ? rows - 2 : 1), start_(start) {
    // Steps of the golden ratio spread even a few rows evenly.
    stride_ = static_cast<std::uint64_t>(0.618 * inner_) + 1;
    while (std::gcd(stride_, inner_) != 1) ++stride_;
  }

  std::uint64_t operator[](std::uint64_t visit) const {
    visit %= rows_;
    if (visit < 2) return visit == 0 ? rows_ - 1 : 0;
    return 1 + (start_ % inner_ + visit * stride_) % inner_;
  }

private:
  std::uint64_t rows_;
  std::uint64_t inner_;
  std::uint64_t start_;
  std::uint64_t stride_ = 1;
};

Tensor randomIntegers(const TensorSpec& spec, const IntegerUse& use, Draw draw, InputId input) {
  const std::int64_t count = spec.count();
  const std::uint64_t choices = use.valueCount();
  const bool isMask = use.kind == IntegerUse::Kind::Mask;
  // Every second mask is the opposite of the one before.
  std::mt19937_64 engine(Draw{draw.seed, isMask ? draw.number / 2 : draw.number}.seedFor(input.value));
  const RowOrder rows(choices, std::mt19937_64(Draw{draw.seed}.seedFor(input.value))());
  const auto choose = [&](std::int64_t i) -> std::uint64_t {
    if (use.kind == IntegerUse::Kind::Index) return rows[draw.seed + draw.number * count + i];
    // A mask that only goes into integer arithmetic looks like any number, and still needs its 0 and 1.
    if (use.kind == IntegerUse::Kind::Number && count > 2 && i < 2) return i % choices;
    if (!isMask) return engine() % choices;
    const bool isEnd = count > 1 ? i == 0 || i == count - 1 : draw.seed + draw.number / 2 == 0;
    return ((isEnd ? i == 0 : engine() >> 63) + draw.number) % choices;
  };
  Buffer data(*byteSize(spec.type, count));
  for (std::int64_t i = 0; i < count; ++i) storeValue(spec.type, data.data(), i, use.low + choose(i));
  return {spec, std::move(data).freeze()};
}

}  // namespace

Tensor randomInput(const Model& model, ModuleId entry, InputId id, const Shape& shape, Draw draw) {
  const Module& module = model[entry];
  if (elementCount(shape) == kDynamic)
    invalid("{}: the shape {} is negative or too large", describe(module, id), shapeText(shape));
  const TensorSpec spec{module[id].type, shape, module[id].quantization};
  const std::optional<IntegerUse> use = integerUseOf(model, entry, id);
  return use ? randomIntegers(spec, *use, draw, id) : runtime::randomTensor(spec, draw.seedFor(id.value));
}

std::vector<Tensor> randomInputsFor(const Model& model, const passes::PipelineOptions& options, Draw draw) {
  const Module& entry = model[options.entry];
  std::vector<Tensor> inputs;
  for (const InputId id : entry.inputs()) {
    const auto given = options.inputShapes.find(inputs.size());
    const Shape shape = given == options.inputShapes.end() ? entry[id].nominalShape() : given->second;
    inputs.push_back(randomInput(model, options.entry, id, shape, draw));
  }
  return inputs;
}

std::uint64_t drawsToCover(const Model& model, ModuleId entry, InputId input) {
  constexpr std::uint64_t kDrawsForOneValue = 4;
  const std::optional<IntegerUse> use = integerUseOf(model, entry, input);
  const std::int64_t count = elementCount(model[entry][input].nominalShape());
  if (!use || count <= 0) return 1;
  if (use->kind == IntegerUse::Kind::Index) return (use->valueCount() + count - 1) / count;
  return count == 1 ? kDrawsForOneValue : use->kind == IntegerUse::Kind::Mask ? 2 : 1;
}

}  // namespace passlens::engine
