#include "passes/saving/SaveStage.h"

#include "core/formats/ModelFile.h"
#include "core/formats/Numbering.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/graph/GraphPasses.h"
#include "passes/saving/SavingPasses.h"

namespace passlens::passes {
namespace {

/// Returns the number of rewrites.
std::size_t rewrite(Model& model, const Pass& pass, const std::stop_token& stop) {
  Rewriter rewriter(model, std::string(pass.id()));
  const PipelineOptions options;
  PassContext context{rewriter, options, stop};
  applyPass(pass, context);
  model = rewriter.model();
  return rewriter.rewriteCount();
}

std::size_t operatorCount(const Model& model) {
  std::size_t count = 0;
  for (const Module& module : model.modules()) count += module.program().size();
  return count;
}

}  // namespace

PreparedStage preparedForSaving(const Model& model, FileFormat format, const std::stop_token& stop) {
  throwIfErrors(verify(model));
  Model prepared = model;
  // A rewrite can leave an operator whose result nothing reads, and LiteRT aborts on some of those.
  if (isRenumbered(model)) rewrite(prepared, removeDead(), stop);
  const std::size_t dead = operatorCount(model) - operatorCount(prepared);
  const std::size_t speltOut = format == FileFormat::Tflite ? rewrite(prepared, decomposeCircleOperators(), stop) : 0;
  rewrite(prepared, addMissingBiases(), stop);
  std::vector<std::string> notices;
  if (dead > 0) notices.push_back(fmt::format("left out {} that no output depends on", counted(dead, "operator")));
  if (speltOut > 0) {
    notices.push_back(fmt::format("{} that only .circle has {} written as ordinary operators",
                                  speltOut == 1 ? "an operator" : fmt::format("{} operators", speltOut),
                                  speltOut == 1 ? "was" : "were"));
  }
  return {prepared, notices};
}

std::vector<std::string> saveStage(const Model& model, const std::filesystem::path& path, const std::stop_token& stop) {
  const bool tflite = path.extension() == ".tflite";
  if (!tflite && path.extension() != ".circle") return saveModel(model, path, stop);
  PreparedStage prepared = preparedForSaving(model, tflite ? FileFormat::Tflite : FileFormat::Circle, stop);
  std::vector<std::string> notices = saveModel(prepared.model, path, stop);
  std::ranges::move(prepared.notices, std::back_inserter(notices));
  return notices;
}

}  // namespace passlens::passes
