#include "core/ir/ShortNames.h"

#include "core/ir/AuthorPaths.h"
#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

constexpr std::size_t kLongestShortName = 1000;

std::string textOfPart(const NamePart& part) {
  const std::string path = part.isTorch ? part.path().text : std::string(part.text);
  return printable((path.empty() ? part.className() : path).substr(0, kLongestShortName));
}

/// What follows the last PyTorch path of a name.
std::string uniqueEnding(std::string_view name) {
  const std::size_t last = name.rfind(';');
  const std::string_view ending = name.substr(last + 1, kLongestShortName);
  if (ending.empty() || last == 0 || name[last - 1] == ';') return {};
  return (ending[0] == '_' ? "" : ":") + printable(ending);
}

InstrId onlyReader(const Module& module, ObjectId object) {
  constexpr std::size_t kMostEdges = 2;  // A Def and a Use.
  if (module.entity().edgesTo(object).size() > kMostEdges) return {};
  const std::vector<EntityRef> users = consumers(module, object);
  const InstrId reader = users.size() == 1 ? parent(module, users[0]) : InstrId();
  return module.find(reader) ? reader : InstrId();
}

/// The converter names weights after whatever it last folded into them, or just numbers them.
std::string nameOfConstant(const Module& module, ObjectId constant) {
  InstrId reader = onlyReader(module, constant);
  if (reader && instrName(module, reader) == nameOf(OpKind::Dequantize)) {
    const std::vector<ObjectId> results = objectsWritten(module, reader);
    constant = results.empty() ? ObjectId() : results[0];
    reader = module.find(constant) ? onlyReader(module, constant) : InstrId();
  }
  const NamePart part = reader ? ownPart(module, reader) : NamePart();
  if (!part.isTorch) return {};
  if (weightsOf(module, reader) == constant) return textOfPart(part) + ".weight";
  const std::optional<Operation> operation = matchOperation(module, reader);
  const std::optional<std::size_t> bias = operation ? infoOf(operation->kind).biasSlot() : std::nullopt;
  return textOfPart(part) + (bias && operation->input(*bias) == constant ? ".bias" : ".constant");
}

std::string nameOfObject(const Module& module, ObjectId id) {
  const Object& object = module[id];
  if (const Bag* bag = module.find(object.bag); bag && bag->isConstant()) {
    if (std::string name = nameOfConstant(module, id); !name.empty()) return name;
  }
  const NamePart first = ownPart(partsOfName(object.name), false);
  const InstrId maker = first.isTorch ? producer(module, id) : InstrId();
  if (!module.find(maker)) return first.isTorch ? shortName(object.name) : textOfPart(first);
  return weightsOf(module, maker) ? textOfPart(ownPart(module, maker)) : textOfPart(first) + uniqueEnding(object.name);
}

}  // namespace

std::string shortName(std::string_view name) {
  const NamePart part = ownPart(partsOfName(name), true);
  if (part.text.empty()) return printable(name.substr(0, kLongestShortName));
  return part.isTorch ? textOfPart(part) + uniqueEnding(name) : textOfPart(part);
}

std::string shortName(const Module& module, EntityRef entity) {
  std::string name;
  if (module.find(entity.as<Instr>())) {
    name = textOfPart(ownPart(module, entity.as<Instr>()));
  } else if (module.find(entity.as<Object>())) {
    name = nameOfObject(module, entity.as<Object>());
  } else if (module.find(entity.as<Bag>())) {
    const std::vector<ObjectId> views = dependent_objects(module, entity.as<Bag>());
    if (!views.empty()) name = nameOfObject(module, views[0]);
  } else {
    name = shortName(displayName(module, entity));
  }
  return name.empty() ? label(entity) : name;
}

std::string operatorTitle(const Module& module, InstrId instr) {
  const Eval* eval = safe_cast<Eval>(&module[instr]);
  const Op* op = eval ? module.find(eval->root) : nullptr;
  const std::string_view own = op && op->kind == OpKind::StablehloComposite ? op->attributes.text("name") : "";
  return own.empty() ? instrName(module, instr) : printable(own.substr(0, kLongestShortName));
}

}  // namespace passlens
