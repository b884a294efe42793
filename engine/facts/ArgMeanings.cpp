#include "engine/facts/ArgMeanings.h"

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/answers/FindMeaning.h"
#include "engine/inputs/ClassScores.h"

namespace passlens::engine {
namespace {

/// Looking for labels takes a while for each output.
constexpr std::size_t kMostClassifiedOutputs = 64;

std::string spelledOut(std::string_view order) {
  static const std::map<char, std::string> kWords{{'l', "left"},  {'t', "top"},    {'r', "right"}, {'b', "bottom"},
                                                  {'w', "width"}, {'h', "height"}, {'s', "score"}};
  return join(order, ", ",
              [](char letter) { return kWords.contains(letter) ? kWords.at(letter) : std::string(1, letter); });
}

std::string detailOf(const Meaning& meaning) {
  if (meaning.kind == AnswerKind::Keypoints) return fmt::format("{} of {}", meaning.points, spelledOut(meaning.order));
  if (meaning.kind != AnswerKind::Boxes) return {};
  if (!meaning.scores) return "each with its scores";
  return meaning.anchors == "none" ? spelledOut(meaning.order) : "relative to anchors";
}

bool isRowOfClassScores(const Model& model, ModuleId module, std::size_t output) try {
  return holdsClassScores(model, module, output);
} catch (const InvalidInput&) {
  return false;  // The packed labels are damaged, which a run will report.
}

}  // namespace

std::string OutputRole::text() const {
  if (name.empty()) return {};
  return fmt::format("{}{}, {}", name, detail.empty() ? "" : " (" + detail + ")", Meaning{.basis = basis}.basisText());
}

std::vector<OutputRole> outputRolesOf(const Model& model, ModuleId module) {
  const ModelOutputs outputs(model, module);
  const Meaning meaning = meaningOf(outputs);
  std::vector<OutputRole> roles(outputs.size());
  if (meaning.grids != Meaning::Grids::None) {
    std::ranges::fill(roles, OutputRole{"one grid of a detector", "", meaning.basis});
  } else if (meaning.kind != AnswerKind::None) {
    roles.at(meaning.output) = {std::string(nameOf(meaning.kind)), detailOf(meaning), meaning.basis};
    for (const auto& [output, name] : {std::pair(meaning.scores, "scores"),
                                       {meaning.classes, "classes"},
                                       {meaning.count, "count"},
                                       {meaning.prototypes, "prototypes"},
                                       {meaning.offsets, "offsets"}}) {
      if (output) roles.at(*output) = {name, "", meaning.basis};
    }
  }
  for (std::size_t i = 0; i < roles.size() && roles.size() <= kMostClassifiedOutputs; ++i) {
    if (!roles[i].name.empty() && meaning.kind != AnswerKind::Keypoints) continue;
    if (isRowOfClassScores(model, module, i))
      roles[i] = {"class scores", "",
                  outputs.metadata().outputs[i].labelFile.empty() ? Basis::Shapes : Basis::Metadata};
  }
  return roles;
}

std::vector<std::string> notesText(const ArgNotes& notes) {
  const auto listed = [](const std::vector<float>& numbers) {
    return join(numbers, ", ", [](float number) { return fmt::format("{:g}", number); });
  };
  std::vector<std::string> lines;
  if (!notes.name.empty() || !notes.description.empty())
    lines.push_back(notes.name + (notes.name.empty() || notes.description.empty() ? "" : ": ") + notes.description);
  if (const std::optional<Normalisation>& numbers = notes.normalisation)
    lines.push_back(fmt::format("mean {}; deviation {}", listed(numbers->mean), listed(numbers->deviation)));
  if (notes.sampleRate > 0) lines.push_back(fmt::format("sound at {} Hz", notes.sampleRate));
  if (notes.threshold) lines.push_back(fmt::format("threshold {:g}", *notes.threshold));
  if (!notes.labelFile.empty()) lines.push_back("labels in " + notes.labelFile);
  return lines;
}

}  // namespace passlens::engine
