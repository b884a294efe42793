#include "views/panels/TableText.h"

#include <fmt/core.h>

namespace passlens::views {
namespace {

void appendText(std::string& out, std::string_view text, char separator) {
  const bool isFormula = text.find_first_of("=+-@\t\r") == 0;
  const bool needsQuotes = text.find_first_of(std::string{separator, '"', '\r', '\n'}) != std::string_view::npos;
  if (needsQuotes) out += '"';
  if (isFormula) out += '\'';
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  if (needsQuotes) out += '"';
}

}  // namespace

std::string tabbedText(const Table& table, std::span<const int> rows) {
  std::string out;
  for (const int row : rows) {
    if (row != rows.front()) out += '\n';
    for (std::size_t column = 0; const Table::Cell& cell : table.rows[row].cells) {
      if (column > 0) out += '\t';
      if (table.columns[column++].numeric || table.isCode) {
        out += cell.text;
      } else {
        appendText(out, cell.text, '\t');
      }
    }
  }
  return out;
}

std::string csvText(const Table& table, std::span<const int> rows) {
  std::string out;
  const auto endOf = [&](std::size_t column) { return column + 1 < table.columns.size() ? "," : "\r\n"; };
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    appendText(out, table.columns[column].title, ',');
    out += endOf(column);
  }
  for (const int row : rows) {
    for (std::size_t column = 0; const Table::Cell& cell : table.rows[row].cells) {
      if (!table.columns[column].numeric) {
        appendText(out, cell.text, ',');
      } else if (!cell.text.empty()) {
        out += fmt::format("{}", cell.number);
      }
      out += endOf(column++);
    }
  }
  return out;
}

}  // namespace passlens::views
