#include "passes/compare/Comparison.h"

#include <algorithm>
#include <cmath>

#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/ir/TensorValues.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/compare/Causes.h"
#include "passes/compare/Dump.h"
#include "passes/compare/Pairing.h"

namespace passlens::passes::compare {
namespace {

namespace fs = std::filesystem;

/// Gives the tested side's value of a tensor of its flow, for which the reference has this shape.
using TestedValues = std::function<std::optional<Tensor>(int tensor, const Shape& shape)>;

/// Shares a flow's instructions out among its paired tensors: each goes to the first that needs it.
class Regions {
public:
  Regions(const Runner& runner, std::vector<bool> paired)
      : module_(runner.side().entry()), flow_(runner.flow()), taken_(std::move(paired)) {}

  /// Also gives the tensor whose operator does most of the work.
  std::pair<TensorSite, int> siteOf(int tensor) {
    const FlowTensor& own = flow_[tensor];
    const EntityRef named = own.instr ? EntityRef(own.object) : EntityRef(module_.inputs()[tensor]);
    TensorSite site{own.object, displayName(module_, named), own.spec};
    std::vector<int> members = claim(tensor);
    if (members.empty()) return {site, tensor};

    for (const int member : members) {
      if (site.instrs.empty() || site.instrs.back() != flow_[member].instr) site.instrs.push_back(flow_[member].instr);
    }
    const int work = std::ranges::max(members, {}, [&](int member) {
      const FlowTensor& each = flow_[member];
      return std::tuple(members.size() > 1 ? macsOf(module_, each.instr) : 0, each.stem == member, !each.carried,
                        member);
    });
    site.instr = flow_[work].instr;
    const Origins& origins = module_[site.instr].origins;
    site.index = origins.empty() ? static_cast<std::int32_t>(site.instr.value) : origins.front();
    site.operatorName = instrName(module_, site.instr);
    return {site, work};
  }

private:
  std::vector<int> claim(int tensor) {
    std::vector<int> members;
    if (flow_[tensor].instr) members.push_back(tensor);
    for (std::size_t next = 0; next < members.size(); ++next) {
      for (const int operand : flow_[members[next]].operands) {
        if (!taken_[operand] && flow_[operand].instr) members.push_back(operand);
        taken_[operand] = true;
      }
    }
    std::ranges::sort(members);
    return members;
  }

  const Module& module_;
  const Flow& flow_;
  std::vector<bool> taken_;
};

std::optional<std::int64_t> topClass(const Tensor& scores) {
  const bool isList = scores.rank() > 0 && scores.count() > 1 && scores.shape.back() == scores.count();
  if (!isList || !holdsNumbers(scores) || !(isFloat(scores.type) || scores.isQuantized())) return std::nullopt;
  const std::vector<double> values = realValues(scores);
  return std::ranges::max_element(values) - values.begin();
}

void noteFit(std::span<const double> ideal, std::int64_t first, Evidence& evidence) {
  const Range held = representableRange(*evidence.grid);
  const double step = evidence.grid->scale();
  if (evidence.ideal.low < held.low - step || evidence.ideal.high > held.high + step) {
    for (const double value : ideal) {
      const double beyond = std::max(held.low - value, value - held.high);
      if (!(beyond > step)) continue;
      ++evidence.clipped;
      evidence.clippedEnergy += beyond * beyond;
    }
  }
  std::vector<float>& peaks = evidence.channelPeaks;
  if (peaks.empty()) return;
  for (std::size_t i = 0, channel = first % peaks.size(); i < ideal.size(); ++i) {
    peaks[channel] = std::max(peaks[channel], static_cast<float>(std::abs(ideal[i])));
    if (++channel == peaks.size()) channel = 0;
  }
}

/// Runs the reference twice for each input set: as it is, and with each paired tensor replaced by the tested side's.
class Measurer {
public:
  /// `mates` gives the tested side's tensor for each of the reference's. `tested` is null for a dump.
  Measurer(Runner& reference, const Runner* tested, std::size_t referenceSide, const std::vector<int>& mates)
      : reference_(reference), tested_(tested), follower_(reference.twinOnHost()), rows_(mates.size(), -1) {
    const Flow& testedFlow = (tested ? *tested : reference).flow();
    wanted_ = {std::vector<bool>(mates.size()), std::vector<bool>(testedFlow.size())};
    for (int tensor = 0; tensor < std::ssize(mates); ++tensor) {
      if (mates[tensor] < 0) continue;
      wanted_[0][tensor] = wanted_[1][mates[tensor]] = true;
      rows_[tensor] = static_cast<int>(evidence_.size());
      evidence_.push_back({tensor, mates[tensor], testedFlow.gridOf(mates[tensor])});
    }
    result_.reference = referenceSide;
    result_.activations[referenceSide] = reference.flow().size();
    result_.activations[1 - referenceSide] = testedFlow.size();
    describePairs();
  }

