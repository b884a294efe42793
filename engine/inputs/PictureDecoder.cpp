#include "engine/inputs/PictureDecoder.h"

#include <atomic>

namespace passlens::engine {
namespace {

std::atomic<const PictureDecoder*> currentDecoder;

}  // namespace

void setPictureDecoder(const PictureDecoder& decoder) { currentDecoder = &decoder; }

const PictureDecoder* pictureDecoder() { return currentDecoder; }

}  // namespace passlens::engine
