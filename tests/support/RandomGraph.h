#pragma once

#include <cstdint>
#include <string>

namespace passlens::test {

/// The text of a sound float32 model, rich in what passes look for: chains of layout operators, per-channel arithmetic
/// after convolutions, shared constants, repeated and dead work, unequal extents, and several outputs, some repeated.
std::string randomGraph(std::uint64_t seed, int operators = 24);

}  // namespace passlens::test
