#include "app/commands/Listings.h"

#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/ir/Statistics.h"
#include "core/ops/OperatorTable.h"
#include "engine/facts/ShownAttributes.h"
#include "engine/structure/ScopeTree.h"
#include "views/text/TableText.h"
#include "views/text/Wording.h"

namespace passlens::app {
namespace {

/// Null for an operand that is left out.
Json labelsOfObjects(const std::vector<ObjectId>& objects) {
  Json list = Json::array();
  for (const ObjectId object : objects) list.push_back(object ? Json(label(object)) : Json());
  return list;
}

}  // namespace

Json listOperators(const Model& model, ModuleId id, std::string& text) {
  const Module& module = model[id];
  const engine::ScopeTree tree(module);
  const std::vector<int> scopeOf = tree.scopesIn(module);
  Json list = Json::array();
  for (const InstrId instr : module.program()) {
    const std::optional<Operation> operation = matchOperation(module, instr);
    Json json{{"entity", label(instr)},
              {"operator", instrName(module, instr)},
              {"title", operatorTitle(module, instr)},
              {"origins", module[instr].origins},
              {"short_name", shortName(module, instr)},
              {"scope", tree[scopeOf[instr.value]].path},
              {"inputs", labelsOfObjects(operation ? operation->inputs : objectsRead(module, instr))},
              {"outputs", labelsOfObjects(objectsWritten(module, instr))},
              {"macs", macsOf(module, instr)},
              {"attributes", Json::object()}};
    if (operation) {
      for (const Attribute& attribute : engine::shownAttributes(operation->kind, operation->attributes)) {
        if (!std::holds_alternative<Bytes>(attribute.value))
          json["attributes"][attribute.name] = valueText(attribute.value);
      }
      if (operation->activation != Activation::None) json["activation"] = nameOf(opKindOf(operation->activation));
    }
    list.push_back(std::move(json));
  }
  text += '\n' + views::alignedText(views::operatorTable(model, id));
  return list;
}

Json listTensors(const Model& model, ModuleId id, std::string& text) {
  const Module& module = model[id];
  Json list = Json::array();
  for (const ObjectId each : module.all<Object>()) {
    const Object& object = module[each];
    const InstrId maker = producer(module, each);
    const std::optional<std::uint64_t> bytes = byteSize(object.type, object.count());
    Json json = tensorJson(object.name, object);
    json.update({{"entity", label(each)},
                 {"origins", object.origins},
                 {"short_name", shortName(module, each)},
                 {"role", views::roleOf(module, object)},
                 {"bytes", bytes ? Json(*bytes) : Json()},
                 {"producer", maker ? Json(label(maker)) : Json()}});
    list.push_back(std::move(json));
  }
  text += '\n' + views::alignedText(views::tensorTable(model, id));
  return list;
}

}  // namespace passlens::app
