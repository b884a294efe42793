// The inner loops of the cpu back end. simd/ is compiled once per instruction set, and this table is all that the
// rest of the program sees of it. Strides and offsets are in bytes. Every loop may read up to one vector past the end
// of what it is given, but writes nothing there.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace passlens::runtime::cpu {

/// The most 32-bit lanes that a vector has in any instruction set.
constexpr int kMostLanes = 16;
/// The widest panel of any instruction set. For a single pixel, all of them take it.
constexpr int kMostPanelVectors = 4;
/// Every height of a product's tile divides this.
constexpr int kPixelMultiple = 24;

constexpr int kMostSearched = 1 << 16;

struct Bounds {
  float min;
  float max;
};

constexpr Bounds kUnbounded{-std::numeric_limits<float>::infinity(), std::numeric_limits<float>::infinity()};
/// Where a product saturates. One that takes over an Add does so before it adds, as if it had run alone.
constexpr Bounds kFinite{std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max()};

/// Kernels see 8-bit values as unsigned: int8 is moved up by 128, which flips the top bit of each byte.
struct ByteCoding {
  std::uint8_t flip = 0;
  std::int32_t zeroPoint = 0;  ///< Of the unsigned values.
};

/// The cheapest way to round like rescale() that a set of multipliers allows.
enum class Rounding {
  General,
  Shrinking,  ///< Every multiplier is below a half and none is negative.
  Rectified,  ///< Shrinking, and whatever is negative is clamped away.
};

/// How 32-bit sums become 8-bit results.
struct Rescaling {
  const std::int32_t* mantissas;  ///< One for each channel.
  const std::int32_t* exponents;
  Rounding rounding;
  ByteCoding coding;
  std::uint8_t min;
  std::uint8_t max;
};

/// The last step for int16 results: add the zero point and clamp.
struct WordStage {
  std::int32_t zeroPoint, min, max;
};

/// So many products of an int16 value and a centred byte have a sum that fits in 32 bits.
constexpr int kMostWordProducts = 256;

/// How sums of more than 32 bits become int16 results. They come in 32-bit parts, and a channel's total is its start
/// plus each part times its factor. The arrays have an entry for each channel.
struct WideRescaling {
  const std::int32_t* factors;
  const std::int32_t* lowStarts;
  const std::int32_t* highStarts;
  const std::int32_t* shifts;     ///< Of the total to the right, or the exponents if there are mantissas.
  const std::int32_t* mantissas;  ///< If not null, the total wraps to 32 bits and is rescaled as any other sum.
  WordStage stage;
};

/// Which part of some wide sums a SumBlock holds.
struct SumPart {
  bool isFirst = true, isLast = true;
  int shift = 0;                ///< To the left, by at most 8 bits.
  std::byte* totals = nullptr;  ///< Of the parts so far, in twice the room of the SumBlock.
};

/// What a product multiplies in each 32-bit lane at each step.
enum class Arithmetic {
  Float,        ///< One float.
  Words,        ///< Two 16-bit inputs by two 16-bit weights.
  NarrowWords,  ///< The same, from weights that are stored in 8 bits.
  Bytes,        ///< Four unsigned 8-bit inputs by four signed 8-bit weights.
};

struct RowScale {
  float scale;
  std::int32_t zeroPoint;  ///< Of the unsigned values.
};

/// How a hybrid product's sums become floats. The arrays but `rows` have an entry for each channel of the panel.
struct HybridScaling {
  const RowScale* rows;
  int rowStep;  ///< 0 if all pixels share one scale.
  const std::int32_t* weightSums;
  const float* weightScales;
  const float* bias;
};

/// Some pixels times one panel of weights. A pixel's input is several runs, each of `steps` 32-bit units.
struct PanelProduct {
  const std::byte* input;
  const std::int64_t* pixelOffsets;
  std::int64_t pixels;
  const std::int64_t* runOffsets;
  std::int64_t runs;
  std::int64_t steps;
  const std::byte* panel;  ///< The sums to start from, then the weights of each step, all in whole vectors.
  int channels;
  std::byte* output;  ///< Integer sums are written in whole vectors.
  std::int64_t outputStride;
  Bounds bounds;
  const std::byte* upcoming = nullptr;  ///< Weights of the same size to fetch meanwhile, if they are likely to be far.
  const std::byte* addend = nullptr;    ///< Floats that lie as the output does, to add before the bounds apply.
  std::int64_t skippedSteps = 0;        ///< Of the panel's weights.
  const HybridScaling* hybrid = nullptr;  ///< If there is one, integer sums are written as floats.
};

/// Integer sums of some pixels, and where their results go.
struct SumBlock {
  const std::int32_t* sums;  ///< In whole vectors for each pixel.
  std::int64_t pixels;
  std::int64_t firstChannel;
  std::int64_t channels;
  std::byte* output;
  std::int64_t outputStride;
};

