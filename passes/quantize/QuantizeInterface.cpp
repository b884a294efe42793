// Lets the caller pass and receive integers. Inputs and outputs keep their names and their places in the signatures.
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/fitting/Retyping.h"
#include "passes/graph/Builder.h"
#include "passes/quantize/Conversions.h"
#include "passes/quantize/InterfaceType.h"

namespace passlens::passes::quantize {
namespace {

constexpr auto kInterfaceTypeNames = std::to_array<std::string_view>({"float32", "integers", "int8", "uint8", "int16"});

constexpr auto kInterfaceParameters = std::to_array<PassParameter>({
    {"inputs", PassParameter::Type::Text, "integers", "float32, int8, uint8, int16, or the next operator's integers."},
    {"outputs", PassParameter::Type::Text, "integers", "Likewise."},
});

/// `neighbour` is the grid on which the model's own operators have the tensor, if they have it on any.
std::optional<Grid> interfaceGrid(const Object& tensor, InterfaceType wanted, std::optional<Grid> neighbour) {
  if (wanted == InterfaceType::Integers && neighbour) return neighbour;
  const ElementType type = wanted == InterfaceType::Int16 ? ElementType::Int16 : ElementType::Int8;
  const std::optional<Grid> grid = neighbour && neighbour->type == type ? neighbour : notedGrid(tensor, type);
  if (!grid || wanted != InterfaceType::UInt8) return grid;
  return Grid{ElementType::UInt8, grid->step, grid->zeroPoint + 128};
}

std::vector<Producer> quantizersOf(const Module& module, ObjectId tensor) {
  std::vector<Producer> found;
  for (const EntityRef use : consumers(module, tensor)) {
    const InstrId instr = parent(module, use);
    const std::optional<Operation> reader = matchOperation(module, instr);
    if (reader && reader->kind == OpKind::Quantize && !module[reader->outputs[0]].isPerChannel())
      found.push_back({instr, *reader});
  }
  return found;
}

void skipIfSame(Editor& editor, InstrId instr, ObjectId source, ObjectId result) {
  const Module& module = editor.module();
  if (module[source].type == module[result].type && !obstacleToSkipping(module, source, result))
    skip(editor, instr, source, result);
}

void quantizeInput(Editor& editor, ObjectId input, const Grid& grid) {
  const Module& module = editor.module();
  const std::vector<Producer> quantizers = quantizersOf(module, input);
  quantizeInPlace(editor, input, grid, {});
  for (const auto& [instr, quantizer] : quantizers) {
    const ObjectId twin = matchOperation(module, instr).value().input(0);
    editor.setOperation(instr, quantizer);
    dropTwinIfUnread(editor, twin);
    skipIfSame(editor, instr, input, quantizer.outputs[0]);
  }
}

void quantizeOutput(Editor& editor, ObjectId output, const Grid& grid) {
  const Module& module = editor.module();
  Producer writer = producerOf(module, output).value();
  const ObjectId integers = integerSourceOf(module, output);
  const ObjectId floats =
      addTwin(editor, output, {ElementType::Float32, module[output].shape, {}, module[output].ranked});
  editor.replaceUses(output, floats);
  writer.operation.outputs = {floats};
  editor.setOperation(writer.instr, writer.operation);
  retype(editor, output, grid.type, grid.specLike(module[output]).quantization);
  const InstrId conversion = addConversion(editor, integers ? integers : floats, output, module[writer.instr].origins);
  editor.insertAfter(writer.instr, conversion);
  dropTwinIfUnread(editor, floats);
  if (integers) skipIfSame(editor, conversion, integers, output);
}

template <class Claim>
void quantizeClaim(PassContext& context, const Module& module, Id<Claim> claim, InterfaceType wanted) {
  constexpr bool kIsInput = std::is_same_v<Claim, Input>;
  const ObjectId tensor = wholeObjectOf(module, module[claim].bag);
  if (!tensor || module[tensor].type != ElementType::Float32 || !ownsItsBag(module, tensor)) return;
  const Site<Claim> site{context, module, claim};
  if (wanted == InterfaceType::Float32) {
    // An input that is an output too is seen again.
    if (!notedRange(module[tensor])) return;
    Change change = site.begin("it stays float32, and needs its range no more");
    retype(change, tensor, ElementType::Float32, nullptr);
    return change.commit();
  }
  if (kIsInput ? isOutput(module, module[tensor].bag) : !producerOf(module, tensor))
    return site.decline("it is both an input and an output, or one of several results");

  const std::vector<Producer> quantizers = kIsInput ? quantizersOf(module, tensor) : std::vector<Producer>();
  const ObjectId neighbour = quantizers.empty() ? integerSourceOf(module, tensor) : quantizers[0].operation.outputs[0];
  const std::optional<Grid> grid =
      interfaceGrid(module[tensor], wanted, neighbour ? std::optional(Grid::of(module[neighbour])) : std::nullopt);
  if (!grid) return site.decline("it has no range: `calibrate` must come first, and must reach it");
  Change change = site.begin(fmt::format("the caller will {} {}", kIsInput ? "pass" : "get", nameOf(grid->type)));
  (kIsInput ? quantizeInput : quantizeOutput)(change, tensor, *grid);
  change.commit();
}

class QuantizeInterface final : public Pass {
public:
  QuantizeInterface()
      : Pass({"quantize-interface", "Makes a quantised model's float inputs and outputs integers.", Exactness::Lossy,
              kInterfaceParameters}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      const auto typeOf = [&](std::string_view side) {
        const InterfaceType wanted = interfaceTypeNamed(context.arguments.text(side));
        return isCalledOnlyByUser(context.model(), module) ? wanted : InterfaceType::Float32;
      };
      const InterfaceType inputs = typeOf("inputs");
      const InterfaceType outputs = typeOf("outputs");
      for (const InputId input : InputList(module.inputs())) quantizeClaim(context, module, input, inputs);
      for (const OutputId output : OutputList(module.outputs())) quantizeClaim(context, module, output, outputs);
    }
  }
};

}  // namespace

std::string_view nameOf(InterfaceType type) { return kInterfaceTypeNames[static_cast<std::size_t>(type)]; }

InterfaceType interfaceTypeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kInterfaceTypeNames, name);
  if (found == kInterfaceTypeNames.end()) {
    invalid("inputs and outputs cannot be {}; the choices are {}", quote(name),
            join(kInterfaceTypeNames, ", ", [](std::string_view each) { return each; }));
  }
  return static_cast<InterfaceType>(found - kInterfaceTypeNames.begin());
}

}  // namespace passlens::passes::quantize

namespace passlens::passes {

const Pass& quantizeInterface() { return instanceOf<quantize::QuantizeInterface>(); }

}  // namespace passlens::passes
