// What a node of the graph says.
#pragma once

#include <QSize>

#include "core/diff/StageDiff.h"
#include "views/graph/CardGraph.h"
#include "views/graph/GraphView.h"
#include "views/text/Wording.h"

namespace passlens::views {

using Mark = std::optional<DiffKind>;

struct CardRow {
  std::string key;
  std::string value;
  EntityRef entity;  ///< What a click selects, if not the card's own entity.
  Mark mark;
  ModuleId callee;
  bool isName = false;  ///< The key is the operator's place in its author's model.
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
  Mark mark;
  BlockId phase;      ///< Only in the lowering view.
  InstrId fusedInto;  ///< The last instruction of its fused group, which one of the rows names.
  QSize size;
  std::string title;
  std::string tag;     ///< The file's index, or the entity's label.
  std::string badge;   ///< The fused activation.
  std::string detail;  ///< One faint line under the title.
  std::vector<CardRow> rows;
  std::string keywords;   ///< In lower case: all that a search may find it by.
  std::string longNames;  ///< Likewise, but names from PyTorch as they are in the file. They also name its neighbours.
  std::string fold;       ///< If it stands for several cards: the key under which ScopeFolds::opened lists it.
  int scope = -1;         ///< If those are a scope: its number.
};

using SharedCard = std::shared_ptr<const Card>;

/// A list of cards that others own, so that it is quick to copy.
struct Cards {
  struct Iterator {
    using value_type = Card;
    using difference_type = std::ptrdiff_t;

    const Card* const* place = nullptr;

    const Card& operator*() const { return **place; }
    const Card* operator->() const { return *place; }
    Iterator& operator++() { return *this = {place + 1}; }
    Iterator operator++(int) { return {place++}; }
    bool operator==(const Iterator&) const = default;
  };

  std::vector<const Card*> pointers;

  const Card& operator[](std::size_t index) const { return *pointers[index]; }
  std::size_t size() const { return pointers.size(); }
  bool empty() const { return pointers.empty(); }
  Iterator begin() const { return {pointers.data()}; }
  Iterator end() const { return {pointers.data() + pointers.size()}; }
};

/// Makes the card of an instruction, object, bag, Input or Output, marked as the diff says.
/// CardGraph::atStage() knows which entities a card describes, and so when it has to be made again.
Card makeCard(const Model& model, const CardGraph& graph, GraphView view, const StageDiff& diff, EntityRef entity);

}  // namespace passlens::views
