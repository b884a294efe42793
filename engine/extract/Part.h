// What else some instructions need in order to run by themselves, and where they meet the rest of the model.
#pragma once

#include "core/ir/Queries.h"
#include "core/ir/ResourceUse.h"
#include "engine/extract/Selection.h"

namespace passlens::engine {

struct Part {
  ModuleId module;
  std::vector<InstrId> instrs;  ///< In program order.
  std::vector<BagId> inputs;
  std::vector<BagId> outputs;
  std::vector<BagId> folded;  ///< Computed from constants in the model, and constants in the part.
  bool isWhole = false;       ///< All of the first module, whose interface then stays as it is.

  auto operator<=>(const Part&) const = default;
};

/// What becomes of a tensor that the model computes from constants, such as float16 weights behind a Dequantize.
enum class DerivedConstants : std::uint8_t { Compute, Fold };

/// Completes selections of one module of a sound model.
class PartFinder {
public:
  PartFinder(const Model& model, ModuleId module);

  /// Adds the instructions that compute constants, those that make handles, and those that set the state that the
  /// selection reads. Every other operand becomes an input.
  /// Throws Unsupported if the part would need an input that no file can hold.
  Part partOf(const Selection& selection, DerivedConstants constants = DerivedConstants::Compute) const;

private:
  using InstrSet = std::set<InstrId>;

  bool canCross(BagId bag) const;
  std::vector<InstrId> writersOf(BagId bag) const;
  std::vector<InstrId> prerequisitesOf(InstrId instr, const Selection& selection, DerivedConstants constants) const;
  void findInputs(const InstrSet& kept, Part& part) const;
  void findOutputs(std::span<const InstrId> selected, const InstrSet& kept, Part& part) const;

  Module module_;
  ProgramOrder order_;
  std::size_t instrCount_ = 0;
  std::vector<bool> isFixed_;  ///< By bag: constant, or computed from constants alone.
  std::map<InstrId, ResourceUse> resources_;
};

}  // namespace passlens::engine
