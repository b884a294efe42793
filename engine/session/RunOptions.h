#pragma once

#include "core/ir/Model.h"
#include "passes/PipelineOptions.h"
#include "runtime/BackendRegistry.h"

namespace passlens::engine {

struct RunOptions {
  BackendId backend = runtime::defaultBackend();
  ModuleId entry{0};
  int threads = 1;
  int repeat = 1;
  bool keepState = false;  ///< Carry variables from one repeat to the next.
  bool carry = false;  ///< An output is state too, if an input has its name. That input counts only on a fresh state.
  bool skipUnsupported = false;      ///< Run all that does not depend on an unsupported operator.
  bool profile = false;              ///< Time each instruction of the last repeat.
  std::vector<Location> watch;       ///< Objects, or whole bags, whose values are wanted.
  passes::LoweringOptions lowering;  ///< For a stage that is not lowered yet. `threads` overrides its device's.
};

/// The preferred back end, and those that an override or the measuring scheduler may choose.
std::vector<BackendId> backendsAskedFor(const RunOptions& options);
/// Whether float16 is on, and a back end is asked for that heeds it.
bool asksForFloat16(const RunOptions& options);

/// The options under which a pipeline prepares a model for these inputs.
passes::PipelineOptions pipelineOptionsFor(const RunOptions& options, std::span<const Tensor> inputs);

}  // namespace passlens::engine
