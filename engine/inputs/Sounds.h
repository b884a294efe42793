// Turns a sound file into the waveform that a model's input expects.
#pragma once

#include "engine/inputs/InputSource.h"

namespace passlens::engine {

/// Whether the bytes begin as a WAV or FLAC file does.
bool isSound(const Bytes& file);

/// The start of the sound, followed by silence if it is too short, at the sample rate that the metadata names or else
/// at its own. Without a shape, a dynamic length is that of the sound. Throws InvalidInput if the file is damaged, or
/// the input is no waveform, and Unsupported without libsndfile.
Tensor soundTensor(const Bytes& file, const Model& model, ModuleId module, std::size_t inputIndex,
                   const std::optional<Shape>& shape);

/// For each input that came from a sound: its sample rate, and how much of it the model heard.
std::vector<std::string> soundNotices(const Model& model, ModuleId module, std::span<const InputSource> sources,
                                      std::span<const Tensor> inputs);

}  // namespace passlens::engine
