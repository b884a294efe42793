#include "passes/graph/ShapeAnalysis.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/ShapeTable.h"
#include "core/ir/Verifier.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/graph/Dataflow.h"
#include "passes/graph/Folding.h"

namespace passlens::passes {
namespace {

using Specs = std::vector<TensorSpec>;

/// Values up to this size are followed, because shapes may be computed from them.
constexpr std::int64_t kMostFollowedElements = 64;

bool sameShape(const TensorSpec& a, const TensorSpec& b) { return a.ranked == b.ranked && a.shape == b.shape; }

/// Widens `into` until it also admits the shapes of `other`. Says whether it changed.
bool widen(TensorSpec& into, const TensorSpec& other) {
  const TensorSpec before{into.type, into.shape, nullptr, into.ranked};
  if (!other.ranked || into.rank() != other.rank()) {
    into.shape.clear();
    into.ranked = false;
  }
  for (int axis = 0; axis < into.rank(); ++axis) {
    if (into.shape[axis] != other.shape[axis]) into.shape[axis] = kDynamic;
  }
  return !sameShape(into, before);
}

bool widen(Specs& into, const Specs& other) {
  bool changed = false;
  for (std::size_t i = 0; i < std::min(into.size(), other.size()); ++i) changed |= widen(into[i], other[i]);
  return changed;
}

Specs specsOf(std::span<const TensorRef> tensors) { return {tensors.begin(), tensors.end()}; }

/// The shapes that a call gives when each of its dynamic extents is `extent`.
InferredShapes probe(OpCall call, std::int64_t extent) try {
  for (TensorRef& input : call.inputs) std::ranges::replace(input.shape, kDynamic, extent);
  return inferShapes(call);
} catch (const Error&) {
  return std::nullopt;
}

class ShapeAnalysis {
public:
  ShapeAnalysis(PassContext& context, bool specialise)
      : context_(context), model_(context.model()), specialise_(specialise), results_(model_.modules().size()) {}

  void analyseEntry() {
    const Module& entry = model_[context_.options.entry];
    Specs inputs;
    for (const InputId input : entry.inputs()) {
      const auto given = context_.options.inputShapes.find(inputs.size());
      inputs.push_back({entry[input].type,
                        given == context_.options.inputShapes.end() ? entry[input].nominalShape() : given->second});
      storedExtentsHold_ &= admits(entry[input], inputs.back().shape);
    }
    analyse(entry.id(), inputs, true);
  }

  void analyseAll() {
    analyseAsDeclared({0});
    for (const Signature& signature : model_.info().signatures) analyseAsDeclared(signature.module);
    for (const Module& module : model_.modules()) {
      if (!results_[module.id().value]) analyseAsDeclared(module.id());
    }
  }

  /// Null for a module that was not reached.
  const ShapeTable* shapesOf(ModuleId module) const {
    return results_[module.value] ? &results_[module.value]->shapes : nullptr;
  }

private:
  struct Result {
    Specs inputs;
    Specs outputs;
    ShapeTable shapes;
  };

  void analyseAsDeclared(ModuleId id) {
    Specs inputs;
    for (const InputId input : model_[id].inputs()) inputs.push_back(model_[id][input]);
    analyse(id, inputs, false);
  }

  /// Recurses as deep as modules call each other, which the verifier bounds.
  Specs analyse(ModuleId id, Specs inputs, bool strict) {
    const Module& module = model_[id];
    require(inputs.size() == module.inputs().size(), "passes {} values to subgraph {}, which has {} inputs",
            inputs.size(), id.value, module.inputs().size());
    if (std::optional<Result>& earlier = results_[id.value]) {
      Specs both = earlier->inputs;
      if (!widen(both, inputs)) return earlier->outputs;
      inputs = std::move(both);
    }

    Result result{std::move(inputs), {}, ShapeTable(module)};
    for (std::size_t i = 0; i < result.inputs.size(); ++i)
      result.shapes.setShape(module[module.inputs()[i]], result.inputs[i]);
    for (const InstrId instr : module.program()) {
      throwIfStopped(context_.stop);
      if (const auto* copy = safe_cast<Copy>(&module[instr])) {
        result.shapes.setShape(module[copy->into], result.shapes.specOf(module[copy->from]));
      } else if (isa<Eval>(module[instr])) {
        analyseEval(module, instr, result.shapes, strict);
      }
    }
    for (const OutputId output : module.outputs()) result.outputs.push_back(result.shapes.specOf(module[output]));
    return results_[id.value].emplace(std::move(result)).outputs;
  }

  void analyseEval(const Module& module, InstrId instr, ShapeTable& shapes, bool strict) {
    const Eval& eval = cast<Eval>(module[instr]);
    Specs results;
    try {
      const OpCall call = shapes.callOf(eval);
      results = infoOf(call.kind).category == OpCategory::Control ? resultsOfControl(call) : resultsOf(call);
      require(results.size() == eval.results.size(), "has {} outputs, but gives {}", eval.results.size(),
              results.size());
      const auto isSmall = [](const TensorSpec& spec) {
        return spec.isStatic() && spec.count() <= kMostFollowedElements;
      };
      if (hasConstantInputs(call) && std::ranges::all_of(results, isSmall) && isPure(module, instr))
        follow(call, eval, shapes);
    } catch (const InvalidInput&) {
      // A branch that is never taken may be wrong for these shapes.
      if (strict) rethrowWithContext(describe(module, instr));
      results.clear();
    } catch (const Unsupported&) {
      results.clear();
    }
    for (std::size_t slot = 0; slot < eval.results.size(); ++slot) {
      if (const Object* object = module.find(eval.results[slot])) {
        shapes.setShape(*object, results.empty() ? withUnknownShape(*object) : results[slot]);
      }
    }
  }

