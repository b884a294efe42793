// Fixes the entry module's input shapes, and with them every shape that does not depend on data.
#include "passes/Pass.h"
#include "passes/graph/ShapeAnalysis.h"

namespace passlens::passes {
namespace {

class ShapeSpecialisation final : public Pass {
public:
  ShapeSpecialisation()
      : Pass({"shape-specialisation", "Fixes the input shapes, and all that follow from them.", Exactness::Exact}) {}
  void run(PassContext& context) const override { settleShapes(context, true); }
};

}  // namespace

const Pass& shapeSpecialisation() { return instanceOf<ShapeSpecialisation>(); }

}  // namespace passlens::passes
