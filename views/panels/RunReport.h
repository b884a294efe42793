#pragma once

#include <QImage>

#include "engine/session/Session.h"
#include "views/Theme.h"
#include "views/inputs/InputSource.h"
#include "views/inputs/TopClasses.h"

namespace passlens::views {

struct RunRequest {
  engine::RunOptions options;
  std::vector<InputSource> sources;  ///< One for each input of the entry module.
  std::filesystem::path labels;      ///< Empty: the model's own, or a file that lies beside it or an input.
};

/// One run, with all that the window tells of it.
struct RunReport {
  RunRequest request;
  std::string stage;
  std::vector<Tensor> inputs;
  engine::RunResult result;
  std::vector<Ranking> rankings;  ///< By output.
  std::vector<std::string> labelNotices;
  QImage picture;  ///< A small copy of the first input that is one.
};

/// Runs what it can of the stage, with a profile. Throws as runStage() does.
RunReport runAndReport(const Model& stage, const std::filesystem::path& modelFile, const RunRequest& request,
                       std::vector<Tensor> inputs, const std::stop_token& stop);

/// The rich text of a Page.
QString reportPage(const RunReport& report, const Theme& theme);

}  // namespace passlens::views
