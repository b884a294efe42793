#include "core/diff/TensorDiff.h"

#include <algorithm>
#include <cmath>

#include "core/ir/Data.h"
#include "core/ir/FileExtras.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"

namespace passlens {
namespace {

constexpr std::int64_t kMostValuesShown = 8;

const Quantization& quantizationOf(const TensorSpec& spec) {
  static const Quantization kNone;
  return spec.quantization ? *spec.quantization : kNone;
}

/// By bits, so that a NaN equals itself.
bool sameFloats(const std::vector<float>& a, const std::vector<float>& b) {
  return std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
}

bool sameScheme(const Quantization& a, const Quantization& b) {
  const bool sameBlocks = a.blocks && b.blocks
                              ? a.blocks->blockSize == b.blocks->blockSize && a.blocks->axes == b.blocks->axes
                              : !a.blocks && !b.blocks;
  return sameBlocks && a.scales.size() == b.scales.size() && (a.scales.size() < 2 || a.axis == b.axis) &&
         a.mxAxis == b.mxAxis && a.custom == b.custom;
}

std::string channelText(const TensorSpec& spec, std::size_t channel) {
  return fmt::format("scale {}, zero point {}", floatText(spec.scale(channel)), spec.zeroPoint(channel));
}

std::string schemeText(const TensorSpec& spec) {
  const Quantization& scheme = quantizationOf(spec);
  if (scheme.blocks) return fmt::format("blocks of {}", scheme.blocks->blockSize);
  if (scheme.mxAxis) return fmt::format("MX along axis {}", *scheme.mxAxis);
  if (!scheme.custom.empty()) return fmt::format("custom {:016x}", scheme.custom.hash());
  if (scheme.scales.size() > 1) return fmt::format("{} scales along axis {}", scheme.scales.size(), scheme.axis);
  return scheme.scales.empty() ? "none" : channelText(spec, 0);
}

std::optional<Difference> diffQuantization(const TensorSpec& before, const TensorSpec& after) {
  if (!sameScheme(quantizationOf(before), quantizationOf(after)))
    return Difference{Aspect::Quantization, schemeText(before), schemeText(after)};
  const std::size_t channels = quantizationOf(before).scales.size();
  std::vector<std::size_t> differing;
  for (std::size_t i = 0; i < channels; ++i) {
    if (!sameFloats({before.scale(i)}, {after.scale(i)}) || before.zeroPoint(i) != after.zeroPoint(i))
      differing.push_back(i);
  }
  if (differing.empty()) return std::nullopt;
  const std::string where =
      channels > 1 ? fmt::format(" in channel {} ({} of {} differ)", differing[0], differing.size(), channels) : "";
  return Difference{Aspect::Quantization, channelText(before, differing[0]), channelText(after, differing[0]) + where};
}

std::string rangeText(const Quantization& quantization) {
  if (quantization.min.empty() || quantization.max.empty()) return "none";
  return fmt::format("[{}, {}]", floatText(std::ranges::min(quantization.min)),
                     floatText(std::ranges::max(quantization.max)));
}

std::string storageText(const Object& object, const Bag& bag) {
  if (!bag.isConstant()) return bag.role == BagRole::Variable ? "a variable" : "computed";
  if (bag.palette)
    return fmt::format("{}-bit indices into the palette {:016x}", bag.palette->indexBits, bag.palette->values.hash());
  if (!bag.encoding.empty()) return "a constant in " + printable(bag.encoding);
  return bag.sparsity ? "a sparse constant" : object.layout.isDense() ? "a constant" : "a view of a constant";
}

WeightChange measure(const Tensor& before, const Tensor& after) {
  const ElementReader was(before);
  const ElementReader now(after);
  WeightChange change{.count = before.count()};
  double signal = 0;
  double noise = 0;
  for (std::int64_t i = 0; i < change.count; ++i) {
    const double a = was[i];
    const double b = now[i];
    if (std::isfinite(a)) signal += a * a;
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    const double gap = std::isnan(a - b) ? INFINITY : std::abs(a - b);
    ++change.differing;
    change.largest = std::max(change.largest, gap);
    noise += gap * gap;
  }
  change.relative = noise > 0 ? std::sqrt(noise / signal) : 0;
  return change;
}

std::optional<Difference> diffWeights(const Module& was, const Object& before, const Module& now, const Object& after) {
  const Bag& old = was[before.bag];
  const Bag& fresh = now[after.bag];
  const bool sameBytes =
      before.type == after.type && before.layout == after.layout && old.data == fresh.data &&
      (old.sparsity && fresh.sparsity ? *old.sparsity == *fresh.sparsity : old.sparsity == fresh.sparsity);
  if (sameBytes && !diffQuantization(before, after)) return std::nullopt;

  const std::optional<Tensor> a = constantValue(was, before);
  const std::optional<Tensor> b = constantValue(now, after);
  Difference difference{Aspect::Weights};
  if (a && b && std::max(a->count(), b->count()) <= kMostValuesShown) {
    difference.before = previewText(*a, kMostValuesShown);
    difference.after = previewText(*b, kMostValuesShown);
  }
  // The change of shape says all that can be said of larger weights.
  if (before.shape != after.shape) return difference.before.empty() ? std::nullopt : std::optional(difference);
  if (!a || !b || !isNumeric(a->type) || !isNumeric(b->type))
    return sameBytes ? std::nullopt : std::optional(difference);
  difference.weights = measure(*a, *b);
  // A double cannot tell large 64-bit integers apart.
  const bool hidesChange = !isFloat(a->type) && sameSpec(*a, *b) && bytesOf(a->type) == 8 && a->data != b->data;
  if (difference.weights->differing > 0) return difference;
  difference.weights.reset();
  return hidesChange ? std::optional(difference) : std::nullopt;
}

void diffExtras(const Object& a, const Bag& was, const Object& b, const Bag& now,
                std::vector<Difference>& differences) {
  if (!a.extras && !b.extras) return;
  const TensorExtras before = extrasOf(a, &was);
  const TensorExtras after = extrasOf(b, &now);
  const auto signatureText = [](const TensorExtras& extras, const Object& object) {
    return extras.signature.empty() || extras.signature == object.shape ? "none" : shapeText(extras.signature);
  };
  if (const std::string old = signatureText(before, a), fresh = signatureText(after, b); old != fresh)
    differences.push_back({Aspect::Shape, "signature " + old, "signature " + fresh});
  const auto partsText = [](const TensorExtras& extras) {
    return "variant of (" +
           join(extras.variantParts, ", ",
                [](const VariantPart& part) {
                  return specText({part.type, part.shape, nullptr, !part.omitsRank || !part.shape.empty()});
                }) +
           ")";
  };
  if (partsText(before) != partsText(after)) differences.push_back({Aspect::Type, partsText(before), partsText(after)});
}

bool isReadable(const Module& module, ObjectId id) { return module.find(id) && module.find(module[id].bag); }

}  // namespace

std::string_view nameOf(Aspect aspect) {
  constexpr std::array<std::string_view, 9> kNames{"attribute",    "activation", "wiring",  "shape",  "type",
                                                   "quantization", "range",      "storage", "weights"};
  return kNames[static_cast<std::size_t>(aspect)];
}

std::string Difference::text() const {
  const bool subjectSaysAll = aspect == Aspect::Attribute || aspect == Aspect::Weights || aspect == Aspect::Wiring;
  std::string text = subject;
  if (!subjectSaysAll)
    text += std::string(text.empty() ? "" : " ") +
            std::string(aspect == Aspect::Quantization ? "quantisation" : nameOf(aspect));
  text += ": ";
  if (before != after || (!before.empty() && !weights)) return text + before + " -> " + after;
  if (!weights) return text + "its bytes differ";
  text += fmt::format("{} of {} values differ, by up to {:.4g}", weights->differing, weights->count, weights->largest);
  return std::isfinite(weights->relative) ? text + fmt::format(" ({:.3g}% overall)", 100 * weights->relative) : text;
}

std::vector<Difference> diffSpecs(const TensorSpec& before, const TensorSpec& after) {
  std::vector<Difference> differences;
  const auto extentsText = [](const TensorSpec& spec) { return spec.ranked ? shapeText(spec.shape) : "[*]"; };
  if (before.type != after.type)
    differences.push_back({Aspect::Type, std::string(nameOf(before.type)), std::string(nameOf(after.type))});
  if (before.shape != after.shape || before.ranked != after.ranked)
    differences.push_back({Aspect::Shape, extentsText(before), extentsText(after)});
  const Quantization& was = quantizationOf(before);
  const Quantization& now = quantizationOf(after);
  if (std::optional<Difference> quantization = diffQuantization(before, after)) {
    differences.push_back(*std::move(quantization));
  } else if (!sameFloats(was.min, now.min) || !sameFloats(was.max, now.max)) {
    differences.push_back({Aspect::Range, rangeText(was), rangeText(now)});
  }
  return differences;
}

std::vector<Difference> diffObjects(const Module& was, ObjectId before, const Module& now, ObjectId after) {
  if (!isReadable(was, before) || !isReadable(now, after)) return {};
  const Object& a = was[before];
  const Object& b = now[after];
  std::vector<Difference> differences = diffSpecs(a, b);
  diffExtras(a, was[a.bag], b, now[b.bag], differences);
  if (const std::string old = storageText(a, was[a.bag]), fresh = storageText(b, now[b.bag]); old != fresh) {
    differences.push_back({Aspect::Storage, old, fresh});
  } else if (a.layout != b.layout) {
    differences.push_back({Aspect::Storage, std::string(layoutName(a)), fmt::format("another, {}", layoutName(b))});
  }
  if (!was[a.bag].isConstant() || !now[b.bag].isConstant()) return differences;
  if (std::optional<Difference> weights = diffWeights(was, a, now, b)) differences.push_back(*std::move(weights));

  const std::optional<BlockQuantization>& blocksWere = quantizationOf(a).blocks;
  const std::optional<BlockQuantization>& blocksAre = quantizationOf(b).blocks;
  if (!blocksWere || !blocksAre) return differences;
  for (const auto& [part, name] : {std::pair(&BlockQuantization::scales, "block scales"),
                                   std::pair(&BlockQuantization::zeroPoints, "block zero points")}) {
    const ObjectId old = *blocksWere.*part;
    const ObjectId fresh = *blocksAre.*part;
    if (!isReadable(was, old) || !isReadable(now, fresh)) continue;
    if (std::optional<Difference> weights = diffWeights(was, was[old], now, now[fresh])) {
      weights->subject = name;
      differences.push_back(*std::move(weights));
    }
  }
  return differences;
}

}  // namespace passlens
