// The engine has no code for picture formats. The program that uses it supplies some.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/support/Bytes.h"

namespace passlens::engine {

/// How a picture of other proportions gets those of an input.
enum class Resizing { Stretch, Crop, Letterbox };

class DecodedPicture {
public:
  virtual ~DecodedPicture() = default;

  virtual int width() const = 0;
  virtual int height() const = 0;
  /// The pixels at that size, row by row, with 1 (grey), 3 (RGB) or 4 (RGBA) bytes each. Empty if memory runs out.
  virtual std::vector<std::uint8_t> pixels(int width, int height, int channels, Resizing resizing) const = 0;
};

/// Any thread may use it.
class PictureDecoder {
public:
  virtual ~PictureDecoder() = default;

  /// Of the files that it reads, in lower case: "png", "jpg" and so on.
  virtual std::vector<std::string> suffixes() const = 0;
  /// Whether the bytes begin as a picture does.
  virtual bool recognises(const Bytes& file) const = 0;
  /// Throws InvalidInput if the picture is damaged or cut short.
  virtual std::unique_ptr<DecodedPicture> decode(const Bytes& file) const = 0;
};

/// It must last as long as the process.
void setPictureDecoder(const PictureDecoder& decoder);
/// Null until one is set. No file is then taken for a picture.
const PictureDecoder* pictureDecoder();

}  // namespace passlens::engine
