#include "passes/quantize/Calibration.h"

#include <functional>
#include <utility>

#include "core/ir/Queries.h"
#include "passes/quantize/Backpropagation.h"

namespace passlens::passes::quantize {
namespace {

// Limits on memory, in floats: for the inputs kept of all layers, for their feedback, and for the runs in progress.
constexpr double kMostKeptInputs = 200e6;
constexpr double kMostFeedback = 200e6;
constexpr std::int64_t kMostRecordedFloats = 200'000'000;

constexpr std::int64_t kMostFeedbackColumns = 4608;
/// With so many inputs for each column, chance correlations cost about a quarter of a decibel.
constexpr std::int64_t kRowsPerColumn = 8;
constexpr std::int64_t kLeastRows = 1024;
/// So many samples are run beforehand, to see how large the outputs are.
constexpr std::size_t kEnergySamples = 8;

/// The layers of a model, and how much may be kept for each.
class LayerBudgets {
public:
  LayerBudgets(const Model& model, Detail detail) : detail_(detail) {
    double wanted = 0;
    for (const Module& module : model.modules()) {
      for (const InstrId instr : module.program()) {
        const std::optional<Operation> operation = matchOperation(module, instr);
        const std::optional<Layer> layer = operation ? layerOf(module, *operation) : std::nullopt;
        if (!layer) continue;
        layers_[{module.id(), instr}] = *layer;
        wanted += static_cast<double>(rowsFor(*layer) * layer->depth);
      }
    }
    share_ = std::min(1.0, kMostKeptInputs / std::max(wanted, 1.0));
    const auto feedbackFloats = [&] {
      double floats = 0;
      for (const auto& [instr, layer] : layers_) floats += 1.0 * layer.depth * std::min(layer.depth, feedbackColumns_);
      return floats;
    };
    while (feedbackColumns_ > 64 && feedbackFloats() > kMostFeedback) feedbackColumns_ = feedbackColumns_ * 3 / 4;
  }

  const Layer* find(const Location& instr) const { return layers_.contains(instr) ? &layers_.at(instr) : nullptr; }
  std::int64_t feedbackColumns() const { return detail_ == Detail::Rounding ? feedbackColumns_ : 0; }
  std::int64_t rowsFor(const Layer& layer) const {
    const std::int64_t columns = detail_ == Detail::Rounding ? std::min(layer.depth, kMostFeedbackColumns) : 0;
    return static_cast<std::int64_t>(share_ * std::max(kRowsPerColumn * columns, kLeastRows));
  }

private:
  Detail detail_;
  std::map<Location, Layer> layers_;
  double share_ = 1;
  std::int64_t feedbackColumns_ = kMostFeedbackColumns;
};

/// The statistics of one sample.
class SampleObserver final : public GradientVisitor {
public:
  SampleObserver(const Model& model, const LayerBudgets& budgets, Detail detail, std::size_t sample, std::size_t count)
      : sample(sample), model_(&model), budgets_(&budgets), detail_(detail), count_(count) {}

  void visitTensor(const Location& tensor, const Tensor& value, const Tensor& gradient) override {
    const Tensor seen = saturatedForReaders((*model_)[tensor.module], tensor.entity.as<Object>(), value);
    tensors.emplace_back(tensor, TensorStatistics::of(seen, gradient, sample, count_, detail_ == Detail::Channels));
  }

  void visitOperator(const Location& instr, const OpCall& call, const Tensor& ofResult,
                     const Gradients& ofOperands) override {
    const Layer* layer = budgets_->find(instr);
    if (!layer) return;
    const std::int64_t rows = budgets_->rowsFor(*layer) / static_cast<std::int64_t>(count_) + 1;
    layers.emplace_back(instr, LayerObservations::of(*layer, call, ofResult, ofOperands, count_, rows));
  }

  std::size_t sample;
  Tape tape;
  std::vector<std::pair<Location, TensorStatistics>> tensors;
  std::vector<std::pair<Location, LayerObservations>> layers;

private:
  const Model* model_;
  const LayerBudgets* budgets_;
  Detail detail_;
  std::size_t count_;
};

class Gatherer {
public:
  Gatherer(const PassContext& context, Detail detail)
      : context_(context),
        model_(context.model()),
        detail_(detail),
        threads_(context.options.lowering.device.threads),
        budgets_(model_, detail) {}

  Statistics gather() && {
    measureOutputs();
    context_.samples->observe(model_, tensorsToRecord(model_), std::bind_front(&Gatherer::record, this));
    backpropagateRecorded();
    for (const auto& [tensor, range] : earlierRanges_) widenRepeated(tensor, range);

    std::vector<std::function<void()>> tasks;
    tasks.reserve(observations_.size());
    for (auto& entry : observations_) {
      tasks.emplace_back([this, &entry, &into = statistics_.layers[entry.first]] {
        Calculator calculator(context_.stop);
        into = std::move(entry.second).finish(*budgets_.find(entry.first), budgets_.feedbackColumns(), calculator);
      });
    }
    for (auto& entry : statistics_.tensors) tasks.emplace_back([&entry] { entry.second.chooseGrids(); });
    inParallel(tasks.size(), threads_, [&](std::size_t task) { tasks[task](); });
    std::erase_if(statistics_.layers, [](const auto& entry) { return entry.second.variances.size() == 0; });
    return std::move(statistics_);
  }

private:
  ModuleId entryOf(std::size_t sample) const {
    const std::shared_ptr<const SampleInputs>& given = context_.options.samples;
    return given && sample < given->entries.size() ? given->entries[sample] : context_.options.entry;
  }

