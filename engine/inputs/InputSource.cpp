#include "engine/inputs/InputSource.h"

#include <algorithm>
#include <cmath>

#include "core/formats/Archive.h"
#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/LowerCase.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/inputs/Sounds.h"
#include "passes/Claims.h"
#include "passes/UserText.h"

namespace passlens::engine {
namespace {

Tensor filledWith(double value, const TensorSpec& spec) {
  const std::optional<std::uint64_t> size = byteSize(ElementType::Float64, spec.count());
  require(isNumeric(spec.type) && size.has_value(), "expected {}, which no number fills", specText(spec));
  if (!isFloat(spec.type) && !spec.isQuantized()) {
    const IntegerRange range = rangeOf(spec.type);
    require(value == std::trunc(value) && value >= range.min && value <= range.max, "expected {}, found {}",
            specText(spec), value);
  }
  const Buffer values(*size);
  std::ranges::fill(values.as<double>(), value);
  return fromRealValues(spec, values.as<double>());
}

Tensor fromRaw(const Bytes& file, const TensorSpec& spec) {
  const std::optional<std::uint64_t> size = byteSize(spec.type, spec.count());
  require(size.has_value(), "expected {}, which has no raw form", specText(spec));
  require(*size == file.size(), "expected {}, which takes {} bytes, found {} bytes", specText(spec), *size,
          file.size());
  return {spec, Bytes::copyOf(file.text())};
}

/// None unless the file is a zip.
std::vector<ArchiveEntry> arraysIn(const Bytes& file) {
  std::vector<ArchiveEntry> entries = file.text().starts_with("PK") ? listArchive(file) : std::vector<ArchiveEntry>();
  std::erase_if(entries, [](const ArchiveEntry& entry) { return !entry.name.ends_with(".npy"); });
  return entries;
}

std::string_view arrayName(const ArchiveEntry& array) {
  return std::string_view(array.name).substr(0, array.name.rfind('.'));
}

/// NumPy calls the arrays that it is given without names arr_0, arr_1, ...
std::set<std::size_t> inputsFor(const Model& model, ModuleId entry, const ArchiveEntry& array) {
  const std::string_view name = arrayName(array);
  std::set<std::size_t> positions = inputsNamed(model, entry, name);
  if (positions.empty() && (name.starts_with("arr_") || name.starts_with("input_")))
    return inputsNamed(model, entry, name.substr(name.find('_') + 1));
  return positions;
}

const ArchiveEntry& arrayFor(const Model& model, ModuleId entry, std::size_t inputIndex,
                             const std::vector<ArchiveEntry>& arrays) {
  for (const ArchiveEntry& array : arrays) {
    if (inputsFor(model, entry, array).contains(inputIndex)) return array;
  }
  require(arrays.size() == 1, "no array has this input's name or is arr_{}; there are {}", inputIndex,
          join(arrays, ", ", [](const ArchiveEntry& array) { return quote(arrayName(array)); }));
  return arrays[0];
}

}  // namespace

Scope scopeFor(ModuleId entry, std::span<const InputSource> sources) {
  Scope scope{.entry = entry, .seed = sources.empty() ? 0 : sources.front().seed};
  for (const InputSource& source : sources) scope.isGiven.push_back(source.isGiven());
  return scope;
}

std::set<std::size_t> inputsNamed(const Model& model, ModuleId entry, std::string_view name) {
  return passes::claimsNamed<Input>(model, entry, name);
}

std::set<std::size_t> inputsFilledBy(const Model& model, ModuleId entry, const std::filesystem::path& file) {
  std::set<std::size_t> positions;
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return positions;
  for (const ArchiveEntry& array : arraysIn(readFile(file))) positions.merge(inputsFor(model, entry, array));
  return positions;
}

std::size_t soleInputNamed(const Model& model, ModuleId entry, std::string_view name) {
  const std::set<std::size_t> positions = inputsNamed(model, entry, name);
  if (positions.size() == 1) return *positions.begin();
  require(positions.empty(), "{} inputs are named {}; give the position instead, from 0", positions.size(),
          quote(name));
  invalid("{} names no input; there are {}", quote(name), join(model[entry].inputs(), ", ", [&](InputId input) {
            return quote(passes::callersName(model, entry, input));
          }));
}

Tensor fittedToInput(Tensor array, const Input& input) {
  if (input.ranked && array.rank() + 1 == input.rank() && admits({input.type, {input.shape[0]}}, {1})) {
    const TensorSpec item{input.type, {input.shape.begin() + 1, input.shape.end()}};
    if (admits(item, array.shape)) array.shape.insert(array.shape.begin(), 1);
  }
  // A stored scalar may be a tensor of unknown rank.
  const bool rankFits = !input.ranked || input.rank() == 0 || array.rank() == input.rank();
  const TensorSpec spec{input.type, array.shape, input.quantization};
  if (rankFits && array.type == input.type) return {spec, array.data};
  // NumPy's default types are wider than a model's. They convert, but an integer that would not survive is refused.
  const bool widths = (isFloat(array.type) && isFloat(input.type)) ||
                      (array.type == ElementType::Complex128 && input.type == ElementType::Complex64);
  if (rankFits && (widths || (isFloat(array.type) && input.isQuantized())))
    return fromRealValues(spec, realValues(array));
  if (rankFits && isInteger(array.type) && isInteger(input.type) &&
      (bitsOf(array.type) >= 32 || bitsOf(input.type) < 8)) {
    const std::vector<double> values = realValues(array);
    const IntegerRange range = rangeOf(input.type);
    if (std::ranges::all_of(values, [&](double value) {
          return value >= range.min && value <= range.max && std::abs(value) < 0x1p53;
        })) {
      return {spec, fromRealValues({spec.type, spec.shape}, values).data};
    }
  }
  invalid("expected {}, found {}", specText(input), specText(array));
}

bool guessesNormalisation(const Model& model, ModuleId module, std::size_t inputIndex, const InputSource& source) {
  const std::string suffix = lowerCase(source.file.extension().string()).erase(0, 1);
  return pictureDecoder() && std::ranges::count(pictureDecoder()->suffixes(), suffix) > 0 && !source.normalisation &&
         isFloat(model[module][model[module].inputs().at(inputIndex)].type) &&
         !(module.value == 0 && embeddedNormalisation(model, inputIndex));
}

Tensor loadInput(const Model& model, ModuleId moduleId, std::size_t inputIndex, const InputSource& source) {
  const Module& module = model[moduleId];
  const InputId id = module.inputs().at(inputIndex);
  const Input& input = module[id];
  const TensorSpec spec{input.type, source.shape.value_or(input.nominalShape()), input.quantization};
  if (!source.isGiven()) return randomInput(model, moduleId, id, spec.shape, {source.seed, source.draw});

  const Bytes file = source.fill || source.array ? Bytes() : readFile(source.file);
  try {
    // Kernels may read a little past the end of a tensor, which only memory of our own allows.
    if (source.array) return fittedToInput({*source.array, Bytes::copyOf(source.array->data.text())}, input);
    if (source.fill) return filledWith(*source.fill, spec);
    if (file.text().starts_with("\x93NUMPY")) return fittedToInput(readNpy(file), input);
    if (const std::vector<ArchiveEntry> arrays = arraysIn(file); !arrays.empty())
      return fittedToInput(readNpy(readArchiveEntry(file, arrayFor(model, moduleId, inputIndex, arrays).name)), input);
    if (source.isRaw()) return fromRaw(file, spec);
    if (isSound(file)) return soundTensor(file, model, moduleId, inputIndex, source.shape);
    return pictureTensor(
        file, input, source.shape,
        source.normalisation ? *source.normalisation : defaultNormalisation(model, moduleId, inputIndex),
        source.resizing);
  } catch (const InvalidInput&) {
    const std::string given = source.array  ? "the array"
                              : source.fill ? "the constant"
                                            : printable(source.file.filename().string());
    rethrowWithContext(fmt::format("{} for {}", given, describe(module, id)));
  }
}

std::vector<Tensor> loadInputs(const Model& model, ModuleId module, std::span<const InputSource> sources) {
  std::vector<Tensor> inputs;
  inputs.reserve(sources.size());
  for (const InputSource& source : sources) inputs.push_back(loadInput(model, module, inputs.size(), source));
  return inputs;
}

}  // namespace passlens::engine
