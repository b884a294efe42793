#include "engine/answers/Answer.h"

#include <algorithm>
#include <cmath>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/answers/Decoders.h"
#include "engine/answers/FindMeaning.h"

namespace passlens::engine {
namespace {

Findings decodeAs(const ModelOutputs& outputs, const Meaning& meaning) {
  constexpr std::array kDecoders{decodeBoxes, decodeMask, decodeKeypoints, decodeHeatmaps};
  return kDecoders.at(static_cast<std::size_t>(meaning.kind) - 1)(outputs, meaning);
}

/// Boxes are cut off at the photograph's edges, and dropped if they lie wholly beyond them.
void moveOntoPhotograph(Findings& findings, const Box& input) {
  const auto across = [&](double x) { return input.left + x * input.width(); };
  const auto down = [&](double y) { return input.top + y * input.height(); };
  const auto movePoints = [&](Pose& pose) {
    for (Keypoint& point : pose) point = {across(point.x), down(point.y), point.score};
  };
  const auto inside = [](double place) { return std::clamp(place, 0.0, 1.0); };
  for (Detection& detection : findings.detections) {
    Box& box = detection.box;
    box = {inside(across(box.left)), inside(down(box.top)), inside(across(box.right)), inside(down(box.bottom))};
    movePoints(detection.points);
  }
  std::erase_if(findings.detections, [](const Detection& each) { return each.box.width() * each.box.height() == 0; });
  std::ranges::for_each(findings.poses, movePoints);
  if (findings.mask) findings.mask->extent = input;
}

/// The bars of a letterbox do not count.
std::vector<RankedClass> classesCovering(const Mask& mask) {
  const auto isOnPhotograph = [](double start, double length, std::int64_t pixel, std::int64_t pixels) {
    const double place = start + length * (pixel + 0.5) / pixels;
    return place >= 0 && place <= 1;
  };
  std::map<std::int32_t, std::int64_t> counts;
  std::int64_t total = 0;
  for (std::int64_t y = 0; y < mask.height; ++y) {
    if (!isOnPhotograph(mask.extent.top, mask.extent.height(), y, mask.height)) continue;
    for (std::int64_t x = 0; x < mask.width; ++x) {
      if (!isOnPhotograph(mask.extent.left, mask.extent.width(), x, mask.width)) continue;
      ++total;
      ++counts[mask.classes[y * mask.width + x]];
    }
  }
  counts.erase(Mask::kNothing);
  std::vector<RankedClass> classes;
  classes.reserve(counts.size());
  for (const auto& [index, count] : counts) classes.push_back({index, 1.0 * count / total});
  std::ranges::stable_sort(classes, std::greater(), &RankedClass::score);
  return classes;
}

void nameClasses(Answer& answer, const FinishedRun& run) {
  constexpr std::int64_t kMostNamed = 1 << 20;
  const Meaning& meaning = answer.meaning;
  const std::optional<std::int64_t> count = answer.findings.classCount;
  if (count > kMostNamed) return;
  const auto namesOf = [&](std::optional<std::size_t> classes) {
    return classNamesFor(run.stage, run.options.entry,
                         meaning.classes.value_or(meaning.scores.value_or(meaning.output)), classes, run.labels);
  };
  ClassNames found = namesOf(count);
  // A mask of one channel has one label, for what is not the background.
  if (meaning.kind == AnswerKind::Mask && count == 2 && found.names.empty()) {
    if (const ClassNames lone = namesOf(1); !lone.names.empty()) found = {{"background", lone.names[0]}};
  }
  for (const std::string& name : found.names) answer.classNames.push_back(printable(name));
  if (!found.misfit.empty()) answer.notices.push_back("the classes have no names: " + found.misfit);
}

std::vector<RankedClass> bestClassesOf(const FinishedRun& run) {
  for (std::size_t i = 0; i < run.outputs.size(); ++i) {
    if (!run.outputs[i]) continue;
    Ranking ranking = topClasses(run.stage, run.options.entry, i, *run.outputs[i], run.labels);
    // Ties at zero say nothing.
    while (ranking.classes.size() > 1 && ranking.classes.back().score == 0) ranking.classes.pop_back();
    if (!ranking.classes.empty()) return std::move(ranking.classes);
  }
  return {};
}

void readFindings(Answer& answer, const ModelOutputs& outputs, const FinishedRun& run) {
  const Meaning& meaning = answer.meaning;
  try {
    answer.findings = decodeAs(outputs, meaning);
  } catch (const InvalidInput& misfit) {
    answer.problem = fmt::format("the outputs cannot be read as {}: {}", nameOf(meaning.kind), misfit.what());
    return;
  }
  moveOntoPhotograph(answer.findings, answer.photograph ? answer.photograph->input : Box());
  if (meaning.kind == AnswerKind::Boxes || meaning.kind == AnswerKind::Mask) nameClasses(answer, run);
  if (meaning.kind == AnswerKind::Mask) answer.classes = classesCovering(*answer.findings.mask);
  for (RankedClass& each : answer.classes) each.label = answer.labelOf(each.index);
  if (outputs.batch() > 1)
    answer.notices.push_back(fmt::format("this is the answer for the first of a batch of {}", outputs.batch()));
  if ((meaning.grids == Meaning::Grids::YoloV3 || meaning.grids == Meaning::Grids::YoloV5) && meaning.anchors == "none")
    answer.notices.emplace_back("the model does not store its anchors, so the sizes of the boxes assume those of COCO");
  if (meaning.kind == AnswerKind::Boxes && !meaning.scores && meaning.grids != Meaning::Grids::Ssd &&
      run.sources.size() == 1 && guessesNormalisation(run.stage, run.options.entry, 0, run.sources[0]))
    answer.notices.emplace_back(
        "the pixels went from -1 to 1, but YOLO mostly takes a mean of 0 and a deviation of 255");
}

Answer answerOf(const ModelOutputs& outputs, const FinishedRun& run, const Correction& correction,
                bool wantsPhotograph) {
  Answer answer{run.title, meaningOf(outputs, correction), outputs.size()};
  // Labels that fit make class scores of a row that could be landmarks.
  const std::size_t main = answer.meaning.output;
  if (answer.meaning.kind == AnswerKind::Keypoints && correction.empty() && run.outputs.at(main) &&
      topClasses(run.stage, run.options.entry, main, *run.outputs[main], run.labels).named) {
    answer.meaning = {};
  }
  const bool hasFindings = answer.meaning.kind != AnswerKind::None;
  if (hasFindings || wantsPhotograph) answer.photograph = photographOf(run.sources, run.inputs);
  if (hasFindings) readFindings(answer, outputs, run);
  if (!hasFindings && wantsPhotograph) answer.classes = bestClassesOf(run);
  return answer;
}

bool haveSameShapes(const ModelOutputs& a, const ModelOutputs& b) {
  bool same = a.size() == b.size();
  for (std::size_t i = 0; same && i < a.size(); ++i) same = a.shape(i) == b.shape(i);
  return same;
}

}  // namespace

std::string Answer::labelOf(std::int64_t index) const {
  return index >= 0 && index < std::ssize(classNames) ? classNames[index] : "";
}

std::string Answer::titleOf(std::int64_t index) const {
  const std::string label = labelOf(index);
  return label.empty() ? fmt::format("class {}", index) : label;
}

std::string Answer::summary() const {
  const std::size_t boxes = findings.detections.size();
  if (meaning.kind == AnswerKind::None) return classes.empty() ? "no boxes, mask or keypoints" : "class scores";
  if (meaning.kind == AnswerKind::Boxes)
    return fmt::format("{}{} {} above {:g}", findings.hasMoreDetections ? "only the best " : "", boxes,
                       boxes == 1 ? "box" : "boxes", meaning.threshold);
  if (meaning.kind == AnswerKind::Mask) return classes.empty() ? "a mask of only background" : "a mask";
  if (findings.poses.size() != 1) return counted(findings.poses.size(), "pose");
  const Pose& pose = findings.poses[0];
  const auto sure = std::ranges::count_if(pose, [&](const Keypoint& each) { return each.reaches(meaning.threshold); });
  return (sure < std::ssize(pose) ? fmt::format("{} of ", sure) : "") + counted(pose.size(), "keypoint");
}

std::vector<Answer> answersOf(std::span<const FinishedRun> runs, const Correction& correction, bool wantsPhotographs) {
  std::vector<Answer> answers;
  std::optional<ModelOutputs> first;
  for (const FinishedRun& run : runs) {
    const ModelOutputs outputs(run.stage, run.options.entry, run.inputs, run.outputs);
    if (!first) first = outputs;
    Correction fitting = correction;
    if (!haveSameShapes(*first, outputs)) {
      fitting.kind.reset();
      const bool hasMeaning = meaningOf(outputs).kind != AnswerKind::None;
      std::erase_if(fitting.settings, [&](const auto& setting) { return !hasMeaning || setting.first != "threshold"; });
    }
    answers.push_back(answerOf(outputs, run, fitting, wantsPhotographs));
  }
  return answers;
}

}  // namespace passlens::engine
