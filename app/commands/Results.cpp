#include "app/commands/Results.h"

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "engine/timeline/MatchedOperators.h"

namespace passlens::app {

std::string jsonText(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

void reportDiagnostics(std::span<const Diagnostic> diagnostics, Report& report) {
  constexpr int kMostWarnings = 10;
  int warnings = 0;
  Json& list = report.json["diagnostics"] = Json::array();
  for (const auto& [severity, where, message] : diagnostics) {
    list.push_back({{"severity", severity == Severity::Error ? "error" : "warning"},
                    {"subgraph", where.module ? Json(where.module.value) : Json()},
                    {"entity", where.entity ? Json(label(where.entity)) : Json()},
                    {"message", message}});
    if (severity == Severity::Warning && ++warnings <= kMostWarnings) notice("warning: " + message);
  }
  if (warnings > kMostWarnings)
    notice(fmt::format("and {} more warnings, which --json lists", warnings - kMostWarnings));
}

void reportVerdict(const engine::Verdict& verdict, Report& report) {
  report.checkFailed = verdict.isDifferent();
  report.isNotJudged = verdict.kind == engine::Verdict::Kind::NotJudged;
  const engine::Coverage& covered = verdict.coverage;
  report.json["verdict"] = nameOf(verdict.kind);
  report.json["reason"] = verdict.reason.empty() ? Json() : Json(verdict.reason);
  report.json["coverage"] = {{"signatures", covered.signatures},
                             {"signatures_in_all", covered.signaturesInAll},
                             {"steps", covered.steps},
                             {"given_inputs", covered.givenInputs},
                             {"random_inputs", covered.randomInputs},
                             {"outputs", covered.outputs},
                             {"outputs_in_all", covered.outputsInAll},
                             {"notes", covered.notes}};
}

Json mismatchJson(const engine::Timeline& timeline, const engine::ValueMismatch& mismatch) {
  const Rewrite* rewrite = mismatch.moment.rewrite ? &engine::rewriteAt(timeline, mismatch.moment) : nullptr;
  return {{"pass", timeline.stages[mismatch.moment.stage].pass},
          {"rewrite", mismatch.moment.rewrite},
          {"at", engine::momentText(timeline, mismatch.moment)},
          {"reason", rewrite ? Json(rewrite->reason) : Json()},
          {"subgraph", rewrite ? Json(rewrite->anchor.module.value) : Json()},
          {"operators", rewrite ? engine::operatorsMatchedAt(timeline, mismatch.moment) : Origins()},
          {"tensor", mismatch.tensor.entity ? Json(mismatch.tensorName) : Json()},
          {"message", mismatch.message}};
}

Json tensorJson(std::string_view name, const TensorSpec& spec) {
  Json json{{"name", name}, {"type", nameOf(spec.type)}, {"shape", spec.ranked ? Json(spec.shape) : Json()}};
  if (spec.isQuantized())
    json["quantization"] = {{"scale", spec.quantization->scales}, {"zero_point", spec.quantization->zeroPoints}};
  return json;
}

}  // namespace passlens::app
