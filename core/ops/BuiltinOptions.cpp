#include "core/ops/BuiltinOptions.h"

#include <algorithm>

#include <flatbuffers/reflection.h>
#include <options_bfbs_generated.h>

#include "core/ops/OperatorTable.h"
#include "core/ops/OptionsWriter.h"
#include "core/support/Error.h"

namespace passlens {
namespace {

using reflection::Field;

const reflection::Schema& schema() { return *reflection::GetSchema(wire::AnyOptionsBinarySchema::data()); }

/// The enum that a scalar field has as its type, if any.
const reflection::Enum* enumOf(const Field& field) {
  return field.type()->index() < 0 ? nullptr : schema().enums()->Get(field.type()->index());
}

AttributeValue scalarValue(const Field& field, std::int64_t whole, double real) {
  const reflection::BaseType type = field.type()->base_type();
  if (type == reflection::Bool) return whole != 0;
  if (flatbuffers::IsFloat(type)) return static_cast<float>(real);
  if (const reflection::Enum* names = enumOf(field)) {
    if (const reflection::EnumVal* value = names->values()->LookupByKey(whole)) return Symbol{value->name()->str()};
  }
  return whole;
}

AttributeValue vectorValue(const Field& field, const flatbuffers::VectorOfAny* vector) {
  const reflection::BaseType element = field.type()->element();
  const std::size_t size = vector ? vector->size() : 0;
  if (element == reflection::UByte) return size ? Bytes::copyOf(std::span(vector->Data(), size)) : Bytes();
  std::vector<std::int64_t> wholes;
  std::vector<float> reals;
  for (std::size_t i = 0; i < size; ++i) {
    if (flatbuffers::IsFloat(element)) {
      reals.push_back(flatbuffers::GetAnyVectorElemF(vector, element, i));
    } else {
      wholes.push_back(flatbuffers::GetAnyVectorElemI(vector, element, i));
    }
  }
  return flatbuffers::IsFloat(element) ? AttributeValue(std::move(reals)) : AttributeValue(std::move(wholes));
}

/// Without a table, a scalar is zero or its default.
AttributeValue fieldValue(const Field& field, const flatbuffers::Table* table, bool zero) {
  switch (field.type()->base_type()) {
    case reflection::String:
      return table ? flatbuffers::GetString(flatbuffers::GetFieldS(*table, field)) : std::string();
    case reflection::Vector:
      return vectorValue(field, table ? flatbuffers::GetFieldAnyV(*table, field) : nullptr);
    default:
      if (!table)
        return zero ? scalarValue(field, 0, 0) : scalarValue(field, field.default_integer(), field.default_real());
      if (flatbuffers::IsFloat(field.type()->base_type())) return scalarValue(field, 0, GetAnyFieldF(*table, field));
      return scalarValue(field, GetAnyFieldI(*table, field), 0);
  }
}

struct OptionsTable {
  OptionsSlot slot;
  std::vector<const Field*> fields;  ///< In slot order, without the deprecated ones.
  Attributes defaults;

