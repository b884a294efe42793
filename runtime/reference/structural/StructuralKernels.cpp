#include "runtime/reference/recurrent/RecurrentKernels.h"
#include "runtime/reference/structural/Families.h"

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
