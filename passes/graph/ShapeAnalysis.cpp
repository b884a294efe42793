#include "passes/graph/ShapeAnalysis.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/ShapeTable.h"
#include "core/ir/Verifier.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/graph/BatchCheck.h"
#include "passes/graph/ConstantEvaluation.h"
#include "passes/graph/Dataflow.h"
#include "passes/graph/DynamicParts.h"
#include "passes/graph/ProvenShape.h"
#include "passes/graph/VariableShapes.h"
#include "passes/graph/Widening.h"

namespace passlens::passes {
namespace {

/// What is known of a value.
struct Spec : TensorSpec {
  VariableShapes::Handle variable = VariableShapes::kAnyVariable;  ///< Of a resource: the variable that it names.
};
using Specs = std::vector<Spec>;

/// Values up to this size are followed, because shapes may be computed from them.
constexpr std::int64_t kMostFollowedElements = 64;
/// A module is followed apart for each of this many lists of input shapes, which bounds the work for nested calls.
constexpr std::size_t kMostCallShapes = 16;

using passes::widen;

bool widen(Specs& into, const Specs& other) {
  bool changed = false;
  for (std::size_t i = 0; i < std::min(into.size(), other.size()); ++i) {
    changed |= widen(into[i], other[i]);
    if (into[i].variable == other[i].variable) continue;
    changed |= std::exchange(into[i].variable, VariableShapes::kAnyVariable) != VariableShapes::kAnyVariable;
  }
  return changed;
}

Specs specsOf(std::span<const TensorRef> tensors) {
  Specs specs;
  for (const TensorRef& tensor : tensors) specs.push_back({tensor});
  return specs;
}

bool areAlike(const Specs& a, const Specs& b) {
  return std::ranges::equal(a, b,
                            [](const Spec& x, const Spec& y) { return sameShape(x, y) && x.variable == y.variable; });
}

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

  /// An input that `shapes` does not name keeps its nominal shape.
  void analyseEntry(const std::map<std::size_t, Shape>& shapes) {
    const Module& entry = model_[context_.options.entry];
    Specs inputs;
    for (const InputId input : entry.inputs()) {
      const auto given = shapes.find(inputs.size());
      inputs.push_back({{entry[input].type, given == shapes.end() ? entry[input].nominalShape() : given->second}});
      storedExtentsHold_ &= admits(entry[input], inputs.back().shape);
    }
    untilVariablesSettle([&] { analyse(entry.id(), inputs, true); });
  }

  void analyseAll() {
    const auto takesStaticInputs = [&](ModuleId id) {
      return std::ranges::all_of(model_[id].inputs(), [&](InputId input) { return model_[id][input].isStatic(); });
    };
    trustsFilling_ =
        takesStaticInputs({0}) && std::ranges::all_of(model_.info().signatures, takesStaticInputs, &Signature::module);
    untilVariablesSettle([&] {
      analyseAsDeclared({0});
      for (const Signature& signature : model_.info().signatures) analyseAsDeclared(signature.module);
      for (const Module& module : model_.modules()) {
        if (!results_[module.id().value]) analyseAsDeclared(module.id());
      }
    });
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
    std::map<BagId, VariableShapes::Handle> handles;

    Spec specOf(const View& view) const {
      const auto found = handles.find(view.bag);
      return {shapes.specOf(view), found == handles.end() ? VariableShapes::kAnyVariable : found->second};
    }
    void set(const View& view, const Spec& spec) {
      shapes.setShape(view, spec);
      if (view.type == ElementType::Resource) handles[view.bag] = spec.variable;
    }
  };

  template <class Round>
  void untilVariablesSettle(Round round) {
    do {
      std::ranges::fill(results_, std::nullopt);
      callResults_.clear();
      round();
    } while (variables_.needsAnotherRound());
  }

  void analyseAsDeclared(ModuleId id) {
    Specs inputs;
    for (const InputId input : model_[id].inputs()) inputs.push_back({model_[id][input]});
    analyse(id, inputs, false);
  }

  /// Widens what is known of the module to admit these inputs too, and gives its outputs for all inputs so far.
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
    return results_[id.value].emplace(walk(module, std::move(inputs), strict)).outputs;
  }

