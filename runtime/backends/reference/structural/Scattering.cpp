// Operators that combine the elements which land on one place: scatters, segments and windows.
#include <cfloat>

#include "core/ops/OperatorTable.h"
#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Sweeps.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/structural/Cells.h"
#include "runtime/backends/reference/structural/IndexVectors.h"
#include "runtime/backends/reference/structural/Signature.h"
#include "runtime/backends/reference/structural/StructuralKernels.h"

namespace passlens::runtime::reference::structural {
namespace {

/// On bools, Add and Max are "or", and Multiply and Min are "and".
enum class Combiner : std::uint8_t { Replace, Add, Multiply, Min, Max };

/// Integers wrap, as `Wrapping` does.
template <class Wrapping, class T>
T combined(Combiner combiner, T old, T update) {
  switch (combiner) {
    case Combiner::Add:
      return static_cast<T>(static_cast<Wrapping>(old) + static_cast<Wrapping>(update));
    case Combiner::Multiply:
      return static_cast<T>(static_cast<Wrapping>(old) * static_cast<Wrapping>(update));
    case Combiner::Min:
      return std::min(old, update);
    case Combiner::Max:
      return std::max(old, update);
    default:
      return update;
  }
}

/// Combines elements of inputs into those of the output, which has their type.
class Accumulator {
public:
  Accumulator(const TensorRef& output, Combiner combiner)
      : data_(output.bytes.data()), type_(output.type), real_(isFloat(type_)), combiner_(combiner) {}

