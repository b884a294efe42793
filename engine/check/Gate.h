// Checks many models, each in a process of its own, so that one that crashes, hangs or takes all memory harms no other.
#pragma once

#include <stop_token>

#include "engine/check/ModelCheck.h"

namespace passlens::engine::check {

struct ModelResult {
  ListedModel model;
  std::vector<Finding> findings;
  double seconds = 0;

  /// The worst of its findings'.
  Outcome outcome() const;
};

struct GateResult {
  std::vector<ModelResult> models;  ///< Those of the shard, by name.
  std::size_t found = 0;            ///< In all shards.
  std::vector<std::string> notices;
  double seconds = 0;

  std::size_t count(Outcome outcome) const;
  /// "3 passed, 1 failed".
  std::string summary() const;
};

struct GateOptions {
  std::filesystem::path program;             ///< PassLens itself.
  std::vector<std::filesystem::path> paths;  ///< Files and folders, in place of the models of the rules.
  Shard shard;
  int jobs = 0;  ///< 0 is one for each processor.
  Recording recording = Recording::None;
  bool allowsRunners = false;  ///< Whether the user has confirmed the runners that the rules name.
  std::string python;          ///< As Target::python.
  /// Called for one model at a time, from any thread.
  std::function<void(const ModelResult&, std::size_t done, std::size_t total)> onResult;
};

/// Throws InvalidInput if no model is found, and Cancelled.
GateResult runGate(const RulesFile& rules, const GateOptions& options, const std::stop_token& stop = {});

/// The other end: what `--batch check --alone NAME` does. It limits the memory of this process, checks the model, and
/// writes each finding to standard output as soon as it has it.
void checkAlone(const ListedModel& model, const RulesFile& file, const GateOptions& options, const InputFiles& files);

}  // namespace passlens::engine::check
