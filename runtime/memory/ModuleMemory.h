#pragma once

#include "core/ir/Module.h"
#include "core/ops/OpCall.h"

namespace passlens::runtime {

/// The memory behind one module's bags on the host: its arenas, its constants, and a buffer for each of the others.
class ModuleMemory {
public:
  explicit ModuleMemory(const Module& module);

  /// Whether the bag's size is settled before the run, so that its memory never moves.
  bool isFixed(BagId bag) const { return module_[bag].bytes().has_value(); }
  std::span<std::byte> memoryOf(BagId bag);

  /// Puts a fixed bag that is in no arena into memory of the same size, which others may use too. It must be unused so
  /// far.
  void share(BagId bag, const Buffer& buffer) { storage_[bag.value] = {buffer.as(), buffer, {}, true}; }

  /// Points `ref` at a contiguous view, with the shape that the view has now.
  void bind(const View& view, TensorRef& ref);

  /// Gives a dynamic bag this shape, and room for it unless it holds strings. For a fixed bag, checks the shape.
  void resize(const View& view, const Shape& shape);

  /// A copy of what any view shows.
  Tensor read(const View& view);
  /// The same after the very last run. A large result is then handed over where it lies, and not copied.
  Tensor readForTheLastTime(const View& view);
  /// Throws InvalidInput if the value does not suit the view.
  void write(const View& view, const Tensor& value);

  /// As read() and write(), for the dense bytes of a tensor of this shape and the view's type.
  void readDense(const View& view, const Shape& shape, std::span<std::byte> dense);
  void writeDense(const View& view, const Shape& shape, std::span<const std::byte> dense);

  void resetVariables();

  /// All kernels of the module share this.
  std::span<std::byte> scratch() const { return scratch_.as(); }
  void reserveScratch(std::size_t bytes);

private:
  struct Storage {
    std::span<std::byte> bytes;
    Buffer buffer;
    Shape shape;  ///< Only of a bag that is not fixed.
    bool placed = false;
  };

  static void reserve(Storage& storage, std::size_t size);

  const Module& module_;
  std::array<Buffer, kMostBackends> arenas_;
  Buffer scratch_;
  std::vector<Storage> storage_;
  std::vector<BagId> variables_;
};

}  // namespace passlens::runtime