  void add(std::int64_t into, const TensorRef& input, std::int64_t from, std::int64_t count = 1) const {
    const std::byte* source = input.bytes.data();
    for (const std::int64_t end = from + count; from < end; ++from, ++into) {
      if (real_) {
        const double old = storedValue(type_, data_, into);
        storeValue(type_, data_, into, combined<double>(combiner_, old, storedValue(type_, source, from)));
      } else {
        const std::int64_t old = storedInteger(type_, data_, into);
        storeInteger(type_, data_, into, combined<std::uint64_t>(combiner_, old, storedInteger(type_, source, from)));
      }
    }
  }

private:
  std::byte* data_;
  ElementType type_;
  bool real_;
  Combiner combiner_;
};

/// Fills the output with what no update can be worse than. For floats that is finite, as in LiteRT.
Accumulator startNeutral(const TensorRef& output, Combiner combiner) {
  const double largest = output.type == ElementType::Float32 ? FLT_MAX : DBL_MAX;
  double neutral = combiner == Combiner::Multiply ? 1 : 0;
  if (combiner == Combiner::Min) neutral = largest;
  if (combiner == Combiner::Max && output.type != ElementType::Bool) neutral = -largest;
  for (std::int64_t i = 0, count = output.count(); i < count; ++i)
    storeValue(output.type, output.bytes.data(), i, neutral);
  return {output, combiner};
}

Combiner combinerOf(OpKind kind) {
  using enum OpKind;
  switch (kind) {
    case SegmentSum:
    case UnsortedSegmentSum:
    case StablehloAdd:
    case Add:
      return Combiner::Add;
    case UnsortedSegmentProd:
    case StablehloMultiply:
    case Mul:
      return Combiner::Multiply;
    case UnsortedSegmentMin:
    case StablehloMinimum:
    case Minimum:
    case LogicalAnd:
      return Combiner::Min;
    case UnsortedSegmentMax:
    case StablehloMaximum:
    case Maximum:
    case LogicalOr:
      return Combiner::Max;
    default:
      unsupported("elements cannot be combined by {}", nameOf(kind));
  }
}

/// Like LiteRT, this recognises the one operator of a body and does not run the body.
Combiner combinerOfBody(const OpCall& call, const RunContext& context, std::string_view attribute) {
  const std::span<const Module> modules = context.model().modules();
  const Module& body = modules[checkedIndex(call.attributes.integer(attribute), std::ssize(modules))];
  std::optional<OpKind> kind;
  for (const InstrId instr : body.program()) {
    const auto* eval = std::get_if<Eval>(&body[instr].body);
    if (!eval) continue;
    if (kind) unsupported("the body has more than one operator");
    kind = body[eval->root].kind;
  }
  if (!kind) return Combiner::Replace;
  if (call.output().type == ElementType::Bool && kind == OpKind::StablehloAnd) return Combiner::Min;
  if (call.output().type == ElementType::Bool && kind == OpKind::StablehloOr) return Combiner::Max;
  return combinerOf(*kind);
}

Combiner combinerOfFunction(std::string_view function) {
  if (function == "ADD") return Combiner::Add;
  if (function == "MUL") return Combiner::Multiply;
  if (function == "MINIMUM" || function == "ALL") return Combiner::Min;
  require(function == "MAXIMUM" || function == "ANY", "the reduce function is not one that exists");
  return Combiner::Max;
}

void scatterND(const OpCall& call, RunContext& /*context*/) {
  const TensorRef& updates = call.input(1);
  const Accumulator output = startNeutral(call.output(), Combiner::Add);
  if (updates.count() == 0) return;
  const std::int64_t length = elementCount(shapes::axesOf(call.output().shape, call.input(0).dim(-1)));
  std::int64_t from = 0;
  for (const std::int64_t start : sliceStarts(call.input(0), updates.count() / length, call.output().shape)) {
    output.add(start, updates, from, length);
    from += length;
  }
}

void reduceSegments(const OpCall& call, RunContext& /*context*/) {
  const Accumulator output = startNeutral(call.output(), combinerOf(call.kind));
  const shapes::AxisSplit segments = shapes::splitAt(call.output().shape, 0);
  std::int64_t from = 0;
  for (const std::int64_t id : call.input(1).integers()) {
    if (id >= 0) output.add(checkedIndex(id, segments.extent) * segments.inner, call.input(0), from, segments.inner);
    from += segments.inner;
  }
}

void scatterWindows(const OpCall& call, RunContext& context) {
  const Accumulator output(call.output(), combinerOfBody(call, context, "update_computation_subgraph_index"));
  std::ranges::copy(call.input(0).bytes, call.output().bytes.begin());
  forEachWindowElement(call, [&](std::int64_t from, std::int64_t into) { output.add(into, call.input(2), from); });
}

/// The element of the input under a tap of a window, or nothing if that is padding.
std::optional<std::int64_t> tappedElement(const Shape& shape, std::span<const shapes::WindowAxis> axes,
                                          const Shape& position, const Shape& tap) {
  std::int64_t element = 0;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const shapes::WindowAxis& axis = axes[i];
    const std::int64_t spread = position[i] * axis.stride + tap[i] * axis.dilation - axis.padding.before;
    if (spread < 0 || spread % axis.padding.step != 0 || spread / axis.padding.step >= shape[i]) return std::nullopt;
    element = element * shape[i] + spread / axis.padding.step;
  }
  return element;
}

void reduceWindows(const OpCall& call, RunContext& context) {
  const TensorRef& input = call.input(0);
  const TensorRef& initial = call.input(1);
  const TensorRef& result = call.output();
  const Accumulator start(result, Combiner::Replace);
  const Accumulator output(result, call.kind == OpKind::ReduceWindow
                                       ? combinerOfFunction(call.attributes.text("reduce_function"))
                                       : combinerOfBody(call, context, "body_subgraph_index"));
  const std::vector<shapes::WindowAxis> axes = shapes::windowAxesOf(call);
  Shape window;
  for (const shapes::WindowAxis& axis : axes) window.push_back(axis.window);

  Shape position(axes.size());
  Shape tap(axes.size());
  for (std::int64_t into = 0, count = result.count(); into < count; ++into, nextIndex(position, result.shape)) {
    start.add(into, initial, 0);
    do {
      throwIfStopped(context.stopToken());
      const std::optional<std::int64_t> element = tappedElement(input.shape, axes, position, tap);
      output.add(into, element ? input : initial, element.value_or(0));
    } while (nextIndex(tap, window));
  }
}

bool takesOneWindowedInput(const OpCall& call) { return call.outputs.size() == 1 && hasTypes(call, "nni", "n"); }

}  // namespace

void addScattering(KernelTable& table) {
  using enum OpKind;
  table.add(ScatterND, takes<"ini", "n">, scatterND);
  table.add({SegmentSum, UnsortedSegmentSum, UnsortedSegmentProd, UnsortedSegmentMin, UnsortedSegmentMax},
            takes<"ni", "n">, reduceSegments);
  table.add(StablehloScatter, takes<"nin", "n">, scatterWindows);
  table.add({ReduceWindow, StablehloReduceWindow}, takesOneWindowedInput, reduceWindows);
}

}  // namespace passlens::runtime::reference::structural
