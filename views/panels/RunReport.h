#pragma once

#include <QImage>

#include "engine/inspect/RunRecord.h"
#include "views/Theme.h"

namespace passlens::engine {
struct Answer;
}

namespace passlens::views {

/// One run, with all that the window tells of it.
struct RunReport : engine::RunRecord {
  std::string stage;
  QImage picture;  ///< A small copy of the first input that is one.
};

/// The rich text of a Page. The answer may be null.
QString reportPage(const RunReport& report, const engine::Answer* answer, const Theme& theme);

}  // namespace passlens::views
