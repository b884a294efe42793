#include "core/formats/Exporter.h"

#include <algorithm>
#include <map>

#include "core/formats/ExportMetadata.h"
#include "core/formats/ExportTensor.h"
#include "core/formats/OperatorVersions.h"
#include "core/formats/Palettes.h"
#include "core/formats/Tail.h"
#include "core/ir/Data.h"
#include "core/ir/FusedGroups.h"
#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ops/BuiltinOptions.h"
#include "core/ops/OperatorTable.h"
#include "core/ops/OptionsWriter.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

using flatbuffers::Offset;

/// When weights go after the FlatBuffer for their size, so do custom options that are larger than this.
constexpr std::size_t kMostInlineOptions = 1 << 20;

/// Larger data within the FlatBuffer is not copied into it. It gets a gap there, and fills that only in the file.
constexpr std::size_t kMostCopiedBytes = 64 << 10;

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

/// The operation as a file lists it, with its activation among its attributes.
Operation operationToSave(const Module& module, InstrId instr, FileFormat format) {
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
  if (format != FileFormat::Circle && attributes.text("weights_format") == "SHUFFLED16x1FLOAT32") {
    unsupported(".tflite has no 16x1 shuffled weights");
  }
  // Converters write -1 for a missing bias, and only TransposeConv must leave the slot out instead.
  if (const auto bias = infoOf(operation->kind).biasSlot();
      bias && operation->kind == OpKind::TransposeConv && !operation->input(*bias)) {
    operation->inputs.resize(*bias);
  }
  return *std::move(operation);
}

Bytes bytesAttribute(const Attributes& attributes, std::string_view name) {
  if (const auto* bytes = std::get_if<Bytes>(attributes.find(name))) return *bytes;
  return attributes.find(name) ? Bytes::copyOf(attributes.text(name)) : Bytes();
}

/// Of weights and custom options.
std::uint64_t bulkBytes(const Model& model) {
  std::uint64_t bytes = weightBytes(model);
  for (const Module& module : model.modules()) {
    for (const OpId op : module.all<Op>()) bytes += module[op].attributes.text("custom_options").size();
  }
  return bytes;
}

class Exporter {
public:
  /// Offsets into the tail are right only if the FlatBuffer turns out to take `tableBytes`.
  Exporter(const Model& model, FileFormat format, bool isTooLarge, std::uint64_t tableBytes)
      : model_(model),
        extras_(extrasOf(model.info())),
        format_(format),
        isTooLarge_(isTooLarge),
        tail_(tableBytes),
        builder_(expectedBytes()),
        buffers_{wire::CreateBuffer(builder_)} {}

  /// Gives the FlatBuffer, with its gaps still unfilled.
  Bytes writeTables() {
    std::vector<Offset<wire::SubGraph>> subgraphs;
    for (const Module& module : model_.modules()) subgraphs.push_back(exportModule(module));
    for (const auto& [rise, count] : versionRises_) {
      const auto& [kind, from, to] = rise;
      notices_.push_back(fmt::format("{} rises from version {} to {}{}, which older runtimes and compilers refuse",
                                     nameOf(kind), from, to, count > 1 ? fmt::format(" in {} places", count) : ""));
    }
    std::vector<Offset<wire::Signature>> signatures;
    for (const Signature& signature : model_.info().signatures) signatures.push_back(exportSignature(signature));
    std::vector<std::int32_t> unnamed;
    const auto metadata = builder_.CreateVector(exportMetadata(unnamed));

    const auto codeList = builder_.CreateVector(codes_);
    const auto subgraphList = builder_.CreateVector(subgraphs);
    const auto description = unlessEmpty(model_.info().description);
    const auto bufferList = builder_.CreateVector(buffers_);
    const auto unnamedList = unnamed.empty() ? 0 : builder_.CreateVector(unnamed);
    const auto signatureList = builder_.CreateVector(signatures);
    builder_.Finish(wire::CreateModel(builder_, wire::schemaVersionOf(format_), codeList, subgraphList, description,
                                      bufferList, unnamedList, metadata, signatureList),
                    wire::identifierOf(format_));
    const auto tables = std::make_shared<flatbuffers::DetachedBuffer>(builder_.Release());
    return {{tables, reinterpret_cast<const std::byte*>(tables->data())}, tables->size()};
  }

