// PassLens's own back ends, for tests that are about one of them.
#pragma once

#include "runtime/BackendRegistry.h"

namespace passlens::test {

inline const BackendId kReference = runtime::referenceBackend();
inline const BackendId kCpu = runtime::defaultBackend();
inline const BackendId kVulkan = runtime::deviceBackends().front();

}  // namespace passlens::test
