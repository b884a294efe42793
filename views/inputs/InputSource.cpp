#include "views/inputs/InputSource.h"

#include <QBuffer>
#include <QImage>
#include <QImageReader>
#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/formats/Archive.h"
#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/ir/Naming.h"
#include "core/ir/TensorValues.h"
#include "core/support/Error.h"
#include "core/support/Limits.h"
#include "core/support/Parsing.h"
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

/// Null if it is none.
QImage readPicture(const Bytes& file) {
  // Qt's own limit refuses the photos of a 48-megapixel camera.
  static std::once_flag once;
  std::call_once(once, QImageReader::setAllocationLimit, static_cast<int>(limits::kUnpackedBytes >> 20));
  QByteArray bytes = QByteArray::fromRawData(file.as<char>().data(), file.size());
  QBuffer device(&bytes);
  QImageReader reader(&device);
  reader.setAutoTransform(true);
  return reader.read();
}

Tensor filledWith(double value, const TensorSpec& spec) {
  const std::optional<std::uint64_t> size = byteSize(ElementType::Float64, spec.count());
  require(isNumeric(spec.type) && size.has_value(), "expected {}, which no number fills", specText(spec));
  if (!isFloat(spec.type) && !spec.isQuantized()) {
    const IntegerRange range = rangeOf(spec.type);
    require(value == std::trunc(value) && value >= range.min && value <= range.max, "expected {}, found {}",
            specText(spec), value);
  }
  const Buffer values(*size);
  std::ranges::fill(values.as<double>(), value);
  return fromRealValues(spec, values.as<double>());
}

Tensor fromRaw(const Bytes& file, const TensorSpec& spec) {
  const std::optional<std::uint64_t> size = byteSize(spec.type, spec.count());
  require(size.has_value(), "expected {}, which has no raw form", specText(spec));
  require(*size == file.size(), "expected {}, which takes {} bytes, found {} bytes", specText(spec), *size,
          file.size());
  return {spec, Bytes::copyOf(file.text())};
}

/// None unless the file is a zip.
std::vector<ArchiveEntry> arraysIn(const Bytes& file) {
  std::vector<ArchiveEntry> entries = file.text().starts_with("PK") ? listArchive(file) : std::vector<ArchiveEntry>();
  std::erase_if(entries, [](const ArchiveEntry& entry) { return !entry.name.ends_with(".npy"); });
  return entries;
}

std::string_view arrayName(const ArchiveEntry& array) {
  return std::string_view(array.name).substr(0, array.name.rfind('.'));
}

/// NumPy calls the arrays that it is given without names arr_0, arr_1, ...
std::set<std::size_t> inputsFor(const Model& model, ModuleId entry, const ArchiveEntry& array) {
  const std::string_view name = arrayName(array);
  std::set<std::size_t> positions = inputsNamed(model, entry, name);
  if (positions.empty() && (name.starts_with("arr_") || name.starts_with("input_")))
    return inputsNamed(model, entry, name.substr(name.find('_') + 1));
  return positions;
}

const ArchiveEntry& arrayFor(const Model& model, ModuleId entry, std::size_t inputIndex,
                             const std::vector<ArchiveEntry>& arrays) {
  for (const ArchiveEntry& array : arrays) {
    if (inputsFor(model, entry, array).contains(inputIndex)) return array;
  }
  require(arrays.size() == 1, "no array has this input's name or is arr_{}; there are {}", inputIndex,
          join(arrays, ", ", [](const ArchiveEntry& array) { return quote(arrayName(array)); }));
  return arrays[0];
}

}  // namespace

std::set<std::size_t> inputsNamed(const Model& model, ModuleId entry, std::string_view name) {
  const std::vector<InputId>& inputs = model[entry].inputs();
  std::set<std::size_t> positions;
  for (const Signature& signature : model.info().signatures) {
    for (const auto& [entryName, input] : signature.inputs) {
      if (signature.module != entry || entryName != name) continue;
      if (const auto found = std::ranges::find(inputs, input); found != inputs.end())
        positions.insert(found - inputs.begin());
    }
  }
  if (!positions.empty()) return positions;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (model[entry][inputs[i]].name == name) positions.insert(i);
  }
  if (const auto position = wholeNumber<std::size_t>(name); positions.empty() && position && *position < inputs.size())
    return {*position};
  return positions;
}

std::set<std::size_t> inputsFilledBy(const Model& model, ModuleId entry, const std::filesystem::path& file) {
  std::set<std::size_t> positions;
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return positions;
  for (const ArchiveEntry& array : arraysIn(readFile(file))) positions.merge(inputsFor(model, entry, array));
  return positions;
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
  if (!input.isQuantized()) return {{-lowest}, {1}};
  if (bitsOf(input.type) != 8 || !(input.scale() > 0)) return {{127.5F}, {127.5F}};
  return {{input.zeroPoint() - lowest}, {1 / input.scale()}};
}

Tensor loadInput(const Model& model, ModuleId moduleId, std::size_t inputIndex, const InputSource& source) {
  const Module& module = model[moduleId];
  const InputId id = module.inputs().at(inputIndex);
  const Input& input = module[id];
  const TensorSpec spec{input.type, source.shape.value_or(input.nominalShape()), input.quantization};
  if (source.file.empty() && !source.fill) return passes::randomInput(module, id, spec.shape, source.seed);

  const Bytes file = source.fill ? Bytes() : readFile(source.file);
  try {
    if (source.fill) return filledWith(*source.fill, spec);
    if (file.text().starts_with("\x93NUMPY")) return convert(readNpy(file), input);
    if (const std::vector<ArchiveEntry> arrays = arraysIn(file); !arrays.empty())
      return convert(readNpy(readArchiveEntry(file, arrayFor(model, moduleId, inputIndex, arrays).name)), input);
    if (const QImage picture = readPicture(file); !picture.isNull()) {
      return fromPicture(
          picture, {input.type, source.shape.value_or(shapeForPicture(input, picture)), input.quantization},
          source.normalisation ? *source.normalisation : defaultNormalisation(model, moduleId, inputIndex),
          source.resizing);
    }
    require(source.file.extension() == ".bin" || source.file.extension() == ".raw",
            "it is no readable picture, .npy or .npz file; a file of raw values must end in .bin or .raw");
    return fromRaw(file, spec);
  } catch (const InvalidInput&) {
    const std::string given = source.fill ? "the constant" : printable(source.file.filename().string());
    rethrowWithContext(fmt::format("{} for {}", given, describe(module, id)));
  }
}

QImage previewOf(const InputSource& source, const Tensor& input, int side) {
  const std::optional<PictureAxes> axes = pictureAxes(input.shape);
  const QImage picture = axes && !source.file.empty() ? readPicture(readFile(source.file)) : QImage();
  if (picture.isNull()) return {};
  const QSize size = QSize(axes->width, axes->height).scaled(side, side, Qt::KeepAspectRatio).expandedTo({1, 1});
  return resized(picture.convertToFormat(QImage::Format_RGB32), size, source.resizing)
      .convertToFormat(QImage::Format_RGB888);
}

}  // namespace passlens::views
