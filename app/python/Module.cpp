#include "app/python/Bindings.h"
#include "app/python/Conversions.h"
#include "core/support/Error.h"

namespace passlens::app::python {
namespace {

void raiseAs(const char* name, const Error& error) {
  PyErr_SetObject(nb::module_::import_("passlens.errors").attr(name).ptr(), toStr(error.what()).ptr());
}

void translateError(const std::exception_ptr& thrown, void* /*payload*/) try {
  std::rethrow_exception(thrown);
} catch (const Unsupported& error) {
  raiseAs("Unsupported", error);
} catch (const InvalidInput& error) {
  raiseAs("InvalidInput", error);
} catch (const Error& error) {
  raiseAs("Error", error);
}

Caller::Listener loggingAs(const char* level) {
  return [level](std::string_view text) {
    const nb::gil_scoped_acquire held;
    nb::module_::import_("logging").attr("getLogger")("passlens").attr(level)("%s", toStr(text));
  };
}

}  // namespace

Caller pythonCaller() { return {.isProgram = true, .notice = loggingAs("warning"), .progress = loggingAs("info")}; }

std::vector<std::string> toWords(const nb::list& words) {
  std::vector<std::string> texts;
  for (const nb::handle word : words) texts.push_back(fromStr(word));
  return texts;
}

}  // namespace passlens::app::python

NB_MODULE(_engine, module) {  // NOLINT: the macro is nanobind's.
  namespace python = passlens::app::python;
  // A model that a notebook still holds at its end is no leak.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(python::translateError);
  module.attr("version") = PASSLENS_VERSION;
  python::bindModel(module);
  python::bindCommands(module);
  python::bindSession(module);
}
