// Changes an attribute of one operator: a field of its options, its fused activation, or an entry of its custom
// options.
#include "passes/edit/SetAttribute.h"

#include <algorithm>

#include <flatbuffers/flexbuffers.h>

#include "core/ir/Naming.h"
#include "core/ops/BuiltinOptions.h"
#include "core/ops/FlexMap.h"
#include "core/ops/OperatorTable.h"
#include "core/ops/OptionsWriter.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/text/TokenStream.h"
#include "passes/edit/EditPass.h"
#include "passes/edit/Wiring.h"

namespace passlens::passes {
namespace {

constexpr PassParameter kAttributeParameters[] = {
    {"operator", PassParameter::Type::Text, "", "Its index, its label or the name of its result."},
    {"name", PassParameter::Type::Text, "", "The attribute, such as stride_w or fused_activation_function."},
    {"value", PassParameter::Type::Text, "", "As the text form writes it: 2, 0.5, true, SAME or [1,2]."},
    kSignatureParameter};

constexpr std::string_view kActivationField = "fused_activation_function";
constexpr std::string_view kCustomOptions = "custom_options";

/// Of the same kind as the old one.
AttributeValue parseValue(std::string_view text, const Attribute& old) {
  if (std::holds_alternative<std::string>(old.value)) return std::string(text);
  std::optional<AttributeValue> value;
  try {
    TokenStream in(text);
    value = in.attributeValue();
    if (in.peek().kind != TokenStream::Kind::End) value.reset();
  } catch (const InvalidInput&) {
    value.reset();
  }
  if (value && std::holds_alternative<std::int64_t>(*value) && std::holds_alternative<float>(old.value))
    value = static_cast<float>(std::get<std::int64_t>(*value));
  require(value && value->index() == old.value.index(), "{} takes a value like {}, not {}", old.name,
          valueText(old.value), quote(text));
  if (auto* symbol = std::get_if<Symbol>(&*value))
    std::ranges::transform(symbol->name, symbol->name.begin(), [](unsigned char c) { return std::toupper(c); });
  return *value;
}

/// Writes the options as a file would, and reads them back.
bool fitsInFile(OpKind kind, const Attribute& attribute) try {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(writeOptions(builder, kind, defaultAttributes(kind).with(attribute.name, attribute.value)));
  const Attributes read = readOptions(kind, flatbuffers::GetRoot<flatbuffers::Table>(builder.GetBufferPointer()));
  return *read.find(attribute.name) == attribute.value;
} catch (const Unsupported&) {
  return false;
}

void copyFlexValue(flexbuffers::Builder& builder, const flexbuffers::Reference& value) {
  if (value.IsBool()) return builder.Bool(value.AsBool());
  if (value.IsInt()) return builder.Int(value.AsInt64());
  if (value.IsUInt()) return builder.UInt(value.AsUInt64());
  if (value.IsFloat()) return builder.Double(value.AsDouble());
  if (!value.IsString()) unsupported("its custom options hold lists, maps or bytes, which PassLens does not rewrite");
  builder.String(value.AsString().str());
}

/// The bytes have been read as a map before.
Bytes withFlexEntry(std::string_view options, const Attribute& entry) {
  const Bytes aligned = Bytes::copyOf(options);
  const flexbuffers::Map old = flexbuffers::GetRoot(aligned.as<std::uint8_t>().data(), aligned.size()).AsMap();
  flexbuffers::Builder builder;
  builder.Map([&] {
    for (std::size_t i = 0; i < old.size(); ++i) {
      const flexbuffers::Reference value = old.Values()[i];
      builder.Key(old.Keys()[i].AsKey());
      if (entry.name != old.Keys()[i].AsKey() || value.IsAnyVector() || value.IsBlob()) {
        copyFlexValue(builder, value);
      } else if (const auto* flag = std::get_if<bool>(&entry.value)) {
        builder.Bool(*flag);
      } else if (const auto* whole = std::get_if<std::int64_t>(&entry.value)) {
        builder.Int(*whole);
      } else if (const auto* real = std::get_if<float>(&entry.value)) {
        builder.Float(*real);
      } else {
        builder.String(std::get<std::string>(entry.value));
      }
    }
  });
  builder.Finish();
  return Bytes::copyOf(builder.GetBuffer());
}

Operation withAttribute(Operation operation, const Attribute& attribute) {
  if (!defaultAttributes(operation.kind).find(attribute.name)) {
    operation.attributes =
        operation.attributes.with(kCustomOptions, withFlexEntry(operation.attributes.text(kCustomOptions), attribute));
    return operation;
  }
  require(fitsInFile(operation.kind, attribute), "a file cannot hold {} as its {}", valueText(attribute.value),
          attribute.name);
  operation.attributes = operation.attributes.with(attribute.name, attribute.value);
  if (attribute.name != kActivationField || !infoOf(operation.kind).clamps) return operation;

  // An activation that clamps is an op above the operator, and no attribute.
  operation.activation = Activation::None;
  const auto named =
      std::ranges::find(allOperators(), operation.attributes.text(kActivationField), &OperatorInfo::fileName);
  if (const auto activation = named == allOperators().end() ? std::nullopt : activationOf(named->kind)) {
    operation.activation = *activation;
    operation.attributes = operation.attributes.with(kActivationField, Symbol{"NONE"});
  }
  return operation;
}

class SetAttribute final : public EditPass {
public:
  SetAttribute() : EditPass("set-attribute", "Changes an attribute of one operator.", kAttributeParameters) {}

