#include "core/text/Printer.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/ir/Casting.h"
#include "core/ir/FileExtras.h"
#include "core/ir/FusedGroups.h"
#include "core/ir/Queries.h"
#include "core/ops/BuiltinOptions.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"

namespace passlens {
namespace {

constexpr std::size_t kMostInlineValues = 8;
constexpr std::size_t kMostInlineBytes = 32;

std::string numberText(float value) { return floatText(value); }
std::string numberText(std::integral auto value) { return std::to_string(value); }

template <class Range>
std::string numbersText(const Range& values) {
  return join(values, ",", [](auto value) { return numberText(value); });
}

template <class Range>
std::string labelsText(const Range& ids) {
  return join(ids, ", ", [](auto id) { return label(id); });
}

std::string nameText(const std::string& name) { return name.empty() ? "" : " " + quote(name); }

std::string originsText(const Origins& origins) { return origins.empty() ? "" : " from(" + numbersText(origins) + ")"; }

std::string backendText(std::optional<BackendId> backend) {
  return backend ? fmt::format(" backend({})", nameOf(*backend)) : "";
}

std::string layoutText(const Layout& layout) {
  if (const auto* strided = std::get_if<Layout::Strided>(&layout.form)) {
    return fmt::format("strided({}, [{}])", strided->offset, numbersText(strided->strides));
  }
  if (const auto* generic = std::get_if<Layout::Generic>(&layout.form)) {
    const auto runText = [](const Run& run) { return fmt::format("[{},{},{}]", run.offset, run.stride, run.count); };
    return "runs(" + join(generic->runs, ", ", runText) + ")";
  }
  return "dense";
}

std::string tensorExtrasText(const TensorExtras& extras) {
  std::string text = extras.omitsRank ? " omits_rank" : "";
  if (!extras.signature.empty()) text += " shape_signature" + shapeText(extras.signature);
  for (const auto& [type, shape, omitsRank] : extras.variantParts)
    text += " holds " + specText({type, shape}) + (omitsRank ? " omits_rank" : "");
  return text;
}

/// Whether listing the values gives the same bytes back.
bool listsExactly(const Bag& bag) {
  if (bag.sparsity || !bag.encoding.empty() || bag.size > static_cast<std::int64_t>(kMostInlineValues) ||
      byteSize(bag.type, bag.size) != bag.data.size()) {
    return false;
  }
  if (bag.type == ElementType::Float32)
    return std::ranges::none_of(bag.data.as<float>(), [](float x) { return std::isnan(x); });
  return isInteger(bag.type) && bytesOf(bag.type) > 0 && bag.type != ElementType::UInt64;
}

/// Prints entities, and remembers the long data that their lines refer to by hash.
class Printer {
public:
  std::string entity(const Module& module, EntityRef ref) {
    const std::string name = label(ref);
    if (const Bag* bag = module.find(ref.as<Bag>())) return "bag " + name + bagText(*bag);
    if (const Object* object = module.find(ref.as<Object>())) return "object " + name + objectText(module, *object);
    if (const Input* input = module.find(ref.as<Input>())) return "input " + name + argText(module, *input);
    if (const Output* output = module.find(ref.as<Output>())) return "output " + name + argText(module, *output);
    if (const Block* block = module.find(ref.as<Block>())) return "block " + name + backendText(block->backend);
    if (const Instr* instr = module.find(ref.as<Instr>())) {
      return (module.position(ref.as<Instr>()) ? "" : "free ") + name + ": " + instrText(module, *instr);
    }
    return module.find(ref.as<Op>()) ? opText(module, ref.as<Op>()) : name;
  }

  std::string model(const Model& model, const PrintOptions& options) {
    std::string text = fmt::format("coco {}\n", kTextFormVersion) + infoText(model.info());
    for (const Module& module : model.modules()) appendModule(text, module);
    if (!options.data || data_.empty()) return text;
    text += '\n';
    for (const auto& [hash, bytes] : data_) text += fmt::format("data #{:016x} x\"{}\"\n", hash, hex(bytes.text()));
    return text;
  }

private:
  std::string bytesText(const Bytes& bytes) {
    if (bytes.size() <= kMostInlineBytes) return valueText(bytes);
    return fmt::format("#{:016x}", data_.emplace(bytes.hash(), bytes).first->first);
  }