  Comparison& result() { return result_; }
  const std::vector<bool>& wantedOfTested() const { return wanted_[1]; }

  /// Gives the bins a good start.
  void expectRanges(std::span<const Glimpse> reference, std::span<const Glimpse> tested) {
    for (std::size_t row = 0; row < evidence_.size(); ++row) {
      Range range = reference[evidence_[row].reference].range;
      if (!tested.empty()) range.add(tested[evidence_[row].tested].range);
      result_.tensors[row].histogram = {range, evidence_[row].grid};
    }
  }

  /// Gives the reference's outputs.
  std::vector<Tensor> measure(const std::vector<Tensor>& inputs, const TestedValues& testedValues,
                              const std::stop_token& stop) {
    RunStream plain(reference_, inputs, wanted_[0], stop);
    const auto follow = [&](int tensor, const Tensor& ideal) -> std::optional<Tensor> {
      if (rows_[tensor] < 0) return std::nullopt;
      const std::optional<Tensor> expected = plain.take(tensor);
      const std::optional<Tensor> found = testedValues(evidence_[rows_[tensor]].tested, ideal.shape);
      if (!expected || !found || !add(rows_[tensor], *expected, ideal, *found)) return std::nullopt;
      return Tensor{ideal, converted(*found, ideal).data};
    };

    std::vector<Tensor> followed = inputs;
    for (int input = 0; input < std::ssize(inputs); ++input)
      followed[input] = follow(input, inputs[input]).value_or(inputs[input]);
    const auto replace = [&](int tensor, const Tensor& ideal, std::span<std::byte> memory) {
      if (tensor < std::ssize(inputs)) return;
      if (const std::optional<Tensor> found = follow(tensor, ideal))
        std::copy_n(found->data.data(), std::min(found->data.size(), memory.size()), memory.data());
    };
    follower_.run(followed, replace, stop);
    ++result_.inputSets;
    return plain.finish();
  }

  /// `position` is the output's in A.
  void addOutput(const Module& a, std::size_t position, const Tensor& expected, const Tensor& found,
                 const std::string& inputName) {
    const auto [place, isNew] = outputs_.try_emplace(position);
    auto& [output, lowestSqnr] = place->second;
    if (isNew) output = {position, displayName(a, a.outputs()[position])};
    for (const Tensor* side : {&expected, &found}) {
      if (side->isQuantized() && side->scale() > 0) output.step = side->scale();
    }
    ErrorMeasure alone;
    alone.add(expected, found);
    if (isNew || alone.sqnr() < lowestSqnr)
      std::tie(output.worstInput, lowestSqnr) = std::pair(inputName, alone.sqnr());
    output.error.add(expected, found);
    if (const std::optional<std::int64_t> top = topClass(expected))
      output.sameTopClass = output.sameTopClass.value_or(0) + (top == topClass(found));
  }

