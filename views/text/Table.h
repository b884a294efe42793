// The tables of the window, as plain values that any thread can make.
#pragma once

#include "engine/session/Session.h"
#include "engine/timeline/Snapshot.h"

namespace passlens::views {

struct Table {
  struct Column {
    std::string title;
    int width = 100;
    bool numeric = false;
  };
  struct Cell {
    std::string text;
    double number = 0;  ///< What a numeric column is sorted by.
  };
  enum class Tone : std::uint8_t { Plain, Faint, Added, Removed, Warning, Error };
  struct Row {
    Location where;
    std::vector<Cell> cells;
    Tone tone = Tone::Plain;
    std::vector<EntityRef> related;  ///< Selecting one of these marks the row too.
  };

  std::vector<Column> columns;
  std::vector<Row> rows;
  std::string whenEmpty;
  bool isCode = false;  ///< Lines of the text form: no heading, no sorting, a fixed-width font.
};

Table operatorTable(const Model& model, ModuleId module);
Table tensorTable(const Model& model, ModuleId module);
Table bagTable(const Model& model, ModuleId module);
Table globalDataTable(const Model& model);
Table changeTable(const engine::Snapshot& snapshot);
Table diagnosticTable(const std::vector<Diagnostic>& diagnostics);
Table profileTable(const engine::RunResult& run);

}  // namespace passlens::views
