// Models that are compiled into firmware: `unsigned char model[] = {0x1c, 0x00, ...};`, as `xxd -i` writes it.
#pragma once

#include "core/formats/Containers.h"

namespace passlens {

/// Judges by the first word after any comments.
bool startsAsCSource(std::string_view text);

/// The arrays of a C or C++ source that begin as a .tflite or .circle file does, by their names. Reading one throws
/// InvalidInput if it is cut short or holds anything but bytes.
std::vector<ContainedModel> modelsInCSource(const Bytes& source);

}  // namespace passlens
