#pragma once

#include <filesystem>

#include "engine/timeline/Moment.h"

namespace passlens::engine {

struct SavableStage {
  std::size_t stage = 0;
  std::string text;  ///< Why the later one cannot be saved, in plain words, and which this is.
};

/// For a moment that could not be saved in this file: the last stage before the lowering that can. Nothing if lowering
/// is not what stands in the way.
std::optional<SavableStage> lastSavableStage(const Timeline& timeline, const Moment& moment,
                                             const std::filesystem::path& file, const std::stop_token& stop = {});

}  // namespace passlens::engine
