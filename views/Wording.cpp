#include "views/Wording.h"

#include <QString>

#include <fmt/core.h>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Text.h"

namespace passlens::views {

std::string shortened(std::string_view text, std::size_t most) {
  if (text.size() <= most) return std::string(text);
  const std::size_t reach = std::min(text.size(), 4 * (most + 1));  // A character has at most four bytes.
  const QString start = QString::fromUtf8(text.substr(0, reach));
  const QString end = QString::fromUtf8(text.substr(text.size() - reach));
  const auto room = static_cast<qsizetype>(most);
  if (start.size() <= room) return std::string(text);
  return (start.left(room / 3) + "…" + end.right(room - room / 3)).toStdString();
}

std::string nameText(std::string_view bytes) {
  constexpr std::size_t kLongest = 2000;
  return bytes.size() <= kLongest ? printable(bytes) : printable(shortened(bytes, kLongest));
}

std::string capitalised(std::string text) {
  if (!text.empty() && text[0] >= 'a' && text[0] <= 'z') text[0] += 'A' - 'a';
  return text;
}

std::string compactSpec(const TensorSpec& spec) {
  const std::string extents = join(spec.shape, "×", [](std::int64_t extent) {
    return extent == kDynamic ? std::string("?") : std::to_string(extent);
  });
  return fmt::format("{}[{}]", nameOf(spec.type), spec.ranked ? extents : "*");
}

std::string quantizationText(const TensorSpec& spec) {
  if (spec.isPerChannel()) return fmt::format("per channel, axis {}", spec.quantization->axis);
  return spec.isQuantized() ? fmt::format("scale {:.4g}, zero {}", spec.scale(), spec.zeroPoint()) : "";
}

std::string storageText(std::optional<std::uint64_t> bytes) { return bytes ? sizeText(*bytes) : "dynamic size"; }

std::string originsText(const Origins& origins, std::size_t most) {
  if (origins.empty()) return {};
  if (origins.size() > most) return fmt::format("#{} +{}", origins[0], origins.size() - 1);
  return '#' + join(origins, ", ", [](std::int32_t origin) { return std::to_string(origin); });
}

std::string instrTag(const Module& module, InstrId instr) {
  return module[instr].origins.empty() ? label(instr) : originsText(module[instr].origins);
}

std::string moduleName(const Model& model, ModuleId module) {
  const bool isNamed = module.value < model.modules().size() && !model[module].name().empty();
  return isNamed ? nameText(model[module].name()) : fmt::format("subgraph {}", module.value);
}

std::map<std::string, std::size_t> withCompositesNamed(std::map<std::string, std::size_t> counts,
                                                       const Module& module) {
  const std::string composite(nameOf(OpKind::StablehloComposite));
  for (const InstrId instr : counts.erase(composite) ? module.program() : std::vector<InstrId>()) {
    if (instrName(module, instr) == composite) ++counts[operatorTitle(module, instr)];
  }
  return counts;
}

std::string_view roleOf(const Module& module, const View& view) {
  const Bag* bag = module.find(view.bag);
  if (!bag) return {};
  return isInput(module, view.bag) ? "input" : isOutput(module, view.bag) ? "output" : nameOf(bag->role);
}

std::string_view nameOf(ObjectKind kind) {
  return kind == ObjectKind::Feature ? "feature" : kind == ObjectKind::Kernel ? "kernel" : "tensor";
}

std::string_view nameOf(BagRole role) {
  return role == BagRole::Constant ? "constant" : role == BagRole::Variable ? "variable" : "temporary";
}

}  // namespace passlens::views
