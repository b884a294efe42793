#include "engine/answers/Anchors.h"

#include <cmath>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::engine {
namespace {

/// What divides a box's numbers in TensorFlow's Object Detection API.
constexpr std::array<float, 4> kSsdScales{10, 10, 5, 5};

/// A grid over the picture, with anchors of these widths and heights in every cell.
struct AnchorLayer {
  std::int64_t stride;
  std::vector<std::pair<float, float>> sizes;
};
using AnchorLayers = std::vector<AnchorLayer>;

std::int64_t cellsAlong(std::int64_t side, std::int64_t stride) { return (side + stride - 1) / stride; }

std::int64_t anchorCount(const AnchorLayers& layers, const PictureAxes& picture) {
  std::int64_t count = 0;
  for (const auto& [stride, sizes] : layers)
    count += cellsAlong(picture.height, stride) * cellsAlong(picture.width, stride) * std::ssize(sizes);
  return count;
}

/// `offset` is where in its cell an anchor lies.
std::vector<AnchorSet::Anchor> layOutAnchors(const AnchorLayers& layers, const PictureAxes& picture, float offset) {
  std::vector<AnchorSet::Anchor> anchors;
  for (const auto& [stride, sizes] : layers) {
    const std::int64_t rows = cellsAlong(picture.height, stride);
    const std::int64_t columns = cellsAlong(picture.width, stride);
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        for (const auto& [width, height] : sizes)
          anchors.push_back({(column + offset) / columns, (row + offset) / rows, width, height});
      }
    }
  }
  return anchors;
}

/// Six layers, whose anchors grow from 0.2 to 0.95 of the picture.
AnchorLayers ssdLayers() {
  constexpr int kLayers = 6;
  const auto scaleOf = [](int layer) {
    return layer == kLayers ? 1.F : std::lerp(0.2F, 0.95F, layer / (kLayers - 1.F));
  };
  const auto sized = [](float scale, float aspect) {
    return std::pair(scale * std::sqrt(aspect), scale / std::sqrt(aspect));
  };
  AnchorLayers layers{{16, {sized(0.1F, 1), sized(scaleOf(0), 2), sized(scaleOf(0), 0.5F)}}};
  for (int i = 1; i < kLayers; ++i) {
    AnchorLayer& layer = layers.emplace_back(16 << i);
    for (const float aspect : {1.F, 2.F, 0.5F, 3.F, 1.F / 3}) layer.sizes.push_back(sized(scaleOf(i), aspect));
    layer.sizes.push_back(sized(std::sqrt(scaleOf(i) * scaleOf(i + 1)), 1));
  }
  return layers;
}

/// MediaPipe's face, palm and pose detectors. Each anchor is the whole picture, and only its place differs.
std::vector<AnchorLayers> blazeForms() {
  const auto layer = [](std::int64_t stride, std::size_t perCell) {
    return AnchorLayer{stride, std::vector(perCell, std::pair(1.F, 1.F))};
  };
  return {{layer(4, 1)},
          {layer(8, 2), layer(16, 6)},
          {layer(16, 2), layer(32, 6)},
          {layer(8, 2), layer(16, 2), layer(32, 6)}};
}

/// One anchor for each cell, of the cell's size.
std::vector<AnchorLayers> yoloForms(const PictureAxes& picture) {
  std::vector<AnchorLayers> forms;
  for (const auto& [finest, coarsest] : {std::pair(8, 32), {8, 64}, {16, 32}, {4, 32}}) {
    AnchorLayers& layers = forms.emplace_back();
    for (int stride = finest; stride <= coarsest; stride *= 2)
      layers.push_back({stride, {{1.F * stride / picture.width, 1.F * stride / picture.height}}});
  }
  return forms;
}

AnchorSet anchorsInFile(const std::string& file) try {
  const Tensor array = readNpy(readFile(file));
  require(isFloat(array.type) && extentFromEnd(array.shape, 1) == 4,
          "expected rows of y, x, height and width, found {}", specText(array));
  AnchorSet set{.scales = kSsdScales};
  const OutputTable table(array, array.count() / 4, false);
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    const auto at = [&](std::int64_t column) { return static_cast<float>(table.at(row, column)); };
    set.anchors.push_back({at(1), at(0), at(3), at(2)});
  }
  return set;
} catch (const InvalidInput&) {
  rethrowWithContext("the anchors in " + printable(file));
}

}  // namespace

std::optional<AnchorSet> usualAnchors(std::string_view family, const PictureAxes& picture, std::int64_t count) {
  const std::vector<AnchorLayers> forms = family == "ssd"     ? std::vector(1, ssdLayers())
                                          : family == "blaze" ? blazeForms()
                                                              : yoloForms(picture);
  for (const AnchorLayers& layers : forms) {
    if (anchorCount(layers, picture) != count) continue;
    if (family == "yolox") return AnchorSet{layOutAnchors(layers, picture, 0)};
    if (family == "ssd") return AnchorSet{layOutAnchors(layers, picture, 0.5F), kSsdScales};
    const auto width = static_cast<float>(picture.width);
    const auto height = static_cast<float>(picture.height);
    return AnchorSet{layOutAnchors(layers, picture, 0.5F), {width, height, width, height}, false};
  }
  return std::nullopt;
}

AnchorSet anchorsFrom(const std::string& source, const ModelOutputs& outputs, std::int64_t count) {
  std::optional<AnchorSet> set;
  if (source == "metadata") {
    require(outputs.metadata().detector.has_value(), "the model's metadata has no anchors");
    set = outputs.metadata().detector->anchors;
  } else if (source.ends_with(".npy")) {
    set = anchorsInFile(source);
  } else {
    require(source == "ssd" || source == "blaze" || source == "yolox",
            "the anchors are none, ssd, blaze, yolox, metadata or a .npy file, not {}", quote(source));
    require(outputs.picture().has_value(), "anchors depend on the size of a picture, but no input is one");
    set = usualAnchors(source, *outputs.picture(), count);
  }
  require(set && std::ssize(set->anchors) == count, "there are {} boxes, and {} gives another number of anchors", count,
          printable(source));
  return *std::move(set);
}

int boxesPerYoloCell(const PictureAxes& picture, std::int64_t count) {
  for (const AnchorLayers& layers : yoloForms(picture)) {
    for (const int perCell : {1, 3}) {
      if (perCell * anchorCount(layers, picture) == count) return perCell;
    }
  }
  return 0;
}

}  // namespace passlens::engine
