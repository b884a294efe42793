// The entities of a module, as plain values. Each holds the edges that it owns; Module keeps the way back.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/ir/Lowering.h"
#include "core/ops/Attributes.h"
#include "core/ops/OpKind.h"
#include "core/tensor/Layout.h"
#include "core/tensor/Sparsity.h"
#include "core/tensor/Tensor.h"

namespace passlens {

/// Indices in the opened file of the operators (for an Instr) or tensors (for a Bag or Object) that an entity came
/// from, in ascending order.
using Origins = std::vector<std::int32_t>;

// Defined in FileExtras.h. Few entities have them, and only readers, writers and the diff look inside.
struct Palette;
struct TensorExtras;
struct OperatorExtras;

enum class BagRole : std::uint8_t { Temporary, Constant, Variable };

/// Storage.
struct Bag {
  ElementType type = ElementType::Float32;
  std::int64_t size = 0;  ///< In elements, or kDynamic.
  BagRole role = BagRole::Temporary;
  Bytes data;                                ///< A constant's bytes, shared by all stages.
  std::shared_ptr<const Sparsity> sparsity;  ///< Set if `data` holds only some of the elements.
  std::string encoding;                      ///< Names a compression of `data` that PassLens does not decode.
  Origins origins;
  std::optional<OperandLowerInfo> lowerInfo;
  std::optional<ArenaSlot> slot;
  std::optional<std::uint64_t> dataOffset;  ///< Of a constant, in GlobalData.
  std::shared_ptr<const Palette> palette;   ///< Set if `data` holds indices into a table of values.

  bool isConstant() const { return role == BagRole::Constant; }
  /// Nothing if it is known only at run time.
  std::optional<std::uint64_t> bytes() const { return isConstant() ? data.size() : byteSize(type, size); }
};

/// A named tensor laid over a bag: what objects, inputs and outputs have in common.
struct View : TensorSpec {
  BagId bag;  ///< For an Object this is its Dep; for an Input or Output, its claim.
  Layout layout;
  std::string name;                            ///< The file's bytes, which need not be UTF-8, unique or there at all.
  Shape standIn;                               ///< If the shape is dynamic: the extents that the file suggests.
  std::shared_ptr<const TensorExtras> extras;  ///< May be null.

  ElemID at(std::span<const std::int64_t> index) const { return layout.at(shape, index); }
  /// The static shape to assume when none is given.
  Shape nominalShape() const;
};

enum class ObjectKind : std::uint8_t { Tensor, Feature, Kernel };

struct Object : View {
  ObjectKind kind = ObjectKind::Tensor;
  Origins origins;
};

struct Arg : View {
  std::optional<ArgOffsets> offsets;
};
struct Input : Arg {};
struct Output : Arg {};

/// One operand of an op: a child op (a Part), an object named directly (a Use), or neither if it is left out.
struct Operand {
  OpId part;
  ObjectId use;

  explicit operator bool() const { return part || use; }
  bool operator==(const Operand&) const = default;
};

/// A node of an expression tree.
struct Op {
  OpKind kind = OpKind::Load;
  Attributes attributes;
  std::vector<Operand> operands;
  std::vector<ObjectId> intermediates;  ///< Uses of objects that hold only quantisation (integer LSTMs).
  std::vector<ObjectId> blockScales;    ///< Uses of the blockwise scales of the objects it names. The editor sets them.
};

/// Computes a tree into objects.
struct Eval {
  OpId root;                                     ///< The Step.
  std::vector<ObjectId> results;                 ///< Defs.
  std::vector<BagId> updates;                    ///< Updates of the variables and resources that it touches.
  std::int32_t version = 1;                      ///< The operator's version in the file.
  std::int32_t debugIndex = -1;                  ///< Into the file's debug metadata.
  std::shared_ptr<const OperatorExtras> extras;  ///< May be null.
};

/// Moves values between objects of one shape and type, each side through its own layout. On `builtin` it is a Permute.
struct Copy {
  ObjectId from;  ///< A Use.
  ObjectId into;  ///< A Def.
};

/// Sets elements of one bag from those of another.
struct Shuffle {
  /// For each index of `extents`, element into.at(index) is set from element from.at(index).
  struct Move {
    Shape extents;
    Layout into;
    Layout from;

    bool operator==(const Move&) const = default;
  };

  BagId from;               ///< A Read.
  BagId into;               ///< An Update.
  std::vector<Move> moves;  ///< A later one overrides an earlier one. Elements that none sets keep their contents.
};

struct Instr {
  std::variant<Eval, Copy, Shuffle> body;
  Origins origins;
  std::optional<BackendId> backend;
  std::string fallbackReason;  ///< Why a preferred back end declined it.
  std::vector<PackedOperand> packed;
  bool plainKernel = false;  ///< Its back end runs the reference kernel in place of one of its own.
  InstrId group;             ///< If it is in a fused group: the last instruction of that. See FusedGroups.h.
};

/// A straight run of instructions. After lowering it is a phase, which the executor hands to one back end.
/// A phase on a device includes the Permutes to and from that device.
struct Block {
  std::optional<BackendId> backend;
};

/// "BHWC", "BCHW", "BC", "NHWC" or "NCHW" where one fits a feature or kernel; else "dense", "strided" or "generic".
std::string_view layoutName(const Object& object);

}  // namespace passlens
