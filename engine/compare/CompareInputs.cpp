#include "engine/compare/CompareInputs.h"

#include <cmath>

#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/compare/Dump.h"
#include "engine/sequence/SequencePlan.h"
#include "runtime/RandomTensor.h"

namespace passlens::engine::compare {
namespace {

namespace fs = std::filesystem;

/// Clouds, with most of their contrast in the coarsest detail. White noise drives a network far outside the ranges for
/// which it was calibrated, and the clipping would hide every other fault.
Tensor randomPicture(const TensorSpec& spec, std::uint64_t seed) {
  const bool channelsFirst = spec.shape[3] > 4;
  const std::int64_t height = spec.shape[channelsFirst ? 2 : 1];
  const std::int64_t width = spec.shape[channelsFirst ? 3 : 2];
  const std::int64_t depth = spec.shape[channelsFirst ? 1 : 3];
  const Range range = representableRange(spec);
  std::vector<double> values(spec.count(), (range.low + range.high) / 2);
  for (const auto& [cells, share] : {std::pair(3, 0.7), {12, 0.2}, {96, 0.1}}) {
    const Tensor corners = runtime::randomTensor({ElementType::Float32, {cells + 1, cells + 1, depth}}, seed + cells);
    for (std::int64_t i = 0; i < spec.count(); ++i) {
      const std::int64_t pixel = channelsFirst ? i % (height * width) : i / depth;
      const std::int64_t channel = channelsFirst ? i / (height * width) : i % depth;
      const std::int64_t row = pixel / width;
      const double y = static_cast<double>(row) * cells / height;
      const double x = static_cast<double>(pixel % width) * cells / width;
      const float* corner =
          &corners.as<float>()[(static_cast<int>(y) * (cells + 1) + static_cast<int>(x)) * depth + channel];
      const auto along = [&](const float* left) { return std::lerp(left[0], left[depth], x - std::floor(x)); };
      values[i] +=
          share * range.width() / 2 * std::lerp(along(corner), along(corner + (cells + 1) * depth), y - std::floor(y));
    }
  }
  return fromRealValues(spec, values);
}

/// One input of one side.
struct SideInput {
  const Side& side;
  std::size_t position;

  const Input& input() const { return side.entry()[side.entry().inputs()[position]]; }
  Tensor load(const InputSource& source) const { return loadInput(side.model, side.run.entry, position, source); }

  /// The input's quantisation, or that of a Quantize which reads it.
  std::optional<TensorSpec> grid() const {
    if (input().isQuantized()) return input();
    const Module& module = side.entry();
    for (const EntityRef reader : readers(module, input().bag)) {
      const std::optional<Operation> operation = matchOperation(module, parent(module, reader));
      if (operation && operation->kind == OpKind::Quantize && !operation->outputs.empty() &&
          module[operation->outputs[0]].isQuantized()) {
        return module[operation->outputs[0]];
      }
    }
    return std::nullopt;
  }

