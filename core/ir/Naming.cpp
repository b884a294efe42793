#include "core/ir/Naming.h"

#include "core/ir/AuthorPaths.h"
#include "core/ir/Casting.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

const View* viewOf(const Module& module, EntityRef entity) {
  if (const Object* object = module.find(entity.as<Object>())) return object;
  if (const Input* input = module.find(entity.as<Input>())) return input;
  if (const Output* output = module.find(entity.as<Output>())) return output;
  return firstObject(module, entity.as<Bag>());
}

/// A name can be as long as its file, and any number of messages may quote it.
std::string abridged(std::string_view name) {
  constexpr std::size_t kMostBytes = 1000;
  return name.size() <= kMostBytes ? std::string(name) : std::string(name.substr(0, kMostBytes)) + "...";
}

/// A path from PyTorch would fill several lines of a message.
std::string quotedName(const Module& module, EntityRef entity, std::string_view name) {
  const bool isTorch = name.find(';') != std::string_view::npos && ownPart(partsOfName(name), false).isTorch;
  return isTorch ? '"' + shortName(module, entity) + '"' : quote(abridged(name));
}

/// "tensor 7" for what the file had, and "object %12" for what a pass made.
std::string numbered(std::string_view fileTerm, std::string_view term, const Origins& origins, EntityRef entity) {
  return origins.empty() ? fmt::format("{} {}", term, label(entity)) : fmt::format("{} {}", fileTerm, origins.front());
}

}  // namespace

std::string opName(const Op& op) {
  if (op.kind == OpKind::Unknown && op.attributes.find("builtin_code"))
    return fmt::format("Builtin{}", op.attributes.integer("builtin_code"));
  const std::string_view custom = op.kind == OpKind::Custom ? op.attributes.text("custom_code") : "";
  return custom.empty() ? std::string(nameOf(op.kind)) : printable(abridged(custom));
}

std::string instrName(const Module& module, InstrId instr) {
  const auto* eval = safe_cast<Eval>(&module[instr]);
  if (isa<Copy>(module[instr])) return module[instr].backend == kBuiltinBackend ? "Permute" : "Copy";
  if (!eval) return "Shuffle";
  return module.find(eval->root) ? opName(module[mainOp(module, *eval)]) : "Eval";
}

std::string displayName(const Module& module, EntityRef entity) {
  if (module.find(entity.as<Instr>())) return instrName(module, entity.as<Instr>());
  if (const Op* op = module.find(entity.as<Op>())) return opName(*op);
  const View* view = viewOf(module, entity);
  return view && !view->name.empty() ? printable(view->name) : label(entity);
}

std::string describe(const Module& module, EntityRef entity) {
  std::string text = label(entity);
  if (const InstrId instr = parent(module, entity); module.find(instr)) {
    text = fmt::format("{} ({})", numbered("operator", "instruction", module[instr].origins, instr),
                       instrName(module, instr));
  } else if (const Object* object = module.find(entity.as<Object>())) {
    text = numbered("tensor", "object", object->origins, entity);
  } else if (const Bag* bag = module.find(entity.as<Bag>())) {
    text = numbered("tensor", "bag", bag->origins, entity);
  } else if (entity.kind == EntityKind::Input || entity.kind == EntityKind::Output) {
    text = fmt::format("{} {}", entity.kind == EntityKind::Input ? "input" : "output", entity.value);
  }
  if (const View* view = viewOf(module, entity); view && !view->name.empty())
    text += " " + quotedName(module, entity, view->name);
  if (!entity) return fmt::format("subgraph {}", module.id().value);
  return module.id().value == 0 ? text : fmt::format("{} of subgraph {}", text, module.id().value);
}

}  // namespace passlens
