// What the shaders do for one instruction. Planning needs no device, and touches no weights until they are asked for.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>

#include "core/ops/OpCall.h"
#include "core/tensor/Layout.h"
#include "runtime/backends/vulkan/Footprint.h"
#include "runtime/backends/vulkan/Traits.h"

namespace passlens::runtime::vulkan {

#include "runtime/backends/vulkan/shaders/Interface.def"

/// What one of a shader's bindings refers to.
struct Source {
  /// A Fault is a word that the shader sets when it meets an index out of range. Scratch passes values between the
  /// dispatches of a plan.
  enum class Kind : std::uint8_t { None, Input, Output, Packed, Fault, Scratch };

  Kind kind = Kind::None;
  std::size_t index = 0;
  std::size_t member = 0;  ///< Of a fused group: the call whose input or output it is.
  std::uint64_t firstByte = 0;
  std::optional<std::uint64_t> bytes;  ///< Set if only a part is bound.
};

enum Binding : std::uint8_t { A, B, C, D, E, Out };
constexpr std::size_t kBindings = 6;

/// A shader's specialization constants, by name.
using Constants = std::map<std::string, std::int32_t>;

/// The work of moving one element through memory, in multiply-adds.
constexpr std::int64_t kElementWork = 32;

/// One launch of a shader.
struct Dispatch {
  std::string_view shader;
  std::int64_t groups = 0;
  Constants constants;
  Arguments arguments{};
  std::array<Source, kBindings> sources;
  std::int64_t work = 0;             ///< An estimate, in multiply-adds.
  bool storesNarrow = false;         ///< Use the variant of the shader that has 8-bit and 16-bit stores.
  std::optional<Footprint> written;  ///< Set if it may write only some of Out.

  void set(std::initializer_list<std::pair<std::string, std::int64_t>> values);
  /// Also tells the shader how the elements are stored.
  void bind(Binding binding, Source source, ElementType type);
  /// Makes the shader round the float32 elements that it loads or stores there.
  void roundToFloat16(Binding binding);
};

/// Constant data that is derived for a shader, such as reordered weights or a lookup table.
struct Packing {
  std::string name;
  std::int64_t bytes = 0;
  std::vector<std::int32_t> replaces;  ///< As in PackedOperand.
  std::function<Bytes()> make;
};

struct Plan {
  std::string description;
  std::string tile;  ///< How the work is divided, for reports. It may be empty.
  std::vector<Dispatch> dispatches;
  std::vector<Packing> packings;
  std::uint64_t scratchBytes = 0;
  std::int64_t workPerSubmission = 0;
};

/// Throws Unsupported, with a reason for the user, if no shader takes the call.
Plan planCall(OpCall call, const Traits& traits);

/// Copies from input 0 to output 0. Both are bound as whole bags, in which the layouts pick the elements.
Plan planCopy(const Layout& from, const Layout& into, const Shape& extents, ElementType type, const Traits& traits);

}  // namespace passlens::runtime::vulkan
