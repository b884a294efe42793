// Breakpoints, and what became of an entity along a timeline. Everything here reads the journal.
#pragma once

#include "engine/timeline/Moment.h"

namespace passlens::engine {

/// For PipelineOptions::disabledRewrites.
passes::RewriteKey keyOf(const Rewrite& rewrite);

/// Drops all that comes after the moment.
void cutAt(Timeline& timeline, const Moment& moment);

/// An entity by its label (I3, %7, B7), by the file's index of an operator (#3) or by a tensor's name. `1:` in front of
/// a label or index picks another subgraph. With `kind`, no other will do. Throws InvalidInput if there is none, or if
/// the name is ambiguous.
Location findEntity(const Model& model, std::string_view name, EntityKind kind = EntityKind::None);
/// Likewise, in the first stage that has it.
Location findEntity(const Timeline& timeline, std::string_view name);

struct Breakpoint {
  enum class Kind : std::uint8_t {
    Pass,      ///< The first rewrite of the pass `name`, or its end if it makes none.
    Entity,    ///< Each rewrite that adds, changes or removes `entity`.
    Operator,  ///< Each rewrite that touches an instruction whose operator is `name`.
    Fault,     ///< Where a pass fails or breaks the IR.
    Mismatch,  ///< Where the outputs move.
  };

  Kind kind = Kind::Pass;
  std::string name;
  Location entity;

  bool operator==(const Breakpoint&) const = default;
};

/// From pass:NAME, entity:NAME, operator:NAME, fault or mismatch. Throws InvalidInput.
Breakpoint parseBreakpoint(const Timeline& timeline, std::string_view text);

struct Break {
  Moment moment;
  std::string why;
};

/// The first moment after `from` at which a breakpoint is hit. `mismatch` is what checkValues() found.
std::optional<Break> nextBreak(const Timeline& timeline, const Moment& from, std::span<const Breakpoint> breakpoints,
                               const std::optional<Moment>& mismatch = std::nullopt);

struct HistoryEvent {
  Moment moment;
  std::string what;  ///< "added", "changed", "removed", "declined"; with what it came from or became, if anything.
  std::string reason;
};

/// Where an entity came from, why passes changed or declined it, and what became of it.
std::vector<HistoryEvent> historyOf(const Timeline& timeline, const Location& entity);

/// The entity that stands at `to` for one at `from`, in either direction: itself if it is there, or else what took its
/// place. It names no entity if nothing did.
Location follow(const Timeline& timeline, Location entity, const Moment& from, const Moment& to);

}  // namespace passlens::engine
