// Bags, their data, and the views laid over them.
#include <algorithm>
#include <cmath>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ir/verifier/Checks.h"
#include "core/support/Limits.h"
#include "core/tensor/TensorValues.h"

namespace passlens::verifier {
namespace {

bool checkShape(EntityRef id, const View& view, Faults& faults) {
  if (view.shape.size() > limits::kRank) {
    faults.error(id, "has rank {}; the limit is {}", view.rank(), limits::kRank);
    return false;
  }
  const Shape nominal = view.nominalShape();
  if (elementCount(nominal) != kDynamic) return true;
  if (*std::ranges::min_element(nominal) < 0) {
    faults.error(id, "the shape {} has a negative extent", shapeText(nominal));
  } else {
    faults.error(id, "the shape {} has more than {} elements", shapeText(nominal), limits::kTensorElements);
  }
  return false;
}

void checkQuantization(const Module& module, EntityRef id, const View& view, Faults& faults) {
  const Quantization& quantization = *view.quantization;
  if (const auto& blocks = quantization.blocks) {
    const auto isData = [&](ObjectId other) { return module.find(other) && isConstant(module, other); };
    if (hasReaders(module, view.bag) &&
        (!isData(blocks->scales) || (blocks->zeroPoints && !isData(blocks->zeroPoints)))) {
      faults.error(id, "its blockwise scales or zero points are not constants");
    }
  }
  if (!view.isQuantized()) return;

  const auto scales = std::ssize(quantization.scales);
  if (std::ssize(quantization.zeroPoints) != scales) {
    faults.warn(id, "has {} scales but {} zero points", scales, quantization.zeroPoints.size());
  }
  if (!std::ranges::all_of(quantization.scales, [](float scale) { return std::isfinite(scale) && scale >= 0; })) {
    faults.warn(id, "has a scale that is negative or not finite");
  }
  if (scales == 1 || !view.ranked) return;
  const bool axisExists = quantization.axis >= 0 && quantization.axis < view.rank();
  if (!axisExists) {
    // Old converters gave a bias the axis of its filter.
    faults.add(view.shape == Shape{scales} ? Severity::Warning : Severity::Error, id,
               fmt::format("its quantized_dimension is {}, but it has rank {}", quantization.axis, view.rank()));
  } else if (const std::int64_t extent = view.shape[quantization.axis]; extent != scales && extent != kDynamic) {
    faults.error(id, "has {} scales for the {} indices of axis {}", scales, extent, quantization.axis);
  }
}

void checkView(const Module& module, EntityRef id, const View& view, Faults& faults) {
  const Bag& bag = module[view.bag];
  if (view.type != bag.type) {
    faults.error(id, "has type {}, but its bag holds {}", nameOf(view.type), nameOf(bag.type));
  } else if (view.ranked ? !view.layout.fits(view.shape, bag.size) : !coversBag(module, view)) {
    faults.error(id, "its layout does not map {} into the elements of {}", specText(view), label(view.bag));
  } else if ((bytesOf(bag.type) == 0 || bag.sparsity) && !coversBag(module, view)) {
    faults.error(id, "sub-byte, sparse and string bags have only whole views");
  } else if (const Object* first = firstObject(module, view.bag);
             bag.size == kDynamic && first && first->shape != view.shape) {
    faults.error(id, "is {}, but a bag of dynamic size has one shape, and its own is {}", specText(view),
                 specText(*first));
  }
}

void checkData(const Module& module, BagId id, Faults& faults) try {
  const Bag& bag = module[id];
  const std::vector<ObjectId> objects = dependent_objects(module, id);
  require(bag.size != kDynamic, "is constant, but its size is not known");
  if (!bag.encoding.empty()) return;
  if (bag.type == ElementType::String) {
    const auto count = std::ssize(unpackStrings(bag.data.as<std::byte>()));
    require(count == bag.size, "holds {} strings, but has {} elements", count, bag.size);
    return;
  }

  std::int64_t stored = bag.sparsity ? 0 : bag.size;
  if (bag.sparsity) {
    for (const ObjectId object : objects) stored = storedCount(*bag.sparsity, module[object].shape);
  }
  const std::uint64_t needed = byteSize(bag.type, stored).value_or(bag.data.size());
  if (bag.data.size() == needed || (bag.sparsity && objects.empty())) return;
  faults.add(bag.data.size() < needed ? Severity::Error : Severity::Warning, id,
             fmt::format("has {} bytes of data, but {} needs {}", bag.data.size(),
                         specText({bag.type, objects.empty() ? Shape{bag.size} : module[objects[0]].shape}), needed));
} catch (const InvalidInput& fault) {
  faults.add(Severity::Error, id, fault.what());
}

void checkArg(const Module& module, EntityRef id, const Arg& arg, Faults& faults) {
  if (!arg.bag) {
    faults.error(id, "has no bag");
  } else if (checkShape(id, arg, faults)) {
    checkView(module, id, arg, faults);
    // What it shares with its object has been reported there.
    const Object* object = firstObject(module, arg.bag);
    if (arg.quantization && !(object && sameSpec(*object, arg))) checkQuantization(module, id, arg, faults);
  }
}

}  // namespace

void checkStorageOf(const Module& module, EntityRef entity, Faults& faults) {
  if (const Object* object = module.find(entity.as<Object>()); object && checkShape(entity, *object, faults)) {
    if (object->bag) checkView(module, entity, *object, faults);
    if (object->quantization) checkQuantization(module, entity, *object, faults);
  }
  if (const Input* input = module.find(entity.as<Input>())) checkArg(module, entity, *input, faults);
  if (const Output* output = module.find(entity.as<Output>())) checkArg(module, entity, *output, faults);
  if (const BagId bag = entity.as<Bag>(); bag && module[bag].isConstant()) {
    checkData(module, bag, faults);
    if (isInput(module, bag)) faults.warn(bag, "is an input, but has data, which is used whatever is given");
  }
}

void checkStorage(const Module& module, Faults& faults) {
  const auto checkEach = [&](const auto& ids) {
    for (const auto id : ids) checkStorageOf(module, id, faults);
  };
  checkEach(module.all<Object>());
  checkEach(module.all<Input>());
  checkEach(module.all<Output>());
  checkEach(module.all<Bag>());
}

}  // namespace passlens::verifier
