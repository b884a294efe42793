#include "app/batch/Common.h"
#include "core/ir/Naming.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "views/inputs/InputSource.h"

namespace passlens::app {

namespace fs = std::filesystem;

std::vector<views::InputSource> inputSourcesOf(const Arguments& arguments, const Model& model,
                                               const passes::PipelineOptions& options) {
  const Module& entry = model[options.entry];
  const views::Resizing resizing = arguments.resize == "crop"        ? views::Resizing::Crop
                                   : arguments.resize == "letterbox" ? views::Resizing::Letterbox
                                                                     : views::Resizing::Stretch;
  std::vector<views::InputSource> sources(entry.inputs().size(), {.resizing = resizing, .seed = arguments.seed});
  require(arguments.inputDir.empty() || fs::is_directory(arguments.inputDir), "there is no folder {}",
          printable(arguments.inputDir));
  for (std::size_t i = 0; !arguments.inputDir.empty() && i < sources.size(); ++i) {
    if (const fs::path file = fs::path(arguments.inputDir) / fmt::format("input_{}.npy", i); exists(file))
      sources[i].file = file;
  }
  for (const std::string& assignment : arguments.inputs) {
    const std::set<std::size_t> filled = views::inputsFilledBy(model, options.entry, assignment);
    for (const std::size_t position : filled) sources[position].file = assignment;
    if (!filled.empty()) continue;
    const auto [position, file] = resolveInput(model, options.entry, assignment);
    require(!file.empty(), "{} names no file", quote(assignment));
    sources[position].file = file;
  }
  for (const std::string& assignment : arguments.fills) {
    const auto [position, number] = resolveInput(model, options.entry, assignment);
    sources[position].fill = wholeNumber<double>(number);
    require(sources[position].fill.has_value(), "--fill takes a number, which {} is not", quote(number));
  }
  for (const auto& [position, shape] : options.inputShapes) sources[position].shape = shape;

  for (views::InputSource& source : sources) {
    if (!arguments.mean.empty() || !arguments.deviation.empty()) {
      source.normalisation = {arguments.mean.empty() ? std::vector{0.F} : arguments.mean,
                              arguments.deviation.empty() ? std::vector{1.F} : arguments.deviation};
    }
  }
  return sources;
}

namespace {

std::vector<Tensor> loadInputs(const Arguments& arguments, const Model& model, const passes::PipelineOptions& options) {
  const Module& entry = model[options.entry];
  std::vector<Tensor> inputs;
  for (const views::InputSource& source : inputSourcesOf(arguments, model, options)) {
    const bool othersAreGiven = !arguments.inputDir.empty() || !arguments.inputs.empty() || !arguments.fills.empty();
    if (source.file.empty() && !source.fill && othersAreGiven)
      notice(describe(entry, entry.inputs()[inputs.size()]) + " is not given, so it is random");
    inputs.push_back(views::loadInput(model, options.entry, inputs.size(), source));
  }
  return inputs;
}

}  // namespace

PreparedRun prepareRun(const Arguments& arguments, const Model& model) {
  const passes::PipelineOptions wanted = pipelineOptionsOf(arguments, model);
  if (wanted.entry.value >= model.modules().size())
    unsupported("the model has no subgraph, so there is nothing to run");
  PreparedRun prepared;
  try {
    prepared.inputs = loadInputs(arguments, model, wanted);
  } catch (const Error&) {
    throwIfErrors(verify(model));  // A fault of the model is the likelier cause.
    throw;
  }
  prepared.run = {.backend = wanted.backend,
                  .entry = wanted.entry,
                  .threads = arguments.device.threads,
                  .repeat = arguments.repeat,
                  .keepState = arguments.keepState,
                  .lowering = wanted.lowering};
  prepared.pipeline = passes::pipelineOptionsFor(prepared.run, prepared.inputs);
  return prepared;
}

}  // namespace passlens::app
