#include "views/inputs/Pictures.h"

#include <algorithm>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"

namespace passlens::views {
namespace {

struct PictureAxes {
  std::int64_t height, width, channels;
  bool channelsFirst;
};

std::optional<PictureAxes> pictureAxes(const Shape& shape) {
  if (shape.size() != 3 && (shape.size() != 4 || shape[0] != 1)) return std::nullopt;
  const auto isDepth = [](std::int64_t extent) { return extent == 1 || extent == 3 || extent == 4; };
  const std::span<const std::int64_t> last = std::span(shape).last(3);
  if (isDepth(last[2])) return PictureAxes{last[0], last[1], last[2], false};
  return isDepth(last[0]) ? std::optional(PictureAxes{last[1], last[2], last[0], true}) : std::nullopt;
}

/// Dynamic extents come from the picture, unless the file suggests real ones.
Shape shapeForPicture(const Input& input, const QImage& picture) {
  Shape shape = input.nominalShape();
  const std::optional<PictureAxes> axes = pictureAxes(shape);
  if (!axes || !input.ranked) return shape;
  const std::size_t rows = shape.size() - (axes->channelsFirst ? 2 : 3);
  if (input.shape[rows] == kDynamic && shape[rows] == 1) shape[rows] = picture.height();
  if (input.shape[rows + 1] == kDynamic && shape[rows + 1] == 1) shape[rows + 1] = picture.width();
  return shape;
}

QImage resized(const QImage& picture, QSize size, Resizing resizing) {
  // What a copy takes from beyond the edges is black.
  const auto middleOf = [](const QImage& image, QSize part) {
    return image.copy({QPoint((image.width() - part.width()) / 2, (image.height() - part.height()) / 2), part});
  };
  const auto fitted = [](QSize inner, QSize outer) {
    return inner.scaled(outer, Qt::KeepAspectRatio).expandedTo({1, 1});
  };
  const QImage kept = resizing == Resizing::Crop ? middleOf(picture, fitted(size, picture.size())) : picture;
  const QSize filled = resizing == Resizing::Letterbox ? fitted(picture.size(), size) : size;
  return middleOf(kept.scaled(filled, Qt::IgnoreAspectRatio, Qt::SmoothTransformation), size);
}

Tensor fromPicture(const QImage& picture, const TensorSpec& spec, const Normalisation& normalisation,
                   Resizing resizing) {
  const std::optional<PictureAxes> axes = pictureAxes(spec.shape);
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
  const QImage full = picture.convertToFormat(axes->channels == 4 ? QImage::Format_ARGB32 : QImage::Format_RGB32);
  const QImage scaled = resized(full, QSize(axes->width, axes->height), resizing)
                            .convertToFormat(axes->channels == 1 ? QImage::Format_Grayscale8 : QImage::Format_RGBA8888);
  require(!scaled.isNull(), "there is not enough memory to scale the picture to {}", specText(spec));
  const int pixelBytes = scaled.depth() / 8;
  std::vector<double> values(spec.count());
  for (std::int64_t y = 0; y < axes->height; ++y) {
    const uchar* row = scaled.constScanLine(y);
    for (std::int64_t x = 0; x < axes->width; ++x) {
      for (std::int64_t c = 0; c < axes->channels; ++c) {
        const std::int64_t pixel = y * axes->width + x;
        values[axes->channelsFirst ? c * axes->height * axes->width + pixel : pixel * axes->channels + c] =
            (row[x * pixelBytes + c] - normalisation.mean[c % normalisation.mean.size()]) /
            normalisation.deviation[c % normalisation.deviation.size()];
      }
    }
  }
  return fromRealValues(spec, values);
}

}  // namespace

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
  if (!input.isQuantized()) return {{-lowest}, {1}};
  if (bitsOf(input.type) != 8 || !(input.scale() > 0)) return {{127.5F}, {127.5F}};
  return {{input.zeroPoint() - lowest}, {1 / input.scale()}};
}

Tensor pictureTensor(const Bytes& file, const Input& input, const std::optional<Shape>& shape,
                     const Normalisation& normalisation, Resizing resizing) {
  const QImage picture = readPicture(file);
  return fromPicture(picture, {input.type, shape.value_or(shapeForPicture(input, picture)), input.quantization},
                     normalisation, resizing);
}

QImage picturePreview(const Bytes& file, const Shape& input, Resizing resizing, int side) {
  const std::optional<PictureAxes> axes = pictureAxes(input);
  if (!axes || !isPicture(file)) return {};
  const QImage picture = readPicture(file);
  const QSize size = QSize(axes->width, axes->height).scaled(side, side, Qt::KeepAspectRatio).expandedTo({1, 1});
  return resized(picture.convertToFormat(QImage::Format_RGB32), size, resizing).convertToFormat(QImage::Format_RGB888);
}

}  // namespace passlens::views
