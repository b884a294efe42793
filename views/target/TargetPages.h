// What the Target panel says.
#pragma once

#include "engine/target/TargetReport.h"
#include "views/panels/Page.h"

namespace passlens::views {

/// The verdict, each rejected operator with its reason, and the op resolver. `notes` are shown beside the report's own.
QString rejectionsPage(const engine::TargetReport& report, std::span<const std::string> notes, const Theme& theme);
/// Partitions, figures, and what fills the arena.
QString figuresPage(const engine::TargetReport& report, const Theme& theme);

}  // namespace passlens::views
