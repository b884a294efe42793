// Notes on operators the precision that later passes are to give them. It changes no value.
#include "core/ir/Data.h"
#include "core/support/Error.h"
#include "passes/graph/Dataflow.h"
#include "passes/quantize/IntegerKernels.h"
#include "passes/quantize/OperatorChoice.h"

namespace passlens::passes {
namespace {

constexpr auto kAssignParameters = std::to_array<PassParameter>({
    {"precision", PassParameter::Type::Text, "int8",
     "float32, float16, int8-weights, int8-dynamic, int4, int16 or int8."},
    {"operators", PassParameter::Type::Text, "", "Only those with these indices in the file: \"3 7-9 1:4\"."},
    {"kind", PassParameter::Type::Text, "", "Only those of this kind."},
    {"name", PassParameter::Type::Text, "", "Only those with this text in the name of their result."},
    {"target", PassParameter::Type::Text, "litert", "Whose kernels: litert, litert-gpu, micro, ethos-u or onert."},
});

class AssignPrecision final : public Pass {
public:
  AssignPrecision()
      : Pass({"assign-precision", "Marks operators with a precision, or with the nearest one that the target has.",
              Exactness::Lossy, kAssignParameters}) {}

  void run(PassContext& context) const override {
    const PassArguments& arguments = context.arguments;
    const quantize::Precision wanted = quantize::precisionNamed(arguments.text("precision"));
    const quantize::KernelSet kernels = quantize::kernelSetNamed(arguments.text("target"));
    const quantize::OperatorChoice choice{std::string(arguments.text("operators")), std::string(arguments.text("kind")),
                                          std::string(arguments.text("name"))};
    for (const auto& [module, instr] : choice.operatorsIn(context.model()))
      assign({context, context.model()[module], instr.as<Instr>()}, wanted, kernels);
  }

private:
  static void assign(const Site<Instr>& site, quantize::Precision wanted, quantize::KernelSet kernels) {
    const Operation operation = matchOperation(site.module, site.id).value();
    if (!quantize::computesFloats(site.module, operation)) return;
    const quantize::Precision precision = nearestPrecision(site.module, site.id, operation, wanted, kernels);
    const auto obstacle = obstacleToPrecision(site.module, site.id, operation, wanted, kernels);
    if (precision == quantize::assignedPrecision(operation)) {
      if (obstacle) site.decline(*obstacle);
      return;
    }
    Change change =
        site.begin(obstacle ? fmt::format("{} stands in for {}: {}", nameOf(precision), nameOf(wanted), *obstacle)
                            : fmt::format("it is to be {}", nameOf(precision)));
    change.setOperation(site.id, withPrecision(operation, precision, needsOneScale(operation, precision, kernels)));
    change.commit();
  }
};

}  // namespace

const Pass& assignPrecision() { return instanceOf<AssignPrecision>(); }

}  // namespace passlens::passes