  /// The outputs of one call. They may be static although the module, which others call with other shapes, is not.
  Specs resultsOfCall(ModuleId id, const Specs& inputs) {
    Specs outputs = analyse(id, inputs, false);
    if (areAlike(inputs, results_[id.value]->inputs)) return outputs;
    auto& known = callResults_[id];
    for (const auto& [given, found] : known) {
      if (areAlike(given, inputs)) return found;
    }
    if (known.size() == kMostCallShapes) return outputs;
    return known.emplace_back(inputs, walk(model_[id], inputs, false).outputs).second;
  }

  Result walk(const Module& module, Specs inputs, bool strict) {
    Result result{std::move(inputs), {}, ShapeTable(module)};
    for (std::size_t i = 0; i < result.inputs.size(); ++i) result.set(module[module.inputs()[i]], result.inputs[i]);
    for (const InstrId instr : module.program()) {
      throwIfStopped(context_.stop);
      if (const auto* copy = safe_cast<Copy>(&module[instr])) {
        result.set(module[copy->into], result.specOf(module[copy->from]));
      } else if (isa<Eval>(module[instr])) {
        analyseEval(module, instr, result, strict);
      }
    }
    for (const OutputId output : module.outputs()) result.outputs.push_back(result.specOf(module[output]));
    return result;
  }

  /// The call's inputs, with the variables that they name.
  static Specs argumentsOf(const Module& module, InstrId instr, const OpCall& call, const Result& known) {
    Specs arguments = specsOf(call.inputs);
    const std::optional<Operation> operation = matchOperation(module, instr);
    for (std::size_t slot = 0; operation && slot < arguments.size(); ++slot) {
      if (const ObjectId input = operation->input(slot))
        arguments[slot].variable = known.specOf(module[input]).variable;
    }
    return arguments;
  }

