#include "core/formats/ExportTensor.h"

#include <algorithm>

#include "core/ir/FileExtras.h"
#include "core/support/Error.h"

namespace passlens::wire {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

template <class T>
Offset<flatbuffers::Vector<T>> unlessEmpty(FlatBufferBuilder& builder, const std::vector<T>& values) {
  return values.empty() ? 0 : builder.CreateVector(values);
}

Offset<flatbuffers::Vector<std::int32_t>> exportShape(FlatBufferBuilder& builder, const Shape& shape) {
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent > INT32_MAX; })) {
    unsupported("an extent of {} does not fit into 32 bits", shapeText(shape));
  }
  return builder.CreateVector(std::vector<std::int32_t>(shape.begin(), shape.end()));
}

TensorType exportType(ElementType type, FileFormat format) {
  const bool circle = format == FileFormat::Circle;
  if (circle && type == ElementType::UInt4) return TensorType::CIRCLE_UINT4;
  if (circle ? type > ElementType::BFloat16 : type < ElementType::Float32) {
    unsupported(".{} has no type {}", nameOf(format), nameOf(type));
  }
  return static_cast<TensorType>(type);
}

std::pair<Details, Offset<void>> exportDetails(FlatBufferBuilder& builder, FileFormat format,
                                               const passlens::Quantization& q, const TensorIndexOf& indexOf) {
  const bool multiAxis = q.blocks && q.blocks->axes;
  if (format == FileFormat::Circle ? multiAxis : q.mxAxis.has_value()) {
    unsupported(".{} has no {} quantisation", nameOf(format), multiAxis ? "multi-axis" : "MX");
  }
  if (q.blocks) {
    if (indexOf(q.blocks->scales) < 0) unsupported("its blockwise scales are no longer in the model");
    const auto axes = multiAxis ? builder.CreateVector(*q.blocks->axes) : 0;
    return {
        multiAxis ? Details::ThirdDetails : blockwiseTag(format),
        CreateBlockDetails(builder, indexOf(q.blocks->scales), indexOf(q.blocks->zeroPoints), q.blocks->blockSize, axes)
            .Union()};
  }
  if (q.mxAxis) return {Details::SecondDetails, CreateMxDetails(builder, *q.mxAxis).Union()};
  if (q.custom.empty()) return {Details::NONE, 0};
  const auto bytes = builder.CreateVector(q.custom.as<std::uint8_t>().data(), q.custom.size());
  return {Details::CustomDetails, CreateCustomDetails(builder, bytes).Union()};
}

Offset<wire::Quantization> exportQuantization(FlatBufferBuilder& builder, FileFormat format,
                                              const passlens::Quantization& q, const TensorIndexOf& indexOf) {
  const auto [tag, details] = exportDetails(builder, format, q, indexOf);
  const auto min = unlessEmpty(builder, q.min);
  const auto max = unlessEmpty(builder, q.max);
  const auto scales = unlessEmpty(builder, q.scales);
  return CreateQuantization(builder, min, max, scales, unlessEmpty(builder, q.zeroPoints), tag, details, q.axis);
}

/// In the narrowest type that holds them.
std::pair<Indices, Offset<void>> exportIndices(FlatBufferBuilder& builder, const std::vector<std::int32_t>& values) {
  const auto as = [&]<class T>(T) { return builder.CreateVector(std::vector<T>(values.begin(), values.end())); };
  const std::int32_t largest = values.empty() ? 0 : *std::ranges::max_element(values);
  if (largest <= UINT8_MAX) return {Indices::Uint8Indices, CreateUint8Indices(builder, as(std::uint8_t{})).Union()};
  if (largest <= UINT16_MAX) return {Indices::Uint16Indices, CreateUint16Indices(builder, as(std::uint16_t{})).Union()};
  return {Indices::Int32Indices, CreateInt32Indices(builder, as(std::int32_t{})).Union()};
}

Offset<wire::Sparsity> exportSparsity(FlatBufferBuilder& builder, const passlens::Sparsity& sparsity) {
  std::vector<Offset<SparseLevel>> levels;
  for (const passlens::Sparsity::Level& level : sparsity.levels) {
    if (level.compressed) {
      const auto [segmentsTag, segments] = exportIndices(builder, level.segments);
      const auto [indicesTag, indices] = exportIndices(builder, level.indices);
      levels.push_back(CreateSparseLevel(builder, true, level.denseSize, segmentsTag, segments, indicesTag, indices));
    } else {
      levels.push_back(CreateSparseLevel(builder, false, level.denseSize));
    }
  }
  return CreateSparsityDirect(builder, &sparsity.traversalOrder, &sparsity.blockMap, &levels);
}

auto exportVariantParts(FlatBufferBuilder& builder, FileFormat format, const TensorExtras& extras) {
  std::vector<Offset<VariantPart>> parts;
  parts.reserve(extras.variantParts.size());
  for (const auto& [type, shape, omitsRank] : extras.variantParts)
    parts.push_back(CreateVariantPart(builder, exportShape(builder, shape), exportType(type, format), !omitsRank));
  return unlessEmpty(builder, parts);
}

}  // namespace

Offset<wire::Tensor> exportTensor(FlatBufferBuilder& builder, FileFormat format, const Bag& bag, const View& view,
                                  std::uint32_t buffer, bool fileOmitsRanks, const TensorIndexOf& indexOf) {
  const bool huffman = format == FileFormat::Circle && bag.encoding == kHuffmanEncoding;
  if (!bag.encoding.empty() && !huffman && !bag.palette)
    unsupported("its data is packed in a way that .{} cannot hold", nameOf(format));
  const TensorType type = exportType(view.type, format);
  const auto shape = exportShape(builder, view.nominalShape());
  const TensorExtras extras = extrasOf(view, &bag);
  const Shape& signatureShape = view.isStatic() ? extras.signature : view.shape;
  const auto signature = signatureShape.empty() ? 0 : exportShape(builder, signatureShape);
  const auto variantParts = exportVariantParts(builder, format, extras);
  const auto name = view.name.empty() ? 0 : builder.CreateString(view.name);
  const auto quantization = view.quantization ? exportQuantization(builder, format, *view.quantization, indexOf) : 0;
  const auto sparsity = bag.sparsity ? exportSparsity(builder, *bag.sparsity) : 0;

  TensorBuilder tensor(builder);
  tensor.add_shape(shape);
  tensor.add_buffer(buffer);
  tensor.add_name(name);
  tensor.add_quantization(quantization);
  tensor.add_sparsity(sparsity);
  tensor.add_shape_signature(signature);
  tensor.add_type(type);
  tensor.add_is_variable(bag.role == BagRole::Variable);
  tensor.add_has_rank(view.ranked && !extras.omitsRank && !fileOmitsRanks);
  tensor.add_variant_parts(variantParts);
  builder.AddElement<std::int8_t>(kTensorStorageSlot, huffman, 0);
  return tensor.Finish();
}

}  // namespace passlens::wire
