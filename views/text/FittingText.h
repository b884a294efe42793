#pragma once

#include "engine/target/Fitting.h"

namespace passlens::views {

/// How near the target's outputs are to the original's, before and after. Empty if it gives none.
std::string fidelityText(const engine::Fitting& fitting);

}  // namespace passlens::views
