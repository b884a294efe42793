// The views of the graph. A new one needs a name here and a row of rules in GraphView.cpp; its button, its key and its
// word for --view follow from those.
#pragma once

#include <string_view>
#include <vector>

#include "core/support/Id.h"

namespace passlens::views {

class Flow;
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
  std::vector<EntityRef> nodes;
  std::vector<Wire> wires;
};

/// All that is particular to one view.
struct ViewRules {
  std::string_view name;
  Wiring (*wiring)(const Flow&) = nullptr;
  /// Object or Bag, if those have cards. Instructions then get plainer cards, and do not fold.
  EntityKind valueCards = EntityKind::None;
  std::string (*wireLabel)(const Module&, const Wire&) = nullptr;
  /// Adds to an instruction's card. It may read only the instruction and the values that it reads and writes, since
  /// the card is kept until one of those changes.
  void (*extendCard)(const Flow&, InstrId, Card&) = nullptr;
  bool needsLowering = false;  ///< It has nothing to say about a model as it was opened.

  bool showsValues() const { return valueCards != EntityKind::None; }
};

const ViewRules& rulesOf(GraphView view);
/// In the order of GraphView.
std::vector<std::string> graphViewNames();
/// Throws InvalidInput for an unknown name.
GraphView graphViewNamed(std::string_view name);

}  // namespace passlens::views