  template <class T>
  std::string listText(const std::vector<T>& values) {
    return values.size() <= kMostInlineValues ? "[" + numbersText(values) + "]" : bytesText(Bytes::copyOf(values));
  }

  std::string sparsityText(const Sparsity& sparsity) {
    std::string text =
        fmt::format(" sparse(order={}, blocks={}", listText(sparsity.traversalOrder), listText(sparsity.blockMap));
    for (const Sparsity::Level& level : sparsity.levels) {
      text += fmt::format(", {} {}", level.compressed ? "compressed" : "dense", level.denseSize);
      if (level.compressed) text += fmt::format(" {} {}", listText(level.segments), listText(level.indices));
    }
    return text + ")";
  }

  std::string bagText(const Bag& bag) {
    std::string text = ": " + specText({bag.type, {bag.size}});
    if (bag.role == BagRole::Variable) text += " variable";
    if (bag.isConstant()) {
      text +=
          " = " + (listsExactly(bag) ? previewText({{bag.type, {bag.size}}, bag.data}, bag.size) : bytesText(bag.data));
    }
    if (bag.sparsity) text += sparsityText(*bag.sparsity);
    if (!bag.encoding.empty()) text += " encoding " + quote(bag.encoding);
    if (bag.palette) text += fmt::format(" palette({}, {})", bag.palette->indexBits, bytesText(bag.palette->values));
    text += originsText(bag.origins);
    if (const auto& info = bag.lowerInfo)
      text += fmt::format(" def({}) use({})", info->def_backends().text(), info->use_backends().text());
    if (bag.dataOffset) text += fmt::format(" data_offset({})", *bag.dataOffset);
    if (bag.slot) text += fmt::format(" arena({}, {})", nameOf(bag.slot->backend), bag.slot->offset);
    return text;
  }

  std::string quantizationText(const Quantization& q) {
    std::vector<std::string> parts;
    if (!q.scales.empty()) parts.push_back("scale=" + listText(q.scales));
    if (!q.zeroPoints.empty()) parts.push_back("zero_point=" + listText(q.zeroPoints));
    if (q.axis != 0) parts.push_back(fmt::format("axis={}", q.axis));
    if (!q.min.empty()) parts.push_back("min=" + listText(q.min));
    if (!q.max.empty()) parts.push_back("max=" + listText(q.max));
    if (q.blocks) {
      parts.push_back(fmt::format("blocks=({}, {}, {}{})", label(q.blocks->scales), label(q.blocks->zeroPoints),
                                  q.blocks->blockSize, q.blocks->axes ? ", " + listText(*q.blocks->axes) : ""));
    }
    if (q.mxAxis) parts.push_back(fmt::format("mx_axis={}", *q.mxAxis));
    if (!q.custom.empty()) parts.push_back("custom=" + bytesText(q.custom));
    return " quant(" + join(parts, ", ") + ")";
  }

  std::string viewText(const Module& module, const View& view, std::string_view layout) {
    std::string text = specText(view) + " on " + label(view.bag);
    if (!view.layout.isDense()) text.append(" ").append(layout);
    if (!view.standIn.empty()) text += " stand_in" + shapeText(view.standIn);
    if (view.quantization) text += quantizationText(*view.quantization);
    return text + tensorExtrasText(extrasOf(view, module.find(view.bag)));
  }

  std::string argText(const Module& module, const Arg& arg) {
    std::string text = nameText(arg.name) + ": " + viewText(module, arg, layoutText(arg.layout));
    if (!arg.offsets) return text;
    return text + fmt::format(" name_offset({}) dims_offset({})", arg.offsets->nameOffset, arg.offsets->dimsOffset);
  }

