#include "views/inputs/InputSource.h"

#include <QBuffer>
#include <QImage>
#include <QImageReader>
#include <algorithm>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/ir/Naming.h"
#include "core/ir/TensorValues.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/debugger/StageRun.h"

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

Tensor fromPicture(const QImage& picture, const TensorSpec& spec, const Normalisation& normalisation) {
  const std::optional<PictureAxes> axes = pictureAxes(spec.shape);
  if (!axes || !isNumeric(spec.type) || spec.count() <= 0 || std::max(axes->height, axes->width) > INT16_MAX) {
    invalid("expected {}, which no picture fits", specText(spec));
  }
  require(!normalisation.mean.empty() && !normalisation.deviation.empty() &&
              std::ranges::count(normalisation.deviation, 0) == 0,
          "the normalisation needs a mean, and a deviation other than 0");
  const QImage scaled = picture.convertToFormat(axes->channels == 4 ? QImage::Format_ARGB32 : QImage::Format_RGB32)
                            .scaled(axes->width, axes->height, Qt::IgnoreAspectRatio, Qt::SmoothTransformation)
                            .convertToFormat(axes->channels == 1 ? QImage::Format_Grayscale8 : QImage::Format_RGBA8888);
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

/// NumPy's default types are wider than a model's. They convert, but an integer that would not survive is refused.
Tensor convert(Tensor array, const Input& input) {
  if (input.ranked && array.rank() + 1 == input.rank() && admits({input.type, {input.shape[0]}}, {1})) {
    const TensorSpec item{input.type, {input.shape.begin() + 1, input.shape.end()}};
    if (admits(item, array.shape)) array.shape.insert(array.shape.begin(), 1);
  }
  // A stored scalar may be a tensor of unknown rank.
  const bool rankFits = !input.ranked || input.rank() == 0 || array.rank() == input.rank();
  const TensorSpec spec{input.type, array.shape, input.quantization};
  if (rankFits && array.type == input.type) return {spec, array.data};
  const bool widths = (isFloat(array.type) && isFloat(input.type)) ||
                      (array.type == ElementType::Complex128 && input.type == ElementType::Complex64);
  if (rankFits && (widths || (isFloat(array.type) && input.isQuantized())))
    return fromRealValues(spec, realValues(array));
  if (rankFits && isInteger(array.type) && isInteger(input.type) &&
      (bitsOf(array.type) >= 32 || bitsOf(input.type) < 8)) {
    const std::vector<double> values = realValues(array);
    const IntegerRange range = rangeOf(input.type);
    if (std::ranges::all_of(values, [&](double value) {
          return value >= range.min && value <= range.max && std::abs(value) < 0x1p53;
        })) {
      return {spec, fromRealValues({spec.type, spec.shape}, values).data};
    }
  }
  invalid("expected {}, found {}", specText(input), specText(array));
}

QImage readPicture(const Bytes& file) {
  QByteArray bytes = QByteArray::fromRawData(file.text().data(), file.size());
  QBuffer device(&bytes);
  QImageReader reader(&device);
  reader.setAutoTransform(true);
  const QImage picture = reader.read();
  if (picture.isNull()) invalid("it is no .npy file, and no picture either ({})", reader.errorString().toStdString());
  return picture;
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

Tensor loadInput(const Model& model, ModuleId moduleId, std::size_t inputIndex, const InputSource& source) {
  const Module& module = model[moduleId];
  const InputId id = module.inputs().at(inputIndex);
  const Input& input = module[id];
  if (source.file.empty())
    return passes::randomInput(module, id, source.shape.value_or(input.nominalShape()), source.seed);

  const Bytes file = readFile(source.file);
  try {
    if (file.text().starts_with("\x93NUMPY")) return convert(readNpy(file), input);
    const QImage picture = readPicture(file);
    return fromPicture(
        picture, {input.type, source.shape.value_or(shapeForPicture(input, picture)), input.quantization},
        source.normalisation ? *source.normalisation : defaultNormalisation(model, moduleId, inputIndex));
  } catch (const InvalidInput&) {
    rethrowWithContext(fmt::format("{} for {}", printable(source.file.filename().string()), describe(module, id)));
  }
}

}  // namespace passlens::views
