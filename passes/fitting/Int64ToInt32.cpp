// Operators on int64 become operators on int32, where that cannot change a result.
//
// That is so if all their values are proven to fit 32 bits. It is also so for copies, sums and products of which only
// the low 32 bits are ever read, by a Cast to int32 or as indices: an index with higher bits is out of range anyway.
#include <algorithm>
#include <set>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/Walks.h"
#include "passes/fitting/IntegerBounds.h"
#include "passes/fitting/OperatorSets.h"
#include "passes/fitting/Retyping.h"
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

constexpr Retyping kToInt32{ElementType::Int64, ElementType::Int32, OpKind::Cast};

constexpr auto kInt32Parameters = std::to_array<PassParameter>(
    {{"interface", PassParameter::Type::Flag, "false", "Also make the model's inputs and outputs int32."}});

/// Whether the low 32 bits of its results follow from the low 32 bits of its operands.
bool keepsLowBits(const Operation& operation) {
  using enum OpKind;
  return operation.activation == Activation::None &&
         (copiesElements(operation.kind) ||
          isAmong(operation.kind, std::array{Pad, PadV2, Add, Sub, Mul, Neg, Sum, Cumsum}));
}

bool hasInt32Form(OpKind kind) {
  using enum OpKind;
  return copiesElements(kind) || isAmong(kind, kComparisons) ||
         isAmong(kind, std::array{Pad,           PadV2,
                                  Add,           Sub,
                                  Mul,           Neg,
                                  Sum,           Cumsum,
                                  Cast,          Abs,
                                  Maximum,       Minimum,
                                  FloorDiv,      FloorMod,
                                  ReduceMax,     ReduceMin,
                                  ArgMax,        ArgMin,
                                  OpKind::Shape, OneHot,
                                  Fill,          DynamicUpdateSlice});
}

class Int32Proof {
public:
  explicit Int32Proof(const Module& module) : module_(module), bounds_(module) {
    const std::vector<InstrId> program = module.program();
    for (auto instr = program.rbegin(); instr != program.rend(); ++instr) {
      const std::optional<Operation> operation = matchOperation(module, *instr);
      if (!operation) {
        for (const ObjectId input : objectsRead(module, *instr)) readInFull_.insert(input);
        continue;
      }
      for (std::size_t slot = 0; slot < operation->inputs.size(); ++slot) {
        if (!readsLowBitsOnly(*operation, slot)) readInFull_.insert(operation->inputs[slot]);
      }
    }
  }

  bool holdsFor(const Operation& operation) const {
    for (std::size_t slot = 0; slot < operation.inputs.size(); ++slot) {
      const ObjectId input = operation.inputs[slot];
      if (!fits(input) && (isConstant(module_, input) || !readsLowBitsOnly(operation, slot))) return false;
    }
    return passesOnLowBitsOnly(operation) ||
           std::ranges::all_of(operation.outputs, [&](ObjectId id) { return fits(id); });
  }

private:
  bool fits(ObjectId id) const {
    return !id || module_[id].type != ElementType::Int64 || bounds_[id].fit(ElementType::Int32);
  }

  bool passesOnLowBitsOnly(const Operation& operation) const {
    return keepsLowBits(operation) && std::ranges::all_of(operation.outputs, [&](ObjectId id) {
             return id && !readInFull_.contains(id) && ownsItsBag(module_, id) && !isOutput(module_, module_[id].bag);
           });
  }

  bool readsLowBitsOnly(const Operation& operation, std::size_t slot) const {
    if (operation.kind == OpKind::Cast) return module_[operation.outputs[0]].type == ElementType::Int32;
    // These give a meaning to indices that are out of range.
    const bool takesAnyIndex =
        isAmong(operation.kind, std::array{OpKind::OneHot, OpKind::DynamicUpdateSlice, OpKind::StridedSlice});
    if (isIndexOperand(operation.kind, slot)) return !takesAnyIndex;
    return passesOnLowBitsOnly(operation);
  }

  const Module& module_;
  IntegerBounds bounds_;
  std::set<ObjectId> readInFull_;
};

class Int64ToInt32 final : public Pass {
public:
  Int64ToInt32()
      : Pass({"int64-to-int32", "Computes in int32 what is int64, where that cannot change a result.", Exactness::Exact,
              kInt32Parameters}) {}

  void run(PassContext& context) const override {
    const bool changesInterface = context.arguments.flag("interface");
    for (const Module& module : context.model().modules()) {
      const auto isWide = [&](ObjectId id) { return module[id].type == ElementType::Int64; };
      if (std::ranges::none_of(module.all<Object>(), isWide)) continue;
      if (changesInterface) kToInt32.retypeInputs(context, module);
      const Int32Proof proof(module);
      forEachInstr(context, module, [&](const Site<Instr>& site) { narrow(site, proof); });
      if (changesInterface) kToInt32.retypeOutputs(context, module);
      forEachInstr(context, module, explainCastAtInterface);
    }
  }

private:
  static void narrow(const Site<Instr>& site, const Int32Proof& proof) {
    std::optional<Operation> operation = matchOperation(site.module, site.id);
    if (!operation || !kToInt32.concerns(site.module, *operation)) return;
    if (infoOf(operation->kind).biasSlot()) return;  // The biases of int16 models are meant to be int64.
    if (!hasInt32Form(operation->kind))
      return site.decline(fmt::format("there is no rule for a {} in int32", nameOf(operation->kind)));
    if (!proof.holdsFor(*operation))
      return site.decline("its values may not fit 32 bits; if they come from the model's inputs, pass interface=true");

    for (const char* name : {"output_type", "out_type", "in_data_type", "out_data_type"}) {
      if (operation->attributes.text(name) == "INT64")
        operation->attributes = operation->attributes.with(name, Symbol{"INT32"});
    }
    Change change = site.begin("32 bits are enough for its values");
    kToInt32.apply(change, site.id, *operation);
    change.commit();
  }

  static void explainCastAtInterface(const Site<Instr>& site) {
    const Module& module = site.module;
    const std::optional<Operation> cast = matchOneOf(site, std::array{OpKind::Cast});
    if (!cast) return;
    const Object& source = module[cast->input(0)];
    const Object& result = module[cast->outputs[0]];
    if ((source.type == ElementType::Int64 && isInput(module, source.bag)) ||
        (result.type == ElementType::Int64 && isOutput(module, result.bag))) {
      site.decline("an input or output of the model is int64; int64-to-int32(interface=true) makes it int32");
    }
  }
};

}  // namespace

const Pass& int64ToInt32() { return instanceOf<Int64ToInt32>(); }

}  // namespace passlens::passes
