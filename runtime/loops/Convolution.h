// Convolutions, one pixel at a time.
#pragma once

#include "runtime/loops/Products.h"
#include "runtime/loops/Window.h"

namespace passlens::loops {

/// Weights are [output channel, tap, input channel of the group].
template <class Products>
struct Convolution {
  Window window;
  Index groups;
  Products products;

  template <class Input, class Output, class Weights, class Bias>
  void operator()(const Patch<Input>& patch, Output* pixel, const Weights& weights, const Bias* bias) const {
    const Index depth = window.inputChannels / groups;
    const Index filterLength = window.down.taps * window.across.taps * depth;
    const Index groupChannels = window.outputChannels / groups;
    // Where neighbouring taps lie side by side, a row of the patch is one long product.
    Patch<Input> runs = patch;
    Index length = depth;
    if (groups == 1 && patch.across.tapStep == 1 && patch.across.positionStep == 1 && patch.across.count > 1) {
      length *= patch.across.count;
      runs.across.count = 1;
    }
    for (Index group = 0; group < groups; ++group) {
      for (Index channel = group * groupChannels; channel < (group + 1) * groupChannels; ++channel) {
        typename Products::Sum sum = 0;
        window.forEachTap(runs, [&](const Input* x, Index tap) {
          sum += products.dot(x + group * depth, weights, channel * filterLength + tap * depth, length);
        });
        pixel[channel] = static_cast<Output>(products.finish(sum, bias, channel));
      }
    }
  }
};

/// Weights are [tap, output channel].
template <class Products>
struct DepthwiseConvolution {
  Window window;
  Products products;

  template <class Input, class Output, class Weights, class Bias>
  void operator()(const Patch<Input>& patch, Output* pixel, const Weights& weights, const Bias* bias) const {
    using Sum = typename Products::Sum;
    const Index multiplier = window.outputChannels / window.inputChannels;
    Index channel = 0;
    // Compilers make vector instructions of loops whose length they know.
    const auto addBlocks = [&](auto size, auto inputStep) {
      for (; channel + size <= window.outputChannels; channel += size) {
        Sum sums[size] = {};
        const Index first = inputStep == 1 ? channel : channel / multiplier;
        window.forEachTap(patch, [&](const Input* x, Index tap) {
#pragma GCC unroll 8
          for (Index i = 0; i < decltype(size)::value; ++i) {
            sums[i] += static_cast<Sum>(
                products.product(x[first + i * inputStep], weights, tap * window.outputChannels + channel + i));
          }
        });
        for (Index i = 0; i < size; ++i)
          pixel[channel + i] = static_cast<Output>(products.finish(sums[i], bias, channel + i));
      }
    };
    using std::integral_constant;
    if (multiplier == 1) addBlocks(integral_constant<Index, 16>(), integral_constant<Index, 1>());
    if (multiplier == 1) addBlocks(integral_constant<Index, 8>(), integral_constant<Index, 1>());
    if (multiplier % 8 == 0) addBlocks(integral_constant<Index, 8>(), integral_constant<Index, 0>());
    addBlocks(integral_constant<Index, 1>(), integral_constant<Index, 0>());
  }
};

}  // namespace passlens::loops
