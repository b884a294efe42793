// Text and tensors between Python and the engine. All of these need the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "app/commands/NamedSession.h"

namespace passlens::app::python {

namespace nb = nanobind;

/// Names in a model need not be UTF-8. They cross as Python's own file names do, and so come back unchanged.
nb::str toStr(std::string_view bytes);
std::string fromStr(nb::handle text);

/// Takes whatever numpy.asarray() does. It shares the memory of a dense array of numbers.
Tensor toTensor(nb::handle value);

enum class Access { ReadOnly, Writable };
/// It shares the tensor's memory, unless NumPy lacks the type.
nb::object toArray(const Tensor& tensor, Access access);

/// From a dict, or from one value, which gets no name. An os.PathLike names a file.
engine::NamedInputs toInputs(nb::handle inputs);
/// The arrays are writable, so nothing else may share the tensors' memory.
nb::dict toDict(const NamedTensors& tensors);

}  // namespace passlens::app::python
