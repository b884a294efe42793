#pragma once

#include "runtime/backends/reference/KernelTable.h"

namespace passlens::runtime::reference::structural {

void addMovement(KernelTable& table);
void addIndexing(KernelTable& table);
void addScattering(KernelTable& table);
void addSearching(KernelTable& table);
void addGenerators(KernelTable& table);
void addDetection(KernelTable& table);
void addFeatures(KernelTable& table);
void addRandom(KernelTable& table);
void addResources(KernelTable& table);

}  // namespace passlens::runtime::reference::structural
