// Writes the markup of the report.
#pragma once

#include <fmt/core.h>

#include "views/text/Table.h"

namespace passlens::views::html {

/// Any bytes as text that is safe in an element or a quoted attribute, without its middle if it is very long.
std::string text(std::string_view bytes);

/// "#4f5bd5".
std::string colour(std::uint32_t rgb);

/// The id of an entity's card in the graph.
std::string anchorOf(const Location& where);

class Writer {
public:
  /// The arguments are markup already: pass users' text through text().
  template <class... Args>
  void markup(fmt::format_string<const Args&...> format, const Args&... arguments) {
    html_ += fmt::vformat(format, fmt::make_format_args(arguments...));
  }

  void heading(std::string_view title) { markup("<h3>{}</h3>\n", text(title)); }
  void paragraph(std::string_view content, std::string_view style = "") {
    markup("<p class=\"{}\">{}</p>\n", style, text(content));
  }
  /// Large figures side by side, each with its caption.
  void figures(std::span<const std::pair<std::string, std::string>> valuesAndCaptions);
  /// At most `most` rows, and a line that counts the rest. Columns that are empty throughout are left out.
  void table(const Table& table, std::size_t most);

  std::string finish() && { return std::move(html_); }

private:
  void code(const Table& table, std::size_t rows);

  std::string html_;
};

}  // namespace passlens::views::html
