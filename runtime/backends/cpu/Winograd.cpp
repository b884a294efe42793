// 3x3 float convolutions by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.
//
// A thread transforms a block of tiles. Then, panel by panel, it makes the 36 products and transforms them back while
// they are still in the cache. simd/WinogradSurvey.h explains which results are then replaced by direct sums.
#include <cstring>

#include "runtime/backends/cpu/Panels.h"
#include "runtime/backends/cpu/Quantized.h"
#include "runtime/backends/cpu/Subnormals.h"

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

  /// False for weights such as small integers or eighths, whose direct sums are often exact, as Winograd's never are.
  bool measure(const OpCall& call) {
    filter_ = call.input(1);
    bias_ = Buffer(4 * channels_);
    if (call.input(2)) std::memcpy(bias_.data(), call.input(2).bytes.data(), bias_.size());
    inputGains_ = Buffer(tileBytes_);
    outputGains_ = Buffer(4 * channels_);
    unevenGains_ = Buffer(4 * channels_);
    zeros_ = Buffer(tileBytes_);
    return machine_.simd.winogradGains(filter_.data<float>(), channels_, input_[3], inputGains_.as<float>().data(),
                                       outputGains_.as<float>().data(), unevenGains_.as<float>().data());
  }

  void pack() {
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
      direct.packFloats(panel, {filter_.bytes.data(), 9 * depth, 3 * depth, depth}, taps);
      for (int i = 0; i < kWinogradProducts; ++i)
        std::memset(weightsOf(panel) + i * layout_.panelBytes(panel.width), 0, 4 * panel.width);
      machine_.simd.winogradWeights(reinterpret_cast<float*>(taps) + panel.width, depth * panel.width,
                                    weightsOf(panel) + 4 * panel.width, layout_.panelBytes(panel.width));
    });
  }

  std::int64_t scratchBytes() const { return listBytes() + kWinogradProducts * (inputStride_ + productStride_); }

  void run(const Memory& memory) const {
    const WinogradFilter filter{filter_.data<float>(),
                                input_[3],
                                bias_.as<float>().data(),
                                inputGains_.as<float>().data(),
                                outputGains_.as<float>().data(),
                                unevenGains_.as<float>().data(),
                                zeros_.data()};
    const std::int64_t blocks = divideUp(tiles_, blockTiles_);
    machine_.pool.forEach(slices_ * blocks, threads_, [&](std::int64_t task, int thread) {
      const FlushSubnormals flushing;
      const std::int64_t first = task % blocks * blockTiles_;
      std::byte* scratch = machine_.pool.scratchOf(thread, memory.scratch);
      const std::span block(reinterpret_cast<InputTile*>(scratch), std::min(blockTiles_, tiles_ - first));
      std::byte* inputs = scratch + listBytes();
      transformInputs(memory, filter, first, block, inputs);
      for (const Panel& panel : layout_.slice(task / blocks, slices_)) {
        if (memory.stop.requested()) return;
        finishPanel(memory, filter, panel, block, inputs);
      }
    });
  }

private:
  struct InputTile {
    std::int64_t image;
    WinogradTile place;
    TileSurvey survey;
  };

  std::int64_t listBytes() const { return scratchPart(blockTiles_ * sizeof(InputTile)); }
  std::byte* weightsOf(const Panel& panel) const { return weights_.get() + kWinogradProducts * panel.offset; }

  const std::byte* imageOf(const Memory& memory, std::int64_t image) const {
    return memory.input() + 4 * image * input_[1] * input_[2] * input_[3];
  }

  void transformInputs(const Memory& memory, const WinogradFilter& filter, std::int64_t first,
                       std::span<InputTile> block, std::byte* inputs) const {
    for (std::int64_t index = 0; index < std::ssize(block); ++index) {
      const std::int64_t row = (first + index) / tilesAcross_;
      InputTile& tile = block[index];
      tile.image = row / tilesDown_;
      tile.place = {row % tilesDown_ * kWinogradResults - sweep_.padding.top,
                    (first + index) % tilesAcross_ * kWinogradResults - sweep_.padding.left,
                    input_[1],
                    input_[2],
                    4 * input_[3],
                    input_[3],
                    inputs + index * tileBytes_,
                    inputStride_};
      const bool startsRow = index == 0 || (first + index) % tilesAcross_ == 0;
      machine_.simd.winogradInput(imageOf(memory, tile.image), tile.place, filter,
                                  startsRow ? nullptr : &block[index - 1].survey, tile.survey);
    }
  }

  void finishPanel(const Memory& memory, const WinogradFilter& filter, const Panel& panel,
                   std::span<const InputTile> block, std::byte* inputs) const {
    constexpr std::int64_t kOneRun = 0;

    std::byte* products = inputs + kWinogradProducts * inputStride_;
    const std::int64_t bytes = layout_.panelBytes(panel.width);
    const std::byte* weights = weightsOf(panel);
    for (int i = 0; i < kWinogradProducts; ++i, weights += bytes) {
      machine_.simd.multiply(Arithmetic::Float,
                             {inputs + i * inputStride_, tileOffsets_.data(), std::ssize(block), &kOneRun, 1, input_[3],
                              weights, panel.width, products + i * productStride_, 4 * panel.width, kUnbounded,
                              kWinogradProducts * layout_.bytes() > kBlockBytes ? weights + bytes : nullptr});
    }
    const std::byte* addend = memory.input(kAddendSlot);
    for (const auto& [image, place, survey] : block) {
      const WinogradTile tile{place.top + sweep_.padding.top,
                              place.left + sweep_.padding.left,
                              sweep_.outputHeight,
                              sweep_.outputWidth,
                              4 * channels_,
                              panel.channels,
                              products,
                              productStride_};
      const std::int64_t at = image * tile.height * tile.width * tile.pixelStride + 4 * panel.firstChannel;
      machine_.simd.winogradOutput(tile, {filter, imageOf(memory, image), place, survey, panel.firstChannel,
                                          addend ? addend + at : nullptr, bounds_, memory.output + at});
      products += 4 * panel.width;
    }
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
  TensorRef filter_;
  Buffer bias_, inputGains_, outputGains_, unevenGains_, zeros_;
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
  // The transformed weights are four times as large.
  if (std::ssize(call.input(1).bytes) >= kHugeWeightBytes) return std::nullopt;
  const std::optional<ProductNumerics> numerics = productNumerics(call, {0, 1, 2}, call.output().dim(3));
  if (!numerics || numerics->kind != ProductNumerics::Kind::Float) return std::nullopt;
  Winograd winograd(call, machine);
  if (!winograd.pays() || !winograd.measure(call)) return std::nullopt;
  if (!machine.isTrial) winograd.pack();
  return Routine{"Winograd F(4x4, 3x3)", [winograd](const Memory& memory) { winograd.run(memory); },
                 static_cast<std::size_t>(winograd.scratchBytes())};
}

}  // namespace passlens::runtime::cpu
