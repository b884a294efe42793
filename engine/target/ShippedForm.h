#pragma once

#include <stop_token>

#include "core/ir/Model.h"
#include "engine/target/Target.h"

namespace passlens::engine {

/// .tflite, unless the model came as .circle and the target may read that.
FileFormat shippedFormat(const Model& model, const Target& target);

/// The stage as the target is to get it. A .tflite file as it was opened stays as it is, faults and all, and any other
/// stage is as it would be saved. Tensors get names that a log can tell apart. Instructions keep their ids.
/// Throws InvalidInput for a model with errors, and Unsupported for a stage that no file can hold.
Model shippedForm(const Model& stage, const Target& target, const std::stop_token& stop = {});

}  // namespace passlens::engine