  Attributes read(const flatbuffers::Table* table, bool zero) const {
    std::vector<Attribute> list;
    list.reserve(fields.size());
    for (const Field* field : fields) list.push_back({field->name()->str(), fieldValue(*field, table, zero)});
    return Attributes(std::move(list));
  }
};

OptionsTable describeTable(std::string_view name) {
  OptionsTable table;
  for (const bool second : {false, true}) {
    const char* unionName = second ? "passlens.wire.BuiltinOptions2" : "passlens.wire.BuiltinOptions";
    for (const reflection::EnumVal* member : *schema().enums()->LookupByKey(unionName)->values()) {
      if (member->name()->string_view() != name) continue;
      table.slot = {second, static_cast<std::uint8_t>(member->value())};
      for (const Field* field : *schema().objects()->Get(member->union_type()->index())->fields()) {
        if (!field->deprecated()) table.fields.push_back(field);
      }
    }
  }
  std::ranges::sort(table.fields, {}, &Field::id);
  table.defaults = table.read(nullptr, false);
  return table;
}

const OptionsTable& tableOf(OpKind kind) {
  static const std::vector<OptionsTable> kTables = [] {
    std::vector<OptionsTable> tables;
    for (const OperatorInfo& info : allOperators()) tables.push_back(describeTable(info.optionsTable));
    return tables;
  }();
  return kTables[static_cast<std::size_t>(kind)];
}

std::int64_t wholeValue(const Field& field, const Attributes& attributes) {
  const std::string_view name = field.name()->string_view();
  const auto* symbol = std::get_if<Symbol>(attributes.find(name));
  if (!symbol) return attributes.integer(name);
  for (const reflection::EnumVal* value : *enumOf(field)->values()) {
    if (value->name()->string_view() == symbol->name) return value->value();
  }
  unsupported("a file has no way to say {}={}", name, symbol->name);
}

/// Calls visit() with a zero of the unsigned type that is as wide as the scalar type.
template <class Visit>
auto withWidthOf(reflection::BaseType type, Visit visit) {
  const std::size_t width = flatbuffers::GetTypeSize(type);
  return width == 1 ? visit(std::uint8_t{}) : width == 4 ? visit(std::uint32_t{}) : visit(std::uint64_t{});
}

flatbuffers::Offset<void> writeVector(flatbuffers::FlatBufferBuilder& builder, const Field& field,
                                      const Attributes& attributes) {
  const std::string_view name = field.name()->string_view();
  const std::string_view text = attributes.text(name);
  if (field.type()->base_type() == reflection::String) return builder.CreateString(text.data(), text.size()).Union();
  if (field.type()->element() == reflection::UByte) return builder.CreateVector(text.data(), text.size()).Union();
  if (flatbuffers::IsFloat(field.type()->element())) {
    return builder.CreateVector(attributes.reals(name).data(), attributes.reals(name).size()).Union();
  }
  return withWidthOf(field.type()->element(), [&]<class T>(T) {
    const std::span<const std::int64_t> values = attributes.integers(name);
    return builder.CreateVector(std::vector<T>(values.begin(), values.end())).Union();
  });
}

}  // namespace

const Attributes& defaultAttributes(OpKind kind) { return tableOf(kind).defaults; }

OptionsSlot optionsSlotOf(OpKind kind) { return tableOf(kind).slot; }

Attributes readOptions(OpKind kind, const flatbuffers::Table* table) { return tableOf(kind).read(table, true); }

std::vector<Attribute> statedAttributes(OpKind kind, const Attributes& attributes) {
  std::vector<Attribute> stated;
  for (const Attribute& attribute : attributes.all()) {
    const AttributeValue* usual = defaultAttributes(kind).find(attribute.name);
    // SAME is the schema's default, but nobody would guess that from its absence.
    if (!usual || *usual != attribute.value || attribute.name == "padding") stated.push_back(attribute);
  }
  return stated;
}

AttributeValue coerceAttribute(OpKind kind, std::string_view name, AttributeValue value) {
  const AttributeValue* usual = defaultAttributes(kind).find(name);
  if (!usual || usual->index() == value.index()) return value;
  if (const auto* whole = std::get_if<std::int64_t>(&value)) {
    if (std::holds_alternative<float>(*usual)) return static_cast<float>(*whole);
    if (std::holds_alternative<Symbol>(*usual)) return value;  // An enum value that has no name yet.
  }
  const auto* wholes = std::get_if<std::vector<std::int64_t>>(&value);
  require(wholes && std::holds_alternative<std::vector<float>>(*usual), "{} of {} takes a value like {}, not {}", name,
          nameOf(kind), valueText(*usual), valueText(value));
  return std::vector<float>(wholes->begin(), wholes->end());
}

flatbuffers::Offset<void> writeOptions(flatbuffers::FlatBufferBuilder& builder, OpKind kind,
                                       const Attributes& attributes) {
  const OptionsTable& table = tableOf(kind);
  for (const Attribute& attribute : attributes.all()) {
    if (!table.defaults.find(attribute.name)) unsupported("a file has no place for its attribute {}", attribute.name);
  }
  std::vector<flatbuffers::Offset<void>> vectors;
  for (const Field* field : table.fields) {
    const bool scalar = flatbuffers::IsScalar(field->type()->base_type());
    // Nearly every FullyConnected is without this field, and converters leave it out then.
    const bool absent = field->name()->string_view() == "quant_spec" && attributes.text("quant_spec").empty();
    vectors.push_back(scalar || absent ? flatbuffers::Offset<void>() : writeVector(builder, *field, attributes));
  }

  const flatbuffers::uoffset_t start = builder.StartTable();
  for (std::size_t i = 0; i < table.fields.size(); ++i) {
    const Field& field = *table.fields[i];
    const reflection::BaseType type = field.type()->base_type();
    if (!flatbuffers::IsScalar(type)) {
      builder.AddOffset(field.offset(), vectors[i]);
    } else if (flatbuffers::IsFloat(type)) {
      builder.AddElement<float>(field.offset(), attributes.real(field.name()->string_view()), field.default_real());
    } else {
      withWidthOf(type, [&]<class T>(T) {
        builder.AddElement<T>(field.offset(), wholeValue(field, attributes), field.default_integer());
      });
    }
  }
  return builder.EndTable(start);
}

}  // namespace passlens
