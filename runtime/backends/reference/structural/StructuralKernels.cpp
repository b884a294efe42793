#include "runtime/backends/reference/structural/StructuralKernels.h"

#include "runtime/backends/reference/recurrent/RecurrentKernels.h"

namespace passlens::runtime::reference {

void addStructuralKernels(KernelTable& table) {
  using namespace structural;
  for (const auto add :
       {addMovement, addIndexing, addScattering, addSearching, addGenerators, addDetection, addFeatures, addRandom,
        addResources, recurrent::addFloatKernels, recurrent::addIntegerKernels}) {
    add(table);
  }
}

}  // namespace passlens::runtime::reference