/// One row times a panel of kMostPanelVectors vectors of 4-bit weights. Every product is taken 16 times, so that the
/// second and fourth nibble of each half of a lane need no shift.
struct BlockwiseProduct {
  /// For each block the sum to start from, and for each step four pairs: inputs i and i + 4, times 16 where i is even.
  const std::int32_t* input;
  const std::byte* panel;  ///< For each block, the steps of eight weights plus 8 in a lane, and then the scales.
  std::int64_t blocks, steps, channels;
  float scale;
  const float* bias;  ///< May be null.
  Bounds bounds;
  float* output;
};

/// Several rows times the same panel, with the inputs in bytes. A block is summed in groups of a few steps.
struct BlockwiseRows {
  const std::byte* input;  ///< Unsigned, with the even ones of each eight before the odd ones.
  const RowScale* scales;
  std::int64_t rows;
  const std::byte* panel;
  std::int64_t blocks, groups, steps, channels;  ///< The groups of a block, and the steps of a group.
  const float* weightSums;                       ///< For each channel, of the weights times their scales.
  const float* bias;                             ///< May be null.
  Bounds bounds;
  float* output;
  std::int64_t outputStride;
  std::byte* scratch;         ///< For each group of a row, 2 * steps + 1 times kMostPanelVectors vectors.
  const std::byte* upcoming;  ///< A panel to fetch meanwhile.
};

/// One row of results of a depthwise convolution.
struct DepthwiseRow {
  const std::byte* input;  ///< The first row of the window that lies inside the image.
  std::int64_t inputRowStep;
  std::int64_t firstWindowRow, windowRows;  ///< Those inside the image.
  std::int64_t windowHeight, windowWidth;
  std::int64_t width, channels, stride, dilation, leftPadding, outputWidth;
  const float* weights;  ///< For each vector of channels, the bias (int32 if quantised) and then every tap.
  std::byte* output;
  Bounds bounds;
  ByteCoding inputCoding;
  const Rescaling* rescaling;          ///< Null unless the values are bytes.
  const WideRescaling* wideRescaling;  ///< Null unless they are int16. The weights are then int16 and a zero each.
};

/// A rectangle of pixels to be reduced to one.
struct PixelWindow {
  const std::byte* input;
  std::int64_t rows, rowStride;
  std::int64_t columns, columnStride;
  std::int64_t channels;
};

/// Winograd's F(4x4, 3x3) computes 4x4 results from 6x6 inputs, by 36 products.
constexpr int kWinogradResults = 4;
constexpr int kWinogradInputs = 6;
constexpr int kWinogradProducts = kWinogradInputs * kWinogradInputs;

/// Where a Winograd tile lies in an image, over whose edges it may hang.
struct WinogradTile {
  std::int64_t top, left;
  std::int64_t height, width, pixelStride;
  std::int64_t channels;
  std::byte* transformed;  ///< In whole vectors.
  std::int64_t productStride;
};

/// What it takes to judge a tile's results, and to compute them directly. No weight is greater in magnitude than the
/// product of its input channel's gain and its output channel's.
struct WinogradFilter {
  const float* weights;  ///< As in the model, with no slack after them.
  std::int64_t depth;
  const float* bias;
  const float* inputGains;
  const float* outputGains;
  const float* unevenGains;  ///< For uneven tiles: the output gains, but far greater where many weights are zero.
  const std::byte* zeros;    ///< One pixel, which stands for the padding.
};

/// What the inputs of a tile say about its results.
struct TileSurvey {
  /// Of each pixel, column by column: the sum of |input| * inputGain over its channels. It is zero for padding.
  float sizes[kWinogradProducts];
  float greatestInputs[3];  ///< For each pair of columns, a bound on what any one input adds to a size.
  float greatestSize;
  bool isEven;       ///< All its pixels are of about that size.
  float faintBelow;  ///< For the sum of the sizes in a window.
  bool hasFaintWindow;
};

/// Where one panel's results for a tile go, and what they were made from.
struct WinogradResults {
  const WinogradFilter& filter;
  const std::byte* input;
  const WinogradTile& inputTile;
  const TileSurvey& survey;
  std::int64_t firstChannel;
  const std::byte* addend;  ///< Floats that lie as the output does, to add before the bounds apply. May be null.
  Bounds bounds;
  std::byte* output;  ///< The image, at the panel's first channel.
};

/// Two neighbouring rows or columns, and the weight of the second. Those of int8 images are whole 1024ths.
struct Neighbours {
  std::int64_t first, second;
  float weight;
};

/// One row of results of a bilinear resize.
struct ResizedRow {
  enum class Format { Float, UInt8, Int8 };