  Comparison finish() && {
    for (auto& [position, tally] : outputs_) result_.outputs.push_back(std::move(tally.first));
    explain(result_, {reference_, tested_, evidence_});
    return std::move(result_);
  }

private:
  void describePairs() {
    const std::size_t side = result_.reference;
    Regions referenceRegions(reference_, wanted_[0]);
    Regions testedRegions(tested_ ? *tested_ : reference_, wanted_[1]);
    result_.tensors.resize(evidence_.size());
    for (std::size_t row = 0; row < evidence_.size(); ++row) {
      Evidence& evidence = evidence_[row];
      TensorComparison& tensor = result_.tensors[row];
      std::tie(tensor.sites[side], evidence.work[0]) = referenceRegions.siteOf(evidence.reference);
      if (tested_) std::tie(tensor.sites[1 - side], evidence.work[1]) = testedRegions.siteOf(evidence.tested);
      if (const TensorSpec* grid = evidence.grid ? evidence.grid : reference_.flow().gridOf(evidence.reference))
        tensor.step = grid->scale();
    }

    const Runner& a = side == 0 ? reference_ : *tested_;
    for (int tensor = 0; tensor < a.flow().size(); ++tensor) {
      if (!wanted_[side][tensor] && a.flow()[tensor].object)
        result_.unpaired.push_back(displayName(a.side().entry(), a.flow()[tensor].object));
    }
  }

  /// False if the tested value cannot stand in for the ideal one.
  bool add(int row, const Tensor& expected, const Tensor& ideal, const Tensor& found) {
    TensorComparison& tensor = result_.tensors[row];
    Evidence& evidence = evidence_[row];
    if (!tested_) tensor.sites[1].spec = found;
    if (expected.count() != found.count() || ideal.count() != found.count() || !holdsNumbers(found) ||
        !holdsNumbers(ideal)) {
      tensor.total.add(expected, found);
      tensor.own.add(ideal, found);
      tensor.inherited.add(expected, ideal);
      if (ideal.count() != found.count())
        evidence.sizeMismatch = fmt::format("it is {} where {} is expected", specText(found), specText(ideal));
      return ideal.count() == found.count() && holdsNumbers(ideal) && holdsNumbers(found);
    }
    if (evidence.grid && result_.inputSets == 0 && ideal.rank() > 1 && ideal.count() > 0)
      evidence.channelPeaks.resize(ideal.shape.back());

    std::array<ValueBlock, 3> blocks;
    for (std::int64_t first = 0; first < found.count(); first += kBlockSize) {
      const std::array sides{readBlock(expected, first, blocks[0]), readBlock(found, first, blocks[1])};
      const std::span<const double> idealValues = readBlock(ideal, first, blocks[2]);
      tensor.total.add(sides[0], sides[1]);
      tensor.own.add(idealValues, sides[1]);
      tensor.inherited.add(sides[0], idealValues);
      evidence.ideal.add(idealValues);
      if (evidence.grid) noteFit(idealValues, first, evidence);
      for (std::size_t side = 0; side < 2; ++side) {
        Range& range = side == 0 ? evidence.expected : evidence.found;
        if (const std::size_t notFinite = range.add(sides[side])) {
          evidence.notFinite[side] += notFinite;
          evidence.nans[side] += std::ranges::count_if(sides[side], [](double value) { return std::isnan(value); });
        }
        tensor.histogram.add(side ^ result_.reference, sides[side], range);
      }
    }
    return true;
  }

