// The shapes that a file stores for computed tensors are hints. Later passes need the true ones.
#include "passes/Pass.h"
#include "passes/graph/ShapeAnalysis.h"

namespace passlens::passes {
namespace {

class ShapeInference final : public Pass {
public:
  ShapeInference()
      : Pass({"shape-inference", "Corrects the stored shapes of computed tensors. Dynamic inputs stay dynamic.",
              Exactness::Exact}) {}
  void run(PassContext& context) const override { settleShapes(context, false); }
};

}  // namespace

const Pass& shapeInference() { return instanceOf<ShapeInference>(); }

}  // namespace passlens::passes
