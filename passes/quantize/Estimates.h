// What each precision of an operator would cost, without trying it. An error is the squared error of the model's
// outputs over their own energy. Small ones add up.
#pragma once

#include "passes/Pass.h"
#include "passes/quantize/IntegerKernels.h"

namespace passlens::passes::quantize {

struct Calibration;

/// Which of the passes that lessen the error will run.
struct Remedies {
  bool smoothing = true, chosenRanges = true, compensation = true;
};

struct OperatorEstimate {
  double error = 0;
  double weightBytes = 0;  ///< In the file, with their scales.
  bool isSmoothed = false;
};

class Estimator {
public:
  /// Calibrates the context's stage, unless the samples' memo has that already.
  Estimator(const PassContext& context, const Remedies& remedies);

  /// From rounding its weights, the results that it computes, and an input that it rounds as it runs. Nothing if it
  /// cannot have that precision on these samples. Any thread may ask.
  std::optional<OperatorEstimate> ofOperator(const Location& instr, Precision precision, KernelSet kernels) const;

  /// From rounding a float tensor to int8 or int16.
  double conversionError(ModuleId module, ObjectId tensor, ElementType type) const;
  /// Its mean number of elements in a run. 0 if no sample reached it.
  double elementsOf(ModuleId module, ObjectId tensor) const;
  /// The operators that have the same weights as this one, itself included. Empty if there is no other.
  std::span<const Location> sharersOf(const Location& instr) const;

  /// Calls the task for each index below `count`, on the context's threads.
  void forEach(std::size_t count, const std::function<void(std::size_t)>& task) const;

private:
  double resultError(const Module& module, const Operation& operation, ElementType type) const;
  double constantError(const Module& module, const Operation& operation, double relativeError, double meanSquare) const;

  std::shared_ptr<const Calibration> calibration_;
  Remedies remedies_;
  int threads_;
};

}  // namespace passlens::passes::quantize
