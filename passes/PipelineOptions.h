#pragma once

#include <map>

#include "core/ir/Id.h"
#include "core/ir/Lowering.h"
#include "core/ir/Shape.h"

namespace passlens::passes {

/// What lowering aims at.
struct PipelineOptions {
  BackendKind backend = BackendKind::Cpu;
  ModuleId entry{0};
  /// For the entry module, by position in its input list. An input that is not named keeps its nominal shape.
  std::map<std::size_t, Shape> inputShapes;

  bool operator==(const PipelineOptions&) const = default;
};

}  // namespace passlens::passes
