#include "passes/saving/SaveStage.h"

#include "core/formats/ModelFile.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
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

}  // namespace

std::vector<std::string> saveStage(const Model& model, const std::filesystem::path& path, const std::stop_token& stop) {
  const bool tflite = path.extension() == ".tflite";
  if (!tflite && path.extension() != ".circle") return saveModel(model, path, stop);
  throwIfErrors(verify(model));
  Model prepared = model;
  const std::size_t speltOut = tflite ? rewrite(prepared, decomposeCircleOperators(), stop) : 0;
  rewrite(prepared, addMissingBiases(), stop);
  std::vector<std::string> notices = saveModel(prepared, path, stop);
  if (speltOut > 0) {
    notices.push_back(fmt::format("{} that only .circle has {} written as ordinary operators",
                                  speltOut == 1 ? "an operator" : fmt::format("{} operators", speltOut),
                                  speltOut == 1 ? "was" : "were"));
  }
  return notices;
}

}  // namespace passlens::passes
