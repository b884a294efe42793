#include "runtime/backends/cpu/InstructionSets.h"

#include <cstdlib>
#include <vector>

#include "core/support/Error.h"
#include "core/support/Text.h"

extern "C" {
void passlensMicrokernelsBaseline(passlens::runtime::cpu::Microkernels& table);
void passlensMicrokernelsAvx2(passlens::runtime::cpu::Microkernels& table);
void passlensMicrokernelsAvx512(passlens::runtime::cpu::Microkernels& table);
}

namespace passlens::runtime::cpu {

std::span<const Microkernels> instructionSets() {
  static const std::vector<Microkernels> kSets = [] {
    std::vector<Microkernels> sets;
    passlensMicrokernelsBaseline(sets.emplace_back());
#ifdef __x86_64__
    // These also ask whether the operating system saves the wider registers.
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
    passlensMicrokernelsAvx2(sets.emplace_back());
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni")) {
      passlensMicrokernelsAvx512(sets.emplace_back());
    }
#endif
    return sets;
  }();
  return kSets;
}

const Microkernels& defaultInstructionSet() {
  const char* wanted = std::getenv("PASSLENS_CPU");
  if (!wanted || !*wanted) return instructionSets().back();
  for (const Microkernels& set : instructionSets()) {
    if (std::string_view(set.name) == wanted) return set;
  }
  unsupported("PASSLENS_CPU must name an instruction set of this processor: {}",
              join(instructionSets(), ", ", [](const Microkernels& set) { return set.name; }));
}

}  // namespace passlens::runtime::cpu