  std::string objectText(const Module& module, const Object& object) {
    const std::string_view pattern = layoutName(object);
    const bool named = pattern == "BCHW" || pattern == "NCHW" || pattern == "BC";
    const char* kind = object.kind == ObjectKind::Feature  ? "feature "
                       : object.kind == ObjectKind::Kernel ? "kernel "
                                                           : "tensor ";
    return nameText(object.name) + ": " + kind +
           viewText(module, object, named ? std::string(pattern) : layoutText(object.layout)) +
           originsText(object.origins);
  }

  std::string opText(const Module& module, OpId id) {
    const Op& op = module[id];
    const auto attributeText = [&](const Attribute& attribute) {
      const auto* bytes = std::get_if<Bytes>(&attribute.value);
      return attribute.name + "=" + (bytes ? bytesText(*bytes) : valueText(attribute.value));
    };
    const auto operandText = [&](const Operand& operand) {
      if (const auto load = safe_cast<Load>(module.find(operand.part))) return label(load->object());
      if (operand.part) return opText(module, operand.part);
      return (operand.use && op.kind != OpKind::Load ? "kernel " : "") + label(operand.use);
    };
    std::string text(nameOf(op.kind));
    if (const std::vector<Attribute> stated = statedAttributes(op.kind, op.attributes); !stated.empty()) {
      text += "{" + join(stated, ", ", attributeText) + "}";
    }
    text += "(" + join(op.operands, ", ", operandText) + ")";
    return op.intermediates.empty() ? text : text + " with(" + labelsText(op.intermediates) + ")";
  }

  std::string operatorExtrasText(const OperatorExtras& extras) {
    std::string text;
    if (extras.coversVersion != 0) text += fmt::format(" covers_version({})", extras.coversVersion);
    if (!extras.mutatedInputs.empty()) text += " mutates[" + numbersText(extras.mutatedInputs) + "]";
    if (extras.optionsFormat != 0) text += fmt::format(" options_format({})", extras.optionsFormat);
    if (extras.largeOptions) text += " large_options";
    if (!extras.customCode.empty()) text += " custom_code " + quote(extras.customCode);
    return extras.customOptions.empty() ? text : text + " custom_options " + bytesText(extras.customOptions);
  }

  std::string modelExtrasText(const ModelExtras& extras) {
    std::string text = extras.omitsRanks ? "omits_ranks\n" : "";
    if (extras.weightAlignment != 0) text += fmt::format("weight_alignment {}\n", extras.weightAlignment);
    if (extras.programAlignment != 0) text += fmt::format("program_alignment {}\n", extras.programAlignment);
    for (const auto& [offset, data] : extras.trailers) text += fmt::format("trailer {} {}\n", offset, bytesText(data));
    for (const auto& [key, tag] : extras.signatureTags)
      text += fmt::format("signature_tag {} {}\n", quote(key), quote(tag));
    if (!extras.plannedUses.empty()) text += "planned_uses " + bytesText(Bytes::copyOf(extras.plannedUses)) + "\n";
    for (const std::string& what : extras.unkept) text += "unkept " + quote(what) + "\n";
    return text;
  }

  std::string instrText(const Module& module, const Instr& instr) {
    std::string text;
    if (const auto* eval = safe_cast<Eval>(&instr)) {
      if (!eval->results.empty()) text = labelsText(eval->results) + " ";
      text += "= " + (eval->root ? opText(module, eval->root) : "_");
      if (!eval->updates.empty()) text += " updates(" + labelsText(eval->updates) + ")";
      if (eval->version != 1) text += fmt::format(" version({})", eval->version);
      if (eval->debugIndex != -1) text += fmt::format(" debug({})", eval->debugIndex);
      text += operatorExtrasText(extrasOf(*eval));
    } else if (const auto* copy = safe_cast<Copy>(&instr)) {
      text = label(copy->into) + " <- " + label(copy->from);
    } else {
      const auto& shuffle = cast<Shuffle>(instr);
      const auto moveText = [](const Shuffle::Move& move) {
        return fmt::format("{}: {} <- {}", shapeText(move.extents), layoutText(move.into), layoutText(move.from));
      };
      text =
          fmt::format("{} <~ {} {{{}}}", label(shuffle.into), label(shuffle.from), join(shuffle.moves, ", ", moveText));
    }
    text += originsText(instr.origins) + backendText(instr.backend);
    if (instr.plainKernel) text += " plain";
    if (!instr.fallbackReason.empty()) text += " because " + quote(instr.fallbackReason);
    for (const PackedOperand& operand : instr.packed) {
      text += fmt::format(" packed {} {} replaces{} data_offset({})", quote(operand.name), bytesText(operand.data),
                          listText(operand.replaces), operand.dataOffset);
    }
    return text;
  }

