#pragma once

#include <cstdint>

namespace passlens::runtime {

enum class PlannerKind : std::uint8_t {
  Bump,      ///< Each bag goes after the last. Nothing is reused.
  FirstFit,  ///< In order of first use, each bag takes the lowest gap between the live ones.
  Wic,       ///< Weighted interval colouring: the same, from the largest bag down.
};

}  // namespace passlens::runtime
