#include "core/ir/Module.h"

#include <algorithm>
#include <stdexcept>

#include "core/ir/Model.h"
#include "core/support/Error.h"

namespace passlens {
namespace {

constexpr std::size_t backLinkTable(EntityKind kind) {
  return static_cast<std::size_t>(kind) - static_cast<std::size_t>(EntityKind::Bag);
}

}  // namespace

std::span<const Edge> EntityManager::edgesTo(EntityRef target) const {
  const std::size_t table = backLinkTable(target.kind);
  return table < backLinks_.size() ? std::span(backLinks_[table][target.value]) : std::span<const Edge>();
}

bool EntityManager::isCopyOf(const EntityManager& other) const {
  return std::apply(
      [&]<class... Tables>(const Tables&... own) { return (own.isCopyOf(std::get<Tables>(other.tables_)) && ...); },
      tables_);
}

template <class Row>
void EntityManager::put(std::uint32_t index, std::shared_ptr<const Row> row) {
  std::shared_ptr<const Row>& slot = std::get<Table<Row>>(tables_).edit(index);
  if constexpr (requires { edgesOf(*row); }) {
    const std::vector<Edge> before = slot ? edgesOf(*slot) : std::vector<Edge>();
    const std::vector<Edge> after = row ? edgesOf(*row) : std::vector<Edge>();
    if (before != after) {
      const EntityRef owner = Id<Row>{index};
      for (const Edge& edge : before) {
        std::vector<Edge>& links = backLinks_[backLinkTable(edge.other.kind)].edit(edge.other.value);
        links.erase(std::ranges::lower_bound(links, Edge{edge.kind, owner}));
      }
      for (const Edge& edge : after) {
        std::vector<Edge>& links = backLinks_[backLinkTable(edge.other.kind)].edit(edge.other.value);
        links.insert(std::ranges::upper_bound(links, Edge{edge.kind, owner}), {edge.kind, owner});
      }
    }
  }
  slot = std::move(row);
}

template void EntityManager::put(std::uint32_t, std::shared_ptr<const Bag>);
template void EntityManager::put(std::uint32_t, std::shared_ptr<const Object>);
template void EntityManager::put(std::uint32_t, std::shared_ptr<const Op>);
template void EntityManager::put(std::uint32_t, std::shared_ptr<const Instr>);
template void EntityManager::put(std::uint32_t, std::shared_ptr<const Block>);
template void EntityManager::put(std::uint32_t, std::shared_ptr<const Input>);
template void EntityManager::put(std::uint32_t, std::shared_ptr<const Output>);
template void EntityManager::put(std::uint32_t, std::shared_ptr<const Position>);
template void EntityManager::put(std::uint32_t, std::shared_ptr<const BlockEnds>);
template void EntityManager::put(std::uint32_t, std::shared_ptr<const Outline>);

const Outline& Module::outline() const {
  static const Outline kEmpty;
  const Outline* stored = entities_.table<Outline>()[0].get();
  return stored ? *stored : kEmpty;
}

bool Module::contains(EntityRef entity) const {
  const EntityManager& all = entities_;
  return all.bag().find(entity.as<Bag>()) || all.object().find(entity.as<Object>()) || all.op().find(entity.as<Op>()) ||
         all.instr().find(entity.as<Instr>()) || all.block().find(entity.as<Block>()) ||
         all.input().find(entity.as<Input>()) || all.output().find(entity.as<Output>());
}

std::vector<InstrId> Module::instrs(BlockId block) const {
  std::vector<InstrId> list;
  if (const auto& ends = entities_.table<BlockEnds>()[block.value]) {
    for (InstrId instr = ends->first; instr; instr = position(instr)->next) list.push_back(instr);
  }
  return list;
}

std::vector<InstrId> Module::program() const {
  // Following the rows themselves waits for one cache miss after another. These reads overlap.
  const auto& positions = entities_.table<Position>();
  std::vector<InstrId> next(positions.size());
  for (std::uint32_t index = 0; index < next.size(); ++index) {
    if (const Position* place = positions[index].get()) next[index] = place->next;
  }
  std::vector<InstrId> list;
  list.reserve(next.size());
  for (const BlockId block : blocks()) {
    const auto& ends = entities_.table<BlockEnds>()[block.value];
    for (InstrId instr = ends ? ends->first : InstrId{}; instr; instr = next[instr.value]) list.push_back(instr);
  }
  return list;
}

void Module::throwMissing(EntityRef entity) const {
  throw std::logic_error(fmt::format("module {} has no entity {}", id_.value, label(entity)));
}

std::string_view nameOf(FileFormat format) {
  constexpr std::array<std::string_view, 3> kNames{"tflite", "circle", "coco"};
  return kNames[static_cast<std::size_t>(format)];
}

bool Model::isCopyOf(const Model& other) const {
  return info_ == other.info_ && std::ranges::equal(modules_, other.modules_, [](const Module& a, const Module& b) {
           return a.entity().isCopyOf(b.entity());
         });
}

bool Model::contains(const Location& where) const {
  return where.module.value < modules_.size() && modules_[where.module.value].contains(where.entity);
}

}  // namespace passlens
