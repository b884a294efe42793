#include "engine/answers/Meaning.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"

namespace passlens::engine {
namespace {

using Kinds = std::vector<AnswerKind>;
using Words = std::vector<std::string_view>;
using SettingValues = MeaningSetting::Values;

/// For an enum or a flag, whose values are the places of the words.
template <class Field>
MeaningSetting listedSetting(std::string_view name, const Kinds& kinds, Field Meaning::* field, const Words& words,
                             std::string_view summary) {
  const auto get = [=](const Meaning& meaning) { return std::string(words[static_cast<std::size_t>(meaning.*field)]); };
  const auto set = [=](Meaning& meaning, std::string_view text) {
    const auto found = std::ranges::find(words, text);
    if (found != words.end()) meaning.*field = static_cast<Field>(found - words.begin());
    return found != words.end();
  };
  return {name, summary, kinds, SettingValues::Listed, words, get, set};
}

template <class Number>
MeaningSetting numberSetting(std::string_view name, const Kinds& kinds, Number Meaning::* field, SettingValues values,
                             const Words& usual, std::string_view summary) {
  const auto get = [=](const Meaning& meaning) { return fmt::format("{:g}", static_cast<double>(meaning.*field)); };
  const auto set = [=](Meaning& meaning, std::string_view text) {
    constexpr double kLargest = 1e6;
    const std::optional<Number> number = wholeNumber<Number>(text);
    const bool fits = number && std::abs(static_cast<double>(*number)) < kLargest;
    if (fits) meaning.*field = *number;
    return fits;
  };
  return {name, summary, kinds, values, usual, get, set};
}

MeaningSetting outputSetting(std::string_view name, AnswerKind kind, std::optional<std::size_t> Meaning::* field,
                             std::string_view summary) {
  const auto get = [=](const Meaning& meaning) { return meaning.*field ? std::to_string(*(meaning.*field)) : "none"; };
  const auto set = [=](Meaning& meaning, std::string_view text) {
    meaning.*field = wholeNumber<std::size_t>(text);
    return meaning.*field || text == "none";
  };
  return {name, summary, {kind}, SettingValues::OptionalOutput, {}, get, set};
}

MeaningSetting textSetting(std::string_view name, AnswerKind kind, std::string Meaning::* field, const Words& usual,
                           std::string_view summary) {
  const auto get = [=](const Meaning& meaning) { return meaning.*field; };
  const auto set = [=](Meaning& meaning, std::string_view text) { return !(meaning.*field = text).empty(); };
  return {name, summary, {kind}, SettingValues::Free, usual, get, set};
}

std::vector<MeaningSetting> makeSettings() {
  using enum AnswerKind;
  const Kinds every{Boxes, Mask, Keypoints, Heatmaps};
  return {
      numberSetting("threshold", every, &Meaning::threshold, SettingValues::Free, {"0.1", "0.25", "0.5", "0.75"},
                    "The least score that counts"),
      numberSetting("output", every, &Meaning::output, SettingValues::Output, {},
                    "The output with the boxes, the mask, the points or the heatmaps"),
      listedSetting("channels", {Boxes, Mask, Heatmaps}, &Meaning::channelsFirst, {"last", "first"},
                    "The axis that has the numbers of one box or pixel"),
      textSetting("order", Boxes, &Meaning::order, {"ltrb", "tlbr", "xywh", "yxhw", "ltwh"},
                  "A box's numbers: left, top, right, bottom, or the centre's x and y, width and height"),
      textSetting("order", Keypoints, &Meaning::order, {"xy", "yx", "xys", "yxs", "xyz"},
                  "A point's numbers: x, y and score. Any other letter skips a number."),
      listedSetting("units", {Boxes, Keypoints}, &Meaning::inPixels, {"shares", "pixels"},
                    "Whether places run from 0 to 1, or count the input's pixels"),
      outputSetting("scores", Boxes, &Meaning::scores,
                    "The output with a score for each box, or for each of its classes"),
      outputSetting("classes", Boxes, &Meaning::classes, "The output with the class of each box"),
      outputSetting("count", Boxes, &Meaning::count, "The output that says how many boxes are valid"),
      listedSetting("columns", {Boxes}, &Meaning::columns, {"classes", "objectness", "score-class"},
                    "What follows a box in its row: class scores, objectness and those, or one score and a class"),
      listedSetting("grids", {Boxes}, &Meaning::grids, {"none", "yolov3", "yolov5", "yolov8", "yolox", "ssd"},
                    "The detector's family, if each of its grids has outputs of its own"),
      textSetting("anchors", Boxes, &Meaning::anchors, {"none", "ssd", "blaze", "yolox", "metadata"},
                  "What raw boxes are relative to: one of these, or a .npy file"),
      listedSetting("activation", every, &Meaning::squashing, {"none", "sigmoid", "softmax"},
                    "What turns the stored scores into probabilities"),
      listedSetting("background", {Boxes, Mask}, &Meaning::background, {"none", "first", "last"},
                    "The class that stands for nothing"),
      numberSetting("overlap", {Boxes}, &Meaning::overlap, SettingValues::Free, {"0.3", "0.45", "0.7", "1"},
                    "A box gives way to a better one of its class if their intersection over union is more than this"),
      numberSetting("points", {Boxes, Keypoints}, &Meaning::points, SettingValues::Free, {"0", "17", "21"},
                    "How many keypoints a box or a pose has"),
      outputSetting("prototypes", Boxes, &Meaning::prototypes, "The output from which each box's mask is mixed"),
      outputSetting("offsets", Heatmaps, &Meaning::offsets, "The output that moves each point within its cell"),
  };
}

std::string listOfWords(std::span<const std::string_view> words) {
  return join(words, ", ", [](std::string_view word) { return std::string(word); });
}

}  // namespace

std::span<const std::string_view> answerKindNames() {
  static constexpr auto kNames = std::to_array<std::string_view>({"none", "boxes", "mask", "keypoints", "heatmaps"});
  return kNames;
}

std::string_view nameOf(Basis basis) {
  return basis == Basis::Operator ? "operator" : basis == Basis::Metadata ? "metadata" : "shapes";
}

std::string Meaning::basisText() const {
  const std::string source = basis == Basis::Operator   ? "from the post-processing operator"
                             : basis == Basis::Metadata ? "from the metadata"
                                                        : "a guess from the shapes";
  return source + (isCorrected ? ", with your corrections" : "");
}

std::string Meaning::text() const {
  return std::string(nameOf(kind)) + join(settingsOf(kind), "", [&](const MeaningSetting* setting) {
           return fmt::format(",{}={}", setting->name, printable(setting->get(*this)));
         });
}

std::vector<const MeaningSetting*> settingsOf(AnswerKind kind) {
  static const std::vector<MeaningSetting> kSettings = makeSettings();
  std::vector<const MeaningSetting*> settings;
  for (const MeaningSetting& setting : kSettings) {
    if (std::ranges::count(setting.kinds, kind) > 0) settings.push_back(&setting);
  }
  return settings;
}

Correction Correction::parse(std::string_view text) {
  Correction correction;
  for (const std::string_view part : split(text, ",")) {
    if (const std::size_t at = part.find('='); at != std::string_view::npos) {
      correction.settings[std::string(trimmed(part.substr(0, at)))] = trimmed(part.substr(at + 1));
      continue;
    }
    const std::span<const std::string_view> names = answerKindNames();
    const auto found = std::ranges::find(names, trimmed(part));
    if (found == names.end()) invalid("{} is neither NAME=VALUE nor one of: {}", quote(part), listOfWords(names));
    correction.kind = static_cast<AnswerKind>(found - names.begin());
  }
  return correction;
}

void Correction::applyTo(Meaning& meaning) const {
  const std::vector<const MeaningSetting*> known = settingsOf(meaning.kind);
  for (const auto& [name, value] : settings) {
    require(!known.empty(), "the outputs are not taken for boxes, a mask or points, so say which they are before {}",
            quote(name));
    const auto setting = std::ranges::find(known, std::string_view(name), &MeaningSetting::name);
    if (setting == known.end()) {
      invalid("{} is no setting of {}; there are: {}", quote(name), nameOf(meaning.kind),
              join(known, ", ", [](const MeaningSetting* each) { return std::string(each->name); }));
    }
    if (!(*setting)->set(meaning, value)) {
      invalid("{} is no value for {}{}", quote(value), name,
              (*setting)->values == SettingValues::Listed ? "; choose from: " + listOfWords((*setting)->choices) : "");
    }
    // A threshold says how much to show, and nothing of what the numbers mean.
    meaning.isCorrected |= name != "threshold";
  }
}

}  // namespace passlens::engine
