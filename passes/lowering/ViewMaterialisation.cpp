// y:BCHW = Op(x:BC) becomes s <- x; t = Op(s); y <- t, because kernels read and write contiguous row-major memory.
#include <algorithm>

#include "passes/Pass.h"

namespace passlens::passes {
namespace {

class ViewMaterialisation final : public OperationPass {
public:
  ViewMaterialisation()
      : OperationPass({"view-materialisation", "Copies strided and broadcast operands to and from dense ones.",
                       Exactness::Exact}) {}

  void callback(const Site<Instr>& site, const Operation& operation) const override {
    const Module& module = site.module;
    const auto isStrided = [&](ObjectId id) { return id && module[id].layout.contiguousOffset(module[id].shape) < 0; };
    if (std::ranges::none_of(operation.inputs, isStrided) && std::ranges::none_of(operation.outputs, isStrided)) return;

    Change change = site.begin("kernels take only contiguous operands");
    const auto denseTwin = [&](ObjectId id) {
      return change.addTemporary(module[id], module[id].name, module[id].origins);
    };
    Operation dense = operation;
    for (ObjectId& input : dense.inputs) {
      if (!isStrided(input)) continue;
      const Copy copy{input, denseTwin(input)};
      change.insertBefore(site.id, change.add(Instr{copy}));
      input = copy.into;
    }
    for (ObjectId& output : dense.outputs) {
      if (!isStrided(output)) continue;
      const Copy copy{denseTwin(output), output};
      change.insertAfter(site.id, change.add(Instr{copy}));
      output = copy.from;
    }
    change.setOperation(site.id, dense);
    change.commit();
  }
};

}  // namespace

const Pass& viewMaterialisation() { return instanceOf<ViewMaterialisation>(); }

}  // namespace passlens::passes