  void measureOutputs() {
    std::vector<Location> outputs;
    for (const Module& module : model_.modules()) {
      for (const OutputId output : module.outputs()) {
        const ObjectId object = wholeObjectOf(module, module[output].bag);
        if (object && module[object].type == ElementType::Float32) outputs.push_back({module.id(), object});
      }
    }
    struct Enough {};
    try {
      context_.samples->observe(model_, outputs,
                                [&](std::size_t sample, const Location& output, const TensorRef& value) {
                                  if (sample == kEnergySamples) throw Enough();
                                  if (output.module == entryOf(sample) && value.count() > 0)
                                    energies_.add(output, value.toTensor());
                                });
    } catch (const Enough&) {
      return;
    }
  }

  void record(std::size_t sample, const Location& tensor, const TensorRef& value) {
    if (recorded_.empty() || recorded_.back().sample != sample) {
      const std::int64_t runs = std::ssize(recorded_);
      if (runs >= threads_ || (runs > 0 && recordedFloats_ / runs * (runs + 1) > 2 * kMostRecordedFloats))
        backpropagateRecorded();
      recorded_.emplace_back(model_, budgets_, detail_, sample, context_.samples->count());
    }
    const auto [place, isFirst] = recorded_.back().tape.try_emplace(tensor);
    if (isFirst) {
      recordedFloats_ += value.count();
    } else if (value.type == ElementType::Float32) {
      earlierRanges_[tensor] = earlierRanges_[tensor].joinedWith(ordinaryRangeOf(place->second.as<float>()));
    }
    place->second = value.toTensor();
  }

  /// The results are added in the order of the samples, so that their sums do not depend on the threads.
  void backpropagateRecorded() {
    inParallel(recorded_.size(), threads_, [&](std::size_t index) {
      SampleObserver& run = recorded_[index];
      Calculator calculator(context_.stop);
      backpropagate(model_, entryOf(run.sample), std::move(run.tape), energies_, run.sample, calculator, run);
    });
    for (SampleObserver& run : recorded_) {
      for (const auto& [tensor, seen] : run.tensors) statistics_.tensors[tensor].add(seen);
      for (auto& [instr, seen] : run.layers) observations_[instr].add(std::move(seen));
    }
    recorded_.clear();
    recordedFloats_ = 0;
  }

  /// Its other shapes were not recorded, and have the same range.
  void widenRepeated(const Location& tensor, const Range& range) {
    const auto found = statistics_.tensors.find(tensor);
    if (found == statistics_.tensors.end()) return;
    found->second.range = found->second.range.joinedWith(range);
    found->second.repeats = true;
    const Module& module = model_[tensor.module];
    for (const EntityRef use : consumers(module, tensor.entity.as<Object>())) {
      const std::optional<Operation> reader = matchOperation(module, parent(module, use));
      if (reader && reader->kind == OpKind::Reshape) widenRepeated({tensor.module, reader->outputs[0]}, range);
    }
  }

  const PassContext& context_;
  const Model& model_;
  Detail detail_;
  int threads_;
  LayerBudgets budgets_;
  OutputEnergies energies_;
  std::vector<SampleObserver> recorded_;
  std::int64_t recordedFloats_ = 0;
  std::map<Location, Range> earlierRanges_;  ///< Of the values that a later call of a module has replaced on its tape.
  std::map<Location, LayerObservations> observations_;
  Statistics statistics_;
};

}  // namespace

const TensorStatistics* Statistics::ofTensor(ModuleId module, ObjectId tensor) const {
  const auto found = tensors.find({module, tensor});
  return found == tensors.end() ? nullptr : &found->second;
}

const LayerStatistics* Statistics::ofLayer(const Location& instr) const {
  const auto found = layers.find(instr);
  return found == layers.end() ? nullptr : &found->second;
}

Statistics gatherStatistics(const PassContext& context, Detail detail) { return Gatherer(context, detail).gather(); }

WeightSharers findWeightSharers(const Model& model) {
  std::map<std::uint64_t, std::vector<Location>> byContents;
  for (const Module& module : model.modules()) {
    for (const InstrId instr : module.program()) {
      const Operation operation = matchOperation(module, instr).value_or(Operation());
      const std::vector<std::size_t> slots = weightSlots(module, operation);
      if (!slots.empty())
        byContents[module[module[operation.inputs[slots[0]]].bag].data.hash()].push_back({module.id(), instr});
    }
  }
  WeightSharers sharers;
  for (const auto& [hash, readers] : byContents) {
    if (readers.size() < 2) continue;
    const auto all = std::make_shared<std::vector<Location>>(readers);
    for (const Location& reader : readers) sharers[reader] = all;
  }
  return sharers;
}

std::shared_ptr<const Calibration> calibrateStage(const PassContext& context) {
  return SampleMemo::recall<Calibration>(context, "calibration", [&] {
    return std::make_shared<Calibration>(gatherStatistics(context, Detail::Rounding), context.model());
  });
}

const Calibration* calibrationOf(const PassContext& context) {
  const auto* kept =
      context.samples ? std::any_cast<std::shared_ptr<const Calibration>>(&context.samples->measurements()) : nullptr;
  return kept ? kept->get() : nullptr;
}

}  // namespace passlens::passes::quantize
