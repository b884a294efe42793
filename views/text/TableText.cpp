#include "views/text/TableText.h"

#include <algorithm>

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

std::string alignedText(const Table& table) {
  constexpr std::size_t kWidestColumn = 60;
  const auto charactersIn = [](std::string_view text) -> std::size_t {
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
  };
  std::vector<std::size_t> widths(table.columns.size());
  for (const Table::Row& row : table.rows) {
    for (std::size_t column = 0; column < widths.size(); ++column)
      widths[column] = std::max(widths[column], std::min(charactersIn(row.cells[column].text), kWidestColumn));
  }
  std::string out;
  const auto addLine = [&](const auto& textOf) {
    std::string line;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string& text = textOf(column);
      const std::size_t width = std::max({widths[column], table.columns[column].title.size(), charactersIn(text)});
      const std::string padding(width - charactersIn(text), ' ');
      line += (table.columns[column].numeric ? padding + text : text + padding) + "  ";
    }
    out += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  };
  addLine([&](std::size_t column) { return table.columns[column].title; });
  for (const Table::Row& row : table.rows) addLine([&](std::size_t column) { return row.cells[column].text; });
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
