#include "runtime/backends/reference/structural/Cells.h"

#include <algorithm>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/LoopParameters.h"

namespace passlens::runtime::reference::structural {
namespace {

std::int64_t cellWidth(ElementType type) {
  return type == ElementType::String ? sizeof(std::string_view) : std::max<std::size_t>(bytesOf(type), 1);
}

std::span<std::string_view> stringsIn(Cells cells, std::int64_t count) {
  return {reinterpret_cast<std::string_view*>(cells.first), static_cast<std::size_t>(count)};
}

}  // namespace

void Cells::fill(Cells value, std::int64_t count) const {
  if (count == 0) return;
  if (std::count(value.first, value.first + width, *value.first) == width) {
    std::fill_n(first, count * width, std::byte{*value.first});
    return;
  }
  copyFrom(value);
  for (std::int64_t done = 1; done < count; done *= 2) (*this + done).copyFrom(*this, std::min(done, count - done));
}

void Cells::gatherFrom(Cells source, const shapes::View& view) const {
  loops::move(stepsOf(view.walk, view.layout.strides, denseStrides(view.walk)), width,
              (source + view.layout.offset).first, first);
}

void Cells::scatterTo(Cells target, const shapes::View& view) const {
  loops::move(stepsOf(view.walk, denseStrides(view.walk), view.layout.strides), width, first,
              (target + view.layout.offset).first);
}

Cells CellAccess::input(std::size_t slot) {
  const TensorRef& tensor = call_->input(slot);
  if (bytesOf(tensor.type) > 0) return {tensor.bytes.data(), cellWidth(tensor.type)};

  const std::int64_t count = tensor.count();
  const Cells cells = temporary(tensor.type, count);
  if (tensor.type == ElementType::String) {
    const std::vector<std::string_view> strings = unpackStrings(tensor.bytes);
    require(std::ssize(strings) == count, "input {} holds {} strings, not {}", slot, strings.size(), count);
    std::ranges::copy(strings, stringsIn(cells, count).begin());
  } else {
    for (std::int64_t i = 0; i < count; ++i) {
      cells.first[i] = static_cast<std::byte>(storedInteger(tensor.type, tensor.bytes.data(), i));
    }
  }
  return cells;
}

Cells CellAccess::output(std::size_t slot) {
  const TensorRef& tensor = call_->output(slot);
  if (bytesOf(tensor.type) > 0) return {tensor.bytes.data(), cellWidth(tensor.type)};
  return pending_.emplace_back(slot, temporary(tensor.type, tensor.count())).second;
}

Cells CellAccess::temporary(ElementType type, std::int64_t count) {
  return {buffers_.emplace_back(count * cellWidth(type)).data(), cellWidth(type)};
}

void CellAccess::deliver(RunContext& context) const {
  for (const auto& [slot, cells] : pending_) {
    const TensorRef& tensor = call_->output(slot);
    const std::int64_t count = tensor.count();
    if (tensor.type == ElementType::String) {
      context.setOutput(slot, {tensor, packStrings(stringsIn(cells, count))});
      continue;
    }
    std::ranges::fill(tensor.bytes, std::byte{0});
    for (std::int64_t i = 0; i < count; ++i) {
      storeInteger(tensor.type, tensor.bytes.data(), i, static_cast<std::int64_t>(cells.first[i]));
    }
  }
}

void runOnCells(CellKernel kernel, const OpCall& call, RunContext& context) {
  CellAccess cells(call);
  if (std::ranges::any_of(call.outputs, [](const TensorRef& output) { return output.count() > 0; })) {
    kernel(call, cells);
  } else {
    for (std::size_t slot = 0; slot < call.outputs.size(); ++slot) cells.output(slot);
  }
  cells.deliver(context);
}

bool nextIndex(std::span<std::int64_t> index, std::span<const std::int64_t> shape) {
  for (std::size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

std::int64_t checkedIndex(std::int64_t index, std::int64_t extent) {
  require(index >= 0 && index < extent, "index {} is out of range for an extent of {}", index, extent);
  return index;
}

}  // namespace passlens::runtime::reference::structural
