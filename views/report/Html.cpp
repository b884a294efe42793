#include "views/report/Html.h"

#include "core/support/Text.h"
#include "views/Widgets.h"
#include "views/text/Wording.h"

namespace passlens::views::html {
namespace {

const char* classOf(Table::Tone tone) {
  return std::array{"", "faint", "added", "removed", "warning", "error"}[static_cast<int>(tone)];
}

}  // namespace

std::string text(std::string_view bytes) {
  constexpr std::size_t kLongest = 400;
  return escaped(shortened(printable(bytes), kLongest)).toStdString();
}

std::string colour(std::uint32_t rgb) { return fmt::format("#{:06x}", rgb & 0xffffff); }

std::string anchorOf(const Location& where) { return fmt::format("g{}-{}", where.module.value, label(where.entity)); }

void Writer::figures(std::span<const std::pair<std::string, std::string>> valuesAndCaptions) {
  markup("<div class=\"figures\">");
  for (const auto& [value, caption] : valuesAndCaptions) markup("<div><b>{}</b>{}</div>", text(value), text(caption));
  markup("</div>\n");
}

void Writer::code(const Table& table, std::size_t rows) {
  markup("<div class=\"code\">");
  for (const Table::Row& row : std::span(table.rows).first(rows))
    markup("<div class=\"{}\">{}</div>\n", classOf(row.tone), text(row.cells[0].text));
  markup("</div>\n");
}

void Writer::table(const Table& table, std::size_t most) {
  if (table.rows.empty()) return paragraph(table.whenEmpty, "faint");
  const std::span<const Table::Row> rows = std::span(table.rows).first(std::min(most, table.rows.size()));
  if (table.isCode) {
    code(table, rows.size());
  } else {
    std::vector<std::size_t> columns;
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      if (std::ranges::any_of(rows, [&](const Table::Row& row) { return !row.cells[column].text.empty(); }))
        columns.push_back(column);
    }
    const auto styleOf = [&](std::size_t column) {
      return table.columns[column].numeric ? " class=\"n\"" : column == columns.back() ? " class=\"long\"" : "";
    };
    markup("<div class=\"wide\"><table><thead><tr>");
    for (const std::size_t column : columns)
      markup("<th{}>{}</th>", styleOf(column), text(table.columns[column].title));
    markup("</tr></thead><tbody>\n");
    for (const Table::Row& row : rows) {
      markup("<tr class=\"{}\">", classOf(row.tone));
      for (const std::size_t column : columns) markup("<td{}>{}</td>", styleOf(column), text(row.cells[column].text));
      markup("</tr>\n");
    }
    markup("</tbody></table></div>\n");
  }
  if (rows.size() < table.rows.size())
    paragraph(fmt::format("and {} more {}", table.rows.size() - rows.size(), table.isCode ? "lines" : "rows"), "faint");
}

}  // namespace passlens::views::html