  void follow(const OpCall& call, const Eval& eval, ShapeTable& shapes) const try {
    const std::vector<Tensor> values = computeNow(call, context_.stop);
    for (std::size_t slot = 0; slot < values.size(); ++slot) {
      if (eval.results[slot]) shapes.setValue(eval.results[slot], values[slot]);
    }
  } catch (const Error&) {
    throwIfStopped(context_.stop);  // The run reports anything else, if it gets that far.
  }

  Specs resultsOf(const OpCall& call) {
    for (const ModuleId body : calledModules(call.attributes)) analyseAsDeclared(body);
    Specs results = specsOf(call.outputs);
    if (!infoOf(call.kind).shapeRule) return results;
    if (const InferredShapes shapes = inferShapes(call)) {
      for (std::size_t slot = 0; slot < results.size(); ++slot) results[slot] = {results[slot].type, (*shapes)[slot]};
      return results;
    }

    // A static result of dynamic inputs may be true, as of a global pool, or the file may just not say what is dynamic.
    // Two trial sizes tell them apart, but prove nothing, so memory is never planned on them.
    const bool tryOut = !specialise_ && std::ranges::any_of(results, &TensorSpec::isStatic);
    const InferredShapes small = tryOut ? probe(call, 64) : std::nullopt;
    const InferredShapes large = small ? probe(call, 192) : std::nullopt;
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      if (!large) {
        results[slot] = withUnknownShape(results[slot]);
        if (!storedExtentsHold_) std::ranges::fill(results[slot].shape, kDynamic);
      } else if (results[slot].isStatic()) {
        widen(results[slot], {results[slot].type, (*small)[slot]});
        widen(results[slot], {results[slot].type, (*large)[slot]});
      }
    }
    return results;
  }

  Specs resultsOfControl(const OpCall& call) {
    const std::vector<ModuleId> callees = calledModules(call.attributes);
    if (callees.empty()) return specsOf(call.outputs);
    if (call.kind == OpKind::While || call.kind == OpKind::StablehloWhile) {
      Specs values = specsOf(call.inputs);
      while (widen(values, analyse(callees.at(1), values, false))) {
      }
      analyse(callees[0], values, false);
      return values;
    }
    const bool branches = call.kind == OpKind::If || call.kind == OpKind::StablehloCase;
    const Specs arguments = specsOf(std::span(call.inputs).subspan(branches ? 1 : 0));
    Specs results = analyse(callees[0], arguments, false);
    for (const ModuleId other : std::span(callees).subspan(1)) widen(results, analyse(other, arguments, false));
    return results;
  }

  PassContext& context_;
  const Model model_;
  bool specialise_;
  bool storedExtentsHold_ = true;  ///< Not if an input has another size than the file allows.
  std::vector<std::optional<Result>> results_;
};

/// Whether anything addresses elements by their number, and so cannot follow a change of shape.
bool hasFixedElements(const Module& module) {
  const auto isPartial = [&](auto id) {
    const View& view = module[id];
    const Object* first = firstObject(module, view.bag);
    return first && (!coversBag(module, view) || view.shape != first->shape);
  };
  return std::ranges::any_of(module.all<Object>(), isPartial) || std::ranges::any_of(module.inputs(), isPartial) ||
         std::ranges::any_of(module.outputs(), isPartial) ||
         std::ranges::any_of(module.program(), [&](InstrId instr) { return isa<Shuffle>(module[instr]); });
}

/// One rewrite for the inputs, and one for all that follows from them.
void applyShapes(Rewriter& rewriter, const Module& module, const ShapeTable& shapes) {
  for (const bool ofInputs : {true, false}) {
    std::vector<std::pair<ObjectId, TensorSpec>> corrections;
    for (const ObjectId id : module.all<Object>()) {
      if (!module[id].bag || isInput(module, module[id].bag) != ofInputs) continue;
      if (TensorSpec actual = shapes.specOf(module[id]); !sameShape(actual, module[id]))
        corrections.emplace_back(id, std::move(actual));
    }
    if (corrections.empty()) continue;
    const auto& [first, firstSpec] = corrections.front();
    std::string reason =
        fmt::format("{} is {}, not {}", describe(module, first), specText(firstSpec), specText(module[first]));
    if (corrections.size() > 1) reason += fmt::format(", and {} more change likewise", corrections.size() - 1);
    Change change = rewriter.begin({module.id(), first}, std::move(reason));
    for (const auto& [id, spec] : corrections) change.reshape(id, spec);
    change.commit();
  }
}

}  // namespace

void settleShapes(PassContext& context, bool specialise) {
  if (context.model().modules().empty()) return;
  ShapeAnalysis analysis(context, specialise);
  if (specialise) {
    analysis.analyseEntry();
  } else {
    analysis.analyseAll();
  }
  const auto applyTo = [&](Rewriter& rewriter) {
    for (const Module& module : rewriter.model().modules()) {
      if (const ShapeTable* shapes = analysis.shapesOf(module.id())) applyShapes(rewriter, module, *shapes);
    }
  };
  // A model that cannot take its real shapes is refused as it is, so that the pass is not blamed for it.
  Rewriter trial(context.model(), "");
  applyTo(trial);
  if (trial.rewriteCount() == 0) return;
  try {
    if (std::ranges::any_of(context.model().modules(), hasFixedElements))
      throwIfErrors(verify(withoutLowering(trial.model())));
  } catch (const InvalidInput&) {
    rethrowWithContext("the model's partial views and Shuffles do not fit the shapes that its tensors really have");
  }
  applyTo(context.rewriter);
}

}  // namespace passlens::passes
