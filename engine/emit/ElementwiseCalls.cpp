// Functions of one or two elements.
#include <numeric>

#include "core/ops/OperatorTable.h"
#include "core/ops/shapes/Axes.h"
#include "engine/emit/Calls.h"
#include "runtime/Evaluate.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/Functions.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/quantization/SquaredDifference.h"

namespace passlens::engine::emitter {
namespace {

namespace numeric = runtime::reference::numeric;

void writeMap(CallWriter& writer, const std::string& function) {
  writer.workByRows();
  writer.invoke("Unary.h", "map", function, elementCount(writer.rowShape()), writer.elementRow(0), writer.outputRow());
}

/// What the reference kernel makes of every value of an 8-bit or 16-bit input.
std::string tableOf(CallWriter& writer) {
  OpCall call = writer.call;
  const TensorRef& input = writer.call.input(0);
  const std::int64_t count = std::int64_t{1} << bitsOf(input.type);
  Buffer every(count * bytesOf(input.type));
  bytesOf(input.type) == 1 ? std::iota(every.as<std::uint8_t>().begin(), every.as<std::uint8_t>().end(), 0)
                           : std::iota(every.as<std::uint16_t>().begin(), every.as<std::uint16_t>().end(), 0);
  call.inputs[0] = TensorRef::constantOf({{input.type, {count}, input.quantization}, std::move(every).freeze()});
  const Tensor results = runtime::evaluate(call, *runtime::makeBackend(runtime::referenceBackend())).front();
  const std::string type = cppType(results.type);
  return fmt::format("loops::Table<{}>{{{}}}", type,
                     writer.defineTable(type, TensorRef::constantOf(results).integers()));
}

std::string slopesFunction(CallWriter& writer) {
  const loops::Slopes slopes = numeric::slopesOf(writer.call);
  return writer.define("loops::Slopes",
                       braced(named("zeroPoint", slopes.zeroPoint), slopes.above, slopes.below, slopes.output));
}

/// A table of all values would take 128 kB, so that is the last resort.
std::string int16Function(CallWriter& writer) {
  using enum OpKind;
  const OpCall& call = writer.call;
  const auto isAnyOf = [&](auto... kinds) { return ((call.kind == kinds) || ...); };
  if (isAnyOf(LeakyReLU, ReLU, ReLU0To1, ReLU6, ReLUN1To1)) return slopesFunction(writer);
  if (isAnyOf(Exp, GELU, Log, Rsqrt)) {
    const runtime::InterpolatedTable table = numeric::interpolationOf(call);
    return "loops::Interpolation" + braced(writer.defineTable("std::int16_t", std::span(table.pieces().knots, 513)));
  }
  if (!isAnyOf(Logistic, Tanh) || !numeric::isUnitInt16(call)) return tableOf(writer);
  const loops::ShortSigmoid sigmoid = numeric::sigmoidOf(call);
  writer.include("Sigmoid.h");
  return writer.define(
      "loops::ShortSigmoid",
      braced(writer.defineTable("std::uint16_t", std::span(sigmoid.knots, 256)), named("isTanh", sigmoid.isTanh),
             named("zeroPoint", sigmoid.zeroPoint), sigmoid.factor, sigmoid.shift, sigmoid.output));
}

std::string floatFunctionOf(const OpCall& call) {
  if (const auto function = numeric::namedFunctionOf(call)) return fmt::format("loops::{}", function->name);
  if (call.kind == OpKind::LeakyReLU)
    return "loops::LeakyReLU" + braced(static_cast<float>(call.attributes.real("alpha")));
  return "loops::Clamp<float>" + literal(runtime::reluBounds(call.kind));
}

bool hasOneScale(const TensorRef& tensor) { return tensor.isQuantized() && !tensor.isPerChannel(); }

template <loops::Operator kOperator>
std::string centredValue(const OpCall& call) {
  const auto arithmetic = numeric::centredArithmeticOf<kOperator>(call);
  return braced(named("lhsZeroPoint", arithmetic.lhsZeroPoint), named("rhsZeroPoint", arithmetic.rhsZeroPoint),
                arithmetic.multiplier, arithmetic.aboveZero, arithmetic.output);
}

std::string binaryFunction(CallWriter& writer) {
  using enum OpKind;
  const OpCall& call = writer.call;
  const auto withOperator = [&](std::string_view name) {
    return fmt::format("loops::{}<loops::Operator::{}>", name, nameOf(call.kind));
  };
  if (isFloat(call.output().type))
    return writer.define(withOperator("RealArithmetic"), braced(runtime::floatClamp(call.activation)));
  writer.needTypes(call.kind != Pow && isInteger(call.output().type));
  if (std::ranges::all_of(call.inputs, numeric::holdsQuantized) && numeric::holdsQuantized(call.output())) {
    writer.needTypes(call.input(0).type == call.output().type);
    if (call.kind == Add || call.kind == Sub || call.kind == SquaredDifference) {
      const auto [lhs, rhs, multiplier, output] =
          call.kind == SquaredDifference ? runtime::squaredDifferenceParameters(call) : runtime::addParameters(call);
      return writer.define(withOperator("AlignedArithmetic"), braced(lhs, rhs, multiplier, output));
    }
    if (call.kind == Mul)
      return writer.define(withOperator("CentredArithmetic"), centredValue<loops::Operator::Mul>(call));
    if (call.kind == Div)
      return writer.define(withOperator("CentredArithmetic"), centredValue<loops::Operator::Div>(call));
    if (call.kind == PReLU)
      return writer.define(withOperator("CentredArithmetic"), centredValue<loops::Operator::PReLU>(call));
  }
  if (call.activation != Activation::None) unsupported("it clamps plain integers");
  if (call.kind == Div || call.kind == FloorDiv) {
    writer.say(
        fmt::format("if (std::count({0}, {0} + {1}, 0) > 0) return false;", writer.input(1), call.input(1).count()));
  }
  return withOperator("integerArithmetic");
}

}  // namespace

std::string dequantizerOf(const TensorSpec& tensor) {
  const bool hasScale = tensor.isQuantized();
  return braced(named("scale", hasScale ? tensor.scale() : 1),
                named("zeroPoint", static_cast<float>(hasScale ? tensor.zeroPoint() : 0)));
}

void writeUnary(CallWriter& writer) {
  const TensorRef& input = writer.call.input(0);
  if (isFloat(input.type)) return writeMap(writer, floatFunctionOf(writer.call));
  writer.needTypes(numeric::holdsQuantized(input) && hasOneScale(input) && hasOneScale(writer.call.output()));
  writeMap(writer, bytesOf(input.type) == 1 ? tableOf(writer) : int16Function(writer));
}

void writeConversion(CallWriter& writer) {
  const TensorRef& input = writer.call.input(0);
  const TensorRef& output = writer.call.output();
  if (writer.call.kind == OpKind::Cast) {
    writer.needTypes(output.type != ElementType::Bool);
    return writeMap(writer, fmt::format("loops::convert<{}, {}>", cppType(output.type), cppType(input.type)));
  }
  writer.needTypes(!input.isPerChannel() && !output.isPerChannel() && !input.blocks);
  if (isFloat(output.type)) return writeMap(writer, "loops::Dequantizer" + dequantizerOf(input));
  writer.needTypes(bitsOf(input.type) <= 32 && bitsOf(output.type) <= 32);
  if (!isFloat(input.type)) return writeMap(writer, slopesFunction(writer));
  const loops::Quantizer quantizer = numeric::quantizerOf(output);
  writeMap(writer, "loops::Quantizer" + braced(named("scale", quantizer.scale), named("zeroPoint", quantizer.zeroPoint),
                                               quantizer.min, quantizer.max));
}

void writeBinary(CallWriter& writer) {
  const OpCall& call = writer.call;
  const std::string function = binaryFunction(writer);
  const auto isFull = [&](std::size_t slot) { return call.input(slot).count() == call.output().count(); };
  const auto isSameInEachRow = [&](std::size_t slot) {
    const Shape& shape = call.input(slot).shape;
    return shape.size() <= 2 || elementCount(shapes::axesOf(shape, 0, shape.size() - 2)) == 1;
  };
  if (writer.statements.empty() && (isFull(0) || isSameInEachRow(0)) && (isFull(1) || isSameInEachRow(1)))
    writer.workByRows();
  const Shape shape = writer.rowShape();
  const auto shapeOf = [&](std::size_t slot) { return isFull(slot) ? shape : call.input(slot).shape; };
  const auto operand = [&](std::size_t slot) { return isFull(slot) ? writer.elementRow(slot) : writer.input(slot); };
  writer.invoke("Binary.h", "combine", function,
                writer.defineWalk(runtime::reference::broadcastSteps(shape, shapeOf(0), shapeOf(1))), operand(0),
                operand(1), writer.outputRow());
}

}  // namespace passlens::engine::emitter
