// The statistics of a float stage on the user's samples, from one forward and one backward pass over each.
#pragma once

#include "passes/quantize/LayerStatistics.h"
#include "passes/quantize/Memo.h"
#include "passes/quantize/Precision.h"
#include "passes/quantize/TensorStatistics.h"
#include "passes/quantize/WeightRounding.h"

namespace passlens::passes::quantize {

struct Statistics {
  std::map<Location, TensorStatistics> tensors;  ///< A tensor that no sample reached has none.
  std::map<Location, LayerStatistics> layers;    ///< By instruction.

  const TensorStatistics* ofTensor(ModuleId module, ObjectId tensor) const;
  const LayerStatistics* ofLayer(const Location& instr) const;
};

enum class Detail : std::uint8_t {
  Channels,  ///< What it takes to equalise channels.
  Rounding,  ///< Histograms, and the feedback of errors between weights.
};

/// Of the context's stage. They are the same for any number of threads.
Statistics gatherStatistics(const PassContext& context, Detail detail);

/// For each operator whose weights another has too, in any module: all that have them. They must stay equal, or the
/// file would hold them twice.
using WeightSharers = std::map<Location, std::shared_ptr<std::vector<Location>>>;
WeightSharers findWeightSharers(const Model& model);

/// What `calibrate` leaves for the passes after it. They work out the rest when they need it, and keep it here.
struct Calibration : Statistics {
  Model stage;
  WeightSharers sharers;

  Memo<std::pair<Location, Precision>, std::optional<Row>> smoothingFactors;  ///< By tensor.
  Memo<std::uint64_t, RoundedWeights> roundedWeights;                         ///< By a hash of all that decides them.
  Memo<const std::byte*, std::optional<Tensor>> sourcesOfRounded;             ///< By the address of the rounded ones.
  Memo<std::pair<Location, const std::byte*>, Row> biasCorrections;           ///< By layer, and likewise.

  Calibration(Statistics statistics, const Model& model)
      : Statistics(std::move(statistics)), stage(model), sharers(findWeightSharers(model)) {}
};

std::shared_ptr<const Calibration> calibrateStage(const PassContext& context);

/// The one that `calibrate` has made in this run of the pipeline. Null if there is none.
const Calibration* calibrationOf(const PassContext& context);
inline constexpr const char* kNotCalibrated = "it has no statistics: `calibrate` must come first, and must reach it";

}  // namespace passlens::passes::quantize