  void analyseEval(const Module& module, InstrId instr, Result& known, bool strict) {
    const Eval& eval = cast<Eval>(module[instr]);
    Specs results;
    try {
      const OpCall call = known.shapes.callOf(eval);
      const OpCategory category = infoOf(call.kind).category;
      results = category == OpCategory::Control ? resultsOfControl(call, argumentsOf(module, instr, call, known))
                : category == OpCategory::State ? resultsOfState(call, argumentsOf(module, instr, call, known))
                                                : resultsOf(call);
      if (call.kind == OpKind::Concatenation || call.kind == OpKind::Pad || call.kind == OpKind::PadV2)
        addUpParts(module, instr, known.shapes, results.at(0));
      require(results.size() == eval.results.size(), "has {} outputs, but gives {}", eval.results.size(),
              results.size());
      const auto isSmall = [](const TensorSpec& spec) {
        return spec.isStatic() && spec.count() <= kMostFollowedElements;
      };
      if (hasConstantInputs(call) && std::ranges::all_of(results, isSmall) && isPure(module, instr))
        follow(call, eval, known.shapes);
    } catch (const InvalidInput&) {
      // A branch that is never taken may be wrong for these shapes.
      if (strict) rethrowWithContext(describe(module, instr));
      results.clear();
    } catch (const Unsupported&) {
      results.clear();
    }
    for (std::size_t slot = 0; slot < eval.results.size(); ++slot) {
      if (const Object* object = module.find(eval.results[slot]))
        known.set(*object, results.empty() ? Spec{withUnknownShape(*object)} : results[slot]);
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
      for (std::size_t slot = 0; slot < results.size(); ++slot) results[slot] = {{results[slot].type, (*shapes)[slot]}};
      return results;
    }

    // A static result of dynamic inputs may be true, as of a global pool, or the file may just not say what is dynamic.
    // Two trial sizes tell them apart, but prove nothing, so memory is never planned on them.
    const bool tryOut = !specialise_ && std::ranges::any_of(results, &TensorSpec::isStatic);
    const InferredShapes small = tryOut ? probe(call, 64) : std::nullopt;
    const InferredShapes large = small ? probe(call, 192) : std::nullopt;
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      if (const std::optional<Shape> shape = provenShape(call, slot); shape && mayBecomeStatic(results[slot])) {
        results[slot] = {{results[slot].type, *shape}};
      } else if (!large) {
        results[slot] = {withUnknownShape(results[slot])};
        if (!storedExtentsHold_) std::ranges::fill(results[slot].shape, kDynamic);
      } else if (results[slot].isStatic()) {
        widen(results[slot], {results[slot].type, (*small)[slot]});
        widen(results[slot], {results[slot].type, (*large)[slot]});
      }
    }
    return results;
  }

  /// Makes a dynamic result static where the lengths of its parts must add up.
  void addUpParts(const Module& module, InstrId instr, const ShapeTable& shapes, Spec& result) const {
    const std::optional<Operation> operation = result.isStatic() ? std::nullopt : matchOperation(module, instr);
    if (!operation) return;
    const Object& stored = module[operation->outputs[0]];
    if (const std::optional<Shape> shape = shapeOfListUpdate(module, shapes, *operation)) {
      if (mayBecomeStatic(stored)) result = {{stored.type, *shape}};
    } else if (trustsFilling_ && isStoredAsFilledUp(module, *operation)) {
      result = {stored};  // The file's word is no proof, so memory is never planned on it.
    }
  }

  /// What the file leaves dynamic stays so until the model is lowered, even if it could be known.
  bool mayBecomeStatic(const TensorSpec& stored) const { return specialise_ || stored.isStatic(); }

  Specs resultsOfState(const OpCall& call, const Specs& arguments) {
    Specs results = resultsOf(call);
    if (call.kind == OpKind::VarHandle) results[0].variable = variables_.handleOf(call.attributes);
    if (call.kind == OpKind::AssignVariable) variables_.assign(arguments[0].variable, arguments[1]);
    if (call.kind != OpKind::ReadVariable) return results;
    const TensorSpec held = variables_.read(arguments[0].variable, call.output());
    return {
        {mayBecomeStatic(call.output()) || !admits(call.output(), held.shape) || !held.ranked ? held : call.output()}};
  }

  Specs resultsOfControl(const OpCall& call, Specs arguments) {
    const std::vector<ModuleId> callees = calledModules(call.attributes);
    if (callees.empty()) return specsOf(call.outputs);
    if (call.kind == OpKind::While || call.kind == OpKind::StablehloWhile) {
      while (widen(arguments, resultsOfCall(callees.at(1), arguments))) {
      }
      analyse(callees[0], arguments, false);
      return arguments;
    }
    if (call.kind == OpKind::If || call.kind == OpKind::StablehloCase) arguments.erase(arguments.begin());
    Specs results = resultsOfCall(callees[0], arguments);
    for (const ModuleId other : std::span(callees).subspan(1)) widen(results, resultsOfCall(other, arguments));
    return results;
  }

  PassContext& context_;
  const Model model_;
  bool specialise_;
  bool storedExtentsHold_ = true;  ///< Not if an input has another size than the file allows.
  bool trustsFilling_ = false;     ///< Not for lowering, nor if an input is dynamic: the result may then be so too.
  std::vector<std::optional<Result>> results_;
  std::map<ModuleId, std::vector<std::pair<Specs, Specs>>> callResults_;  ///< Inputs, and the outputs for just those.
  VariableShapes variables_;
};

/// Refuses a batch size that the model would not carry through. `wanted` has followed the shapes of the options.
void checkBatch(PassContext& context, const ShapeAnalysis& wanted) {
  const Module& entry = context.model()[context.options.entry];
  std::map<std::size_t, Shape> atStoredBatch = context.options.inputShapes;
  std::set<std::int64_t> storedBatches;
  for (auto& [position, shape] : atStoredBatch) {
    if (position >= entry.inputs().size()) continue;
    const Shape& stored = entry[entry.inputs()[position]].shape;
    if (stored.size() < 2 || stored.size() != shape.size() || stored[0] == kDynamic || stored[0] == shape[0]) continue;
    storedBatches.insert(shape[0] = stored[0]);
  }
  if (storedBatches.empty()) return;
  ShapeAnalysis stored(context, true);
  try {
    stored.analyseEntry(atStoredBatch);
  } catch (const InvalidInput&) {
    return;  // Those first axes depend on the other extents, so they are no batch.
  }
  for (const Module& module : context.model().modules()) {
    const ShapeTable* before = stored.shapesOf(module.id());
    const ShapeTable* now = wanted.shapesOf(module.id());
    for (const std::int64_t batch : storedBatches) {
      if (before && now) requireSeparateItems(module, *before, *now, batch);
    }
  }
}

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
    analysis.analyseEntry(context.options.inputShapes);
    checkBatch(context, analysis);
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
