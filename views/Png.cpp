#include "views/Png.h"

#include <QImage>

#include <png.h>

#include "core/support/Error.h"

namespace passlens::views {

QByteArray encodePng(const QImage& image) {
  const QImage pixels = image.convertToFormat(QImage::Format_RGB888);
  require(!pixels.isNull(), "there is not enough memory for the picture");
  png_image header{.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(pixels.width()),
                   .height = static_cast<png_uint_32>(pixels.height()),
                   .format = PNG_FORMAT_RGB,
                   .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  QByteArray bytes(static_cast<qsizetype>(size), Qt::Uninitialized);
  const bool isWritten = png_image_write_to_memory(&header, bytes.data(), &size, 0, pixels.constBits(),
                                                   static_cast<png_int_32>(pixels.bytesPerLine()), nullptr);
  require(isWritten, "cannot encode the picture: {}", std::string_view(header.message));
  bytes.truncate(static_cast<qsizetype>(size));
  return bytes;
}

}  // namespace passlens::views
