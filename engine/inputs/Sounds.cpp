#include "engine/inputs/Sounds.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <numbers>

#include <dlfcn.h>
#include <sndfile.h>

#include "core/formats/DecodedMetadata.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"

namespace passlens::engine {
namespace {

constexpr std::size_t kSoundHeaderBytes = 12;
constexpr std::int64_t kMostSamples = 1 << 26;
constexpr double kMostRateRatio = 64;

/// libsndfile is loaded for the first sound, since it and its codecs would slow every start of the program.
template <class Function>
Function* sndfileFunction(const char* name) {
  static void* const kLibrary = dlopen("libsndfile.so.1", RTLD_NOW | RTLD_LOCAL);
  void* const function = kLibrary ? dlsym(kLibrary, name) : nullptr;
  if (!function) unsupported("sounds are read with libsndfile.so.1, which is not installed");
  return reinterpret_cast<Function*>(function);
}
#define SNDFILE_CALL(name) sndfileFunction<decltype(name)>(#name)

/// A sound file in memory.
class SoundFile {
public:
  explicit SoundFile(Bytes file)
      : file_(std::move(file)),
        handle_(SNDFILE_CALL(sf_open_virtual)(&callbacks_, SFM_READ, &info_, this), SNDFILE_CALL(sf_close)) {
    if (!handle_) invalid("the sound cannot be read: {}", printable(SNDFILE_CALL(sf_strerror)(nullptr)));
    require(frames() > 0, "the sound has no samples");
  }
  SoundFile(const SoundFile&) = delete;

  std::int64_t frames() const { return info_.frames; }
  int rate() const { return info_.samplerate; }

  /// The first frames of each channel, from -1 to 1. Unless the file has that many channels, each gets their mean.
  std::vector<std::vector<float>> read(std::int64_t most, std::int64_t channels) {
    const std::int64_t stored = info_.channels;
    const std::int64_t count = std::min(most, frames());
    require(count <= kMostSamples / stored, "it has more than {} samples to read", kMostSamples);
    std::vector<float> interleaved(count * stored);
    require(SNDFILE_CALL(sf_readf_float)(handle_.get(), interleaved.data(), count) == count,
            "the sound is damaged or cut short");
    std::vector tracks(channels, std::vector<float>(count));
    for (std::int64_t i = 0; i < count * stored; ++i) {
      if (stored == channels) {
        tracks[i % stored][i / stored] = interleaved[i];
      } else {
        for (std::vector<float>& track : tracks) track[i / stored] += interleaved[i] / stored;
      }
    }
    return tracks;
  }

private:
  static SoundFile& self(void* user) { return *static_cast<SoundFile*>(user); }
  sf_count_t size() const { return file_.size(); }

  SF_VIRTUAL_IO callbacks_{
      .get_filelen = [](void* user) { return self(user).size(); },
      .seek =
          [](sf_count_t offset, int whence, void* user) {
            SoundFile& sound = self(user);
            const sf_count_t from = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? sound.position_ : sound.size();
            return sound.position_ = from + std::clamp(offset, -from, sound.size() - from);
          },
      .read =
          [](void* into, sf_count_t count, void* user) {
            SoundFile& sound = self(user);
            count = std::clamp<sf_count_t>(count, 0, sound.size() - sound.position_);
            std::memcpy(into, sound.file_.data() + sound.position_, count);
            sound.position_ += count;
            return count;
          },
      .tell = [](void* user) { return self(user).position_; }};
  Bytes file_;
  sf_count_t position_ = 0;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> handle_;
};

#undef SNDFILE_CALL

/// How many zero crossings of the sinc function count, on each side of a sample.
constexpr int kSincCrossings = 16;

/// The value between samples, by a sinc function under a Hann window. `step` is the distance between the places that
/// are asked for. Above 1, the tones that would alias are filtered out.
double sampleAt(std::span<const float> track, double place, double step) {
  if (place >= track.size()) return 0;
  if (step == 1) return track[static_cast<std::size_t>(place)];
  const double width = std::max(step, 1.0);
  const double reach = kSincCrossings * width;
  const auto end = std::min<std::int64_t>(std::ssize(track), std::ceil(place + reach));
  double sum = 0;
  for (auto i = std::max<std::int64_t>(0, std::ceil(place - reach)); i < end; ++i) {
    const double angle = std::numbers::pi * (i - place) / width;
    sum += track[i] * (angle == 0 ? 1 : std::sin(angle) / angle) * (1 + std::cos(angle / kSincCrossings)) / 2;
  }
  return sum / width;
}

/// The longest axis, or else the last dynamic one. All others together must be one or two channels.
std::size_t timeAxisOf(const TensorSpec& input) {
  const Shape& shape = input.shape;
  require(isNumeric(input.type) && !shape.empty(), "expected {}, which is no waveform", specText(input));
  std::size_t axis = std::ranges::max_element(shape) - shape.begin();
  if (shape[axis] > 2) return axis;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == kDynamic) axis = i;
  }
  return axis;
}

