#include "engine/quantize/Search.h"

#include <map>
#include <utility>

#include "core/ir/Naming.h"
#include "core/ir/RuntimeRules.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/quantize/Solver.h"

namespace passlens::engine::quantize {
namespace {

/// Models are equally faithful if they are within so many decibels, or if both are faithful enough.
constexpr double kEqualDecibels = 1;
constexpr double kEnoughSqnr = 32;
/// Enough is also at least half the error of plain rounding, with a little to spare.
constexpr double kGainOverPlain = 7;
/// So many take about a millisecond even on a microcontroller, which is not worth any fidelity.
constexpr double kNegligibleMacs = 50'000;
/// Few inputs are held back, so a least SQNR is met with so much to spare where that is possible.
constexpr double kSqnrMargin = 1;
/// The search stops at a model that passes by no more than this.
constexpr double kCloseDecibels = 0.8;
constexpr int kMostRounds = 6;
/// Without a goal, the most sensitive operators get so much room beside int8 weights.
constexpr double kUsualRoom = 1.06;
constexpr double kUsualSpareBytes = 2000;
/// A model that has less than this at that size is made larger.
constexpr double kUsualLeastSqnr = 20;
/// These bound the bisection for a metric of the user's.
constexpr double kAsGoodAsFloatSqnr = 120;
constexpr double kLongestStepDecibels = 12;

double errorAt(double sqnr) { return std::pow(10, -sqnr / 10); }

class Search {
public:
  Search(const Workshop& workshop, const std::optional<Assignment>& start, const Progress& progress,
         const std::stop_token& stop)
      : workshop_(workshop),
        choices_(workshop.choices()),
        start_(start),
        solver_(choices_, start, stop),
        progress_(progress),
        stop_(stop),
        fixedBytes_(workshop.fixedBytes()) {}

  Candidate run(const Goal& goal) {
    if (goal.metric) return goal.mostBytes ? scoringWithin(goal) : smallestScoring(goal);
    if (goal.mostBytes) return quickestWithin(static_cast<double>(*goal.mostBytes), goal.leastSqnr);
    if (goal.leastSqnr) return start_ ? quickestWithin(INFINITY, goal.leastSqnr) : smallestAbove(*goal.leastSqnr);
    Candidate usual = quickestWithin(usualBytes(), std::nullopt);
    if (usual.sqnr >= kUsualLeastSqnr) return usual;
    Candidate larger = run({.leastSqnr = kUsualLeastSqnr});
    return larger.sqnr > usual.sqnr + kEqualDecibels ? larger : usual;
  }

  std::vector<Candidate> frontier() {
    constexpr int kSteps = 4;
    const double least = estimatedBytes(solver_.mostFaithful(0)) * 1.005;
    const double usual = usualBytes();
    std::vector<double> sizes{usual, 1.25 * usual, 2 * usual};
    for (int step = kSteps; step > 0; --step) {
      const double size = usual * std::pow(least / usual, 1.0 * step / kSteps);
      if (size < usual / 1.03) sizes.insert(sizes.end() - 3, size);
    }
    std::vector<Candidate> points;
    for (const double size : sizes) {
      const double error = choices_.costOf(solver_.mostFaithful(size - fixedBytes_)).error;
      const Assignment assignment = solver_.quickest(size - fixedBytes_, error / errorAt(kEqualDecibels));
      if (std::ranges::count(points, assignment, &Candidate::assignment) == 0) points.push_back(make(assignment));
    }
    return points;
  }

private:
  double estimatedBytes(const Assignment& assignment) const { return fixedBytes_ + choices_.costOf(assignment).bytes; }

  /// The precision that a converter's default recipe would use.
  Precision plainPrecision() const {
    const bool isStatic = workshop_.settings().integersOnly || !expandsWeights(choices_.target);
    return isStatic ? Precision::Int8 : Precision::Int8Dynamic;
  }

  double usualBytes() const {
    return kUsualRoom * estimatedBytes(start_.value_or(choices_.uniform(plainPrecision()))) + kUsualSpareBytes;
  }

  /// The least SQNR that is as good as this one.
  double equalTo(double sqnr) {
    if (sqnr - kEqualDecibels <= kEnoughSqnr || (choices_.macs < kNegligibleMacs && !start_))
      return sqnr - kEqualDecibels;
    Recipe plain = workshop_.settings().base;
    plain.rules = {{plainPrecision()}};
    for (const char* remedy : {"smooth-outliers", "choose-ranges", "compensate-rounding", "correct-biases"})
      plain.remedies.erase(remedy);
    if (progress_) progress_("Trying plain rounding");
    return std::min(sqnr - kEqualDecibels, std::max(kEnoughSqnr, workshop_.make(plain, stop_).sqnr + kGainOverPlain));
  }

  double effortOf(const Candidate& candidate) const {
    double departures = 0;
    for (std::size_t node = 0; start_ && node < start_->size(); ++node)
      departures += (*start_)[node] != candidate.assignment[node];
    return 1000 * departures + candidate.estimate.time;
  }