  std::optional<Normalisation> embeddedNormalisation() const {
    return side.run.entry.value == 0 ? passlens::embeddedNormalisation(side.model, position) : std::nullopt;
  }
};

/// The value is loaded for a float side if there is one, so that rounding the input counts as an error too.
Tensor loadShared(const SideInput& a, const SideInput& b, InputSource source) {
  const bool aIsFiner =
      isFloat(a.input().type) != isFloat(b.input().type) ? isFloat(a.input().type) : !a.grid() || b.grid();
  const SideInput& fine = aIsFiner ? a : b;
  const SideInput& coarse = aIsFiner ? b : a;
  const std::optional<TensorSpec> grid = coarse.grid();
  const bool narrower = isFloat(fine.input().type) && !fine.grid() && (grid || isInteger(coarse.input().type));

  if (narrower && !source.isGiven()) {
    if (!grid) return coarse.load(source);
    const TensorSpec spec{grid->type, source.shape.value_or(fine.input().nominalShape()), grid->quantization};
    const std::uint64_t seed = Draw{source.seed, source.draw}.seedFor(a.position);
    require(spec.isStatic(), "the shape {} is negative or too large", shapeText(spec.shape));
    return takesPicture(spec) && spec.rank() == 4 ? randomPicture(spec, seed) : runtime::randomTensor(spec, seed);
  }
  if (!source.normalisation) source.normalisation = fine.embeddedNormalisation();
  if (!source.normalisation) source.normalisation = coarse.embeddedNormalisation();
  if (!source.normalisation && narrower && grid && bitsOf(grid->type) == 8 && grid->scale() > 0) {
    const float deviation = 1 / grid->scale();
    source.normalisation = {{static_cast<float>(-representableRange(*grid).low * deviation)}, {deviation}};
  } else if (!source.normalisation && narrower) {
    source.normalisation = defaultNormalisation(coarse.side.model, coarse.side.run.entry, coarse.position);
  }
  try {
    return fine.load(source);
  } catch (const InvalidInput&) {
    if (fine.input().type == coarse.input().type) throw;
    return coarse.load(source);  // An array of stored integers suits only that side.
  }
}

using Loader = std::function<std::vector<Tensor>(ModuleId entry, const std::vector<InputSource>&)>;

/// The scope is that of the first set. `adjust` may narrow it.
CallPlan planWith(const Side& a, const InputChoice& choice, const Loader& load,
                  const std::function<void(Scope&)>& adjust) {
  const auto sets = std::make_shared<const std::vector<ListedSet>>(listInputSets(choice.sets, choice.sources.size()));
  const auto sourcesOf = [=](std::size_t set) {
    return sets->empty() ? choice.sources : sourcesFor((*sets)[set], a.model, a.run.entry, choice.sources);
  };
  const auto nameOf = [=](std::size_t set) -> std::string {
    if (!sets->empty()) return (*sets)[set].name;
    const auto file = std::ranges::find_if(choice.sources, [](const InputSource& each) { return !each.file.empty(); });
    return file == choice.sources.end() ? "" : file->file.filename();
  };
  Scope scope = scopeFor(a.run.entry, sourcesOf(0));
  scope.inputSets = std::max<std::size_t>(sets->size(), 1);
  adjust(scope);
  return {scope, planCalls(a.model, scope), [=](const Call& call) {
            const bool isMain = call.entry == a.run.entry;
            std::vector<InputSource> sources =
                isMain ? sourcesOf(call.set) : std::vector<InputSource>(a.model[call.entry].inputs().size());
            for (InputSource& source : sources)
              std::tie(source.seed, source.draw) = std::pair(call.draw.seed, call.draw.number);
            return InputSet{isMain ? nameOf(call.set) : "", load(call.entry, sources)};
          }};
}

}  // namespace

CallPlan planOf(const Side& a, const Side& b, const InputChoice& choice) {
  const auto load = [a, b](ModuleId entry, const std::vector<InputSource>& sources) {
    Side own = a;
    own.run.entry = entry;
    const Side other = sidesAt(a, b, entry).value_or(std::array{own, own})[1];
    const std::vector<std::size_t> inOther = matchInputs(other, own);
    std::vector<Tensor> tensors;
    tensors.reserve(sources.size());
    for (std::size_t i = 0; i < sources.size(); ++i)
      tensors.push_back(loadShared({own, i}, {other, inOther[i]}, sources[i]));
    return tensors;
  };
  const CallPlan plan = planWith(a, choice, load, [&](Scope& scope) {
    scope.coversEverySignature = choice.coversEverySignature;
    scope.stateSteps = choice.stateSteps;
    scope.sequence = choice.sequence;
  });
  return choice.sequence ? planSequence(a.model, a.run, plan) : plan;
}

CallPlan planOf(const Side& a, const fs::path& dump, const InputChoice& choice) {
  require(!choice.sequence, "a dump holds one step, so it cannot be followed through a sequence");
  const auto graph = std::make_shared<const TensorGraph>(a.entry());
  std::shared_ptr<const Dump> dumped;
  if (choice.sets.empty() && !std::ranges::all_of(choice.sources, &InputSource::isGiven))
    dumped = std::make_shared<const Dump>(dump, a, *graph);
  const auto load = [a, graph, dumped](ModuleId /*entry*/, const std::vector<InputSource>& sources) {
    std::vector<Tensor> tensors;
    for (int i = 0; i < std::ssize(sources); ++i) {
      const SideInput input{a, static_cast<std::size_t>(i)};
      tensors.push_back(dumped && dumped->has(i) && !sources[i].isGiven()
                            ? dumped->read(i, sources[i].shape.value_or(input.input().nominalShape()))
                            : input.load(sources[i]));
    }
    return tensors;
  };
  return planWith(a, choice, load, [&](Scope& scope) {
    scope.coversEverySignature = false;
    scope.stateSteps = scope.mostDraws = 1;
    for (int i = 0; dumped && i < graph->inputCount(); ++i) scope.isGiven[i] = scope.isGiven[i] || dumped->has(i);
  });
}

}  // namespace passlens::engine::compare
