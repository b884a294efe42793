#include "core/ir/Entities.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Edge.h"

namespace passlens {
namespace {

template <class Entity>
void addEdge(std::vector<Edge>& edges, EdgeKind kind, Id<Entity> target) {
  if (target) edges.push_back({kind, target});
}

std::vector<Edge> edgeToBag(EdgeKind kind, const View& view) {
  std::vector<Edge> edges;
  addEdge(edges, kind, view.bag);
  return edges;
}

}  // namespace

Shape View::nominalShape() const {
  if (!ranked) return standIn;
  Shape nominal = shape;
  for (std::size_t axis = 0; axis < nominal.size(); ++axis) {
    if (nominal[axis] == kDynamic) nominal[axis] = standIn.size() == shape.size() ? standIn[axis] : 1;
  }
  return nominal;
}

std::string_view layoutName(const Object& object) {
  const bool feature = isa<FeatureObject>(object);
  const bool kernel = isa<KernelObject>(object);
  if (object.layout.isDense()) return feature ? "BHWC" : kernel ? "NHWC" : "dense";
  if (std::holds_alternative<Layout::Generic>(object.layout.form)) return "generic";
  if ((feature || kernel) && object.isStatic()) {
    if (object.layout == Layout::channelsFirst(object.shape)) return feature ? "BCHW" : "NCHW";
    if (feature && object.layout == Layout::perChannel(object.shape)) return "BC";
  }
  return "strided";
}

std::vector<OpId> children(const Op& op) {
  std::vector<OpId> parts;
  for (const Operand& operand : op.operands) {
    if (operand.part) parts.push_back(operand.part);
  }
  return parts;
}

std::string_view nameOf(EdgeKind kind) {
  constexpr std::array<std::string_view, 8> kNames{"Dep", "Def", "Use", "Read", "Update", "Part", "Step", "Claim"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::vector<Edge> edgesOf(const Object& object) { return edgeToBag(EdgeKind::Dep, object); }
std::vector<Edge> edgesOf(const Input& input) { return edgeToBag(EdgeKind::Claim, input); }
std::vector<Edge> edgesOf(const Output& output) { return edgeToBag(EdgeKind::Claim, output); }

std::vector<Edge> edgesOf(const Op& op) {
  std::vector<Edge> edges;
  edges.reserve(op.operands.size());
  for (const Operand& operand : op.operands) {
    addEdge(edges, EdgeKind::Part, operand.part);
    addEdge(edges, EdgeKind::Use, operand.use);
  }
  for (const ObjectId object : op.intermediates) addEdge(edges, EdgeKind::Use, object);
  for (const ObjectId object : op.blockScales) addEdge(edges, EdgeKind::Use, object);
  return edges;
}

std::vector<Edge> edgesOf(const Instr& instr) {
  std::vector<Edge> edges;
  edges.reserve(2);
  if (const auto* eval = safe_cast<Eval>(&instr)) {
    addEdge(edges, EdgeKind::Step, eval->root);
    for (const ObjectId result : eval->results) addEdge(edges, EdgeKind::Def, result);
    for (const BagId bag : eval->updates) addEdge(edges, EdgeKind::Update, bag);
  } else if (const auto* copy = safe_cast<Copy>(&instr)) {
    addEdge(edges, EdgeKind::Use, copy->from);
    addEdge(edges, EdgeKind::Def, copy->into);
  } else {
    addEdge(edges, EdgeKind::Read, cast<Shuffle>(instr).from);
    addEdge(edges, EdgeKind::Update, cast<Shuffle>(instr).into);
  }
  return edges;
}

}  // namespace passlens
