// The quantiser from start to end, for the window and batch mode alike.
#pragma once

#include "engine/quantize/Exceptions.h"
#include "engine/quantize/Search.h"
#include "engine/quantize/TargetTrial.h"

namespace passlens::engine::quantize {

/// All of the machine's, up to 8.
int usualThreads();

struct QuantizeRequest {
  Model model;
  DatasetRequest inputs;
  Goal goal;
  /// The result is tried on it. Without one it is for LiteRT, or as a .circle with float activations for onert.
  std::optional<Target> target;
  bool integersOnly = false;
  /// These replace what a recipe or another model says.
  std::optional<InterfaceType> inputType, outputType;
  std::vector<std::string> disabled;  ///< Of kRemedies.
  std::optional<Recipe> recipe;       ///< It is applied, and nothing is searched for.
  std::optional<Model> startFrom;     ///< Another quantised version of the model.
  bool tracesFrontier = false;        ///< It also is if the goal is missed.
  FileFormat format = FileFormat::Tflite;
  int threads = usualThreads();
};

struct QuantizeReport {
  std::shared_ptr<const Workshop> workshop;
  Candidate chosen;
  std::vector<std::string> shortfalls;  ///< Empty if the goal is met, and the model is fit to be saved.
  std::vector<Exception> exceptions;
  std::vector<Candidate> frontier;
  std::optional<TargetTrial> trial;
  std::optional<std::size_t> departures;  ///< The operators whose precision is not that of `startFrom`.
  std::vector<std::string> notes;
};

/// Throws InvalidInput, Unsupported and Cancelled.
QuantizeReport quantizeModel(const QuantizeRequest& request, const Progress& progress = {},
                             const std::stop_token& stop = {});

/// The candidate with one more rule. Throws InvalidInput, with the reason, if that would change nothing.
Candidate withRule(const Workshop& workshop, const Candidate& candidate, const Rule& rule,
                   const std::stop_token& stop = {});

/// A number up to 1 is a share of the source's size. A larger one is bytes, and may end in kB, MB or GB. Throws
/// InvalidInput.
std::uint64_t parseSize(std::string_view text, std::uint64_t sourceBytes);

}  // namespace passlens::engine::quantize
