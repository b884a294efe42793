// The parts of the module passlens._engine. passlens/_engine.pyi gives their types.
#pragma once

#include <nanobind/nanobind.h>

#include "app/commands/Caller.h"

namespace passlens::app::python {

void bindModel(nanobind::module_& module);
void bindCommands(nanobind::module_& module);
void bindSession(nanobind::module_& module);

/// One whose notices and progress go to Python's logger "passlens", from any thread.
Caller pythonCaller();

std::vector<std::string> toWords(const nanobind::list& words);

}  // namespace passlens::app::python
