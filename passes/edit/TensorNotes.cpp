#include "passes/edit/TensorNotes.h"

#include <algorithm>

#include <flatbuffers/flatbuffers.h>

#include "core/support/Error.h"
#include "passes/Claims.h"

namespace passlens::passes {
namespace {

using flatbuffers::FieldIndexToOffset;
using flatbuffers::Table;
using Reference = flatbuffers::Offset<void>;

// The places of fields in the schema's three main tables. All their fields are strings, tables or lists.
enum ModelField { kSubgraphs = 3, kModelFields = 8 };
enum SubgraphField { kInputs = 2, kOutputs = 3, kInputGroups = 7, kOutputGroups = 8, kSubgraphFields = 10 };
enum TensorField { kName = 0, kDimensionNames = 2, kProcessUnits = 4, kStatistics = 5, kTensorFields = 7 };
constexpr std::uint8_t kNormalisationUnit = 1;
constexpr const char* kNotesName = "TFLITE_METADATA";

/// Writes new tables in front of the old bytes, and lets them refer to those. So all that is not replaced is kept,
/// whether or not PassLens can read it. Throws InvalidInput where the old bytes are damaged.
class NotesWriter {
public:
  using Fields = std::vector<Reference>;

  explicit NotesWriter(const Bytes& old) : old_(Bytes::copyOf(old.text())), verifier_(start(), old_.size()) {
    builder_.ForceVectorAlignment(old_.size(), 1, alignof(std::max_align_t));
    oldStart_ = builder_.CreateVector(start(), old_.size()).o - sizeof(flatbuffers::uoffset_t);
  }

  const Table* root() {
    check(verifier_.VerifyOffset(0) != 0);
    return checked(flatbuffers::GetRoot<Table>(start()));
  }

  /// Null if the table, which may itself be null, lacks the field.
  template <class T>
  const T* field(const Table* table, int place) {
    if (!table) return nullptr;
    check(table->VerifyOffset(verifier_, FieldIndexToOffset(place)));
    return table->GetPointer<const T*>(FieldIndexToOffset(place));
  }

  template <class T>
  std::vector<const T*> list(const Table* table, int place) {
    const auto* items = field<flatbuffers::Vector<flatbuffers::Offset<T>>>(table, place);
    check(verifier_.VerifyVector(items));
    std::vector<const T*> found;
    for (std::size_t i = 0; items && i < items->size(); ++i) {
      check(verifier_.VerifyOffset(items->Data() - start() + i * sizeof(flatbuffers::uoffset_t)) != 0);
      found.push_back(checked(items->Get(i)));
    }
    return found;
  }

  std::string_view text(const Table* table, int place) {
    const auto* string = field<flatbuffers::String>(table, place);
    return string ? checked(string)->string_view() : std::string_view();
  }

  bool isNormalisation(const Table* unit) {
    check(unit->VerifyField<std::uint8_t>(verifier_, FieldIndexToOffset(0), 1));
    return unit->GetField<std::uint8_t>(FieldIndexToOffset(0), 0) == kNormalisationUnit;
  }

  Reference keep(const void* old) const {
    return old ? Reference(oldStart_ - (static_cast<const std::uint8_t*>(old) - start())) : Reference();
  }

  Fields fieldsOf(const Table* table, int count) {
    if (table && flatbuffers::ReadScalar<flatbuffers::voffset_t>(table->GetVTable()) > FieldIndexToOffset(count))
      unsupported("its TFLITE_METADATA is of a later version than PassLens can keep up to date");
    Fields fields;
    fields.reserve(count);
    for (int place = 0; place < count; ++place) fields.push_back(keep(field<std::uint8_t>(table, place)));
    return fields;
  }

  Reference addTable(const Fields& fields) {
    const flatbuffers::uoffset_t first = builder_.StartTable();
    for (std::size_t place = 0; place < fields.size(); ++place)
      builder_.AddOffset(FieldIndexToOffset(place), fields[place]);
    return builder_.EndTable(first);
  }
  Reference addList(const std::vector<Reference>& items) { return builder_.CreateVector(items).Union(); }
  Reference addTables(const std::vector<Fields>& tables) {
    std::vector<Reference> items(tables.size());
    std::ranges::transform(tables, items.begin(), [this](const Fields& fields) { return addTable(fields); });
    return addList(items);
  }
  Reference addText(const std::string& text) { return builder_.CreateString(text).Union(); }

  Reference addNormalisation(float mean, float deviation) {
    const Reference means = builder_.CreateVector(&mean, 1).Union();
    const Reference options = addTable({means, builder_.CreateVector(&deviation, 1).Union()});
    const flatbuffers::uoffset_t first = builder_.StartTable();
    builder_.AddElement<std::uint8_t>(FieldIndexToOffset(0), kNormalisationUnit);
    builder_.AddOffset(FieldIndexToOffset(1), options);
    return builder_.EndTable(first);
  }

