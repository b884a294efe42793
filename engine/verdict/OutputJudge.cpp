#include "engine/verdict/OutputJudge.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/inputs/ClassScores.h"
#include "engine/inputs/IntegerUses.h"

namespace passlens::engine {
namespace {

std::int64_t topClass(const Tensor& scores) {
  const std::vector<double> values = realValues(scores);
  return std::ranges::max_element(values) - values.begin();
}

/// Two tensors of NaNs agree whatever made them, and so tell nothing. Nor do infinities, which many kernels clamp to
/// the largest float.
bool tellsAnything(const Tensor& tensor) {
  const Tensor parts = runtime::withoutComplexType(tensor);
  if (!isFloat(parts.type) || !runtime::holdsNumbers(parts) || parts.count() == 0) return true;
  const auto isOrdinary = [](double value) { return std::abs(value) < std::numeric_limits<float>::max(); };
  runtime::ValueBlock block;
  for (std::int64_t first = 0; first < parts.count(); first += runtime::kBlockSize) {
    if (std::ranges::any_of(runtime::readBlock(parts, first, block), isOrdinary)) return true;
  }
  return false;
}

std::optional<std::string> excessOf(const OutputError& output, const ErrorBudget& budget) {
  if (budget.mostError && !(output.error.maxError() <= *budget.mostError))
    return fmt::format("is off by {:.4g}, over the budget of {}", output.error.maxError(), *budget.mostError);
  if (!budget.leastSqnr || output.lowestSqnr() >= *budget.leastSqnr) return std::nullopt;
  return fmt::format("has an SQNR of {:.1f} dB{}, under the least of {}", output.lowestSqnr(),
                     output.lowestSqnr() < output.error.sqnr() ? output.groups.weakestText() : "", *budget.leastSqnr);
}

}  // namespace

OutputJudge::OutputJudge(Model model, Scope scope, const runtime::Tolerance& tolerance, bool holdsSpecs)
    : model_(std::move(model)), scope_(std::move(scope)), tolerance_(tolerance), holdsSpecs_(holdsSpecs) {}

std::span<OutputJudge::Tally> OutputJudge::talliesOf(ModuleId entry) {
  const Module& module = model_[entry];
  const auto [first, isNew] = firstTally_.emplace(entry, tallies_.size());
  for (std::size_t i = 0; isNew && i < module.outputs().size(); ++i) {
    tallies_.push_back({{entry, i, displayName(module, module.outputs()[i])}});
    if (holdsClassScores(model_, entry, i)) tallies_.back().output.sameTopClass = 0;
  }
  return std::span(tallies_).subspan(first->second, module.outputs().size());
}

void OutputJudge::add(const Call& call, const std::string& inputName, const CallResult& expected,
                      const CallResult& found) {
  calls_.push_back(call);
  const std::span<Tally> tallies = talliesOf(call.entry);
  if (expected.hasFailed || found.hasFailed) {
    const std::string key = signatureOf(model_, call.entry);
    const std::string what = (call.entry == scope_.entry ? "the model" : "the signature " + quote(key)) +
                             (expected.hasFailed ? " does not run" : " no longer runs") + placeOf(call, inputName);
    if (expected.hasFailed) return noteGap(what + ": " + expected.whyMissing);
    return noteDifference(what + ": " + found.whyMissing, call.entry);
  }
  // In a sequence, the first step that differs is the one to name.
  const auto differs = [](const Tally& tally) { return tally.mismatch.has_value(); };
  const bool differedBefore = scope_.sequence && std::ranges::any_of(tallies_, differs);
  for (Tally& tally : tallies) {
    const std::optional<Tensor>& wanted = expected.outputs[tally.output.position];
    const std::optional<Tensor>& got = found.outputs[tally.output.position];
    if (!wanted || !got) {
      tally.gap = "was not computed: " + (wanted ? found : expected).whyMissing;
      continue;
    }
    measure(tally, inputName, *wanted, *got);
    if (tally.mismatch || differedBefore) continue;
    tally.mismatch = (holdsSpecs_ ? runtime::findMismatch : runtime::findValueMismatch)(*got, *wanted, tolerance_);
    if (tally.mismatch) tally.mismatch = fmt::format("differs{}: {}", placeOf(call, inputName), *tally.mismatch);
  }
}

void OutputJudge::measure(Tally& tally, const std::string& inputName, const Tensor& expected,
                          const Tensor& found) const {
  OutputError& output = tally.output;
  for (const Tensor* side : {&expected, &found}) {
    if (side->isQuantized() && side->scale() > 0) output.step = side->scale();
  }
  compare::ErrorMeasure alone;
  alone.add(expected, found);
  if (output.runs++ == 0 || alone.sqnr() < tally.lowestSqnr)
    std::tie(output.worstInput, tally.lowestSqnr) = std::pair(inputName, alone.sqnr());
  output.error.add(alone);
  output.groups.add(expected, found);
  output.hasValues = output.hasValues || tellsAnything(expected);
  if (output.sameTopClass && runtime::holdsNumbers(expected) && runtime::holdsNumbers(found))
    *output.sameTopClass += topClass(expected) == topClass(found);
}

void OutputJudge::noteDifference(std::string reason, ModuleId entry) {
  if (!difference_) difference_ = {std::move(reason), entry};
}

void OutputJudge::noteGap(std::string reason) {
  if (gap_.empty()) gap_ = std::move(reason);
}

std::string OutputJudge::titleOf(const OutputError& output) const {
  const Module& module = model_[output.entry];
  const std::string key = signatureOf(model_, output.entry);
  const bool isOneOfSeveral = !key.empty() && entriesOf(model_).size() > 1;
  return describe(module, module.outputs()[output.position]) +
         (isOneOfSeveral ? fmt::format(" (signature {})", quote(key)) : "");
}

std::string OutputJudge::placeOf(const Call& call, const std::string& inputName) const {
  std::string text = call.step > 0 ? fmt::format(" in step {}", call.step + 1) : "";
  if (scope_.inputSets > 1 && call.entry == scope_.entry) return text + " on " + printable(inputName);
  return call.draw.number > call.step ? text + fmt::format(" on random input {}", call.draw.number + 1) : text;
}

std::optional<OutputJudge::Difference> OutputJudge::difference(const ErrorBudget& budget) const {
  if (difference_) return difference_;
  for (const Tally& tally : tallies_) {
    if (const std::optional<std::string> excess = budget ? excessOf(tally.output, budget) : tally.mismatch)
      return Difference{titleOf(tally.output) + " " + *excess, tally.output.entry};
  }
  return std::nullopt;
}

std::optional<ModuleId> OutputJudge::differingEntry(const ErrorBudget& budget) const {
  const std::optional<Difference> found = difference(budget);
  return found ? std::optional(found->entry) : std::nullopt;
}

Coverage OutputJudge::coverage() const {
  Coverage covered{.signaturesInAll = entriesOf(model_).size(), .outputsInAll = tallies_.size()};
  covered.outputs = std::ranges::count_if(tallies_, [](const Tally& each) { return each.output.hasValues; });
  for (const auto& [entry, first] : firstTally_) {
    covered.signatures.push_back(signatureOf(model_, entry));
    std::set<std::size_t> sets;
    std::int64_t runs = 0;
    for (const Call& call : calls_) {
      if (call.entry != entry) continue;
      covered.steps = std::max(covered.steps, call.step + 1);
      sets.insert(call.set);
      ++runs;
    }
    const Module& module = model_[entry];
    std::size_t random = 0;
    for (std::size_t i = 0; i < module.inputs().size(); ++i) {
      if (!scope_.isRandom(entry, i)) continue;
      ++random;
      const InputId input = module.inputs()[i];
      const std::optional<IntegerUse> use = integerUseOf(model_, entry, input);
      const std::int64_t drawn = runs * elementCount(module[input].nominalShape());
      if (use && use->kind == IntegerUse::Kind::Index && drawn < use->valueCount()) {
        covered.notes.push_back(
            fmt::format("{} took {} of its {} values", describe(module, input), drawn, use->valueCount()));
      }
    }
    if (random > 0) covered.randomInputs += runs;
    if (random < module.inputs().size()) covered.givenInputs += sets.size();
  }
  return covered;
}

Verdict OutputJudge::verdict(const ErrorBudget& budget) const {
  const auto ending = [&](Verdict::Kind kind, std::string reason) {
    return Verdict{kind, std::move(reason), coverage()};
  };
  if (const std::optional<Difference> found = difference(budget))
    return ending(Verdict::Kind::Different, found->reason);
  if (!gap_.empty()) return ending(Verdict::Kind::NotJudged, gap_);
  if (tallies_.empty()) return ending(Verdict::Kind::NotJudged, "the model has no outputs");
  for (const Tally& tally : tallies_) {
    if (tally.output.hasValues && tally.gap.empty()) continue;
    const char* const kNothingFinite = "is all NaN or infinite on both sides; give inputs that suit the model";
    return ending(Verdict::Kind::NotJudged,
                  titleOf(tally.output) + " " + (tally.gap.empty() ? kNothingFinite : tally.gap));
  }
  return ending(Verdict::Kind::Same, "");
}

std::vector<OutputError> OutputJudge::outputs() const {
  std::vector<OutputError> compared;
  for (const Tally& tally : tallies_) {
    if (tally.output.runs > 0) compared.push_back(tally.output);
  }
  return compared;
}

}  // namespace passlens::engine