  /// It also corrects the estimate of the file's size.
  Candidate make(const Assignment& assignment) {
    Candidate candidate = workshop_.make(workshop_.recipeFor(assignment), stop_);
    fixedBytes_ = static_cast<double>(candidate.bytes) - candidate.estimate.bytes + spareBytes_;
    if (progress_) {
      progress_(fmt::format("Model {}: {}, {:.1f} dB (estimated {:.1f}), about {:.2f} of float's time", ++made_,
                            sizeText(candidate.bytes), candidate.sqnr, -10 * std::log10(candidate.estimate.error),
                            candidate.estimate.time));
    }
    return candidate;
  }

  void keepFurtherUnder(double mostBytes) {
    const double more = std::max(spareBytes_, mostBytes / 2000);
    spareBytes_ += more;
    fixedBytes_ += more;
  }

  Candidate mostFaithfulWithin(double mostBytes) {
    Assignment assignment = solver_.mostFaithful(mostBytes - fixedBytes_);
    for (int round = 1;; ++round) {
      Candidate candidate = make(assignment);
      if (static_cast<double>(candidate.bytes) <= mostBytes || round == kMostRounds) return candidate;
      keepFurtherUnder(mostBytes);
      if (std::exchange(assignment, solver_.mostFaithful(mostBytes - fixedBytes_)) == assignment) return candidate;
    }
  }

  Candidate quickestWithin(double mostBytes, std::optional<double> leastSqnr) {
    Candidate best = mostFaithfulWithin(mostBytes);
    if (static_cast<double>(best.bytes) > mostBytes || best.sqnr < leastSqnr.value_or(-INFINITY)) return best;
    const double floor = leastSqnr ? std::min(*leastSqnr + kSqnrMargin, best.sqnr) : equalTo(best.sqnr);
    const auto plan = [&](double mostError) { return solver_.quickest(mostBytes - fixedBytes_, mostError); };
    const double highest = best.sqnr;
    best = refine(std::move(best), floor, mostBytes, plan, [&](const Candidate& each) { return effortOf(each); });
    if (!leastSqnr && !start_ && highest > best.sqnr + kEqualDecibels) best.forgoneSqnr = highest - best.sqnr;
    return best;
  }

  /// Plans for the estimated error that the measurements so far suggest, until a model just passes. Of those that pass,
  /// it gives the one of least `rank`. `best` has passed.
  template <class Plan, class Rank>
  Candidate refine(Candidate best, double floor, double mostBytes, Plan plan, Rank rank) {
    // Some error is there whatever is chosen, so only what comes on top of it is scaled.
    const double leastEstimated = best.estimate.error;
    const double leastMeasured = errorAt(best.sqnr);
    const double aim = std::max(errorAt(floor + kCloseDecibels / 2) - leastMeasured, errorAt(floor) / 50);
    double passing = 0;
    double failing = INFINITY;
    double allowed = aim * (leastMeasured > aim / 20 ? std::clamp(leastEstimated / leastMeasured, 0.3, 1.0) : 1);
    std::map<Assignment, bool> hasPassed{{best.assignment, true}};
    for (int made = 0, planned = 0; made < kMostRounds && planned < 2 * kMostRounds; ++planned) {
      const Assignment assignment = plan(leastEstimated + allowed);
      double next = 0;
      if (const auto known = hasPassed.find(assignment); known != hasPassed.end()) {
        (known->second ? passing : failing) = allowed;
        next = allowed * (known->second ? 4 : 0.25);
      } else {
        Candidate candidate = make(assignment);
        ++made;
        if (static_cast<double>(candidate.bytes) > mostBytes) {
          keepFurtherUnder(mostBytes);
          continue;
        }
        const double excess = candidate.sqnr - floor;
        const bool passes = hasPassed[assignment] = excess >= 0;
        (passes ? passing : failing) = allowed;
        next = allowed * std::clamp(aim / std::max(errorAt(candidate.sqnr) - leastMeasured, 1e-30), 0.2, 8.0);
        if (passes && rank(candidate) < rank(best)) best = std::move(candidate);
        if (passes && excess < kCloseDecibels) break;
      }
      if (failing < 1.1 * passing) break;
      const bool isBracketed = passing > 0 && std::isfinite(failing);
      allowed = isBracketed && (next <= passing || next >= failing) ? std::sqrt(passing * failing) : next;
    }
    return best;
  }

  Candidate smallestAbove(double leastSqnr) {
    Candidate best = mostFaithfulWithin(INFINITY);
    if (best.sqnr < leastSqnr) return best;
    const double floor = std::min(leastSqnr + kSqnrMargin, best.sqnr);
    return refine(
        std::move(best), floor, INFINITY, [&](double mostError) { return solver_.smallest(mostError); },
        [](const Candidate& each) { return each.bytes; });
  }

  Candidate scored(Candidate candidate, const Goal& goal) const {
    candidate.score = goal.metric->measure(candidate.model);
    if (progress_) progress_(fmt::format("Model {} scores {:.6g}", made_, *candidate.score));
    return candidate;
  }

