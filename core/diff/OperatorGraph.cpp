#include "core/diff/OperatorGraph.h"

#include <algorithm>
#include <map>

#include <xxhash.h>

#include "core/formats/Bytecode.h"
#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/BuiltinOptions.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

constexpr std::int64_t kFewestWeights = 8;

template <class Range>
Fingerprint withValues(Fingerprint seed, const Range& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

Fingerprint withLayout(Fingerprint seed, const Layout& layout) {
  if (const auto* strided = std::get_if<Layout::Strided>(&layout.form))
    return withValues(combined(seed, strided->offset), strided->strides);
  const auto* generic = std::get_if<Layout::Generic>(&layout.form);
  return generic ? withValues(seed, generic->runs) : combined(seed, 0);
}

std::string treeText(const Module& module, OpId root) {
  return join(subtree(module, root), " ", [&](OpId id) {
    std::string text = opName(module[id]);
    for (const auto& [name, value] : statedAttributes(module[id].kind, module[id].attributes))
      text += ' ' + name + '=' + valueText(value);
    return text;
  });
}

Operation operationOf(const Module& module, InstrId instr) {
  if (std::optional<Operation> operation = matchOperation(module, instr)) return *std::move(operation);
  Operation other{.inputs = objectsRead(module, instr), .outputs = objectsWritten(module, instr)};
  if (const auto* eval = safe_cast<Eval>(&module[instr]))
    other.attributes = Attributes().with("tree", treeText(module, eval->root));
  if (const auto* shuffle = safe_cast<Shuffle>(&module[instr])) {
    Fingerprint moves = 0;
    for (const auto& [extents, into, from] : shuffle->moves)
      moves = withLayout(withLayout(withValues(moves, extents), into), from);
    other.attributes = Attributes().with("moves", static_cast<std::int64_t>(moves));
  }
  return other;
}

class NodeMaker {
public:
  explicit NodeMaker(const Module& module) : module_(module) {}

  OperatorNode make(InstrId instr) {
    OperatorNode node{instr, instrName(module_, instr), operationOf(module_, instr)};
    node.reads = node.operation.inputs;
    while (!node.reads.empty() && !node.reads.back()) node.reads.pop_back();
    node.reads.insert(node.reads.end(), node.operation.intermediates.begin(), node.operation.intermediates.end());
    const bool isShuffle = isa<Shuffle>(module_[instr]);
    node.bagsRead = isShuffle ? bagsRead(module_, instr) : bagsOf(node.reads);
    node.bagsWritten = isShuffle ? bagsWritten(module_, instr) : bagsOf(node.operation.outputs);
    node.hasWeights = std::ranges::any_of(node.bagsRead, [&](BagId id) {
      const Bag* bag = module_.find(id);
      return bag && bag->isConstant() && bag->size >= kFewestWeights;
    });

    node.kind = fingerprintOf(node.name);
    node.outline = withShapes(node.kind, node.operation.outputs);
    node.form = combined(withShapes(node.outline, node.reads), static_cast<int>(node.operation.activation));
    for (const Attribute& attribute : portableAttributes(node.operation.attributes))
      node.form = withValues(withValues(node.form, attribute.name), valueText(attribute.value));
    node.exact = node.form;
    for (const std::vector<ObjectId>* objects : {&node.reads, &node.operation.outputs}) {
      for (const ObjectId id : *objects) node.exact = combined(node.exact, contentOf(id));
    }
    return node;
  }

private:
  std::vector<BagId> bagsOf(const std::vector<ObjectId>& objects) const {
    std::vector<BagId> bags;
    bags.reserve(objects.size());
    for (const ObjectId id : objects) bags.push_back(module_.find(id) ? module_[id].bag : BagId{});
    return bags;
  }

  Fingerprint withShapes(Fingerprint seed, const std::vector<ObjectId>& objects) const {
    for (const ObjectId id : objects) seed = module_.find(id) ? withValues(seed, module_[id].shape) : combined(seed, 0);
    return seed;
  }

  Fingerprint contentOf(ObjectId id) {
    const Object* object = module_.find(id);
    if (!object) return 0;
    auto content = static_cast<Fingerprint>(object->type);
    if (object->isQuantized())
      content = withValues(withValues(content, object->quantization->scales), object->quantization->zeroPoints);
    const Bag* bag = module_.find(object->bag);
    if (!bag || bag->data.empty()) return content;
    const auto [known, isNew] = dataHashes_.try_emplace({bag->data.data(), bag->data.size()});
    if (isNew) known->second = bag->data.hash();
    return combined(content, known->second);
  }

  const Module& module_;
  std::map<std::pair<const std::byte*, std::size_t>, Fingerprint> dataHashes_;  ///< Layers may share their weights.
};

}  // namespace

Fingerprint combined(Fingerprint a, Fingerprint b) { return XXH3_64bits_withSeed(&b, sizeof b, a); }
Fingerprint fingerprintOf(std::string_view text) { return withValues(0, text); }

std::vector<Attribute> portableAttributes(const Attributes& attributes) {
  std::vector<Attribute> list(attributes.all().begin(), attributes.all().end());
  if (!calledModules(attributes).empty())
    std::erase_if(list, [](const Attribute& each) { return !calledModules(Attributes({each})).empty(); });
  // An NPU's program is compared by its bytes, wherever in the file it lies.
  const auto options = std::ranges::find(list, "custom_options", &Attribute::name);
  if (attributes.find(kBytecodeAttribute) && bytecodeRange(attributes.text("custom_options")))
    options->value = withBytecodeRange(attributes.text("custom_options"), {}).value_or(Bytes());
  return list;
}

OperatorGraph::OperatorGraph(const Module& module)
    : module_(&module), sources_(module.idLimit<Bag>()), uses_(module.idLimit<Bag>()) {
  NodeMaker maker(module);
  for (const InstrId instr : module.program()) {
    const int index = static_cast<int>(nodes_.size());
    const OperatorNode& node = nodes_.emplace_back(maker.make(instr));
    for (int slot = 0; slot < std::ssize(node.bagsRead); ++slot) {
      if (module.find(node.bagsRead[slot])) uses_[node.bagsRead[slot].value].push_back({index, slot});
    }
    for (int slot = 0; slot < std::ssize(node.bagsWritten); ++slot) {
      if (module.find(node.bagsWritten[slot])) sources_[node.bagsWritten[slot].value] = {index, slot};
    }
  }
}

}  // namespace passlens
