// Writes the C++ of one instruction. Each is written twice: first to learn what it needs of memory, and once the arena
// is planned, with its addresses.
#pragma once

#include <set>

#include "core/ir/Operation.h"
#include "engine/emit/ArenaPlan.h"
#include "engine/emit/Literals.h"

namespace passlens::engine::emitter {

/// What all the instructions of a module write into.
struct Listing {
  std::vector<Storage> storages;  ///< The bags by their ids, and then those that have names.
  std::map<std::string, std::size_t> namedStorages;
  const ArenaPlan* plan = nullptr;  ///< Null the first time.

  std::string definitions;
  std::map<std::string, std::string> definedNames;  ///< By type and value, so that equal ones are written once.
  std::set<std::string> headers;
};

class CallWriter {
public:
  /// With a `row`, the instruction is a member of that segment, and computes only the row in that variable.
  CallWriter(const Module& module, InstrId instr, Listing& listing, const Segment* segment = nullptr,
             std::string row = {});

  const Module& module;
  const InstrId instr;
  const std::optional<Operation> operation;
  const OpCall call;  ///< Of the operation, if it is one.

  // Operands, as expressions for pointers. An input that is left out is a null pointer to `absent`.
  std::string input(std::size_t slot, ElementType absent = ElementType::Float32);
  /// `first` counts elements.
  std::string inputFrom(std::size_t slot, std::int64_t first);
  std::string output(std::size_t slot = 0, std::int64_t first = 0);
  std::string read(BagId bag, std::int64_t first) { return wholeBag(bag, first, false); }
  std::string write(BagId bag, std::int64_t first) { return wholeBag(bag, first, true); }
  /// Memory for this instruction alone.
  std::string scratch(std::string_view type, std::int64_t bytes);
  /// A resource variable.
  std::string variable(const std::string& name, std::int64_t bytes);
  /// The constant input that holds these bytes, or a null pointer.
  std::string constantAt(const void* address);

  // For a call that can work row by row. The first says that it does, and the others give the current row.
  void workByRows();
  const std::string& row() const { return row_; }
  std::string windowRows(std::size_t slot, const loops::Window& window);
  std::string elementRow(std::size_t slot);
  std::string outputRow();
  /// Of what the last two give.
  Shape rowShape() const;

  /// A constant at namespace scope. Gives its name.
  std::string define(std::string_view type, const std::string& value, std::string_view suffix = {});
  template <class Values>
  std::string defineTable(std::string_view type, const Values& values) {
    return define(type, "{" + join(values, ", ", [](const auto& value) { return literal(value); }) + "}", "[]");
  }
  std::string defineWalk(const runtime::reference::Steps& steps);

  void include(std::string_view header) { listing_.headers.emplace(header); }
  void say(std::string statement) { statements.push_back(std::move(statement)); }
  /// Says `loops::function(arguments);`.
  template <class... Arguments>
  void invoke(std::string_view header, std::string_view function, const Arguments&... arguments) {
    include(header);
    say(fmt::format("loops::{}({});", function, listOf(arguments...)));
  }
  /// Throws Unsupported, with the call's types, unless this holds.
  void needTypes(bool condition) const;

  std::vector<std::string> statements;
  CallNeeds needs;

private:
  /// Of a contiguous view.
  Use useOf(ObjectId object) const;
  std::string addressOf(const Use& use, std::string_view type, std::int64_t further = 0) const;
  std::string wholeBag(BagId bag, std::int64_t first, bool isWritten);
  std::string rowsOf(const Use& use, ElementType type, std::string_view qualifier) const;
  void noteRead(const Use& use);
  std::size_t storageNamed(const std::string& name, const Storage& storage);

  Listing& listing_;
  const Segment* segment_;
  std::string row_;
  int scratches_ = 0;
};

}  // namespace passlens::engine::emitter