  /// Cuts what writeTables() gave into parts, with the right data in the place of each gap.
  std::vector<Bytes> withGapsFilled(const Bytes& tables) const {
    std::vector<Bytes> parts;
    std::size_t next = 0;
    for (const auto& [fromEnd, data] : gaps_) {
      const std::size_t start = tables.size() - fromEnd;
      parts.insert(parts.end(), {tables.slice(next, start - next), data});
      next = start + data.size();
    }
    parts.push_back(tables.slice(next, tables.size() - next));
    return parts;
  }

  wire::TailWriter& tail() { return tail_; }
  const std::vector<std::string>& notices() const { return notices_; }

private:
  bool keepsWeightsInTail() const { return isTooLarge_ || extras_.weightAlignment > 0; }

  /// Memory that is never written costs nothing, but a builder that grows copies its gaps too.
  std::size_t expectedBytes() const {
    const std::size_t bulk = keepsWeightsInTail() ? 0 : bulkBytes(model_);
    return 1024 + bulk + bulk / 8;
  }

  Offset<flatbuffers::String> unlessEmpty(const std::string& text) {
    return text.empty() ? 0 : builder_.CreateString(text);
  }

  /// The builder itself checks its size only in a debug build.
  void requireRoom(std::size_t bytes) const {
    constexpr std::size_t kMostBytes = FLATBUFFERS_MAX_BUFFER_SIZE - (64 << 20);
    if (builder_.GetSize() + bytes > kMostBytes) unsupported("the file's tables would take more than 2 GB");
  }

  Offset<flatbuffers::Vector<std::uint8_t>> alignedVector(const Bytes& bytes) {
    requireRoom(bytes.size());
    builder_.ForceVectorAlignment(bytes.size(), 1, wire::kBufferAlignment);
    if (bytes.size() <= kMostCopiedBytes) return builder_.CreateVector(bytes.as<std::uint8_t>().data(), bytes.size());
    std::uint8_t* gap = nullptr;
    const auto vector = builder_.CreateUninitializedVector(bytes.size(), &gap);
    gaps_.emplace(vector.o - sizeof(flatbuffers::uoffset_t), bytes);  // The vector's length comes first.
    return vector;
  }

  std::uint32_t addInlineBuffer(const Bytes& data) {
    buffers_.push_back(wire::CreateBuffer(builder_, alignedVector(data)));
    return buffers_.size() - 1;
  }

  std::uint32_t bufferFor(const Bytes& data) {
    if (data.empty()) return 0;
    const auto [entry, isNew] = bufferIndices_.emplace(std::pair(data.data(), data.size()), buffers_.size());
    if (isNew && keepsWeightsInTail()) {
      buffers_.push_back(wire::CreateBuffer(builder_, 0, tail_.add(data, extras_.weightAlignment), data.size()));
    } else if (isNew) {
      addInlineBuffer(data);
    }
    return entry->second;
  }

  int versionOf(const Module& module, const Operation& operation, const Eval& eval) {
    const int required = requiredVersion(module, operation);
    if (required <= std::max(eval.version, extrasOf(eval).coversVersion)) return eval.version;
    ++versionRises_[{operation.kind, eval.version, required}];
    return required;
  }

  /// If they point at an NPU's program, it goes into the tail, and they point at its new place.
  Bytes customOptionsOf(const Attributes& attributes, const OperatorExtras& extras) {
    Bytes options = bytesAttribute(attributes, "custom_options");
    if (options.empty()) return extras.customOptions;
    if (!bytecodeRange(options.text())) return options;
    const Bytes program = bytesAttribute(attributes, kBytecodeAttribute);
    if (program.empty()) unsupported("its options point at an NPU program that the model does not have");
    const std::optional<Bytes> moved =
        withBytecodeRange(options.text(), {tail_.add(program, extras_.programAlignment), program.size()});
    if (!moved) unsupported("its options have too few bits for the new offset of its NPU program");
    return *moved;
  }