std::uint32_t rateOfInput(const Model& model, ModuleId module, std::size_t inputIndex) {
  const std::vector<ArgNotes> inputs = decodeMetadata(model, module).inputs;
  return inputIndex < inputs.size() ? inputs[inputIndex].sampleRate : 0;
}

bool isSoundFile(const InputSource& source) {
  if (std::error_code ignored; source.isRaw() || !std::filesystem::is_regular_file(source.file, ignored)) return false;
  std::string header(kSoundHeaderBytes, '\0');
  std::ifstream(source.file, std::ios::binary).read(header.data(), std::ssize(header));
  return isSound(Bytes::copyOf(header));
}

}  // namespace

bool isSound(const Bytes& file) {
  const std::string_view header = file.text().substr(0, kSoundHeaderBytes);
  return header.starts_with("fLaC") || (header.starts_with('R') && header.ends_with("WAVE"));
}

Tensor soundTensor(const Bytes& file, const Model& model, ModuleId module, std::size_t inputIndex,
                   const std::optional<Shape>& shape) {
  const Input& input = model[module][model[module].inputs().at(inputIndex)];
  SoundFile sound(file);
  const std::uint32_t wantedRate = rateOfInput(model, module, inputIndex);
  const double step = wantedRate ? 1.0 * sound.rate() / wantedRate : 1;
  require(step <= kMostRateRatio && step >= 1 / kMostRateRatio, "its {} Hz are too far from the model's {} Hz",
          sound.rate(), wantedRate);

  TensorSpec spec{input.type, shape.value_or(input.nominalShape()), input.quantization};
  const std::size_t time = shape ? timeAxisOf(spec) : timeAxisOf(input);
  if (!shape && input.shape[time] == kDynamic)
    spec.shape[time] = std::ceil(std::min<double>(sound.frames() / step, kMostSamples + 1));
  const std::int64_t length = spec.shape[time];
  require(length <= kMostSamples, "a waveform may have at most {} samples", kMostSamples);
  const std::int64_t channels = length > 0 ? spec.count() / length : 0;
  require(channels == 1 || channels == 2,
          "expected {}, which is no waveform of one or two channels; give features such as a spectrogram as an array",
          specText(input));

  const auto tracks = sound.read(std::ceil((length + kSincCrossings) * step) + kSincCrossings, channels);
  // Plain integers are PCM: 16 bits for all wider types, and unsigned ones have their silence in the middle.
  const bool isPcm = isInteger(spec.type) && !spec.isQuantized();
  const double fullScale = isPcm ? std::ldexp(1, std::min(bitsOf(spec.type), 16) - 1) : 1;
  const double silence = isPcm && rangeOf(spec.type).min == 0 ? fullScale : 0;
  const bool isInterleaved = spec.shape.back() == channels;
  std::vector<double> values(spec.count());
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    for (std::int64_t i = 0; i < length; ++i) {
      values[isInterleaved ? i * channels + channel : channel * length + i] =
          silence + fullScale * sampleAt(tracks[channel], i * step, step);
    }
  }
  return fromRealValues(spec, values);
}

std::vector<std::string> soundNotices(const Model& model, ModuleId module, std::span<const InputSource> sources,
                                      std::span<const Tensor> inputs) {
  std::vector<std::string> notices;
  for (std::size_t i = 0; i < std::min(sources.size(), inputs.size()); ++i) {
    if (inputs[i].shape.empty() || !isSoundFile(sources[i])) continue;
    const SoundFile sound(readFile(sources[i].file));
    const std::uint32_t wantedRate = rateOfInput(model, module, i);
    notices.push_back(
        fmt::format("{} is {:.3g} s at {} Hz, and the input takes {:.3g} s {}",
                    printable(sources[i].file.filename().string()), 1.0 * sound.frames() / sound.rate(), sound.rate(),
                    1.0 * std::ranges::max(inputs[i].shape) / (wantedRate ? wantedRate : sound.rate()),
                    wantedRate ? fmt::format("at {} Hz", wantedRate) : "at that rate, since the model names none"));
  }
  return notices;
}

}  // namespace passlens::engine
