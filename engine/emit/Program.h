// A model as C++ that runs with no interpreter, as enco's CppCode is.
#pragma once

#include <map>
#include <set>

#include "core/ir/Verifier.h"
#include "passes/PipelineOptions.h"

namespace passlens::engine::emitter {

/// The model's functions, apart from the files that they go into.
struct Program {
  /// An input or an output.
  struct Port {
    Arg arg;
    std::int64_t offset = 0;  ///< In the arena.
  };
  /// Lines of `body`, counted from 0.
  struct Lines {
    std::size_t first = 0, count = 0;
  };

  Model lowered;
  ModuleId entry;
  std::vector<Diagnostic> refusals;  ///< Reasons, which name no entity. With any, all that follows is empty.

  std::vector<Port> inputs, outputs;
  std::int64_t arenaBytes = 0;
  std::int64_t stateBytes = 0;  ///< That part of the arena which lasts from one run to the next.
  std::size_t instrsInStrips = 0;
  std::set<std::string> headers;  ///< Of runtime/loops, without those that they include.
  std::string definitions;        ///< The parameters and tables of the calls.
  std::string body;               ///< reset() and run().
  std::map<InstrId, Lines> lines;
};

/// Lowers the stage for the reference back end, and writes its entry. Throws InvalidInput for a model with errors, and
/// Cancelled.
Program writeProgram(const Model& stage, passes::PipelineOptions options, const std::stop_token& stop = {});

/// Of its memory, in a sentence or two.
std::string summaryOf(const Program& program);

/// Throws Unsupported, with a line for each kind of refusal, if there are any.
void throwIfRefused(const Program& program);

}  // namespace passlens::engine::emitter
