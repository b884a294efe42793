// Takes an operator out, and passes one of its operands on in place of its result.
#include <algorithm>

#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/edit/EditPass.h"
#include "passes/edit/Wiring.h"

namespace passlens::passes {
namespace {

constexpr PassParameter kBypassParameters[] = {
    {"operator", PassParameter::Type::Text, "", "Its index, its label or the name of its result."},
    {"operand", PassParameter::Type::Integer, "-1",
     "Which to pass on, from 0. By default the first computed one, of the result's type and shape if there is one."},
    kSignatureParameter};

ObjectId operandToPassOn(const Module& module, const Operation& operation, const Object& result, std::int64_t slot) {
  if (slot >= 0) {
    require(static_cast<bool>(operation.input(slot)), "it has no operand {}", slot);
    return operation.input(slot);
  }
  std::vector<ObjectId> operands = operation.inputs;
  std::erase_if(operands, [&](ObjectId id) { return !id || isConstant(module, id); });
  require(!operands.empty(), "all its operands are constant; say which to pass on");
  return std::ranges::max(operands, {}, [&](ObjectId id) {
    return std::pair(module[id].type == result.type, module[id].shape == result.shape);
  });
}

/// The outputs keep their names, unless the source has one that a caller knows it by.
void moveOutputs(Editor& editor, ObjectId result, ObjectId source) {
  const Module& module = editor.module();
  const std::vector<OutputId> outputs = outputsOn(module, module[result].bag);
  if (!outputs.empty() && !isInput(module, module[source].bag) && !isOutput(module, module[source].bag))
    editTensor(editor, source, [&](View& view) { view.name = module[result].name; });
  for (const OutputId output : outputs) editor.update(output, [&](View& view) { view = module[source]; });
}

class Bypass final : public EditPass {
public:
  Bypass() : EditPass("bypass", "Takes an operator out, and passes its operand on.", kBypassParameters) {}

  std::string apply(Draft& draft) const override {
    const InstrId instr = draft.instr(draft.required("operator"));
    const std::string title = describe(draft.module(), instr);
    try {
      return title + bypass(draft, instr);
    } catch (const InvalidInput&) {
      rethrowWithContext(title);
    }
  }

private:
  static std::string bypass(Draft& draft, InstrId instr) {
    const Module& module = draft.module();
    const Operation operation = operationAt(module, instr);
    std::vector<ObjectId> results = operation.outputs;
    std::erase_if(results, [&](ObjectId id) { return !id || !isNeeded(module, module[id].bag); });
    require(results.size() == 1, "{} of its results are used, and an operand can stand in for just one",
            results.size());
    const ObjectId result = results[0];
    const ObjectId source =
        operandToPassOn(module, operation, module[result], draft.context().arguments.integer("operand"));
    const bool changesShape = module[source].shape != module[result].shape;
    const bool isRead = hasReaders(module, module[result].bag);
    require(!isRead || module[source].type == module[result].type, "its readers take {}, and its operand is {}",
            specText(module[result]), specText(module[source]));
    if (!sameSpec(module[source], module[result]) && isOutput(module, module[result].bag)) draft.requireOwnInterface();

    // The biases of quantised readers are made for the scale that they read.
    const bool requantises = isRead && module[source].isQuantized() && module[result].isQuantized() &&
                             !sameQuantization(module[source], module[result]);
    Change change = draft.begin();
    if (requantises) {
      Operation quantize = operationOf(OpKind::Quantize, {source});
      quantize.outputs = {result};
      rewire(change, instr, quantize);
    } else {
      change.replaceUses(result, source);
      moveOutputs(change, result, source);
      eraseWithOperands(change, instr);
    }
    change.commit();
    draft.removeDead();
    if (changesShape) draft.followShapes();
    return requantises ? " is now a Quantize, which gives its operand the scale and the range of its result"
                       : " is bypassed";
  }
};

}  // namespace

const Pass& bypassOperator() { return instanceOf<Bypass>(); }

}  // namespace passlens::passes
