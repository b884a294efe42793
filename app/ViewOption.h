// --view, which the window and batch mode both take.
#pragma once

#include <CLI/CLI.hpp>

#include "views/graph/GraphView.h"

namespace passlens::app {

inline void addViewOption(CLI::App& command, views::GraphView& view) {
  const auto choose = [&view](const std::string& name) { view = views::graphViewNamed(name); };
  command.add_option_function<std::string>("--view", choose, "What the cards of the graph stand for")
      ->check(CLI::IsMember(views::graphViewNames()))
      ->default_str(std::string(views::rulesOf(view).name));
}

}  // namespace passlens::app
