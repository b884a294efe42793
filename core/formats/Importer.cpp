#include "core/formats/Importer.h"

#include <algorithm>

#include "core/formats/ImportExtras.h"
#include "core/formats/ImportTensor.h"
#include "core/formats/OperatorVersions.h"
#include "core/ir/Editor.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/BuiltinOptions.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Limits.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

using wire::sizeOf;
using wire::WireFile;

struct OperatorCode {
  OpKind kind = OpKind::Unknown;
  int code = kNoCode;
  std::string customCode;
  int version = 1;
  bool isConverters = false;  ///< LiteRT's converter chose the version.
};

std::vector<OperatorCode> importCodes(WireFile& file) {
  const bool converted = wire::isFromConverter(file.model());
  std::vector<OperatorCode> codes;
  for (std::size_t i = 0; i < sizeOf(file.model().operator_codes()); ++i) {
    const wire::OperatorCode& stored = *file.model().operator_codes()->Get(i);
    const int narrow = stored.narrow_code();
    // The larger field counts, except that old .circle files have their negative codes only in the narrow one.
    const int code = file.format() == FileFormat::Circle && narrow < 0    ? narrow
                     : file.format() == FileFormat::Circle && narrow == 0 ? stored.wide_code()
                                                                          : std::max(narrow, stored.wide_code());
    std::string customCode = file.text(stored.custom_code());
    codes.push_back({opKindWithCode(code, customCode), code, std::move(customCode), stored.version(), converted});
  }
  return codes;
}

/// Moves a clamp from the attributes into the tree.
void liftActivation(Operation& operation) {
  if (!infoOf(operation.kind).clamps) return;
  for (const Activation activation : {Activation::ReLU, Activation::ReLUN1To1, Activation::ReLU6}) {
    if (operation.attributes.text("fused_activation_function") != infoOf(opKindOf(activation)).fileName) continue;
    operation.activation = activation;
    operation.attributes = operation.attributes.with("fused_activation_function", Symbol{"NONE"});
  }
}

/// Custom options and NPU programs stay in the file; other lists and strings are copies.
std::size_t copiedBytes(const Attributes& attributes) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : attributes.all()) {
    if (name == "custom_options" || name == kBytecodeAttribute) continue;
    std::visit(
        [&](const auto& held) {
          if constexpr (requires { held.data(); }) bytes += held.size() * sizeof(*held.data());
        },
        value);
  }
  return bytes;
}

/// Entities can be described only once the whole subgraph is there.
struct Fault {
  Severity severity;
  EntityRef entity;
  std::string text;
};

class SubgraphImporter {
public:
  SubgraphImporter(WireFile& file, std::span<const OperatorCode> codes, const wire::SubGraph& graph, Editor& editor,
                   ModelExtras& extras)
      : file_(file),
        codes_(codes),
        graph_(graph),
        editor_(editor),
        extras_(extras),
        tensorCount_(sizeOf(graph.tensors())) {}

  void import(std::vector<Diagnostic>& faults) {
    Outline outline{file_.text(graph_.name())};
    outline.debugIndex = file_.field<std::int32_t>(&graph_, wire::debugIndexSlot(file_.format()), -1);
    outline.channelsFirst =
        file_.format() == FileFormat::Circle && file_.field<std::int8_t>(&graph_, wire::kDataFormatSlot, 0);
    editor_.setOutline(std::move(outline));

    for (std::uint32_t index = 0; index < tensorCount_; ++index) importTensor(index);
    importArgs<Input>(graph_.inputs(), "input");
    const BlockId block = editor_.appendBlock();
    for (std::uint32_t index = 0; index < sizeOf(graph_.operators()); ++index)
      editor_.append(block, importOperator(index));
    importArgs<Output>(graph_.outputs(), "output");
    markEmptyConstants();

    const Module& module = editor_.module();
    for (const auto& [severity, entity, text] : faults_) {
      faults.push_back({severity, {module.id(), entity}, describe(module, entity) + ": " + text});
    }
  }

private:
  void importTensor(std::uint32_t index) {
    Bag bag{.origins = {static_cast<std::int32_t>(index)}};
    Object object{.origins = bag.origins};
    object.bag = {index};
    try {
      wire::importTensor(file_, *graph_.tensors()->Get(index), tensorCount_, extras_.omitsRanks, bag, object);
    } catch (const InvalidInput& fault) {
      faults_.push_back({Severity::Error, ObjectId{index}, fault.what()});
    }
    editor_.add(std::move(bag));
    editor_.add(std::move(object));
  }

