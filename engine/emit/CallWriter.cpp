#include "engine/emit/CallWriter.h"

#include "core/ir/Naming.h"

namespace passlens::engine::emitter {
namespace {

/// Strips are planned row by row, which for more would take minutes.
constexpr std::int64_t kMostRowsInStrips = 1 << 18;

/// Two 4-bit weights share a byte.
std::string pointeeOf(ElementType type) { return cppType(type == ElementType::Int4 ? ElementType::Int8 : type); }

}  // namespace

CallWriter::CallWriter(const Module& module, InstrId instr, Listing& listing, const Segment* segment, std::string row)
    : module(module),
      instr(instr),
      operation(matchOperation(module, instr)),
      call(operation ? callOf(module, *operation) : OpCall()),
      listing_(listing),
      segment_(segment),
      row_(std::move(row)) {}

Use CallWriter::useOf(ObjectId object) const {
  const Object& view = module[object];
  const std::int64_t first = view.count() == 0 ? 0 : view.layout.contiguousOffset(view.shape);
  if (first < 0 || module[view.bag].sparsity) unsupported("one of its operands is sparse or a strided view");
  return {view.bag.value, first * static_cast<std::int64_t>(bytesOf(view.type)), bytesIn(view)};
}

std::string CallWriter::addressOf(const Use& use, std::string_view type, std::int64_t further) const {
  const Bag* bag = module.find(BagId{static_cast<std::uint32_t>(use.storage)});
  if (bag && bag->isConstant())
    return fmt::format("data<{}>({})", type, bag->dataOffset.value() + use.offset + further);
  return fmt::format("at<{}>(arena, {})", type,
                     (listing_.plan ? listing_.plan->offsets[use.storage] : 0) + use.offset + further);
}

void CallWriter::noteRead(const Use& use) {
  const Bag* bag = module.find(BagId{static_cast<std::uint32_t>(use.storage)});
  if (!bag || !bag->isConstant()) needs.reads.push_back(use);
}

std::string CallWriter::input(std::size_t slot, ElementType absent) {
  return operation->input(slot) ? inputFrom(slot, 0) : fmt::format("kNone<{}>", cppType(absent));
}

std::string CallWriter::inputFrom(std::size_t slot, std::int64_t first) {
  const Use use = useOf(operation->input(slot));
  noteRead(use);
  const ElementType type = call.input(slot).type;
  return addressOf(use, pointeeOf(type), first * static_cast<std::int64_t>(bytesOf(type)));
}

std::string CallWriter::output(std::size_t slot, std::int64_t first) {
  const Use use = useOf(operation->outputs[slot]);
  const auto isSame = [&](const Use& other) { return other.storage == use.storage && other.offset == use.offset; };
  if (std::ranges::none_of(needs.writes, isSame)) needs.writes.push_back(use);
  const ElementType type = call.output(slot).type;
  return addressOf(use, cppType(type), first * static_cast<std::int64_t>(bytesOf(type)));
}

std::string CallWriter::wholeBag(BagId bag, std::int64_t first, bool isWritten) {
  if (!module[bag].bytes()) unsupported("a shape is known only at run time");
  const Use use{bag.value, 0, static_cast<std::int64_t>(*module[bag].bytes())};
  isWritten ? needs.writes.push_back(use) : noteRead(use);
  return addressOf(use, cppType(module[bag].type), first * static_cast<std::int64_t>(bytesOf(module[bag].type)));
}

std::size_t CallWriter::storageNamed(const std::string& name, const Storage& storage) {
  const auto [entry, isNew] = listing_.namedStorages.try_emplace(name, listing_.storages.size());
  if (isNew) listing_.storages.push_back(storage);
  if (listing_.storages[entry->second].bytes != storage.bytes) unsupported("its variable changes its size");
  return entry->second;
}

std::string CallWriter::scratch(std::string_view type, std::int64_t bytes) {
  const Use use{storageNamed(fmt::format("scratch {} {}", instr.value, scratches_++), {bytes}), 0, bytes};
  needs.writes.push_back(use);
  return addressOf(use, type);
}

std::string CallWriter::variable(const std::string& name, std::int64_t bytes) {
  const Use use{storageNamed(name, {bytes, Storage::Role::State}), 0, bytes};
  needs.reads.push_back(use);
  return addressOf(use, "char");
}

std::string CallWriter::constantAt(const void* address) {
  if (!address) return "nullptr";
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    if (call.inputs[slot].bytes.data() == address) return input(slot);
  }
  unsupported("its weights are not constant");
}

void CallWriter::workByRows() {
  const TensorRef& result = call.output();
  const auto isState = [&](ObjectId object) { return object && module[module[object].bag].role == BagRole::Variable; };
  if (result.rank() != 4 || std::ranges::any_of(operation->inputs, isState) || isState(operation->outputs[0])) return;
  if (const std::int64_t rows = result.dim(0) * result.dim(1); rows <= kMostRowsInStrips) needs.rows = rows;
}

std::string CallWriter::rowsOf(const Use& use, ElementType type, std::string_view qualifier) const {
  const bool isRing = segment_ && segment_->rings.contains(use.storage);
  return fmt::format("Rows<{}{}>{}", qualifier, cppType(type),
                     braced(addressOf(use, cppType(type)), use.bytes / use.rows / bytesOf(type),
                            isRing ? segment_->rings.at(use.storage).rows : use.rows));
}

std::string CallWriter::windowRows(std::size_t slot, const loops::Window& window) {
  const TensorRef& image = call.input(slot);
  Use use = useOf(operation->input(slot));
  use.rows = image.dim(0) * image.dim(1);
  use.window = window;
  std::string rows = rowsOf(use, image.type, "const ");
  if (needs.rows == 1) use.rows = 0;
  noteRead(use);
  return rows;
}

std::string CallWriter::elementRow(std::size_t slot) {
  const ElementType type = call.input(slot).type;
  Use use = useOf(operation->input(slot));
  use.rows = needs.rows;
  // A compiler may assume that pointers to different types do not meet, unless one is to bytes.
  use.mayBeOverwritten = type == call.output().type || bytesOf(call.output().type) == 1;
  noteRead(use);
  return row_.empty() ? addressOf(use, cppType(type)) : fmt::format("{}[{}]", rowsOf(use, type, "const "), row_);
}

std::string CallWriter::outputRow() {
  std::string whole = output();
  if (row_.empty()) return whole;
  Use use = needs.writes[0];
  use.rows = needs.rows;
  return fmt::format("{}[{}]", rowsOf(use, call.output().type, ""), row_);
}

Shape CallWriter::rowShape() const {
  const Shape& shape = call.output().shape;
  return row_.empty() ? shape : Shape{1, 1, shape[2], shape[3]};
}

std::string CallWriter::define(std::string_view type, const std::string& value, std::string_view suffix) {
  if (!listing_.plan) return {};
  std::string& name = listing_.definedNames[fmt::format("{} {}", type, value)];
  if (name.empty()) {
    name = fmt::format("k{}_{}", label(instr), listing_.definedNames.size());
    listing_.definitions += wrapped(fmt::format("constexpr {} {}{}{};", type, name, suffix, value), 0);
  }
  return name;
}

std::string CallWriter::defineWalk(const runtime::reference::Steps& steps) {
  return braced(defineTable("loops::Step", steps.axes), steps.axes.size());
}

void CallWriter::needTypes(bool condition) const {
  if (!condition) unsupported("emitted code has no {}", signatureText(call));
}

}  // namespace passlens::engine::emitter
