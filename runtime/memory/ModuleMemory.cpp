#include "runtime/memory/ModuleMemory.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ir/Statistics.h"
#include "core/support/Error.h"
#include "core/support/MemoryTally.h"

namespace passlens::runtime {

ModuleMemory::ModuleMemory(const Module& module) : module_(module), storage_(module.idLimit<Bag>()) {
  const MemoryTally::Scope counted(MemoryPurpose::Arenas);
  for (const BackendId backend : allBackends()) {
    if (usesHostMemory(backend)) arenas_[backend.value] = Buffer(arenaBytes(module, backend));
  }
  for (const BagId bag : module.all<Bag>()) {
    if (module[bag].role == BagRole::Variable && !isInput(module, bag)) variables_.push_back(bag);
  }
  resetVariables();
}

void ModuleMemory::reserve(Storage& storage, std::size_t size) {
  const MemoryTally::Scope counted(MemoryPurpose::Tensors);
  if (size > storage.buffer.size() || !storage.buffer.data()) storage.buffer = Buffer(size);
  storage.bytes = storage.buffer.as().first(size);
  storage.placed = true;
}

std::span<std::byte> ModuleMemory::memoryOf(BagId id) {
  Storage& storage = storage_[id.value];
  if (storage.placed) return storage.bytes;
  const Bag& bag = module_[id];
  if (bag.isConstant()) {
    storage.bytes = {const_cast<std::byte*>(bag.data.data()), bag.data.size()};
  } else if (bag.slot) {
    if (!usesHostMemory(bag.slot->backend)) unsupported("it is not lowered: one of its operands is on the GPU");
    storage.bytes = arenas_[bag.slot->backend.value].as().subspan(bag.slot->offset, *bag.bytes());
  } else {
    reserve(storage, bag.bytes().value_or(0));
    if (!isFixed(id)) storage.shape = {0};
  }
  storage.placed = true;
  return storage.bytes;
}

void ModuleMemory::bind(const View& view, TensorRef& ref) {
  ref.bytes = memoryOf(view.bag);
  ref.hasBytes = true;
  if (!isFixed(view.bag)) {
    ref.shape = storage_[view.bag.value].shape;
    ref.ranked = true;
  } else if (const std::size_t width = bytesOf(view.type); width && !coversBag(module_, view)) {
    const std::int64_t first = view.layout.contiguousOffset(view.shape);
    if (first < 0) unsupported("it is not lowered: one of its operands is a strided view");
    ref.bytes = ref.bytes.subspan(first * width, view.count() * width);
  }
}

void ModuleMemory::resize(const View& view, const Shape& shape) {
  if (isFixed(view.bag)) {
    if (shape != view.shape) invalid("the shape {} is not the planned {}", shapeText(shape), shapeText(view.shape));
    return;
  }
  storage_[view.bag.value].shape = shape;
  reserve(storage_[view.bag.value], byteSize(view.type, elementCount(shape)).value_or(0));
}

Tensor ModuleMemory::read(const View& view) {
  const MemoryTally::Scope counted(MemoryPurpose::Tensors);
  if (std::optional<Tensor> constant = constantValue(module_, view)) return *std::move(constant);
  if (!view.layout.isDense()) {
    Buffer dense(view.count() * bytesOf(view.type));
    gather(view.layout, view.shape, bytesOf(view.type), memoryOf(view.bag).data(), dense.data());
    return {view, std::move(dense).freeze()};
  }
  TensorRef ref{view, true};
  bind(view, ref);
  return ref.toTensor();
}

Tensor ModuleMemory::readForTheLastTime(const View& view) {
  constexpr std::size_t kLeastShared = 16 << 20;
  const Bag& bag = module_[view.bag];
  if (!isFixed(view.bag) || !coversBag(module_, view) || *bag.bytes() < kLeastShared) return read(view);
  Buffer holder = bag.slot ? arenas_[bag.slot->backend.value] : storage_[view.bag.value].buffer;
  // The tensor keeps all of an arena alive, which should not take much more memory than a copy would.
  if (*bag.bytes() < holder.size() / 2) return read(view);
  return {view, std::move(holder).freeze().slice(bag.slot ? bag.slot->offset : 0, *bag.bytes())};
}

void ModuleMemory::write(const View& view, const Tensor& value) {
  const std::size_t size = byteSize(value.type, value.count()).value_or(value.data.size());
  if (value.type != view.type || !value.isStatic() || value.data.size() < size) {
    invalid("expected {}, found {} with {} bytes", specText(view), specText(value), value.data.size());
  }
  writeDense(view, value.shape, value.data.as<std::byte>().first(size));
}

void ModuleMemory::readDense(const View& view, const Shape& shape, std::span<std::byte> dense) {
  const Shape& found = isFixed(view.bag) ? view.shape : storage_[view.bag.value].shape;
  if (found != shape) invalid("the shape {} is not the planned {}", shapeText(found), shapeText(shape));
  if (module_[view.bag].isConstant()) {
    std::ranges::copy(read(view).as<std::byte>().first(dense.size()), dense.begin());
  } else if (view.layout.isDense()) {
    std::copy_n(memoryOf(view.bag).data(), dense.size(), dense.data());
  } else {
    gather(view.layout, shape, bytesOf(view.type), memoryOf(view.bag).data(), dense.data());
  }
}

void ModuleMemory::writeDense(const View& view, const Shape& shape, std::span<const std::byte> dense) {
  if (module_[view.bag].isConstant()) return;  // An input with data of its own.
  resize(view, shape);
  if (!isFixed(view.bag)) reserve(storage_[view.bag.value], dense.size());
  if (view.layout.isDense()) {
    std::ranges::copy(dense, memoryOf(view.bag).data());
  } else {
    scatter(view.layout, view.shape, bytesOf(view.type), dense.data(), memoryOf(view.bag).data());
  }
}

void ModuleMemory::reserveScratch(std::size_t bytes) {
  if (bytes <= scratch_.size()) return;
  const MemoryTally::Scope counted(MemoryPurpose::Scratch);
  scratch_ = Buffer(bytes);
}

void ModuleMemory::resetVariables() {
  for (const BagId bag : variables_) {
    const std::vector<ObjectId> objects = dependent_objects(module_, bag);
    const bool startsAtZeroPoint = module_[bag].type == ElementType::Int8 && !objects.empty();
    std::ranges::fill(memoryOf(bag), static_cast<std::byte>(startsAtZeroPoint ? module_[objects[0]].zeroPoint() : 0));
  }
}

}  // namespace passlens::runtime
