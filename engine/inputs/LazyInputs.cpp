#include "engine/inputs/LazyInputs.h"

#include <algorithm>

namespace passlens::engine {
namespace {

bool isSameSource(const InputSource& a, const InputSource& b) {
  const auto fieldsOf = [](const InputSource& source) {
    const Normalisation numbers = source.normalisation.value_or(Normalisation());
    return std::tuple(source.file, source.fill, source.shape, source.normalisation.has_value(), numbers.mean,
                      numbers.deviation, source.resizing, source.seed, source.draw);
  };
  // An array may have been written to since.
  return fieldsOf(a) == fieldsOf(b) && !a.array && !b.array;
}

}  // namespace

LazyInputs::LazyInputs(Model model, ModuleId entry, std::vector<InputSource> sources)
    : model_(std::move(model)), entry_(entry), sources_(std::move(sources)), fileStates_(fileStatesNow()) {}

LazyInputs::FileStates LazyInputs::fileStatesNow() const {
  FileStates states;
  std::error_code isMissing;
  for (const InputSource& source : sources_) {
    if (!source.file.empty())
      states.emplace_back(last_write_time(source.file, isMissing), file_size(source.file, isMissing));
  }
  return states;
}

bool LazyInputs::areFor(ModuleId entry, std::span<const InputSource> sources) const {
  return entry == entry_ && std::ranges::equal(sources, sources_, isSameSource) && fileStatesNow() == fileStates_;
}

bool LazyInputs::areGiven() const { return std::ranges::any_of(sources_, &InputSource::isGiven); }

const std::vector<Tensor>& LazyInputs::tensors() const {
  const std::scoped_lock lock(mutex_);
  if (!tensors_) tensors_ = loadInputs(model_, entry_, sources_);
  return *tensors_;
}

std::shared_ptr<const passes::SampleInputs> LazyInputs::asSamples() const {
  return std::make_shared<passes::SampleInputs>(
      passes::SampleInputs{1, [self = shared_from_this()](std::size_t) { return self->tensors(); }});
}

}  // namespace passlens::engine
