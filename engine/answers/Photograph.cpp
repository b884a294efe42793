#include "engine/answers/Photograph.h"

#include <algorithm>
#include <cmath>

#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "engine/answers/ModelOutputs.h"
#include "engine/inputs/PictureBatches.h"

namespace passlens::engine {
namespace {

constexpr int kLongestShownSide = 1280;

Box placeOfInput(const Photograph& photograph, const PictureAxes& input, Resizing resizing) {
  if (resizing == Resizing::Stretch) return {};
  const double across = 1.0 * input.width / photograph.width;
  const double down = 1.0 * input.height / photograph.height;
  const double zoom = resizing == Resizing::Crop ? std::max(across, down) : std::min(across, down);
  return {(1 - across / zoom) / 2, (1 - down / zoom) / 2, (1 + across / zoom) / 2, (1 + down / zoom) / 2};
}

Photograph photographFrom(const DecodedPicture& picture, const PictureAxes& input, Resizing resizing) {
  const double zoom = std::min(1.0, 1.0 * kLongestShownSide / std::max(picture.width(), picture.height()));
  const auto shown = [&](int side) { return std::max(1, static_cast<int>(std::lround(side * zoom))); };
  Photograph photograph{picture.width(), picture.height(), shown(picture.width()), shown(picture.height())};
  photograph.rgb = picture.pixels(photograph.shownWidth, photograph.shownHeight, 3, Resizing::Stretch);
  if (photograph.rgb.empty()) unsupported("there is not enough memory to scale the picture");
  photograph.input = placeOfInput(photograph, input, resizing);
  return photograph;
}

Photograph photographFrom(const Tensor& input, const PictureAxes& axes) {
  const OutputTable pixels(input, axes.height * axes.width, axes.channelsFirst);
  const auto [least, most] = pixels.range(0, 3);
  const auto width = static_cast<int>(axes.width);
  const auto height = static_cast<int>(axes.height);
  Photograph photograph{width, height, width, height};
  for (std::int64_t pixel = 0; pixel < pixels.rows(); ++pixel) {
    for (std::int64_t channel = 0; channel < 3; ++channel) {
      const double share = (pixels.at(pixel, channel % axes.channels) - least) / (most - least);
      photograph.rgb.push_back(std::isfinite(share) ? static_cast<std::uint8_t>(std::lround(255 * share)) : 128);
    }
  }
  return photograph;
}

}  // namespace

std::optional<Photograph> photographOf(std::span<const InputSource> sources, std::span<const Tensor> inputs) {
  const auto input = std::ranges::find_if(inputs, [](const Tensor& each) {
    const std::optional<PictureAxes> axes = isNumeric(each.type) ? pictureAxes(oneOfBatch(each.shape)) : std::nullopt;
    return axes && axes->height > 1 && axes->width > 1 && std::max(axes->height, axes->width) <= INT16_MAX;
  });
  if (input == inputs.end()) return std::nullopt;
  const PictureAxes axes = *pictureAxes(oneOfBatch(input->shape));
  for (const InputSource& source : sources) {
    if (!pictureDecoder() || source.fill || source.file.empty() || source.isRaw()) continue;
    if (const Bytes file = readFile(source.file); pictureDecoder()->recognises(file))
      return photographFrom(*pictureDecoder()->decode(file), axes, source.resizing);
  }
  return photographFrom(input->rank() == 4 ? firstOfBatch(*input) : *input, axes);
}

}  // namespace passlens::engine
