// y:BCHW = Op(x:BC) becomes s <- x; t = Op(s); y <- t, because kernels read and write contiguous row-major memory that
// starts at a multiple of 16 bytes into its bag.
#include "passes/lowering/LowerInfo.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

std::int64_t firstElement(const Object& object) { return object.layout.contiguousOffset(object.shape); }

bool needsTwin(const Object& object) { return !isKernelOperand(object); }

void materialise(const Site<Instr>& site) {
  const std::vector<ObjectId> objects = objectsWhere(site.module, site.id, needsTwin);
  if (objects.empty()) return;
  Change change = site.begin("kernels take only contiguous, aligned operands");
  for (const ObjectId id : objects) {
    // A stretch of a constant stays a constant, at no cost: it shares the bytes.
    if (firstElement(site.module[id]) >= 0 && makeDenseConstant(change, id)) continue;
    if (!passThroughDense(change, site.id, id)) site.decline("it updates a strided or misaligned variable in place");
  }
  change.commit();
}

class ViewMaterialisation final : public Pass {
public:
  ViewMaterialisation()
      : Pass({"view-materialisation", "Copies strided, broadcast and misaligned operands to and from dense ones.",
              Exactness::Exact}) {}

  void run(PassContext& context) const override { forEachInstr(context, materialise); }
};

}  // namespace

const Pass& viewMaterialisation() { return instanceOf<ViewMaterialisation>(); }

}  // namespace passlens::passes
