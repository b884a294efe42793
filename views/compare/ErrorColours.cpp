#include "views/compare/ErrorColours.h"

#include <cmath>

namespace passlens::views {

OutsideColours errorColours(const compare::CompareReport& report, ErrorShare share) {
  // A few operators that are all but exact would otherwise leave the rest one shade of hot.
  constexpr double kWidestSpan = 30;
  OutsideColours colours{share == ErrorShare::Own ? "Own error" : "Total error", {}, "dB", true};
  const auto sqnrOf = [&](const compare::TensorComparison& tensor) {
    return (share == ErrorShare::Own ? tensor.own : tensor.total).sqnr();
  };
  double lowest = INFINITY;
  for (const compare::TensorComparison& tensor : report.result.tensors) lowest = std::min(lowest, sqnrOf(tensor));
  lowest = std::max(lowest, 0.0);  // There the error is as large as the values.
  for (const compare::TensorComparison& tensor : report.result.tensors) {
    const compare::TensorSite& site = tensor.sites[report.request.shown];
    const ModuleId module = locationOf(report, tensor).module;
    const double amount = std::clamp(sqnrOf(tensor), lowest, lowest + kWidestSpan);
    std::vector<EntityRef> entities(site.instrs.begin(), site.instrs.end());
    if (site.object) entities.emplace_back(site.object);
    for (const EntityRef entity : entities) {
      double& known = colours.amounts.emplace(Location{module, entity}, amount).first->second;
      known = std::min(known, amount);
    }
  }
  return colours;
}

}  // namespace passlens::views
