// Splits float operators as enco's importer does. y = ReLU(BiasAdd(Conv2D(x, w), b)) becomes
//   t1 = Conv2D{EXPLICIT}(x', w'); t2 = Add(t1, b':BC); t3 = ReLU(t2); y <- t3
// where x', w' and b' are fresh objects on the same bags, so that operators are connected only through bags.
#include <algorithm>

#include "core/ops/OperatorTable.h"
#include "core/ops/Window.h"
#include "core/ops/shapes/Axes.h"
#include "passes/storage/SettledShapes.h"
#include "passes/storage/ShuffleMoves.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

constexpr std::array kWindowed{OpKind::Conv2D, OpKind::DepthwiseConv2D, OpKind::AvgPool2D, OpKind::MaxPool2D};
constexpr std::array kBinary{OpKind::Add, OpKind::Sub, OpKind::Mul, OpKind::Div};
constexpr std::array kOthers{OpKind::Concatenation, OpKind::ReLU, OpKind::ReLU6, OpKind::Sqrt, OpKind::Reshape};

bool isAmong(std::span<const OpKind> kinds, OpKind kind) { return std::ranges::count(kinds, kind) > 0; }

/// Padding is always explicit in coco, and an average says what it divides by.
Attributes windowAttributes(const Module& module, const Operation& operation) {
  const Padding2D pads = sweepOf(callOf(module, operation)).padding;
  Attributes attributes = operation.attributes.with("padding", Symbol{"EXPLICIT"})
                              .with("pads", std::vector{pads.top, pads.bottom, pads.left, pads.right});
  if (operation.kind != OpKind::AvgPool2D || attributes.find("divisor")) return attributes;
  return attributes.with("divisor", Symbol{pads == Padding2D{} ? "Static" : "PaddingExcluded"});
}

class Splitter {
public:
  Splitter(Change& change, InstrId anchor, ObjectId result)
      : change_(change), module_(change.module()), anchor_(anchor), result_(result) {}

  /// The anchor stays the main operator, and the rest follows it.
  void split(const Operation& operation) {
    Operation main{operation.kind,
                   isAmong(kWindowed, operation.kind) ? windowAttributes(module_, operation) : operation.attributes};
    const std::size_t biasSlot = infoOf(operation.kind).biasSlot().value_or(operation.inputs.size());
    for (const ObjectId input : std::span(operation.inputs).first(std::min(biasSlot, operation.inputs.size()))) {
      main.inputs.push_back(isAmong(kBinary, operation.kind) ? broadcast(input) : fresh(input));
    }
    ObjectId value = temporary();
    main.outputs = {value};
    change_.setOperation(anchor_, main);
    if (const ObjectId bias = operation.input(biasSlot)) value = compute(OpKind::Add, {value, broadcast(bias)});
    if (operation.activation != Activation::None) {
      value = compute(opKindOf(operation.activation), {value});
    } else if (infoOf(operation.kind).clamps) {
      value = copy(value, temporary());
    }
    copy(value, result_);
  }

private:
  ObjectId temporary() { return change_.addTemporary(module_[result_], ""); }
  ObjectId fresh(ObjectId object) { return change_.add(module_[object]); }

  /// coco broadcasts only through layouts.
  ObjectId broadcast(ObjectId id) {
    Object view = module_[id];
    const Shape& shape = module_[result_].shape;
    if (view.shape == shape) return fresh(id);
    Layout::Strided layout{view.layout.contiguousOffset(view.shape), shapes::broadcastStrides(view.shape, shape)};
    const bool perChannel = shape[0] == 1 && layout == Layout::Strided{0, {0, 0, 0, 1}};
    view.layout = perChannel ? Layout::perChannel(shape) : Layout{std::move(layout)};
    view.shape = shape;
    view.standIn.clear();
    view.origins.clear();
    view.kind = ObjectKind::Feature;
    return change_.add(std::move(view));
  }

  void append(InstrId instr) {
    change_.insertAfter(last_, instr);
    last_ = instr;
  }

  ObjectId compute(OpKind kind, std::vector<ObjectId> inputs) {
    const ObjectId result = temporary();
    append(change_.addEval({kind, {}, std::move(inputs), {result}}));
    return result;
  }

  ObjectId copy(ObjectId from, ObjectId into) {
    append(change_.add(Instr{Copy{from, into}}));
    return into;
  }

  Change& change_;
  const Module& module_;
  InstrId anchor_;
  InstrId last_ = anchor_;
  ObjectId result_;
};

std::optional<std::string> obstacleToSplitting(const Module& module, const Operation& operation,
                                               SettledShapes& settled) {
  std::vector<ObjectId> data = operation.inputs;
  if (operation.kind == OpKind::Reshape) data.resize(1);
  std::erase(data, ObjectId{});
  const auto isFloat32 = [&](ObjectId id) { return id && module[id].type == ElementType::Float32; };
  if (!std::ranges::all_of(data, isFloat32) || !isFloat32(operation.outputs[0])) return "enco takes only float32";
  if (auto obstacle = settled.obstacle(module, data, operation.outputs)) return obstacle;
  if (operation.kind != OpKind::Reshape && module[operation.outputs[0]].rank() != 4)
    return "its result is no feature: enco needs rank 4";
  if (operation.activation != Activation::None && operation.activation != Activation::ReLU &&
      operation.activation != Activation::ReLU6) {
    return "enco has no op for its activation";
  }
  const auto isStrided = [&](ObjectId id) { return module[id].layout.contiguousOffset(module[id].shape) < 0; };
  if (std::ranges::any_of(data, isStrided)) return "an operand is a strided view, which no file holds";
  return std::nullopt;
}

void rewrite(const Site<Instr>& site, SettledShapes& settled) {
  const Module& module = site.module;
  const std::optional<Operation> operation = matchOperation(module, site.id);
  if (!operation ||
      !(isAmong(kWindowed, operation->kind) || isAmong(kBinary, operation->kind) || isAmong(kOthers, operation->kind)))
    return;
  if (const auto obstacle = obstacleToSplitting(module, *operation, settled)) return site.decline(*obstacle);

  Change change = site.begin(fmt::format("enco's importer has a form of its own for {}", instrName(module, site.id)));
  if (operation->kind == OpKind::Reshape) {
    setBody(change, site.id, reshaping(module[operation->input(0)], module[operation->outputs[0]]));
  } else {
    Splitter(change, site.id, operation->outputs[0]).split(*operation);
  }
  change.commit();
}

class EncoFrontend final : public Pass {
public:
  EncoFrontend()
      : Pass({"enco-frontend",
              "Splits float operators into the plain ops, fresh objects and Copies that enco's importer makes.",
              Exactness::WithinRounding}) {}

  void run(PassContext& context) const override {
    SettledShapes settled(context);
    forEachInstr(context, [&](const Site<Instr>& site) { rewrite(site, settled); });
  }
};

}  // namespace

const Pass& encoFrontend() { return instanceOf<EncoFrontend>(); }

}  // namespace passlens::passes
