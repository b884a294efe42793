#include "engine/answers/ModelOutputs.h"

#include <algorithm>
#include <cmath>

#include "core/ir/Casting.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ops/FlexMap.h"
#include "core/support/Error.h"
#include "core/support/LowerCase.h"
#include "engine/inputs/PictureBatches.h"

namespace passlens::engine {
namespace {

bool keepsMeaning(OpKind kind) {
  using enum OpKind;
  constexpr std::array kKinds{
      Load,       Reshape, Squeeze,        ExpandDims,           Transpose, Quantize, Requantize,
      Dequantize, Cast,    ResizeBilinear, ResizeNearestNeighbor};
  return std::ranges::count(kKinds, kind) > 0;
}

std::optional<std::int64_t> classesChosenBy(const Module& module, const Op& op, InstrId instr) {
  if (op.kind == OpKind::DetectionPostProcess) {
    const std::optional<Attributes> options = decodeFlexMap(op.attributes.text("custom_options"));
    if (options && options->integer("num_classes") > 0) return options->integer("num_classes");
  }
  if (const std::optional<Operation> operation =
          op.kind == OpKind::ArgMax ? matchOperation(module, instr) : std::nullopt) {
    const std::int64_t chosen = elementCount(module[operation->outputs.at(0)].nominalShape());
    if (chosen > 0) return elementCount(module[operation->input(0)].nominalShape()) / chosen;
  }
  return std::nullopt;
}

}  // namespace

std::pair<double, double> OutputTable::range(std::int64_t first, std::int64_t end) const {
  std::pair<double, double> range(INFINITY, -INFINITY);
  for (std::int64_t row = 0; row < rows_; ++row) {
    for (std::int64_t column = std::max<std::int64_t>(first, 0); column < std::min(end, columns_); ++column) {
      const double value = at(row, column);
      range = {std::min(range.first, value), std::max(range.second, value)};
    }
  }
  return range;
}

OutputTable::Best OutputTable::best(std::int64_t row, std::int64_t first, std::int64_t end,
                                    Meaning::Squashing squashing, std::int64_t skipped) const {
  Best best{0, -INFINITY};
  for (std::int64_t column = first; column < end; ++column) {
    if (const double score = at(row, column); score > best.score && column - first != skipped)
      best = {column - first, score};
  }
  if (squashing != Meaning::Squashing::Softmax || end - first == 1)
    return {best.index, squashed(best.score, squashing)};
  double sum = 0;
  for (std::int64_t column = first; column < end; ++column) sum += std::exp(at(row, column) - best.score);
  return {best.index, 1 / sum};
}

double squashed(double score, Meaning::Squashing squashing) {
  return squashing == Meaning::Squashing::None ? score : 1 / (1 + std::exp(-score));
}

std::int64_t extentFromEnd(const Shape& shape, std::size_t place) {
  return place <= shape.size() ? shape[shape.size() - place] : 1;
}

PictureAxes mapAxes(const Shape& shape, bool channelsFirst) {
  const auto from = [&](std::size_t place) { return extentFromEnd(shape, place); };
  return channelsFirst ? PictureAxes{from(2), from(1), from(3), true} : PictureAxes{from(3), from(2), from(1), false};
}

ModelOutputs::ModelOutputs(Model model, ModuleId entry, std::span<const Tensor> inputs, OutputValues values)
    : model_(std::move(model)), entry_(entry), values_(std::move(values)), metadata_(decodeMetadata(model_, entry)) {
  const Module& module = model_[entry];
  for (std::size_t i = 0; i < module.inputs().size() && !picture_; ++i) {
    const Shape shape = i < inputs.size() ? inputs[i].shape : module[module.inputs()[i]].nominalShape();
    // A list of boxes, such as [1,12,4], has the axes of a picture that is one pixel high.
    const std::optional<PictureAxes> axes = pictureAxes(oneOfBatch(shape));
    if (!axes || axes->height <= 1 || axes->width <= 1) continue;
    picture_ = axes;
    if (shape.size() == 4) batch_ = shape[0];
  }
  values_.resize(module.outputs().size());
  for (std::size_t i = 0; i < values_.size(); ++i) {
    Shape& shape = shapes_.emplace_back(!isNumeric(claim(i).type) ? Shape()
                                        : values_[i]              ? values_[i]->shape
                                                                  : claim(i).nominalShape());
    if (batch_ == 1 || shape.empty() || shape[0] != batch_ || bitsOf(claim(i).type) < 8) continue;
    shape[0] = 1;
    if (values_[i]) values_[i] = firstOfBatch(*values_[i]);
  }
}

bool ModelOutputs::holdsWholeNumbers(std::size_t output) const {
  return !isFloat(claim(output).type) && !claim(output).isQuantized();
}

OutputHead ModelOutputs::head(std::size_t output) const {
  constexpr int kMostSteps = 32;
  const Module& module = model_[entry_];
  BagId bag = claim(output).bag;
  for (int step = 0; bag && step < kMostSteps; ++step) {
    const std::vector<InstrId> writers = updaters(module, bag);
    // A lowered concatenation is several instructions that write into one bag.
    if (writers.size() != 1) return {writers.empty() ? OpKind::Unknown : OpKind::Concatenation};
    if (const auto* eval = safe_cast<Eval>(&module[writers[0]])) {
      const Fusion fusion = readFusion(module, eval->root);
      const Op& op = module[fusion.main];
      if (fusion.activation != Activation::None || !keepsMeaning(op.kind)) {
        const auto isOnBag = [&](ObjectId id) { return id && module[id].bag == bag; };
        return {op.kind, fusion.activation != Activation::None,
                static_cast<std::size_t>(std::ranges::find_if(eval->results, isOnBag) - eval->results.begin()),
                classesChosenBy(module, op, writers[0])};
      }
    }
    const std::vector<ObjectId> operands = objectsRead(module, writers[0]);
    const auto* shuffle = safe_cast<Shuffle>(&module[writers[0]]);
    bag = shuffle ? shuffle->from : operands.empty() ? BagId{} : module[operands[0]].bag;
  }
  return {};
}

bool ModelOutputs::isNamed(std::size_t output, std::initializer_list<std::string_view> words) const {
  std::string names = metadata_.outputs.at(output).name + ' ' + claim(output).name;
  for (const Signature& signature : model_.info().signatures) {
    for (const auto& [name, arg] : signature.outputs) {
      if (signature.module == entry_ && arg == model_[entry_].outputs()[output]) names += ' ' + name;
    }
  }
  names = lowerCase(names);
  return std::ranges::any_of(words, [&](std::string_view word) { return names.find(word) != std::string::npos; });
}

bool ModelOutputs::hasValue(std::size_t output) const {
  return output < size() && values_[output] && isNumeric(values_[output]->type);
}

const Tensor& ModelOutputs::value(std::size_t output) const {
  require(output < size(), "there is no output {}; they count from 0, and the model has {}", output, size());
  require(hasValue(output), "output {} was not computed, or holds no numbers", output);
  return *values_[output];
}

OutputTable ModelOutputs::rowsOf(std::size_t output, bool channelsFirst) const {
  const Tensor& tensor = value(output);
  const std::int64_t columns = extentFromEnd(tensor.shape, channelsFirst ? 2 : 1);
  const std::int64_t rows = columns > 0 ? tensor.count() / columns : 0;
  require(!channelsFirst || rows == extentFromEnd(tensor.shape, 1), "output {} is {}, which is not one table", output,
          specText(tensor));
  return {tensor, rows, channelsFirst};
}

OutputTable ModelOutputs::rowsLike(std::size_t output, std::int64_t rows, bool channelsFirst) const {
  const Tensor& tensor = value(output);
  const bool isLast = extentFromEnd(tensor.shape, 1) == rows;
  const bool isBeforeLast = tensor.count() == rows * extentFromEnd(tensor.shape, 1);
  require(rows == 0 || (tensor.count() > 0 && (isLast || isBeforeLast || tensor.count() == rows)),
          "output {} is {}, but there are {} boxes", output, specText(tensor), rows);
  return {tensor, rows, isLast && (channelsFirst || !isBeforeLast)};
}

OutputTable ModelOutputs::pixelsOf(std::size_t output, bool channelsFirst) const {
  const Tensor& tensor = value(output);
  const PictureAxes axes = mapAxes(tensor.shape, channelsFirst);
  require(tensor.count() > 0 && tensor.count() == axes.height * axes.width * axes.channels,
          "output {} is {}, which is not one map", output, specText(tensor));
  return {tensor, axes.height * axes.width, channelsFirst};
}

std::pair<double, double> ModelOutputs::unitsOf(bool inPixels) const {
  if (!inPixels) return {1, 1};
  require(picture_.has_value(), "its places depend on the size of a picture, but no input is one");
  return {picture_->width, picture_->height};
}

}  // namespace passlens::engine
