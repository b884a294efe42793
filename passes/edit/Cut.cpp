// Makes tensors inputs or outputs: one more output, or a cut that drops what lies beyond them.
#include <algorithm>
#include <set>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/edit/EditPass.h"
#include "passes/edit/Wiring.h"

namespace passlens::passes {
namespace {

constexpr PassParameter kAddOutputParameters[] = {
    {"tensor", PassParameter::Type::Text, "", "Its name, %7, or #3 for that operator's result."},
    {"name", PassParameter::Type::Text, "", "A new name for it."},
    kSignatureParameter};

constexpr PassParameter kCutParameters[] = {
    {"to", PassParameter::Type::Text, "", "The tensors that become the only outputs, joined by commas."},
    {"from", PassParameter::Type::Text, "", "The tensors that become inputs."},
    kSignatureParameter};

template <class Claim>
Id<Claim> addClaim(Editor& editor, ObjectId object) {
  const Module& module = editor.module();
  if (module[object].type == ElementType::Resource || module[module[object].bag].role == BagRole::Variable)
    invalid("{} holds state, and cannot be an {}", describe(module, object), kClaimWord<Claim>);
  if (module[object].name.empty()) {
    const std::string name = fmt::format("{}_{}", kClaimWord<Claim>, object.value);
    editTensor(editor, object, [&](View& view) { view.name = name; });
  }
  Claim claim;
  static_cast<View&>(claim) = module[object];
  return editor.add(std::move(claim));
}

class AddOutput final : public EditPass {
public:
  AddOutput() : EditPass("add-output", "Makes a tensor one more output.", kAddOutputParameters) {}

  std::string apply(Draft& draft) const override {
    const ObjectId object = draft.tensor(draft.required("tensor"));
    const Module& module = draft.module();
    draft.requireOwnInterface();
    if (isOutput(module, module[object].bag)) return describe(module, object) + " is an output already";
    Change change = draft.begin();
    if (const std::string_view name = draft.argument("name"); !name.empty()) {
      require(!isInput(module, module[object].bag), "it is an input, whose name would change too");
      requireFreeName(module, name, module[object].bag);
      editTensor(change, object, [&](View& view) { view.name = name; });
    }
    addClaim<Output>(change, object);
    change.commit();
    return fmt::format("{} is now output {}", describe(module, object), module.outputs().size() - 1);
  }
};

/// An operator that has results is needed only for them. One that has none, such as an assignment, is needed if what is
/// kept may use the same variable or table.
class NeededInstrs {
public:
  explicit NeededInstrs(const Module& module) : module_(module) {
    for (const OutputId output : module.outputs()) need(module[output].bag);
    const std::vector<InstrId> program = module.program();
    for (std::size_t known = SIZE_MAX; known != instrs_.size();) {
      known = instrs_.size();
      for (auto instr = program.rbegin(); instr != program.rend(); ++instr) {
        if (instrs_.contains(*instr) || !isWanted(*instr)) continue;
        instrs_.insert(*instr);
        std::ranges::for_each(bagsRead(module, *instr), [&](BagId bag) { need(bag); });
        const std::optional<Operation> operation = matchOperation(module, *instr);
        callsModules_ |= operation && !operation->outputs.empty() && !calledModules(operation->attributes).empty();
      }
    }
  }

  bool contains(InstrId instr) const { return instrs_.contains(instr); }

private:
  /// Several operators may each make a handle to the same variable or table.
  std::optional<Attributes> resourceOf(BagId bag) const {
    if (module_[bag].type != ElementType::Resource) return std::nullopt;
    return matchOperation(module_, producer(module_, wholeObjectOf(module_, bag))).value_or(Operation()).attributes;
  }

  void need(BagId bag) {
    if (!bags_.insert(bag).second) return;
    if (std::optional<Attributes> resource = resourceOf(bag)) resources_.push_back(*std::move(resource));
  }

