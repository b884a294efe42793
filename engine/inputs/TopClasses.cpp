#include "engine/inputs/TopClasses.h"

#include <algorithm>
#include <cmath>

#include "core/formats/Files.h"
#include "core/formats/ModelNotes.h"
#include "core/support/Error.h"
#include "core/support/Limits.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/inputs/ClassScores.h"

namespace passlens::engine {
namespace {

constexpr std::size_t kMostRanked = 5;

}  // namespace

ClassNames classNamesFor(const Model& model, ModuleId module, std::size_t outputIndex,
                         std::optional<std::size_t> classes, const LabelChoice& labels) {
  const auto namesIn = [&](const LabelFile& file) {
    ClassNames found = classNames(file.lines, classes.value_or(file.lines.size()));
    if (found.names.empty()) found.misfit = file.name + " " + found.misfit;
    return found;
  };
  if (labels.given) return namesIn(*labels.given);
  if (module.value == 0) {
    const LabelFile packed{"the model's label file", embeddedLabels(model, outputIndex)};
    if (!packed.lines.empty()) return namesIn(packed);
  }
  if (!classes) return {};
  for (const LabelFile& file : labels.nearby) {
    if (ClassNames found = namesIn(file); !found.names.empty()) return found;
  }
  return {};
}

LabelFile readLabelFile(const std::filesystem::path& file) {
  const std::string name = printable(file.string());
  const Bytes content = readFile(file);
  try {
    require(content.size() <= limits::kUnpackedTextBytes, "it has {}; the limit for labels is {}",
            sizeText(content.size()), sizeText(limits::kUnpackedTextBytes));
    return {name, parseLabels(content.text())};
  } catch (const InvalidInput&) {
    rethrowWithContext(name);
  }
}

Ranking topClasses(const Model& model, ModuleId module, std::size_t outputIndex, const Tensor& value,
                   const LabelChoice& labels) {
  if (!isOneRow(value)) return {};
  const auto [names, misfit] = classNamesFor(model, module, outputIndex, value.count(), labels);
  if (!holdsClassScores(model, module, outputIndex, labels.given && !names.empty())) return {};

  std::vector<RankedClass> classes;
  for (const double score : realValues(value)) classes.push_back({std::ssize(classes), score});
  std::ranges::stable_sort(classes, std::greater(),
                           [](const RankedClass& c) { return std::isnan(c.score) ? -INFINITY : c.score; });
  classes.resize(std::min(kMostRanked, classes.size()));
  for (RankedClass& ranked : classes) ranked.label = names.empty() ? "" : printable(names[ranked.index]);
  return {std::move(classes), !names.empty(), misfit};
}

std::vector<std::string> labelNotices(std::span<const Ranking> rankings, const LabelChoice& labels) {
  // One file serves all outputs, and need fit only one.
  if (labels.given && std::ranges::any_of(rankings, &Ranking::named)) return {};
  std::vector<std::string> notices;
  for (std::size_t index = 0; index < rankings.size(); ++index) {
    if (!rankings[index].misfit.empty())
      notices.push_back(fmt::format("the classes of output {} have no names: {}", index, rankings[index].misfit));
  }
  if (labels.given && notices.empty()) {
    notices.push_back(fmt::format("{} has {}, but no output is a row of that many class scores", labels.given->name,
                                  counted(labels.given->lines.size(), "line")));
  }
  return notices;
}

}  // namespace passlens::engine
