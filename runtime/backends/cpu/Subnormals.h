#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace passlens::runtime::cpu {

/// While it lives, this thread treats subnormal floats as zero. Intel's processors take a hundred times longer over
/// them, and the dead channels of trained networks are full of them.
class [[maybe_unused]] FlushSubnormals {
#ifdef __x86_64__
public:
  FlushSubnormals() { _mm_setcsr(saved_ | kFlushResults | kFlushOperands); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

private:
  static constexpr unsigned kFlushResults = 0x8000;
  static constexpr unsigned kFlushOperands = 0x40;

  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace passlens::runtime::cpu
