// What a node of the graph says.
#pragma once

#include "core/diff/StageDiff.h"
#include "views/Wording.h"
#include "views/graph/CardGraph.h"
#include "views/graph/GraphView.h"

namespace passlens::views {

using Mark = std::optional<DiffKind>;

struct CardRow {
  std::string key;
  std::string value;
  EntityRef entity;  ///< What a click selects, if not the card's own entity.
  Mark mark;
  ModuleId callee;
};

struct Card {
  enum class Style : std::uint8_t {
    Solid,     ///< What the view is about.
    Outlined,  ///< An instruction between objects or bags.
    Terminal,  ///< An Input or Output.
    Stack,     ///< Several instructions, folded.
  };

  EntityRef entity;
  Style style = Style::Solid;
  std::uint32_t colour = 0;
  std::string title;
  std::string tag;     ///< The file's index, or the entity's label.
  std::string badge;   ///< The fused activation.
  std::string detail;  ///< One faint line under the title.
  std::vector<CardRow> rows;
  std::string keywords;  ///< In lower case: all that a search may find it by.
  std::string fold;      ///< What a Stack is known by.
  BlockId phase;         ///< Only in the lowering view.
  InstrId fusedInto;     ///< The last of its fused group, which one of the rows tells of.
  Mark mark;
};

using SharedCard = std::shared_ptr<const Card>;

/// A list of cards, each of which may be in other lists too.
struct Cards {
  struct Iterator {
    using value_type = Card;
    using difference_type = std::ptrdiff_t;

    const SharedCard* place = nullptr;

    const Card& operator*() const { return **place; }
    const Card* operator->() const { return place->get(); }
    Iterator& operator++() { return *this = {place + 1}; }
    Iterator operator++(int) { return {place++}; }
    bool operator==(const Iterator&) const = default;
  };

  std::vector<SharedCard> shared;

  const Card& operator[](std::size_t index) const { return *shared[index]; }
  std::size_t size() const { return shared.size(); }
  bool empty() const { return shared.empty(); }
  Iterator begin() const { return {shared.data()}; }
  Iterator end() const { return {shared.data() + shared.size()}; }
};

/// Makes the card of an instruction, object, bag, Input or Output, marked as the diff says.
/// Deck.cpp knows which entities a card tells of, and so when to make it again.
Card makeCard(const Model& model, const Flow& flow, GraphView view, const StageDiff& diff, EntityRef entity);

}  // namespace passlens::views
