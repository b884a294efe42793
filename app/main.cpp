#include <string_view>

#include "app/batch/Batch.h"
#include "app/window/Launch.h"

int main(int argc, char** argv) {
  const bool isBatch = argc > 1 && std::string_view(argv[1]) == "--batch";
  return isBatch ? passlens::app::runBatch(argc, argv) : passlens::app::runWindow(argc, argv);
}
