// A module's outputs as the evidence for their meaning, and as tables of numbers.
#pragma once

#include "core/formats/DecodedMetadata.h"
#include "core/tensor/TensorValues.h"
#include "engine/answers/Meaning.h"
#include "engine/inputs/Pictures.h"
#include "engine/session/RunResult.h"

namespace passlens::engine {

/// A row for each box, pose or pixel, however the tensor lays those out.
class OutputTable {
public:
  OutputTable(const Tensor& tensor, std::int64_t rows, bool channelsFirst)
      : reader_(tensor), rows_(rows), columns_(rows > 0 ? tensor.count() / rows : 0), channelsFirst_(channelsFirst) {}

  std::int64_t rows() const { return rows_; }
  std::int64_t columns() const { return columns_; }
  double at(std::int64_t row, std::int64_t column) const {
    return reader_[channelsFirst_ ? column * rows_ + row : row * columns_ + column];
  }

  /// The least and the greatest value in the columns from `first` up to, but without, `end`.
  std::pair<double, double> range(std::int64_t first, std::int64_t end) const;

  struct Best {
    std::int64_t index = 0;  ///< Counted from the first of the columns.
    double score = 0;
  };
  /// The greatest of a row's class scores, which lie in those columns, as a probability. It is never `skipped`.
  Best best(std::int64_t row, std::int64_t first, std::int64_t end, Meaning::Squashing squashing,
            std::int64_t skipped = -1) const;

private:
  ElementReader reader_;
  std::int64_t rows_;
  std::int64_t columns_;
  bool channelsFirst_;
};

/// For a score that stands alone, for which a softmax is a sigmoid.
double squashed(double score, Meaning::Squashing squashing);

/// The extent of an axis that is counted from the end, where the last is 1. It is 1 before the first axis.
std::int64_t extentFromEnd(const Shape& shape, std::size_t place);

/// The last three axes, read as a picture. Axes that are missing count as 1.
PictureAxes mapAxes(const Shape& shape, bool channelsFirst);

/// What computes an output, once reshapes, conversions and resizing are looked through.
struct OutputHead {
  OpKind kind = OpKind::Unknown;
  bool isActivated = false;
  std::size_t result = 0;               ///< Which of that operator's results it is.
  std::optional<std::int64_t> classes;  ///< Among which an ArgMax or a detector's post-processing chooses.
};

/// The model must be sound.
class ModelOutputs {
public:
  /// Without a run, the shapes are those of the file.
  ModelOutputs(Model model, ModuleId entry, std::span<const Tensor> inputs = {}, OutputValues values = {});

  const Model& model() const { return model_; }
  ModuleId entry() const { return entry_; }
  const DecodedMetadata& metadata() const { return metadata_; }
  /// Of the first input that is a picture.
  const std::optional<PictureAxes>& picture() const { return picture_; }

  /// How many pictures that input takes. The shapes and values here are those for the first.
  std::int64_t batch() const { return batch_; }

  std::size_t size() const { return shapes_.size(); }
  /// Empty for one that holds no numbers.
  const Shape& shape(std::size_t output) const { return shapes_.at(output); }
  std::int64_t count(std::size_t output) const { return elementCount(shape(output)); }
  bool holdsWholeNumbers(std::size_t output) const;
  OutputHead head(std::size_t output) const;
  /// Whether its name in the metadata, in a signature or as a tensor has one of these words.
  bool isNamed(std::size_t output, std::initializer_list<std::string_view> words) const;

  bool hasValue(std::size_t output) const;
  // These throw InvalidInput if there is no such output, or it was not computed or cannot be read in that way.
  /// Its last two axes.
  OutputTable rowsOf(std::size_t output, bool channelsFirst) const;
  /// So many rows, along whichever axis has that many.
  OutputTable rowsLike(std::size_t output, std::int64_t rows, bool channelsFirst) const;
  /// All in one row.
  OutputTable elementsOf(std::size_t output) const { return {value(output), 1, false}; }
  /// A row for each pixel of mapAxes().
  OutputTable pixelsOf(std::size_t output, bool channelsFirst) const;
  /// The input's width and height, by which places in pixels are divided; or else ones.
  std::pair<double, double> unitsOf(bool inPixels) const;

private:
  const Tensor& value(std::size_t output) const;
  const Output& claim(std::size_t output) const { return model_[entry_][model_[entry_].outputs().at(output)]; }

  Model model_;
  ModuleId entry_;
  OutputValues values_;
  DecodedMetadata metadata_;
  std::optional<PictureAxes> picture_;
  std::int64_t batch_ = 1;
  std::vector<Shape> shapes_;
};

}  // namespace passlens::engine
