#include "views/text/ScopeTables.h"

#include <fmt/core.h>

#include "core/support/Text.h"

namespace passlens::views {
namespace {

Table tableOfFigures(const Table::Column& first) {
  return {.columns = {first,
                      {"Operators", 85, true},
                      {"Parameters", 90, true},
                      {"Weights", 80, true},
                      {"MACs", 75, true},
                      {"Time", 90, true},
                      {"Worst error", 90, true}},
          .whenEmpty = "This graph has no operators."};
}

Table::Row rowOfFigures(const Module& stage, const std::string& name, const engine::Figures& figures) {
  const auto cell = [](auto amount, bool isKnown, const std::string& text) {
    return Table::Cell{isKnown ? text : "", static_cast<double>(amount)};
  };
  const double milliseconds = figures.milliseconds.value_or(0);
  const double error = figures.worstError.value_or(0);
  return {{stage.id(), figures.main},
          {{name},
           cell(figures.operators, true, std::to_string(figures.operators)),
           cell(figures.parameters, figures.parameters > 0, countText(figures.parameters)),
           cell(figures.bytes, figures.bytes > 0, sizeText(figures.bytes)),
           cell(figures.macs, figures.macs > 0, countText(figures.macs)),
           cell(milliseconds, figures.milliseconds.has_value(), fmt::format("{:.3f} ms", milliseconds)),
           cell(error, figures.worstError.has_value(), fmt::format("{:.2g}", error))}};
}

}  // namespace

Table scopeTable(const Module& stage, const engine::ScopeTree& tree, std::span<const engine::Figures> figures,
                 int depth) {
  Table table = tableOfFigures({"Scope", 280});
  table.columns.push_back({"Kind"});
  for (std::size_t number = 0; const engine::ScopeNode& scope : tree.scopes()) {
    const engine::Figures& own = figures[number++];
    if (scope.depth > depth || own.operators == 0) continue;
    table.rows.push_back(rowOfFigures(stage, scope.depth == 0 ? "(all)" : scope.path, own));
    table.rows.back().cells.push_back({scope.kind});
  }
  return table;
}

Table kindTable(const Module& stage, std::span<const std::pair<std::string, engine::Figures>> kinds) {
  Table table = tableOfFigures({"Operator", 280});
  for (const auto& [name, figures] : kinds) {
    table.rows.push_back(rowOfFigures(stage, name, figures));
  }
  return table;
}

}  // namespace passlens::views
