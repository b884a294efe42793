#include "engine/inspect/Activations.h"

#include <algorithm>
#include <cmath>

#include "core/ir/Queries.h"
#include "core/tensor/TensorValues.h"
#include "runtime/BackendRegistry.h"

namespace passlens::engine {
namespace {

double spanOf(const std::vector<double>& values) {
  if (values.empty()) return 0;
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) return INFINITY;
  const auto [least, greatest] = std::ranges::minmax(values);
  return greatest - least;
}

double errorOf(const std::vector<double>& found, const std::vector<double>& expected) {
  double distance = 0;
  double magnitude = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (std::isfinite(expected[i])) magnitude = std::max(magnitude, std::abs(expected[i]));
    if (found[i] == expected[i] || (std::isnan(found[i]) && std::isnan(expected[i]))) continue;
    if (!std::isfinite(found[i] - expected[i])) return INFINITY;
    distance = std::max(distance, std::abs(found[i] - expected[i]));
  }
  return magnitude > 0 ? distance / magnitude : distance;
}

void record(std::map<Location, double>& amounts, const Module& module, ObjectId object, double amount) {
  const auto raise = [&](EntityRef entity) {
    double& known = amounts[{module.id(), entity}];
    known = std::max(known, amount);
  };
  const BagId bag = module[object].bag;
  raise(object);
  raise(bag);
  const InstrId maker = producer(module, object);
  for (const InstrId writer : maker ? std::vector{maker} : updaters(module, bag)) raise(writer);
  for (const InputId input : inputsOn(module, bag)) raise(input);
  for (const OutputId output : outputsOn(module, bag)) raise(output);
}

}  // namespace

std::vector<std::vector<Location>> activationBatches(const Module& module) {
  constexpr std::uint64_t kMostBytes = std::uint64_t{256} << 20;
  std::vector<std::vector<Location>> batches;
  std::uint64_t bytes = 0;
  for (const ObjectId id : module.all<Object>()) {
    const Object& object = module[id];
    if (!isNumeric(object.type) || !module.find(object.bag) || !module[object.bag].data.empty()) continue;
    const std::uint64_t size = byteSize(object.type, elementCount(object.nominalShape())).value_or(0);
    if (batches.empty() || bytes + size > kMostBytes) {
      batches.emplace_back();
      bytes = 0;
    }
    batches.back().push_back({module.id(), id});
    bytes += size;
  }
  return batches;
}

std::map<Location, double> measureActivations(const Model& stage, ModuleId module, const Model* baseline,
                                              const RunRecord& run, const std::stop_token& stop) {
  RunOptions options = run.optionsToWatch();
  RunOptions plain = options;
  plain.backend = runtime::referenceBackend();
  plain.lowering = {};
  // The two stages take turns, so the baseline has a session of its own and leaves the stage's in the cache.
  std::optional<Session> baselineSession;
  if (baseline) baselineSession.emplace(*baseline, plain, SessionSettings{.runsOnce = plain.repeat <= 1});

  std::map<Location, double> amounts;
  for (const std::vector<Location>& batch : activationBatches(stage[module])) {
    options.watch = plain.watch = batch;
    const std::map<Location, Tensor> found = run.sessions->run(stage, run.inputs, options, stop).watched;
    if (!baseline) {
      for (const auto& [where, value] : found)
        record(amounts, stage[module], where.entity.as<Object>(), spanOf(realValues(value)));
      continue;
    }
    std::erase_if(plain.watch, [&](const Location& where) { return !baseline->contains(where); });
    for (const auto& [where, expected] : baselineSession->measure(run.inputs, plain, stop).watched) {
      const auto value = found.find(where);
      if (value == found.end() || value->second.shape != expected.shape) continue;
      record(amounts, stage[module], where.entity.as<Object>(),
             errorOf(realValues(value->second), realValues(expected)));
    }
  }
  return amounts;
}

}  // namespace passlens::engine
