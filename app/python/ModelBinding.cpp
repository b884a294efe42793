#include "app/commands/Stages.h"
#include "app/python/Bindings.h"
#include "app/python/Conversions.h"
#include "app/python/Interruptible.h"
#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "engine/timeline/Stepping.h"
#include "passes/UserText.h"
#include "passes/saving/SaveStage.h"
#include "runtime/executor/CarriedState.h"

namespace passlens::app::python {
namespace {

Model open(const nb::str& path, const nb::str& member) {
  const ModelOptions source{fromStr(path), fromStr(member)};
  return interruptibly([&](const std::stop_token& /*stop*/) { return openModel(source); });
}

void save(const Model& model, const nb::str& path) {
  const std::string file = fromStr(path);
  const auto notices = interruptibly([&](const std::stop_token& stop) { return passes::saveStage(model, file, stop); });
  std::ranges::for_each(notices, pythonCaller().notice);
}

nb::list signatureKeys(const Model& model) {
  nb::list keys;
  for (const Signature& signature : model.info().signatures) keys.append(toStr(signature.key));
  return keys;
}

/// By name: the type's name, the shape or None, the scales and the zero points.
template <class Claim>
nb::dict describePorts(const Module& module, const std::vector<Id<Claim>>& claims, std::vector<std::string> names) {
  const auto tupleOf = [](const auto& numbers) {
    nb::list list;
    for (const auto number : numbers) list.append(number);
    return nb::tuple(list);
  };
  names = uniqueNames(std::move(names));
  nb::dict ports;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const TensorSpec& spec = module[claims[i]];
    const Quantization quantization = spec.isQuantized() ? *spec.quantization : Quantization();
    ports[toStr(names[i])] =
        nb::make_tuple(toStr(nameOf(spec.type)), spec.ranked ? nb::object(tupleOf(spec.shape)) : nb::none(),
                       tupleOf(quantization.scales), tupleOf(quantization.zeroPoints));
  }
  return ports;
}

nb::tuple portsOf(const Model& model, const nb::str& signature) {
  const std::string key = fromStr(signature);
  const ModuleId entry = key.empty() ? ModuleId{0} : passes::signatureNamed(model, key).module;
  require(entry.value < model.modules().size(), "the model has no subgraph {}", entry.value);
  const Module& module = model[entry];
  const runtime::PortNames names = runtime::portNamesOf(model, entry);
  return nb::make_tuple(describePorts(module, module.inputs(), names.inputs),
                        describePorts(module, module.outputs(), names.outputs));
}

nb::object constantNamed(const Model& model, const nb::str& name) {
  const Location where = engine::findEntity(model, fromStr(name), EntityKind::Object);
  const Module& module = model[where.module];
  const std::optional<Tensor> value = constantValue(module, module[where.entity.as<Object>()]);
  if (!value) invalid("{} is no constant; watch it in a run", describe(module, where.entity));
  return toArray(*value, Access::ReadOnly);
}

}  // namespace

void bindModel(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("open", open)
      .def("save", save)
      .def("signatures", signatureKeys)
      .def("ports", portsOf)
      .def("constant", constantNamed);
}

}  // namespace passlens::app::python
