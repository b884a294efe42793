#include "views/text/Wording.h"

#include <fmt/core.h>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Text.h"

namespace passlens::views {

std::string shortened(std::string_view text, std::size_t most) {
  // In UTF-8, a character is a first byte and at most three of the form 10xxxxxx.
  const auto continues = [&](std::size_t at) { return (static_cast<unsigned char>(text[at]) & 0xc0U) == 0x80; };
  const auto bytesOfFirst = [&](std::size_t characters) {
    std::size_t at = 0;
    for (; characters > 0 && at < text.size(); --characters) {
      for (const std::size_t last = std::min(++at + 3, text.size()); at < last && continues(at);) ++at;
    }
    return at;
  };
  if (text.size() <= most || bytesOfFirst(most) == text.size()) return std::string(text);
  std::size_t tail = text.size();
  for (std::size_t characters = most - most / 3; characters > 0 && tail > 0; --characters) {
    --tail;
    for (int more = 3; more > 0 && tail > 0 && continues(tail); --more) --tail;
  }
  return fmt::format("{}…{}", text.substr(0, bytesOfFirst(most / 3)), text.substr(tail));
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
