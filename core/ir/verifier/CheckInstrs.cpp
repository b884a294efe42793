// Each instruction's operands, and the shapes of its results.
#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "core/ir/ShapeTable.h"
#include "core/ir/StaleShapes.h"
#include "core/ir/verifier/Checks.h"
#include "core/ops/OperatorTable.h"

namespace passlens::verifier {
namespace {

constexpr std::string_view kStaleShape = "its output shape is";

struct ShapePolicy {
  Severity misfit = Severity::Error;  ///< Of operands whose shapes do not go together.
  /// Vela drops reshapes, since TFLite Micro goes by the stored shape of each tensor.
  bool reshapesAreImplied = false;
};

/// Lowering can resize a result only if it has its bag to itself, and outputs see it as it is.
bool canBeResized(const Module& module, const Object& result) {
  const auto isShuffle = [&](const Edge& edge) { return safe_cast<Shuffle>(module.find(edge.other.as<Instr>())); };
  return coversBag(module, result) && dependent_objects(module, result.bag).size() == 1 &&
         std::ranges::none_of(module.entity().edgesTo(result.bag), isShuffle) &&
         std::ranges::all_of(outputsOn(module, result.bag), [&](OutputId output) {
           return module[output].layout.isDense() && module[output].shape == result.shape;
         });
}

void checkCopy(const Module& module, InstrId id, const Copy& copy, ShapeTable& shapes, Faults& faults) {
  if (!copy.from || !copy.into) return faults.error(id, "needs an object on each side");
  const Object& from = module[copy.from];
  const Object& into = module[copy.into];
  if (from.type != into.type || (from.isStatic() && !admits(into, from.shape))) {
    faults.error(id, "copies {} into {}", specText(from), specText(into));
  } else if (!sameQuantization(from, into)) {
    faults.error(id, "its two sides are quantised differently, and a Copy never requantises");
  }
  shapes.setShape(into, shapes.specOf(from));
}

void checkEval(const Module& module, InstrId id, ShapeTable& shapes, const ShapePolicy& policy, Faults& faults) {
  const Eval& eval = cast<Eval>(module[id]);
  InferredShapes inferred;
  Severity severity = Severity::Error;
  try {
    const OpCall call = shapes.callOf(eval);
    checkOperands(call);
    if (const auto load = safe_cast<Load>(&module[eval.root]))
      return checkCopy(module, id, {load->object(), eval.results[0]}, shapes, faults);
    if (!infoOf(call.kind).shapeRule) return;
    severity = policy.misfit;
    inferred = inferShapes(call);
  } catch (const InvalidInput& fault) {
    faults.add(severity, id, fault.what());
  } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): the model is sound, only its shapes are unknown.
  }

  for (std::size_t slot = 0; slot < eval.results.size(); ++slot) {
    if (!eval.results[slot]) continue;
    const Object& result = module[eval.results[slot]];
    if (inferred && policy.reshapesAreImplied && elementCount((*inferred)[slot]) == result.count())
      (*inferred)[slot] = result.shape;
    shapes.setShape(result, inferred ? TensorSpec{result.type, (*inferred)[slot]} : withUnknownShape(result));
    if (!inferred || admits(result, (*inferred)[slot])) continue;
    faults.add(canBeResized(module, result) ? Severity::Warning : Severity::Error, id,
               fmt::format("{} {}, but {} is stored as {}", kStaleShape, shapeText((*inferred)[slot]),
                           describe(module, eval.results[slot]), shapeText(result.shape)));
  }
}

void checkShuffle(const Module& module, InstrId id, Faults& faults) {
  const Shuffle& shuffle = cast<Shuffle>(module[id]);
  if (!shuffle.from || !shuffle.into) return faults.error(id, "needs a bag on each side");
  const Bag& from = module[shuffle.from];
  const Bag& into = module[shuffle.into];
  if (from.type != into.type || bytesOf(from.type) == 0 || from.sparsity) {
    return faults.error(id, "needs two dense bags of one type with whole bytes per element");
  }
  for (const Shuffle::Move& move : shuffle.moves) {
    if (elementCount(move.extents) == kDynamic || !move.from.fits(move.extents, from.size) ||
        !move.into.fits(move.extents, into.size)) {
      return faults.error(id, "its move of {} reaches outside a bag", shapeText(move.extents));
    }
  }
}

void checkAny(const Module& module, InstrId id, ShapeTable& shapes, const ShapePolicy& policy, Faults& faults) {
  if (isa<Eval>(module[id])) {
    checkEval(module, id, shapes, policy, faults);
  } else if (isa<Copy>(module[id])) {
    checkCopy(module, id, cast<Copy>(module[id]), shapes, faults);
  } else {
    checkShuffle(module, id, faults);
  }
}

}  // namespace

void checkInstr(const Module& module, InstrId instr, Faults& faults) {
  ShapeTable shapes(module);
  checkAny(module, instr, shapes, {}, faults);
}

void checkInstrs(const Module& module, bool called, Faults& faults) {
  ShapeTable shapes(module);
  const std::vector<InstrId> program = module.program();
  const ShapePolicy policy{called ? Severity::Warning : Severity::Error,
                           std::ranges::any_of(program, [&](InstrId id) { return isEthosU(module, id); })};
  for (const InstrId id : program) checkAny(module, id, shapes, policy, faults);
}

}  // namespace passlens::verifier

bool passlens::hasStaleShapes(std::span<const Diagnostic> diagnostics) {
  return std::ranges::any_of(diagnostics, [](const Diagnostic& diagnostic) {
    return diagnostic.message.find(verifier::kStaleShape) != std::string::npos;
  });
}
