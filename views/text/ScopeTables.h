// The figures of a module by scope and by kind of operator.
#pragma once

#include "engine/structure/ScopeFigures.h"
#include "views/text/Table.h"

namespace passlens::views {

/// The first row is the whole module. Scopes that lie more than `depth` levels below it, or are empty, have no row.
Table scopeTable(const Module& stage, const engine::ScopeTree& tree, std::span<const engine::Figures> figures,
                 int depth = INT32_MAX);
Table kindTable(const Module& stage, std::span<const std::pair<std::string, engine::Figures>> kinds);

}  // namespace passlens::views
