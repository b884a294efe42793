// Operators that look at many elements for each result: softmax, reductions, resizes and a detector's last step.
#include "core/ops/shapes/Axes.h"
#include "core/tensor/TensorValues.h"
#include "engine/emit/Calls.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/Int16Exponentials.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"

namespace passlens::engine::emitter {
namespace {

namespace numeric = runtime::reference::numeric;

std::string softmaxFormOf(CallWriter& writer) {
  const OpCall& call = writer.call;
  if (isFloat(call.output().type)) return "loops::FloatSoftmax" + braced(named("beta", numeric::betaOf(call)));
  if (bytesOf(call.input(0).type) == 1) {
    const numeric::ByteExponentials exponentials(call);
    const loops::ByteSoftmax form = exponentials.softmaxInto(call.output().type);
    return writer.define("loops::ByteSoftmax",
                         braced(writer.defineTable("std::int32_t", std::span(form.exponentials, 256)),
                                named("outputBits", form.outputBits), form.min, form.max));
  }
  const loops::ShortSoftmax form = numeric::shortSoftmaxOf(call);
  const auto pieces = [&](loops::Interpolation table) {
    return braced(writer.defineTable("std::int16_t", std::span(table.knots, 513)));
  };
  return writer.define("loops::ShortSoftmax",
                       braced(form.factor, pieces(form.exponential), pieces(form.inverseOfOnePlus)));
}

std::string folderOf(const OpCall& call, std::int64_t count) {
  const ElementType type = call.output().type;
  const std::string wide = isFloat(type) ? "float" : "std::int64_t";
  if (call.kind == OpKind::ReduceMax || call.kind == OpKind::ReduceMin) {
    const bool isGreatest = call.kind == OpKind::ReduceMax;
    return fmt::format("loops::Extreme<{0}, {1}>{{std::numeric_limits<{0}>::{2}()}}", cppType(type), isGreatest,
                       isGreatest ? "lowest" : "max");
  }
  if (!numeric::keeps<numeric::holdsQuantized>(call))
    return fmt::format("loops::Mean<{}>{}", wide,
                       braced(0, isFloat(type) ? literal(static_cast<float>(call.kind == OpKind::Mean ? count : 1))
                                               : literal(call.kind == OpKind::Mean ? count : 1)));
  if (call.kind == OpKind::Sum && type == ElementType::Int8) {
    const loops::Int8Sum sum = runtime::reference::int8SumOf(call);
    return "loops::Int8Sum" + braced(sum.start, sum.factor, sum.offset, sum.output);
  }
  const loops::QuantizedMean mean = runtime::reference::quantizedMeanOf(call);
  return "loops::QuantizedMean" + braced(mean.start, mean.multiplier, mean.output);
}

void needConstantAxes(const OpCall& call) {
  if (!call.input(1).constant) unsupported("its axes are known only at run time");
  if (call.input(0).count() == 0) unsupported("its input is empty");
}

}  // namespace

void writeSoftmax(CallWriter& writer) {
  const std::string form = softmaxFormOf(writer);
  const std::int64_t length = numeric::rowLength(writer.call.output());
  writer.workByRows();
  writer.invoke("Softmax.h", "softmax", form, elementCount(writer.rowShape()) / length, length, writer.elementRow(0),
                writer.outputRow());
}

void writeReduction(CallWriter& writer) {
  needConstantAxes(writer.call);
  writer.needTypes(writer.call.output().type != ElementType::Bool);
  const runtime::reference::ReductionSteps steps = runtime::reference::reductionStepsOf(writer.call);
  writer.invoke("Reduction.h", "reduce", folderOf(writer.call, steps.count), writer.defineWalk(steps.kept),
                writer.defineWalk(steps.folded), writer.input(0), writer.output());
}

void writeArgExtreme(CallWriter& writer) {
  const OpCall& call = writer.call;
  needConstantAxes(call);
  const auto [outer, extent, inner] =
      shapes::splitAt(call.input(0).shape, shapes::resolveAxis(call.input(1).integers()[0], call.input(0).rank()));
  writer.invoke("Reduction.h", "findExtreme", named("isGreatest", call.kind == OpKind::ArgMax), outer, extent, inner,
                writer.input(0), writer.output());
}

void writeResize(CallWriter& writer) {
  const OpCall& call = writer.call;
  if (!call.input(1).constant) unsupported("a shape is known only at run time");
  const ElementType type = call.output().type;
  const loops::Resize resize = runtime::reference::resizeOf(call);
  const std::string name = writer.define(
      "loops::Resize", braced(resize.images, resize.down, resize.across, named("channels", resize.channels)));
  if (call.kind == OpKind::ResizeNearestNeighbor)
    return writer.invoke("Resize.h", "resizeNearest", name, bytesOf(type), writer.input(0), writer.output());
  const std::string_view blend = isFloat(type) ? "Float" : type == ElementType::UInt8 ? "RoundedFloat" : "FixedPoint";
  writer.invoke("Resize.h", fmt::format("resizeBilinear<loops::Blend::{}>", blend), name, writer.input(0),
                writer.output());
}

void writeDetection(CallWriter& writer) {
  const OpCall& call = writer.call;
  const loops::Detector d = runtime::reference::detectorOf(call);
  const auto reals = [&](std::size_t slot) {
    const TensorRef& input = call.input(slot);
    writer.needTypes(!input.isPerChannel());
    return fmt::format("loops::Reals<{}>{}", cppType(input.type), braced(writer.input(slot), dequantizerOf(input)));
  };
  for (std::size_t slot = 0; slot < call.outputs.size(); ++slot)
    writer.say(fmt::format("std::fill_n({});", listOf(writer.output(slot), call.output(slot).count(), 0.0F)));
  const std::string detector = writer.define(
      "loops::Detector",
      braced(named("anchors", d.anchors), d.encodingLength, d.scoreColumns, named("classes", d.classes),
             named("mostDetections", d.mostDetections), d.classesPerDetection, d.detectionsPerClass,
             named("suppressesEachClass", d.suppressesEachClass), named("scoreThreshold", d.scoreThreshold),
             named("overlapThreshold", d.overlapThreshold), d.yScale, d.xScale, d.heightScale, d.widthScale));
  const std::string boxes = writer.scratch("loops::Box", d.anchors * sizeof(loops::Box));
  const std::string room = writer.scratch("loops::Detection", d.room() * sizeof(loops::Detection));
  writer.invoke("Detection.h", "detect", detector, reals(0), reals(1), reals(2), boxes, room,
                braced(fmt::format("reinterpret_cast<loops::Box*>({})", writer.output(0)), writer.output(1),
                       writer.output(2), writer.output(3)));
}

}  // namespace passlens::engine::emitter