  Bytes finish(const std::vector<Reference>& subgraphs) {
    Fields fields = fieldsOf(root(), kModelFields);
    fields[kSubgraphs] = addList(subgraphs);
    builder_.Finish(addTable(fields), "M001");
    return Bytes::copyOf(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
  }

private:
  const std::uint8_t* start() const { return old_.as<std::uint8_t>().data(); }
  static void check(bool holds) { require(holds, "it is damaged"); }

  const Table* checked(const Table* table) {
    check(table->VerifyTableStart(verifier_) && verifier_.EndTable());
    return table;
  }
  const flatbuffers::String* checked(const flatbuffers::String* string) {
    check(verifier_.VerifyString(string));
    return string;
  }

  Bytes old_;
  flatbuffers::Verifier verifier_;
  flatbuffers::FlatBufferBuilder builder_;
  flatbuffers::uoffset_t oldStart_ = 0;
};

/// `rewrite` gets the notes on each subgraph, and gives the new list.
template <class Rewriting>
std::vector<Metadata> withSubgraphNotes(std::vector<Metadata> metadata, Rewriting rewrite) {
  const auto entry = std::ranges::find(metadata, kNotesName, &Metadata::name);
  if (entry == metadata.end() || entry->data.size() >= FLATBUFFERS_MAX_BUFFER_SIZE / 2) return metadata;
  const Bytes old = entry->data;
  Bytes renewed = old;
  try {
    NotesWriter writer(old);
    renewed = writer.finish(rewrite(writer, writer.list<Table>(writer.root(), kSubgraphs)));
  } catch (const InvalidInput&) {
    return metadata;
  }
  // LiteRT lists each entry a second time, without its name.
  for (Metadata& each : metadata) {
    if (&each == &*entry || (each.name.empty() && each.data == old)) each.data = renewed;
  }
  return metadata;
}

bool hasBecomeChannelsLast(const Shape& before, const Shape& after) {
  return before.size() == 4 && after != before && after == Shape{before[0], before[2], before[3], before[1]};
}

bool isNotedAlike(const View& before, const View& after) {
  return before.name == after.name && before.type == after.type && sameQuantization(before, after) &&
         !hasBecomeChannelsLast(before.shape, after.shape);
}

template <class Claim>
bool areNotedAlike(const Module& before, const Module& after) {
  const std::vector<Id<Claim>>& claims = claimsOf<Claim>(after.outline());
  return claimsOf<Claim>(before.outline()) == claims &&
         std::ranges::all_of(claims, [&](Id<Claim> id) { return isNotedAlike(before[id], after[id]); });
}

/// Groups list their tensors by the names in the notes, so with `isGrouped` those stay.
template <class Claim>
Reference notesFollowing(NotesWriter& writer, const Table* notes, const Claim* before, const Claim& after,
                         bool isGrouped) {
  NotesWriter::Fields fields = writer.fieldsOf(notes, kTensorFields);
  if (!notes || (!isGrouped && writer.text(notes, kName) == before->name)) fields[kName] = writer.addText(after.name);
  if (!notes) return writer.addTable(fields);
  // They are of the stored values.
  if (before->type != after.type || !sameQuantization(*before, after)) fields[kStatistics] = {};
  if (!kIsInput<Claim> && before->isQuantized() && !after.isQuantized()) {
    // An output's normalisation told the caller how to dequantise it, which the model now does itself.
    std::vector<Reference> units;
    for (const Table* unit : writer.list<Table>(notes, kProcessUnits)) {
      if (!writer.isNormalisation(unit)) units.push_back(writer.keep(unit));
    }
    fields[kProcessUnits] = units.empty() ? Reference() : writer.addList(units);
  }
  const std::vector<const flatbuffers::String*> axes = writer.list<flatbuffers::String>(notes, kDimensionNames);
  if (axes.size() == 4 && hasBecomeChannelsLast(before->shape, after.shape)) {
    fields[kDimensionNames] =
        writer.addList({writer.keep(axes[0]), writer.keep(axes[2]), writer.keep(axes[3]), writer.keep(axes[1])});
  }
  return writer.addTable(fields);
}

template <class Claim>
void followInNotes(NotesWriter& writer, const Table* subgraph, const Module& before, const Module& after,
                   NotesWriter::Fields& fields) {
  const int place = kIsInput<Claim> ? kInputs : kOutputs;
  Reference& groups = fields[kIsInput<Claim> ? kInputGroups : kOutputGroups];
  const std::vector<const Table*> oldNotes = writer.list<Table>(subgraph, place);
  const std::vector<Id<Claim>>& old = claimsOf<Claim>(before.outline());
  if (oldNotes.empty()) return;
  if (std::ranges::any_of(old, [&](Id<Claim> id) { return !after.find(id); })) groups = {};
  std::vector<Reference> notes;
  for (const Id<Claim> id : claimsOf<Claim>(after.outline())) {
    const std::size_t position = std::ranges::find(old, id) - old.begin();
    const Table* known = position < std::min(old.size(), oldNotes.size()) ? oldNotes[position] : nullptr;
    notes.push_back(notesFollowing(writer, known, before.find(id), after[id], !groups.IsNull()));
  }
  fields[place] = writer.addList(notes);
}

Bytes blankNotes() {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(Reference(builder.EndTable(builder.StartTable())), "M001");
  return Bytes::copyOf(std::span(builder.GetBufferPointer(), builder.GetSize()));
}

/// The fields of each claim's notes. Readers expect notes for all, so one that has none gets its name.
template <class Claim>
std::vector<NotesWriter::Fields> notesOfAll(NotesWriter& writer, std::vector<const Table*> known,
                                            const Module& module) {
  const std::vector<Id<Claim>>& claims = claimsOf<Claim>(module.outline());
  known.resize(claims.size());
  std::vector<NotesWriter::Fields> all;
  for (std::size_t position = 0; position < claims.size(); ++position) {
    all.push_back(writer.fieldsOf(known[position], kTensorFields));
    if (!known[position]) all.back()[kName] = writer.addText(module[claims[position]].name);
  }
  return all;
}

}  // namespace

std::vector<Metadata> withNormalisationNoted(std::vector<Metadata> metadata, const Module& first, InputId input,
                                             float mean, float deviation) {
  if (std::ranges::count(metadata, kNotesName, &Metadata::name) == 0) metadata.push_back({kNotesName, blankNotes()});
  return withSubgraphNotes(std::move(metadata), [&](NotesWriter& writer, std::vector<const Table*> subgraphs) {
    if (subgraphs.empty()) subgraphs.push_back(nullptr);
    const std::vector<const Table*> known = writer.list<Table>(subgraphs[0], kInputs);
    const std::size_t position = std::ranges::find(first.inputs(), input) - first.inputs().begin();
    std::vector<Reference> units{writer.addNormalisation(mean, deviation)};
    for (const Table* unit : writer.list<Table>(position < known.size() ? known[position] : nullptr, kProcessUnits)) {
      if (!writer.isNormalisation(unit)) units.push_back(writer.keep(unit));
    }
    std::vector<NotesWriter::Fields> inputs = notesOfAll<Input>(writer, known, first);
    inputs[position][kProcessUnits] = writer.addList(units);

    NotesWriter::Fields fields = writer.fieldsOf(subgraphs[0], kSubgraphFields);
    fields[kInputs] = writer.addTables(inputs);
    fields[kOutputs] = writer.addTables(notesOfAll<Output>(writer, writer.list<Table>(subgraphs[0], kOutputs), first));
    std::vector<Reference> renewed{writer.addTable(fields)};
    for (const Table* other : std::span(subgraphs).subspan(1)) renewed.push_back(writer.keep(other));
    return renewed;
  });
}

std::vector<Metadata> withNotesFollowing(std::vector<Metadata> metadata, const Module& before, const Module& after) {
  if (areNotedAlike<Input>(before, after) && areNotedAlike<Output>(before, after)) return metadata;
  return withSubgraphNotes(std::move(metadata), [&](NotesWriter& writer, const std::vector<const Table*>& subgraphs) {
    std::vector<Reference> renewed;
    for (const Table* subgraph : subgraphs) {
      NotesWriter::Fields fields = writer.fieldsOf(subgraph, kSubgraphFields);
      if (renewed.size() == after.id().value) {
        followInNotes<Input>(writer, subgraph, before, after, fields);
        followInNotes<Output>(writer, subgraph, before, after, fields);
      }
      renewed.push_back(writer.addTable(fields));
    }
    return renewed;
  });
}

std::vector<Metadata> withNotesOnlyOf(std::vector<Metadata> metadata, std::span<const ModuleId> kept) {
  return withSubgraphNotes(std::move(metadata), [&](NotesWriter& writer, const std::vector<const Table*>& subgraphs) {
    std::vector<Reference> renewed;
    for (const ModuleId id : kept.first(std::min(kept.size(), subgraphs.size())))
      renewed.push_back(id.value < subgraphs.size() ? writer.keep(subgraphs[id.value]) : writer.addTable({}));
    return renewed;
  });
}

}  // namespace passlens::passes
