#include "app/python/Conversions.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>

#include "core/formats/Npy.h"
#include "core/support/Error.h"
#include "core/support/Limits.h"

namespace passlens::app::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr auto kSharedTypes = std::to_array<std::pair<ElementType, Code>>({
    {ElementType::Float32, Code::Float},
    {ElementType::Float16, Code::Float},
    {ElementType::Float64, Code::Float},
    {ElementType::Int8, Code::Int},
    {ElementType::Int16, Code::Int},
    {ElementType::Int32, Code::Int},
    {ElementType::Int64, Code::Int},
    {ElementType::UInt8, Code::UInt},
    {ElementType::UInt16, Code::UInt},
    {ElementType::UInt32, Code::UInt},
    {ElementType::UInt64, Code::UInt},
    {ElementType::Bool, Code::Bool},
    {ElementType::Complex64, Code::Complex},
    {ElementType::Complex128, Code::Complex},
});

nb::dlpack::dtype dtypeOf(const std::pair<ElementType, Code>& type) {
  return {static_cast<std::uint8_t>(type.second), static_cast<std::uint8_t>(bitsOf(type.first)), 1};
}

std::optional<Tensor> sharedTensor(nb::handle value) {
  nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu> array;
  if (nb::isinstance<nb::bytes>(value) || !nb::try_cast(value, array) || array.ndim() > limits::kRank) return {};
  const auto* type = std::ranges::find(kSharedTypes, array.dtype(), dtypeOf);
  if (type == kSharedTypes.end()) return {};
  const std::shared_ptr<const std::byte> first(static_cast<const std::byte*>(array.data()),
                                               [array](const std::byte*) { /* It only keeps the array alive. */ });
  return Tensor{{type->first, {array.shape_ptr(), array.shape_ptr() + array.ndim()}}, {first, array.nbytes()}};
}

nb::object newStream(std::string_view content = {}) {
  return nb::module_::import_("io").attr("BytesIO")(nb::bytes(content.data(), content.size()));
}

std::variant<std::filesystem::path, Tensor> toInput(nb::handle value) {
  if (std::optional<Tensor> shared = sharedTensor(value)) return *std::move(shared);
  if (nb::hasattr(value, "__fspath__")) return nb::cast<std::filesystem::path>(value);
  return toTensor(value);
}

}  // namespace

nb::str toStr(std::string_view bytes) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size is the next argument.
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape");
  if (!text) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

std::string fromStr(nb::handle text) {
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(nb::str(text).ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

Tensor toTensor(nb::handle value) {
  if (std::optional<Tensor> shared = sharedTensor(value)) return *std::move(shared);
  // Lists, strings and foreign byte orders take the way of a .npy file.
  const nb::object stream = newStream();
  nb::module_::import_("numpy").attr("save")(stream, value, nb::arg("allow_pickle") = false);
  const auto file = nb::cast<nb::bytes>(stream.attr("getvalue")());
  return readNpy(Bytes::copyOf(std::string_view(file.c_str(), file.size())));
}

nb::object toArray(const Tensor& tensor, Access access) {
  const auto* type = std::ranges::find(kSharedTypes, tensor.type, &std::pair<ElementType, Code>::first);
  if (type == kSharedTypes.end() || tensor.data.empty())
    return nb::module_::import_("numpy").attr("load")(newStream(writeNpy(tensor)));
  const nb::capsule owner(new Bytes(tensor.data), [](void* bytes) noexcept { delete static_cast<Bytes*>(bytes); });
  const std::vector<std::size_t> shape(tensor.shape.begin(), tensor.shape.end());
  const auto arrayOf = [&]<class... Traits>() -> nb::object {
    return nb::ndarray<nb::numpy, Traits...>(const_cast<std::byte*>(tensor.data.data()), shape.size(), shape.data(),
                                             owner, nullptr, dtypeOf(*type))
        .cast();
  };
  return access == Access::Writable ? arrayOf.operator()<>() : arrayOf.operator()<nb::ro>();
}

engine::NamedInputs toInputs(nb::handle inputs) {
  engine::NamedInputs named;
  if (!nb::isinstance<nb::dict>(inputs)) return {{"", toInput(inputs)}};
  for (const auto [name, value] : nb::borrow<nb::dict>(inputs)) named.emplace_back(fromStr(name), toInput(value));
  return named;
}

nb::dict toDict(const NamedTensors& tensors) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) arrays[toStr(name)] = toArray(tensor, Access::Writable);
  return arrays;
}

}  // namespace passlens::app::python
