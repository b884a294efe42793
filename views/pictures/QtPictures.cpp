#include "views/pictures/QtPictures.h"

#include "core/formats/Files.h"
#include "engine/inputs/PictureBatches.h"
#include "views/pictures/PictureFile.h"

namespace passlens::views {
namespace {

using engine::Resizing;

QImage resized(const QImage& picture, QSize size, engine::Resizing resizing) {
  // What a copy takes from beyond the edges is black.
  const auto middleOf = [](const QImage& image, QSize part) {
    return image.copy({QPoint((image.width() - part.width()) / 2, (image.height() - part.height()) / 2), part});
  };
  const auto fitted = [](QSize inner, QSize outer) {
    return inner.scaled(outer, Qt::KeepAspectRatio).expandedTo({1, 1});
  };
  const QImage kept = resizing == engine::Resizing::Crop ? middleOf(picture, fitted(size, picture.size())) : picture;
  const QSize filled = resizing == engine::Resizing::Letterbox ? fitted(picture.size(), size) : size;
  return middleOf(kept.scaled(filled, Qt::IgnoreAspectRatio, Qt::SmoothTransformation), size);
}

class QtPicture final : public engine::DecodedPicture {
public:
  explicit QtPicture(QImage image) : image_(std::move(image)) {}

  int width() const override { return image_.width(); }
  int height() const override { return image_.height(); }

  std::vector<std::uint8_t> pixels(int width, int height, int channels, engine::Resizing resizing) const override {
    const QImage full = image_.convertToFormat(channels == 4 ? QImage::Format_ARGB32 : QImage::Format_RGB32);
    const QImage scaled = resized(full, {width, height}, resizing)
                              .convertToFormat(channels == 1 ? QImage::Format_Grayscale8 : QImage::Format_RGBA8888);
    const int pixelBytes = scaled.depth() / 8;
    std::vector<std::uint8_t> bytes;
    bytes.reserve(static_cast<std::size_t>(scaled.width()) * scaled.height() * channels);
    for (int y = 0; y < scaled.height(); ++y) {
      const uchar* pixel = scaled.constScanLine(y);
      for (int x = 0; x < width; ++x, pixel += pixelBytes) std::copy_n(pixel, channels, std::back_inserter(bytes));
    }
    return bytes;
  }

private:
  QImage image_;
};

class QtPictureDecoder final : public engine::PictureDecoder {
public:
  std::vector<std::string> suffixes() const override {
    std::vector<std::string> all;
    for (const QString& suffix : pictureSuffixes()) all.push_back(suffix.toStdString());
    return all;
  }

  bool recognises(const Bytes& file) const override { return isPicture(file); }

  std::unique_ptr<engine::DecodedPicture> decode(const Bytes& file) const override {
    return std::make_unique<QtPicture>(readPicture(file));
  }
};

QImage previewOf(const engine::InputSource& source, const Tensor& input) {
  constexpr int kSide = 320;
  const std::optional<engine::PictureAxes> axes = engine::pictureAxes(engine::oneOfBatch(input.shape));
  if (!axes || source.file.empty() || source.isRaw()) return {};
  const Bytes file = readFile(source.file);
  if (!isPicture(file)) return {};
  const QSize size = QSize(axes->width, axes->height).scaled(kSide, kSide, Qt::KeepAspectRatio).expandedTo({1, 1});
  return resized(readPicture(file).convertToFormat(QImage::Format_RGB32), size, source.resizing)
      .convertToFormat(QImage::Format_RGB888);
}

}  // namespace

void installPictureDecoder() {
  static const auto& decoder = *new QtPictureDecoder;  // A job may still use it while the program exits.
  engine::setPictureDecoder(decoder);
}

QImage thumbnailOf(std::span<const engine::InputSource> sources, std::span<const Tensor> inputs) {
  for (std::size_t index = 0; index < std::min(sources.size(), inputs.size()); ++index) {
    if (QImage picture = previewOf(sources[index], inputs[index]); !picture.isNull()) return picture;
  }
  return {};
}

}  // namespace passlens::views
