// 3x3 float convolutions by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.
//
// A thread transforms a block of tiles. Then, panel by panel, it makes the 36 products and transforms them back while
// they are still in the cache.
#include <cstring>

#include "runtime/cpu/Panels.h"
#include "runtime/cpu/Quantized.h"
#include "runtime/cpu/Subnormals.h"

namespace passlens::runtime::cpu {
namespace {

/// The transformed inputs of a block should stay in the second level of cache.
constexpr std::int64_t kBlockBytes = 256 << 10;

class Winograd {
public:
  Winograd(const OpCall& call, Machine machine)
      : machine_(machine),
        input_(call.input(0).shape),
        sweep_(sweepOf(call)),
        channels_(call.output().dim(3)),
        bounds_(boundsOf(call.activation)),
        layout_(machine.simd, Arithmetic::Float, {.channels = channels_, .depth = input_[3]}),
        tilesDown_(divideUp(sweep_.outputHeight, kWinogradResults)),
        tilesAcross_(divideUp(sweep_.outputWidth, kWinogradResults)),
        tiles_(input_[0] * tilesDown_ * tilesAcross_),
        tileBytes_(static_cast<std::int64_t>(4 * alignUp(input_[3], machine.simd.lanes))),
        threads_(machine.pool.threadsFor(static_cast<double>(tiles_) * layout_.bytes())) {
    // Weights that come from memory cost more to fetch for another block than a large block costs in the cache.
    const bool isHeavy = kWinogradProducts * layout_.bytes() > 4 * kBlockBytes;
    const std::int64_t fitting = kBlockBytes / (kWinogradProducts * tileBytes_) / 12 * 12;
    std::int64_t blocks = divideUp(tiles_, isHeavy ? 64 : std::clamp<std::int64_t>(fitting, 24, 48));
    if (blocks >= threads_ || !layout_.dividesAmong(threads_)) {
      blocks = divideUp(blocks, threads_) * threads_;
    } else {
      slices_ = threads_;
    }
    blockTiles_ = partLength(tiles_, blocks, threads_ / slices_);
    for (std::int64_t tile = 0; tile < blockTiles_; ++tile) tileOffsets_.push_back(tile * tileBytes_);
    inputStride_ = scratchPart(blockTiles_ * tileBytes_);
    productStride_ = scratchPart(blockTiles_ * 4 * layout_.widestPanel());
  }

  /// The transforms, the unused parts of tiles and four times as many weights must not eat up the gain.
  bool pays() const {
    const auto depth = static_cast<double>(input_[3]);
    const auto width = static_cast<double>(alignUp(channels_, machine_.simd.lanes));
    const double direct =
        9 * depth * width * static_cast<double>(input_[0] * sweep_.outputHeight * sweep_.outputWidth + 6);
    const double transforms = 400 * (tileBytes_ / 4.0 + width);
    return (kWinogradProducts * depth * width * (tiles_ + 12) + transforms * tiles_) * 1.1 < direct;
  }

  void pack(const OpCall& call) {
    bias_ = Buffer(4 * channels_);
    if (call.input(2)) std::memcpy(bias_.data(), call.input(2).bytes.data(), bias_.size());
    weights_ = machine_.weights.take(kWinogradProducts * layout_.bytes());
    const std::int64_t depth = input_[3];
    const PanelLayout direct(machine_.simd, Arithmetic::Float,
                             {.channels = channels_, .window = {3, 3}, .depth = depth});
    const std::int64_t tapsBytes = direct.panelBytes(direct.widestPanel());
    const Buffer scratch(tapsBytes);
    machine_.pool.reserveScratch(threads_, std::max(tapsBytes, scratchBytes()));
    machine_.pool.forEach(std::ssize(layout_.panels()), threads_, [&](std::int64_t index, int thread) {
      const Panel& panel = layout_.panels()[index];
      std::byte* taps = machine_.pool.scratchOf(thread, scratch.data());
      direct.packFloats(panel, {call.input(1).bytes.data(), 9 * depth, 3 * depth, depth}, taps);
      for (int i = 0; i < kWinogradProducts; ++i)
        std::memset(weightsOf(panel) + i * layout_.panelBytes(panel.width), 0, 4 * panel.width);
      machine_.simd.winogradWeights(reinterpret_cast<float*>(taps) + panel.width, depth * panel.width,
                                    weightsOf(panel) + 4 * panel.width, layout_.panelBytes(panel.width));
    });
  }

  std::int64_t scratchBytes() const { return kWinogradProducts * (inputStride_ + productStride_); }

  /// Says whether all results were finite.
  bool run(const Memory& memory) const {
    std::atomic<bool> finite = true;
    const std::int64_t blocks = divideUp(tiles_, blockTiles_);
    machine_.pool.forEach(slices_ * blocks, threads_, [&](std::int64_t task, int thread) {
      const FlushSubnormals flushing;
      const std::int64_t first = task % blocks * blockTiles_;
      const std::int64_t count = std::min(blockTiles_, tiles_ - first);
      std::byte* inputs = machine_.pool.scratchOf(thread, memory.scratch);
      transformInputs(memory.input(), first, count, inputs);
      for (const Panel& panel : layout_.slice(task / blocks, slices_)) {
        if (memory.stop.requested()) return;
        if (!finishPanel(panel, first, count, inputs, memory)) finite = false;
      }
    });
    return finite;
  }

private:
  std::byte* weightsOf(const Panel& panel) const { return weights_.get() + kWinogradProducts * panel.offset; }