  /// The quickest model is tried first, since the most faithful one may be much slower for very little.
  Candidate scoringWithin(const Goal& goal) {
    const auto mostBytes = static_cast<double>(*goal.mostBytes);
    Candidate quick = scored(quickestWithin(mostBytes, goal.leastSqnr), goal);
    if (goal.isFaithfulEnough(quick)) return quick;
    Candidate faithful = mostFaithfulWithin(mostBytes);
    return faithful.assignment == quick.assignment ? quick : scored(std::move(faithful), goal);
  }

  /// Nothing is known of a metric but that it tends to rise as the error falls. So this bisects the estimated SQNR.
  Candidate smallestScoring(const Goal& goal) {
    const auto estimatedSqnr = [&](const Assignment& assignment) {
      return std::min(-10 * std::log10(choices_.costOf(assignment).error), kAsGoodAsFloatSqnr);
    };
    std::map<Assignment, bool> hasPassed;
    std::optional<Candidate> best;
    const auto passes = [&](const Assignment& assignment) {
      if (const auto known = hasPassed.find(assignment); known != hasPassed.end()) return known->second;
      Candidate candidate = scored(make(assignment), goal);
      const bool isEnough = hasPassed[assignment] = goal.isFaithfulEnough(candidate);
      if (!best || (isEnough && candidate.bytes < best->bytes)) best = std::move(candidate);
      return isEnough;
    };
    const Assignment finest = solver_.mostFaithful(INFINITY);
    const Assignment coarsest = solver_.mostFaithful(0);
    if (!passes(finest) || passes(coarsest)) return *std::move(best);
    double passing = estimatedSqnr(finest);
    for (double failing = estimatedSqnr(coarsest); passing - failing > kCloseDecibels;) {
      // Most goals lie nearer to the coarsest model than to float.
      const double middle = failing + std::min((passing - failing) / 2, kLongestStepDecibels);
      (passes(solver_.smallest(errorAt(middle))) ? passing : failing) = middle;
    }
    return *std::move(best);
  }

  const Workshop& workshop_;
  const Choices& choices_;
  const std::optional<Assignment>& start_;
  Solver solver_;
  const Progress& progress_;
  const std::stop_token& stop_;
  double fixedBytes_;
  double spareBytes_ = 0;
  int made_ = 0;
};

std::vector<std::string> floatOperatorsOf(const Model& model) {
  std::vector<std::string> names;
  for (const Module& module : model.modules()) {
    for (const InstrId instr : module.program()) {
      const std::optional<Operation> operation = matchOperation(module, instr);
      if (operation && passes::quantize::computesFloats(module, *operation)) names.push_back(describe(module, instr));
    }
  }
  return names;
}

}  // namespace

bool Goal::isFaithfulEnough(const Candidate& candidate) const {
  return candidate.sqnr >= leastSqnr.value_or(-INFINITY) && (!metric || candidate.score.value_or(NAN) >= metric->least);
}

Candidate searchFor(const Workshop& workshop, const Goal& goal, const std::optional<Assignment>& start,
                    const Progress& progress, const std::stop_token& stop) {
  return Search(workshop, start, progress, stop).run(goal);
}

std::vector<Candidate> traceFrontier(const Workshop& workshop, const Progress& progress, const std::stop_token& stop) {
  const std::optional<Assignment> none;
  return Search(workshop, none, progress, stop).frontier();
}

std::vector<std::string> shortfallsOf(const Workshop& workshop, const Candidate& candidate, const Goal& goal) {
  std::vector<std::string> shortfalls;
  if (goal.mostBytes && candidate.bytes > *goal.mostBytes)
    shortfalls.push_back(fmt::format("it takes {} bytes, over the limit of {}", candidate.bytes, *goal.mostBytes));
  if (const double score = candidate.score.value_or(NAN); goal.metric && !(score >= goal.metric->least))
    shortfalls.push_back(fmt::format("it scores {:.6g}, under the least of {}", score, goal.metric->least));
  if (goal.leastSqnr ? candidate.sqnr < *goal.leastSqnr : !goal.metric && candidate.sqnr < kRuinedSqnr) {
    shortfalls.push_back(
        goal.leastSqnr ? fmt::format("it reaches {:.1f} dB, under the least of {}", candidate.sqnr, *goal.leastSqnr)
                       : fmt::format("it reaches {:.1f} dB, and under {} a model counts as ruined unless a least "
                                     "SQNR says otherwise",
                                     candidate.sqnr, kRuinedSqnr));
  }
  constexpr std::size_t kMostNamed = 5;
  const std::vector<std::string> floats = floatOperatorsOf(candidate.model);
  if (workshop.settings().integersOnly && !floats.empty()) {
    shortfalls.push_back(fmt::format(
        "it has {} in float, for want of integer kernels or of inputs that reach them: {}{}",
        counted(floats.size(), "operator"), join(std::span(floats).first(std::min(floats.size(), kMostNamed)), ", "),
        floats.size() > kMostNamed ? ", ..." : ""));
  }
  const std::vector<Diagnostic> refusals = loadRefusals(candidate.model);
  if (refusals.size() > loadRefusals(workshop.source()).size())
    shortfalls.push_back("LiteRT would refuse it: " + refusals.back().message);
  return shortfalls;
}

}  // namespace passlens::engine::quantize