  bool isWanted(InstrId instr) const {
    const std::vector<ObjectId> results = objectsWritten(module_, instr);
    const std::vector<BagId> read = bagsRead(module_, instr);
    if (!results.empty() || !matchOperation(module_, instr)) {
      return std::ranges::any_of(bagsWritten(module_, instr), [&](BagId bag) {
        return bags_.contains(bag) && module_[bag].role == BagRole::Temporary &&
               (module_[bag].type != ElementType::Resource || std::ranges::count(read, bag) == 0);
      });
    }
    if (callsModules_) return true;
    if (read.empty()) return !resources_.empty();
    return std::ranges::any_of(read, [&](BagId bag) {
      const std::optional<Attributes> resource = resourceOf(bag);
      return resource && std::ranges::count(resources_, *resource) > 0;
    });
  }

  const Module& module_;
  std::set<InstrId> instrs_;
  std::set<BagId> bags_;
  std::vector<Attributes> resources_;
  bool callsModules_ = false;
};

void makeInput(Editor& editor, ObjectId object) {
  const Module& module = editor.module();
  const BagId bag = module[object].bag;
  if (isInput(module, bag)) return;
  if (module[bag].isConstant()) {
    if (!isPlainConstant(module, object)) invalid("{} is stored in a compressed form", describe(module, object));
    editor.update(bag, [](Bag& storage) {
      storage.role = BagRole::Temporary;
      storage.data = {};
    });
  } else if (const InstrId source = producer(module, object)) {
    operationAt(module, source);
    // Its other results may still be needed.
    const ObjectId unread = editor.addTemporary(module[object], module[object].name + "/unread");
    editor.update(source,
                  [&](Instr& instr) { std::ranges::replace(std::get<Eval>(instr.body).results, object, unread); });
  }
  addClaim<Input>(editor, object);
}

void makeOnlyOutputs(Editor& editor, std::span<const ObjectId> objects) {
  const Module& module = editor.module();
  OutputList outputs;
  for (const ObjectId object : objects) {
    const std::vector<OutputId> known = outputsOn(module, module[object].bag);
    outputs.push_back(known.empty() ? addClaim<Output>(editor, object) : known.front());
  }
  for (const OutputId output : OutputList(module.outputs())) {
    if (std::ranges::count(outputs, output) == 0) editor.destroy(output);
  }
  Outline outline = module.outline();
  outline.outputs = std::move(outputs);
  editor.setOutline(std::move(outline));
}

class Cut final : public EditPass {
public:
  Cut() : EditPass("cut", "Ends or starts the model at some tensors, and drops what lies beyond.", kCutParameters) {}

  std::string apply(Draft& draft) const override {
    const std::vector<ObjectId> ends = draft.tensors(draft.argument("to"));
    const std::vector<ObjectId> starts = draft.tensors(draft.argument("from"));
    require(!ends.empty() || !starts.empty(), "it needs the argument to or from");
    draft.requireOwnInterface();
    const Module& module = draft.module();
    const std::vector<InstrId> program = module.program();

    Change change = draft.begin();
    for (const ObjectId object : starts) makeInput(change, object);
    if (!ends.empty()) makeOnlyOutputs(change, ends);
    const NeededInstrs needed(module);
    for (const InstrId instr : program) {
      if (!needed.contains(instr)) eraseWithOperands(change, instr);
    }
    const auto isUnread = [&](BagId bag) { return !isNeeded(module, bag); };
    for (const ObjectId object : starts) {
      if (isUnread(module[object].bag)) invalid("no output depends on {}", describe(module, object));
    }
    for (const InputId input : InputList(module.inputs())) {
      if (isUnread(module[input].bag)) change.destroy(input);
    }
    change.commit();
    draft.removeDead();
    return fmt::format("{} of {} are left, with {} and {}", module.program().size(),
                       counted(program.size(), "operator"), counted(module.inputs().size(), "input"),
                       counted(module.outputs().size(), "output"));
  }
};

}  // namespace

const Pass& addOutput() { return instanceOf<AddOutput>(); }
const Pass& cutModel() { return instanceOf<Cut>(); }

}  // namespace passlens::passes