  /// -1 and an index out of range give no object.
  std::vector<ObjectId> objectsAt(const flatbuffers::Vector<std::int32_t>* indices, EntityRef owner,
                                  std::string_view role) {
    file_.allowance().spend(sizeOf(indices), kEntityBytes);
    std::vector<ObjectId> objects(sizeOf(indices));
    for (std::size_t slot = 0; slot < objects.size(); ++slot) {
      const std::int32_t index = indices->Get(slot);
      if (static_cast<std::size_t>(index) < tensorCount_) {
        objects[slot] = {static_cast<std::uint32_t>(index)};
      } else if (index != -1 || !owner) {
        faults_.push_back(
            {Severity::Error, owner,
             fmt::format("its {} {} is tensor {}, but there are {} tensors", role, slot, index, tensorCount_)});
      }
    }
    return objects;
  }

  template <class Claim>
  void importArgs(const flatbuffers::Vector<std::int32_t>* indices, std::string_view role) {
    require(sizeOf(indices) <= limits::kArgs, "a subgraph has {} {}s; the limit is {}", sizeOf(indices), role,
            limits::kArgs);
    std::vector<Claim> args;
    for (const ObjectId object : objectsAt(indices, {}, role)) {
      if (!object) continue;
      file_.allowance().spend(editor_.module()[object].name.size());
      args.push_back({{editor_.module()[object]}});
    }
    editor_.addArgs(std::move(args));
  }

  void cannotKeep(InstrId id, std::string_view what) {
    extras_.unkept.push_back(
        fmt::format("operator {} of subgraph {}: {}", id.value, editor_.module().id().value, what));
  }

  OperatorExtras importOperatorExtras(const wire::Operator& stored, const OperatorCode& code) {
    OperatorExtras extras{file_.list<std::uint8_t>(stored.mutates_input()),
                          static_cast<std::int8_t>(stored.custom_options_format()),
                          stored.large_options_offset() > wire::kOffsetPlaceholder};
    file_.allowance().spend(code.customCode.size());
    if (code.code != kCustomCode) extras.customCode = code.customCode;
    extras.customOptions = extras.largeOptions
                               ? file_.programAt({stored.large_options_offset(), stored.large_options_size()})
                               : file_.inlineBytes(stored.custom_options());
    return extras;
  }

  Attributes customAttributes(const OperatorCode& code, const Bytes& options, InstrId id) {
    Attributes attributes =
        code.kind == OpKind::Custom ? Attributes().with("custom_code", code.customCode) : Attributes();
    if (options.empty()) return attributes;
    attributes = attributes.with("custom_options", options);
    // The attempt costs as much as the options are long, and a file can name the same ones for every operator.
    file_.allowance().spend(options.size());
    const std::optional<FileRange> program = bytecodeRange(options.text());
    try {
      return program ? attributes.with(kBytecodeAttribute, file_.programAt(*program)) : attributes;
    } catch (const InvalidInput& fault) {
      faults_.push_back({Severity::Warning, id, fmt::format("its NPU program is missing: {}", fault.what())});
      return attributes;
    }
  }

  Attributes builtinAttributes(const wire::Operator& stored, const OperatorCode& code, InstrId id) {
    const std::array<std::int64_t, 2> tags{static_cast<int>(stored.options_type()),
                                           static_cast<int>(stored.options2_type())};
    if (code.kind == OpKind::Unknown) {
      const Attributes named = Attributes().with("builtin_code", std::int64_t{code.code});
      return tags[0] || tags[1] ? named.with(wire::kUnknownOptions, std::max(tags[0], tags[1])) : named;
    }
    const OptionsSlot slot = optionsSlotOf(code.kind);
    const void* table = slot.secondUnion ? stored.options2() : stored.options();
    Attributes attributes = readOptions(
        code.kind, tags[slot.secondUnion] == slot.tag ? static_cast<const flatbuffers::Table*>(table) : nullptr);
    if (!attributes.text("quant_spec").empty())
      faults_.push_back({Severity::Warning, id, "its quant_spec is saved, but passes and runs do not heed it"});
    return attributes;
  }

