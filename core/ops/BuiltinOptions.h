// Attributes to and from the option tables of options.fbs, by reflection.
#pragma once

#include "core/ops/Attributes.h"
#include "core/ops/OpKind.h"

namespace flatbuffers {
class Table;
}

namespace passlens {

/// Every field of the operator's option table at its default. An op's attributes always start from these.
const Attributes& defaultAttributes(OpKind kind);

/// Those that differ from the defaults, which are the ones worth showing.
std::vector<Attribute> statedAttributes(OpKind kind, const Attributes& attributes);

/// The value converted to the kind that `name` has for this operator. Throws InvalidInput if it cannot be.
AttributeValue coerceAttribute(OpKind kind, std::string_view name, AttributeValue value);

/// Which member of which of the two option unions an operator takes. Tag 0 means that it takes none.
struct OptionsSlot {
  bool secondUnion = false;
  std::uint8_t tag = 0;
};
OptionsSlot optionsSlotOf(OpKind kind);

/// Reads a verified table. Without a table every field is zero, which is what LiteRT assumes.
Attributes readOptions(OpKind kind, const flatbuffers::Table* table);

}  // namespace passlens
