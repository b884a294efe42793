#include <cmath>

#include "app/commands/CommandLine.h"
#include "app/commands/Inputs.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/support/Error.h"
#include "engine/inspect/Activations.h"
#include "engine/session/StageInterfaces.h"
#include "engine/session/SteadyProfile.h"
#include "views/text/ScopeTables.h"
#include "views/text/TableText.h"

namespace passlens::app {
namespace {

Json withFigures(Json json, const engine::Figures& figures) {
  json.update({{"operators", figures.operators},
               {"parameters", figures.parameters},
               {"weight_bytes", figures.bytes},
               {"macs", figures.macs}});
  if (figures.milliseconds) json["ms"] = *figures.milliseconds;
  // JSON has no infinity.
  if (figures.worstError)
    json["worst_error"] = std::isinf(*figures.worstError) ? Json("inf") : Json(*figures.worstError);
  return json;
}

struct ScopesCommand {
  ModelOptions source;
  StageOptions stage;
  InputOptions inputs;
  std::optional<int> depth;
  bool profile = false;
  bool errors = false;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    addStageOptions(command, stage);
    addInputOptions(command, inputs);
    command.add_option("--depth", depth, "How many levels to list. The text has 2 unless told, and the JSON all.")
        ->check(CLI::Range(0, 1000));
    command.add_flag("--profile", profile, "Run the model, and add the times");
    command.add_flag("--error", errors, "Add the worst errors, against the model as opened on the reference back end");
  }

  void run(Report& report) const {
    const Model model = openModel(source);
    const bool runs = profile || errors;
    require(runs || !inputs.givesAny(), "inputs are only for --profile and --error");
    PreparedRun prepared = runs ? prepareRun(stage, inputs, model)
                                : PreparedRun{.run = engine::RunOptions(), .pipeline = pipelineOptionsOf(stage, model)};
    const ModuleId entry = prepared.pipeline.entry;
    require(entry.value < model.modules().size(), "the model has no subgraph");
    const engine::Timeline timeline = runTimeline(stage, model, runs ? "default" : "none", prepared.pipeline);
    reportDiagnostics(timeline.stages.front().diagnostics, report);
    const Model& last = timeline.result();

    engine::RunRecord record{.request = {.options = prepared.run}};
    if (runs) record.inputs = engine::inputsForStage(model[entry], last[entry], prepared.inputs);
    if (profile) {
      engine::RunOptions options = prepared.run;
      options.profile = true;
      const auto measure = [&](const engine::RunOptions& own) {
        return record.sessions->run(last, record.inputs, own, caller().stop);
      };
      record.result = measure(options);
      report.json["profile_runs"] = engine::steadyProfile(record.result, options, measure, engine::kAskedProfileBudget);
    }
    std::map<Location, double> distances;
    if (errors) distances = engine::measureActivations(last, entry, &model, record, caller().stop);
    reportFigures(engine::ScopeTree(model[entry]), last[entry],
                  {profile ? &record.result : nullptr, errors ? &distances : nullptr}, report);
  }

  void reportFigures(const engine::ScopeTree& tree, const Module& module, const engine::Measurements& measured,
                     Report& report) const {
    constexpr int kUsualDepth = 2;
    const std::vector<engine::Figures> figures = engine::figuresByScope(module, tree, tree.scopesIn(module), measured);
    const auto kinds = engine::figuresByKind(module, measured);
    report.text = views::alignedText(views::scopeTable(module, tree, figures, depth.value_or(kUsualDepth))) + '\n' +
                  views::alignedText(views::kindTable(module, kinds));
    report.json.update({{"subgraph", module.id().value}, {"scopes", Json::array()}, {"kinds", Json::array()}});
    for (std::size_t number = 0; report.wantsJson && number < figures.size(); ++number) {
      const engine::ScopeNode& scope = tree.scopes()[number];
      if (scope.depth > depth.value_or(INT32_MAX) || figures[number].operators == 0) continue;
      report.json["scopes"].push_back(
          withFigures({{"path", scope.path},
                       {"parent", scope.parent < 0 ? Json() : Json(tree[scope.parent].path)},
                       {"depth", scope.depth},
                       {"kind", scope.kind}},
                      figures[number]));
    }
    for (const auto& [name, own] : kinds) report.json["kinds"].push_back(withFigures({{"operator", name}}, own));
  }
};

}  // namespace

void addScopesCommand(CommandLine& line) {
  line.add<ScopesCommand>("scopes", "Give parameters, MACs, time and error by layer and by kind of operator");
}

}  // namespace passlens::app