  /// Runtimes pass over an option table of another kind than the operator's own, and so does the importer.
  void noteForeignOptions(const wire::Operator& stored, OpKind kind, InstrId id) {
    const OptionsSlot own = optionsSlotOf(kind);
    const auto isForeign = [&](bool secondUnion, auto tag, const char* name, const void* table) {
      const bool isOwn = own.secondUnion == secondUnion && own.tag == static_cast<int>(tag);
      // Only a table whose kind has a name was verified. The survey reports the others.
      return !isOwn && static_cast<int>(tag) != 0 && *name && table && wire::setsAnyField(table);
    };
    if (isForeign(false, stored.options_type(), EnumNameBuiltinOptions(stored.options_type()), stored.options()) ||
        isForeign(true, stored.options2_type(), EnumNameBuiltinOptions2(stored.options2_type()), stored.options2())) {
      cannotKeep(id, "it has the options of another kind of operator");
    }
  }

  InstrId importOperator(std::uint32_t index) {
    const InstrId id{index};
    const wire::Operator& stored = *graph_.operators()->Get(index);
    const OperatorCode unknown;
    const OperatorCode& code = stored.opcode_index() < codes_.size() ? codes_[stored.opcode_index()] : unknown;
    Operation operation{
        code.kind, {}, objectsAt(stored.inputs(), id, "input"), objectsAt(stored.outputs(), id, "output")};
    operation.intermediates = objectsAt(stored.intermediates(), id, "intermediate");
    OperatorExtras extras;
    try {
      require(&code != &unknown, "names operator code {}, but there are {}", stored.opcode_index(), codes_.size());
      extras = importOperatorExtras(stored, code);
      operation.attributes = code.code == kCustomCode
                                 ? customAttributes(code, std::exchange(extras.customOptions, {}), id)
                                 : builtinAttributes(stored, code, id);
      file_.allowance().spend(copiedBytes(operation.attributes));
    } catch (const InvalidInput& fault) {
      faults_.push_back({Severity::Error, id, fault.what()});
    }
    noteForeignOptions(stored, code.kind, id);
    liftActivation(operation);
    correctResultType(operation);

    const ObjectId filter = operation.input(infoOf(code.kind).kernelSlot().value_or(SIZE_MAX));
    if (filter && editor_.module()[filter].kind == ObjectKind::Feature) {
      editor_.update(filter, [](Object& object) { object.kind = ObjectKind::Kernel; });
    }
    editor_.addEval(operation, {static_cast<std::int32_t>(index)});
    if (const int required = code.isConverters ? requiredVersion(editor_.module(), operation) : 1;
        required > code.version) {
      extras.coversVersion = required;
    }
    const std::shared_ptr<const OperatorExtras> shared = sharedUnlessEmpty(std::move(extras));
    if (code.version != 1 || stored.debug_index() != -1 || shared) {
      editor_.update(id, [&](Instr& instr) {
        Eval& eval = std::get<Eval>(instr.body);
        eval.version = code.version;
        eval.debugIndex = stored.debug_index();
        eval.extras = shared;
      });
    }
    return id;
  }

  /// LiteRT gives the result of these operators the type of their inputs, whatever the file says.
  void correctResultType(const Operation& operation) {
    constexpr std::array kArithmetic{OpKind::Add, OpKind::Sub, OpKind::Mul, OpKind::Div};
    if (std::ranges::count(kArithmetic, operation.kind) == 0 || operation.outputs.size() != 1) return;
    const Module& module = editor_.module();
    const Object* left = module.find(operation.input(0));
    const Object* right = module.find(operation.input(1));
    const Object* result = module.find(operation.outputs[0]);
    if (!left || !right || !result || left->type != right->type || left->type == result->type) return;
    // An old LSTM cell does multiply 16 bits into 8.
    if (operation.kind == OpKind::Mul && left->type == ElementType::Int16 && result->isQuantized()) return;
    const ElementType type = left->type;
    const BagId bag = result->bag;
    faults_.push_back({Severity::Warning, operation.outputs[0],
                       fmt::format("is stored as {}, but its operator gives {}", nameOf(result->type), nameOf(type))});
    editor_.update(operation.outputs[0], [&](Object& object) { object.type = type; });
    editor_.update(bag, [&](Bag& storage) { storage.type = type; });
  }

