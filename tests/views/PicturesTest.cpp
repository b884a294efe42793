#include <QBuffer>
#include <QtTest>
#include <random>

#include <fmt/core.h>

#include "engine/inputs/Pictures.h"
#include "tests/support/Models.h"
#include "views/pictures/PictureFile.h"
#include "views/pictures/QtPictures.h"

using namespace passlens;
using namespace passlens::views;
using namespace std::string_literals;

namespace {

QImage noise(int width, int height) {
  std::mt19937 random(1);
  QImage picture(width, height, QImage::Format_RGB32);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) picture.setPixel(x, y, random() | 0xff000000);
  }
  return picture;
}

std::string encoded(const QImage& picture, const char* format) {
  QBuffer buffer;
  picture.save(&buffer, format, 100);
  return buffer.data().toStdString();
}

std::vector<float> valuesOf(const std::string& file, std::int64_t channels = 3) {
  Input input;
  input.shape = {1, 12, 20, channels};
  const Tensor tensor =
      engine::pictureTensor(Bytes::copyOf(file), input, std::nullopt, {{0}, {1}}, engine::Resizing::Stretch);
  return {tensor.as<float>().begin(), tensor.as<float>().end()};
}

/// Qt writes no GIF. This one has 4 by 4 pixels, and starts its dictionary afresh for each.
std::string gif() {
  std::string file = "GIF87a\4\0\4\0\x86\0\0"s + std::string(3 * 128, '\x40') + ",\0\0\0\0\4\0\4\0\0\7\x21"s;
  for (char pixel = 0; pixel < 16; ++pixel) file += {'\x80', pixel};
  return file + "\x81\0;"s;
}

/// Puts an eXIf chunk after the header. Its checksum is wrong, which libpng forgives in such a chunk.
std::string withOrientation(std::string png, char orientation) {
  return png.insert(33,
                    "\0\0\0\x1a"
                    "eXIfMM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0"s +
                        orientation + std::string(10, '\0'));
}

}  // namespace

class PicturesTest : public QObject {
  Q_OBJECT

  const QImage picture_ = noise(20, 12);

private slots:
  void initTestCase() { installPictureDecoder(); }

  void everyLosslessFormatGivesTheSameValues() {
    for (const char* format : {"bmp", "ppm", "tiff", "webp"}) {
      QVERIFY2(pictureSuffixes().contains(format), format);
      QCOMPARE(valuesOf(encoded(picture_, format)), valuesOf(encoded(picture_, "png")));
    }
  }

  void depthAndAlphaChangeNothing() {
    QImage translucent = picture_.convertToFormat(QImage::Format_ARGB32);
    for (int x = 0; x < 20; ++x) translucent.setPixel(x, 3, translucent.pixel(x, 3) & 0x40ffffff);
    const std::vector<float> expected = valuesOf(encoded(picture_, "png"));
    QCOMPARE(valuesOf(encoded(translucent, "png")), expected);
    QCOMPARE(valuesOf(encoded(translucent.convertToFormat(QImage::Format_RGBA64), "png")), expected);
  }

  void greyKeepsItsLevels() {
    QImage grey(20, 12, QImage::Format_Grayscale8);
    QImage deep(20, 12, QImage::Format_Grayscale16);
    std::vector<float> levels;
    for (int level = 0; level < 240; ++level) {
      grey.scanLine(level / 20)[level % 20] = level;
      reinterpret_cast<quint16*>(deep.scanLine(level / 20))[level % 20] = level * 257;
      levels.push_back(level);
    }
    for (const QImage& form : {grey, deep, grey.convertToFormat(QImage::Format_RGB32)})
      QCOMPARE(valuesOf(encoded(form, "png"), 1), levels);
  }

  void aPngIsTurnedUpright() {
    const QImage left = picture_.transformed(QTransform().rotate(-90));
    const QImage right = picture_.transformed(QTransform().rotate(90));
    const std::array stored{picture_,
                            picture_.mirrored(true, false),
                            picture_.mirrored(true, true),
                            picture_.mirrored(),
                            left.mirrored(),
                            left,
                            right.mirrored(),
                            right};
    for (char orientation = 1; const QImage& form : stored)
      QCOMPARE(valuesOf(withOrientation(encoded(form, "png"), orientation++)), valuesOf(encoded(picture_, "png")));
  }

  void aPictureThatIsCutShortIsRefused() {
    std::vector<std::string> files{gif()};
    for (const char* format : {"png", "jpeg", "bmp", "ppm", "tiff", "webp"}) files.push_back(encoded(picture_, format));
    for (const std::string& file : files) {
      const QImage whole = readPicture(Bytes::copyOf(file));
      QCOMPARE(readPicture(Bytes::copyOf(file + "trailing bytes")), whole);
      // The last bytes of some formats say nothing about the pixels.
      for (std::size_t size = 1; size < file.size(); size += 7) {
        QImage part;
        const std::string error = test::errorOf([&] { part = readPicture(Bytes::copyOf(file.substr(0, size))); });
        QVERIFY2(!error.empty() || part == whole, fmt::format("{} bytes of {}", size, file.substr(0, 4)).c_str());
      }
    }
    const std::string jpeg = encoded(picture_, "jpeg");
    VERIFY_CONTAINS(test::errorOf([&] { valuesOf(jpeg.substr(0, jpeg.size() - 100) + "\xff\xd9"); }), "cut short");
  }
};

QTEST_GUILESS_MAIN(PicturesTest)
#include "PicturesTest.moc"
