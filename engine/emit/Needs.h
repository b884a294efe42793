// What the instructions of a module need of memory, which is all that the planning of strips and offsets goes by.
#pragma once

#include <optional>
#include <vector>

#include "runtime/loops/Window.h"

namespace passlens::engine::emitter {

constexpr std::int64_t kArenaAlignment = 8;

/// Something that takes room in the arena: a bag, a resource variable, or the scratch memory of one call.
struct Storage {
  enum class Role : std::uint8_t { Temporary, State };

  std::int64_t bytes = 0;
  Role role = Role::Temporary;
  bool isInput = false, isOutput = false;
};

/// Some consecutive bytes of a storage, as one call reads or writes them.
struct Use {
  std::size_t storage = 0;
  std::int64_t offset = 0, bytes = 0;
  /// They are so many rows, which the call takes in order as it writes its own. 0: it needs them all throughout.
  std::int64_t rows = 0;
  std::optional<loops::Window> window = {};  ///< Which rows it reads for each of its own. Without one, the same.
  bool mayBeOverwritten = false;             ///< It reads each element before it writes that of its result.
};

struct CallNeeds {
  std::vector<Use> reads, writes;
  /// It can compute so many rows of its one result one at a time. With 1 it takes no part in strips.
  std::int64_t rows = 1;
};

struct Needs {
  std::vector<Storage> storages;
  std::vector<CallNeeds> calls;  ///< In program order.
};

}  // namespace passlens::engine::emitter
