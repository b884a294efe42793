#include "engine/structure/DataFlow.h"

#include <numeric>

#include "core/ir/Casting.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"

namespace passlens::engine {

DataFlow::DataFlow(const Module& module) : module_(module) {
  std::vector<int> lastWriter(module.idLimit<Bag>(), -1);
  std::vector<int> operands;
  std::vector<int> constants;
  const auto read = [&](BagId id) {
    const Bag* bag = module.find(id);
    if (!bag || bag->isConstant()) return;
    int& writer = lastWriter[id.value];
    if (writer < 0) writer = add({}, {});
    (nodes_[writer].isConstant ? constants : operands).push_back(writer);
  };
  for (const InstrId instr : module.program()) {
    operands.clear();
    constants.clear();
    const std::vector<ObjectId> objects = objectsRead(module, instr);
    for (const ObjectId id : objects) {
      if (const Object* object = module.find(id)) read(object->bag);
    }
    if (const Shuffle* shuffle = safe_cast<Shuffle>(&module[instr])) read(shuffle->from);
    const Eval* eval = safe_cast<Eval>(&module[instr]);
    const OpKind kind = eval && module.find(eval->root) ? module[mainOp(module, *eval)].kind : OpKind::Unknown;
    const int node = add({.instr = instr, .kind = kind, .isConstant = operands.empty() && !objects.empty()}, operands);
    for (const int constant : constants) {
      if (nodes_[constant].constantFor < 0) nodes_[constant].constantFor = node;
    }
    for (const BagId bag : bagsWritten(module, instr)) {
      if (module.find(bag)) lastWriter[bag.value] = node;
    }
  }
  listReaders();
}

int DataFlow::add(const Node& node, std::span<const int> operands) {
  nodes_.push_back(node);
  operands_.insert(operands_.end(), operands.begin(), operands.end());
  firstOperands_.push_back(static_cast<int>(operands_.size()));
  return size() - 1;
}

void DataFlow::listReaders() {
  firstReaders_.resize(nodes_.size() + 1);
  for (const int operand : operands_) ++firstReaders_[operand];
  std::partial_sum(firstReaders_.begin(), firstReaders_.end(), firstReaders_.begin());
  readers_.resize(operands_.size());
  for (int node = size(); node-- > 0;) {
    for (const int operand : operands(node)) readers_[--firstReaders_[operand]] = node;
  }
}

}  // namespace passlens::engine
