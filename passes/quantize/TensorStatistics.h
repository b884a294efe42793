// What calibration knows of one float tensor.
#pragma once

#include "passes/quantize/Calculator.h"
#include "passes/quantize/ErrorHistogram.h"

namespace passlens::passes::quantize {

/// The value with all that its readers cannot tell apart made alike: a HardSwish gives 0 for anything below -3. Such
/// values cost nothing to clip.
Tensor saturatedForReaders(const Module& module, ObjectId tensor, const Tensor& value);

/// Sums are over all samples, each divided by the number of samples. An error is the squared error of the model's
/// outputs over their own energy, so that 0.001 is an SQNR of 30 dB.
struct TensorStatistics {
  Range range;
  bool hasHugeValues = false;  ///< They are not in the range.
  /// The tensor is in a loop, or in a subgraph with several callers. Only its range comes from all of its values.
  bool repeats = false;
  std::size_t samplesAtLow = 0, samplesAtHigh = 0;

  double peaks = 0, squaredPeaks = 0;  ///< The largest magnitude in each sample.
  double samples = 0;                  ///< The share of those that reach it.
  double elements = 0;
  double energy = 0;       ///< The sum of its squares.
  double sensitivity = 0;  ///< The error if each element is off by 1, independently.
  ErrorHistogram histogram;
  Grid bestInt8Grid;
  Range bestInt16Range;  ///< With its headroom, it still covers `range`.

  /// Along the last axis, if they were asked for. Elements that are 0 have no sensitivity, since they round exactly.
  Row channelSensitivities;
  Matrix channelPeaks;  ///< A row for the even samples, and one for the odd.

  /// Of one of so many samples.
  static TensorStatistics of(const Tensor& value, const Tensor& gradient, std::size_t sample, std::size_t samples,
                             bool withChannels);
  void add(const TensorStatistics& sample);
  /// Call it after the last sample.
  void chooseGrids();

  double errorOn(const Grid& grid) const;
  /// The error if the tensor is as wrong as it is large.
  double influence() const { return elements > 0 ? sensitivity * energy / elements : 0; }

private:
  /// An end of the range that several samples reach exactly is taken for a limit, such as that of a ReLU6.
  Tail tail() const;
};

}  // namespace passlens::passes::quantize