  std::uint32_t codeFor(const Operation& operation, int version, const OperatorExtras& extras) {
    const OperatorInfo& info = infoOf(operation.kind);
    const bool unknown = operation.kind == OpKind::Unknown;
    const int code = unknown ? operation.attributes.integer("builtin_code") : info.code;
    if (code == kNoCode || (code < 0 && format_ != FileFormat::Circle))
      unsupported(".{} has no such operator", nameOf(format_));
    if (unknown) {
      const OpKind known = opKindWithCode(code, "");
      if (known != OpKind::Unknown)
        unsupported("its code {} is that of {}; write it by that name", code, nameOf(known));
    }
    const std::string custom(operation.kind == OpKind::Custom ? operation.attributes.text("custom_code")
                             : code == kCustomCode            ? info.fileName
                                                              : std::string_view(extras.customCode));
    const auto [entry, isNew] = codeIndices_.emplace(std::tuple(code, custom, version), codes_.size());
    if (isNew) {
      oldestRuntime_ = std::max(oldestRuntime_, firstReleaseWith(operation.kind, version));
      const auto name = code == kCustomCode ? builder_.CreateString(custom) : unlessEmpty(custom);
      codes_.push_back(wire::CreateOperatorCode(builder_, std::min(code, wire::kWideCodeMark), name, version, code));
    }
    return entry->second;
  }

  Offset<wire::Operator> exportOperator(const Module& module, InstrId instr, const wire::TensorIndexOf& indexOf) {
    const Operation operation = operationToSave(module, instr, format_);
    const auto indices = [&](const std::vector<ObjectId>& objects) {
      std::vector<std::int32_t> list(objects.size());
      std::ranges::transform(objects, list.begin(), indexOf);
      return builder_.CreateVector(list);
    };
    const Eval& eval = cast<Eval>(module[instr]);
    const OperatorExtras& extras = extrasOf(eval);
    const std::uint32_t code = codeFor(operation, versionOf(module, operation, eval), extras);
    // A float16 model has one of these for each constant, and converters leave out their empty tables.
    const bool expands = operation.kind == OpKind::Dequantize || operation.kind == OpKind::Densify;
    const OptionsSlot slot = expands ? OptionsSlot{} : optionsSlotOf(operation.kind);
    const Offset<void> options = slot.tag ? writeOptions(builder_, operation.kind, operation.attributes) : 0;
    const Bytes custom = customOptionsOf(operation.attributes, extras);
    const bool large = extras.largeOptions || (isTooLarge_ && custom.size() > kMostInlineOptions);
    const auto customOptions = custom.empty() || large ? 0 : alignedVector(custom);
    const auto inputs = indices(operation.inputs);
    const auto outputs = indices(operation.outputs);
    const auto intermediates = operation.intermediates.empty() ? 0 : indices(operation.intermediates);
    std::vector<std::uint8_t> flags = extras.mutatedInputs;
    if (!flags.empty()) flags.resize(operation.inputs.size());
    const auto mutatedInputs = flags.empty() ? 0 : builder_.CreateVector(flags);

    wire::OperatorBuilder table(builder_);
    table.add_opcode_index(code);
    table.add_inputs(inputs);
    table.add_outputs(outputs);
    table.add_intermediates(intermediates);
    table.add_custom_options(customOptions);
    table.add_custom_options_format(static_cast<wire::CustomOptionsFormat>(extras.optionsFormat));
    table.add_mutates_input(mutatedInputs);
    if (large) {
      table.add_large_options_offset(tail_.add(custom, extras_.programAlignment));
      table.add_large_options_size(custom.size());
    }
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
    if (module.outline().channelsFirst && format_ != FileFormat::Circle)
      unsupported("cannot save subgraph {}: .tflite cannot say that its channels come first", module.id().value);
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
      hasPalettes_ |= module[bag].palette != nullptr;
      return wire::exportTensor(builder_, format_, module[bag], viewOfBag(module, bag), bufferFor(module[bag].data),
                                extras_.omitsRanks, indexOf);
    });
    const auto operators =
        exportEach(module, module.program(), [&](InstrId instr) { return exportOperator(module, instr, indexOf); });
    const auto inputs = argIndices(module.inputs());
    const auto outputs = argIndices(module.outputs());
    const auto name = unlessEmpty(module.name());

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

  Offset<wire::Signature> exportSignature(const Signature& signature) {
    const auto inputs = exportEntries(signature.module, signature.inputs);
    const auto outputs = exportEntries(signature.module, signature.outputs);
    const auto tag = extras_.signatureTags.find(signature.key);
    const auto tagText = tag == extras_.signatureTags.end() ? 0 : builder_.CreateString(tag->second);
    return wire::CreateSignature(builder_, inputs, outputs, builder_.CreateString(signature.key), tagText,
                                 signature.module.value);
  }

  std::vector<Offset<wire::Metadata>> exportMetadata(std::vector<std::int32_t>& unnamed) {
    wire::SavedGraph graph{oldestRuntime_, isTooLarge_};
    if (hasPalettes_) graph.palettes = wire::exportPalettes(model_, [&](const Bytes& data) { return bufferFor(data); });
    const std::vector<Metadata> entries = wire::renewedMetadata(model_, graph, notices_);
    std::map<std::string_view, std::uint32_t> bufferWith;
    std::vector<Offset<wire::Metadata>> tables;
    for (const auto& [name, data] : entries) {
      if (!bufferWith.contains(data.text())) bufferWith[data.text()] = addInlineBuffer(data);
      const std::uint32_t buffer = bufferWith[data.text()];
      if (name.empty()) {
        unnamed.push_back(static_cast<std::int32_t>(buffer));
      } else {
        tables.push_back(wire::CreateMetadata(builder_, builder_.CreateString(name), buffer));
      }
    }
    return tables;
  }

  const Model& model_;
  const ModelExtras& extras_;
  FileFormat format_;
  bool isTooLarge_;  ///< For a FlatBuffer with its weights inside.
  wire::TailWriter tail_;
  flatbuffers::FlatBufferBuilder builder_;
  /// By distance from the FlatBuffer's end, since it is built backwards. The first in the file comes first.
  std::map<std::size_t, Bytes, std::greater<>> gaps_;
  std::vector<Offset<wire::Buffer>> buffers_;
  std::map<std::pair<const std::byte*, std::size_t>, std::uint32_t> bufferIndices_;
  std::vector<Offset<wire::OperatorCode>> codes_;
  std::map<std::tuple<int, std::string, int>, std::uint32_t> codeIndices_;
  std::vector<std::vector<std::int32_t>> tensorIndices_;              ///< By module and bag.
  std::map<std::tuple<OpKind, int, int>, std::size_t> versionRises_;  ///< How many went from one version to another.
  Release oldestRuntime_;
  bool hasPalettes_ = false;
  std::vector<std::string> notices_;
};

}  // namespace

