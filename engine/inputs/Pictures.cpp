#include "engine/inputs/Pictures.h"

#include <algorithm>
#include <cmath>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "engine/inputs/PictureBatches.h"

namespace passlens::engine {
namespace {

/// Dynamic extents come from the picture, unless the file suggests real ones.
Shape shapeForPicture(const Input& input, const DecodedPicture& picture) {
  Shape shape = input.nominalShape();
  const std::optional<PictureAxes> axes = pictureAxes(oneOfBatch(shape));
  if (!axes || !input.ranked) return shape;
  const std::size_t rows = shape.size() - (axes->channelsFirst ? 2 : 3);
  if (input.shape[rows] == kDynamic && shape[rows] == 1) shape[rows] = picture.height();
  if (input.shape[rows + 1] == kDynamic && shape[rows + 1] == 1) shape[rows + 1] = picture.width();
  return shape;
}

Tensor fromPicture(const DecodedPicture& picture, const TensorSpec& spec, const Normalisation& normalisation,
                   Resizing resizing) {
  const std::optional<PictureAxes> axes = pictureAxes(oneOfBatch(spec.shape));
  if (!axes || !isNumeric(spec.type) || spec.count() <= 0 || std::max(axes->height, axes->width) > INT16_MAX) {
    invalid("expected {}, which no picture fits", specText(spec));
  }
  require(!normalisation.mean.empty() && !normalisation.deviation.empty() &&
              std::ranges::count(normalisation.deviation, 0) == 0,
          "the normalisation needs a mean, and a deviation other than 0");
  for (const std::size_t count : {normalisation.mean.size(), normalisation.deviation.size()}) {
    require(count == 1 || count == axes->channels,
            "the mean and the deviation each need one number, or one for each of the {} channels, not {}",
            axes->channels, count);
  }
  const std::vector<std::uint8_t> pixels = picture.pixels(axes->width, axes->height, axes->channels, resizing);
  require(!pixels.empty(), "there is not enough memory to scale the picture to {}", specText(spec));
  std::vector<double> values(spec.count());
  for (std::int64_t y = 0; y < axes->height; ++y) {
    for (std::int64_t x = 0; x < axes->width; ++x) {
      for (std::int64_t c = 0; c < axes->channels; ++c) {
        const std::int64_t pixel = y * axes->width + x;
        values[axes->channelsFirst ? c * axes->height * axes->width + pixel : pixel * axes->channels + c] =
            (pixels[pixel * axes->channels + c] - normalisation.mean[c % normalisation.mean.size()]) /
            normalisation.deviation[c % normalisation.deviation.size()];
      }
    }
  }
  const std::size_t itemSize = axes->height * axes->width * axes->channels;
  for (std::size_t i = itemSize; i < values.size(); ++i) values[i] = values[i - itemSize];
  return fromRealValues(spec, values);
}

}  // namespace

std::optional<PictureAxes> pictureAxes(const Shape& shape) {
  if (shape.size() != 3 && (shape.size() != 4 || shape[0] != 1)) return std::nullopt;
  const auto isDepth = [](std::int64_t extent) { return extent == 1 || extent == 3 || extent == 4; };
  const std::span<const std::int64_t> last = std::span(shape).last(3);
  if (isDepth(last[2])) return PictureAxes{last[0], last[1], last[2], false};
  return isDepth(last[0]) ? std::optional(PictureAxes{last[1], last[2], last[0], true}) : std::nullopt;
}

bool takesPicture(const TensorSpec& input) {
  Shape shape = input.shape;
  if (shape.size() == 4 && shape[0] == kDynamic) shape[0] = 1;
  return isNumeric(input.type) && pictureAxes(shape);
}

Normalisation defaultNormalisation(const Model& model, ModuleId module, std::size_t inputIndex) {
  if (const auto embedded = module.value == 0 ? embeddedNormalisation(model, inputIndex) : std::nullopt)
    return *embedded;
  const Input& input = model[module][model[module].inputs().at(inputIndex)];
  if (!isInteger(input.type)) return {{127.5F}, {127.5F}};
  const float lowest = bitsOf(input.type) == 8 ? rangeOf(input.type).min : 0;
  if (!input.isQuantized()) return {{std::abs(lowest)}, {1}};
  if (bitsOf(input.type) != 8 || !(input.scale() > 0)) return {{127.5F}, {127.5F}};
  return {{input.zeroPoint() - lowest}, {1 / input.scale()}};
}

Tensor pictureTensor(const Bytes& file, const Input& input, const std::optional<Shape>& shape,
                     const Normalisation& normalisation, Resizing resizing) {
  const PictureDecoder* decoder = pictureDecoder();
  require(decoder,
          "it is no sound, .npy or .npz file, and only the passlens program reads pictures; give arrays instead");
  require(decoder->recognises(file),
          "it is no readable picture, sound, .npy or .npz file; a file of raw values must end in .bin or .raw");
  const std::unique_ptr<const DecodedPicture> picture = decoder->decode(file);
  return fromPicture(*picture, {input.type, shape.value_or(shapeForPicture(input, *picture)), input.quantization},
                     normalisation, resizing);
}

}  // namespace passlens::engine