  Format format;
  const std::byte* image;
  Neighbours rows;
  const Neighbours* columns;
  std::int64_t width, channels;
  std::byte* output;
};

enum class UnaryOp { Clamp, LeakyReLU, HardSwish, Logistic, Tanh, GELU, TanhGELU, Exp, Sqrt, Rsqrt, Abs, Neg, Square };
enum class BinaryOp { Add, Sub, Mul, Div, Maximum, Minimum, SquaredDifference, PReLU };
enum class Reduction { Sum, Max };

struct UnaryFunction {
  UnaryOp op;
  Bounds bounds;
  float slope;
};

struct BinaryOperand {
  const std::byte* data;
  std::int64_t rowStride;
  bool repeats;  ///< One value serves the whole row.
};

struct BinaryBlock {
  BinaryOperand lhs, rhs;
  std::int64_t rows, columns;
  std::byte* output;
};

/// Mul, or else lhs * lhsFactor +- rescale(rhs * rhsFactor), of operands less their zero points.
struct ByteArithmetic {
  BinaryOp op;
  ByteCoding lhs, rhs;
  std::int32_t lhsFactor, rhsFactor;
  std::int32_t rhsMantissa, rhsExponent;  ///< Below a half.
};

/// rescale((x - zeroPoint) << leftShift).
struct WordScaling {
  std::int32_t zeroPoint, leftShift, mantissa, exponent;
};

/// Add, Sub and SquaredDifference scale their operands, and Mul only centres them. Then they scale their result.
/// Maximum and Minimum compare the stored values. All but Add, Sub and Mul also take bytes.
struct WordArithmetic {
  BinaryOp op;
  std::size_t elementBytes;
  std::uint8_t flip;  ///< As in a ByteCoding.
  WordScaling lhs, rhs, result;
  WordStage stage;
};

/// A change of scale between int16 and either int16 or bytes. The flip makes a byte unsigned, as ByteCoding's does.
struct Requantization {
  std::size_t inputBytes, outputBytes;
  std::uint8_t inputFlip;
  WordScaling scaling;
  WordStage stage;
};

struct WeighedBytes {
  std::int64_t sum;
  std::int32_t greatest;
};

struct MatrixCopy {
  const std::byte* from;
  std::int64_t fromStride;
  std::byte* to;
  std::int64_t toStride;
  std::int64_t rows, columns;  ///< Of the source.
};

struct Microkernels {
  const char* name;
  int lanes;
  bool hasByteProducts;
  int floatPanelVectors, integerPanelVectors;  ///< The widest panels.
  int mostGroupSteps;                          ///< Of BlockwiseRows. It is a power of two.

  // Products.cpp
  void (*multiply)(Arithmetic, const PanelProduct&);
  /// Makes 8-bit inputs unsigned, in 16 bits unless the arithmetic is Bytes.
  void (*stageBytes)(Arithmetic, const std::byte* from, std::int64_t count, std::uint8_t flip, std::byte* to);
  /// Subtracts the zero point, and returns the sum of what it stored.
  std::int32_t (*centreWeights)(Arithmetic, const std::byte* from, std::int64_t count, ByteCoding, std::byte* to);
  void (*rescale)(const SumBlock&, const Rescaling&);

  // Winograd.cpp
  /// Fills in the gains of a WinogradFilter, which start as zeros. Says whether any weight has over 7 significant bits.
  bool (*winogradGains)(const float* filter, std::int64_t channels, std::int64_t depth, float* inputGains,
                        float* outputGains, float* unevenGains);
  /// From 9 arrays of `count` floats to 36, `productStride` apart.
  void (*winogradWeights)(const float* taps, std::int64_t count, std::byte* transformed, std::int64_t productStride);
  /// The survey of the tile to the left, if there is one, saves a part of the work.
  void (*winogradInput)(const std::byte* image, const WinogradTile&, const WinogradFilter&, const TileSurvey* left,
                        TileSurvey&);
  void (*winogradOutput)(const WinogradTile&, const WinogradResults&);

  // Blockwise.cpp
  void (*multiplyBlocks)(const BlockwiseProduct&);
  void (*multiplyBlockRows)(const BlockwiseRows&);
  /// Puts bytes in the order of BlockwiseRows.
  void (*orderBlockInputs)(std::byte* values, std::int64_t count);
  /// From int4 to int8. Reads nothing past the end.
  void (*widenNibbles)(const std::byte* from, std::int64_t count, std::byte* to);

