#include "passes/graph/NarrowWeights.h"

#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"

namespace passlens::passes {
namespace {

/// About what another tensor and operator take in a file, and what each scale does with its zero point.
constexpr std::uint64_t kDequantizeBytes = 128;
constexpr std::uint64_t kScaleBytes = 12;

}  // namespace

void NarrowingPass::callback(const Site<Bag>& site) const {
  const Module& module = site.module;
  const std::vector<ObjectId> views = dependent_objects(module, site.id);
  if (!hasReaders(module, site.id)) return;
  if (views.size() != 1 || !isPlainConstant(module, views[0]))
    return site.decline("it is sparse, a model output, or more than one plain tensor");
  const ObjectId object = views[0];
  const Tensor weights = floatConstant(module, object).value();
  const std::optional<TensorSpec> spec = narrowSpec(site, object, weights);
  if (!spec) return;
  const PassArguments& arguments = site.context.arguments;
  if (weights.count() < arguments.integer("min_elements"))
    return site.decline("it has fewer elements than min_elements");
  const std::string_view excepted = arguments.text("except");
  if (!excepted.empty() && module[object].name.find(excepted) != std::string::npos)
    return site.decline("its name has " + quote(excepted) + " in it");
  const std::uint64_t bytes = *byteSize(spec->type, spec->count()) + kDequantizeBytes +
                              (spec->quantization ? kScaleBytes * spec->quantization->scales.size() : 0);
  if (bytes >= weights.data.size()) return site.decline("it is so small that the model would grow");
  for (const EntityRef reader : consumers(module, object)) {
    if (const InstrId instr = parent(module, reader); instr && !isPure(module, instr))
      return site.decline("a custom or stateful operator reads it, and may need a constant");
  }

  Change change =
      site.begin(fmt::format("as {} it takes {} less", nameOf(spec->type), sizeText(weights.data.size() - bytes)));
  const Object& old = module[object];
  substitute(change, object,
             change.addConstant(fromRealValues(*spec, realValues(weights)),
                                fmt::format("{}/{}", old.name, nameOf(spec->type)), old.kind, old.origins));
  change.commit();
}

}  // namespace passlens::passes