  /// Calls visit(index in the block, image, top, left).
  template <class Visit>
  void forEachTile(std::int64_t first, std::int64_t count, Visit visit) const {
    for (std::int64_t index = 0; index < count; ++index) {
      const std::int64_t row = (first + index) / tilesAcross_;
      visit(index, row / tilesDown_, row % tilesDown_ * kWinogradResults,
            (first + index) % tilesAcross_ * kWinogradResults);
    }
  }

  void transformInputs(const std::byte* input, std::int64_t first, std::int64_t count, std::byte* inputs) const {
    forEachTile(first, count, [&](std::int64_t index, std::int64_t image, std::int64_t top, std::int64_t left) {
      machine_.simd.winogradInput(input + 4 * image * input_[1] * input_[2] * input_[3],
                                  {top - sweep_.padding.top, left - sweep_.padding.left, input_[1], input_[2],
                                   4 * input_[3], input_[3], inputs + index * tileBytes_, inputStride_});
    });
  }

  bool finishPanel(const Panel& panel, std::int64_t first, std::int64_t count, std::byte* inputs,
                   const Memory& memory) const {
    constexpr std::int64_t kOneRun = 0;

    std::byte* products = inputs + kWinogradProducts * inputStride_;
    const std::int64_t bytes = layout_.panelBytes(panel.width);
    const std::byte* weights = weightsOf(panel);
    for (int i = 0; i < kWinogradProducts; ++i, weights += bytes) {
      machine_.simd.multiply(Arithmetic::Float,
                             {inputs + i * inputStride_, tileOffsets_.data(), count, &kOneRun, 1, input_[3], weights,
                              panel.width, products + i * productStride_, 4 * panel.width, kUnbounded,
                              kWinogradProducts * layout_.bytes() > kBlockBytes ? weights + bytes : nullptr});
    }
    bool finite = true;
    forEachTile(first, count, [&](std::int64_t index, std::int64_t image, std::int64_t top, std::int64_t left) {
      const WinogradTile tile{top,
                              left,
                              sweep_.outputHeight,
                              sweep_.outputWidth,
                              4 * channels_,
                              panel.channels,
                              products + index * 4 * panel.width,
                              productStride_};
      const std::int64_t at = image * tile.height * tile.width * tile.pixelStride + 4 * panel.firstChannel;
      const std::byte* addend = memory.input(kAddendSlot);
      finite &= machine_.simd.winogradOutput(tile, bias_.as<float>().data() + panel.firstChannel,
                                             addend ? addend + at : nullptr, bounds_, memory.output + at);
    });
    return finite;
  }

  Machine machine_;
  Shape input_;
  Sweep2D sweep_;
  std::int64_t channels_;
  Bounds bounds_;
  PanelLayout layout_;  ///< Of each of the products.
  std::int64_t tilesDown_, tilesAcross_, tiles_, tileBytes_;
  int threads_;
  std::int64_t blockTiles_ = 0, slices_ = 1, inputStride_ = 0, productStride_ = 0;
  std::vector<std::int64_t> tileOffsets_;
  std::shared_ptr<std::byte> weights_;
  Buffer bias_;
};

}  // namespace

std::optional<Routine> tuneWinograd(const OpCall& call, Machine machine) {
  const Sweep2D sweep = sweepOf(call);
  const auto [top, bottom, left, right] = sweep.padding;
  if (sweep.window != Window2D{3, 3} || sweep.stride != Stride2D{} || sweep.dilation != Stride2D{} ||
      std::max({top, bottom, left, right}) > 2 || call.input(0).dim(3) != call.input(1).dim(3) ||
      !areConstant(call, {1, 2})) {
    return std::nullopt;
  }
  const std::optional<ProductNumerics> numerics = productNumerics(call, {0, 1, 2}, call.output().dim(3));
  if (!numerics || numerics->kind != ProductNumerics::Kind::Float) return std::nullopt;
  Winograd winograd(call, machine);
  if (!winograd.pays()) return std::nullopt;
  winograd.pack(call);

  // The transforms would spread an infinity over a whole tile as NaNs, and mislead whoever is hunting for its source.
  auto run = [=, direct = std::optional<Routine>(), scratch = Buffer()](const Memory& memory) mutable {
    if (winograd.run(memory)) return;
    if (!direct) {
      direct = tuneDirectConvolution(call, machine).value();
      scratch = Buffer(direct->scratchBytes);
    }
    direct->run({memory.inputs, memory.output, scratch.data(), memory.stop});
  };
  return Routine{"Winograd F(4x4, 3x3)", std::move(run), static_cast<std::size_t>(winograd.scratchBytes())};
}

}  // namespace passlens::runtime::cpu
