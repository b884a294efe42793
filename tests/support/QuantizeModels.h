// Small float models and made-up inputs for the quantiser.
#pragma once

#include <functional>

#include "engine/quantize/Workshop.h"

namespace passlens::test {

/// "f32[3,4] = [...]": normally distributed values, each times scaleAt(its index).
std::string randomConstant(
    const Shape& shape, std::uint64_t seed,
    const std::function<double(std::int64_t)>& scaleAt = [](std::int64_t) { return 0.2; });

/// Random inputs that stand for real ones.
engine::quantize::Dataset trustedRandomInputs(const Model& model);

/// With all of the optional passes but `without`, for one precision throughout.
engine::quantize::Recipe uniformRecipe(engine::quantize::Precision precision,
                                       engine::quantize::KernelSet target = engine::quantize::KernelSet::Litert,
                                       std::string_view without = {});

/// A workshop on those inputs.
engine::quantize::Workshop workshopFor(const Model& model, const engine::quantize::Recipe& base,
                                       bool integersOnly = false, int threads = 1);

/// Four FullyConnected layers of 64 channels. The second is far more sensitive than the rest.
std::string unevenPerceptron();

/// `many` and `one` apply the same weights to 8 rows and to 1.
std::string twoSignatures();

/// Coordinates up to 320 and scores up to 1 in one output, as a YOLO head has them.
std::string boxesAndScores();

}  // namespace passlens::test
