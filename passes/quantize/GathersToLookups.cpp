// Gather(table, ids) becomes EmbeddingLookup(ids, table), which can read a table with a scale for each row or block.
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

class GathersToLookups final : public OperationPass {
public:
  GathersToLookups()
      : OperationPass({"gathers-to-lookups",
                       "Turns a Gather of rows from a constant float table into an EmbeddingLookup.", Exactness::Exact},
                      {OpKind::Gather}) {}

  void callback(const Site<Instr>& site, const Operation& gather) const override {
    const Module& module = site.module;
    const Object& table = module[gather.input(0)];
    const Object& ids = module[gather.input(1)];
    const std::int64_t axis = gather.attributes.integer("axis");
    if (table.type != ElementType::Float32 || table.rank() != 2 || !isPlainConstant(module, gather.input(0)) ||
        (axis != 0 && axis != -2) || gather.attributes.integer("batch_dims") != 0) {
      return;
    }
    if (ids.type != ElementType::Int32) return site.decline("an EmbeddingLookup takes only int32 ids");
    if (!ids.isStatic() || !module[gather.outputs[0]].isStatic()) return site.decline("the number of ids is dynamic");
    Change change = site.begin("it picks rows from a table");
    Builder builder(change, site.id);
    const ObjectId list = builder.reshape(gather.input(1), {ids.count()});
    builder.finishWith({builder.emit(OpKind::EmbeddingLookup, {list, gather.input(0)}, {ids.count(), table.shape[1]})});
    change.commit();
  }
};

}  // namespace

const Pass& gathersToLookups() { return instanceOf<GathersToLookups>(); }

}  // namespace passlens::passes
