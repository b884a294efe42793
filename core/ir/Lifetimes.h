#pragma once

#include "core/ir/Module.h"

namespace passlens {

/// When a bag is needed, as positions in Module::program(). Both ends count, so a result never shares an operand's
/// place.
struct Lifetime {
  BagId bag;
  std::size_t first = 0;
  std::size_t last = 0;
  std::uint64_t bytes = 0;
};

/// Of the bags that belong in an arena: temporaries of known size that are in use and are neither input nor output.
/// They are in order of first use.
std::vector<Lifetime> arenaLifetimes(const Module& module);

/// The most bytes that are live at once, which no arena can be smaller than.
std::uint64_t peakLiveBytes(std::span<const Lifetime> lifetimes);

}  // namespace passlens
