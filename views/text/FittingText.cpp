#include "views/text/FittingText.h"

#include <fmt/core.h>

#include "views/text/CompareReport.h"

namespace passlens::views {

std::string fidelityText(const engine::Fitting& fitting) {
  if (!fitting.leastSqnr) return {};
  return fmt::format("its outputs there, beside the original's on PassLens: SQNR {}{}{}", sqnrText(*fitting.leastSqnr),
                     fitting.leastSqnrBefore ? " (before: " + sqnrText(*fitting.leastSqnrBefore) + ")" : "",
                     fitting.ruinsOutputs() ? ", so the target computes the fitted model wrongly" : "");
}

}  // namespace passlens::views