  Runner& reference_;
  const Runner* tested_;
  Runner follower_;
  std::vector<int> rows_;                    ///< For each tensor of the reference's flow, its place in the result.
  std::array<std::vector<bool>, 2> wanted_;  ///< The paired tensors of each flow, reference first.
  std::vector<Evidence> evidence_;
  std::map<std::size_t, std::pair<OutputComparison, double>> outputs_;
  Comparison result_;
};

/// The least plain back end that may run any of it, and whether that computes in float16.
std::pair<BackendKind, bool> machineryOf(const Side& side) {
  const LoweringOptions& lowering = side.run.lowering;
  std::vector<BackendKind> used{side.run.backend};
  if (lowering.scheduler == SchedulerKind::Heft)
    used.insert(used.end(), lowering.fallbacks.begin(), lowering.fallbacks.end());
  for (const auto& [index, backend] : lowering.byIndex) used.push_back(backend);
  for (const auto* overrides : {&lowering.byName, &lowering.byKind}) {
    for (const auto& [name, backend] : *overrides) used.push_back(backend);
  }
  for (const BlockId block : side.entry().blocks()) used.push_back(side.entry()[block].backend.value_or(used[0]));
  const BackendKind boldest = std::ranges::max(used);
  return {boldest, !usesHostMemory(boldest) && lowering.device.float16};
}

/// Lower for the side that is likelier to be right.
auto coarsenessOf(const Side& side) {
  const Module& module = side.entry();
  bool narrowResults = false;
  bool narrowWeights = false;
  for (const ObjectId id : module.all<Object>()) {
    const Object& object = module[id];
    if (object.bag && (object.isQuantized() || object.type == ElementType::Float16))
      (module[object.bag].isConstant() ? narrowWeights : narrowResults) = true;
  }
  return std::tuple(narrowResults, narrowWeights, machineryOf(side));
}

/// 0 for A, 1 for B.
std::size_t referenceOf(const Side& a, const Side& b) {
  return areStagesOfOneModel(a, b) ? machineryOf(b) < machineryOf(a) : coarsenessOf(b) < coarsenessOf(a);
}

/// Names the input set in an error, if there are several.
template <class Work>
void forEachSet(const InputSets& inputs, const InputSet& first, const Progress& progress, const Work& work) {
  for (std::size_t index = 0; index < inputs.count; ++index) {
    const InputSet set = index == 0 ? first : inputs.load(index);
    try {
      work(set);
    } catch (const InvalidInput&) {
      if (inputs.count == 1) throw;
      rethrowWithContext(printable(set.name));
    }
    if (progress) progress(index + 1);
  }
}

fs::path dumpFor(const fs::path& dump, const InputSets& inputs, const InputSet& set) {
  const fs::path stem = fs::path(set.name).stem();
  for (const fs::path& own : {dump / set.name, dump / stem, (dump / stem).concat(".npz")}) {
    std::error_code ignored;
    if (!stem.empty() && (fs::is_directory(own, ignored) || (own.extension() == ".npz" && fs::exists(own, ignored))))
      return own;
  }
  require(inputs.count == 1, "{} has no folder or .npz file named {}; each input needs a dump of its own",
          printable(dump.string()), quote(stem.string()));
  return dump;
}

}  // namespace

const TensorComparison* Comparison::worst() const {
  const auto found =
      std::ranges::find_if(ranking, [&](std::size_t row) { return tensors[row].sites[0].index.has_value(); });
  return found == ranking.end() ? nullptr : &tensors[*found];
}

bool Comparison::outputsDiffer(const runtime::Tolerance& tolerance) const {
  return std::ranges::any_of(outputs, [&](const OutputComparison& output) { return output.error.exceeds(tolerance); });
}

bool Comparison::differs(const runtime::Tolerance& tolerance) const {
  return outputsDiffer(tolerance) ||
         std::ranges::any_of(tensors, [&](const TensorComparison& tensor) { return tensor.own.exceeds(tolerance); });
}

Comparison compareSides(const Side& a, const Side& b, const InputSets& inputs, const std::stop_token& stop,
                        const Progress& progress) {
  std::array runners{Runner(a, inputs.count), Runner(b, inputs.count)};
  const std::size_t side = referenceOf(a, b);
  Runner& reference = runners[side];
  Runner& tested = runners[1 - side];
  const auto inputsOf = [&](const Runner& runner, const InputSet& set) {
    return inputsFor(runner.side(), a, set.tensors);
  };

  const InputSet first = inputs.load(0);
  std::optional<Measurer> measurer;
  {
    const Surveyed one{reference, reference.survey(inputsOf(reference, first), stop)};
    const Surveyed other{tested, tested.survey(inputsOf(tested, first), stop)};
    measurer.emplace(reference, &tested, side, pairTensors(one, other));
    measurer->expectRanges(one.glimpses, other.glimpses);
  }
  const auto outputsOfB = matchOutputs(b, a);
  forEachSet(inputs, first, progress, [&](const InputSet& set) {
    RunStream stream(tested, inputsOf(tested, set), measurer->wantedOfTested(), stop);
    std::array<std::vector<Tensor>, 2> outputs;
    outputs[side] = measurer->measure(
        inputsOf(reference, set), [&](int tensor, const Shape& /*shape*/) { return stream.take(tensor); }, stop);
    outputs[1 - side] = stream.finish();
    for (std::size_t i = 0; i < outputsOfB.size(); ++i) {
      if (!outputsOfB[i]) continue;
      const std::array both{outputs[0][i], outputs[1][*outputsOfB[i]]};
      measurer->addOutput(a.entry(), i, both[side], both[1 - side], set.name);
    }
  });

  Comparison result = std::move(*measurer).finish();
  for (std::size_t i = 0; i < outputsOfB.size(); ++i) {
    if (!outputsOfB[i])
      result.notices.push_back(fmt::format("B has nothing like {} of A", describe(a.entry(), a.entry().outputs()[i])));
  }
  require(outputsOfB.empty() || !result.outputs.empty() ||
              std::ranges::any_of(
                  result.tensors,
                  [](const TensorComparison& tensor) { return tensor.sites[0].instr && tensor.sites[1].instr; }),
          "the models have no output or tensor in common; are they versions of one network?");
  return result;
}

Comparison compareWithDump(const Side& a, const fs::path& dump, const InputSets& inputs, const std::stop_token& stop,
                           const Progress& progress) {
  Runner runner(a, inputs.count);
  const Flow& flow = runner.flow();
  const InputSet first = inputs.load(0);
  const Dump firstDump(dumpFor(dump, inputs, first), a, flow);
  std::vector<int> mates(flow.size(), -1);
  for (int tensor = 0; tensor < flow.size(); ++tensor) {
    if (firstDump.has(tensor)) mates[tensor] = tensor;
  }
  Measurer measurer(runner, nullptr, 0, mates);
  measurer.expectRanges(runner.survey(inputsFor(a, a, first.tensors), stop), {});

  forEachSet(inputs, first, progress, [&](const InputSet& set) {
    const Dump dumped = inputs.count == 1 ? firstDump : Dump(dumpFor(dump, inputs, set), a, flow);
    const auto read = [&](int tensor, const Shape& shape) {
      return tensor >= 0 && dumped.has(tensor) ? std::optional(dumped.read(tensor, shape)) : std::nullopt;
    };
    const std::vector<Tensor> outputs = measurer.measure(inputsFor(a, a, set.tensors), read, stop);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (const std::optional<Tensor> found = read(flow.outputs()[i], outputs[i].shape))
        measurer.addOutput(a.entry(), i, outputs[i], *found, set.name);
    }
  });

  Comparison result = std::move(measurer).finish();
  result.activations[1] = result.tensors.size();
  for (int tensor = 0, row = 0; tensor < flow.size(); ++tensor) {
    if (firstDump.has(tensor)) result.tensors[row++].sites[1].name = printable(firstDump.entryOf(tensor));
  }
  if (const std::vector<std::string>& strays = firstDump.strays(); !strays.empty()) {
    result.notices.push_back(fmt::format("{} of the dump's entries name no one tensor of the model, such as {}",
                                         strays.size(), quote(strays.front())));
  }
  return result;
}

}  // namespace passlens::passes::compare
