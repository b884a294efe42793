// Gives each tensor that an integer operator reads or writes the grid with which the model's outputs err least. That
// often clips a few large values, for finer steps among the rest.
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/quantize/Calibration.h"

namespace passlens::passes {
namespace {

bool meetsOperatorIn(quantize::Precision precision, const Module& module, ObjectId tensor) {
  std::vector<InstrId> neighbours{producer(module, tensor)};
  for (const EntityRef use : consumers(module, tensor)) neighbours.push_back(parent(module, use));
  return std::ranges::any_of(neighbours, [&](InstrId instr) {
    const std::optional<Operation> operation = matchOperation(module, instr);
    return operation && quantize::assignedPrecision(*operation) == precision;
  });
}

class ChooseRanges final : public OperandPass {
public:
  ChooseRanges()
      : OperandPass({"choose-ranges", "Chooses the range of each integer tensor by its effect on the model's outputs.",
                     Exactness::Lossy}) {}

  bool wants(const Bag& bag) const override { return bag.type == ElementType::Float32 && !bag.isConstant(); }

  void callback(const Site<Bag>& site) const override {
    const Module& module = site.module;
    const ObjectId tensor = wholeObjectOf(module, site.id);
    const std::optional<quantize::Range> range = tensor ? quantize::notedRange(module[tensor]) : std::nullopt;
    const bool isInt8 = range && meetsOperatorIn(quantize::Precision::Int8, module, tensor);
    if (!isInt8 && !(range && meetsOperatorIn(quantize::Precision::Int16, module, tensor))) return;
    const quantize::Calibration* calibration = quantize::calibrationOf(site.context);
    const quantize::TensorStatistics* seen = calibration ? calibration->ofTensor(module.id(), tensor) : nullptr;
    if (!seen) return site.decline(quantize::kNotCalibrated);
    const ElementType type = isInt8 ? ElementType::Int8 : ElementType::Int16;
    const quantize::Grid usual = quantize::Grid::forObserved(*range, type);
    const quantize::Grid best = isInt8 ? seen->bestInt8Grid : quantize::Grid::forObserved(seen->bestInt16Range, type);
    if (best == usual) return site.decline("its whole range is the best");

    Change change = site.begin(fmt::format("in {}, {:.4g} to {:.4g} gives {:.1f} dB less error than {:.4g} to {:.4g}",
                                           nameOf(type), best.range().low, best.range().high,
                                           10 * std::log10(seen->errorOn(usual) / seen->errorOn(best)),
                                           usual.range().low, usual.range().high));
    quantize::noteRange(change, tensor, seen->bestInt16Range, seen->bestInt8Grid);
    change.commit();
  }
};

}  // namespace

const Pass& chooseRanges() { return instanceOf<ChooseRanges>(); }

}  // namespace passlens::passes
