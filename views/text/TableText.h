// Tables as text. In that for a spreadsheet, no name can become a formula or spill into another cell.
#pragma once

#include "views/text/Table.h"

namespace passlens::views {

/// The cells of some rows as they are shown, between tabs. Lines of the text form stay as they are.
std::string tabbedText(const Table& table, std::span<const int> rows);

/// For a terminal: with a heading, in columns of one width each. Empty columns are left out.
std::string alignedText(const Table& table);

/// With a heading, and exact numbers without units.
std::string csvText(const Table& table, std::span<const int> rows);

}  // namespace passlens::views
