// Where `extract` and `reduce` write, and what they say of it.
#pragma once

#include "app/commands/Options.h"
#include "app/commands/Results.h"
#include "engine/extract/Destination.h"

namespace passlens::app {

struct OutputOptions {
  std::string model;
  std::string data;
  bool force = false;
};

void addOutputOptions(CLI::App& command, OutputOptions& output);

/// Throws InvalidInput if nothing may be saved there.
engine::Destination destinationOf(const OutputOptions& output, const ModelOptions& source);

void reportExcerpt(const engine::Excerpt& excerpt, const Model& source, const engine::Destination& destination,
                   std::span<const std::string> notices, Report& report);

}  // namespace passlens::app
