#include "core/formats/Exporter.h"

#include <algorithm>
#include <map>

#include "core/formats/ExportTensor.h"
#include "core/formats/ExportVersions.h"
#include "core/ir/Data.h"
#include "core/ir/FusedGroups.h"
#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/ops/Options.h"
#include "core/ops/OptionsWriter.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

using flatbuffers::Offset;

constexpr std::size_t kBufferAlignment = 16;

/// These hold operator or tensor indices.
constexpr auto kNumberedMetadata =
    std::to_array<std::string_view>({"OfflineMemoryAllocation", "ONE_op_table", "ONE_execution_plan_table",
                                     "model_control_dependencies", "COMPRESSION_METADATA"});

/// The one tensor that a bag becomes. An input or output gives it its name.
View viewOfBag(const Module& module, BagId bag) {
  std::vector<const View*> views;
  for (const InputId input : inputsOn(module, bag)) views.push_back(&module[input]);
  for (const OutputId output : outputsOn(module, bag)) views.push_back(&module[output]);
  const std::vector<ObjectId> objects = dependent_objects(module, bag);
  for (const ObjectId object : objects) views.push_back(&module[object]);
  for (const View* view : views) {
    if (!coversBag(module, *view) || !sameSpec(*view, *views.front())) {
      unsupported("it is seen through a partial, strided or reshaped view");
    }
  }
  if (std::ranges::count_if(objects, [&](ObjectId id) { return static_cast<bool>(producer(module, id)); }) > 1)
    unsupported("it is the result of several operators");
  return views.empty() ? View{{module[bag].type, {module[bag].size}}, bag} : *views.front();
}

class Exporter {
public:
  /// With `dataStart`, buffers go after the FlatBuffer, from that offset on.
  Exporter(const Model& model, FileFormat format, std::optional<std::uint64_t> dataStart)
      : model_(model), format_(format), dataEnd_(dataStart), buffers_{wire::CreateBuffer(builder_)} {}

  ExportedFile run() && {
    std::vector<Offset<wire::SubGraph>> subgraphs;
    for (const Module& module : model_.modules()) subgraphs.push_back(exportModule(module));
    std::vector<Offset<wire::Signature>> signatures;
    for (const Signature& signature : model_.info().signatures) {
      const auto inputs = exportEntries(signature.module, signature.inputs);
      const auto outputs = exportEntries(signature.module, signature.outputs);
      signatures.push_back(wire::CreateSignature(builder_, inputs, outputs, builder_.CreateString(signature.key),
                                                 signature.module.value));
    }
    std::vector<std::int32_t> unnamed;
    const std::vector<Offset<wire::Metadata>> metadata = exportMetadata(unnamed);

    const std::string& description = model_.info().description;
    builder_.Finish(wire::CreateModelDirect(builder_, format_ == FileFormat::Circle ? 0 : 3, &codes_, &subgraphs,
                                            description.empty() ? nullptr : description.c_str(), &buffers_,
                                            unnamed.empty() ? nullptr : &unnamed, &metadata, &signatures),
                    wire::identifierOf(format_));
    const auto tables = std::make_shared<flatbuffers::DetachedBuffer>(builder_.Release());
    file_.parts.insert(
        file_.parts.begin(),
        {{{tables, reinterpret_cast<const std::byte*>(tables->data())}, tables->size()}, padding(tables->size())});
    file_.parts.push_back(model_.info().archive);
    return std::move(file_);
  }

private:
  static Bytes padding(std::uint64_t size) { return Buffer(alignUp(size, kBufferAlignment) - size).freeze(); }

  /// The builder itself checks its size only in a debug build.
  void requireRoom(std::size_t bytes) const {
    constexpr std::size_t kMostBytes = FLATBUFFERS_MAX_BUFFER_SIZE - (64 << 20);
    if (builder_.GetSize() + bytes > kMostBytes) unsupported("the file's tables would take more than 2 GB");
  }

