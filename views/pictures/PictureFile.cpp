#include "views/pictures/PictureFile.h"

#include <QBuffer>
#include <QDataStream>
#include <QImageReader>
#include <QtEndian>
#include <csetjmp>
#include <cstdio>
#include <mutex>

#include <jpeglib.h>
// This one needs the above.
#include <jerror.h>

#include "core/support/Error.h"
#include "core/support/Limits.h"

namespace passlens::views {
namespace {

/// A file's bytes for Qt's readers. It notes whether one of them wanted more than there is.
class WatchedBuffer : public QBuffer {
public:
  explicit WatchedBuffer(const Bytes& file) {
    setData(QByteArray::fromRawData(file.as<char>().data(), file.size()));
    open(ReadOnly | Unbuffered);
  }

  bool cameShort = false;  ///< A read got less than it asked for.
  bool ranDry = false;     ///< A read got nothing.

protected:
  qint64 readData(char* data, qint64 wanted) override {
    const qint64 got = QBuffer::readData(data, wanted);
    cameShort |= got < wanted;
    ranDry |= got <= 0 && wanted > 0;
    return got;
  }
};

/// libjpeg only warns when the data ends early, and paints the rest grey. Qt does not pass the warning on.
bool isWholeJpeg(const Bytes& file) {
  jpeg_decompress_struct decoder{};
  jpeg_error_mgr errors{};
  std::jmp_buf failure;
  decoder.err = jpeg_std_error(&errors);
  decoder.client_data = &failure;
  // NOLINTBEGIN(modernize-avoid-setjmp-longjmp): libjpeg has no other way to end a call.
  errors.error_exit = [](j_common_ptr state) { std::longjmp(*static_cast<std::jmp_buf*>(state->client_data), 1); };
  errors.emit_message = [](j_common_ptr state, int /*level*/) {
    for (const int loss : {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC}) {
      if (state->err->msg_code == loss) state->err->error_exit(state);
    }
  };
  if (setjmp(failure) != 0) {
    jpeg_destroy_decompress(&decoder);
    return false;
  }
  // NOLINTEND(modernize-avoid-setjmp-longjmp)
  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, file.as<unsigned char>().data(), file.size());
  jpeg_read_header(&decoder, TRUE);
  decoder.scale_denom = 8;  // This reads all the data, with the least work.
  jpeg_start_decompress(&decoder);
  JSAMPARRAY row = decoder.mem->alloc_sarray(reinterpret_cast<j_common_ptr>(&decoder), JPOOL_IMAGE,
                                             decoder.output_width * decoder.output_components, 1);
  while (decoder.output_scanline < decoder.output_height) jpeg_read_scanlines(&decoder, row, 1);
  jpeg_destroy_decompress(&decoder);
  return true;
}

/// The EXIF block of a PNG or WebP file, which both consist of chunks with a name and a length. Empty if there is none.
std::string_view exifChunk(std::string_view file, bool isPng) {
  constexpr std::size_t kChunkHeader = 8;
  for (std::size_t at = isPng ? 8 : 12; at + kChunkHeader <= file.size();) {
    const std::size_t length = isPng ? qFromBigEndian<quint32>(&file[at]) : qFromLittleEndian<quint32>(&file[at + 4]);
    if (isPng ? file.substr(at + 4, 4) == "eXIf" : file.substr(at, 4) == "EXIF") {
      const std::string_view block = file.substr(at + kChunkHeader, length);
      return block.substr(block.starts_with("Exif") && block.size() >= 6 ? 6 : 0);
    }
    at += kChunkHeader + length + (isPng ? 4 : length % 2);  // A checksum, or padding.
  }
  return {};
}

/// From 1, which is upright, to 8.
int orientationIn(std::string_view exif) {
  constexpr quint16 kOrientationTag = 0x112;
  QDataStream in(QByteArray(exif.data(), exif.size()));
  in.setByteOrder(exif.starts_with("II") ? QDataStream::LittleEndian : QDataStream::BigEndian);
  quint32 signature = 0, directory = 0;
  quint16 entries = 0;
  in >> signature >> directory;
  if (directory >= exif.size() || !in.device()->seek(directory)) return 1;
  for (in >> entries; entries > 0; --entries) {
    quint16 tag = 0, type = 0, value = 0, padding = 0;
    quint32 count = 0;
    in >> tag >> type >> count >> value >> padding;
    if (tag == kOrientationTag) return value >= 1 && value <= 8 ? value : 1;
  }
  return 1;
}

QImage upright(const QImage& picture, int orientation) {
  const QImage turned = orientation >= 5 ? picture.transformed(QTransform(0, 1, 1, 0, 0, 0)) : picture;
  const int mirroring = (orientation - 1) % 4;
  return turned.mirrored(mirroring == 1 || mirroring == 2, mirroring >= 2);
}

}  // namespace

QStringList pictureSuffixes() { return QString(QImageReader::supportedImageFormats().join(' ')).split(' '); }

bool isPicture(const Bytes& file) {
  WatchedBuffer device(file);
  return !QImageReader::imageFormat(&device).isEmpty();
}

QImage readPicture(const Bytes& file) {
  // Qt's own limit refuses the photos of a 48-megapixel camera.
  static std::once_flag once;
  std::call_once(once, QImageReader::setAllocationLimit, static_cast<int>(limits::kUnpackedBytes >> 20));
  WatchedBuffer device(file);
  QImageReader reader(&device);
  reader.setAutoTransform(true);
  const QByteArray format = reader.format();
  device.cameShort = device.ranDry = false;  // Telling the format looks ahead.
  const QImage picture = reader.read();
  // The readers of BMP and TIFF ask for exactly what they need, and that of GIF for blocks until it has a frame.
  const bool isWhole = !picture.isNull() && (format != "jpeg" || isWholeJpeg(file)) &&
                       ((format != "bmp" && format != "tiff") || !device.cameShort) &&
                       (format != "gif" || !device.ranDry);
  require(isWhole, "the {} picture is cut short, damaged or too large", format.toUpper().toStdString());

  QImage pixels = picture.convertToFormat(QImage::Format_ARGB32);
  if (format != "png" && format != "webp") return pixels;
  return upright(pixels, orientationIn(exifChunk(file.text(), format == "png")));
}

}  // namespace passlens::views