  std::string infoText(const ModelInfo& info) {
    std::string text;
    if (!info.description.empty()) text += "description " + quote(info.description) + "\n";
    const auto entryText = [](const auto& entry) { return quote(entry.name) + " " + label(entry.arg); };
    for (const Signature& signature : info.signatures) {
      text += fmt::format("signature {} module {} ({}) -> ({})\n", quote(signature.key), signature.module.value,
                          join(signature.inputs, ", ", entryText), join(signature.outputs, ", ", entryText));
    }
    for (const Metadata& entry : info.metadata)
      text += "metadata " + quote(entry.name) + " " + bytesText(entry.data) + "\n";
    text += modelExtrasText(extrasOf(info));
    return info.archive.empty() ? text : text + "archive " + bytesText(info.archive) + "\n";
  }

  void appendModule(std::string& text, const Module& module) {
    const auto append = [&](const auto& ids, std::string_view indent) {
      for (const auto id : ids) text.append(indent).append(entity(module, id)) += '\n';
    };
    const auto appendBlock = [&](BlockId block, std::string_view prefix) {
      text.append(prefix).append(entity(module, block)) += " {\n";
      const std::vector<InstrId> instrs = module.instrs(block);
      std::size_t done = 0;
      for (const auto [first, count] : fusedGroups(module, instrs)) {
        append(std::span(instrs).subspan(done, first - done), "    ");
        text += "    fused {\n";
        append(std::span(instrs).subspan(first, count), "      ");
        text += "    }\n";
        done = first + count;
      }
      append(std::span(instrs).subspan(done), "    ");
      text += "  }\n";
    };
    const Outline& outline = module.outline();
    text += fmt::format("\nmodule {}{}{}{} {{\n", module.id().value, nameText(outline.name),
                        outline.channelsFirst ? " channels_first" : "",
                        outline.debugIndex == -1 ? "" : fmt::format(" debug({})", outline.debugIndex));
    append(module.entity().bag().ids(), "  ");
    append(module.entity().object().ids(), "  ");
    append(module.inputs(), "  ");
    append(module.outputs(), "  ");

    std::vector<bool> listed(module.entity().block().idLimit());
    for (const BlockId block : module.blocks()) {
      appendBlock(block, "  ");
      listed[block.value] = true;
    }
    for (const BlockId block : module.entity().block().ids()) {
      if (!listed[block.value]) appendBlock(block, "  free ");
    }
    std::vector<InstrId> freeInstrs = module.entity().instr().ids();
    std::erase_if(freeInstrs, [&](InstrId instr) { return module.position(instr); });
    append(freeInstrs, "  ");
    std::vector<OpId> freeOps = module.entity().op().ids();
    std::erase_if(freeOps, [&](OpId op) { return !module.entity().edgesTo(op).empty(); });
    append(freeOps, "  free op ");
    text += "}\n";
  }

  std::map<std::uint64_t, Bytes> data_;
};

}  // namespace

std::string printModel(const Model& model, const PrintOptions& options) { return Printer().model(model, options); }

std::string printEntity(const Module& module, EntityRef entity) {
  // A line by itself lacks the braces that show its group.
  const Instr* instr = module.find(entity.as<Instr>());
  return Printer().entity(module, entity) + (instr && instr->group ? " // fused up to " + label(instr->group) : "");
}

}  // namespace passlens
