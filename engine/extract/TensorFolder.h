// A folder with the values of one run: input_0.npy, input_1.npy, ... and output_0.npy, ...
#pragma once

#include <filesystem>

#include "core/tensor/Tensor.h"

namespace passlens::engine {

enum class Side : std::uint8_t { Input, Output };

std::filesystem::path tensorFile(const std::filesystem::path& folder, Side side, std::size_t position);

/// Those that are there, by name. None if there is no such folder.
std::vector<std::filesystem::path> tensorFiles(const std::filesystem::path& folder, Side side);

/// Makes the folder if need be, and leaves no other file of that side in it. Throws InvalidInput.
void writeTensors(const std::filesystem::path& folder, Side side, std::span<const Tensor> tensors);

}  // namespace passlens::engine