  Offset<flatbuffers::Vector<std::uint8_t>> alignedVector(std::string_view bytes) {
    requireRoom(bytes.size());
    builder_.ForceVectorAlignment(bytes.size(), 1, kBufferAlignment);
    return builder_.CreateVector(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  }

  Offset<wire::Buffer> inlineBuffer(const Bytes& data) {
    return wire::CreateBuffer(builder_, alignedVector(data.text()));
  }

  std::uint32_t bufferFor(const Bytes& data) {
    if (data.empty()) return 0;
    const auto [entry, isNew] = bufferIndices_.emplace(std::pair(data.data(), data.size()), buffers_.size());
    if (isNew && dataEnd_) {
      buffers_.push_back(wire::CreateBuffer(builder_, 0, *dataEnd_, data.size()));
      file_.parts.insert(file_.parts.end(), {data, padding(data.size())});
      *dataEnd_ += alignUp(data.size(), kBufferAlignment);
    } else if (isNew) {
      buffers_.push_back(inlineBuffer(data));
    }
    return entry->second;
  }

  std::uint32_t codeFor(const Operation& operation, int version) {
    const OperatorInfo& info = infoOf(operation.kind);
    const bool unknown = operation.kind == OpKind::Unknown;
    const int code = unknown ? operation.attributes.integer("builtin_code") : info.code;
    if (code == kNoCode || (code < 0 && format_ != FileFormat::Circle))
      unsupported(".{} has no such operator", nameOf(format_));
    const std::string custom(operation.kind == OpKind::Custom ? operation.attributes.text("custom_code")
                             : code == kCustomCode            ? info.fileName
                                                              : "");
    const auto [entry, isNew] = codeIndices_.emplace(std::tuple(code, custom, version), codes_.size());
    if (isNew) {
      const auto name = code == kCustomCode ? builder_.CreateString(custom) : 0;
      codes_.push_back(wire::CreateOperatorCode(builder_, std::min(code, wire::kWideCodeMark), name, version, code));
    }
    return entry->second;
  }

  Offset<wire::Operator> exportOperator(const Module& module, InstrId instr, const wire::TensorIndexOf& indexOf) {
    std::optional<Operation> operation = matchOperation(module, instr);
    if (!operation) unsupported("it is not one operator of a file");
    Attributes& attributes = operation->attributes = withoutFusion(operation->attributes);
    if (attributes.find(wire::kUnknownOptions)) {
      unsupported("its option table, number {}, is unknown to PassLens", attributes.integer(wire::kUnknownOptions));
    }
    if (operation->activation != Activation::None) {
      if (attributes.text("fused_activation_function") != "NONE") unsupported("it has two activations");
      attributes = attributes.with("fused_activation_function",
                                   Symbol{std::string(infoOf(opKindOf(operation->activation)).fileName)});
    }
    if (format_ != FileFormat::Circle && attributes.text("weights_format") == "SHUFFLED16x1FLOAT32") {
      unsupported(".tflite has no 16x1 shuffled weights");
    }
    // Converters write -1 for a missing bias, and only TransposeConv must leave the slot out instead.
    if (const auto bias = infoOf(operation->kind).biasSlot();
        bias && operation->kind == OpKind::TransposeConv && !operation->input(*bias)) {
      operation->inputs.resize(*bias);
    }

    const auto indices = [&](const std::vector<ObjectId>& objects) {
      std::vector<std::int32_t> list(objects.size());
      std::ranges::transform(objects, list.begin(), indexOf);
      return builder_.CreateVector(list);
    };
    const Eval& eval = cast<Eval>(module[instr]);
    const std::uint32_t code = codeFor(*operation, std::max(eval.version, requiredVersion(callOf(module, *operation))));
    // A float16 model has one of these for each constant, and converters leave out their empty tables.
    const bool expands = operation->kind == OpKind::Dequantize || operation->kind == OpKind::Densify;
    const OptionsSlot slot = expands ? OptionsSlot{} : optionsSlotOf(operation->kind);
    const Offset<void> options = slot.tag ? writeOptions(builder_, operation->kind, attributes) : 0;
    const std::string_view custom = attributes.text("custom_options");
    const auto customOptions = custom.empty() ? 0 : alignedVector(custom);
    const auto inputs = indices(operation->inputs);
    const auto outputs = indices(operation->outputs);
    const auto intermediates = operation->intermediates.empty() ? 0 : indices(operation->intermediates);

    wire::OperatorBuilder table(builder_);
    table.add_opcode_index(code);
    table.add_inputs(inputs);
    table.add_outputs(outputs);
    table.add_intermediates(intermediates);
    table.add_custom_options(customOptions);
    table.add_debug_index(eval.debugIndex);
    if (slot.secondUnion) {
      table.add_options2(options);
      table.add_options2_type(static_cast<wire::BuiltinOptions2>(slot.tag));
    } else {
      table.add_options(options);
      table.add_options_type(static_cast<wire::BuiltinOptions>(slot.tag));
    }
    return table.Finish();
  }

  template <class Entity, class Export>
  auto exportEach(const Module& module, const std::vector<Id<Entity>>& ids, Export exportOne) {
    std::vector<decltype(exportOne(ids[0]))> tables;
    for (const Id<Entity> id : ids) {
      renumbered_ |= module[id].origins != Origins{static_cast<std::int32_t>(tables.size())};
      try {
        requireRoom(0);
        tables.push_back(exportOne(id));
      } catch (const Unsupported&) {
        rethrowWithContext("cannot save " + describe(module, id));
      }
    }
    return builder_.CreateVector(tables);
  }

  Offset<wire::SubGraph> exportModule(const Module& module) {
    const std::vector<BagId> bags = module.all<Bag>();
    std::vector<std::int32_t>& tensorOf = tensorIndices_.emplace_back(module.idLimit<Bag>());
    for (std::size_t index = 0; index < bags.size(); ++index) tensorOf[bags[index].value] = index;
    const wire::TensorIndexOf indexOf = [&](ObjectId id) {
      const Object* object = module.find(id);
      return object && object->bag ? tensorOf[object->bag.value] : -1;
    };
    const auto argIndices = [&](const auto& args) {
      std::vector<std::int32_t> list(args.size());
      std::ranges::transform(args, list.begin(), [&](auto arg) { return tensorOf[module[arg].bag.value]; });
      return builder_.CreateVector(list);
    };

    const auto tensors = exportEach(module, bags, [&](BagId bag) {
      return wire::exportTensor(builder_, format_, module[bag], viewOfBag(module, bag), bufferFor(module[bag].data),
                                indexOf);
    });
    const auto operators =
        exportEach(module, module.program(), [&](InstrId instr) { return exportOperator(module, instr, indexOf); });
    const auto inputs = argIndices(module.inputs());
    const auto outputs = argIndices(module.outputs());
    const auto name = module.name().empty() ? 0 : builder_.CreateString(module.name());

    wire::SubGraphBuilder table(builder_);
    table.add_tensors(tensors);
    table.add_inputs(inputs);
    table.add_outputs(outputs);
    table.add_operators(operators);
    table.add_name(name);
    builder_.AddElement<std::int32_t>(wire::debugIndexSlot(format_), module.outline().debugIndex, -1);
    if (format_ == FileFormat::Circle)
      builder_.AddElement<std::int8_t>(wire::kDataFormatSlot, module.outline().channelsFirst, 0);
    return table.Finish();
  }

  template <class Claim>
  auto exportEntries(ModuleId module, const std::vector<Signature::Entry<Claim>>& entries)
      -> Offset<flatbuffers::Vector<Offset<wire::NamedTensor>>> {
    std::vector<Offset<wire::NamedTensor>> tables;
    for (const auto& [name, arg] : entries) {
      const std::int32_t tensor = tensorIndices_[module.value][model_[module][arg].bag.value];
      tables.push_back(wire::CreateNamedTensor(builder_, builder_.CreateString(name), tensor));
    }
    return builder_.CreateVector(tables);
  }

  std::vector<Offset<wire::Metadata>> exportMetadata(std::vector<std::int32_t>& unnamed) {
    // LiteRT looks for offset buffers only in a file that has this entry.
    constexpr std::string_view kLocation = "buffer_location";
    std::vector<Metadata> entries = model_.info().metadata;
    std::erase_if(entries, [&](const Metadata& entry) { return entry.name == kLocation; });
    if (dataEnd_) entries.push_back({std::string(kLocation), Bytes::copyOf(std::string_view("outside flatbuffers"))});

    std::vector<Offset<wire::Metadata>> tables;
    for (const auto& [name, data] : entries) {
      if (renumbered_ && std::ranges::count(kNumberedMetadata, name)) {
        file_.notices.push_back("metadata " + quote(name) +
                                " was left out, because it holds indices that have changed");
        continue;
      }
      const std::int32_t buffer = buffers_.size();
      buffers_.push_back(inlineBuffer(data));
      if (name.empty()) {
        unnamed.push_back(buffer);
      } else {
        tables.push_back(wire::CreateMetadata(builder_, builder_.CreateString(name), buffer));
      }
    }
    return tables;
  }

  const Model& model_;
  FileFormat format_;
  std::optional<std::uint64_t> dataEnd_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Offset<wire::Buffer>> buffers_;
  std::map<std::pair<const std::byte*, std::size_t>, std::uint32_t> bufferIndices_;
  std::vector<Offset<wire::OperatorCode>> codes_;
  std::map<std::tuple<int, std::string, int>, std::uint32_t> codeIndices_;
  std::vector<std::vector<std::int32_t>> tensorIndices_;  ///< By module and bag.
  bool renumbered_ = false;
  ExportedFile file_;
};

}  // namespace

ExportedFile exportModel(const Model& model, FileFormat format, std::uint64_t mostInlineWeights) {
  if (weightBytes(model) <= mostInlineWeights) return Exporter(model, format, std::nullopt).run();
  // The offsets depend on the FlatBuffer's size, which does not depend on their values.
  const std::size_t tableBytes = Exporter(model, format, kBufferAlignment).run().parts.front().size();
  return Exporter(model, format, alignUp(tableBytes, kBufferAlignment)).run();
}

}  // namespace passlens
