// The views of the graph. A new one needs a name here and a row of rules in GraphView.cpp; its button, its key and its
// word for --view follow from those.
#pragma once

#include <string_view>
#include <vector>

#include "views/graph/EntityIndex.h"

namespace passlens::views {

class CardGraph;
struct Card;

enum class GraphView { Op, Object, Bag, Lowering };

struct Wire {
  EntityRef from;
  EntityRef to;
  EntityRef carried;      ///< An object or a bag.
  bool indirect = false;  ///< The value passes through a bag, not through a Def and a Use of one object.
};

/// Which entities get a card, and what joins them. A wire is dropped unless both of its ends have one.
struct Wiring {
  std::vector<EntityRef> nodes;  ///< Inputs, instructions, the view's values, then Outputs.
  EntityIndex placeOf;           ///< In `nodes`.
  std::vector<Wire> wires;
  std::vector<int> firstWires;  ///< By node: where the wires that it added begin. One more marks their end.
};

/// All that is particular to one view.
struct ViewRules {
  std::string_view name;
  /// Adds the wires that belong to one node. They are kept until the node or a bag that it uses changes.
  void (*addWires)(std::vector<Wire>&, const CardGraph&, EntityRef node) = nullptr;
  /// Object or Bag, if those have cards. Instructions then get plainer cards, and do not fold.
  EntityKind valueCards = EntityKind::None;
  std::string (*wireLabel)(const Module&, const Wire&) = nullptr;
  /// Adds to an instruction's card. It may read only the instruction and the values that it reads and writes, since
  /// the card is kept until one of those changes.
  void (*extendCard)(const CardGraph&, InstrId, Card&) = nullptr;
  bool needsLowering = false;    ///< It has nothing to say about a model as it was opened.
  std::string_view explanation;  ///< One line above the graph, for a view whose name does not say what it shows.

  bool showsValues() const { return valueCards != EntityKind::None; }
};

Wiring wiringOf(const CardGraph& graph, GraphView view);
/// The same, but it copies from the wiring of another stage wherever a node is not `affected`.
Wiring wiringOf(const CardGraph& graph, GraphView view, const Wiring& earlier, const EntitySet& affected);

const ViewRules& rulesOf(GraphView view);
/// In the order of GraphView.
std::vector<std::string> graphViewNames();
/// Throws InvalidInput for an unknown name.
GraphView graphViewNamed(std::string_view name);

}  // namespace passlens::views
