// Everything that map.comp computes. Most functions of bytes are tables that the reference kernels fill in, which
// makes them exact whatever their formula.
#include <bit>
#include <cmath>

#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/vulkan/plans/Planner.h"

namespace passlens::runtime::vulkan {
namespace {

using enum OpKind;

constexpr int kNone = -1;

/// The shader's function for each type of operand.
struct Functions {
  int floats = kNone;
  int int32 = kNone;
  int quantized = kNone;
};

std::optional<Functions> functionsOf(OpKind kind) {
  // clang-format off
  static const std::map<OpKind, Functions> kFunctions{
      {Add, {kAdd, kIntAdd, kQuantizedAdd}}, {Sub, {kSub, kIntSub, kQuantizedSub}}, {Mul, {kMul, kIntMul, kQuantizedMul}},
      {Maximum, {kMaximum, kIntMaximum}}, {Minimum, {kMinimum, kIntMinimum}}, {BiasAdd, {kAdd}}, {Div, {kDiv}},
      {FloorDiv, {kNone, kIntFloorDiv}}, {Pow, {kPow}}, {PReLU, {kPRelu}}, {SquaredDifference, {kSquaredDifference}},
      {Equal, {kEqual}}, {NotEqual, {kNotEqual}}, {Less, {kLess}}, {LessEqual, {kLessEqual}}, {Greater, {kGreater}},
      {GreaterEqual, {kGreaterEqual}}, {LogicalAnd, {}}, {LogicalNot, {}}, {LogicalOr, {}}, {Select, {}}, {SelectV2, {}},
      {ReLU, {kClamp}}, {ReLU0To1, {kClamp}}, {ReLU6, {kClamp}}, {ReLUN1To1, {kClamp}},
      {Abs, {kAbs}}, {Ceil, {kCeil}}, {ELU, {kElu}}, {Exp, {kExp}}, {Floor, {kFloor}}, {GELU, {kGelu}},
      {HardSwish, {kHardSwish}}, {LeakyReLU, {kLeakyRelu}}, {Log, {kLog}}, {Logistic, {kLogistic}}, {Neg, {kNeg}},
      {Round, {kRound}}, {Rsqrt, {kRsqrt}}, {Sign, {kSign}}, {Sqrt, {kSqrt}}, {Square, {kSquare}}, {Tanh, {kTanh}},
      {Cast, {kNone, kIntToFloat}}, {Dequantize, {}}, {Quantize, {kThresholds}}, {Requantize, {kThresholds}}};
  // clang-format on
  const auto found = kFunctions.find(kind);
  return found == kFunctions.end() ? std::nullopt : std::optional(found->second);
}

Bytes pairTable(const OpCall& call) {
  std::vector<std::uint8_t> lhs(65536);
  std::vector<std::uint8_t> rhs(65536);
  for (std::size_t i = 0; i < lhs.size(); ++i) {
    lhs[i] = i >> 8;
    rhs[i] = i & 255;
  }
  return referenceValues(call, {Bytes::copyOf(lhs), Bytes::copyOf(rhs)});
}

/// For each quantised value, the least float that the reference kernel rounds to it or above. One binary search finds
/// all of them at once. searchThresholds() in map.comp reads the table.
Bytes thresholdTable(const OpCall& call) {
  constexpr Integer kInfinity = 0x7F800000;
  const ElementType type = call.output().type;
  std::vector<Integer> below(256, -kInfinity - 1);
  std::vector<std::int32_t> reaching(256, kInfinity);
  std::vector<float> trials(256, NAN);
  for (int round = 0; round < 32; ++round) {
    const auto middle = [&](int step) { return static_cast<std::int32_t>((below[step] + reaching[step]) >> 1); };
    for (int step = 1; step < 256; ++step)
      trials[step] = std::bit_cast<float>(middle(step) < 0 ? middle(step) ^ INT32_MAX : middle(step));
    const Bytes results = referenceValues(call, {Bytes::copyOf(trials)});
    reaching[0] = static_cast<std::int32_t>(storedInteger(type, results.data(), 0));
    for (int step = 1; step < 256; ++step) {
      if (storedInteger(type, results.data(), step) >= rangeOf(type).min + step) {
        reaching[step] = middle(step);
      } else {
        below[step] = middle(step);
      }
    }
  }
  return Bytes::copyOf(reaching);
}

int floatFunction(Planner& planner, Dispatch& dispatch, int function) {
  const OpCall& call = planner.call;
  if (function == kThresholds) {
    planner.needTypes(holdsQuantized(call.output()) && call.output().scale() > 0);
    setBounds(dispatch, outputStage(call.output()));
    dispatch.sources[C] = planner.pack({"thresholds", 1024, {}, [call] { return thresholdTable(call); }});
    return function;
  }
  setBounds(dispatch, function == kClamp ? reluBounds(call.kind) : floatClamp(call.activation));
  dispatch.arguments.alpha = call.attributes.real("alpha");
  return function == kGelu && call.attributes.flag("approximate") ? kTanhGelu : function;
}

void setQuantizedArithmetic(const OpCall& call, Dispatch& dispatch) {
  Arguments& arguments = dispatch.arguments;
  if (call.kind == Mul) {
    const MulParameters mul = mulParameters(call);
    arguments.zeroA = mul.lhsZeroPoint;
    arguments.zeroB = mul.rhsZeroPoint;
    arguments.factorOut = factorOf(mul.multiplier);
    return setBounds(dispatch, mul.output);
  }
  const AddParameters add = addParameters(call);
  arguments.zeroA = add.lhs.zeroPoint;
  arguments.zeroB = add.rhs.zeroPoint;
  arguments.leftShift = add.lhs.leftShift;
  arguments.factorA = factorOf(add.lhs.multiplier);
  arguments.factorB = factorOf(add.rhs.multiplier);
  arguments.factorOut = factorOf(add.multiplier);
  setBounds(dispatch, add.output);
}

int byteFunction(Planner& planner, Dispatch& dispatch, int quantized) {
  const OpCall& call = planner.call;
  if (call.inputs.size() == 1) {
    dispatch.bind(C, planner.pack(byteTableOf(call)), call.output().type);
    return kLookUp;
  }
  const bool scaled = std::ranges::all_of(call.inputs, holdsQuantized) && call.output().isQuantized();
  if (scaled && quantized != kNone) {
    setQuantizedArithmetic(call, dispatch);
    return quantized;
  }
  // These can fail, as on a division by zero, and a lookup table has no way to report that.
  const bool mayFail = call.kind == FloorDiv || (!scaled && (call.kind == Div || call.kind == Pow));
  planner.needTypes(holdsBytes(call.output()) && !mayFail);
  dispatch.bind(C, planner.pack({"table", 65536, {}, [call] { return pairTable(call); }}), call.output().type);
  return kLookUpPair;
}

int chooseFunction(Planner& planner, Dispatch& dispatch) {
  const OpCall& call = planner.call;
  const Functions functions = *functionsOf(call.kind);
  const auto holdsInt32 = [](const TensorSpec& tensor) { return tensor.type == ElementType::Int32; };
  planner.needTypes(holdsFloats(call.output()) || holdsBytes(call.output()) || holdsInt32(call.output()));
  if (call.kind == Select || call.kind == SelectV2) return kSelect;
  if (std::ranges::all_of(call.inputs, holdsBytes)) return byteFunction(planner, dispatch, functions.quantized);
  if (std::ranges::all_of(call.inputs, holdsFloats)) return floatFunction(planner, dispatch, functions.floats);
  planner.needTypes(std::ranges::all_of(call.inputs, holdsInt32) && (call.kind != Cast || holdsFloats(call.output())));
  if (call.activation != Activation::None) unsupported("no shader fuses an activation with int32 arithmetic");
  if (call.kind == FloorDiv && std::ranges::min(planner.constantInput(1).integers()) <= 0)
    unsupported("no shader divides by an integer below 1");
  return functions.int32;
}

}  // namespace

bool isElementwise(OpKind kind) { return functionsOf(kind).has_value(); }

void planElementwise(Planner& planner) {
  const OpCall& call = planner.call;
  const auto& shape = call.output().shape;
  Dispatch& dispatch = planner.addMapping("map", call.output().count(), 4);
  std::vector<passlens::Shape> operands;
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    planner.bindInput(dispatch, static_cast<Binding>(slot), slot);
    operands.push_back(reference::numeric::operandShape(call, slot));
    // Unlike SelectV2's, the condition of Select lines up with the first axis.
    if (call.kind == Select) operands.back().resize(shape.size(), 1);
  }
  const int function = chooseFunction(planner, dispatch);
  planner.needTypes(function != kNone);
  dispatch.set({{"function", function}, {"operands", std::ssize(operands)}});
  setWalk(dispatch, mergeAxes(broadcastAxes(shape, operands)));
  planner.plan.description = fmt::format("{}{}", nameOf(call.kind), planner.plan.packings.empty() ? "" : " by table");
}

}  // namespace passlens::runtime::vulkan
