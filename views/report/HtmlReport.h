#pragma once

#include "views/text/CompareReport.h"

namespace passlens::views {

struct ReportContents {
  std::string name;  ///< The model's file.
  std::string pipeline;
  std::shared_ptr<const engine::Timeline> timeline;
  std::shared_ptr<const compare::CompareReport> comparison;  ///< May be null.
  std::string whyNoComparison;
};

/// One page that needs no other file, no network and no script. The model need not be sound. A QGuiApplication must
/// exist. Throws Cancelled.
std::string htmlReport(const ReportContents& contents, const std::stop_token& stop = {});

}  // namespace passlens::views
