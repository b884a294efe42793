#include "engine/inputs/ClassScores.h"

#include <algorithm>
#include <cctype>

#include "core/formats/ModelNotes.h"
#include "core/ir/Data.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"

namespace passlens {
namespace {

/// What an output comes from, once reshapes, conversions and scaling by constants are looked through. A later value is
/// better evidence of class scores.
enum class Head : std::uint8_t {
  Slots,        ///< One element for each detection or rank.
  Other,        ///< Pooling, normalisation, an activation, and whatever else.
  Linear,       ///< Logits, or just as well an embedding or coordinates.
  Probability,  ///< A softmax.
};

std::int64_t lastExtent(const TensorSpec& spec) { return spec.shape.empty() ? 1 : spec.shape.back(); }

/// Walks back from an output to its head.
class HeadFinder {
public:
  HeadFinder(const Module& module, std::int64_t classes) : module_(module), classes_(classes) {}

  Head headOf(const View& view) {
    const std::vector<InstrId> writers = view.bag ? updaters(module_, view.bag) : std::vector<InstrId>();
    if (writers.size() != 1 || stepsLeft_-- <= 0) return Head::Other;
    std::vector<ObjectId> data = objectsRead(module_, writers[0]);
    std::erase_if(data, [&](ObjectId object) { return isWeights(object); });
    const auto* eval = safe_cast<Eval>(&module_[writers[0]]);
    if (!eval) return through(data);

    const Fusion fusion = readFusion(module_, eval->root);
    if (fusion.activation != Activation::None) return Head::Other;
    using enum OpKind;
    switch (module_[fusion.main].kind) {
      case DetectionPostProcess:
      case NonMaxSuppressionV4:
      case NonMaxSuppressionV5:
      case TopKV2:
        return Head::Slots;
      case Softmax:
      case LogSoftmax:
        return Head::Probability;
      // One sigmoid for each class, or a mask, or coordinates between 0 and 1: what it is applied to decides.
      case Logistic:
      case StablehloLogistic:
      case Load:
      case Reshape:
      case Squeeze:
      case ExpandDims:
      case Transpose:
      case Quantize:
      case Requantize:
      case Dequantize:
      case Cast:
      case Log:
        return through(data);
      case FullyConnected:
      case BatchMatMul:
        return Head::Linear;
      // A wider filter reads positions, as the heads for landmarks do.
      case Conv2D:
        return isPointwise(fusion) ? Head::Linear : Head::Other;
      // Two heads may be averaged.
      case Add:
        return data.size() == 2 ? std::min(through({data[0]}), through({data[1]})) : through(data);
      case Sub:
      case Mul:
        return data.size() == 1 ? through(data) : Head::Other;
      case Div:
        return data.size() == 1 ? through(data) : isMadeBy(data, Exp) ? Head::Probability : Head::Other;
      case Slice:
      case StridedSlice:
      case Gather:
      case Mean:
      case ReduceMax:
      case AvgPool2D:
        return fromRows(data);
      // An accelerator's program shows nothing but the quantisation that a softmax or a sigmoid must have.
      case Custom:
        return view.scale() == 1.F / 256 && view.zeroPoint() == rangeOf(view.type).min ? Head::Probability
                                                                                       : Head::Other;
      default:
        return Head::Other;
    }
  }

private:
  bool isMadeBy(const std::vector<ObjectId>& data, OpKind kind) const {
    const auto operation = data.empty() ? std::nullopt : matchOperation(module_, producer(module_, data[0]));
    return operation && operation->kind == kind;
  }

  bool isWeights(ObjectId object) const {
    if (isConstant(module_, object)) return true;
    return isMadeBy({object}, OpKind::Dequantize) &&
           isConstant(module_, matchOperation(module_, producer(module_, object))->input(0));
  }

  bool isPointwise(const Fusion& convolution) const {
    const Object* filter = convolution.operands.size() > 1 ? module_.find(convolution.operands[1].use) : nullptr;
    return filter && filter->rank() == 4 && filter->shape[1] == 1 && filter->shape[2] == 1;
  }

  Head through(const std::vector<ObjectId>& data) {
    if (data.empty()) return Head::Other;
    const Object& source = module_[data[0]];
    return isOneRow(source) || lastExtent(source) == classes_ ? headOf(source) : Head::Other;
  }

  /// One of several rows, or their mean, as for the frames of a sound. Pooled features of a picture look the same, so
  /// a convolution's result does not count, and neither does part of a linear head's row.
  Head fromRows(const std::vector<ObjectId>& data) {
    const Head head = through(data);
    if (head != Head::Linear) return head;
    const Object& source = module_[data[0]];
    return source.rank() < 4 && lastExtent(source) == classes_ ? head : Head::Other;
  }

  const Module& module_;
  std::int64_t classes_;
  int stepsLeft_ = 64;
};

/// Its tensor's name and its names in signatures, in lower case.
std::string namesOf(const Model& model, const Module& module, OutputId output) {
  std::string names = module[output].name;
  for (const Signature& signature : model.info().signatures) {
    for (const auto& [name, arg] : signature.outputs) {
      if (signature.module == module.id() && arg == output) names += " " + name;
    }
  }
  std::ranges::transform(names, names.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return names;
}

/// A graph cannot prove what the numbers of a linear head mean, so it counts as logits unless something speaks against.
bool looksLikeLogits(const Model& model, const Module& module, OutputId output) {
  const std::string names = namesOf(model, module, output);
  const auto isNamed = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return names.find(word) != std::string::npos; });
  };
  if (isNamed({"embed", "feature", "landmark", "keypoint", "box", "coord", "regress", "pooler", "prelogit"}))
    return false;
  if (isNamed({"logit", "class", "prob"})) return true;

  const std::int64_t count = elementCount(module[output].nominalShape());
  const bool isEmbeddingWidth = count % 32 == 0 && count <= 4096;
  // The usual sets of points on a hand or a face, in two or three dimensions.
  const bool isLandmarks = std::ranges::any_of(std::array{21, 68, 106, 468, 478},
                                               [&](int points) { return count == 2 * points || count == 3 * points; });
  // An autoencoder, a filter or one layer of a larger network gives as many values as it takes.
  const bool mirrorsInput = std::ranges::any_of(module.inputs(), [&](InputId id) {
    return isOneRow(module[id]) && elementCount(module[id].nominalShape()) == count;
  });
  // Four numbers beside a confidence or a class are a box.
  const bool isBox = count == 4 && module.outputs().size() > 1;
  return !isEmbeddingWidth && !isLandmarks && !mirrorsInput && !isBox;
}

}  // namespace

bool isOneRow(const TensorSpec& spec) {
  if (!isFloat(spec.type) && !spec.isQuantized()) return false;
  const auto longAxes = std::ranges::count_if(spec.shape, [](std::int64_t extent) { return extent > 1; });
  return spec.isStatic() ? longAxes == 1 && spec.count() > 1 : longAxes <= 1;
}

bool holdsClassScores(const Model& model, ModuleId moduleId, std::size_t outputIndex, bool labelsFit) {
  const Module& module = model[moduleId];
  const OutputId id = module.outputs().at(outputIndex);
  if (!isOneRow(module[id])) return false;
  const std::int64_t classes = elementCount(module[id].nominalShape());
  const Head head = HeadFinder(module, classes).headOf(module[id]);
  if (head == Head::Slots) return false;
  if (head == Head::Probability || labelsFit || (head == Head::Linear && looksLikeLogits(model, module, id)))
    return true;
  return moduleId.value == 0 && !classNames(embeddedLabels(model, outputIndex), classes).names.empty();
}

}  // namespace passlens