void refuseToDropUnkept(const Model& model) {
  const std::vector<std::string>& unkept = extrasOf(model.info()).unkept;
  if (unkept.empty()) return;
  unsupported(
      "cannot save without losing a part of the opened file: {}{}. To accept the loss, print the model with "
      "`dump`, delete the lines that start with `unkept`, and save that text",
      unkept.front(), unkept.size() > 1 ? ", and more" : "");
}

ExportedFile exportModel(const Model& model, FileFormat format, std::uint64_t mostInlineWeights) {
  refuseToDropUnkept(model);
  const bool isTooLarge = bulkBytes(model) > mostInlineWeights;
  // Offsets into the tail depend on the FlatBuffer's size, which does not depend on their values. So a first attempt
  // with any size finds the true one.
  std::optional<Exporter> exporter(std::in_place, model, format, isTooLarge, wire::kBufferAlignment);
  Bytes tables = exporter->writeTables();
  if (exporter->tail().empty()) {
    exporter->tail() = wire::TailWriter(tables.size());
  } else {
    tables = exporter.emplace(model, format, isTooLarge, tables.size()).writeTables();
  }
  ExportedFile file{exporter->withGapsFilled(tables), exporter->notices()};
  std::ranges::move(std::move(exporter->tail()).finish(model), std::back_inserter(file.parts));
  return file;
}

}  // namespace passlens
