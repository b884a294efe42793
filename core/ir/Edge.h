#pragma once

#include <vector>

#include "core/support/Id.h"

namespace passlens {

enum class EdgeKind : std::uint8_t {
  Dep,     ///< Object to the bag that it views.
  Def,     ///< Eval or Copy to the object that it writes.
  Use,     ///< Op or Copy to an object that it reads.
  Read,    ///< Shuffle to the bag that it reads.
  Update,  ///< Shuffle or stateful Eval to a bag that it writes.
  Part,    ///< Op to a child.
  Step,    ///< Eval to its root op.
  Claim,   ///< Input or Output to its bag.
};

/// An edge as seen from one end.
struct Edge {
  EdgeKind kind = EdgeKind::Dep;
  EntityRef other;

  auto operator<=>(const Edge&) const = default;
};

std::string_view nameOf(EdgeKind kind);

// The edges that an entity owns. Back-links, the verifier and the inspector all derive from these.
std::vector<Edge> edgesOf(const Object& object);
std::vector<Edge> edgesOf(const Op& op);
std::vector<Edge> edgesOf(const Instr& instr);
std::vector<Edge> edgesOf(const Input& input);
std::vector<Edge> edgesOf(const Output& output);

}  // namespace passlens
