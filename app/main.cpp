#include "app/batch/Batch.h"

int main(int argc, char** argv) { return passlens::app::runBatch(argc, argv); }
