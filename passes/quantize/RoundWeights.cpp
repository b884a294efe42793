// The three passes that store weights in the precision of their reader. Each leaves a Dequantize between the two, so
// the model stays a float one until `quantize-operators`.
#include "core/diff/OperatorGraph.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "passes/Walks.h"
#include "passes/graph/Builder.h"
#include "passes/quantize/WeightUse.h"

namespace passlens::passes::quantize {
namespace {

constexpr auto kTableParameters = std::to_array<PassParameter>(
    {{"compensate", PassParameter::Type::Flag, "true", "Let each column take up the errors of the others."}});

enum class Takes : std::uint8_t { Tables, CalibratedLayers, TheRest };

struct RoundingJob {
  Site<Instr> site;
  std::size_t slot;
  WeightUse use;
  const RoundedWeights* rounded = nullptr;
};

Fingerprint fingerprintOf(const WeightUse& use, bool feedsBack) {
  const WeightsInUse& weights = use.weights;
  Fingerprint print = weights.values.data.hash();
  for (const Fingerprint part : std::initializer_list<Fingerprint>{
           reinterpret_cast<std::uintptr_t>(weights.statistics),
           passlens::fingerprintOf(shapeText(weights.values.shape)),
           static_cast<Fingerprint>(weights.layer.channelAxis()), static_cast<Fingerprint>(use.format.type),
           use.format.hasOneScale, feedsBack && weights.statistics}) {
    print = combined(print, part);
  }
  return print;
}

RoundedWeights asFloat16(const Tensor& values) {
  const std::vector<Eigen::half> halves(values.as<float>().begin(), values.as<float>().end());
  return {makeTensor(ElementType::Float16, values.shape, halves)};
}

void storeRounded(const RoundingJob& job, bool feedsBack) {
  const Module& module = job.site.module;
  Operation reader = matchOperation(module, job.site.id).value();
  const Object old = module[reader.inputs[job.slot]];
  Tensor values = job.rounded->values;
  Change change =
      job.site.begin(fmt::format("as {} it has {} weights{}", nameOf(assignedPrecision(reader)), nameOf(values.type),
                                 feedsBack ? ", and each column takes up the errors of the others" : ""));
  if (job.rounded->blockScales) {
    const ObjectId scales = change.addConstant(*job.rounded->blockScales, old.name + "/scales", ObjectKind::Tensor);
    values.quantization = std::make_shared<Quantization>(Quantization{.blocks = {{scales, {}, kBlockSize}}});
  }
  Operation expand = operationOf(OpKind::Dequantize, {change.addConstant(values, old.name, old.kind, old.origins)});
  expand.outputs = {change.addTemporary({ElementType::Float32, old.shape}, old.name + "/f32", old.origins)};
  change.insertBefore(job.site.id, change.addEval(expand));
  reader.inputs[job.slot] = expand.outputs[0];
  rewire(change, job.site.id, reader);
  change.commit();
}

class RoundingPass : public Pass {
public:
  RoundingPass(const PassInfo& info, Takes takes) : Pass(info), takes_(takes) {}

  void run(PassContext& context) const final {
    const Calibration* calibration = calibrationOf(context);
    const bool feedsBack = takes_ == Takes::Tables ? context.arguments.flag("compensate") : takes_ != Takes::TheRest;
    std::vector<RoundingJob> jobs;
    forEachInstr(context, [&](const Site<Instr>& site) { addJobs(site, calibration, jobs); });

    const decltype(calibration->roundedWeights) own;
    inParallel(jobs.size(), context.options.lowering.device.threads, [&](std::size_t index) {
      const WeightUse& use = jobs[index].use;
      jobs[index].rounded = &(calibration ? calibration->roundedWeights : own).get(fingerprintOf(use, feedsBack), [&] {
        Calculator calculator(context.stop);
        return use.format.type == ElementType::Float16 ? asFloat16(use.weights.values)
                                                       : roundWeights(use.weights, use.format, feedsBack, calculator);
      });
      if (calibration)
        calibration->sourcesOfRounded.get(jobs[index].rounded->values.data.data(), [&] { return use.weights.values; });
    });
    for (const RoundingJob& job : jobs) storeRounded(job, feedsBack && job.use.weights.statistics);
  }

private:
  void addJobs(const Site<Instr>& site, const Calibration* calibration, std::vector<RoundingJob>& jobs) const {
    const Operation reader = matchOperation(site.module, site.id).value_or(Operation());
    const Precision precision = assignedPrecision(reader);
    const std::optional<Layer> layer = layerOf(site.module, reader);
    const bool isTable = layer && layer->kind == Layer::Kind::Table;
    // The other constants of an integer operator get their scales together with its activations.
    if (precision == Precision::Float32 || isTable != (takes_ == Takes::Tables) || (isStatic(precision) && !layer))
      return;
    if (takes_ == Takes::CalibratedLayers && (!layer || precision == Precision::Float16)) return;
    for (const std::size_t slot : weightSlots(site.module, reader)) {
      WeightUse use = weightUseOf(calibration, site.module, site.id, slot, precision, hasOneScale(reader));
      if (takes_ == Takes::CalibratedLayers && !use.weights.statistics) {
        site.decline(kNotCalibrated);
      } else if (const auto obstacle = obstacleToStoring(use.weights.values, use.format.type)) {
        site.decline(*obstacle);
      } else if (use.format.type == ElementType::Int4 && (!layer || layer->depth % kBlockSize != 0)) {
        site.decline("its rows are not whole blocks");
      } else {
        jobs.push_back({site, slot, std::move(use)});
      }
    }
  }

  Takes takes_;
};

}  // namespace
}  // namespace passlens::passes::quantize

namespace passlens::passes {

const Pass& quantizeTables() {
  static const quantize::RoundingPass kPass({"quantize-tables", "Stores embedding tables in their assigned precision.",
                                             Exactness::Lossy, quantize::kTableParameters},
                                            quantize::Takes::Tables);
  return kPass;
}

const Pass& compensateRounding() {
  static const quantize::RoundingPass kPass(
      {"compensate-rounding", "Rounds a layer's weights so that their errors cancel on its real inputs, as GPTQ does.",
       Exactness::Lossy},
      quantize::Takes::CalibratedLayers);
  return kPass;
}

const Pass& roundWeights() {
  static const quantize::RoundingPass kPass(
      {"round-weights", "Rounds the remaining weights to the nearest values of their assigned precision.",
       Exactness::Lossy},
      quantize::Takes::TheRest);
  return kPass;
}

}  // namespace passlens::passes
