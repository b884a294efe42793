#include "app/batch/Answers.h"

#include "app/batch/Drawing.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "app/commands/Targets.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/LowerCase.h"
#include "core/support/Text.h"
#include "views/answers/AnswerPictures.h"
#include "views/text/CompareReport.h"

namespace passlens::app {
namespace {

constexpr std::string_view kAfterPrefix = "after:";

Json textOrNull(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json keypointsJson(const engine::Pose& pose) {
  Json points = Json::array();
  for (const engine::Keypoint& point : pose) {
    points.push_back({{"name", textOrNull(engine::keypointName(pose.size(), points.size()))},
                      {"x", point.x},
                      {"y", point.y},
                      {"score", point.score ? Json(*point.score) : Json()}});
  }
  return points;
}

Json answerJson(const engine::Answer& answer) {
  const engine::Meaning& meaning = answer.meaning;
  Json json = Json::object();
  if (meaning.kind == engine::AnswerKind::None || !answer.problem.empty()) return json;
  json["meaning"] = {{"kind", nameOf(meaning.kind)},
                     {"from", nameOf(meaning.basis)},
                     {"guess", meaning.isGuess()},
                     {"corrected", meaning.isCorrected},
                     {"text", meaning.text()}};
  if (answer.photograph)
    json["photograph"] = {{"width", answer.photograph->width}, {"height", answer.photograph->height}};
  if (meaning.kind == engine::AnswerKind::Boxes) {
    json["detections"] = Json::array();
    for (const auto& [index, score, box, points] : answer.findings.detections) {
      Json& detection = json["detections"].emplace_back(Json{{"index", index},
                                                             {"label", textOrNull(answer.labelOf(index))},
                                                             {"score", score},
                                                             {"box", {box.left, box.top, box.right, box.bottom}}});
      if (!points.empty()) detection["keypoints"] = keypointsJson(points);
    }
  } else if (const std::optional<engine::Mask>& mask = answer.findings.mask) {
    json["mask"] = {{"width", mask->width}, {"height", mask->height}, {"classes", Json::array()}};
    for (const auto& [index, share, label] : answer.classes)
      json["mask"]["classes"].push_back({{"index", index}, {"label", textOrNull(label)}, {"share", share}});
  } else {
    json["poses"] = Json::array();
    for (const engine::Pose& pose : answer.findings.poses)
      json["poses"].push_back({{"keypoints", keypointsJson(pose)}});
  }
  return json;
}

std::string answerText(const engine::Answer& answer) {
  constexpr std::size_t kMostPointsListed = 21;
  const bool hasMeaning = answer.meaning.kind != engine::AnswerKind::None;
  std::string text = answer.summary() + (hasMeaning ? "; " + answer.meaning.basisText() : "") + '\n';
  for (const auto& [index, score, box, points] : answer.findings.detections) {
    text += fmt::format("  {:10.4f}  {:5}  {:20} ({:.3f}, {:.3f}) to ({:.3f}, {:.3f})\n", score, index,
                        answer.labelOf(index), box.left, box.top, box.right, box.bottom);
  }
  for (const auto& [index, score, label] : answer.classes) {
    const std::string figure = hasMeaning ? fmt::format("{:.2f}%", 100 * score) : fmt::format("{:.4f}", score);
    text += fmt::format("  {:>10}  {:5}  {}\n", figure, index, label);
  }
  for (const engine::Pose& pose : answer.findings.poses) {
    for (std::size_t i = 0; i < pose.size() && pose.size() <= kMostPointsListed; ++i) {
      text += fmt::format("  {:>10}  {:5}  {:20} ({:.3f}, {:.3f})\n",
                          pose[i].score ? fmt::format("{:.4f}", *pose[i].score) : "", i,
                          engine::keypointName(pose.size(), i), pose[i].x, pose[i].y);
    }
  }
  return answer.meaning.isGuess() && hasMeaning ? text + "  read as --meaning " + answer.meaning.text() + '\n' : text;
}

}  // namespace

void addAnswerOptions(CLI::App& command, AnswerOptions& options) {
  command.add_option("--picture", options.picture, "Draw the answer on the input picture, in this .png file");
  addRepeatable(
      command, "--meaning", options.meaning,
      "Correct how the outputs are read, as in boxes,order=xywh,threshold=0.3; or mask, keypoints, heatmaps, none");
  addRepeatable(command, "--beside", options.beside,
                "Also give the answer of a target, a back end, `opened`, after:PASS, or another model's file");
  command.add_option("--runner", options.runner, "The same for a command that follows the runner protocol");
  addPythonOption(command, options.python);
}

AnswerReporter::AnswerReporter(AnswerOptions options, const ModelOptions& source, StageOptions& stage)
    : options_(std::move(options)),
      correction_(engine::Correction::parse(join(options_.meaning, ","))),
      modelName_(printable(std::filesystem::path(source.path).filename().string())) {
  require(options_.picture.empty() || lowerCase(options_.picture).ends_with(".png"), "--picture takes a .png file");
  for (const std::string& word : options_.beside) {
    if (engine::isTargetName(word)) targets_[word] = engine::targetNamed(word);
  }
  if (!options_.runner.empty())
    targets_[options_.beside.emplace_back(options_.runner)] = engine::targetWithRunner(options_.runner);
  const bool float16 = stage.device.float16;
  for (auto& [word, target] : targets_) {
    target.python = options_.python;
    target.threads = stage.device.threads;
    target.float16 = float16 && target.heedsFloat16();
    if (target.float16) stage.device.float16 = false;
  }
  stage_ = stage;
}

std::vector<engine::Neighbour> AnswerReporter::neighbours(const Model& opened,
                                                          const passes::PipelineOptions& pipeline) const {
  std::vector<engine::Neighbour> all;
  for (const std::string& word : options_.beside) {
    if (const auto target = targets_.find(word); target != targets_.end()) {
      // It gets the file as it is, unless passes were asked for.
      all.push_back({.title = "on " + target->second.title(),
                     .stage = runTimeline(stage_, opened, "none", pipeline).result(),
                     .target = target->second});
    } else if (const std::optional<BackendId> backend = backendNamed(word)) {
      all.push_back({.title = "on " + word, .backend = backend});
    } else if (word == "opened") {
      all.push_back({.title = "as opened", .stage = opened});
    } else if (word.starts_with(kAfterPrefix)) {
      StageOptions other = stage_;
      other.after = word.substr(kAfterPrefix.size());
      require(!other.after.empty(), "--beside after: needs the name of a pass");
      all.push_back({.title = "after " + printable(other.after),
                     .stage = runTimeline(other, opened, "default", pipeline).result()});
    } else {
      require(std::filesystem::exists(word), "--beside {} is no target, back end or file, nor `opened` or after:PASS",
              quote(word));
      all.push_back({.title = printable(std::filesystem::path(word).filename().string()), .file = word});
    }
  }
  return all;
}

bool AnswerReporter::report(const Model& opened, const passes::PipelineOptions& pipeline, engine::FinishedRun run,
                            Report& report) const {
  for (const engine::InputSource& source : run.sources) {
    std::error_code isMissing;
    require(!equivalent(source.file, options_.picture, isMissing), "{} is an input; draw the answer in another file",
            printable(options_.picture));
  }
  const std::string last = stage_.after.empty() ? stage_.pipeline.value_or("") : stage_.after;
  run.title = fmt::format("{}{} {}", modelName_, last.empty() ? "" : " after " + printable(last),
                          views::placeText(run.options));
  std::vector runs{std::move(run)};
  for (const engine::Neighbour& neighbour : neighbours(opened, pipeline))
    runs.push_back(engine::runBeside(runs[0], neighbour));
  std::vector<engine::Answer> answers =
      engine::answersOf(runs, correction_, runs.size() > 1 || !options_.picture.empty());

  for (const engine::Answer& answer : answers) {
    const std::string prefix = answers.size() > 1 ? answer.title + ": " : "";
    require(answer.problem.empty() || correction_.empty(), "{}{}", prefix, answer.problem);
    if (!answer.problem.empty()) notice(prefix + answer.problem);
    for (const std::string& text : answer.notices) notice(prefix + text);
    if (answer.problem.empty() && (answers.size() > 1 || answer.meaning.kind != engine::AnswerKind::None))
      report.text += prefix + answerText(answer);
    if (&answer == answers.data()) {
      report.json.update(answerJson(answer));
      continue;
    }
    Json& json = report.json["beside"].emplace_back(Json{{"title", answer.title}});
    json.update(answerJson(answer));
    for (std::size_t i = 0; i < answer.classes.size() && answer.meaning.kind == engine::AnswerKind::None; ++i) {
      const auto& [index, score, label] = answer.classes[i];
      json["top_classes"].push_back({{"index", index}, {"score", score}, {"label", textOrNull(label)}});
    }
  }
  const bool hasFindings = answers[0].meaning.kind != engine::AnswerKind::None;
  if (!options_.picture.empty()) {
    const Fonts fonts;
    writeFile(options_.picture, views::AnswerPictures(std::move(answers)).png().toStdString());
    report.json["picture"] = options_.picture;
  }
  return hasFindings;
}

}  // namespace passlens::app