  std::string apply(Draft& draft) const override {
    const InstrId instr = draft.instr(draft.required("operator"));
    const Module& module = draft.module();
    const std::string title = describe(module, instr);
    const Operation operation = operationAt(module, instr);
    const std::vector<Attribute> known = editableAttributes(operation);
    const auto old = std::ranges::find(known, draft.required("name"), &Attribute::name);
    if (old == known.end()) {
      invalid("{} has no attribute {}; it has {}", title, quote(draft.argument("name")),
              known.empty() ? "none" : join(known, ", ", [](const Attribute& each) { return printable(each.name); }));
    }
    const Attribute wanted{old->name, parseValue(draft.argument("value"), *old)};
    if (wanted == *old) return fmt::format("{} has {}={} already", title, printable(old->name), valueText(old->value));

    const Operation changed = withAttribute(operation, wanted);
    Change change = draft.begin();
    change.setOperation(instr, changed);
    change.commit();
    if (!giveSameShapes(callOf(module, operation), callOf(module, changed))) draft.followShapes();
    return fmt::format("{} of {} is now {}, not {}", printable(old->name), title, valueText(wanted.value),
                       valueText(old->value));
  }

private:
  static bool giveSameShapes(const OpCall& a, const OpCall& b) try {
    return inferShapes(a) == inferShapes(b);
  } catch (const Error&) {
    return false;
  }
};

}  // namespace

std::vector<Attribute> editableAttributes(const Operation& operation) {
  std::vector<Attribute> list;
  for (const Attribute& attribute : operation.attributes.all()) {
    if (!defaultAttributes(operation.kind).find(attribute.name) || std::holds_alternative<Bytes>(attribute.value))
      continue;
    const bool isAbove = attribute.name == kActivationField && operation.activation != Activation::None;
    list.push_back(isAbove
                       ? Attribute{attribute.name, Symbol{std::string(infoOf(opKindOf(operation.activation)).fileName)}}
                       : attribute);
  }
  if (const std::optional<Attributes> custom = decodeFlexMap(operation.attributes.text(kCustomOptions)))
    list.insert(list.end(), custom->all().begin(), custom->all().end());
  return list;
}

const Pass& setAttribute() { return instanceOf<SetAttribute>(); }

}  // namespace passlens::passes
