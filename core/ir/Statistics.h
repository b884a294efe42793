#pragma once

#include <map>

#include "core/ir/Model.h"

namespace passlens {

struct ModelStatistics {
  std::size_t instrs = 0;
  std::int64_t macs = 0;  ///< At the nominal shapes, with each module counted once.
  std::uint64_t weightBytes = 0;
  std::uint64_t arenaBytes = 0;  ///< 0 until memory is planned.
  std::uint64_t peakBytes = 0;   ///< Of live temporaries of known size, summed over the modules.
};

ModelStatistics statisticsOf(const Model& model);

/// Multiply-accumulates of one instruction at the nominal shapes.
std::int64_t macsOf(const Module& module, InstrId instr);

/// How many instructions there are of each name.
std::map<std::string, std::size_t> operatorCounts(const Module& module);

/// The size of one back end's arena for a module: the end of its highest slot.
std::uint64_t arenaBytes(const Module& module, BackendId backend);
/// That of all its arenas together.
std::uint64_t arenaBytes(const Module& module);

}  // namespace passlens
