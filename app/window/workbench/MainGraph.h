#pragma once

#include "app/window/workbench/Jobs.h"
#include "app/window/workbench/TargetChoice.h"

namespace passlens::views {
class GraphPane;
}

namespace passlens::app {

/// The graph in the middle of the window, which follows the document. It adds the actions "back" and "forward".
views::GraphPane* makeMainGraph(Document& document, Actions& actions, Jobs& jobs, const TargetChoice& target);

}  // namespace passlens::app
