// Everything that map.comp computes. Most functions of 8-bit and 16-bit values are tables that the reference kernels
// fill in, which makes them exact whatever their formula.
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/vulkan/plans/Planner.h"
#include "runtime/quantization/SquaredDifference.h"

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
      {Maximum, {kMaximum, kIntMaximum}}, {Minimum, {kMinimum, kIntMinimum}}, {BiasAdd, {kAdd}}, {Div, {kDiv, kNone, kQuantizedDiv}},
      {FloorDiv, {kNone, kIntFloorDiv}}, {Pow, {kPow}}, {PReLU, {kPRelu}},
      {SquaredDifference, {kSquaredDifference, kNone, kQuantizedSquaredDifference}},
      {Equal, {kEqual}}, {NotEqual, {kNotEqual}}, {Less, {kLess}}, {LessEqual, {kLessEqual}}, {Greater, {kGreater}},
      {GreaterEqual, {kGreaterEqual}}, {LogicalAnd, {}}, {LogicalNot, {}}, {LogicalOr, {}}, {Select, {}}, {SelectV2, {}},
      {ReLU, {kClamp}}, {ReLU0To1, {kClamp}}, {ReLU6, {kClamp}}, {ReLUN1To1, {kClamp}},
      {Abs, {kAbs}}, {Ceil, {kCeil}}, {ELU, {kElu}}, {Exp, {kExp}}, {Floor, {kFloor}}, {GELU, {kGelu}},
      {HardSwish, {kHardSwish}}, {LeakyReLU, {kLeakyRelu}}, {Log, {kLog}}, {Logistic, {kLogistic}}, {Neg, {kNeg}},
      {Round, {kRound}}, {Rsqrt, {kRsqrt}}, {Sign, {kSign}}, {Sqrt, {kSqrt}}, {Square, {kSquare}}, {Tanh, {kTanh}},
      {Cos, {kCos}}, {Sin, {kSin}}, {Dequantize, {}}, {Quantize, {kQuantize}}, {Requantize, {kQuantize}}};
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

int floatFunction(Planner& planner, Dispatch& dispatch, int function) {
  const OpCall& call = planner.call;
  if (function == kQuantize) {
    planner.needTypes(holdsQuantized(call.output()) && call.output().scale() > 0);
    setBounds(dispatch, outputStage(call.output()));
    dispatch.arguments.alpha = call.output().scale();
    return function;
  }
  setBounds(dispatch, floatBoundsOf(call));
  dispatch.arguments.alpha = call.attributes.real("alpha");
  return function == kGelu && call.attributes.flag("approximate") ? kTanhGelu : function;
}

void setQuantizedArithmetic(const OpCall& call, Dispatch& dispatch) {
  Arguments& arguments = dispatch.arguments;
  if (call.kind == Mul || call.kind == Div) {
    const MulParameters mul = mulParameters(call);
    arguments.zeroA = mul.lhsZeroPoint;
    arguments.zeroB = mul.rhsZeroPoint;
    arguments.factorOut = factorOf(
        call.kind == Mul ? mul.multiplier
                         : splitMultiplier(call.input(0).scale() / (call.input(1).scale() * call.output().scale())));
    return setBounds(dispatch, mul.output);
  }
  const AddParameters add = call.kind == SquaredDifference ? squaredDifferenceParameters(call) : addParameters(call);
  arguments.zeroA = add.lhs.zeroPoint;
  arguments.zeroB = add.rhs.zeroPoint;
  arguments.leftShift = add.lhs.leftShift;
  arguments.factorA = factorOf(add.lhs.multiplier);
  arguments.factorB = factorOf(add.rhs.multiplier);
  arguments.factorOut = factorOf(add.multiplier);
  setBounds(dispatch, add.output);
}

int narrowFunction(Planner& planner, Dispatch& dispatch, const Functions& functions) {
  const OpCall& call = planner.call;
  if (call.kind == Dequantize && holdsQuantized(call.input(0)) && holdsFloats(call.output())) {
    dispatch.arguments.zeroA = checkedZeroPoint(call.input(0));
    dispatch.arguments.alpha = call.input(0).scale();
    return kDequantize;
  }
  if (call.inputs.size() == 1) {
    dispatch.bind(C, planner.pack(tableOf(call)), call.output().type);
    return kLookUp;
  }
  const bool scaled = std::ranges::all_of(call.inputs, holdsQuantized) && call.output().isQuantized();
  if (scaled && functions.quantized != kNone && call.input(0).type == call.output().type) {
    setQuantizedArithmetic(call, dispatch);
    return functions.quantized;
  }
  if (!std::ranges::all_of(call.inputs, holdsBytes))
    return call.kind == Maximum || call.kind == Minimum ? functions.int32 : kNone;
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
  planner.needTypes(holdsFloats(call.output()) || holdsNarrow(call.output()) || holdsInt32(call.output()));
  if (call.kind == Select || call.kind == SelectV2) return kSelect;
  if (std::ranges::all_of(call.inputs, holdsNarrow)) return narrowFunction(planner, dispatch, functions);
  if (std::ranges::all_of(call.inputs, holdsFloats)) return floatFunction(planner, dispatch, functions.floats);
  planner.needTypes(std::ranges::all_of(call.inputs, holdsInt32));
  if (call.activation != Activation::None) unsupported("no shader fuses an activation with int32 arithmetic");
  if (call.kind == FloorDiv && std::ranges::min(planner.constantInput(1).integers()) <= 0)
    unsupported("no shader divides by an integer below 1");
  return functions.int32;
}

/// Nothing for a type that cast.comp does not know.
std::optional<int> meaningOf(ElementType type) {
  if (type == ElementType::Bool) return kTruth;
  if (type == ElementType::Float32 || type == ElementType::Float16) return kFloat;
  if (type == ElementType::BFloat16) return kBrainFloat;
  if (!isInteger(type)) return std::nullopt;
  return rangeOf(type).min < 0 ? kSigned : kUnsigned;
}

}  // namespace

std::optional<int> floatFunctionOf(OpKind kind) {
  const int function = functionsOf(kind).value_or(Functions{}).floats;
  return function == kNone ? std::nullopt : std::optional(function);
}

Clamp<float> floatBoundsOf(const OpCall& call) {
  return floatFunctionOf(call.kind) == kClamp ? reluBounds(call.kind) : floatClamp(call.activation);
}

void planCast(Planner& planner) {
  const OpCall& call = planner.call;
  const std::optional<int> from = meaningOf(call.input(0).type);
  const std::optional<int> into = meaningOf(call.output().type);
  planner.needTypes(from && into && into != kBrainFloat);
  planner.addMapping("cast", call.output().count(), 4)
      .set({{"meaningA", *from},
            {"meaningOut", *into},
            {"longA", bytesOf(call.input(0).type) == 8},
            {"longOut", bytesOf(call.output().type) == 8}});
  planner.plan.description = nameOf(call.kind);
}

bool isElementwise(OpKind kind) { return functionsOf(kind).has_value(); }

void planElementwise(Planner& planner) {
  const OpCall& call = planner.call;
  if (call.kind == Dequantize && call.input(0).type == ElementType::Float16 && !call.input(0).isQuantized())
    return planCast(planner);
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