  // Windows.cpp
  void (*depthwise)(const DepthwiseRow&);
  void (*reduceFloats)(Reduction, const PixelWindow&, float divisor, Bounds, std::byte* output);
  /// Uses only the coding and the bounds of the rescaling. An average takes at most 2^15 pixels.
  void (*poolBytes)(Reduction, const PixelWindow&, const Rescaling&, std::byte* output);
  /// Writes whole vectors.
  void (*sumBytes)(const PixelWindow&, ByteCoding, std::int32_t* sums);
  /// Of int16 values. Uses only the bounds of the stage. An average takes at most 2^15 pixels.
  void (*poolWords)(Reduction, const PixelWindow&, WordStage, std::byte* output);
  /// Writes whole vectors, of sums that wrap.
  void (*sumWords)(const PixelWindow&, std::int32_t* sums);
  void (*resize)(const ResizedRow&);
  void (*transpose)(std::size_t elementSize, const MatrixCopy&);

  // Rows.cpp
  /// Of bytes.
  void (*copyRows)(const MatrixCopy&);
  /// The same, but each row repeats the one element that its source starts with.
  void (*fillRows)(std::size_t elementSize, const MatrixCopy&);
  void (*lookUp)(const std::byte* input, std::int64_t count, const std::byte* table, std::byte* output);
  void (*unary)(const UnaryFunction&, const float* input, std::int64_t count, float* output);
  void (*binary)(BinaryOp, const BinaryBlock&, Bounds);
  void (*binaryBytes)(const ByteArithmetic&, const BinaryBlock&, const Rescaling&);
  void (*reduceRows)(Reduction, const float* input, std::int64_t rows, std::int64_t columns, float divisor, float* out);
  /// Beta must be positive. The rows of both input and output are `pitch` floats apart.
  void (*softmax)(const float* input, std::int64_t rows, std::int64_t columns, std::int64_t pitch, float beta, float*);
  /// The sum wraps, and is of the unsigned values.
  std::int32_t (*sumByteRow)(const std::byte* input, std::int64_t count, std::uint8_t flip);
  /// For a softmax of bytes, in which x has the weight table[the row's greatest - x]. Returns the sum of the weights,
  /// each rounded to a 4096th, and the greatest unsigned value.
  WeighedBytes (*weighBytes)(const std::byte* input, std::int64_t count, std::uint8_t flip, const std::int32_t* table);
  /// Rescales the same weights, with one Rectified multiplier.
  void (*shareBytes)(const std::byte* input, std::int64_t count, std::uint8_t flip, const std::int32_t* table,
                     std::int32_t greatest, const Rescaling&, std::byte* output);
  /// The index of the first of the greatest among at most kMostSearched values.
  std::int64_t (*findGreatestFloat)(const float* input, std::int64_t count);
  std::int64_t (*findGreatestByte)(const std::byte* input, std::int64_t count, std::uint8_t flip);
  /// The least and the greatest of zero and the values.
  Bounds (*range)(const float* input, std::int64_t count);
  /// round(x / scale) + the zero point.
  void (*quantize)(const float* input, std::int64_t count, float scale, ByteCoding, std::byte* output);
  /// round(x * factor) + the zero point, but as an unsigned value no less than `least`.
  void (*quantizeHybrid)(const float* input, std::int64_t count, float factor, ByteCoding, int least, std::byte*);
  void (*dequantize)(const std::byte* input, std::int64_t count, float scale, ByteCoding, float* output);

  // Words.cpp, for int16 values
  /// Into unsigned low bytes and signed high bytes, in 16 bits each. Reads nothing past the end.
  void (*splitWords)(const std::byte* from, std::int64_t count, std::byte* low, std::byte* high);
  /// Writes results only for the last part.
  void (*rescaleWide)(const SumBlock&, const WideRescaling&, SumPart);
  void (*binaryWords)(const WordArithmetic&, const BinaryBlock&);
  /// The table has an entry for each value, read as unsigned.
  void (*lookUpWords)(const std::byte* input, std::int64_t count, const std::byte* table, std::byte* output);
  void (*quantizeWords)(const float* input, std::int64_t count, float scale, std::int32_t zeroPoint, std::byte* output);
  void (*dequantizeWords)(const std::byte* input, std::int64_t count, float scale, std::int32_t zeroPoint, float* out);
  void (*requantize)(const Requantization&, const std::byte* input, std::int64_t count, std::byte* output);
  /// The sum wraps.
  std::int32_t (*sumWordRow)(const std::byte* input, std::int64_t count);
  /// Writes table[the row's greatest - x] for each x, and returns the sum of that.
  std::int64_t (*weighWords)(const std::byte* input, std::int64_t count, const std::int16_t* table, std::byte* output);
  /// x * factor / 2^shift in place, rounded and not below zero. The shift is from 1 to 30.
  void (*scaleWords)(std::byte* values, std::int64_t count, std::int32_t factor, int shift);
};

}  // namespace passlens::runtime::cpu
