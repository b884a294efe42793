// What a model asks of a runtime, as far as its operators tell without asking one.
#pragma once

#include <map>

#include "core/formats/RuntimeVersions.h"
#include "core/ir/Model.h"

namespace passlens::engine {

struct OperatorVersion {
  OpKind kind = OpKind::Unknown;
  int version = 1;
  std::size_t count = 0;
  Release release;  ///< The first TensorFlow Lite that has it; 0.0.0 if none does.
};

struct FlexNeed {
  std::vector<std::string> operators;  ///< Printable, and each once.
  std::string cure;
};

struct RuntimeNeeds {
  std::vector<OperatorVersion> versions;  ///< Of the built-in operators. Those of the latest release come first.
  std::optional<Release> statedRuntime;   ///< The file's `min_runtime_version`.
  std::vector<Location> hybrids;          ///< Operators that multiply floats by integer weights.
  /// Each is connected float operators, in program order, that take a Dequantize's result and feed a Quantize.
  std::vector<std::vector<Location>> floatIslands;
  std::vector<FlexNeed> flex;

  /// The oldest TensorFlow Lite that has all those versions. Nothing if none of the operators is TensorFlow Lite's.
  std::optional<Release> leastRuntime() const;
  /// "2.3.0, for FullyConnected v9", and what the file states if that differs. Empty if there is none.
  std::string leastRuntimeText() const;
};

/// The model must be sound. The versions are those of the opened file: passes leave it to saving to raise them.
RuntimeNeeds runtimeNeedsOf(const Model& model);

}  // namespace passlens::engine
