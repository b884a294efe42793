// The types that a kernel takes, as a letter for each operand. The last letter serves all further ones.
//
//   v  any type whose elements can be moved, the same for each v and n      i  any integer type
//   n  the same, but a number or bool                                       j  int32
//   a  any type whose elements can be moved                                 b  bool
//   r  a resource handle        s  string        c  complex64               f  float32
#pragma once

#include <algorithm>

#include "core/ops/OpCall.h"

namespace passlens::runtime::reference::structural {

/// Operands that are left out fit any letter, and sparse ones none.
bool hasTypes(const OpCall& call, std::string_view inputs, std::string_view outputs);

struct Letters {
  template <std::size_t kSize>
  constexpr Letters(const char (&literal)[kSize]) {
    std::copy_n(literal, kSize, text);
  }
  char text[8]{};
};

template <Letters kInputs, Letters kOutputs>
bool takes(const OpCall& call) {
  return hasTypes(call, kInputs.text, kOutputs.text);
}

}  // namespace passlens::runtime::reference::structural