  /// A constant without elements has no bytes to tell it by.
  void markEmptyConstants() {
    const Module& module = editor_.module();
    for (const BagId id : module.all<Bag>()) {
      if (module[id].size != 0 || module[id].role != BagRole::Temporary) continue;
      if (!isInput(module, id) && updaters(module, id).empty())
        editor_.update(id, [](Bag& bag) { bag.role = BagRole::Constant; });
    }
  }

  WireFile& file_;
  std::span<const OperatorCode> codes_;
  const wire::SubGraph& graph_;
  Editor& editor_;
  ModelExtras& extras_;
  std::size_t tensorCount_;
  std::vector<Fault> faults_;
};

/// Two names for one tensor go to its two claims in turn.
template <class Claim>
std::vector<Signature::Entry<Claim>> importEntries(
    WireFile& file, const flatbuffers::Vector<flatbuffers::Offset<wire::NamedTensor>>* stored, const Module& module,
    std::vector<Id<Claim>> (*claimsOn)(const Module&, BagId)) {
  std::vector<Signature::Entry<Claim>> entries;
  std::map<std::uint32_t, std::size_t> timesNamed;
  for (std::size_t i = 0; i < sizeOf(stored); ++i) {
    const std::uint32_t tensor = stored->Get(i)->tensor();
    const std::vector<Id<Claim>> claims = claimsOn(module, {tensor});
    require(!claims.empty(), "names tensor {}, which is not among its subgraph's inputs and outputs", tensor);
    file.allowance().spend(claims.size());
    entries.push_back({file.text(stored->Get(i)->name()), claims[std::min(timesNamed[tensor]++, claims.size() - 1)]});
  }
  return entries;
}

void importSignatures(WireFile& file, ModelBuilder& builder, ModelExtras& extras) {
  const wire::Model& stored = file.model();
  for (std::size_t i = 0; i < sizeOf(stored.signatures()); ++i) {
    const wire::Signature& entry = *stored.signatures()->Get(i);
    Signature signature{file.text(entry.key()), {entry.subgraph()}};
    try {
      require(entry.subgraph() < sizeOf(stored.subgraphs()), "names subgraph {} of {}", entry.subgraph(),
              sizeOf(stored.subgraphs()));
      const Editor editor = builder.edit(signature.module);
      signature.inputs = importEntries(file, entry.inputs(), editor.module(), inputsOn);
      signature.outputs = importEntries(file, entry.outputs(), editor.module(), outputsOn);
      if (sizeOf(entry.tag())) extras.signatureTags[signature.key] = file.text(entry.tag());
      builder.info().signatures.push_back(std::move(signature));
    } catch (const InvalidInput& fault) {
      extras.unkept.push_back(fmt::format("signature {}: {}", quote(signature.key), fault.what()));
    }
  }
}

}  // namespace

Model importModel(const Bytes& bytes, FileFormat format, const std::filesystem::path& folder, const Bytes& weights) {
  WireFile file(bytes, format, folder, weights);
  const wire::Model& stored = file.model();
  ModelBuilder builder(sizeOf(stored.subgraphs()));
  ModelInfo& info = builder.info();
  info.format = format;
  info.fileBytes = bytes.size();
  info.description = file.text(stored.description());
  ModelExtras extras{.omitsRanks = wire::omitsRanks(stored)};

  const std::vector<OperatorCode> codes = importCodes(file);
  for (std::uint32_t index = 0; index < sizeOf(stored.subgraphs()); ++index) {
    Editor editor = builder.edit({index});
    SubgraphImporter(file, codes, *stored.subgraphs()->Get(index), editor, extras).import(info.readFaults);
  }
  importSignatures(file, builder, extras);
  wire::importExtras(file, bytes, std::move(extras), builder);
  return std::move(builder).finish();
}

}  // namespace passlens
