#pragma once

#include <mutex>

#include "engine/inputs/InputSource.h"
#include "passes/Samples.h"

namespace passlens::engine {

/// The tensors that some sources give. They are loaded once, by the first thread that asks for them.
class LazyInputs : public std::enable_shared_from_this<LazyInputs> {
public:
  LazyInputs(Model model, ModuleId entry, std::vector<InputSource> sources);

  /// Whether the sources are the same, and none of their files has changed since.
  bool areFor(ModuleId entry, std::span<const InputSource> sources) const;
  ModuleId entry() const { return entry_; }
  /// False if all are random.
  bool areGiven() const;

  /// Throws as loadInput() does.
  const std::vector<Tensor>& tensors() const;
  /// These inputs as the one sample of a pipeline.
  std::shared_ptr<const passes::SampleInputs> asSamples() const;

private:
  /// When each source's file was last written, and its size.
  using FileStates = std::vector<std::pair<std::filesystem::file_time_type, std::uintmax_t>>;
  FileStates fileStatesNow() const;

  Model model_;
  ModuleId entry_;
  std::vector<InputSource> sources_;
  FileStates fileStates_;
  mutable std::mutex mutex_;
  mutable std::optional<std::vector<Tensor>> tensors_;
};

}  // namespace passlens::engine
