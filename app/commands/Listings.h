// Every operator and tensor of a module, for `info`.
#pragma once

#include "app/commands/Results.h"

namespace passlens::app {

/// Each gives the JSON list, and appends a table to the text.
Json listOperators(const Model& model, ModuleId module, std::string& text);
Json listTensors(const Model& model, ModuleId module, std::string& text);

}  // namespace passlens::app
