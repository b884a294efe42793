#include "app/commands/Diff.h"

#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/diff/Alignment.h"
#include "core/diff/ModelDiff.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::app {
namespace {

Json operatorJson(const Model& model, const Location& where) {
  const Module& module = model[where.module];
  const InstrId instr = where.entity.as<Instr>();
  const Origins& origins = module[instr].origins;
  const std::vector<ObjectId> results = objectsWritten(module, instr);
  return {{"subgraph", where.module.value},
          {"index", origins.empty() ? Json() : Json(origins[0])},
          {"operator", instrName(module, instr)},
          {"result", results.empty() || !module.find(results[0]) ? Json() : Json(module[results[0]].name)}};
}

std::string operatorText(const Model& model, const Location& where) {
  const Module& module = model[where.module];
  const std::vector<ObjectId> results = objectsWritten(module, where.entity.as<Instr>());
  return describe(module, where.entity) + (results.empty() ? "" : " -> " + displayName(module, results[0]));
}

Json differenceJson(const Difference& difference) {
  const auto orNull = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json json{{"aspect", nameOf(difference.aspect)},
            {"subject", orNull(difference.subject)},
            {"a", orNull(difference.before)},
            {"b", orNull(difference.after)},
            {"message", difference.text()}};
  if (const std::optional<WeightChange>& weights = difference.weights) {
    json.update({{"differing", weights->differing},
                 {"count", weights->count},
                 {"max_difference", weights->largest},
                 {"relative_difference", weights->relative}});
  }
  return json;
}

void reportOperators(const ModelDiff& diff, const Model& before, const Model& after, Report& report) {
  for (const char* list : {"added", "removed", "changed"}) report.json[list] = Json::array();
  for (const Location& where : diff.removed) {
    report.text += fmt::format("- {}\n", operatorText(before, where));
    report.json["removed"].push_back(operatorJson(before, where));
  }
  for (const Location& where : diff.added) {
    report.text += fmt::format("+ {}\n", operatorText(after, where));
    report.json["added"].push_back(operatorJson(after, where));
  }
  for (const auto& [was, now, differences] : diff.changed) {
    Json json = operatorJson(before, was);
    json["b"] = operatorJson(after, now);
    const bool hasMoved = json["index"] != json["b"]["index"] || was.module != now.module;
    report.text += fmt::format("~ {}{}\n", operatorText(before, was),
                               hasMoved ? ", in B " + describe(after[now.module], now.entity) : "");
    for (const Difference& difference : differences) {
      report.text += fmt::format("    {}\n", difference.text());
      json["differences"].push_back(differenceJson(difference));
    }
    report.json["changed"].push_back(std::move(json));
  }
  report.json["unchanged"] = diff.unchanged;
}

void reportRest(const ModelDiff& diff, const Model& before, const Model& after, bool listsRenames, Report& report) {
  report.json.update({{"interface", diff.interface},
                      {"outside_graph", diff.outsideGraph},
                      {"renamed", Json::array()},
                      {"notes", diff.notes}});
  for (const std::string& change : diff.interface) report.text += fmt::format("! {}\n", change);
  for (const std::string& change : diff.outsideGraph) report.text += fmt::format("* {}\n", change);
  for (const auto& [was, now] : diff.renamed) {
    const std::string& from = before[was.module][was.entity.as<Object>()].name;
    const std::string& to = after[now.module][now.entity.as<Object>()].name;
    if (listsRenames) report.text += fmt::format("renamed: {} -> {}\n", quote(from), quote(to));
    report.json["renamed"].push_back({{"subgraph", was.module.value}, {"a", from}, {"b", to}});
  }
  if (!listsRenames && !diff.renamed.empty())
    report.text += fmt::format("note: renamed tensors: {}; --renames lists them\n", diff.renamed.size());
  for (const std::string& note : diff.notes) report.text += fmt::format("note: {}\n", note);
  report.text += (diff.empty() ? "no differences; " : "") + diff.summary() + "\n";
}

}  // namespace

void DiffCommand::declare(CLI::App& command) {
  addModelOptions(command, sources[0]);
  command.add_option("B", sources[1].path, "The later model")->required();
  command.add_option("--member-b", sources[1].member, "The model to take from B, if it is a container");
  command.add_option("--pipeline", stage.pipeline, "Put both through these passes first");
  command.add_flag("--renames", listsRenames, "List the renamed tensors");
  command.add_flag("--print-diff", printDiff, "Also print the lines of the text form that differ");
}

void DiffCommand::run(Report& report, const Drawer& draw) const {
  const std::array timelines{runTimeline(stage, openModel(sources[0]), "none"),
                             runTimeline(stage, openModel(sources[1]), "none")};
  const Model& before = timelines[0].stages.back().model;
  const Model& after = timelines[1].stages.back().model;
  const ModelDiff diff = diffModels(before, after);
  reportOperators(diff, before, after, report);
  reportRest(diff, before, after, listsRenames, report);
  report.checkFailed = !diff.empty();
  if (printDiff || draw) {
    const Model aligned = alignedWith(before, after);
    if (printDiff) {
      const std::string text = diffText(before, aligned);
      report.text = text + (text.empty() ? "" : "\n") + report.text;
      report.json["diff"] = text;
    }
    if (draw) draw(before, aligned);
  }
  // A broken file is compared as far as it can be, since the diff may show what broke it.
  for (std::size_t side = 0; side < timelines.size(); ++side) {
    try {
      timelines[side].result();
    } catch (const Error&) {
      rethrowWithContext(printable(sources[side].path));
    }
  }
}

}  // namespace passlens::app
