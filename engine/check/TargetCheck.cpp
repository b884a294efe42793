#include "engine/check/TargetCheck.h"

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/target/TargetText.h"

namespace passlens::engine::check {

Finding findingOn(const TargetReport& report, const TargetRule& rule) {
  constexpr std::size_t kMostRejectionsListed = 20;
  // A refusal that no operator could be found for is never within a budget, since its size is not known.
  const bool isAllowed = report.runs && !report.rejected.empty() && report.rejected.size() <= rule.mostRejected;
  Finding finding{.outcome = report.takesAll || isAllowed ? Outcome::Passed : Outcome::Failed,
                  .message = fmt::format("{} ({})", report.summary(), report.runtime),
                  .value = report.rejected.size(),
                  .limit = rule.mostRejected};
  if (!report.runs) finding.message += "\n" + report.failure;
  for (const Rejection& each :
       std::span(report.rejected).first(std::min(report.rejected.size(), kMostRejectionsListed)))
    finding.message +=
        fmt::format("\n{}: {}", describe(report.model[each.instr.module], each.instr.entity), each.reason);
  return finding;
}

Finding findingOnFigure(const TargetReport& report, const std::string& figure, double budget) {
  const auto found = report.figures.find(figure);
  if (found == report.figures.end()) {
    const std::string others = join(report.figures, ", ", [](const auto& entry) { return entry.first; });
    return {.outcome = Outcome::NotJudged,
            .message = fmt::format("{} reports no {}; it reports {}", report.target.title(), quote(figure),
                                   others.empty() ? "no figure" : others),
            .limit = budget};
  }
  const auto [title, amount] = figureText(figure, found->second);
  const bool isOver = found->second > budget;
  return {.outcome = isOver ? Outcome::Failed : Outcome::Passed,
          .message = fmt::format("{}: {}, {} the budget of {}", title, amount, isOver ? "over" : "within", budget),
          .value = found->second,
          .limit = budget};
}

}  // namespace passlens::engine::check
